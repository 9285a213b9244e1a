"""Several scans of one patient as one result: repeats, or one slice for each artery."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from math import hypot
from statistics import fmean, stdev
from typing import TYPE_CHECKING

from ...core.errors import InputError
from ...core.findings import Finding
from . import belonging
from .result import FlowResult, Totals
from .totals import CEREBRAL, TOTAL_FINDING_CODES, sum_up, total_findings

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class RepeatedFlow:
    """A vessel's mean flow over the scans that have it, and their standard deviation if there are several.

    Both are None where no scan gave a flow, or the name lies on different vessels.
    """

    name: str
    flow_ml_min: float | None
    sd_ml_min: float | None
    scans: int
    method: str | None


@dataclass(frozen=True)
class CombinedFlow:
    """The mean flows of several scans, and the totals of those means.

    Attributes:
        vessels: In the order in which they first occur.
        totals: None unless a vessel is an artery of the neck.
        total_sd_ml_min: The spread of total cerebral blood flow, where all its arteries were repeated.
        findings: Each scan's, with its number, and those on the totals.
    """

    vessels: tuple[RepeatedFlow, ...]
    totals: Totals | None
    total_sd_ml_min: float | None
    findings: tuple[Finding, ...]

    def to_dataframe(self) -> "pd.DataFrame":
        """The rows of combined.csv."""
        from .tables import combined_table

        return combined_table(self).to_dataframe()


def combine_flows(
    results: Sequence[FlowResult],
    *,
    occluded: Collection[str] = (),
    brain_mass_g: float | None = None,
    check: bool = True,
) -> CombinedFlow:
    """Average each vessel, by name, over the scans that have it, and total the means.

    Args:
        results: Two or more, from `measure_flow`.
        occluded: Arteries that count as zero, beside those that the results already do.
        brain_mass_g: For the total in mL/100 g/min.
        check: Refuse scans of different patients.
    """
    if len(results) < 2:
        raise InputError("There is only one scan to combine. Give two or more.")
    belonging.check_different_scans(results)
    findings = belonging.check_same_patient(results) if check else []
    findings += belonging.check_same_vessels(results)
    results, method_findings = belonging.by_one_method(results)
    findings += [*method_findings, *belonging.opposed_signs(results)]
    for number, result in enumerate(results, start=1):
        own = (finding for finding in result.findings if finding.code not in TOTAL_FINDING_CODES)
        findings += (replace(finding, message=f"Scan {number}: {finding.message}") for finding in own)
    unpaired, vessels = belonging.on_different_vessels(findings), []
    for name, method in belonging.methods_of(results).items():
        repeats = [r.flows_ml_min[name] for r in results if name in r.flows_ml_min and name not in unpaired]
        mean = fmean(repeats) if repeats else None
        vessels.append(RepeatedFlow(name, mean, _spread(repeats), len(repeats), method))
    flows = {vessel.name: vessel.flow_ml_min for vessel in vessels}
    occluded = [*occluded, *(name for result in results if result.totals for name in result.totals.occluded)]
    totals = sum_up(flows, findings, occluded=occluded, brain_mass_g=brain_mass_g)
    if totals:
        findings += total_findings(flows, totals, occluded)
    has_total = totals is not None and totals.total_cbf_ml_min is not None
    return CombinedFlow(
        tuple(vessels), totals, _total_spread(results, vessels) if has_total else None, tuple(findings)
    )


def _spread(values: Sequence[float]) -> float | None:
    return stdev(values) if len(values) > 1 else None


def _total_spread(results: Sequence[FlowResult], vessels: Sequence[RepeatedFlow]) -> float | None:
    """The arteries of one slice rise and fall together, so whole totals are used where there are any."""
    totals = [result.total_cbf_ml_min for result in results if result.total_cbf_ml_min is not None]
    if len(totals) > 1:
        return _spread(totals)
    spreads = [vessel.sd_ml_min for vessel in vessels if vessel.name in CEREBRAL]
    return None if None in spreads else hypot(*filter(None, spreads))
