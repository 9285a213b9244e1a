import json
from dataclasses import replace

import numpy as np
import pytest

from VesselSegLogic import InputError
from VesselSegLogic.cta.lumen import edits
from VesselSegLogic.cta.lumen.detection import lesions_on
from VesselSegLogic.cta.lumen.lesions import lesion_over, shown_section
from VesselSegLogic.cta.lumen.record import from_record, to_record
from VesselSegLogic.cta.lumen.remeasuring import carry_over
from VesselSegLogic.cta.lumen.result import ArteryLumen, LumenResult, Profile
from VesselSegLogic.cta.lumen.summary import in_first_order, own_figure, with_lesions
from VesselSegLogic.cta.lumen.tables import lesion_rows, lumen_rows
from VesselSegLogic.cta.reading.reading import Reading


def route(name, throat_mm=None, distal_mm=5.0, unseen=slice(0)):
    """70 mm of a neck artery, which starts 6 mm wide and has its throat at 15 mm."""
    along = np.arange(140) / 2
    sizes = np.interp(along, (8, 15, 22), (6, throat_mm or (6 + distal_mm) / 2, distal_mm))
    low, states = sizes - 0.1, np.full(140, "measured", object)
    low[unseen], sizes[unseen], states[unseen] = 0.5, np.nan, "not assessed"
    causes = tuple(np.where(states == "measured", "", "streaks").tolist())
    points = np.column_stack([0 * along, 0 * along, along])
    sizes = (np.pi / 4 * sizes**2, sizes, sizes)
    return Profile(
        points, along, *sizes, tuple(states), name, causes=causes, low_mm=low, high_mm=sizes[1] + 0.1
    )


def result_of(*routes):
    rows = tuple(ArteryLumen(one.name, "", profile=one) for one in routes)
    return with_lesions(LumenResult(rows, routes=routes), lesions_on(routes), [one.name for one in routes])


@pytest.mark.parametrize(
    ("throat_mm", "distal_mm", "others", "status"),
    [
        (1.2, 3.4, {"LICA": 4.1, "RECA": 2.4}, "near-occlusion"),  # 0.83 of the other side
        (1.2, 3.4, {"LICA": 3.5, "RECA": 3.0}, "near-occlusion"),
        (1.2, 3.4, {"LICA": 3.5, "RECA": 2.4}, "measured"),
        (1.2, 3.4, {"LICA": 3.5}, "measured"),
        (1.2, 3.4, {}, "near-occlusion"),
        (1.2, 4.5, {}, "measured"),
        (3.2, 3.4, {"LICA": 4.5, "RECA": 3.0}, "measured"),  # Small, without a stenosis.
    ],
)
def test_near_occlusion_takes_three_of_the_four_signs(throat_mm, distal_mm, others, status):
    routes = [route(name, None, size_mm) for name, size_mm in others.items()]
    artery = result_of(route("RICA", throat_mm, distal_mm), *routes).artery("RICA")
    assert (artery.status, artery.stenosis is None) == (status, status != "measured")


def test_an_unseen_stretch_has_its_own_row_and_widens_the_range_of_its_artery_alone():
    result = result_of(route("RICA", 2, unseen=slice(120, 130)))
    (row,), (seen, unseen) = lumen_rows(result), lesion_rows(result)
    assert (row["stenosis_percent"], row["stenosis_high_percent"]) == (60, 90)
    assert seen["stenosis_high_percent"] < 66
    assert (unseen["kind"], unseen["cause"], unseen["length_mm"], unseen["stenosis_percent"]) == (
        "unseen",
        "streaks",
        5,
        None,
    )


def test_a_readers_points_and_calipers_regrade_the_lesion_and_its_row():
    result = result_of(route("RICA", 2))
    moved = edits.move_points(result, "RICA-1", narrowest=37)
    assert moved.artery("RICA").stenosis.percent == pytest.approx(30)
    measured = edits.set_calipers(moved, "RICA-1", min_diameter_mm=1)
    assert measured.artery("RICA").stenosis.percent == pytest.approx(80)
    assert measured.lesions[0].review == "edited"
    assert measured.lesions[0].found_as.startswith("60%")
    with pytest.raises(InputError, match="negative"):
        edits.set_calipers(result, "RICA-1", min_diameter_mm=-1)


