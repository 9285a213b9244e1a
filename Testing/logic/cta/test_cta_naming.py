import numpy as np

from VesselSegLogic import Volume
from VesselSegLogic.arteries import LICA, RICA, UNNAMED
from VesselSegLogic.cta.bone import without_plaque
from VesselSegLogic.cta.naming import label_arteries
from VesselSegLogic.cta.predict import Prediction

SHAPE = (40, 20, 60)
RIGHT, MIDDLE, LEFT = (np.s_[:, 8:12, x : x + 4] for x in (48, 28, 8))


def prediction(*vessels):
    artery, name, certainty = np.full(SHAPE, -9.0), np.zeros(SHAPE, np.uint8), np.zeros(SHAPE)
    for box, named, sure in vessels:
        artery[box], name[box], certainty[box] = 5, named.label, sure
    return Prediction(Volume(np.zeros(SHAPE), np.eye(4)), artery, np.full(SHAPE, -9.0), name, certainty)


def names(labels, *boxes):
    return [np.unique(labels[box]).item() for box in boxes]


def test_a_sure_name_is_kept_and_an_unsure_one_is_not():
    labels = label_arteries(prediction((RIGHT, RICA, 0.99), (LEFT, LICA, 0.6)))
    assert names(labels, RIGHT, LEFT) == [RICA.label, UNNAMED.label]


def test_a_pair_on_the_wrong_sides_loses_its_names():
    labels = label_arteries(prediction((RIGHT, LICA, 0.99), (LEFT, RICA, 0.99)))
    assert names(labels, RIGHT, LEFT) == [UNNAMED.label] * 2


def test_a_name_goes_to_one_of_two_vessels_side_by_side():
    shorter = (slice(5, 25), *MIDDLE[1:])
    labels = label_arteries(prediction((RIGHT, RICA, 0.99), (shorter, RICA, 0.99)))
    assert names(labels, RIGHT, shorter) == [RICA.label, UNNAMED.label]


def test_both_parts_of_an_interrupted_artery_keep_the_name():
    below, above = (slice(0, 15), *RIGHT[1:]), (slice(22, 40), *RIGHT[1:])
    labels = label_arteries(prediction((below, RICA, 0.99), (above, RICA, 0.99)))
    assert names(labels, below, above) == [RICA.label] * 2


def test_specks_are_left_out():
    assert not label_arteries(prediction((np.s_[3:5, 3:5, 3:5], UNNAMED, 1))).any()


def test_calcium_beside_an_artery_is_plaque_and_a_bone_that_touches_it_is_not():
    found = prediction((RIGHT, RICA, 0.99))
    plaque, vertebra = np.s_[5:9, 8:12, 52:54], np.s_[20:30, 5:15, 25:48]
    found.bone[plaque] = found.bone[vertebra] = 5
    bone = without_plaque(found, label_arteries(found)).bone > 0
    assert bone[vertebra].all()
    assert not bone[plaque].any()
