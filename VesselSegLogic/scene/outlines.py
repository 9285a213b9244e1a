"""A region of one slice as a closed outline, and back. Points are ``(j, i)`` in pixels."""

import numpy as np
import vtk
from scipy import ndimage
from vtk.util.numpy_support import vtk_to_numpy

from .volumes import image_of

HANDLE_SPACING_PIXELS = 3.0
HANDLE_COUNT_LIMITS = (6, 16)


def mask_inside(outline: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The pixels whose centres lie inside a closed outline. Slicer lacks scikit-image's `polygon2mask`."""
    mask = np.zeros(shape, dtype=bool)
    low = np.clip(np.floor(outline.min(axis=0)).astype(int), 0, shape)
    high = np.clip(np.ceil(outline.max(axis=0)).astype(int) + 1, 0, shape)
    box = np.s_[low[0] : high[0], low[1] : high[1]]
    j, i = np.ogrid[box]
    for (j0, i0), (j1, i1) in zip(outline, np.roll(outline, -1, axis=0), strict=True):
        if j0 != j1:
            mask[box] ^= ((j0 > j) != (j1 > j)) & (i < i0 + (j - j0) * (i1 - i0) / (j1 - j0))
    return mask


def redrawn(mask: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The region once its outline has moved. Where that stayed put, the region keeps its exact pixels."""
    inside = mask_inside(after, mask.shape)
    moved = ndimage.binary_dilation(inside != mask_inside(before, mask.shape), np.ones((3, 3), bool))
    return np.where(moved, inside, mask)


def handles_around(mask: np.ndarray) -> np.ndarray | None:
    """Evenly spaced points on a region's edge, or None unless one outline encloses exactly the region."""
    edge = vtk.vtkFlyingEdges2D()
    edge.SetInputData(image_of(np.pad(mask, 1).astype(np.float32)[None], vtk.vtkImageData(), (0, -1, -1)))
    edge.SetValue(0, 0.5)
    loops = vtk.vtkStripper()
    loops.SetInputConnection(edge.GetOutputPort())
    loops.JoinContiguousSegmentsOn()
    loops.Update()
    lines = loops.GetOutput()
    if lines.GetNumberOfLines() != 1:
        return None
    loop = vtk_to_numpy(lines.GetPoints().GetData())[vtk_to_numpy(lines.GetLines().GetConnectivityArray())]
    along = np.concatenate([[0], np.linalg.norm(np.diff(loop, axis=0), axis=1).cumsum()])
    count = int(np.clip(along[-1] / HANDLE_SPACING_PIXELS, *HANDLE_COUNT_LIMITS))
    places = np.linspace(0, along[-1], count, endpoint=False)
    return np.column_stack([np.interp(places, along, loop[:, axis]) for axis in (1, 0)])
