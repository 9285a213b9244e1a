"""Segmentation nodes to Segmentations and back."""

from typing import cast

import numpy as np
import slicer
import vtk
from slicer.util import vtkMatrixFromArray

from ..core.arteries import ARTERY_BY_NAME
from ..core.errors import InputError
from ..core.segmentation import Segmentation
from ..core.volume import Volume
from ..io.labels import region_names, segment_color, standard_name, terminology_entry
from ..version import __version__
from .cropping import Packed, UnpackedOnArrival, packed
from .merging import GEOMETRY, LABELMAP, merged_segments, only_layer, segment_voxels, with_labelmaps
from .records import set_findings, update_record
from .volumes import (
    Node,
    Scene,
    add_node,
    array_of,
    image_of,
    linear_matrix,
    stored_volume,
    transform_between,
    transformed,
)

ALGORITHM_TYPE_TAG = "DICOM.SegmentAlgorithmType"


def add_segmentation(scene: Scene, segmentation: Segmentation | Packed, name: str, *, made: str) -> Node:
    """A new node with named, coloured segments, whose later edits are made on the segmentation's grid.

    Args:
        made: DICOM's word for how: AUTOMATIC, SEMIAUTOMATIC or MANUAL.
    """
    node = add_node(scene, "vtkMRMLSegmentationNode", name)
    node.CreateDefaultDisplayNodes()
    labels = packed(segmentation)
    set_grid(node, labels.grid)
    update_segmentation(node, labels, made=made)
    return node


def set_grid(node: Node, grid: Volume) -> None:
    """Set the voxels that the Segment Editor and exports use."""
    extent = [end for size in grid.array.shape[::-1] for end in (0, size - 1)]
    geometry = slicer.vtkSegmentationConverter.SerializeImageGeometry(
        vtkMatrixFromArray(grid.ijk_to_ras), extent
    )
    node.GetSegmentation().SetConversionParameter(GEOMETRY, geometry)


def update_segmentation(node: Node, segmentation: Segmentation | Packed, *, made: str) -> None:
    """Replace a node's segments and findings."""
    labels, segments = packed(segmentation), node.GetSegmentation()
    voxels, kji = labels.voxels, labels.kji
    first, empty = kji.min(axis=1), np.broadcast_to(voxels.array.dtype.type(0), np.ptp(kji, axis=1) + 1)
    labelmap = labelmap_of(empty, voxels.ijk_to_ras, first)
    array_of(labelmap)[tuple(kji - first[:, None])] = voxels.array.ravel()
    with slicer.util.NodeModify(node):
        # Slicer would erase each segment from their shared voxels in turn, which takes seconds.
        for key in segments.GetSegmentIDs():
            segments.GetSegment(key).AddRepresentation(LABELMAP, slicer.vtkOrientedImageData())
        segments.RemoveAllSegments()
        for value, name in region_names(voxels).items():
            segment = new_segment(name, value, made)
            segment.SetLabelValue(value)
            segment.AddRepresentation(LABELMAP, labelmap)
            segments.AddSegment(segment, name if name in ARTERY_BY_NAME else "")
        set_findings(node, voxels.findings)
        update_record(node, {"fingerprint": fingerprint(node)})


def fingerprint(node: Node) -> dict[str, list[float]]:
    """Each region's voxel count and summed position, which saving and loading the node do not change."""
    segments = with_labelmaps(node).GetSegmentation()
    sums: dict[str, np.ndarray] = {}
    for key, kji, ijk_to_ras in segment_voxels(segments):
        name, ras_sum = (
            standard_name(segments.GetSegment(key).GetName()),
            ijk_to_ras @ [*kji.sum(axis=0)[::-1], len(kji)],
        )
        sums[name] = sums.get(name, 0) + np.array([len(kji), *ras_sum[:3]])
    return {name: numbers.tolist() for name, numbers in sums.items()}


def segmentation_from_node(node: Node, *, like: Node | None = None, crop: bool = False) -> Segmentation:
    """A segmentation or label map node as it is displayed.

    Args:
        like: Give it in this node's own coordinates rather than the world's.
        crop: Leave out the empty space around a segmentation node's segments.
    """
    if isinstance(node, slicer.vtkMRMLSegmentationNode):
        segmentation = merged_segments(node, crop=crop)
    elif isinstance(node, slicer.vtkMRMLLabelMapVolumeNode):
        labels = stored_volume(node)
        segmentation = Segmentation(labels.array, labels.ijk_to_ras)
    else:
        raise InputError("The regions are neither a segmentation nor a label map. Load them as one of these.")
    return transformed(segmentation, transform_between(node, like))


def segmentation_for_worker(node: Node) -> Segmentation:
    """What the worker receives as the cropped `segmentation_from_node`. Slicer need not fill its array."""
    transform = transform_between(node, None)
    if linear_matrix(transform) is None or not (labels := only_layer(with_labelmaps(node), crop=True)):
        return segmentation_from_node(node, crop=True)
    return cast(
        Segmentation, UnpackedOnArrival(labels.shape, labels.kji, transformed(labels.voxels, transform))
    )


def new_segment(name: str, value: int, made: str) -> slicer.vtkSegment:
    """An empty segment."""
    segment = slicer.vtkSegment()
    name_segment(segment, name, value)
    segment.SetTag(ALGORITHM_TYPE_TAG, made)
    segment.SetTag("DICOM.SegmentAlgorithmName", f"VesselSeg {__version__}")
    return segment


def name_segment(segment: slicer.vtkSegment, name: str, value: int) -> None:
    """Give a segment a name with its colour and terminology. `value` picks the colour of a free name."""
    segment.SetName(name)
    segment.SetColor(segment_color(value, name))
    segment.SetNameAutoGenerated(False)
    segment.SetColorAutoGenerated(False)
    if name in ARTERY_BY_NAME:
        segment.SetTerminology(terminology_entry(ARTERY_BY_NAME[name]))
    else:
        segment.RemoveTag(segment.GetTerminologyEntryTagName())


def labelmap_of(array: np.ndarray, ijk_to_ras: np.ndarray, first_kji: object = (0, 0, 0)) -> vtk.vtkImageData:
    """A copy of labels as segments hold them. `first_kji` is the array's place on the matrix's grid."""
    labelmap = image_of(array, slicer.vtkOrientedImageData(), first_kji)
    labelmap.SetImageToWorldMatrix(vtkMatrixFromArray(ijk_to_ras))
    return labelmap
