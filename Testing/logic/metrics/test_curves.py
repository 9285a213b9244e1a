import numpy as np
import pytest
from sklearn import metrics as sklearn

from VesselSegLogic import InputError
from VesselSegLogic.metrics.curves import pooled, probability_curves


def noisy_probabilities(seed):
    """Rounded to between one and four digits, so some have many ties."""
    rng = np.random.default_rng(seed)
    true = rng.random(600) < rng.uniform(0.05, 0.6)
    return np.clip(0.35 + 0.3 * true + rng.normal(0, 0.25, 600), 0, 1).round(1 + seed % 4), true


@pytest.mark.parametrize("seed", range(8))
def test_the_curves_and_their_scores_agree_with_scikit_learn(seed):
    probability, true = noisy_probabilities(seed)
    curves = probability_curves(probability, true)
    precision, recall, _ = sklearn.precision_recall_curve(true, probability)
    false_rate, true_rate, thresholds = sklearn.roc_curve(true, probability, drop_intermediate=False)
    youden = thresholds[np.argmax(true_rate - false_rate)]
    assert curves.precision == pytest.approx(precision[-2::-1])
    assert curves.recall == pytest.approx(recall[-2::-1])
    assert curves.false_positive_rate == pytest.approx(false_rate[1:])
    assert curves.average_precision == pytest.approx(sklearn.average_precision_score(true, probability))
    assert curves.auc == pytest.approx(sklearn.roc_auc_score(true, probability))
    assert curves.youden_dice == pytest.approx(sklearn.f1_score(true, probability >= youden))
    ious = [sklearn.jaccard_score(true, probability >= step / 20) for step in range(21)]
    assert curves.threshold_averaged_iou == pytest.approx(np.mean(ious))


def test_pooled_curves_are_those_of_all_voxels_together():
    scans = [noisy_probabilities(seed) for seed in range(3)]
    probability, true = (np.concatenate(parts) for parts in zip(*scans, strict=True))
    together = pooled(probability_curves(*scan) for scan in scans)
    assert together.average_precision == pytest.approx(sklearn.average_precision_score(true, probability))
    assert together.auc == pytest.approx(sklearn.roc_auc_score(true, probability))


def test_an_empty_reference_has_no_scores():
    curves = probability_curves([0.1, 0.9], [0, 0])
    assert {curves.average_precision, curves.auc, curves.youden_dice, curves.threshold_averaged_iou} == {None}


@pytest.mark.parametrize("value", [-0.1, 1.5, np.nan])
def test_what_is_no_probability_is_refused(value):
    with pytest.raises(InputError, match="from 0 to 1"):
        probability_curves([0.5, value], [0, 1])
