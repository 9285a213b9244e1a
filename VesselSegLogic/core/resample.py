"""Moving voxels from one grid to another by patient coordinates."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from .itk import to_itk
from .segmentation import Segmentation
from .volume import AnyVolume, Volume


def resample_like(volume: AnyVolume, grid: Volume, *, nearest: bool = False, fill: float = 0) -> AnyVolume:
    """The volume's values at the voxels of `grid`, of which only the shape and the place are used.

    Args:
        volume: Returned as it is if it is on that grid. A Segmentation keeps its names and findings.
        grid: Where to sample. Nothing is smoothed first, so a coarser grid aliases.
        nearest: Take the nearest voxel and keep the data type, as is always done for a Segmentation.
            Otherwise the result is interpolated linearly, as float32.
        fill: The value further than half a voxel outside the volume.
    """
    if volume.same_grid(grid):
        return volume
    nearest = nearest or isinstance(volume, Segmentation)
    to_index = np.linalg.inv(volume.ijk_to_ras) @ grid.ijk_to_ras
    source = to_itk(volume)
    source.SetOrigin((0, 0, 0))
    source.SetSpacing((1, 1, 1))
    source.SetDirection(np.eye(3).ravel().tolist())
    image = sitk.Resample(
        source,
        size=grid.array.shape[::-1],
        transform=sitk.AffineTransform(to_index[:3, :3].ravel().tolist(), to_index[:3, 3].tolist()),
        interpolator=sitk.sitkNearestNeighbor if nearest else sitk.sitkLinear,
        defaultPixelValue=float(fill),
        outputPixelType=source.GetPixelID() if nearest else sitk.sitkFloat32,
    )
    array = sitk.GetArrayFromImage(image)
    if nearest:
        array = array.astype(volume.array.dtype, copy=False)
    return replace(volume, array=array, ijk_to_ras=grid.ijk_to_ras)
