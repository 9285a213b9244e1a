from dataclasses import replace

import numpy as np
import pytest
import torch
from support.flow_phantom import NECK, flow_phantom

from VesselSegLogic import compare, measure_flow, segment_neck
from VesselSegLogic.cli import main
from VesselSegLogic.flow.correction.correct import correct_scan
from VesselSegLogic.flow.segmentation.refine import likeliest_region
from VesselSegLogic.flow.segmentation.rim_patches import (
    INPUTS,
    TURNS,
    noise_autocorrelation,
    rim_patch,
    turned,
)
from VesselSegLogic.networks.migration import planned_spec
from VesselSegLogic.networks.model import load_model, model_bytes
from VesselSegLogic.training.neck import Protocol, layout_task, rim_task, simulate_neck

SMALL = Protocol(frames=3, field_of_view_mm=(90, 110), off_centre_mm=(0, 0))
LOG_ODDS, FLOWS = np.array([9, 9, 9, 2, 1, -1, -2, -9.0]), np.array([30, 30, 30, 10, 10, 10, 10, 10.0])


def errors(neck, regions):
    flows = measure_flow(neck.scan, regions, correct_partial_volume=False).flows_ml_min
    return np.array([flows[name] / true - 1 for name, true in neck.flows_ml_min.items()])


@pytest.mark.parametrize(("estimate", "count"), [(110, 5), (112, 5), (90, 3), (130, 7), (0, 1)])
def test_the_region_is_the_likeliest_one_that_sums_to_the_estimate(estimate, count):
    assert list(likeliest_region(LOG_ODDS, FLOWS, estimate)) == list(range(count))
    assert list(likeliest_region(LOG_ODDS, -FLOWS, -estimate)) == list(range(count))


def test_still_pixels_are_taken_as_far_as_the_wall():
    assert len(likeliest_region(LOG_ODDS, FLOWS * (LOG_ODDS > 5), 90)) == 5


@pytest.mark.parametrize("has_magnitude", [True, False])
def test_the_region_is_the_lumen_unless_the_plan_is_of_format_1(has_magnitude, tmp_path):
    protocol = replace(SMALL, pixel_mm=0.6, zero_filling=2, inflow_gain=4, has_magnitude=has_magnitude)
    neck, model = simulate_neck(1, group="moyamoya", protocol=protocol), load_model("flow")
    assert (segment_neck(neck.scan).array > 0).sum() == pytest.approx((neck.truth.array > 0).sum(), rel=0.08)
    plan = planned_spec({"modality": "flow", "preprocessing": {}}, 1)["postprocessing"]
    path = tmp_path / "old.safetensors"
    path.write_bytes(model_bytes(model.network, replace(model.spec, postprocessing=plan), model.stages))
    assert errors(neck, neck.truth).mean() > 0.08
    assert abs(errors(neck, segment_neck(neck.scan, model=path))).mean() < 0.05


def test_a_model_without_a_rim_network_keeps_its_own_outlines(tmp_path, monkeypatch):
    model, neck = load_model("flow"), simulate_neck(1, protocol=SMALL)
    path = tmp_path / "ours.safetensors"
    path.write_bytes(model_bytes(model.network, model.spec))
    monkeypatch.delattr("VesselSegLogic.flow.segmentation.pipeline.redrawn")
    assert compare(segment_neck(neck.scan, model=path), neck.truth).mean_dice > 0.92


def test_a_patch_at_the_images_edge_holds_the_flow_under_either_sign():
    tube = replace(NECK[0], right_mm=15, anterior_mm=0)
    scan, _ = flow_phantom([tube], size=64, frames=3, noise=0.002)
    negated = replace(scan, velocity_cm_s=-scan.velocity_cm_s)
    seen, other = (rim_patch(correct_scan(each), (15, 0), tube.radius_mm, 0) for each in (scan, negated))
    near = (seen.grid.points() - torch.tensor([15, 0])).norm(dim=-1) < tube.radius_mm + 0.5
    assert seen.flows_ml_min[near].sum() == pytest.approx(tube.flow_ml_min, rel=0.03)
    torch.testing.assert_close(other.inputs, seen.inputs)
    torch.testing.assert_close(other.flows_ml_min, -seen.flows_ml_min)


def test_every_turn_differs_and_is_undone():
    image = torch.arange(4).view(2, 2)
    assert len({tuple(turned(image, way).flatten().tolist()) for way in range(TURNS)}) == 8
    assert all(torch.equal(turned(turned(image, way), way, back=True), image) for way in range(TURNS))


def test_the_autocorrelation_of_the_noise_shows_interpolation():
    sharp, blurred = (
        noise_autocorrelation(
            correct_scan(simulate_neck(1, protocol=replace(SMALL, apodisation=0, zero_filling=factor)).scan)
        )
        for factor in (1, 2)
    )
    assert sharp < 0.1 and blurred > 0.4


@pytest.mark.parametrize(("role", "task"), [("rim", rim_task), ("layout", layout_task)])
def test_a_stage_is_trained_to_a_model_that_differs_in_it_alone(tmp_path, monkeypatch, role, task):
    monkeypatch.setattr(task, "VALIDATION_NECKS", 1)
    path = tmp_path / "ours.safetensors"
    assert main(["train", "flow", "--stage", role, "--steps", "5", "--batch-size", "4", "-o", str(path)]) == 0
    ours, bundled = load_model("flow", path).stages, load_model("flow").stages
    assert [name for name in bundled if ours[name].sha256 != bundled[name].sha256] == [role]
    assert role != "rim" or ours[role].network.context[-1].weight.any()


def test_an_artery_is_judged_with_the_others_of_its_scan_and_with_no_other_scan():
    torch.manual_seed(0)
    network, scans = load_model("flow").stages["rim"].network, torch.randn(2, 3, INPUTS, 24, 24)
    changed = scans.clone()
    changed[0, 2] *= 2
    before, after = network(scans), network(changed)
    assert not torch.allclose(before[0, 0], after[0, 0], atol=1e-3)
    torch.testing.assert_close(before[1], after[1])


def test_the_wall_is_the_fitted_tubes_and_the_rim_networks_only_where_none_fits(monkeypatch):
    neck = simulate_neck(1, group="moyamoya", protocol=replace(SMALL, zero_filling=2, inflow_gain=4))
    by_tube = compare(segment_neck(neck.scan), neck.truth).mean_dice
    monkeypatch.setattr("VesselSegLogic.flow.segmentation.refine.DOUBTFUL_MISFIT", 0)
    assert by_tube > compare(segment_neck(neck.scan), neck.truth).mean_dice > 0.92
