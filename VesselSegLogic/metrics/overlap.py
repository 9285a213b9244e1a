"""Metrics that count voxels."""

from dataclasses import dataclass


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


@dataclass(frozen=True)
class Overlap:
    """The voxels of a prediction P, of its reference R, and of both. A ratio of nothing is None.

    Example:
        >>> Overlap(predicted=30, reference=10, shared=10).dice
        0.5
    """

    predicted: int
    reference: int
    shared: int

    @property
    def dice(self) -> float | None:
        """2 |P and R| / (|P| + |R|), which is also F1."""
        return _ratio(2 * self.shared, self.predicted + self.reference)

    @property
    def iou(self) -> float | None:
        """|P and R| / |P or R|."""
        return _ratio(self.shared, self.predicted + self.reference - self.shared)

    @property
    def precision(self) -> float | None:
        """|P and R| / |P|."""
        return _ratio(self.shared, self.predicted)

    @property
    def recall(self) -> float | None:
        """|P and R| / |R|."""
        return _ratio(self.shared, self.reference)

    @property
    def volume_difference_percent(self) -> float | None:
        """100 (|P| - |R|) / |R|, so positive where the prediction is too large."""
        return _ratio(100 * (self.predicted - self.reference), self.reference)
