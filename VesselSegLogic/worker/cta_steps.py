"""The worker's part of the CTA tab.

Slicer's process imports this to make its calls, so what needs torch, numba or SimpleITK is imported on use.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np

from ..core.arteries import UNNAMED
from ..core.errors import InputError
from ..core.progress import Progress, no_progress, progress_within
from ..core.segmentation import Segmentation, as_unnamed_artery
from ..core.volume import AnyVolume, Point, Volume, shifted
from ..cta.lumen.result import LumenResult
from ..cta.options import CtaOptions
from ..cta.reading.angiogram import Angiogram, angiogram_of
from ..cta.reading.gaps import is_still_open
from ..cta.reading.reading import the_artery
from ..scene.cropping import Packed, cropped, packed

_REACH_VOXELS = 4  # Half the search window and half a patch.

_smoothed: dict[tuple[str, float | None], Volume] = {}


@dataclass(frozen=True, eq=False)
class Segmented:
    """The parts of a CtaResult that go into the scene."""

    arteries: Packed
    angiogram: Volume
    tissues: Volume | None
    lumen: LumenResult
    model: dict[str, str]


@dataclass(frozen=True, eq=False)
class Corrected:
    """The arteries before and after a correction, their lumens after it, and the correction as a sentence.

    Attributes:
        lessened: The arteries that have lost voxels.
    """

    before: Packed
    after: Packed
    lumen: LumenResult
    correction: str
    lessened: tuple[str, ...] = ()


def warm_up() -> None:
    """Load what the first segmentation would wait for."""
    for name in ("cta.segmentation.pipeline", "cta.lumen.measure", "jobs.cta"):
        import_module(f"...{name}", __name__)


def segment(
    scan: Volume,
    options: CtaOptions,
    corrected: Segmentation | None = None,
    names: Collection[str] = (),
    *,
    progress: Progress = no_progress,
) -> Segmented:
    """The CTA job. The segments `names` are taken from `corrected`, as the reader has left them."""
    from ..cta.reading.branches import with_corrected
    from ..jobs.cta import analyse_cta

    result = analyse_cta(scan, options, progress=progress_within(progress, 0, 0.85 if names else 1))
    arteries, lumen = result.arteries, result.lumen
    if corrected and names:
        arteries = with_corrected(arteries, _on_grid(corrected, scan), names, options.seeds)
        is_removed = not {*names} <= {*arteries.names.values()}
        progress = progress_within(progress, 0.85, 1)
        lumen = measure(scan, arteries, lumen, after_removal=is_removed, progress=progress)
    return Segmented(packed(arteries), result.angiogram, result.tissues, lumen, result.model)


def measure(
    scan: Volume,
    arteries: Segmentation,
    earlier: LumenResult,
    *,
    after_removal: bool = False,
    progress: Progress = no_progress,
) -> LumenResult:
    """`measure_again`, which Slicer's process cannot import."""
    from ..cta.reading.measuring import measure_again

    return measure_again(scan, arteries, earlier, after_removal=after_removal, progress=progress)


def vessel_voxels(scan: Volume, arteries: Segmentation, tissues: Volume | None) -> tuple[Angiogram, Packed]:
    """What the panel projects, and the arteries for it to return to when an edit is undone."""
    arteries = _on_grid(arteries, scan)
    return angiogram_of(scan, arteries, tissues and _on_grid(tissues, scan)), packed(arteries)


def trace(
    scan: Volume,
    arteries: Segmentation,
    earlier: LumenResult,
    points: Sequence[Point],
    name: str,
    tissues: Volume | None,
    *,
    is_gap: bool = False,
    progress: Progress = no_progress,
) -> Corrected:
    """Add the artery at some points to the mask, and measure again."""
    from ..cta.reading.tracing import trace_artery

    before = _on_grid(arteries, scan)
    after, length_mm = trace_artery(scan, before, points, name, tissues and _on_grid(tissues, scan))
    traced = "an unnamed artery" if name == UNNAMED.name else the_artery(name)
    words = f"Bridged a gap in {traced}." if is_gap else f"Traced {length_mm:.0f} mm of {traced}."
    lumen = measure(scan, after, earlier, progress=progress)
    if is_gap and is_still_open(lumen, name, np.array(points)):
        raise InputError(
            "No lumen was found across the gap, so nothing was changed. "
            "Trace it through several points, or call the finding an occlusion."
        )
    return Corrected(packed(before), packed(after), lumen, words)


