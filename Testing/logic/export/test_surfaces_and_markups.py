import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOGeometry import vtkSTLReader

from VesselSegLogic import InputError, Segmentation
from VesselSegLogic.cta.lumen.result import ArteryLumen, LumenResult, Profile
from VesselSegLogic.jobs.export import Exportable, export


def tubes(mirror=1):
    """Two, of 2 mm radius and 20 mm length, that run out of the scan at both ends."""
    _, j, i = np.indices((20, 24, 48))
    labels = sum(value * (np.hypot(j - 11.7, i - centre) < 5) for value, centre in ((1, 11.2), (2, 36)))
    matrix = np.diag([0.4 * mirror, 0.4, 1, 1])
    matrix[:3, 3] = (30, -50, 100)
    return Segmentation(labels, matrix, {1: "RICA", 2: "../rica?"})


def triangles_of(path):
    reader = vtkSTLReader()
    reader.SetFileName(str(path))
    reader.Update()
    mesh = reader.GetOutput()
    corners = vtk_to_numpy(mesh.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    return vtk_to_numpy(mesh.GetPoints().GetData())[corners].astype(float)


@pytest.mark.parametrize("mirror", [1, -1])
def test_a_surface_is_closed_faces_outwards_keeps_its_volume_and_is_in_lps(tmp_path, mirror):
    segmentation = tubes(mirror)
    assert export(Exportable(segmentation=segmentation, made="manual"), tmp_path, formats=["stl"]) == ["stl"]
    assert sorted(path.name for path in (tmp_path / "stl").iterdir()) == ["RICA.stl", "_rica_.stl"]
    triangles = triangles_of(tmp_path / "stl" / "RICA.stl")
    assert np.linalg.det(triangles).sum() / 6 == pytest.approx(np.pi * 2**2 * 20, rel=0.04)
    centre_ras = segmentation.ras_of((9.5, 11.7, 11.2))
    assert triangles.mean(axis=(0, 1)) == pytest.approx(centre_ras * (-1, -1, 1), abs=0.1)


def test_slicer_reads_a_centreline_in_its_place(tmp_path):
    import slicer

    points = np.array([[10, 20, 30], [11, 22, 33], [12, 25, 36.0]])
    profile = Profile(points, *np.ones((4, 3)), ("measured",) * 3)
    lumen = LumenResult((ArteryLumen("RICA", "measured", "", profile), ArteryLumen("Artery", "not assessed")))
    export(Exportable(segmentation=tubes(), made="manual", measured=lumen), tmp_path, formats=["centrelines"])
    (path,) = (tmp_path / "centrelines").iterdir()
    scene = slicer.vtkMRMLScene()
    curve, storage = slicer.vtkMRMLMarkupsCurveNode(), slicer.vtkMRMLMarkupsJsonStorageNode()
    for node in (curve, storage):
        scene.AddNode(node)
    storage.SetFileName(str(path))
    assert storage.ReadData(curve)
    assert np.allclose([curve.GetNthControlPointPosition(index) for index in range(3)], points)


def test_a_second_export_is_not_mixed_with_the_first(tmp_path):
    export(Exportable(segmentation=tubes(), made="manual"), tmp_path, formats=["stl"])
    with pytest.raises(InputError, match="must not be mixed"):
        export(Exportable(segmentation=tubes(), made="manual"), tmp_path, formats=["stl"])
