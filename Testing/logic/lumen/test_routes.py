from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import binary_dilation
from support.artery_tree import BLUR_MM, HEALTHY, LUMEN_HU, NOISE_HU, course, drawn, tree
from support.lesion_painter import Painted, with_artefact, with_lesion

from VesselSegLogic.core.arteries import ACOM, BA, LPCA, RPCA, RVA, UNNAMED
from VesselSegLogic.core.segmentation import artery_segmentation
from VesselSegLogic.cta.lumen.measure import measure_lumen
from VesselSegLogic.cta.lumen.tree import is_in_view


def diseased(*lesions, finds_clots=True):
    """The tree with lesions, each an artery, from, to and more of Painted; and masks as a network's are."""
    scan, arteries, courses = tree()
    labels, clots, rng = arteries.array.copy(), np.zeros_like(arteries.array), np.random.default_rng(0)
    for name, *facts in lesions:
        name, _, branch = name.partition(" ")
        own = [one for one in courses if one.name == name][bool(branch)]
        lesion, others = Painted(own, "", *facts), [one for one in courses if one is not own]
        others = [one for one in others if one.depth(lesion.points).max() > -6]
        scan = with_lesion(scan, lesion, others, rng, lumen_hu=LUMEN_HU, blur_mm=BLUR_MM, noise_hu=NOISE_HU)
    is_lost = (labels > 0) & (scan.array < LUMEN_HU / 2) & (tree()[0].array - scan.array > 60)
    is_lost &= ~binary_dilation((labels > 0) & (scan.array > 0.75 * LUMEN_HU) & (scan.array < 1.3 * LUMEN_HU))
    clots[is_lost], labels[is_lost] = labels[is_lost] * finds_clots, 0
    return scan, *(artery_segmentation(scan.with_array(array)) for array in (labels, clots))


def significant(result):
    return [
        (lesion.vessel, lesion.kind)
        for lesion in result.lesions
        if lesion.grade in ("occluded", "near-occlusion", "severe", "moderate")
    ]


def test_a_healthy_tree_has_a_figure_for_every_artery_through_its_forks_and_says_what_it_leaves_out():
    result = measure_lumen(*diseased())
    rows = {artery.vessel: artery for artery in result.arteries}
    assert [name for name in rows if not rows[name].stenosis] == ["Aorta", "RPCOM", "LPCOM", "ACOM"]
    assert max(row.stenosis.high_percent for row in rows.values() if row.stenosis) < 35
    assert not result.lesions
    carotid = result.route("Right carotid")
    assert list(dict.fromkeys(carotid.vessels)) == ["Aorta", "BCT", "RCCA", "RICA", "RMCA"]
    parts = list(dict.fromkeys(np.array(carotid.segments)[carotid.sections_of("RICA")[0] :]))
    assert parts == ["bulb", "cervical", "petrous", "cavernous", "supraclinoid", "M1", "M2"]
    assert "dissections" in result.findings[-1].message


@pytest.mark.parametrize("finds_clots", [True, False])
def test_clots_at_ends_and_over_whole_lengths_are_occlusions_with_or_without_their_mask(finds_clots):
    lesions = [("BA", 13, 25, 100), ("LICA", 93, 105, 100), ("RVA", 3, 80, 100), ("RMCA", 5, 14, 100)]
    result = measure_lumen(*diseased(*lesions, finds_clots=finds_clots))
    occluded = {artery.vessel for artery in result.arteries if artery.status == "occluded"}
    assert (
        {name for name, *_ in lesions}
        <= occluded
        <= {"BA", "LICA", "RVA", "RMCA", "LMCA", "LACA", "RPCA", "LPCA"}
    )
    m1 = next(lesion for lesion in result.lesions if lesion.vessel == "RMCA")
    assert (m1.segment, m1.length_mm) == ("M1", pytest.approx(9, abs=2.5))


def test_an_artery_without_any_mask_is_occluded_only_if_the_scan_shows_no_lumen_in_its_place():
    scan, arteries, _ = tree(LVA=())
    nothing = replace(arteries, array=0 * arteries.array, names={})
    assert significant(measure_lumen(scan, arteries, nothing)) == [("LVA", "occlusion")]
    missed = measure_lumen(tree()[0], arteries, nothing)
    assert (missed.artery("LVA").status, significant(missed)) == ("not traced", [])


