"""The worker's part of the CTA tab's live feedback."""

from dataclasses import replace
from typing import Any

from ..arteries import UNNAMED
from ..cta.denoise import denoise
from ..cta.grow import grow_region
from ..io.ct import check_hounsfield
from ..progress import Progress, no_progress
from ..scene.cropping import cropped, shifted
from ..segmentation import Segmentation
from ..volume import Volume

_smoothed: dict[tuple[str, float | None], Volume] = {}


def grow_in_smoothed(
    volume: Volume, key: str, strength_hu: float | None, *, progress: Progress = no_progress, **options: Any
) -> Segmentation:
    """The grown region, cropped. The last smoothed scan is kept, so a moved seed costs only the growing.

    Args:
        key: Equal only for calls with the same scan.
        options: Those of `grow_region`, with the seeds.
    """
    if (key, strength_hu) not in _smoothed:
        _smoothed.clear()
        check_hounsfield(volume)
        _smoothed[key, strength_hu] = denoise(volume, strength_hu, progress=progress)
    region, _ = cropped(grow_region(_smoothed[key, strength_hu], **options))
    return replace(region, array=region.array * UNNAMED.label, names={UNNAMED.label: UNNAMED.name})


def smooth_plane(slab: Volume, axis: int, index: int, strength_hu: float) -> Volume:
    """One plane of a slab, denoised."""
    first = [index if along == axis else 0 for along in range(3)]
    return Volume(denoise(slab, strength_hu).array.take([index], axis), shifted(slab.ijk_to_ras, first))
