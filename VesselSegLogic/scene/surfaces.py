"""The surfaces of segments."""

from collections.abc import Iterator

import numpy as np
import scipy
import slicer
import vtk

from ..core.volume import shifted
from .merging import LABELMAP, segment_voxels
from .segmentations import labelmap_of
from .volumes import Node

SURFACE = "Closed surface"
_CELL_VOXELS = 8


def steps_to_add_surfaces(node: Node) -> Iterator[None]:
    """Slicer's own surfaces, made from the boxes around each segment's parts, not from the whole layer.

    It yields after each part, and changes the node only at the end.
    """
    segments = node.GetSegmentation()
    if segments.ContainsRepresentation(SURFACE) or not segments.ContainsRepresentation(LABELMAP):
        node.CreateClosedSurfaceRepresentation()
        return
    surfaces = {}
    for key, kji, ijk_to_ras in list(segment_voxels(segments)):
        parts = vtk.vtkAppendPolyData()
        parts.AddInputData(vtk.vtkPolyData())
        for part in _parts(kji):
            yield
            parts.AddInputData(_surface(part, ijk_to_ras, segments))
        parts.Update()
        surfaces[key] = parts.GetOutput()
    yield
    if surfaces.keys() != set(segments.GetSegmentIDs()):  # The user has been quicker.
        node.CreateClosedSurfaceRepresentation()
        return
    with slicer.util.NodeModify(node):
        for key, surface in surfaces.items():
            segments.GetSegment(key).AddRepresentation(SURFACE, surface)
        segments.InvokeEvent(segments.ContainedRepresentationNamesModified)


def _parts(kji: np.ndarray) -> list[np.ndarray]:
    """Voxels in groups that do not touch. The unnamed arteries lie all over the scan."""
    if not len(kji):
        return []
    cells = tuple((kji // _CELL_VOXELS).T)
    is_used = np.zeros(np.max(cells, axis=1) + 1, bool)
    is_used[cells] = True
    groups = scipy.ndimage.label(is_used, np.ones((3, 3, 3)))[0][cells]
    return [kji[groups == group] for group in np.unique(groups)]


def _surface(kji: np.ndarray, ijk_to_ras: np.ndarray, like: slicer.vtkSegmentation) -> vtk.vtkPolyData:
    first = kji.min(axis=0)
    mask = np.zeros(kji.max(axis=0) - first + 1, np.uint8)
    mask[tuple((kji - first).T)] = 1
    apart, segment = slicer.vtkSegmentation(), slicer.vtkSegment()
    apart.CopyConversionParameters(like)
    segment.SetLabelValue(1)
    segment.AddRepresentation(LABELMAP, labelmap_of(mask, shifted(ijk_to_ras, first)))
    apart.AddSegment(segment, "only")
    apart.CreateRepresentation(SURFACE)
    return segment.GetRepresentation(SURFACE)