def test_a_clot_that_the_scan_does_not_bear_out_is_measured_as_open():
    _, arteries, clot = diseased(("RICA", 20, 35, 100))
    result = measure_lumen(tree()[0], arteries, clot)
    assert result.artery("RICA").stenosis.percent < 20


def test_an_m2_occlusion_comes_first_with_the_stenosis_in_tandem_and_its_plaque():
    bulb, other = ("RICA", 5, 19, 75, 4.9, "eccentric", 0.5), ("LVA", 12, 24, 85, 3.4)
    clot, stenosis, rest = measure_lumen(*diseased(("RMCA 2", 4, 14, 100), bulb, other)).lesions[:3]
    assert [(one.vessel, one.segment) for one in (clot, stenosis, rest)] == [
        ("RMCA", "M2"),
        ("RICA", "bulb"),
        ("LVA", "V1"),
    ]
    assert "tandem with the stenosis of the right internal carotid" in clot.note
    assert stenosis.stenosis.percent == pytest.approx(75, abs=7)
    assert 150 <= stenosis.plaque.calcium_arc_degrees <= 300
    assert 25 < stenosis.plaque.calcium_mm3 < 130
    assert rest.plaque.calcium_mm3 < 1
    assert rest.plaque.soft_thickness_mm == pytest.approx(1.4, abs=0.7)
    assert rest.plaque.soft_hu == pytest.approx(45, abs=35)


def test_a_carotid_that_does_not_fill_up_to_its_end_may_be_pseudo_occluded():
    assert "pseudo-occlusion" in measure_lumen(*diseased(("LICA", 10, 104, 100))).artery("LICA").note


def test_stenoses_at_origins_and_ends_are_graded_against_the_published_references():
    lesions = [
        ("RVA", 3.5, 11.5, 65, 3.4),
        ("LCCA", 9, 21, 60, 6.6),
        ("RICA", 93, 103, 60, 5),
        ("BA", 14, 22, 70, 3.4),
    ]
    result = measure_lumen(*diseased(*lesions, finds_clots=False))
    for name, _, _, percent, reference_mm in lesions:
        stenosis = result.artery(name).stenosis
        assert stenosis.percent == pytest.approx(percent, abs=7)
        assert stenosis.reference_diameter_mm == pytest.approx(reference_mm, rel=0.07)
    carotid = result.artery("RICA")
    assert (carotid.stenosis.definition, carotid.profile.segments[carotid.stenosis.reference]) == (
        "WASID",
        "petrous",
    )


def test_normal_variants_are_no_occlusions():
    scan, arteries, _ = tree(
        RPCA=((10, -16, 149, 1.1), (16, -36, 151, 1.1)),
        RPCOM=((16, 0, 143, 1.1), (10, -16, 149, 1.1)),
        LVA=((-28, -3, 26, 0.8), (-10, -16, 55, 0.8), (-10, -16, 105, 0.8), (-8, -22, 112, 0.6)),
    )
    result = measure_lumen(scan, arteries, replace(arteries, array=0 * arteries.array))
    assert not significant(result)
    assert "arises from RPCOM" in result.artery("RPCA").note
    assert "hypoplasia" in result.artery("LVA").note


@pytest.mark.parametrize(
    ("kind", "cause"), [("step", "motion"), ("swallow", "motion"), ("streaks", "streaks")]
)
def test_an_artefact_is_named_and_neither_makes_a_stenosis_nor_blanks_one(kind, cause):
    scan, arteries, _ = diseased(("RICA", 4, 16, 60, 4.9), finds_clots=False)
    point = np.array([17.5, -1.5, 71])
    scan = with_artefact(scan, kind, point, np.random.default_rng(4))
    if kind == "step":
        arteries = replace(
            arteries,
            array=with_artefact(arteries, kind, point, np.random.default_rng(4)).array.astype(np.uint8),
        )
    result = measure_lumen(scan, arteries)
    assert significant(result) == [("RICA", "stenosis")]
    assert result.artery("RICA").stenosis.percent == pytest.approx(60, abs=6)
    assert cause in {lesion.cause for lesion in result.lesions if lesion.vessel == "RICA"}


