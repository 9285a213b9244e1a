from dataclasses import replace

import numpy as np
import pytest

from VesselSegLogic import (
    InputError,
    compare,
    measure_flow,
    read_phase_contrast,
    read_segmentation,
    segment_neck,
)
from VesselSegLogic.core.resources import resource_path
from VesselSegLogic.flow.segmentation.pipeline import artery_probability
from VesselSegLogic.networks.architecture import KINDS
from VesselSegLogic.networks.model import load_model, model_bytes
from VesselSegLogic.training.neck import Protocol, simulate_neck
from VesselSegLogic.training.neck.disease import Change, Disease

QUICK = Protocol(frames=3)
SIX = {"RICA", "LICA", "RECA", "LECA", "RVA", "LVA"}


@pytest.fixture(scope="module")
def neck():
    return simulate_neck(1, protocol=QUICK)


@pytest.fixture(scope="module")
def real_neck(real_data):
    return read_phase_contrast([real_data / "pcmri/neck-siemens/phase.nii.gz"], venc_cm_s=20)


def assert_matches(found, neck, least_dice=0.85):
    assert set(found.names.values()) == set(neck.flows_ml_min)
    assert compare(found, neck.truth).mean_dice > least_dice


@pytest.mark.parametrize("kind", KINDS)
def test_each_bundled_model_finds_six_arteries_and_is_small_and_has_a_card(neck, kind):
    assert_matches(segment_neck(neck.scan, model=kind), neck, 0.92)
    assert load_model("flow", kind).spec.architecture.kind == kind
    weights = resource_path("Models", f"flow-{kind}.safetensors")
    assert weights.stat().st_size < 2_000_000
    assert f"flow-{kind}" in weights.with_suffix(".md").read_text(encoding="utf-8")


def test_the_three_architectures_were_trained_from_scratch_by_one_recipe():
    records = [load_model("flow", kind).spec.training for kind in KINDS]
    assert [record["started_from"] for record in records] == [None] * 3
    assert [record["settings"] for record in records] == [
        {**records[0]["settings"], "network": kind} for kind in KINDS
    ]


@pytest.mark.parametrize(
    "change",
    [
        {"has_magnitude": False, "frames": 1},
        {"venc_cm_s": 30},
        {"rotation_degrees": 20, "tilt_degrees": 20},
        {"pixel_mm": 1.0, "field_of_view_mm": (300, 340), "off_centre_mm": (-60, 70)},
        {"field_of_view_mm": (60, 100), "off_centre_mm": (0, 0)},
    ],
    ids=["ungated phase alone", "aliased", "turned", "far off centre", "small field of view"],
)
def test_the_arteries_are_found_under_other_protocols(change):
    neck = simulate_neck(1, protocol=replace(QUICK, **change))
    assert_matches(segment_neck(neck.scan), neck)


@pytest.mark.parametrize(("seed", "absent"), [(0, "RVA"), (1, "RICA")])
def test_an_occluded_artery_is_not_found(seed, absent):
    neck = simulate_neck(seed, group="absent_artery", protocol=QUICK)
    assert set(segment_neck(neck.scan).names.values()) == SIX - {absent}


@pytest.mark.parametrize("seed", [45, 51])
def test_an_enlarged_external_carotid_does_not_pass_for_the_occluded_internal_one(seed):
    protocol = Protocol(field_of_view_mm=(130, 130), frames=10, venc_cm_s=120)
    neck = simulate_neck(seed, protocol=protocol, occluded=["RICA"], flow_gains={"RECA": 1.8})
    assert_matches(segment_neck(neck.scan), neck)


@pytest.mark.parametrize(("side", "first"), [("R", 0), ("L", 128)])
def test_one_side_of_a_neck_has_that_sides_arteries(neck, side, first):
    scan, columns = neck.scan, np.s_[..., first : first + 128]
    matrix = scan.ijk_to_ras + np.outer(scan.ijk_to_ras[:, 0], [0, 0, 0, first])
    half = replace(
        scan, velocity_cm_s=scan.velocity_cm_s[columns], magnitude=scan.magnitude[columns], ijk_to_ras=matrix
    )
    own = {name: flow for name, flow in neck.flows_ml_min.items() if name[0] == side}
    assert measure_flow(half, segment_neck(half)).flows_ml_min == pytest.approx(own, rel=0.08, abs=5)


def test_the_branch_of_an_occluded_external_carotid_gets_no_name():
    found = segment_neck(simulate_neck(1, protocol=QUICK, occluded=["RECA"]).scan)
    assert set(found.names.values()) == SIX - {"RECA"}


@pytest.mark.parametrize("group", ["moyamoya", "common_carotid", "medial_carotid"])
def test_variant_anatomy_gets_only_the_names_that_it_has(group):
    neck = simulate_neck(2, group=group, protocol=QUICK)
    assert_matches(segment_neck(neck.scan), neck)


