import pickle

import numpy as np
import pytest
import slicer
import vtk

from VesselSegLogic import InputError, Segmentation
from VesselSegLogic.core.arteries import LICA, RICA
from VesselSegLogic.core.findings import Finding
from VesselSegLogic.scene import merging
from VesselSegLogic.scene.outlines import handles_around, mask_inside, redrawn
from VesselSegLogic.scene.regions import edited_regions, mark_edits, remove_region, rename_region, set_region
from VesselSegLogic.scene.segmentations import (
    add_segmentation,
    segmentation_for_worker,
    segmentation_from_node,
    set_grid,
)
from VesselSegLogic.scene.surfaces import steps_to_add_surfaces
from VesselSegLogic.scene.volumes import update_volume


@pytest.fixture
def arteries(oblique):
    array = np.zeros((12, 16, 20), np.uint8)
    array[2:9, 3:6, 4:8] = RICA.label
    array[3:7, 9:13, 13:16] = LICA.label
    return Segmentation(array, oblique, {1: "RICA", 2: "LICA"}, (Finding("doubt", "Check it.", "RICA"),))


@pytest.fixture
def node(scene, arteries):
    return add_segmentation(scene, arteries, "arteries", made="AUTOMATIC")


def centre(segmentation, value):
    return segmentation.ras_of(np.argwhere(segmentation.array == value).mean(axis=0))


def tag(segment, name):
    text = vtk.reference("")
    segment.GetTag(name, text)
    return str(text)


def test_a_segmentation_comes_back_from_its_node_unchanged(node, arteries):
    back = segmentation_from_node(node)
    assert back.same_grid(arteries)
    assert np.array_equal(back.array, arteries.array)
    assert (back.names, back.findings) == (arteries.names, arteries.findings)
    assert centre(segmentation_from_node(node, crop=True), 2) == pytest.approx(centre(arteries, 2))


def test_segments_have_their_arterys_colour_and_terminology(node):
    segment = node.GetSegmentation().GetSegment("LICA")
    assert segment.GetColor() == pytest.approx(LICA.color)
    assert "SCT^86117002^Internal carotid artery~SCT^7771000^Left" in segment.GetTerminology()


def test_transformed_segments_lie_where_they_are_displayed(node, arteries, shift, shift_mm):
    node.SetAndObserveTransformNodeID(shift.GetID())
    for labels in (segmentation_from_node(node), pickle.loads(pickle.dumps(segmentation_for_worker(node)))):
        assert centre(labels, 1) == pytest.approx(centre(arteries, 1) + shift_mm, abs=0.7)
        assert (labels.names, labels.findings) == (arteries.names, arteries.findings)


def test_the_quick_surfaces_are_slicers_own_even_beside_an_empty_segment(node):
    def shapes():
        surfaces = map(node.GetClosedSurfaceInternalRepresentation, ("RICA", "LICA"))
        return [(surface.GetNumberOfPoints(), *surface.GetBounds()) for surface in surfaces]

    node.GetSegmentation().AddEmptySegment("empty")
    list(steps_to_add_surfaces(node))
    quick = shapes()
    node.RemoveClosedSurfaceRepresentation()
    node.CreateClosedSurfaceRepresentation()
    np.testing.assert_allclose(quick, shapes(), atol=0.01)


def test_segments_that_are_only_surfaces_are_read_without_changing_the_node(node, arteries):
    segments = node.GetSegmentation()
    segments.SetConversionParameter("Smoothing factor", "0")
    node.CreateClosedSurfaceRepresentation()
    node.SetSourceRepresentationToClosedSurface()
    node.RemoveBinaryLabelmapRepresentation()
    assert centre(segmentation_from_node(node), 2) == pytest.approx(centre(arteries, 2), abs=0.1)
    assert not segments.ContainsRepresentation("Binary labelmap")


def test_a_label_map_has_bare_values(scene, arteries):
    labels = scene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
    update_volume(labels, arteries)
    back = segmentation_from_node(labels)
    assert np.array_equal(back.array, arteries.array)
    assert not back.names


