"""Cerebrovascular reserve: how far flow rises after acetazolamide."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ...core.errors import InputError
from ...core.findings import Finding
from ...core.phase_contrast import UNDATED
from . import belonging
from .result import FlowResult
from .totals import CEREBRAL, TOTAL_ROW

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class VesselReserve:
    """A vessel's flow in both scans, the method of both, and 100 x (after - before) / before.

    That is None where a flow is missing, the first cannot be told from zero, or they are of two vessels.
    """

    name: str
    before_ml_min: float | None
    after_ml_min: float | None
    reserve_percent: float | None
    method: str | None


@dataclass(frozen=True)
class Reserve:
    """The reserve of each vessel and in total.

    Attributes:
        vessels: Those of either scan.
        total: That of total cerebral blood flow, or None unless a vessel is an artery of the neck.
        interval_min: The time between the scans, or None where the files do not say.
        findings: Each scan's, and those on the pair.
    """

    vessels: tuple[VesselReserve, ...]
    total: VesselReserve | None
    interval_min: float | None
    findings: tuple[Finding, ...]

    def to_dataframe(self) -> "pd.DataFrame":
        """The rows of reserve.csv."""
        from .tables import reserve_table

        return reserve_table(self).to_dataframe()


def measure_reserve(before: FlowResult, after: FlowResult, *, check: bool = True) -> Reserve:
    """Compare the flows by name. With `check`, scans of two patients or in the wrong order are refused."""
    belonging.check_different_scans([before, after])
    if not set(before.rois.names.values()) & set(after.rois.names.values()):
        raise InputError("The two scans have no vessel in common. Give the regions the same names in both.")
    interval_min = _interval_min(before, after)
    findings = [*belonging.check_same_patient([before, after]), *_check_order(interval_min)] if check else []
    findings += belonging.check_same_vessels([before, after])
    (before, after), method_findings = belonging.by_one_method([before, after])
    findings += [*method_findings, *belonging.opposed_signs([before, after])]
    for when, result in (("Before", before), ("After", after)):
        findings += (replace(finding, message=f"{when}: {finding.message}") for finding in result.findings)
    unpaired = belonging.on_different_vessels(findings)
    near_zero = {v.name for v in before.vessels if abs(v.flow_ml_min or 0) <= (v.uncertainty_ml_min or 0)}
    first, second = before.flows_ml_min, after.flows_ml_min
    methods = belonging.methods_of([before, after])
    vessels = tuple(
        _change(name, first.get(name), second.get(name), method, is_valid=name not in unpaired | near_zero)
        for name, method in methods.items()
    )
    total = _change(
        TOTAL_ROW,
        before.total_cbf_ml_min,
        after.total_cbf_ml_min,
        next(filter(None, map(methods.get, CEREBRAL)), None),
        is_valid=unpaired.isdisjoint(CEREBRAL),
    )
    return Reserve(vessels, total if before.totals or after.totals else None, interval_min, tuple(findings))


def _change(
    name: str, before: float | None, after: float | None, method: str | None, *, is_valid: bool
) -> VesselReserve:
    percent = 100 * (after - before) / before if is_valid and before and after is not None else None
    return VesselReserve(name, before, after, percent, method)


def _interval_min(before: FlowResult, after: FlowResult) -> float | None:
    start, end = before.origin.acquired, after.origin.acquired
    if start is None or end is None or start == end or (start.date() == UNDATED) != (end.date() == UNDATED):
        return None
    return (end - start).total_seconds() / 60


def _check_order(interval_min: float | None) -> list[Finding]:
    if interval_min is None:
        return [Finding("order_unchecked", "The files do not say which scan came first. Check it yourself.")]
    if interval_min < 0:
        raise InputError(
            f"The scan given as after was made {-interval_min:.0f} minutes earlier than the one given as "
            f"before. Swap them, {belonging.OVERRULE}"
        )
    return []
