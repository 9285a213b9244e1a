"""A batch's output folder, and what it remembers from one run to the next.

cases/KEY/      a case's results; its outcome.json is written last, and only that marks it as finished
reserve/KEY/    the same for a pair of cases, under the key of the later one
corrections/    users' segmentations and readings, each named for its case and for its images
unlisted/       the folders of cases and pairs that the latest run did not have
.batch/         the plan of the latest run, and what is known of the input files
"""

import json
import re
import shutil
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from ..core.errors import InputError
from ..core.findings import Finding
from ..cta.options import CtaOptions
from ..cta.reading.reading import READING_FILE, Reading, write_reading
from ..flow.options import FlowOptions
from ..io.digests import as_json, content_digest
from ..io.output import RESULT_FILE, SEGMENTATION_FILE, staged_output
from ..io.result_folder import files_of_run, is_edited
from ..report.page import REPORT_FILE
from ..version import __version__
from .case import BatchCase, BatchSettings, Plan
from .corrections import with_occlusions_of

FORMAT_VERSION = 2
STATE_FOLDER = ".batch"
TABLE_FILE = "cohort.csv"
SUMMARY_FILES = (TABLE_FILE, REPORT_FILE, RESULT_FILE)
RESULT_FOLDERS = _CASES, _RESERVE, _CORRECTIONS, _UNLISTED = "cases", "reserve", "corrections", "unlisted"
_OUTCOME_FILE = "outcome.json"
_PLAN_FILE, _INDEX_FILE = Path(STATE_FOLDER, "plan.json"), Path(STATE_FOLDER, "index.json")

_CORRECTION_NAME = re.compile(r"([^.]+)\.([0-9a-f]{16})\.")

Record = TypeVar("Record")
Filing = tuple[str, str]
"""A case's key, and the digest of the images that were reviewed."""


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
    """None where the work is unfinished, or its record is damaged."""
    return _read_json(folder / _OUTCOME_FILE, _outcome)


def _outcome(fields: dict[str, Any]) -> Outcome:
    findings = tuple(Finding(**finding) for finding in fields.pop("findings"))
    return Outcome(
        findings=findings, files=tuple(fields.pop("files")), values=dict(fields.pop("values")), **fields
    )


def write_outcome(folder: Path, outcome: Outcome) -> None:
    """Mark the work as finished."""
    _write_json(folder / _OUTCOME_FILE, asdict(outcome))


def retire(folder: Path) -> None:
    """Remove the results of an earlier run, so that they cannot pass for current. Other files stay.

    So does an edited one, under another name. The case's own segmentation is for `Store.keep_edit`.
    """
    # Without an outcome, result.json must stay: it shows the next run that the files there are ours.
    if (outcome := read_outcome(folder)) is None:
        return
    files = dict.fromkeys((*files_of_run(folder / RESULT_FILE), *map(folder.joinpath, outcome.files)))
    for path in [path for path in files if path.is_file() and is_edited(path)]:
        if path != folder / SEGMENTATION_FILE:
            path.rename(_unused(path.with_name(f"edited-{path.name}")))
    for path in (folder / _OUTCOME_FILE, *files):
        path.unlink(missing_ok=True)


def _unused(path: Path) -> Path:
    others = (path.with_name(f"{number}-{path.name}") for number in count(2))
    return next(other for other in others if not other.exists()) if path.exists() else path


