import numpy as np
import pytest
import slicer
import vtk
from slicer.util import vtkMatrixFromArray

OBLIQUE = np.array([[0, -0.6, 0.8, 5], [0.5, 0, 0, -7], [0, 0.45, 1.0667, 30], [0, 0, 0, 1]])


@pytest.fixture
def scene():
    scene = slicer.vtkMRMLScene()
    scene.RegisterNodeClass(slicer.vtkMRMLSequenceBrowserNode())
    factory = slicer.vtkSegmentationConverterFactory.GetInstance()
    factory.RegisterConverterRule(slicer.vtkBinaryLabelmapToClosedSurfaceConversionRule())
    factory.RegisterConverterRule(slicer.vtkClosedSurfaceToBinaryLabelmapConversionRule())
    return scene


@pytest.fixture
def oblique():
    return OBLIQUE


@pytest.fixture
def shift_mm():
    return np.array([6.0, -4.0, 3.0])


@pytest.fixture(params=["rigid", "warping"])
def shift(request, scene, shift_mm):
    """A transform node that moves every point by `shift_mm`, as a matrix or as a spline."""
    node = scene.AddNewNodeByClass("vtkMRMLTransformNode")
    if request.param == "rigid":
        matrix = np.eye(4)
        matrix[:3, 3] = shift_mm
        node.SetMatrixTransformToParent(vtkMatrixFromArray(matrix))
        return node
    before, after = vtk.vtkPoints(), vtk.vtkPoints()
    for corner in np.indices((2, 2, 2)).reshape(3, -1).T * 200 - 100:
        before.InsertNextPoint(*corner)
        after.InsertNextPoint(*(corner + shift_mm))
    spline = vtk.vtkThinPlateSplineTransform()
    spline.SetBasisToR()
    spline.SetSourceLandmarks(before)
    spline.SetTargetLandmarks(after)
    node.SetAndObserveTransformToParent(spline)
    return node
