import numpy as np
import pytest
import torch

from VesselSegLogic import Volume
from VesselSegLogic.core import arteries as a
from VesselSegLogic.core.arteries import ARTERIES, BA, LCCA, LECA, LICA, LVA, RCCA, RECA, RICA, RVA, UNNAMED
from VesselSegLogic.cta.segmentation.connect import bridge_gaps
from VesselSegLogic.cta.segmentation.naming.branches import check_carotids, name_branches
from VesselSegLogic.cta.segmentation.naming.labels import name_trunks
from VesselSegLogic.cta.segmentation.plaque import find_plaque
from VesselSegLogic.cta.segmentation.prediction import NEAR_ARTERY_LOGIT, Prediction, Voxels
from VesselSegLogic.training.head.tubes import draw, tube_through

SHAPE, LUMEN_HU = (120, 40, 80), 400
RIGHT, MIDDLE, LEFT = 62, 40, 16


def vessel(*xz, votes, radius=2.2, logit=5.0, hu=LUMEN_HU):
    """A tube through points of the coronal plane, with what the network is to say of it."""
    points = np.array([(x, 20, z) for x, z in xz], float)
    inside = draw([tube_through(points, np.full(len(points), radius))], torch.zeros(SHAPE))[0].numpy() > 0.5
    return inside, votes if isinstance(votes, dict) else {votes: 1}, logit, hu


def upright(x, first=0, last=119, **options):
    return vessel((x, first), (x, last), **options)


def prediction(*vessels):
    artery, hu, names = np.full(SHAPE, -9.0), np.full(SHAPE, 40.0), np.zeros((*SHAPE, len(ARTERIES)), "f4")
    for inside, votes, logit, value in vessels:
        artery[inside], hu[inside] = logit, value
        names[inside] = [votes.get(each, 0) for each in ARTERIES]
    names[..., UNNAMED.label - 1] += 1 - names.sum(axis=-1)
    is_near = artery > NEAR_ARTERY_LOGIT
    near, tissues = Voxels(np.argwhere(is_near), artery[is_near], names[is_near]), np.zeros(SHAPE, np.uint8)
    return Prediction(
        Volume(hu, np.eye(4)), artery, np.full(SHAPE, -9.0), tissues, near, near.part([]), LUMEN_HU
    )


def names_at(found, *xz, then=()):
    for step in (bridge_gaps, name_trunks, name_branches, *then):
        found = step(found, found.scan)
    labels = np.zeros(SHAPE, np.uint8)
    labels[tuple(found.near.kji.T)] = found.labels
    return [ARTERIES[labels[z, 20, x] - 1] if labels[z, 20, x] else None for x, z in xz]


def test_a_sure_name_is_kept_and_an_unsure_one_is_not():
    found = prediction(upright(RIGHT, votes=RICA), upright(LEFT, votes={LICA: 0.5}))
    assert names_at(found, (RIGHT, 60), (LEFT, 60)) == [RICA, UNNAMED]


def test_a_pair_on_the_wrong_sides_loses_its_names():
    found = prediction(upright(RIGHT, votes=LICA), upright(LEFT, votes=RICA))
    assert names_at(found, (RIGHT, 60), (LEFT, 60)) == [UNNAMED] * 2


def test_a_pair_whose_sides_the_network_cannot_tell_is_named_by_its_places():
    either = {RCCA: 0.5, LCCA: 0.5}
    found = prediction(upright(RIGHT, votes=either), upright(LEFT, votes=either))
    assert names_at(found, (RIGHT, 60), (LEFT, 60)) == [RCCA, LCCA]


def test_a_lone_artery_of_doubtful_side_gets_no_name():
    assert names_at(prediction(upright(RIGHT, votes={RCCA: 0.6, LCCA: 0.4})), (RIGHT, 60)) == [UNNAMED]


def test_a_name_goes_to_one_of_two_vessels_side_by_side():
    found = prediction(upright(RIGHT, votes=RVA), upright(MIDDLE, 30, 80, votes=RVA))
    assert names_at(found, (RIGHT, 60), (MIDDLE, 60)) == [RVA, UNNAMED]


def test_both_parts_of_an_occluded_artery_keep_the_name_and_the_gap_stays():
    found = prediction(
        upright(RIGHT, votes=RICA, logit=-1, hu=50),
        upright(RIGHT, 0, 40, votes=RICA),
        upright(RIGHT, 60, 119, votes=RICA),
    )
    assert names_at(found, (RIGHT, 20), (RIGHT, 50), (RIGHT, 90)) == [RICA, None, RICA]


def test_a_doubtful_stretch_that_is_enhanced_is_bridged():
    found = prediction(upright(RIGHT, votes=RVA), upright(RIGHT, 50, 62, votes=RVA, logit=-2))
    assert names_at(found, (RIGHT, 56), (RIGHT + 1, 56)) == [RVA, RVA]


