"""The surfaces of segments."""

import slicer

from ..segmentation import Segmentation
from .cropping import cropped
from .segmentations import LABELMAP, labelmap_of, matrix_of
from .volumes import Node, array_of

SURFACE = "Closed surface"


def add_surfaces(node: Node) -> None:
    """Slicer's own surfaces, each made from the box around its segment rather than from the whole layer."""
    segments = node.GetSegmentation()
    if segments.ContainsRepresentation(SURFACE) or not segments.ContainsRepresentation(LABELMAP):
        node.CreateClosedSurfaceRepresentation()
        return
    apart = slicer.vtkSegmentation()
    apart.CopyConversionParameters(segments)
    for key in segments.GetSegmentIDs():
        apart.AddSegment(_cropped_copy(segments.GetSegment(key)), key)
    apart.CreateRepresentation(SURFACE)
    with slicer.util.NodeModify(node):
        for key in segments.GetSegmentIDs():
            segments.GetSegment(key).AddRepresentation(SURFACE, apart.GetSegmentRepresentation(key, SURFACE))
        segments.InvokeEvent(segments.ContainedRepresentationNamesModified)


def _cropped_copy(segment: slicer.vtkSegment) -> slicer.vtkSegment:
    labelmap, copy = segment.GetRepresentation(LABELMAP), slicer.vtkSegment()
    if not labelmap.IsEmpty():
        inside = (array_of(labelmap) == segment.GetLabelValue()).view("uint8")
        part, _ = cropped(Segmentation(inside, matrix_of(labelmap)))
        labelmap = labelmap_of(part.array, part.ijk_to_ras)
    copy.SetLabelValue(1)
    copy.AddRepresentation(LABELMAP, labelmap)
    return copy
