import numpy as np

from VesselSegLogic.flow.naming import name_arteries
from VesselSegLogic.flow.network_output import NAMED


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


def test_a_missing_artery_is_not_made_from_a_bystander():
    assert name_arteries(vessels({"LVA": 1}, {"RVA": 0.05})).chosen == {"LVA": 0}


def test_the_carotid_that_pulses_more_is_the_external_one():
    pair = vessels({"RICA": 0.55, "RECA": 0.45}, {"RICA": 0.45, "RECA": 0.55})
    assert name_arteries(pair, np.array([0.6, 0.3])).chosen == {"RECA": 0, "RICA": 1}
    assert name_arteries(pair, np.array([0.3, 0.6])).chosen == {"RICA": 0, "RECA": 1}


def test_a_lone_carotid_that_may_be_the_common_one_is_doubted():
    naming = name_arteries(vessels({"RICA": 0.6, "RCCA": 0.4}))
    assert doubts(naming) == [("doubtful_artery", "RICA")]
    assert "RCCA" in naming.findings[0].message


def test_no_vessels_get_no_names():
    assert name_arteries(np.empty((0, 9))).chosen == {}
