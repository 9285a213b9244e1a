import numpy as np
import pytest

from VesselSegLogic.flow.segmentation.branches import checked_by_size
from VesselSegLogic.flow.segmentation.layout import VesselTable, swings, weighed_by_layout
from VesselSegLogic.flow.segmentation.naming import LONE_ODDS, name_arteries
from VesselSegLogic.flow.segmentation.network_output import NAMED
from VesselSegLogic.networks.model import load_model


def vessels(*chances):
    rows = np.array([[chance.get(artery.name, 0.0) for artery in NAMED] for chance in chances])
    return np.column_stack([rows, 1 - rows.sum(axis=1)])


def doubts(naming):
    return [(finding.code, finding.vessel) for finding in naming.findings]


def test_sure_vessels_get_their_names_without_doubt():
    naming = name_arteries(vessels({"LVA": 0.99}, {"RECA": 0.01}, {"RICA": 0.99}, {"RECA": 0.98}))
    assert naming.chosen == {"LVA": 0, "RICA": 2, "RECA": 3}
    assert doubts(naming) == []


def test_a_name_is_given_once_and_the_runner_up_takes_its_second_choice():
    naming = name_arteries(vessels({"RICA": 0.6, "RECA": 0.4}, {"RICA": 0.8, "RECA": 0.2}))
    assert naming.chosen == {"RICA": 1, "RECA": 0}
    assert doubts(naming) == [("uncertain_naming", "RICA/RECA")]


def test_a_side_has_a_common_carotid_or_its_branches_but_not_both():
    naming = name_arteries(vessels({"LCCA": 0.9, "LICA": 0.1}, {"LECA": 0.5}, {"RICA": 1}, {"RECA": 1}))
    assert naming.chosen == {"LCCA": 0, "RICA": 2, "RECA": 3}


def test_a_missing_artery_is_not_made_from_a_distractor():
    assert name_arteries(vessels({"LVA": 1}, {"RVA": 0.05})).chosen == {"LVA": 0}


def test_the_carotid_that_pulses_more_is_the_external_one():
    pair = vessels({"RICA": 0.55, "RECA": 0.45}, {"RICA": 0.45, "RECA": 0.55})
    assert name_arteries(pair, np.array([0.6, 0.3])).chosen == {"RECA": 0, "RICA": 1}
    assert name_arteries(pair, np.array([0.3, 0.6])).chosen == {"RICA": 0, "RECA": 1}


def test_a_lone_carotid_that_may_be_the_common_one_is_doubted():
    naming = name_arteries(vessels({"RICA": 0.6, "RCCA": 0.4}))
    assert doubts(naming) == [("doubtful_artery", "RICA")]
    assert "RCCA" in naming.findings[0].message


def test_a_lone_carotid_is_the_internal_one_only_on_good_odds():
    even, sure = vessels({"RICA": 0.6, "RECA": 0.4}), vessels({"RICA": 0.9, "RECA": 0.1})
    assert name_arteries(even, lone_odds=LONE_ODDS).chosen == {"RECA": 0}
    assert doubts(name_arteries(even, lone_odds=LONE_ODDS)) == [("doubtful_artery", "RECA")]
    assert name_arteries(sure, lone_odds=LONE_ODDS).chosen == {"RICA": 0}


# Right and anterior in mm, area, flow, and the swing's share of the flow.
TEXTBOOK = {
    "LICA": (-27, 2, 18, 250, 0.7),
    "LECA": (-30, 11, 11, 110, 1.6),
    "RVA": (15, -10, 9, 90, 0.85),
    "LVA": (-15, -10, 10, 105, 0.85),
    "right jugular": (34, -2, 40, -350, 0.1),
    "left jugular": (-34, -2, 30, -250, 0.1),
}


def named_by_layout(lone, chances):
    rows = np.array([lone, *TEXTBOOK.values()], float)
    right, anterior, area, flow, share = rows.T
    table = VesselTable(right, anterior, area, flow, share * flow, np.full(len(rows), 2.0))
    names = vessels(chances, *({name: 1} for name in TEXTBOOK))
    weighed = weighed_by_layout(names, table, load_model("flow").stages["layout"].network)
    return [name for name, index in name_arteries(weighed).chosen.items() if index == 0]


@pytest.mark.parametrize(
    ("lone", "name"), [((27, 2, 17, 230, 0.7), "RICA"), ((30, 11, 14, 170, 1.4), "RECA")]
)
def test_a_lone_carotid_is_named_by_its_place_and_pulse_against_the_other_side(lone, name):
    assert named_by_layout(lone, {"RICA": 0.5, "RECA": 0.5}) == [name]


def test_an_image_network_that_is_sure_overrules_the_layout():
    assert named_by_layout((30, 11, 14, 170, 1.4), {"RICA": 1}) == ["RICA"]


def test_the_swing_is_the_flow_of_a_vessel_that_pulses_like_the_carotids():
    names, beat = vessels({"RICA": 1}, {"RECA": 1}, {}), np.sin(np.arange(8) * np.pi / 4)[:, None]
    waveforms = [200, 100, -50] + beat * [40, 50, 0]
    assert swings(names, waveforms) == pytest.approx([400 / 3, 500 / 3, 0], abs=1e-6)
    assert not swings(names, waveforms[:1]).any()


def by_size(*sized):
    chances, areas_mm2, flows_ml_min = zip(*sized, strict=True)
    return checked_by_size(name_arteries(vessels(*chances)), np.array(areas_mm2), np.array(flows_ml_min))


def test_a_branch_does_not_take_the_name_of_an_occluded_external_carotid():
    naming = by_size(({"RECA": 0.99}, 4.5, -30), ({"LECA": 1}, 12, -120))
    assert naming.chosen == {"LECA": 1}
    assert doubts(naming) == [("branch_not_named", "RECA")]


def test_two_small_external_carotids_keep_their_names():
    naming = by_size(({"RECA": 1}, 5, 25), ({"LECA": 1}, 6, 30))
    assert (set(naming.chosen), doubts(naming)) == ({"RECA", "LECA"}, [])


def test_a_narrow_external_or_common_carotid_is_doubted():
    naming = by_size(({"RECA": 1}, 6, 70), ({"LCCA": 1}, 20, 260))
    assert doubts(naming) == [("doubtful_artery", "RECA"), ("doubtful_artery", "LCCA")]


def test_a_small_vessel_that_may_be_the_internal_carotid_keeps_its_region():
    naming = by_size(({"RICA": 0.4, "RECA": 0.6}, 5, 30), ({"RICA": 0.6, "RECA": 0.4}, 15, 200))
    assert doubts(naming) == [("uncertain_naming", "RICA/RECA")]


def test_no_vessels_get_no_names():
    assert name_arteries(np.empty((0, 9))).chosen == {}
