"""Volume nodes to Volumes and back. A Volume lies where its node is displayed, whatever the transform."""

from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias, cast

import numpy as np
import slicer
import vtk
from slicer.util import arrayFromVolume, arrayFromVTKMatrix, updateVolumeFromArray, vtkMatrixFromArray
from vtk.util import numpy_support

from ..core.errors import InputError
from ..core.volume import AnyVolume, Volume, shifted
from ..cta.sampler import Sampler
from .warp import Warp, resampled

Node: TypeAlias = Any
"""A MRML node."""
Scene: TypeAlias = Any
"""A vtkMRMLScene."""


_BOUNDS_SAMPLES_PER_AXIS = 9
_LATTICE_MM = 4.0
_FINEST_STEP = 0.25


def add_node(scene: Scene, class_name: str, name: str) -> Node:
    """A new node, under a name that no other has."""
    return scene.AddNewNodeByClass(class_name, scene.GenerateUniqueName(name))


def ijk_to_ras_of(node: Node) -> np.ndarray:
    """A volume node's own matrix, without its transform."""
    matrix = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    return arrayFromVTKMatrix(matrix)


def stored_volume(node: Node) -> Volume:
    """A scalar volume node's voxels, not copied, without its transform."""
    if not isinstance(node, slicer.vtkMRMLScalarVolumeNode):
        raise InputError("The scan is not a volume node. Load it as a volume, and choose that.")
    image = node.GetImageData()
    if image is None or image.GetPointData().GetScalars() is None:
        raise InputError("The chosen volume is empty. Choose one that holds a scan.")
    if image.GetNumberOfScalarComponents() != 1:
        raise InputError("The chosen volume has several values in each voxel. Choose a grey-scale scan.")
    return Volume(arrayFromVolume(node), ijk_to_ras_of(node))


def volume_from_node(node: Node) -> Volume:
    """A scalar volume node as it is displayed."""
    return transformed(stored_volume(node), transform_between(node, None))


def volume_for_worker(node: Node) -> Volume | Warp:
    """What the worker receives as `volume_from_node`, without holding up Slicer with the resampling."""
    volume, transform = stored_volume(node), transform_between(node, None)
    return _warp(volume, transform) if linear_matrix(transform) is None else transformed(volume, transform)


def volume_version(node: Node) -> tuple[object, ...]:
    """Equal for as long as `volume_from_node` would give the same."""
    image, parent = node.GetImageData(), node.GetParentTransformNode()
    changed = (image and image.GetMTime(), parent and (parent.GetID(), parent.GetTransformToWorldMTime()))
    return node.GetID(), *changed, ijk_to_ras_of(node).tobytes()


def update_volume(node: Node, volume: Volume) -> None:
    """Copy a Volume into a node."""
    with slicer.util.NodeModify(node):
        node.SetIJKToRASMatrix(vtkMatrixFromArray(volume.ijk_to_ras))
        updateVolumeFromArray(node, volume.array)


def adopt_volume(node: Node, volume: Volume) -> None:
    """Give a node a Volume's own array, which nothing else may use. Copying a scan would hold up Slicer."""
    image = vtk.vtkImageData()
    image.SetDimensions(volume.array.shape[::-1])
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(volume.array.ravel()))
    with slicer.util.NodeModify(node):
        node.SetIJKToRASMatrix(vtkMatrixFromArray(volume.ijk_to_ras))
        node.SetAndObserveImageData(image)


def sampler_of(node: Node) -> Sampler:
    """Reads a scalar volume node where it is displayed, without resampling all of it."""
    volume, transform = stored_volume(node), transform_between(node, None)
    if linear_matrix(transform) is not None:
        return Sampler(transformed(volume, transform))
    return Sampler(volume, partial(moved_points, transform=transform_between(None, node)))


def add_volume(scene: Scene, volume: Volume, name: str) -> Node:
    """A new scalar volume node."""
    node = add_node(scene, "vtkMRMLScalarVolumeNode", name)
    update_volume(node, volume)
    node.CreateDefaultDisplayNodes()
    return node


def transform_between(source: Node | None, target: Node | None) -> vtk.vtkGeneralTransform:
    """The transform from one node's own coordinates to another's. None stands for the world."""
    transform = vtk.vtkGeneralTransform()
    parents = [node.GetParentTransformNode() if node else None for node in (source, target)]
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(*parents, transform)
    return transform


