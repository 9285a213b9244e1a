"""The charts of a model's scores."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np

from ..metrics.agreement import BlandAltman
from ..metrics.curves import Curves
from .charts import Chart, Line

COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_STEPS = 300


def _thinned(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Only the points that move the curve by a visible step."""
    cells = np.round(np.array([x, y]) * _STEPS)
    keep = np.concatenate([[True], np.diff(cells).any(axis=0)])
    return x[keep], y[keep]


def precision_recall_chart(curves: Mapping[str, Curves], caption: str = "") -> Chart:
    """A curve for each name."""
    lines = [
        Line(name, color, *_thinned(one.recall, one.precision))
        for (name, one), color in zip(curves.items(), cycle(COLORS))
    ]
    return Chart(caption, "Recall", "Precision", lines)


def roc_chart(curves: Mapping[str, Curves], caption: str = "") -> Chart:
    """A curve for each name."""
    lines = [
        Line(name, color, *_thinned(np.append(0, one.false_positive_rate), np.append(0, one.recall)))
        for (name, one), color in zip(curves.items(), cycle(COLORS))
    ]
    return Chart(caption, "False positive rate", "True positive rate", lines)


def bland_altman_chart(limits: BlandAltman, caption: str, unit: str = "mL/min") -> Chart:
    """The pairs as dots, with the bias and the limits of agreement."""
    ends = (0, float(limits.means.max()))
    levels = [
        Line("", "#535c66", ends, (level, level), dashed=True)
        for level in (limits.lower_limit, limits.bias, limits.upper_limit)
    ]
    dots = Line("", COLORS[0], limits.means, limits.differences, as_dots=True)
    return Chart(caption, f"Mean of both ({unit})", f"Difference ({unit})", [*levels, dots])
