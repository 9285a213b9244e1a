import numpy as np
import pytest
from statsmodels.stats.multicomp import pairwise_tukeyhsd
from statsmodels.stats.nonparametric import rank_compare_2indep
from statsmodels.stats.oneway import anova_oneway
from statsmodels.stats.weightstats import DescrStatsW

from VesselSegLogic import InputError
from VesselSegLogic.metrics import agreement


@pytest.fixture(params=range(3))
def groups(request):
    rng = np.random.default_rng(request.param)
    return {name: rng.normal(mean, 1, 12) for name, mean in (("a", 0), ("b", 0.5), ("c", 1.5))}


def test_bland_altman_and_the_paired_t_agree_with_statsmodels(groups):
    differences = DescrStatsW(groups["a"] - groups["b"], ddof=1)
    limits = agreement.bland_altman(groups["a"], groups["b"])
    assert (limits.lower_limit, limits.bias, limits.upper_limit) == pytest.approx(
        differences.mean + differences.std * np.array([-1.96, 0, 1.96])
    )
    result = agreement.paired_t(groups["a"], groups["b"])
    assert (result.statistic, result.p_value) == pytest.approx(differences.ttest_mean()[:2])


def test_anova_and_tukey_agree_with_statsmodels(groups):
    assert agreement.anova(groups).p_value == pytest.approx(
        anova_oneway(list(groups.values()), use_var="equal").pvalue
    )
    expected = pairwise_tukeyhsd(np.concatenate(list(groups.values())), np.repeat(list(groups), 12))
    pairs = agreement.tukey_hsd(groups)
    assert [(pair.first, pair.second) for pair in pairs] == [("a", "b"), ("a", "c"), ("b", "c")]
    assert [pair.p_value for pair in pairs] == pytest.approx(expected.pvalues, abs=1e-6)
    assert [-pair.difference for pair in pairs] == pytest.approx(expected.meandiffs)
    assert [-pair.upper for pair in pairs] == pytest.approx(expected.confint[:, 0], abs=1e-4)


def test_the_rank_sum_statistic_agrees_with_statsmodels(groups):
    superiority = rank_compare_2indep(groups["a"], groups["b"]).prob1
    assert agreement.rank_sum(groups["a"], groups["b"]).statistic == pytest.approx(superiority * 12 * 12)


def test_the_rank_sum_test_is_exact_for_small_groups():
    assert agreement.rank_sum([1, 2, 3], [4, 5, 6]).p_value == pytest.approx(2 / 20)


def test_a_patient_with_many_scans_counts_once():
    values = [("a", 1.0)] * 50 + [("b", 0.0), ("b", None), ("c", None)]
    assert agreement.bootstrap_by_patient(values) == agreement.Estimate(0.5, 0, 1, patients=2)


def test_the_bootstrap_interval_is_near_the_normal_one_and_repeats():
    values = np.random.default_rng(0).normal(0.8, 0.1, 200)
    estimate = agreement.bootstrap_by_patient(enumerate(values))
    assert (estimate.lower, estimate.upper) == pytest.approx(DescrStatsW(values).tconfint_mean(), abs=0.002)
    assert estimate == agreement.bootstrap_by_patient(enumerate(values))


def test_one_patient_gives_a_mean_without_an_interval():
    assert agreement.bootstrap_by_patient([("a", 0.7)]) == agreement.Estimate(0.7, None, None, patients=1)


def test_identical_measurements_have_no_p_value():
    assert agreement.paired_t([1, 2, 3], [1, 2, 3]) == agreement.Significance(None, None)


@pytest.mark.parametrize("second", [[1.0], [1.0, np.nan], [1.0, 2.0, 3.0]])
def test_measurements_that_do_not_pair_are_refused(second):
    with pytest.raises(InputError):
        agreement.bland_altman([1.0, 2.0], second)