def rename_branch(
    scan: Volume,
    arteries: Segmentation,
    earlier: LumenResult,
    point: Point,
    name: str | None,
    *,
    progress: Progress = no_progress,
) -> Corrected:
    """Give the branch at a point a name, or remove it for None, and measure again."""
    from ..cta.reading.branches import branch_at, with_name

    before = _on_grid(arteries, scan)
    voxels, old = branch_at(before, point)
    if name == old:
        raise InputError(f"That branch is named {old} already. Choose another name, or click another branch.")
    after = with_name(before, voxels, name)
    branch = f"a branch of {the_artery(old)}" if old in after.names.values() else the_artery(old)
    branch = "an unnamed branch" if old == UNNAMED.name else branch
    branch += f" ({len(voxels) * scan.voxel_volume_mm3 / 1000:.2f} mL)"
    new = "an unnamed artery" if name == UNNAMED.name else name and the_artery(name)
    words = f"Relabelled {branch} as {new}." if new else f"Removed {branch}."
    lumen = measure(scan, after, earlier, after_removal=name is None, progress=progress)
    return Corrected(packed(before), packed(after), lumen, words, (old,))


def grow_in_smoothed(
    volume: Volume,
    key: str,
    strength_hu: float | None,
    *,
    seeds: Sequence[Point],
    exclusions: Sequence[Point],
    tolerance_hu: float,
    stop_at_leak: bool,
    barriers: Volume | None,
    progress: Progress = no_progress,
) -> Segmentation:
    """The grown region, cropped. The last smoothed scan is kept, so a moved seed costs only the growing.

    Args:
        key: Equal only for calls with the same scan.
    """
    from ..cta.grow import grow_region
    from ..io.hounsfield import check_hounsfield

    if (key, strength_hu) not in _smoothed:
        _smoothed.clear()
        check_hounsfield(volume)
        _smoothed[key, strength_hu] = smooth(volume, strength_hu, progress=progress)
    region = grow_region(
        _smoothed[key, strength_hu],
        seeds,
        exclusions=exclusions,
        tolerance_hu=tolerance_hu,
        stop_at_leak=stop_at_leak,
        barriers=barriers,
    )
    return as_unnamed_artery(cropped(region)[0])


def smooth(volume: Volume, strength_hu: float | None, *, progress: Progress = no_progress) -> Volume:
    """`denoise`."""
    from ..cta.denoise import denoise

    return denoise(volume, strength_hu, progress=progress)


def automatic_strength(volume: Volume) -> float:
    """`automatic_strength_hu`."""
    from ..cta.denoise import automatic_strength_hu

    return automatic_strength_hu(volume)


def smooth_plane(volume: Volume, axis: int, index: int, strength_hu: float) -> Volume:
    """One plane of a scan, denoised in a slab that holds all that its values depend on."""
    from ..cta.noise import slice_axis

    reach = 0 if axis == slice_axis(volume) else _REACH_VOXELS
    planes = range(max(index - reach, 0), min(index + reach + 1, volume.array.shape[axis]))
    slab = Volume(volume.array.take(planes, axis), shifted(volume.ijk_to_ras, np.eye(3)[axis] * planes[0]))
    plane = smooth(slab, strength_hu).array.take([index - planes[0]], axis)
    return Volume(plane, shifted(volume.ijk_to_ras, np.eye(3)[axis] * index))


def _on_grid(labels: AnyVolume, scan: Volume) -> AnyVolume:
    from ..core.resample import resample_like

    return replace(resample_like(labels, scan, nearest=True), ijk_to_ras=scan.ijk_to_ras)