def test_taking_another_regions_name_swaps_the_two_and_settles_their_unseen_causes(node, arteries):
    rename_region(node, "RICA", "lica")
    back = segmentation_from_node(node)
    assert np.array_equal(back.array == LICA.label, arteries.array == RICA.label)
    assert np.array_equal(back.array == RICA.label, arteries.array == LICA.label)
    assert not back.findings
    assert "Left" in node.GetSegmentation().GetSegment("RICA").GetTerminology()


def test_a_free_name_has_no_arterys_value_or_terminology(node):
    rename_region(node, "RICA", "Sinus")
    remove_region(node, "LICA")
    assert list(segmentation_from_node(node).names.values()) == ["Sinus"]
    assert "carotid" not in node.GetSegmentation().GetSegment("RICA").GetTerminology()


def test_only_an_edited_region_stops_being_automatic(node, arteries):
    assert not edited_regions(node)
    set_region(node, "RICA", arteries.with_array(np.roll(arteries.array == 1, 1, axis=2)))
    mark_edits(node)
    assert edited_regions(node) == {"RICA"}
    made = [
        tag(node.GetSegmentation().GetSegment(key), "DICOM.SegmentAlgorithmType") for key in ("RICA", "LICA")
    ]
    assert made == ["SEMIAUTOMATIC", "AUTOMATIC"]


def test_saving_and_loading_is_no_edit(scene, node, tmp_path):
    storage = scene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetFileName(str(tmp_path / "arteries.seg.nrrd"))
    assert storage.WriteData(node)
    node.SetAndObserveSegmentation(slicer.vtkSegmentation())
    assert edited_regions(node) == {"RICA", "LICA"}
    assert storage.ReadData(node)
    assert not edited_regions(node)


def test_overlapping_segments_are_refused_by_name(node, arteries):
    set_region(node, "Plaque", arteries.with_array(arteries.array == 1))
    with pytest.raises(InputError, match="'RICA' and 'Plaque' overlap"):
        segmentation_from_node(node)


@pytest.mark.parametrize("radius", [1.2, 2.5, 4.3, 9])
def test_handles_lie_on_the_edge_and_change_the_region_only_where_they_move(radius):
    j, i = np.indices((30, 50))
    disc = np.hypot(j - 9.2, i - 25.7) < radius
    handles = handles_around(disc)
    assert np.linalg.norm(handles - (9.2, 25.7), axis=1) == pytest.approx(radius, abs=0.7)
    assert np.array_equal(redrawn(disc, handles, handles), disc)
    pulled = handles.copy()
    pulled[handles[:, 1].argmax(), 1] += 4
    larger = redrawn(disc, handles, pulled)
    assert larger.sum() > disc.sum()
    assert np.array_equal(larger[:, :24], disc[:, :24])
    assert not redrawn(disc, handles, np.add(handles, (0, 22)))[disc].any()


def test_a_region_in_two_pieces_or_with_a_hole_has_no_handles():
    ring = np.pad(np.pad([[False]], 2, constant_values=True), 1)
    assert handles_around(ring) is None
    assert handles_around(np.array([[True, False, False, True]] * 3)) is None


def test_an_outline_beyond_the_border_is_cut_there():
    square = np.array([[-5, -5], [-5, 1.5], [2.5, 1.5], [2.5, -5]])
    assert np.argwhere(mask_inside(square, (8, 8))).max(axis=0).tolist() == [2, 1]
    assert not mask_inside(square + 50, (8, 8)).any()


@pytest.mark.parametrize("crop", [False, True])
def test_one_layer_is_read_as_slicer_would_merge_it(node, arteries, crop, monkeypatch):
    set_grid(node, arteries.with_array(arteries.array[:2]))  # The segments reach beyond the reference.
    rename_region(node, "LICA", "Sinus")
    assert merging.only_layer(node, crop=crop)
    quick = segmentation_from_node(node, crop=crop)
    monkeypatch.setattr(merging, "only_layer", lambda *_, **__: None)
    merged = segmentation_from_node(node, crop=crop)
    assert quick.same_grid(merged)
    assert np.array_equal(quick.array, merged.array)
    assert quick.names == merged.names
