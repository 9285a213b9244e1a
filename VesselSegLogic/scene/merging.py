"""A segmentation node's layers of segments as one label map."""

from collections.abc import Iterator

import numpy as np
import slicer
import vtk
from slicer.util import arrayFromVTKMatrix

from ..core.arteries import ARTERIES, ARTERY_BY_NAME
from ..core.errors import InputError
from ..core.morphology import voxels_by_value
from ..core.segmentation import Segmentation
from ..core.volume import Volume, shifted
from ..io.labels import standard_name
from .cropping import Packed
from .records import findings_of
from .volumes import Node, array_of

LABELMAP = "Binary labelmap"
GEOMETRY = "Reference image geometry"


def with_labelmaps(node: Node) -> Node:
    """The node, or a copy with label maps if it has only surfaces."""
    if node.GetSegmentation().ContainsRepresentation(LABELMAP):
        return node
    copy = slicer.vtkMRMLSegmentationNode()
    copy.CopyContent(node)
    copy.CreateBinaryLabelmapRepresentation()
    return copy


def segment_voxels(segments: slicer.vtkSegmentation) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each segment's ID, the ``(n, 3)`` array indices of its voxels, and their matrix."""
    for layer in range(segments.GetNumberOfLayers()):
        labelmap, voxels, matrix = segments.GetLayerDataObject(layer), {}, np.eye(4)
        if labelmap is not None and not labelmap.IsEmpty():
            matrix = _matrix_of(labelmap)
            voxels = voxels_by_value(Volume(array_of(labelmap), matrix), "segmentation")
        for key in segments.GetSegmentIDsForLayer(layer):
            yield key, voxels.get(segments.GetSegment(key).GetLabelValue(), np.empty((0, 3), int)), matrix


def _matrix_of(image: vtk.vtkImageData) -> np.ndarray:
    """The matrix of a label map's array."""
    matrix = vtk.vtkMatrix4x4()
    image.GetImageToWorldMatrix(matrix)
    return shifted(arrayFromVTKMatrix(matrix), image.GetExtent()[4::-2])


def merged_segments(node: Node, *, crop: bool) -> Segmentation:
    """All segments in the node's own coordinates; with `crop`, without the empty space around them."""
    node = with_labelmaps(node)
    if labels := only_layer(node, crop=crop):
        return labels.unpacked()
    segments = node.GetSegmentation()
    values, names = _values_and_names(segments)
    used = _common_grid(segments, segments.EXTENT_UNION_OF_EFFECTIVE_SEGMENTS)
    grid = (
        used
        if crop
        else _common_grid(segments, segments.EXTENT_UNION_OF_EFFECTIVE_SEGMENTS_AND_REFERENCE_GEOMETRY)
    )
    if grid.IsEmpty():
        return Segmentation(np.zeros((1, 1, 1), np.uint8), np.eye(4), names, findings_of(node))
    array = np.zeros(grid.GetDimensions()[::-1], np.min_scalar_type(max(names, default=0)))
    if values and not used.IsEmpty():
        k, j, i = np.subtract(used.GetExtent(), grid.GetExtent())[4::-2]
        columns, rows, slices = used.GetDimensions()
        _merge(node, used, values, names, array[k : k + slices, j : j + rows, i : i + columns])
    return Segmentation(array, _matrix_of(grid), names, findings_of(node))


def only_layer(node: Node, *, crop: bool) -> Packed | None:
    """The usual case, one layer on the reference's voxels. Slicer's merging sweeps it for each segment."""
    segments = node.GetSegmentation()
    grid, layer = (
        slicer.vtkOrientedImageData(),
        segments.GetNumberOfLayers() == 1 and segments.GetLayerDataObject(0),
    )
    if not layer or not (geometry := segments.GetConversionParameter(GEOMETRY)):
        return None
    slicer.vtkSegmentationConverter.DeserializeImageGeometry(geometry, grid, False)
    if grid.IsEmpty() or not slicer.vtkOrientedImageDataResample.DoGeometriesMatch(layer, grid):
        return None
    if not (voxels := {key: kji.T.astype(np.int32) for key, kji, _ in segment_voxels(segments) if len(kji)}):
        return None
    kji, (values, names) = np.hstack([*voxels.values()]), _values_and_names(segments)
    corners = np.subtract([grid.GetExtent()[4::-2], grid.GetExtent()[5::-2]], layer.GetExtent()[4::-2])
    ends = [kji.min(axis=1), kji.max(axis=1), *(() if crop else corners)]
    first = np.min(ends, axis=0)
    kji -= first[:, None]
    row = np.array([values[key] for key in voxels], np.min_scalar_type(max(names)))
    row = row.repeat([own.shape[1] for own in voxels.values()])
    labels = Segmentation(row[None, None], shifted(_matrix_of(layer), first), names, findings_of(node))
    return Packed(tuple(np.ptp(ends, axis=0) + 1), kji, labels)


def _common_grid(segments: slicer.vtkSegmentation, extent_mode: int) -> slicer.vtkOrientedImageData:
    grid = slicer.vtkOrientedImageData()
    geometry = segments.DetermineCommonLabelmapGeometry(extent_mode, None)
    if geometry := geometry or segments.GetConversionParameter(GEOMETRY):
        slicer.vtkSegmentationConverter.DeserializeImageGeometry(geometry, grid, False)
    return grid


def _values_and_names(segments: slicer.vtkSegmentation) -> tuple[dict[str, int], dict[int, str]]:
    """Each segment's voxel value: an artery's own, or else the stored one where that is unambiguous."""
    names = {key: standard_name(segments.GetSegment(key).GetName()) for key in segments.GetSegmentIDs()}
    keeps_values = segments.GetNumberOfLayers() == 1 and ARTERY_BY_NAME.keys().isdisjoint(names.values())
    value_of = {artery.name: artery.label for artery in ARTERIES}
    for key, name in names.items():
        value_of.setdefault(
            name, segments.GetSegment(key).GetLabelValue() if keeps_values else len(value_of) + 1
        )
    return {key: value_of[name] for key, name in names.items()}, {
        value_of[one]: one for one in names.values()
    }


def _merge(
    node: Node, grid: vtk.vtkImageData, values: dict[str, int], names: dict[int, str], merged: np.ndarray
) -> None:
    segments = node.GetSegmentation()
    for layer in range(segments.GetNumberOfLayers()):
        image, keys, labels = slicer.vtkOrientedImageData(), vtk.vtkStringArray(), vtk.vtkIntArray()
        for key, value in values.items():
            if segments.GetLayerIndex(key) == layer:
                keys.InsertNextValue(key)
                labels.InsertNextValue(value)
        node.GenerateMergedLabelmapForAllSegments(
            image, segments.EXTENT_REFERENCE_GEOMETRY, grid, keys, labels
        )
        array = array_of(image)
        if layer and (clash := (merged != 0) & (array != 0) & (merged != array)).any():
            raise InputError(
                f"The segments {names[merged[clash][0]]!r} and {names[array[clash][0]]!r} overlap. "
                "Subtract one from the other with the Segment Editor's logical operators."
            )
        np.maximum(merged, array, out=merged, casting="unsafe")