@pytest.mark.parametrize("mistake", [UNNAMED, LICA, RECA])
def test_a_stretch_that_the_network_misnames_takes_the_name_of_both_its_ends(mistake):
    found = prediction(upright(RIGHT, votes=RICA), upright(RIGHT, 50, 65, votes=mistake))
    assert names_at(found, (RIGHT, 58)) == [RICA]


def test_the_common_carotid_ends_where_it_forks_whatever_the_votes():
    found = prediction(
        vessel((RIGHT, 50), (RIGHT + 9, 65), (RIGHT + 11, 110), votes=RECA, radius=1.8),
        upright(RIGHT, votes=RICA),
        upright(RIGHT, 0, 10, votes=RCCA),
    )
    assert names_at(found, (RIGHT, 35), (RIGHT, 70), (RIGHT + 11, 100)) == [RCCA, RICA, RECA]


def test_a_common_carotid_is_followed_down_to_the_wider_artery_that_it_leaves():
    found = prediction(
        upright(RIGHT, 10, 119, votes=UNNAMED, radius=3.2),
        upright(RIGHT, 80, 119, votes=RCCA, radius=3.2),
        vessel((10, 10), (70, 10), votes=UNNAMED, radius=9),
    )
    assert names_at(found, (RIGHT, 30), (RIGHT, 10), (MIDDLE, 10)) == [RCCA, UNNAMED, UNNAMED]


def test_an_external_carotid_is_followed_up_while_its_votes_fade_and_no_further():
    found = prediction(
        upright(RIGHT, votes=UNNAMED),
        upright(RIGHT, 0, 80, votes={RECA: 0.25}),
        upright(RIGHT, 0, 40, votes=RECA),
    )
    assert names_at(found, (RIGHT, 70), (RIGHT, 100)) == [RECA, UNNAMED]


@pytest.mark.parametrize(("top", "name"), [(119, RECA), (65, UNNAMED)])
def test_an_external_carotid_without_votes_is_named_up_to_where_its_twin_ends(top, name):
    found = prediction(
        upright(MIDDLE + 12, votes=RICA),
        upright(MIDDLE - 12, votes=LICA),
        vessel((MIDDLE + 22, 40), (MIDDLE + 35, 60), (MIDDLE + 36, 119), votes=UNNAMED),
        upright(MIDDLE + 22, 0, top, votes=UNNAMED),
        upright(MIDDLE + 22, 0, 35, votes=RECA),
        upright(MIDDLE - 22, 0, 90, votes=LECA),
    )
    assert names_at(found, (MIDDLE + 22, 60), (MIDDLE + 35, 60)) == [name, UNNAMED]
    assert RECA not in names_at(found, (MIDDLE + 22, 100))


@pytest.mark.parametrize(("top", "names"), [(115, [RVA, LVA, BA]), (81, [UNNAMED, UNNAMED, None])])
def test_vertebrals_that_meet_are_followed_into_a_basilar_artery_that_has_no_votes(top, names):
    found = prediction(
        upright(MIDDLE, 80, top, votes=UNNAMED, radius=1.7),
        *(vessel((x, 55), (MIDDLE, 80), votes=UNNAMED, radius=1.7) for x in (MIDDLE + 20, MIDDLE - 20)),
        upright(MIDDLE + 20, 0, 55, votes=RVA, radius=1.7),
        upright(MIDDLE - 20, 0, 55, votes=LVA, radius=1.7),
    )
    assert names_at(found, (MIDDLE + 8, 70), (MIDDLE - 8, 70), (MIDDLE, 90)) == names


def test_the_root_of_a_vertebral_is_no_external_carotid():
    found = prediction(
        upright(RIGHT + 10, 70, 119, votes=RECA),
        upright(MIDDLE, votes=RVA),
        upright(MIDDLE, 0, 30, votes=RECA),
    )
    assert names_at(found, (MIDDLE, 15), (RIGHT + 10, 90)) == [RVA, RECA]


def test_vertebrals_keep_their_sides_up_to_where_they_join():
    either = {RVA: 0.55, LVA: 0.45}
    found = prediction(
        *(vessel((x, 0), (x, 50), (MIDDLE, 80), votes=either, radius=1.7) for x in (RIGHT, LEFT)),
        upright(MIDDLE, 80, 115, votes=BA, radius=1.7),
    )
    assert names_at(found, (RIGHT, 50), (LEFT, 50), (MIDDLE, 90)) == [RVA, LVA, BA]