def _move(source: Path, target: Path) -> None:
    if source.exists() and not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        source.rename(target)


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

    def reading(self, case: BatchCase, scan_digest: str) -> Path:
        """Where the reader's edits of a CTA's findings belong."""
        return self.folder / _CORRECTIONS / f"{case.key}.{scan_digest}.{READING_FILE}"

    def corrections(self, case: BatchCase) -> list[Path]:
        """The files of its corrections, for any state of its scan."""
        return sorted((self.folder / _CORRECTIONS).glob(f"{case.key}.*"))

    def filed_corrections(self) -> dict[Filing, list[Path]]:
        """The files of every correction. One that a user has named otherwise matches no case."""
        found: dict[Filing, list[Path]] = {}
        for path in filter(Path.is_file, (self.folder / _CORRECTIONS).glob("[!.]*")):
            match = _CORRECTION_NAME.match(path.name)
            found.setdefault((match[1], match[2]) if match else ("", ""), []).append(path)
        return found

    def reviewed(self) -> list[Filing]:
        """The cases' folders that hold a review."""
        outcomes = {folder.name: read_outcome(folder) for folder in (self.folder / _CASES).glob("*")}
        return [(key, outcome.scan_digest) for key, outcome in outcomes.items() if outcome and outcome.review]

    def move_correction(self, old: Filing, new: Filing) -> None:
        """Rename a correction's files, if it has any."""
        for path in list((self.folder / _CORRECTIONS).glob(f"{'.'.join(old)}.*")):
            path.replace(path.with_name(".".join(new) + path.name.removeprefix(".".join(old))))

    def move_results(self, old_key: str, new_key: str) -> None:
        """Hand a case's folders to its new key, unless that has its own."""
        for kind in (_CASES, _RESERVE):
            _move(self.folder / kind / old_key, self.folder / kind / new_key)

    def bring_back(self) -> None:
        """Undo `set_aside`."""
        for folder in list((self.folder / _UNLISTED).glob("*/*")):
            _move(folder, self.folder / folder.parent.name / folder.name)

    def set_aside(self, *, cases: Collection[str], pairs: Collection[str]) -> None:
        """Move the folders of all but these keys to where they cannot pass for this run's."""
        for kind, keys in ((_CASES, cases), (_RESERVE, pairs)):
            for folder in list((self.folder / kind).glob("*")):
                if folder.name not in keys and (folder / _OUTCOME_FILE).is_file():
                    _move(folder, _unused(self.folder / _UNLISTED / kind / folder.name))

    def keep_correction(self, case: BatchCase, scan_digest: str, segmentation: Path) -> None:
        """Copy a segmentation to where no run overwrites it."""
        target = self.correction(case, scan_digest)
        with staged_output(target.parent) as stage:
            shutil.copyfile(segmentation, stage / target.name)

    def keep_reading(self, case: BatchCase, scan_digest: str, reading: Reading) -> None:
        """Write the reader's edits to where no run overwrites them."""
        target = self.reading(case, scan_digest)
        with staged_output(target.parent) as stage:
            write_reading(reading, stage / target.name)

    def keep_edit(self, case: BatchCase) -> None:
        """Take a segmentation that the user has saved over the case's own as a correction."""
        outcome, path = read_outcome(self.case_folder(case)), self.case_folder(case) / SEGMENTATION_FILE
        if outcome and outcome.segmentation_digest and path.is_file():
            digest = content_digest([path])
            if digest != outcome.segmentation_digest:
                kept = self.correction(case, outcome.scan_digest)
                with with_occlusions_of(kept, path) as correction:
                    self.keep_correction(case, outcome.scan_digest, correction)
                write_outcome(path.parent, replace(outcome, segmentation_digest=digest, fingerprint=""))

    def keep_edits(self) -> None:
        """`keep_edit` for every folder, since its case may have another key by now."""
        for folder in (self.folder / _CASES).glob("*"):
            self.keep_edit(BatchCase(name="", key=folder.name))

    def read_plan(self) -> Plan:
        """That of the latest run."""
        if (plan := _read_json(self.folder / _PLAN_FILE, _plan)) is None:
            raise InputError(f"{self.folder} holds no cohort. Give the output folder of a batch.")
        return plan

    def earlier_cases(self) -> tuple[BatchCase, ...]:
        """Those of the latest run, if there was one."""
        plan = _read_json(self.folder / _PLAN_FILE, _plan)
        return plan.cases if plan else ()

    def write_plan(self, plan: Plan) -> None:
        """Record it for the review."""
        _write_json(self.folder / _PLAN_FILE, asdict(plan))

    def read_index(self) -> dict[str, Any]:
        """What this version has found in input files, by a digest of their stamps."""
        return _read_json(self.folder / _INDEX_FILE, lambda fields: dict(fields[__version__])) or {}

    def write_index(self, answers: Mapping[str, Any]) -> None:
        """Keep it for the next run."""
        _write_json(self.folder / _INDEX_FILE, {__version__: answers})


def _plan(fields: dict[str, Any]) -> Plan:
    stored = fields["settings"]
    # Format version 1 had only the models and the device.
    cta, flow = (
        stored.get(job) or {"model": stored[f"{job}_model"], "device": stored["device"]}
        for job in ("cta", "flow")
    )
    settings = BatchSettings(
        cta=CtaOptions(**cta),
        flow=FlowOptions(**flow),
        venc_cm_s=stored["venc_cm_s"],
        labels=stored["labels"] and {int(value): name for value, name in stored["labels"].items()},
    )
    names = (tuple(fields.get(key, ())) for key in ("skipped", "unmatched_corrections"))
    return Plan(settings, tuple(map(_case, fields["cases"])), *names)


def _case(fields: dict[str, Any]) -> BatchCase:
    paths: dict[str, Any] = {
        "scan": tuple(map(Path, fields["scan"])),
        "rois": fields["rois"] and Path(fields["rois"]),
    }
    texts: dict[str, Any] = {
        name: str(fields[name]) for name in ("name", "key", "job", "patient", "timepoint")
    }
    lists: dict[str, Any] = {name: tuple(fields.get(name, ())) for name in ("occluded", "members")}
    return BatchCase(**fields | paths | texts | lists)


def _read_json(path: Path, build: Callable[[dict[str, Any]], Record]) -> Record | None:
    """None for a file that is absent or damaged."""
    try:
        fields = json.loads(path.read_bytes())
        if fields.pop("format_version") <= FORMAT_VERSION:
            return build(fields)
    except (OSError, ValueError, KeyError, AttributeError, TypeError):
        return None
    raise InputError(f"{path} was written by a later VesselSeg. Update, or choose another output folder.")


def _write_json(path: Path, fields: Mapping[str, Any]) -> None:
    with staged_output(path.parent) as stage:
        text = json.dumps({"format_version": FORMAT_VERSION, **fields}, default=as_json)
        (stage / path.name).write_text(text, encoding="utf-8")
