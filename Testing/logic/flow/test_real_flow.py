from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from support.coarsened import coarsened, real_scans, without_offset

from VesselSegLogic import InputError, measure_flow, read_phase_contrast, read_segmentation
from VesselSegLogic.core.phase_contrast import with_venc
from VesselSegLogic.flow.correction.correct import correct_scan
from VesselSegLogic.flow.segmentation.pick import roi_at

NECK_REFERENCE = {"RICA": 161, "LICA": 266, "RECA": 149, "LECA": 156, "RVA": 52, "LVA": 130}


@pytest.fixture(scope="module")
def real(real_data):
    return real_scans(real_data)


@pytest.fixture(scope="module")
def neck(real):
    return real["neck"]


def plain_sums(*arguments, **options):
    return measure_flow(*arguments, correct_partial_volume=False, **options).flows_ml_min


@pytest.fixture(scope="module")
def sinus(real_data):
    return real_data / "pcmri" / "sinus-philips"


def test_the_aliased_neck_unwraps_to_the_reference(neck):
    stored = measure_flow(*neck, sign=1, unwrap=False, remove_background=False).flows_ml_min
    assert (stored["RICA"], stored["LICA"]) == pytest.approx((-8, -65), abs=1)
    assert plain_sums(*neck, remove_background=False) == pytest.approx(NECK_REFERENCE, abs=0.6)
    assert plain_sums(*neck) == pytest.approx(NECK_REFERENCE, rel=0.02)


def test_a_pixel_smaller_costs_the_neck_a_fifth_or_more(neck):
    result = measure_flow(*neck)
    assert all(vessel.flow_roi_smaller_ml_min < 0.81 * vessel.flow_plain_ml_min for vessel in result.vessels)
    assert {finding.code for finding in result.findings} == {"aliasing_corrected"}
    assert neck[0].rr_interval_ms == 897


def test_the_neck_negated_gives_the_same_flows(neck):
    scan, rois = neck
    negated = measure_flow(replace(scan, velocity_cm_s=-scan.velocity_cm_s), rois)
    assert negated.flows_ml_min == pytest.approx(measure_flow(scan, rois).flows_ml_min, rel=0.002)


@pytest.mark.parametrize(("repeats", "frames"), [(1, [1]), (4, [4, 5])])
def test_reversed_frames_of_the_aliased_neck_are_turned_back(neck, repeats, frames):
    scan, rois = neck
    velocity = np.tile(scan.velocity_cm_s, (repeats, 1, 1))
    velocity[frames] *= -1
    result = measure_flow(replace(scan, velocity_cm_s=velocity), rois, correct_partial_volume=False)
    assert "sign_reversed_in_frames" in {finding.code for finding in result.findings}
    assert result.flows_ml_min == pytest.approx(NECK_REFERENCE, rel=0.02)


def test_regions_with_their_rows_reversed_give_no_flows_and_no_steal(neck):
    scan, rois = neck
    result = measure_flow(scan, replace(rois, array=rois.array[:, ::-1]))
    assert (result.flows_ml_min, [finding.code for finding in result.findings]) == ({}, ["no_flow_in_region"])


def test_bare_regions_on_still_tissue_are_reported(neck):
    scan, rois = neck
    for array, count in ((rois.array, 0), (rois.array[:, ::-1], 6)):
        findings = measure_flow(scan, replace(rois, array=array, names={})).findings
        assert [finding.code for finding in findings].count("no_flow_in_region") == count


@pytest.mark.parametrize("rows", [8, -8, -12])
def test_a_misplaced_label_map_gives_no_flow_of_a_vessel_that_it_meets_by_chance(neck, rows):
    scan, rois = neck
    assert measure_flow(scan, replace(rois, array=np.roll(rois.array, rows, axis=1))).flows_ml_min == {}


@pytest.mark.parametrize("width", [3, 5, 9])
def test_generous_regions_give_the_same_flows(neck, width):
    scan, rois = neck
    grown = replace(rois, array=ndimage.grey_dilation(rois.array, (1, width, width)))
    assert measure_flow(scan, grown).flows_ml_min == pytest.approx(measure_flow(*neck).flows_ml_min, rel=0.04)


