"""The tables of several models' scores on a cohort. In every mean and test, a patient counts once."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import combinations

from ..metrics import agreement
from ..metrics.curves import Curves, pooled
from ..metrics.repeated import compare_groups
from ..metrics.scores import ALL, METRIC_COLUMNS
from .scoring import CaseScore

MEAN = "mean"
CURVE_SCORES = ("average_precision", "auc", "youden_dice", "youden_threshold", "threshold_averaged_iou")
_METRICS = METRIC_COLUMNS[1 : METRIC_COLUMNS.index("predicted_volume_mm3")]
_UNSCORED = ("missed", "invented", "absent")

Row = dict[str, object]


@dataclass(frozen=True)
class Scored:
    """A model's score on a case. `patient` may derive from a header, and is never written."""

    model: str
    case: str
    patient: Hashable = field(repr=False)
    group: str
    score: CaseScore

    @property
    def keys(self) -> Row:
        """What its rows begin with."""
        return {"model": self.model, "case": self.case, "group": self.group}


def _split(scored: Iterable[Scored], attribute: str) -> dict[str, list[Scored]]:
    parts: dict[str, list[Scored]] = {}
    for one in scored:
        parts.setdefault(getattr(one, attribute), []).append(one)
    return parts


def subsets(scored: Sequence[Scored]) -> Iterator[tuple[Row, list[Scored]]]:
    """Each model's cases all together, under an empty group, and then in each group."""
    for model, own in _split(scored, "model").items():
        for group, part in _groups(own):
            yield {"model": model, "group": group}, part


def _groups(scored: list[Scored]) -> list[tuple[str, list[Scored]]]:
    return [("", scored), *((group, part) for group, part in _split(scored, "group").items() if group)]


def metric_rows(scored: Sequence[Scored]) -> list[Row]:
    """A row for each model, case and region."""
    return [one.keys | vars(row) for one in scored for row in one.score.comparison.rows]


def case_rows(scored: Sequence[Scored]) -> list[Row]:
    """A row for each model and case. Patients are numbered in the order in which they occur."""
    numbers = {patient: n for n, patient in enumerate(dict.fromkeys(one.patient for one in scored), start=1)}
    return [
        one.keys
        | {"patient": numbers[one.patient], "mean_dice": one.score.comparison.mean_dice}
        | {"overall_dice": one.score.comparison.overall.dice}
        | {name: getattr(one.score.curves, name) for name in CURVE_SCORES}
        | {"refusal": one.score.refusal}
        for one in scored
    ]


def summary_rows(scored: Sequence[Scored]) -> list[Row]:
    """A row for each model, group, region and metric: its mean with the 95% interval."""
    vessels = dict.fromkeys(row.vessel for one in scored for row in one.score.comparison.regions)
    rows = []
    for keys, part in subsets(scored):
        for vessel in (*vessels, ALL):
            found = [(one.patient, one.score.comparison.get(vessel)) for one in part]
            statuses = Counter[str](scores.status if scores else "absent" for _, scores in found)
            counts = {status: statuses[status] for status in _UNSCORED}
            for metric in _METRICS:
                values = [(patient, getattr(scores, metric, None)) for patient, scores in found]
                rows.append(keys | _estimate(vessel, metric, values) | counts)
        rows += [
            keys | _estimate(ALL, name, [(one.patient, getattr(one.score.curves, name)) for one in part])
            for name in CURVE_SCORES
        ]
        rows.append(keys | _estimate(MEAN, "dice", _dice(part).items()))
    return rows


def _estimate(vessel: str, metric: str, values: Iterable[tuple[Hashable, float | None]]) -> Row:
    return {"vessel": vessel, "metric": metric, **asdict(agreement.bootstrap_by_patient(values))}


def _dice(scored: Iterable[Scored]) -> dict[Hashable, float]:
    return agreement.patient_means((one.patient, one.score.comparison.mean_dice) for one in scored)


def significance_rows(scored: Sequence[Scored]) -> list[Row]:
    """Tests of the patients' mean Dice: between the models, and between the groups for each model."""
    by_model = _split(scored, "model")
    rows = _tests({model: _dice(own) for model, own in by_model.items()}, "models")
    for model, own in by_model.items():
        rows += _tests({group: _dice(part) for group, part in _groups(own)[1:]}, f"groups, by {model}")
    return rows


def _tests(samples: Mapping[str, Mapping[Hashable, float]], between: str) -> list[Row]:
    samples = {name: values for name, values in samples.items() if len(values) > 1}
    rows = [
        {"first": first, "second": second, **test}
        for first, second in combinations(samples, 2)
        if (test := _two_sample_test(samples[first], samples[second]))
    ]
    if len(samples) > 2:
        result, pairs = compare_groups(samples)
        if result.p_value is not None:
            rows.append({"test": "ANOVA", **asdict(result)})
            rows += [{"test": "Tukey's HSD", **asdict(pair)} for pair in pairs]
    return [{"between": between} | row for row in rows]


def _two_sample_test(first: Mapping[Hashable, float], second: Mapping[Hashable, float]) -> Row | None:
    """Paired over the patients that both have, or else for independent samples."""
    shared = [patient for patient in first if patient in second]
    if not shared:
        ones, others = list(first.values()), list(second.values())
        difference = sum(ones) / len(ones) - sum(others) / len(others)
        return {"test": "rank-sum", "difference": difference, **asdict(agreement.rank_sum(ones, others))}
    if len(shared) < 2:
        return None
    change = agreement.bootstrap_by_patient((patient, first[patient] - second[patient]) for patient in shared)
    result = agreement.paired_t([first[p] for p in shared], [second[p] for p in shared])
    interval = {"difference": change.mean, "lower": change.lower, "upper": change.upper}
    return {"test": "paired t", **interval, **asdict(result)}


def flow_pairs(scored: Iterable[Scored], vessel: str) -> tuple[list[float], list[float]]:
    """Each patient's mean flow in a vessel, in the model's regions and in the reference's."""
    pairs = [(one.patient, pair) for one in scored if (pair := one.score.flows_ml_min.get(vessel))]
    ours, theirs = (
        agreement.patient_means((patient, pair[side]) for patient, pair in pairs) for side in (0, 1)
    )
    return list(ours.values()), list(theirs.values())


def agreement_rows(scored: Sequence[Scored]) -> list[Row]:
    """Bland and Altman's figures of the flow, for each model, group and vessel that two patients have."""
    vessels = dict.fromkeys(vessel for one in scored for vessel in one.score.flows_ml_min)
    rows = []
    for keys, part in subsets(scored):
        for vessel in vessels:
            ours, theirs = flow_pairs(part, vessel)
            if len(ours) > 1:
                limits = agreement.bland_altman(ours, theirs)
                figures = {
                    "bias_ml_min": limits.bias,
                    "lower_limit_ml_min": limits.lower_limit,
                    "upper_limit_ml_min": limits.upper_limit,
                    "p_value": agreement.paired_t(ours, theirs).p_value,
                }
                rows.append(keys | {"vessel": vessel, "patients": len(ours)} | figures)
    return rows


def curves_by_model(scored: Sequence[Scored]) -> dict[str, Curves]:
    """Of all cases' voxels taken together."""
    return {model: pooled(one.score.curves for one in own) for model, own in _split(scored, "model").items()}
