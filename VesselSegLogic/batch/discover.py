"""From a folder or a list to the cases of a batch."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..core.errors import InputError
from ..io.archives import is_archive
from ..io.case_list import ListedCase, read_case_list
from ..io.dicom.series import is_dicomdir
from ..io.digests import digest_of, stamps_of
from ..io.file_names import is_image_file
from ..io.spreadsheet import SPREADSHEET_SUFFIXES
from .case import BatchCase
from .identify import DicomIndex, index_dicom, scan_of
from .naming import made_unique, named_case, named_cases
from .pool import Pool, ReadingCall, Reply
from .scans import digests_of
from .sources import Source, find_sources, scan_folders
from .store import Store
from .zips import identify_any

_NOTHING_THERE = "It holds no CT angiogram and no phase-contrast MRI. Give DICOM, NIfTI, NRRD or PAR/REC."


def rows_of(source: Path) -> list[ListedCase]:
    """The rows of a list, or a folder or zip as one row without a name."""
    if source.is_dir() or is_archive(source):
        return [ListedCase(paths=(source,))]
    if source.suffix.lower() not in SPREADSHEET_SUFFIXES:
        raise InputError(
            f"{source} is not a folder, a zip, a .csv or an .xlsx file. Give the scans' folder or a list."
        )
    return [replace(row, paths=tuple(map(medium_of, row.paths))) for row in read_case_list(source)]


def medium_of(path: Path) -> Path:
    """The folder of a DICOMDIR, and any other path as it is."""
    return path.parent if is_dicomdir(path) else path


class FileIndex:
    """What the input files hold: from the child processes, or from an earlier run if they are unchanged."""

    def __init__(self, pool: Pool, store: Store) -> None:
        self._pool, self._store = pool, store
        self._earlier, self._answers = store.read_index(), dict[str, object]()

    def ask(self, function: Callable[..., object], questions: Sequence[tuple]) -> list[Reply]:
        """The first argument of each question is its files."""
        keys = [digest_of([function.__name__, question, stamps_of(question[0])]) for question in questions]
        replies = [Reply(self._earlier.get(key)) for key in keys]
        new = [index for index, key in enumerate(keys) if key not in self._earlier]
        calls = [ReadingCall.of(function, *questions[index]) for index in new]
        for number, reply in self._pool.run(calls):
            replies[new[number]] = reply
        self._answers |= {
            key: reply.value for key, reply in zip(keys, replies, strict=True) if not reply.error
        }
        self._store.write_index(self._answers)
        return replies

    def dicom(self, folders: Sequence[Sequence[Path]]) -> list[DicomIndex]:
        """Of each folder's files."""
        replies = self.ask(index_dicom, [(files,) for files in folders])
        return [
            reply.value or DicomIndex(studies={}, first_images={}, damaged=list(map(str, files)))
            for files, reply in zip(folders, replies, strict=True)
        ]

    def digests(self, cases: Sequence[BatchCase]) -> list[list[str]]:
        """Of each case's scan; none where it cannot be read."""
        replies = self.ask(digests_of, [(case.scan, case.job, case.series, case.members) for case in cases])
        return [reply.value or [] for reply in replies]


def discover(
    source: Path, rows: Sequence[ListedCase], index: FileIndex, store: Store
) -> tuple[list[BatchCase], list[str]]:
    """The cases of the rows, and the names of what was passed over in a folder."""
    refusals = {row: why for row in rows if (why := _why_unreadable(row))}
    readable = [row for row in rows if row not in refusals]
    folders = [row.paths[0] for row in readable if len(row.paths) == 1 and row.paths[0].is_dir()]
    in_folder = find_sources(folders, index.dicom, output=store.folder)
    sources = [[] if row in refusals else list(_sources_of(row, in_folder)) for row in rows]
    questions = [(one.files, row.series) for row, own in zip(rows, sources, strict=True) for one in own]
    replies = iter(index.ask(identify_any, questions))
    cases, skipped = [], []
    for row, own in zip(rows, sources, strict=True):
        found = [(one, next(replies)) for one in own]
        named = list(named_cases(row, found, source))
        if source.is_dir():
            skipped = _passed_over(source, named, store.folder)
            named = _with_participants(sorted(named, key=lambda case: case.name), source)
        elif not named:
            scan = scan_of("", row.paths, refusal=refusals.get(row, _NOTHING_THERE))
            named = [named_case(row, source, Source(row.paths, row.paths[0]), scan)]
        cases += named
    return made_unique(cases, store.earlier_cases()), skipped


def _why_unreadable(row: ListedCase) -> str | None:
    """One row's path must not stop the batch."""
    for path in filter(None, (*row.paths, row.rois)):
        if not os.access(path, os.F_OK):
            return f"{path} does not exist. Check the path."
        if not os.access(path, os.R_OK):
            return f"{path} cannot be read. Check its permissions."
    return None


def _sources_of(row: ListedCase, in_folder: dict[Path, list[Source]]) -> Iterator[Source]:
    if len(row.paths) == 1 and row.paths[0] in in_folder:
        for source in in_folder[row.paths[0]]:
            if files := tuple(path for path in source.files if path != row.rois):
                yield replace(source, files=files)
    else:
        yield Source(row.paths, row.paths[0])


def _passed_over(root: Path, cases: Sequence[BatchCase], output: Path) -> list[str]:
    """The images and zips that no case uses, and the subfolders in which nothing was found."""
    used = {path for case in cases for path in case.scan}
    found = [path for _, files in scan_folders(root, output) for path in files]
    images = [path for path in found if is_image_file(path) or is_archive(path)]
    unused = [path for path in images if path not in used and not path.name.endswith(".seg.nrrd")]
    known = {path.relative_to(root).parts[0] for path in (*used, *unused)}
    folders = [path for path in root.iterdir() if path.is_dir() and not output.is_relative_to(path)]
    unused += [path for path in folders if path.name not in known and not path.name.startswith(".")]
    return sorted(path.relative_to(root).as_posix() for path in unused)


def _with_participants(cases: list[BatchCase], root: Path) -> list[BatchCase]:
    """In a BIDS folder, the subject is the patient, and participants.tsv gives the group."""
    table = root / "participants.tsv"
    rows = read_case_list(table, required="patient", only=("patient", "group")) if table.is_file() else []
    groups = {row.patient: row.group for row in rows}
    subjects = [re.match(r"sub-[A-Za-z0-9]+", case.name) for case in cases]
    return [
        replace(case, patient=subject[0], group=groups.get(subject[0], "")) if subject else case
        for case, subject in zip(cases, subjects, strict=True)
    ]
