"""Whether several results are of one patient, and of different scans."""

from collections.abc import Sequence
from itertools import combinations

from ..errors import InputError
from ..findings import Finding
from .result import FlowResult

OVERRULE = "or turn the check off (--no-check) if anonymising has changed the files."


def check_same_patient(results: Sequence[FlowResult]) -> list[Finding]:
    """Refuse scans of different patients, and report where the files do not say."""
    patients = {result.origin.patient_key for result in results}
    studies = {result.origin.study_key for result in results}
    if len(patients - {None}) > 1:
        raise InputError(f"The scans are of different patients. Give scans of one patient, {OVERRULE}")
    if None not in patients or (None not in studies and len(studies) == 1):
        return []
    return [Finding("patient_unchecked", "The files do not say whose scans these are. Check it yourself.")]


def check_different_scans(results: Sequence[FlowResult]) -> None:
    """Refuse one measurement given twice, which would pass for perfect agreement."""
    if any(first.vessels == second.vessels for first, second in combinations(results, 2)):
        raise InputError("The same scan is given twice. Give different scans, or choose them with --series.")
