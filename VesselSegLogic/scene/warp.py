"""Resampling under a transform that warps. The worker uses this too, so it does not import slicer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..segmentation import Segmentation
from ..volume import Volume


@dataclass(frozen=True, eq=False)
class Warp:
    """A volume that is yet to be resampled. Sent to the worker, it arrives there as the resampled Volume.

    Attributes:
        shape: Of the new grid.
        ijk_to_ras: Of the new grid.
        steps: The voxels between the nodes of a lattice over the new grid, along k, j and i.
        shifts_ijk: At each node, ``[k, j, i, 3]``, the index in `volume` less the new index.
    """

    volume: Volume
    shape: tuple[int, ...]
    ijk_to_ras: np.ndarray
    steps: tuple[int, ...]
    shifts_ijk: np.ndarray

    def __reduce__(self) -> tuple[Callable[..., Volume], tuple[Any, ...]]:
        return resampled, tuple(vars(self).values())


def resampled(
    volume: Volume,
    shape: tuple[int, ...],
    ijk_to_ras: np.ndarray,
    steps: tuple[int, ...],
    shifts_ijk: np.ndarray,
) -> Volume:
    """Carry out a Warp: linearly, or for a Segmentation to the nearest voxel."""
    import SimpleITK as sitk  # Slicer loads this module as it starts.

    field = sitk.GetImageFromArray(shifts_ijk, isVector=True)
    field.SetSpacing([float(step) for step in steps[::-1]])
    are_labels = isinstance(volume, Segmentation)
    image = sitk.Resample(
        sitk.GetImageFromArray(volume.array),
        size=shape[::-1],
        transform=sitk.DisplacementFieldTransform(field),
        interpolator=sitk.sitkNearestNeighbor if are_labels else sitk.sitkLinear,
        defaultPixelValue=0.0 if are_labels else float(volume.array.min()),
    )
    return replace(volume, array=sitk.GetArrayFromImage(image), ijk_to_ras=ijk_to_ras)
