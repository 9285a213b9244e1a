"""The cases that a list pairs as before and after."""

from collections import defaultdict
from collections.abc import Iterable

from ..io.case_list import AFTER, BEFORE
from .case import BatchCase


def find_pairs(cases: Iterable[BatchCase]) -> list[tuple[BatchCase, BatchCase]]:
    """Each phase-contrast scan after, with the one before, for the patients who have exactly one before."""
    scans = defaultdict(list)
    for case in cases:
        if case.job == "flow" and case.patient:
            scans[case.patient, case.timepoint].append(case)
    return [
        (befores[0], after)
        for (patient, timepoint), befores in scans.items()
        if timepoint == BEFORE and len(befores) == 1
        for after in scans.get((patient, AFTER), ())
    ]
