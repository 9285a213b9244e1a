import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.anova import AnovaRM

from VesselSegLogic.metrics.repeated import compare_groups

RNG = np.random.default_rng(0)
LEVELS, NOISE = RNG.normal(0.7, 0.1, (16, 1)), RNG.normal(0, 0.01, (16, 3))
DICE = LEVELS + NOISE + (0, 0.02, 0.02)


def group(patients, column):
    return {patient: DICE[patient, column] for patient in patients}


def test_groups_of_different_patients_give_the_one_way_anova():
    groups = {"a": group(range(4), 0), "b": group(range(4, 10), 1), "c": group(range(10, 16), 2)}
    samples = [list(values.values()) for values in groups.values()]
    result, (pair, *_) = compare_groups(groups)
    tukey = stats.tukey_hsd(*samples)
    assert (result.statistic, result.p_value) == pytest.approx(tuple(stats.f_oneway(*samples)))
    assert (pair.p_value, pair.lower) == pytest.approx(
        (tukey.pvalue[0, 1], tukey.confidence_interval().low[0, 1])
    )


def test_groups_of_the_same_patients_give_the_repeated_measures_anova():
    rows = [(patient, column, dice) for (patient, column), dice in np.ndenumerate(DICE)]
    expected = AnovaRM(pd.DataFrame(rows, columns=["p", "g", "dice"]), "dice", "p", ["g"]).fit().anova_table
    result, _ = compare_groups({str(column): group(range(16), column) for column in range(3)})
    assert (result.statistic, result.p_value) == pytest.approx(tuple(expected.iloc[0][["F Value", "Pr > F"]]))


def test_before_and_after_are_compared_within_patients_and_the_healthy_between_them():
    groups = {"before": group(range(8), 0), "after": group(range(8), 1), "healthy": group(range(8, 16), 0)}
    before, after, healthy = (list(values.values()) for values in groups.values())
    result, (paired, apart, _) = compare_groups(groups)
    assert max(result.p_value, paired.p_value) < 0.05 < stats.tukey_hsd(before, after, healthy).pvalue[0, 1]
    assert apart.upper - apart.lower > 5 * (paired.upper - paired.lower)


def test_values_that_never_vary_have_no_test():
    assert compare_groups({name: {1: 0.5, 2: 0.9} for name in "abc"})[0].p_value is None