def test_the_probability_is_high_in_the_named_arteries_and_low_elsewhere(neck):
    likely, true = artery_probability(neck.scan).array > 0.5, neck.truth.array > 0
    assert (likely != true).sum() < 0.17 * true.sum()


def test_a_stealing_vertebral_keeps_its_name_and_counts_negatively():
    neck = simulate_neck(4, group="steal", protocol=replace(QUICK, sign=-1))
    name = min(neck.flows_ml_min, key=neck.flows_ml_min.get)
    assert neck.flows_ml_min[name] < -30
    flows = measure_flow(neck.scan, segment_neck(neck.scan)).flows_ml_min
    assert flows[name] == pytest.approx(neck.flows_ml_min[name], rel=0.15)


@pytest.mark.parametrize("storage", [0, 1, 6])
def test_the_stored_sign_and_orientation_do_not_matter(neck, storage):
    other = simulate_neck(1, protocol=replace(QUICK, storage=storage, sign=-1))
    assert compare(segment_neck(other.scan), segment_neck(neck.scan)).mean_dice > 0.995


@pytest.mark.parametrize("seed", range(3))
def test_a_slice_that_is_not_the_neck_is_refused(seed):
    with pytest.raises(InputError, match="No neck arteries found"):
        segment_neck(simulate_neck(seed, group="not_a_neck", protocol=QUICK).scan)


def test_a_blank_slice_is_refused(neck):
    blank = np.zeros_like(neck.scan.velocity_cm_s)
    with pytest.raises(InputError, match="No neck arteries found"):
        segment_neck(replace(neck.scan, velocity_cm_s=blank, magnitude=blank))


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [(np.eye(4)[[2, 1, 0, 3]], "90 degrees from axial"), (np.diag([0.05, 0.05, 1, 1]), "pixel spacing")],
)
def test_a_header_that_rules_out_the_neck_is_named(neck, matrix, cause):
    with pytest.raises(InputError, match=cause):
        segment_neck(replace(neck.scan, ijk_to_ras=matrix))


def test_a_model_for_another_input_is_refused(neck, tmp_path):
    model = load_model("flow")
    path = tmp_path / "old.safetensors"
    path.write_bytes(model_bytes(model.network, replace(model.spec, preprocessing={"version": 0})))
    with pytest.raises(InputError, match="another version"):
        segment_neck(neck.scan, model=path)


@pytest.mark.parametrize("kind", KINDS)
def test_the_real_neck_has_six_arteries_where_the_reference_has_them(real_neck, real_data, kind):
    reference = read_segmentation(real_data / "pcmri/neck-siemens/rois.nii.gz")
    found = segment_neck(real_neck, model=kind)
    assert set(found.names.values()) == SIX
    for label, name in found.names.items():
        # Which of the right carotids is the internal one is not known.
        allowed = (1, 3) if name in ("RICA", "RECA") else label
        assert np.isin(reference.array[found.array == label], allowed).mean() > 0.8
    assert sum(measure_flow(real_neck, found).flows_ml_min.values()) == pytest.approx(914, rel=0.08)


def test_the_real_neck_gives_the_same_labels_flipped_and_negated(real_neck):
    flip = np.diag([-1.0, 1, 1, 1])
    flip[0, 3] = real_neck.velocity_cm_s.shape[2] - 1
    velocity = -real_neck.velocity_cm_s[:, :, ::-1]
    flipped = replace(real_neck, velocity_cm_s=velocity, ijk_to_ras=real_neck.ijk_to_ras @ flip)
    assert (segment_neck(flipped).array[:, :, ::-1] != segment_neck(real_neck).array).sum() <= 2  # Rounding.


@pytest.mark.parametrize("kind", KINDS)
def test_the_real_sagittal_sinus_is_refused_with_and_without_its_magnitude(real_data, kind):
    scan = read_phase_contrast([real_data / "pcmri/sinus-philips/dicom"])
    for each in (scan, replace(scan, magnitude=None)):
        with pytest.raises(InputError, match="No neck arteries found"):
            segment_neck(each, model=kind)


@pytest.mark.parametrize("venc_cm_s", [40, 55])
def test_a_jet_that_aliasing_turns_backwards_keeps_its_name_and_is_not_reported_missing(venc_cm_s):
    protocol = replace(QUICK, venc_cm_s=venc_cm_s, field_of_view_mm=(110, 120))
    neck = simulate_neck(6, protocol=protocol, disease=Disease("jet", (), {"LICA": Change(diameter=0.4)}))
    rois = segment_neck(neck.scan)
    assert ((rois.array == 2) & (neck.truth.array == 2)).any()
    findings = measure_flow(neck.scan, rois).findings
    assert ("aliasing_remains", "LICA") in {(finding.code, finding.vessel) for finding in findings}