@pytest.mark.parametrize("apart_mm", [7, 4.6])
def test_a_stenosis_inside_a_coil_is_found_although_its_limbs_touch(apart_mm):
    turn = np.linspace(0, 2 * np.pi, 80)
    loop = np.c_[8 - 8 * np.cos(turn), apart_mm * (turn - np.sin(turn)) / 2 / np.pi, 30 + 8 * np.sin(turn)]
    radii = 2.5 - 1.75 * np.exp(-(((turn - np.pi) / 0.5) ** 4))
    corners = [(0, 0, -2, 2.5), *np.c_[loop, radii], (0, apart_mm, 62, 2.5)]
    (artery,) = measure_lumen(*drawn([course("RICA", corners)], (-9, -9, 0), (26, 16, 60))).arteries
    assert artery.stenosis.percent == pytest.approx(70, abs=6)
    assert artery.profile.distance_mm[-1] == pytest.approx(111, abs=8)


def without_clots(scan, arteries, *_):
    return measure_lumen(scan, arteries, replace(arteries, array=0 * arteries.array))


def test_a_carotid_that_ends_with_no_middle_cerebral_artery_on_either_side_has_occluded_m1s():
    result = without_clots(*tree(RMCA=(), LMCA=()))
    assert sorted(significant(result)) == [("LMCA", "occlusion"), ("RMCA", "occlusion")]
    assert {lesion.segment for lesion in result.lesions if lesion.kind == "occlusion"} == {"M1"}


def test_an_occluded_carotid_below_an_open_fork_is_no_occlusion_of_m1():
    result = without_clots(*diseased(("LICA", 4, 103, 100), finds_clots=False))
    assert significant(result) == [("LICA", "occlusion")]


def test_no_cerebral_artery_is_missed_in_a_scan_that_ends_in_the_neck():
    gone = {name: () for name, _ in HEALTHY if name[1:] in ("ICA", "ECA", "MCA", "ACA", "PCA", "A")}
    gone |= {name: tuple(corners[:3]) for name, corners in HEALTHY if name[1:] == "VA"}
    assert "BA" not in [artery.vessel for artery in without_clots(*tree(**gone)).arteries]


def test_a_lumen_whose_mask_is_lost_for_long_is_unseen_and_not_occluded():
    corners = (
        (28, -3, 26, 1.7),
        (24, -9, 38, 1.7),
        (10, -16, 55, 1.7),
        (10, -16, 80, 1.7),
        (32, -24, 96, 1.7),
    )
    scan, arteries, _ = tree(RVA=(*corners, (10, -16, 108, 1.7), (0, -14, 122, 1.6)))
    heights_mm = scan.ras_of([(k, 0, 0) for k in range(len(scan.array))])[:, 2, None, None]
    is_lost = (arteries.array == RVA.label) & (heights_mm > 65)
    result = without_clots(scan, replace(arteries, array=arteries.array * ~is_lost))
    assert [(one.vessel, one.kind) for one in result.lesions] == [("RVA", "unseen")]


def test_an_enhanced_vein_beside_a_clot_is_no_way_round_it():
    parts = [course("RCCA", [(0, 0, low, 3), (0, 0, high, 3)]) for low, high in ((-2, 15), (42, 62))]
    scan, masks = drawn(
        [*parts, course("RVA", [(6.6, 0, -2, 3), (6.6, 0, 62, 3)])], (-12, -12, 0), (18, 12, 60)
    )
    result = measure_lumen(
        scan, artery_segmentation(scan.with_array(masks.array * (masks.array != RVA.label)))
    )
    assert significant(result) == [("RCCA", "occlusion")]


def test_an_occlusion_from_a_vertebrals_origin_is_not_the_subclavians():
    result = measure_lumen(*diseased(("LVA", 1, 25, 100), finds_clots=False))
    assert significant(result) == [("LVA", "occlusion")]


def test_wasid_is_for_the_stems_and_not_for_their_branches():
    lesions = ("RMCA", 5, 13, 60, 2.9), ("LPCA", 16, 24, 60, 2.2)
    result = measure_lumen(*diseased(*lesions))
    assert result.artery("RMCA").stenosis.definition == "WASID"
    assert result.artery("LPCA").stenosis.definition == "adjacent normal artery"


def test_a_carotid_that_is_thin_through_most_of_the_neck_is_narrowed():
    thin = [(16, 0, 45, 3), (17, -1, 50, 1), (17, -1, 78, 1), (17, -1, 83, 2.5), (17, -1, 100, 2.5)]
    scan, arteries, _ = tree(RICA=(*thin, (16, 0, 115, 2.3), (16, 0, 150, 2.2)))
    assert measure_lumen(scan, arteries).artery("RICA").stenosis.percent == pytest.approx(60, abs=8)