def test_an_artery_whose_two_ends_leave_the_top_of_the_scan_is_named_on_one_limb():
    found = prediction(vessel((20, 130), (20, 100), (40, 70), (60, 100), (60, 130), votes=RVA, radius=1.5))
    assert set(names_at(found, (20, 100), (60, 100))) == {RVA, UNNAMED}


def test_specks_and_pieces_that_are_nowhere_sure_are_left_out():
    found = prediction(
        upright(RIGHT, 20, 21, votes=UNNAMED, radius=0.8), upright(LEFT, votes=UNNAMED, logit=1)
    )
    assert names_at(found, (RIGHT, 20), (LEFT, 60)) == [None, None]


def test_calcium_beside_an_artery_is_plaque_and_a_bone_that_touches_it_is_not():
    found = prediction(upright(RIGHT, votes=RICA))
    plaque, vertebra = np.s_[5:9, 18:22, 65:67], np.s_[20:30, 15:25, 35:60]
    found.bone[plaque] = found.bone[vertebra] = 5
    tissues = find_plaque(found, found.scan).tissues
    assert not tissues[vertebra].any()
    assert (tissues[plaque] == a.CALCIUM).all()


def test_the_arch_and_its_branches_are_named_and_the_carotid_stops_at_the_trunk():
    found = prediction(
        upright(RIGHT, 10, 119, votes=RCCA, radius=3.5),
        upright(RIGHT, 10, 50, votes=a.BCT, radius=4),
        vessel((RIGHT, 50), (78, 60), votes={a.RSA: 0.55}, radius=3),
        vessel((10, 10), (70, 10), votes=a.AORTA, radius=9),
    )
    assert names_at(found, (MIDDLE, 10), (RIGHT, 35), (RIGHT, 80), (75, 58)) == [a.AORTA, a.BCT, RCCA, a.RSA]


def test_a_communicating_artery_that_joins_nothing_gets_no_name():
    joining = vessel((RIGHT, 60), (RIGHT - 12, 60), votes=a.RPCOM, radius=1)
    found = prediction(joining, upright(RIGHT, votes=RICA), upright(LEFT, 50, 70, votes=a.LPCOM, radius=1.2))
    assert names_at(found, (RIGHT - 8, 60), (LEFT, 60)) == [a.RPCOM, UNNAMED]


@pytest.mark.parametrize(
    ("votes", "landmark", "name"),
    [
        (RICA, None, UNNAMED),
        ({RICA: 0.6, RCCA: 0.4}, None, RCCA),
        (RICA, "basilar", RICA),
        (RICA, "canal", RICA),
    ],
)
def test_an_internal_carotid_needs_a_landmark(votes, landmark, name):
    found = prediction(
        upright(RIGHT, votes=votes), *[upright(MIDDLE, 90, 119, votes=BA)] * (landmark == "basilar")
    )
    if landmark == "canal":
        found.bone[80:110][found.artery[80:110] < 0] = 5
    assert names_at(found, (RIGHT, 60), then=[check_carotids]) == [name]


@pytest.mark.parametrize(("top", "name"), [(119, UNNAMED), (45, RECA)])
def test_an_artery_that_the_common_carotid_runs_on_beside_is_no_external_carotid(top, name):
    found = prediction(upright(RIGHT, 0, top, votes=RCCA, radius=3), upright(MIDDLE, 40, 110, votes=RECA))
    assert names_at(found, (MIDDLE, 80), then=[check_carotids]) == [name]


def test_an_external_carotid_that_touches_the_internal_does_not_lead_that_round_its_occlusion():
    found = prediction(
        upright(RIGHT, 0, 25, votes=RCCA),
        upright(RIGHT, 25, 33, votes=RICA),
        upright(RIGHT, 70, 119, votes=RICA),
        vessel(
            (RIGHT, 24),
            (RIGHT + 10, 40),
            (RIGHT + 10, 60),
            (RIGHT + 3, 78),
            (RIGHT + 11, 110),
            votes=RECA,
            radius=1.5,
        ),
    )
    assert names_at(found, (RIGHT, 31), (RIGHT + 10, 40), (RIGHT + 10, 60), (RIGHT, 100)) == [
        RICA,
        RECA,
        RECA,
        RICA,
    ]


def test_a_carotid_crosses_the_gap_of_a_tight_stenosis_rather_than_take_a_twig_round_it():
    found = prediction(
        vessel((RIGHT, 35), (RIGHT + 8, 45), (RIGHT + 8, 65), (RIGHT, 75), votes=UNNAMED, radius=1.1),
        upright(RIGHT, 0, 49, votes=RICA),
        upright(RIGHT, 57, 119, votes=RICA),
    )
    assert names_at(found, (RIGHT, 47), (RIGHT + 8, 45), (RIGHT + 8, 65), (RIGHT, 60)) == [
        RICA,
        UNNAMED,
        UNNAMED,
        RICA,
    ]
