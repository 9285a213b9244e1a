"""The state of a batch's cases, as read from its output folder."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.arteries import ARTERIES, UNNAMED
from ..core.findings import Finding
from ..io.case_list import AFTER, BEFORE
from ..report.page import REPORT_FILE
from .case import BatchCase, Plan
from .store import Outcome, Store, read_outcome

if TYPE_CHECKING:
    import pandas as pd

OK, FAILED = "ok", "failed"
_FIRST_COLUMNS = ("case", "status", "message")
_LAST_COLUMNS = (
    "job",
    "series",
    "patient",
    "group",
    "timepoint",
    "review",
    "findings",
    "folder",
    "passed_over",
)
_NO_DOUBTS = ("series_chosen", "cpu_fallback", "lumen_scope", "communicating_arteries")
_UNFINISHED = Outcome(error="The batch was stopped before this case was done. Run it again to resume.")
_UNPAIRED = Finding(
    "unpaired",
    "There is no reserve, because this patient has not exactly one phase-contrast scan listed as before. "
    "Check the list's columns patient and timepoint, and choose among acquisitions in a column series.",
)


@dataclass(frozen=True, kw_only=True)
class CaseRecord:
    """One case and how it ended.

    Attributes:
        case: Its name.
        status: ``ok`` or ``failed``.
        message: Why it failed, or empty.
        folder: Holds its results, such as arteries.seg.nrrd and report.html.
        reserve_folder: Holds the reserve, if it is the later scan of a pair.
        review: Empty, ``accepted`` or ``corrected``.
        values: Its measurements, by column.
        source: Its files, its job, and what the list says of it.
    """

    case: str
    status: str
    message: str
    folder: Path
    reserve_folder: Path | None
    review: str
    findings: tuple[Finding, ...]
    values: Mapping[str, Any]
    source: BatchCase

    @property
    def doubts(self) -> int:
        """The number of findings on its quality, without those on unnamed arteries, which most CTAs have."""
        return sum(f.vessel != UNNAMED.name and f.code not in _NO_DOUBTS for f in self.findings)

    @property
    def occluded(self) -> list[str]:
        """The arteries that count as zero in its totals."""
        return [str(finding.vessel) for finding in self.findings if finding.code == "occlusion_confirmed"]

    @property
    def is_doubtful(self) -> bool:
        """Whether it has doubts and nobody has reviewed it."""
        return bool(self.doubts) and not self.review


@dataclass(frozen=True)
class Cohort:
    """A batch's results.

    Attributes:
        folder: The output folder.
        records: In the order of the list, or of the files.
        skipped: The files and folders that hold no case.
        unmatched_corrections: The files in ``corrections`` whose images no case has.
    """

    folder: Path
    records: tuple[CaseRecord, ...]
    skipped: tuple[str, ...]
    unmatched_corrections: tuple[str, ...] = ()

    @property
    def cases(self) -> list[CaseRecord]:
        """In the order of review: failed, then the most findings, and those that are reviewed last."""
        return sorted(self.records, key=lambda r: (r.status == OK, bool(r.review), -r.doubts))

    @property
    def failed(self) -> list[CaseRecord]:
        """Those without results."""
        return [record for record in self.records if record.status == FAILED]

    @property
    def page(self) -> Path:
        """The cohort's page."""
        return self.folder / REPORT_FILE

    @property
    def columns(self) -> tuple[str, ...]:
        """Those of cohort.csv: what concerns a whole scan comes before the arteries, each in its place."""
        names = [artery.name for artery in ARTERIES]
        found = dict.fromkeys(column for record in self.records for column in record.values)
        places = {column: names.index(name) for column in found if (name := column.split("_")[0]) in names}
        return (*_FIRST_COLUMNS, *sorted(found, key=lambda column: places.get(column, -1)), *_LAST_COLUMNS)

    @property
    def rows(self) -> list[dict[str, Any]]:
        """Those of cohort.csv, with None for what was not measured."""
        empty = dict.fromkeys(self.columns)
        return [empty | self._row(record) for record in self.records]

    def to_dataframe(self) -> "pd.DataFrame":
        """cohort.csv as a pandas DataFrame. The panel shows `rows`, because Slicer lacks pandas."""
        import pandas as pd

        return pd.DataFrame(self.rows, columns=list(self.columns))

    def _row(self, record: CaseRecord) -> dict[str, Any]:
        source = record.source
        return {
            **record.values,
            "case": record.case,
            "status": record.status,
            "message": record.message,
            "job": source.job,
            "series": source.series_number,
            "patient": source.patient,
            "group": source.group,
            "timepoint": source.timepoint,
            "review": record.review,
            "findings": " ".join(dict.fromkeys(finding.code for finding in record.findings)),
            "folder": record.folder.relative_to(self.folder).as_posix() if record.status == OK else "",
            "passed_over": source.passed_over,
        }


def read_cohort(output: str | PathLike[str]) -> Cohort:
    """The cohort in a batch's output folder, also while it runs or after it was stopped."""
    store = Store(Path(output).resolve())
    return cohort_of(store.read_plan(), store)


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


def cohort_of(plan: Plan, store: Store) -> Cohort:
    """Join the plan with the outcomes on disk."""
    paired = {after.key for _, after in find_pairs(plan.cases)}
    records = tuple(_record(case, store, is_paired=case.key in paired) for case in plan.cases)
    return Cohort(store.folder, records, plan.skipped, plan.unmatched_corrections)


def _record(case: BatchCase, store: Store, *, is_paired: bool) -> CaseRecord:
    folder = store.case_folder(case)
    outcome = Outcome(error=case.refusal) if case.refusal else read_outcome(folder) or _UNFINISHED
    values, findings, reserve_folder = dict(outcome.values), outcome.findings, None
    if case.timepoint == AFTER and case.job == "flow" and not outcome.error:
        reserve = read_outcome(store.reserve_folder(case)) or _UNFINISHED
        if not is_paired:
            findings += (_UNPAIRED,)
        elif reserve.error:
            findings += (Finding("reserve_failed", f"There is no reserve. {reserve.error}"),)
        else:
            values |= reserve.values
            findings, reserve_folder = findings + reserve.findings, store.reserve_folder(case)
    return CaseRecord(
        case=case.name,
        status=FAILED if outcome.error else OK,
        message=outcome.error,
        folder=folder,
        reserve_folder=reserve_folder,
        review=outcome.review,
        findings=findings,
        values=values,
        source=case,
    )