def linear_matrix(transform: vtk.vtkGeneralTransform) -> np.ndarray | None:
    """The transform's 4 x 4 matrix, or None if it warps."""
    linear = vtk.vtkTransform()
    if not slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(transform, linear):
        return None
    return arrayFromVTKMatrix(linear.GetMatrix())


def transformed(volume: AnyVolume, transform: vtk.vtkGeneralTransform) -> AnyVolume:
    """The volume moved by a transform. Only one that warps makes it resample."""
    matrix = linear_matrix(transform)
    if matrix is None:
        return cast(AnyVolume, resampled(_warp(volume, transform)))
    return replace(volume, ijk_to_ras=matrix @ volume.ijk_to_ras)


def image_of(array: np.ndarray, image: vtk.vtkImageData, first_kji: Any = (0, 0, 0)) -> vtk.vtkImageData:
    """Fill a VTK image with a copy of an array whose first voxel has the given index."""
    ends = [(int(first), int(first) + size - 1) for first, size in zip(first_kji, array.shape, strict=True)]
    image.SetExtent(*ends[2], *ends[1], *ends[0])
    image.AllocateScalars(numpy_support.get_vtk_array_type(array.dtype), 1)
    array_of(image)[:] = array
    return image


def array_of(image: vtk.vtkImageData) -> np.ndarray:
    """A VTK image's voxels, not copied, indexed ``[k, j, i]``."""
    return numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])


def moved_points(ras: np.ndarray, transform: vtk.vtkAbstractTransform) -> np.ndarray:
    """Points, ``(..., 3)``, after a transform."""
    moved = vtk.vtkPoints()
    moved.SetDataTypeToDouble()
    transform.TransformPoints(points_from(np.reshape(ras, (-1, 3))), moved)
    return numpy_support.vtk_to_numpy(moved.GetData()).reshape(np.shape(ras))


def points_from(ras: np.ndarray) -> vtk.vtkPoints:
    """A copy of points, ``(n, 3)``, as VTK holds them."""
    points = vtk.vtkPoints()
    points.SetData(numpy_support.numpy_to_vtk(np.asarray(ras, float), deep=True))
    return points


def displayed_corners(node: Node) -> np.ndarray:
    """Where the eight corner voxels of a volume node are displayed."""
    return moved_points(stored_volume(node).corners_ras(), transform_between(node, None))


def _warp(volume: Volume, transform: vtk.vtkGeneralTransform) -> Warp:
    samples = _lattice([np.linspace(0, size - 1, _BOUNDS_SAMPLES_PER_AXIS) for size in volume.array.shape])
    finer = np.diag([1, 1, _closest_slices(volume, transform), 1])
    fine = Volume(volume.array, volume.ijk_to_ras @ finer)
    reached = np.rint(fine.kji_of(moved_points(volume.ras_of(samples), transform))).reshape(-1, 3)
    shape = tuple((np.ptp(reached, axis=0) + 1).astype(int).tolist())
    grid = Volume(np.broadcast_to(0, shape), shifted(fine.ijk_to_ras, reached.min(axis=0)))
    # Slicer's correction of uneven slices bends at every one of them.
    steps = (1, *(max(round(_LATTICE_MM / spacing), 1) for spacing in grid.spacing_mm[1:]))
    kji = _lattice([np.arange(0, size + step - 1, step) for size, step in zip(shape, steps, strict=True)])
    shifts = volume.kji_of(moved_points(grid.ras_of(kji), transform.GetInverse())) - kji
    return Warp(volume, shape, grid.ijk_to_ras, steps, np.ascontiguousarray(shifts[..., ::-1]))


def _closest_slices(volume: Volume, transform: vtk.vtkGeneralTransform) -> float:
    """The step that keeps the detail of an uneven series' thin part, as a share of the stored one."""
    slices, rows, columns = volume.array.shape
    middle = volume.ras_of([(k, rows / 2, columns / 2) for k in range(max(slices, 2))])
    step = np.percentile(np.abs(np.diff(volume.kji_of(moved_points(middle, transform))[:, 0])), 10)
    return float(step) if _FINEST_STEP < step < 0.95 else 1.0


def _lattice(axes: list[np.ndarray]) -> np.ndarray:
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
