from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from support.flow_phantom import NECK, Tube, flow_phantom

from VesselSegLogic import Segmentation, measure_flow
from VesselSegLogic.flow.correction.correct import correct_scan
from VesselSegLogic.flow.quantification.tables import flow_table
from VesselSegLogic.training.neck import Protocol, simulate_neck

SMALL = Protocol(frames=8, field_of_view_mm=(90, 110), off_centre_mm=(0, 0))
BRIGHT_AND_COARSE = replace(SMALL, pixel_mm=0.6, zero_filling=2, inflow_gain=4)


def codes(result):
    return {(finding.code, finding.vessel) for finding in result.findings}


def errors(neck, flows):
    return np.array([flows[name] / true - 1 for name, true in neck.flows_ml_min.items()])


@pytest.fixture(scope="module")
def neck():
    return simulate_neck(1, group="moyamoya", protocol=BRIGHT_AND_COARSE)


@pytest.mark.parametrize("has_magnitude", [True, False])
def test_bright_blood_in_coarse_pixels_inflates_the_plain_sum_but_not_the_flow(neck, has_magnitude):
    scan = correct_scan(neck.scan if has_magnitude else replace(neck.scan, magnitude=None))
    result, plain = (measure_flow(scan, neck.truth, correct_partial_volume=on) for on in (True, False))
    assert errors(neck, plain.flows_ml_min).mean() > 0.08
    assert abs(errors(neck, result.flows_ml_min)).mean() < (0.03 if has_magnitude else 0.07)
    assert {vessel.name: vessel.flow_plain_ml_min for vessel in result.vessels} == plain.flows_ml_min
    for each, method in ((result, "partial_volume_corrected"), (plain, "plain_sum")):
        assert {row["method"] for row in flow_table(each).rows} == {method}
        missed = [
            v for v in each.vessels if abs(v.flow_ml_min - neck.flows_ml_min[v.name]) > v.uncertainty_ml_min
        ]
        assert len(missed) <= 1


@pytest.mark.parametrize(
    "change",
    [
        lambda labels: ndimage.grey_dilation(labels, (1, 3, 3)),
        lambda labels: labels * ndimage.binary_erosion(labels[0]),
        lambda labels: np.roll(labels, 1, axis=2),
    ],
    ids=["larger", "smaller", "aside"],
)
def test_the_region_only_says_which_vessel_is_meant(neck, change):
    drawn = measure_flow(neck.scan, replace(neck.truth, array=change(neck.truth.array)))
    assert drawn.flows_ml_min == pytest.approx(measure_flow(neck.scan, neck.truth).flows_ml_min, abs=5)


@pytest.mark.parametrize("frames", [1, 3, 10])
@pytest.mark.parametrize("tissue", [0.5, 1])
def test_tubes_without_partial_volume_keep_their_flow_without_a_magnitude(frames, tissue):
    scan, rois = flow_phantom(frames=frames, tissue=tissue)
    flows = measure_flow(replace(scan, magnitude=None), rois).flows_ml_min
    assert flows == pytest.approx({tube.name: tube.flow_ml_min for tube in NECK}, rel=0.03)


def test_the_corrected_waveform_has_the_true_pulse(neck):
    fine = simulate_neck(1, group="moyamoya", protocol=replace(SMALL, pixel_mm=0.3, inflow_gain=0.3, snr=100))
    true = measure_flow(fine.scan, fine.truth, correct_partial_volume=False)
    for ours, theirs in zip(measure_flow(neck.scan, neck.truth).vessels, true.vessels, strict=True):
        assert np.mean(ours.waveform_ml_min) == pytest.approx(ours.flow_ml_min)
        assert ours.pulsatility_index == pytest.approx(theirs.pulsatility_index, rel=0.15)


@pytest.mark.parametrize("factor", [1, 1.5, 2])
def test_the_noise_shows_the_true_resolution(factor):
    scan = simulate_neck(1, protocol=replace(SMALL, frames=2, zero_filling=factor)).scan
    bands = correct_scan(replace(scan, acquired_pixel_area_mm2=None)).passbands
    assert [band.zero_filling for band in bands] == pytest.approx([factor] * 2, rel=0.12)


@pytest.mark.parametrize("has_magnitude", [True, False])
def test_air_that_the_scanner_set_to_zero_is_no_still_tissue(has_magnitude):
    protocol = Protocol(
        frames=2, pixel_mm=1, field_of_view_mm=(260, 260), snr=12, offset_cm_s=2, has_magnitude=has_magnitude
    )
    noisy, blanked = (simulate_neck(3, protocol=replace(protocol, masked_air=on)) for on in (False, True))
    first, second = correct_scan(noisy.scan), correct_scan(blanked.scan)
    assert second.noise_cm_s == pytest.approx(first.noise_cm_s, rel=0.1)
    flows = measure_flow(second, blanked.truth).flows_ml_min
    assert flows == pytest.approx(measure_flow(first, noisy.truth).flows_ml_min, rel=0.03)