def test_a_dismissed_lesion_leaves_the_row_and_stays_dismissed_in_a_rerun_and_in_a_record():
    result = edits.comment(edits.dismiss(result_of(route("RICA", 2)), "RICA-1"), "RICA-1", "A kink")
    for same in (
        result,
        carry_over(result, result_of(route("RICA", 2.1))),
        from_record(json.loads(json.dumps(to_record(result)))),
    ):
        assert same.artery("RICA").stenosis.percent < 15
        assert [(lesion.review, lesion.comment) for lesion in same.lesions] == [("dismissed", "A kink")]


def test_a_caliper_stays_when_the_other_point_moves():
    measured = edits.set_calipers(result_of(route("RICA", 2)), "RICA-1", min_diameter_mm=3)
    before = measured.lesion("RICA-1").stenosis
    after = edits.move_points(measured, "RICA-1", reference=before.reference - 2).lesion("RICA-1").stenosis
    assert (after.min_diameter_mm, after.reference) == (3, before.reference - 2)
    assert after.percent == pytest.approx(40)


def test_confirming_a_normal_artery_changes_no_figure():
    result = result_of(route("RICA", 4.5))
    confirmed = edits.confirm(*edits.lesion_for(result, "RICA"))
    assert confirmed.artery("RICA").stenosis == result.artery("RICA").stenosis
    assert [(lesion.review, lesion.found_as) for lesion in confirmed.lesions] == [("confirmed", "")]


def test_a_readers_own_finding_stays_theirs_through_a_dismissal():
    result, added = edits.add_lesion(result_of(route("RICA", 4.5)), "RICA", 20, "occlusion")
    assert edits.confirm(edits.dismiss(result, added), added).lesion(added).review == "added"


def test_another_kind_and_back_is_no_change():
    result = result_of(route("RICA", 2))
    (lesion,) = edits.set_kind(edits.set_kind(result, "RICA-1", "occlusion"), "RICA-1", "stenosis").lesions
    assert (lesion.review, lesion.found_as, lesion.summary) == ("confirmed", "", result.lesions[0].summary)


def test_a_caliper_measures_an_unseen_stretch_in_its_own_place_and_no_neighbour_stands_in_for_it():
    result = result_of(route("RICA", 4.5, unseen=slice(24, 44)))
    with pytest.raises(InputError, match="Draw a caliper"):
        edits.set_kind(result, "RICA-1", "stenosis")
    drawn = edits.set_calipers(result, "RICA-1", min_diameter_mm=1)
    for one in (drawn, edits.move_points(drawn, "RICA-1", reference=100)):
        stenosis = one.artery("RICA").stenosis
        assert (stenosis.narrowest, round(stenosis.percent), stenosis.definition) == (34, 80, "NASCET")


def test_an_edited_lesion_stays_when_a_rerun_loses_its_artery_and_goes_when_the_reader_removes_it():
    reading = Reading(edits.set_calipers(result_of(route("RICA", 2)), "RICA-1", min_diameter_mm=1))
    assert reading.remeasured(result_of()).lumen.artery("RICA").stenosis.percent == pytest.approx(80)
    removed = reading.corrected(["RICA"]).remeasured(result_of())
    assert (removed.lumen.arteries, removed.lumen.lesions) == ((), ())
    assert reading.corrected(["RICA"]).remeasured(result_of(route("RICA", 2))).lumen.lesions[0].review


def test_unseen_stretches_of_the_main_arteries_come_first_and_then_the_longer_ones():
    lengths = {"RSA": 40, "LCCA": 10, "RCCA": 20}
    result = result_of(*(route(name, unseen=slice(60, 60 + count)) for name, count in lengths.items()))
    assert [lesion.vessel for lesion in result.lesions] == ["RCCA", "LCCA", "RSA"]


def test_the_definition_follows_a_point_out_of_the_skull():
    vertebral = replace(route("RVA", 2), segments=("V4",) * 70 + ("V2",) * 70)
    result = result_of(vertebral)
    moved = edits.move_points(result, "RVA-1", narrowest=110).lesion("RVA-1")
    assert (result.lesions[0].stenosis.definition, moved.segment) == ("WASID", "V2")
    assert moved.stenosis.definition == "adjacent normal artery"


