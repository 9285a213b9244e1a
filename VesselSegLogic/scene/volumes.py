"""Volume nodes to Volumes and back. A Volume lies where its node is displayed, whatever the transform."""

from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

import numpy as np
import slicer
import vtk
from slicer.util import arrayFromVolume, arrayFromVTKMatrix, updateVolumeFromArray, vtkMatrixFromArray
from vtk.util import numpy_support

from ..errors import InputError
from ..segmentation import Segmentation
from ..volume import Volume
from .cropping import shifted

Node: TypeAlias = Any
"""A MRML node."""
Scene: TypeAlias = Any
"""A vtkMRMLScene."""

AnyVolume = TypeVar("AnyVolume", bound=Volume)

_BOUNDS_SAMPLES_PER_AXIS = 9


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
        return _warped(volume, transform)
    return replace(volume, ijk_to_ras=matrix @ volume.ijk_to_ras)


def image_of(array: np.ndarray, image: vtk.vtkImageData, first_kji: Any = (0, 0, 0)) -> vtk.vtkImageData:
    """Fill a VTK image with a copy of an array whose first voxel has the given index."""
    ends = [(int(first), int(first) + size - 1) for first, size in zip(first_kji, array.shape, strict=True)]
    image.SetExtent(*ends[2], *ends[1], *ends[0])
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(array.ravel(), deep=True))
    return image


def array_of(image: vtk.vtkImageData) -> np.ndarray:
    """A VTK image's voxels, not copied, indexed ``[k, j, i]``."""
    return numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])


def _warped(volume: AnyVolume, transform: vtk.vtkGeneralTransform) -> AnyVolume:
    axes = [np.linspace(0, size - 1, _BOUNDS_SAMPLES_PER_AXIS) for size in volume.array.shape]
    lattice = volume.ras_of(np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3))
    reached = volume.kji_of([transform.TransformPoint(*point) for point in lattice])
    first, last = np.rint(reached.min(axis=0)).astype(int), np.rint(reached.max(axis=0)).astype(int)
    ijk_to_ras = shifted(volume.ijk_to_ras, first)

    new_to_old = vtk.vtkGeneralTransform()
    new_to_old.PostMultiply()
    new_to_old.Concatenate(vtkMatrixFromArray(ijk_to_ras))
    new_to_old.Concatenate(transform.GetInverse())
    new_to_old.Concatenate(vtkMatrixFromArray(np.linalg.inv(volume.ijk_to_ras)))

    are_labels = isinstance(volume, Segmentation)
    reslice = vtk.vtkImageReslice()
    reslice.SetInputData(image_of(volume.array, vtk.vtkImageData()))
    reslice.SetResliceTransform(new_to_old)
    reslice.SetInterpolationMode(vtk.VTK_RESLICE_NEAREST if are_labels else vtk.VTK_RESLICE_LINEAR)
    reslice.SetBackgroundLevel(0 if are_labels else float(volume.array.min()))
    reslice.SetOutputOrigin(0, 0, 0)
    reslice.SetOutputSpacing(1, 1, 1)
    reslice.SetOutputExtent([end for size in (last - first)[::-1] for end in (0, int(size))])
    reslice.Update()
    return replace(volume, array=array_of(reslice.GetOutput()), ijk_to_ras=ijk_to_ras)