@pytest.mark.parametrize(("value", "gain"), [(1, 1.25), (1, 2), (2, 1.5), (2, 2), (6, 2), (6, 3)])
@pytest.mark.parametrize("is_drawn_small", [False, True])
def test_an_artery_made_faster_has_its_flow_or_none(neck, value, gain, is_drawn_small):
    scan, rois = neck
    name, region = rois.names[value], rois.array[0] == value
    velocity = correct_scan(scan).velocity_cm_s * np.where(ndimage.binary_dilation(region), gain, 1)
    small = replace(rois, array=rois.array * ndimage.binary_erosion(rois.array[0]))
    faster = replace(scan, velocity_cm_s=(velocity + 20) % 40 - 20)
    result = measure_flow(faster, small if is_drawn_small else rois)
    if name in result.flows_ml_min:
        assert result.flows_ml_min[name] == pytest.approx(gain * NECK_REFERENCE[name], rel=0.12)
    else:
        assert gain * NECK_REFERENCE[name] > 300 and result.total_cbf_ml_min is None


@pytest.mark.parametrize("stored_sign", [1, -1])
def test_a_steal_is_told_by_the_carotids_under_either_stored_sign(neck, stored_sign):
    scan, rois = neck
    turned = np.where(ndimage.binary_dilation(rois.array[0] == 6, iterations=2), -stored_sign, stored_sign)
    findings = measure_flow(replace(scan, velocity_cm_s=scan.velocity_cm_s * turned), rois, sign=1).findings
    assert [finding.vessel for finding in findings if "steal" in finding.message] == ["LVA"]


@pytest.mark.parametrize(
    ("typed", "code"), [(0.8, "venc_too_low"), (200, "venc_implausible"), (800, "venc_implausible")]
)
def test_a_venc_in_the_wrong_unit_gives_no_artery_flows(neck, typed, code):
    result = measure_flow(with_venc(neck[0], typed), neck[1])
    assert (result.flows_ml_min, [finding.code for finding in result.findings]) == ({}, [code])


@pytest.mark.parametrize("typed", [0.8, 800])
def test_such_a_venc_is_reported_for_any_region(neck, typed):
    result = measure_flow(with_venc(neck[0], typed), replace(neck[1], names={}))
    assert "venc_implausible" in {finding.code for finding in result.findings}


@pytest.mark.parametrize("factor", [2.3, 2.8, 3.2])
def test_the_corrected_flow_of_the_sinus_survives_coarse_pixels(real, factor):
    scan, rois = real["sinus"]
    fine, coarse = (measure_flow(coarsened(without_offset(scan), each), rois) for each in (1, factor))
    assert coarse.vessels[0].method == "partial_volume_corrected"
    assert coarse.flows_ml_min == pytest.approx(fine.flows_ml_min, rel=0.05)


def test_the_aorta_keeps_its_plain_sum_whatever_it_is_called(real):
    assert measure_flow(*real["aorta"]).flows_ml_min == plain_sums(*real["aorta"])


def test_a_click_in_each_artery_of_the_neck_comes_close_to_the_reference(neck):
    scan, rois = neck
    for value, name in rois.names.items():
        mask = roi_at(scan, rois.ras_of(np.argwhere(rois.array == value).mean(axis=0)))
        picked = replace(rois, array=mask[None].astype(np.uint8), names={1: name})
        assert plain_sums(scan, picked)[name] == pytest.approx(NECK_REFERENCE[name], rel=0.15)


def test_the_sinus_is_within_five_percent_and_its_three_formats_agree(sinus):
    scans = [read_phase_contrast(sinus / form) for form in ("dicom", "parrec", "nifti")]
    flows = [
        measure_flow(scan, read_segmentation(sinus / "roi.nii.gz")).flows_ml_min["roi_1"] for scan in scans
    ]
    assert flows == pytest.approx([-222] * 3, rel=0.05)
    assert flows == pytest.approx([flows[0]] * 3, rel=0.005)
    assert np.corrcoef(scans[0].magnitude.ravel(), scans[2].magnitude[:, ::-1].ravel())[0, 1] > 0.999


def test_the_sinus_in_cm_s_is_never_rescaled(sinus, tmp_path):
    stated = read_phase_contrast(sinus / "nifti", venc_cm_s=150)
    assert stated.velocity_cm_s.min() == pytest.approx(-80)
    (tmp_path / "bare.nii.gz").write_bytes((sinus / "nifti" / "s901_ph.nii.gz").read_bytes())
    np.testing.assert_array_equal(
        read_phase_contrast(tmp_path, venc_cm_s=80).velocity_cm_s, stated.velocity_cm_s
    )
    with pytest.raises(InputError, match="--phase-range"):
        read_phase_contrast(tmp_path, venc_cm_s=150)