def test_a_figure_keeps_its_own_range_beside_an_unseen_stretch_and_a_dismissal_its_place():
    result = result_of(route("RICA", 2, unseen=slice(100, 110)), route("LICA", 3))
    right = result.artery("RICA")
    assert own_figure(result, right) == result.lesions[0].stenosis != right.stenosis
    dismissed = edits.dismiss(result, "RICA-1").lesions
    assert [one.id for one in in_first_order(dismissed)] == [one.id for one in result.lesions]


def test_a_tapering_tip_that_is_no_finding_gives_its_row_no_grade_but_stays_in_the_range():
    whole = route("RCCA")
    sizes = np.interp(whole.distance_mm, (0, 4), (2.3, 5))
    tapering = replace(whole, min_diameter_mm=sizes, low_mm=sizes - 0.1, high_mm=sizes + 0.1)
    result = result_of(tapering)
    figure = result.artery("RCCA").stenosis
    assert (result.lesions, figure.grade, round(figure.high_percent)) == ((), "under 30%", 54)


def test_an_edited_lesion_follows_its_artery_to_a_new_name():
    edited = edits.set_calipers(result_of(route("RICA", 2)), "RICA-1", min_diameter_mm=1)
    (lesion,) = carry_over(edited, result_of(route("LICA", 2))).lesions
    assert (lesion.vessel, round(lesion.stenosis.percent), lesion.review) == ("LICA", 80, "edited")


@pytest.mark.parametrize("section", [37, 60, 120])
def test_a_lesion_that_was_moved_however_far_does_not_come_back_in_a_rerun(section):
    found = result_of(route("RICA", 2))
    moved = edits.move_points(found, "RICA-1", narrowest=section)
    rerun = carry_over(carry_over(from_record(json.loads(json.dumps(to_record(moved)))), found), found)
    assert [(one.review, one.summary) for one in rerun.lesions] == [("edited", moved.lesions[0].summary)]
    assert rerun.artery("RICA").stenosis.percent < 35


def test_a_dismissed_lesion_keeps_the_readers_caliper_through_a_rerun():
    found = result_of(route("RICA", 2))
    dismissed = edits.dismiss(edits.set_calipers(found, "RICA-1", min_diameter_mm=1), "RICA-1")
    (lesion,) = edits.confirm(carry_over(dismissed, found), "RICA-1").lesions
    assert (round(lesion.stenosis.percent), lesion.review) == (80, "edited")


@pytest.mark.parametrize(("caliper_mm", "percent"), [(None, 50), (1, 75)])
def test_a_reviewed_lesion_takes_the_definition_of_its_arterys_new_name(caliper_mm, percent):
    read = edits.confirm(result_of(route("RCCA", 2, 4)), "RCCA-1")
    read = edits.set_calipers(read, "RCCA-1", caliper_mm) if caliper_mm else read
    (lesion,) = carry_over(read, result_of(route("RICA", 2, 4))).lesions
    assert (lesion.stenosis.definition, round(lesion.stenosis.percent)) == ("NASCET", percent)


def test_a_comment_on_a_normal_artery_neither_confirms_nor_changes_it():
    found = result_of(route("RICA", 4.5, unseen=slice(120, 130)))
    commented = edits.comment(*edits.lesion_for(found, "RICA"), "Unsure")
    for result in (commented, carry_over(commented, found)):
        assert own_figure(result, result.artery("RICA")) == own_figure(found, found.artery("RICA"))
        assert [(one.review, one.comment) for one in result.lesions if one.stenosis] == [("", "Unsure")]


def test_an_artery_whose_unseen_stretch_could_hide_a_stenosis_is_not_graded_as_normal():
    result = result_of(route("RICA", 4.5, unseen=slice(120, 130)), route("LICA", 4.5))
    assert [row["grade"] for row in lumen_rows(result)] == ["partly seen", "under 30%"]


@pytest.mark.parametrize(("stop", "section"), [(26, 23), (100, 26)])
def test_an_occlusion_is_shown_within_its_clot(stop, section):
    carotid = route("RICA")
    assert shown_section(carotid, lesion_over(carotid, "occlusion", slice(20, stop))) == section