def test_other_regions_keep_the_plain_sum(neck):
    result = measure_flow(neck.scan, replace(neck.truth, names={**neck.truth.names, 3: "Branch"}))
    branch = result.vessels[2]
    assert (branch.method, branch.flow_ml_min) == ("plain_sum", branch.flow_plain_ml_min)


def test_the_correction_is_not_applied_to_a_lumen_unlike_the_necks():
    wide = measure_flow(*flow_phantom([Tube("RCCA", 0, 0, 10, 30)], frames=1))
    scan, rois = flow_phantom([Tube("RICA", 0, 0, 3, 30)], frames=1, size=80)
    halves = Segmentation(
        rois.array * np.repeat(np.uint8([1, 2]), 40), rois.ijk_to_ras, {1: "RICA", 2: "RECA"}
    )
    for result in (wide, measure_flow(scan, halves)):
        assert ("partial_volume_skipped", None) in codes(result)
        assert all(v.method == "plain_sum" and v.flow_ml_min == v.flow_plain_ml_min for v in result.vessels)


def test_a_region_in_two_pieces_counts_its_vessel_once(scan, rois):
    split = rois.array.copy()
    split[0, :, round(np.nonzero(split[0] == 1)[1].mean())] = 0
    flow = measure_flow(scan, replace(rois, array=split)).flows_ml_min["RICA"]
    assert flow == pytest.approx(NECK[0].flow_ml_min, rel=0.02)


def test_a_second_vessel_in_the_region_is_reported():
    scan, rois = flow_phantom(
        [Tube("RICA", 2, 0, 3, 40), Tube("Branch", -4.5, 0, 2.4, 40)], frames=1, size=80
    )
    both = ndimage.binary_dilation(rois.array, iterations=2).astype(np.uint8)
    assert ("other_flow_in_region", "RICA") in codes(
        measure_flow(scan, replace(rois, array=both, names={1: "RICA"}))
    )


@pytest.mark.parametrize("is_corrected", [True, False])
def test_a_named_region_on_still_tissue_has_no_flow(is_corrected, rois):
    result = measure_flow(flow_phantom(NECK[:5], frames=4)[0], rois, correct_partial_volume=is_corrected)
    assert codes(result) == {("no_flow_in_region", "LVA")}
    assert result.flows_ml_min == pytest.approx({tube.name: tube.flow_ml_min for tube in NECK[:5]}, rel=0.02)
    assert (result.total_cbf_ml_min, flow_table(result).rows[-1]["note"]) == (None, "LVA not measurable")


@pytest.mark.parametrize(
    ("change", "gain"), [({"frames": 6}, 3.5), ({"frames": 3, "venc_cm_s": 20, "pixel_mm": 1}, 1)]
)
def test_a_jet_that_cannot_be_unwrapped_is_empty_and_so_is_the_total(change, gain):
    protocol = replace(Protocol(field_of_view_mm=(140, 140)), **change)
    neck = simulate_neck(11, protocol=protocol, flow_gains={"RICA": gain})
    result = measure_flow(neck.scan, neck.truth)
    assert ("aliasing_remains", "RICA") in codes(result)
    assert (result.vessels[0].flow_ml_min, result.total_cbf_ml_min, result.advised_venc_cm_s) == (None,) * 3
    assert result.flows_ml_min == pytest.approx(
        {name: neck.flows_ml_min[name] for name in result.flows_ml_min}, rel=0.15
    )


def test_a_neck_scanned_for_spinal_fluid_has_no_artery_flows():
    neck = simulate_neck(1, protocol=replace(SMALL, frames=2, venc_cm_s=8))
    result = measure_flow(neck.scan, neck.truth)
    assert (result.flows_ml_min, result.total_cbf_ml_min) == ({}, None)
    assert ("venc_too_low", None) in codes(result)


def test_to_and_fro_flow_has_no_pulsatility_index():
    (vessel,) = measure_flow(*flow_phantom([Tube("Tube", 0, 0, 4, 1, swing=30)], size=80)).vessels
    assert (vessel.pulsatility_index, vessel.resistivity_index) == (None, None)
    assert min(vessel.forward_ml_min, vessel.backward_ml_min) > 100


@pytest.mark.parametrize("frames", [1, 3, 6])
def test_a_venc_at_which_a_whole_lumen_wraps_unseen_gives_no_flow(frames):
    neck = simulate_neck(2, protocol=replace(SMALL, frames=frames, venc_cm_s=16, inflow_gain=3))
    result = measure_flow(neck.scan, neck.truth)
    assert not result.flows_ml_min and ("venc_too_low", None) in codes(result)


@pytest.mark.parametrize("frames", [1, 3, 6])
@pytest.mark.parametrize("venc_cm_s", [20, 22])
def test_a_wrap_that_was_missed_under_a_low_venc_leaves_the_flow_empty(frames, venc_cm_s):
    neck = simulate_neck(2, protocol=replace(SMALL, frames=frames, venc_cm_s=venc_cm_s, inflow_gain=3))
    flows = measure_flow(neck.scan, neck.truth).flows_ml_min
    assert flows == pytest.approx({name: neck.flows_ml_min[name] for name in flows}, rel=0.12)
    assert flows or venc_cm_s == 20
