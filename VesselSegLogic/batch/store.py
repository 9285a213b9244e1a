"""A batch's output folder, and what it remembers from one run to the next.

cases/KEY/      a case's results; its outcome.json is written last, and only that marks it as finished
reserve/KEY/    the same for a pair of cases, under the key of the later one
corrections/    users' segmentations, each named for its case and for the scan that it was drawn on
.batch/         the plan of the latest run, and what is known of the input files
"""

import hashlib
import json
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..findings import Finding
from ..io.file_names import with_companions
from ..io.output import RESULT_FILE, SEGMENTATION_FILE, staged_output
from ..report.page import REPORT_FILE
from ..version import __version__
from .case import BatchCase, BatchSettings, Plan

FORMAT_VERSION = 1
STATE_FOLDER = ".batch"
TABLE_FILE = "cohort.csv"
SUMMARY_FILES = (TABLE_FILE, REPORT_FILE, RESULT_FILE)
RESULT_FOLDERS = _CASES, _RESERVE, _CORRECTIONS = "cases", "reserve", "corrections"
_OUTCOME_FILE = "outcome.json"


def digest_of(value: object) -> str:
    """A digest of plain values and paths."""
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()


def content_digest(paths: Iterable[Path]) -> str:
    """A digest of the files' bytes, whatever their names and order."""

    def one(path: Path) -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    return digest_of(sorted(map(one, paths)))[:16]


def stamps_of(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    """The name, size and time of the files that exist, their sidecars included."""
    files = [file for path in paths for file in with_companions(path) if file.exists()]
    return [(file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in files]


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """How a case or a pair ended.

    Attributes:
        error: Why it failed, or empty.
        fingerprint: Of the inputs and settings that it was made with.
        scan_digest: Of the scan's images, which a correction is tied to.
        segmentation_digest: Of the segmentation as it was written, so that an edit is noticed.
        review: Empty, ``accepted`` or ``corrected``.
        values: Its cells of cohort.csv.
        files: The names of its results.
    """

    error: str = ""
    fingerprint: str = ""
    scan_digest: str = ""
    segmentation_digest: str = ""
    review: str = ""
    values: Mapping[str, Any] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    files: tuple[str, ...] = ()


def read_outcome(folder: Path) -> Outcome | None:
    """None where the work is unfinished."""
    if (fields := _read_json(folder / _OUTCOME_FILE)) is None:
        return None
    findings = tuple(Finding(**finding) for finding in fields.pop("findings"))
    return Outcome(findings=findings, files=tuple(fields.pop("files")), **fields)


def write_outcome(folder: Path, outcome: Outcome) -> None:
    """Mark the work as finished."""
    _write_json(folder / _OUTCOME_FILE, asdict(outcome))


def retire(folder: Path) -> None:
    """Remove the results of an earlier run, so that they cannot pass for current. Other files stay."""
    outcome = read_outcome(folder)
    for name in (RESULT_FILE, _OUTCOME_FILE, *(outcome.files if outcome else ())):
        (folder / name).unlink(missing_ok=True)


def remove_stages(folder: Path) -> None:
    """Remove what a killed run had begun to write."""
    for stage in folder.glob(".vesselseg-*"):
        shutil.rmtree(stage, ignore_errors=True)


@dataclass(frozen=True)
class Store:
    """The output folder, as an absolute path."""

    folder: Path

    def case_folder(self, case: BatchCase) -> Path:
        """Where its results are."""
        return self.folder / _CASES / case.key

    def reserve_folder(self, after: BatchCase) -> Path:
        """Where the results of its pair are."""
        return self.folder / _RESERVE / after.key

    def correction(self, case: BatchCase, scan_digest: str) -> Path:
        """Where the correction belongs that was drawn on the scan with this digest."""
        return self.folder / _CORRECTIONS / f"{case.key}.{scan_digest}.seg.nrrd"

    def corrections(self, case: BatchCase) -> list[Path]:
        """Its corrections, for any state of its scan."""
        return sorted((self.folder / _CORRECTIONS).glob(f"{case.key}.*.seg.nrrd"))

    def keep_correction(self, case: BatchCase, scan_digest: str, segmentation: Path) -> None:
        """Copy a segmentation to where no run overwrites it."""
        target = self.correction(case, scan_digest)
        with staged_output(target.parent) as stage:
            shutil.copyfile(segmentation, stage / target.name)

    def keep_edit(self, case: BatchCase) -> None:
        """Take a segmentation that the user has saved over the case's own as a correction."""
        outcome, path = read_outcome(self.case_folder(case)), self.case_folder(case) / SEGMENTATION_FILE
        if outcome and outcome.segmentation_digest and path.is_file():
            kept = self.correction(case, outcome.scan_digest)
            known = (outcome.segmentation_digest, kept.is_file() and content_digest([kept]))
            if content_digest([path]) not in known:
                self.keep_correction(case, outcome.scan_digest, path)

    def read_plan(self) -> Plan:
        """That of the latest run."""
        if (fields := _read_json(self.folder / STATE_FOLDER / "plan.json")) is None:
            raise InputError(f"{self.folder} holds no cohort. Give the output folder of a batch.")
        labels = fields["settings"]["labels"]
        settings = fields["settings"] | {
            "labels": labels and {int(value): name for value, name in labels.items()}
        }
        cases = (
            case | {"scan": tuple(map(Path, case["scan"])), "rois": case["rois"] and Path(case["rois"])}
            for case in fields["cases"]
        )
        return Plan(
            BatchSettings(**settings), tuple(BatchCase(**case) for case in cases), tuple(fields["skipped"])
        )

    def write_plan(self, plan: Plan) -> None:
        """Record it for the review."""
        cases = [vars(case) for case in plan.cases]
        content = {"settings": vars(plan.settings), "cases": cases, "skipped": plan.skipped}
        _write_json(self.folder / STATE_FOLDER / "plan.json", content)

    def read_index(self) -> dict[str, Any]:
        """What this version has found in input files, by a digest of their stamps."""
        return (_read_json(self.folder / STATE_FOLDER / "index.json") or {}).get(__version__, {})

    def write_index(self, answers: Mapping[str, Any]) -> None:
        """Keep it for the next run."""
        _write_json(self.folder / STATE_FOLDER / "index.json", {__version__: answers})


def _read_json(path: Path) -> dict[str, Any] | None:
    try:
        fields = json.loads(path.read_bytes())
        version = fields.pop("format_version")
    except (OSError, ValueError, KeyError, AttributeError, TypeError):
        return None
    if version != FORMAT_VERSION:
        raise InputError(f"{path} was written by a later VesselSeg. Update, or choose another output folder.")
    return fields


def _write_json(path: Path, fields: Mapping[str, Any]) -> None:
    with staged_output(path.parent) as stage:
        text = json.dumps({"format_version": FORMAT_VERSION, **fields}, default=str)
        (stage / path.name).write_text(text, encoding="utf-8")
