"""Summaries and tests of rows that have a ``patient``. Each patient counts once in all of them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from ...metrics.agreement import anova, bootstrap_by_patient, patient_means, tukey_hsd

Row = dict[str, Any]
FEWEST_PATIENTS = 2


def grouped(rows: Iterable[Row], key: str) -> dict[str, list[Row]]:
    """The rows by their value of `key`, in the order in which the values first occur."""
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return dict(groups)


def by_patient(rows: Iterable[Row], metric: str) -> dict[Hashable, float]:
    """Each patient's mean."""
    return patient_means((row["patient"], row[metric]) for row in rows)


def summary(rows: Sequence[Row], metrics: Iterable[str]) -> Row:
    """Each metric's mean, with its 95% bootstrap interval as ``_lower`` and ``_upper``."""
    result: Row = {"patients": len({row["patient"] for row in rows})}
    for metric in metrics:
        estimate = bootstrap_by_patient((row["patient"], row[metric]) for row in rows)
        result |= {
            metric: estimate.mean,
            f"{metric}_lower": estimate.lower,
            f"{metric}_upper": estimate.upper,
        }
    return result


def variance_tables(rows: Sequence[Row], factor: str, metrics: Iterable[str]) -> dict[str, list[Row]]:
    """The tables ``anova`` and ``tukey``, across the values of `factor`. What cannot be tested is empty."""
    tables: dict[str, list[Row]] = {"anova": [], "tukey": []}
    for metric in metrics:
        samples = {
            name: list(by_patient(own, metric).values()) for name, own in grouped(rows, factor).items()
        }
        if _can_be_tested(samples):
            result = anova(samples)
            tables["anova"].append({"metric": metric, "f": result.statistic, "p_value": result.p_value})
            tables["tukey"] += [{"metric": metric, **asdict(pair)} for pair in tukey_hsd(samples)]
        else:
            tables["anova"].append({"metric": metric, "f": None, "p_value": None})
    return tables


def _can_be_tested(samples: Mapping[str, list[float]]) -> bool:
    return (
        len(samples) > 1
        and all(len(values) >= FEWEST_PATIENTS for values in samples.values())
        and any(np.ptp(values) for values in samples.values())
    )