def test_air_within_the_patient_is_in_view_and_the_padding_around_the_field_is_not():
    scan = tree()[0].with_array(np.full((5, 5, 30), 40))
    scan.array[..., :5] = scan.array[..., 12:18] = -1024
    assert is_in_view(scan, scan.ras_of([(2, 2, 2), (2, 2, 15), (2, 2, 25)])).tolist() == [False, True, True]


def test_a_basilar_whose_branches_start_without_a_name_is_not_occluded_at_its_tip():
    fetal = {side + "PCOM": ((x * 16, 0, 140, 1), (x * 10, -16, 149, 1)) for side, x in (("R", 1), ("L", -1))}
    scan, arteries, _ = tree(**fetal)
    labels, from_middle_mm = (
        arteries.array.copy(),
        np.abs(scan.ras_of([(0, 0, i) for i in range(scan.array.shape[2])])[:, 0]),
    )
    labels[np.isin(labels, (RPCA.label, LPCA.label)) & (from_middle_mm < 4)] = UNNAMED.label
    assert not significant(measure_lumen(scan, artery_segmentation(scan.with_array(labels))))


@pytest.mark.parametrize(
    ("tip_mm", "p1_from_mm", "kind"), [(147, 10, "unseen"), (136, 10, "occlusion"), (143, 4, "occlusion")]
)
def test_a_basilar_below_two_fetal_arteries_is_occluded_only_if_it_is_short_or_a_p1_waits(
    tip_mm, p1_from_mm, kind
):
    arteries = {"BA": ((0, -14, 122, 1.7), (0, -14, tip_mm, 1.6))}
    for side, x in (("R", 1), ("L", -1)):
        p1 = [(x * p1_from_mm, -15, 149, 1.1)] * (p1_from_mm < 10)
        arteries[side + "PCA"] = (*p1, (x * 10, -16, 149, 1.1), (x * 16, -36, 151, 1.1))
        arteries[side + "PCOM"] = ((x * 16, 0, 143, 1.1), (x * 10, -16, 149, 1.1))
    result = without_clots(*tree(**arteries))
    assert next(lesion.kind for lesion in result.lesions if lesion.vessel == "BA") == kind


def test_a_mask_that_cuts_the_corner_of_an_open_artery_makes_no_stenosis_and_no_occlusion():
    straight = [(0, 0, 0, 2.2), (0, 0, 70, 2.2)]
    bent = [(0, 0, 0, 2.2), (0, 0, 25, 2.2), (7, 0, 35, 2.2), (0, 0, 45, 2.2), (0, 0, 70, 2.2)]
    scan, _ = drawn([course("RVA", bent)], (-15, -15, 0), (20, 15, 70))
    _, arteries = drawn([course("RVA", straight)], (-15, -15, 0), (20, 15, 70))
    result = measure_lumen(scan, arteries)
    assert [lesion.kind for lesion in result.lesions] == ["unseen"]
    assert result.artery("RVA").stenosis.high_percent == 100


def test_a_thread_of_a_p1_beside_a_fetal_artery_is_hypoplasia():
    p1, p2 = [(0, -14, 147, 0.5), (10, -16, 149, 0.5)], [(10.5, -17, 149, 1.2), (16, -36, 151, 1.2)]
    scan, arteries, _ = tree(RPCA=(*p1, *p2), RPCOM=((16, 0, 143, 1.2), (10.5, -17, 149, 1.2)))
    tip = (
        np.linalg.norm(scan.ras_of(np.moveaxis(np.indices(scan.array.shape), 0, -1)) - (0, -14, 147), axis=-1)
        < 7
    )
    is_misnamed = tip & (arteries.array == BA.label)
    result = measure_lumen(scan, replace(arteries, array=np.where(is_misnamed, RPCA.label, arteries.array)))
    assert not significant(result)


def test_a_communicating_artery_that_is_too_short_to_measure_is_not_called_missing():
    scan, arteries, _ = tree(ACOM=((-1, 8, 151, 0.6), (1, 8, 151, 0.6)))
    is_far = (
        np.linalg.norm(scan.ras_of(np.argwhere(arteries.array == ACOM.label)) - (0, 8, 151), axis=1) > 0.8
    )
    labels = arteries.array.copy()
    labels[arteries.array == ACOM.label] = np.where(is_far, UNNAMED.label, ACOM.label)
    result = measure_lumen(scan, artery_segmentation(scan.with_array(labels)))
    assert (result.artery("ACOM").status, result.artery("RPCOM").status) == ("not assessed", "not traced")
