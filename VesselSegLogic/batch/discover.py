"""From a folder or a list to the cases of a batch."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from os.path import relpath
from pathlib import Path

from ..errors import InputError
from ..io.case_list import ListedCase, read_case_list
from ..io.file_names import scan_stem
from ..io.spreadsheet import SPREADSHEET_SUFFIXES
from ..worker.messages import Call
from .case import BatchCase
from .identify import DicomIndex, Scan
from .pool import Pool, Reply
from .sources import Source, find_sources
from .store import Store, digest_of, stamps_of

_MAX_KEY_LENGTH = 40
_NOTHING_THERE = "It holds no CT angiogram and no phase-contrast MRI. Give DICOM, NIfTI, NRRD or PAR/REC."


def rows_of(source: Path) -> list[ListedCase]:
    """The rows of a list, or a folder as one row without a name."""
    if source.is_dir():
        return [ListedCase(paths=(source,))]
    if source.suffix.lower() not in SPREADSHEET_SUFFIXES:
        raise InputError(
            f"{source} is not a folder, a .csv or an .xlsx file. Give the scans' folder or a list."
        )
    return read_case_list(source)


class _Asker:
    """Asks the child processes about files, unless an earlier run has and the files are unchanged."""

    def __init__(self, pool: Pool, store: Store) -> None:
        self._pool, self._store = pool, store
        self._earlier, self._answers = store.read_index(), dict[str, object]()

    def ask(self, function: str, questions: Sequence[tuple]) -> list[Reply]:
        """The first argument of each question is its files."""
        keys = [digest_of([function, question, stamps_of(question[0])]) for question in questions]
        replies = [Reply(self._earlier.get(key)) for key in keys]
        new = [index for index, key in enumerate(keys) if key not in self._earlier]
        calls = [Call(f"{__package__}.identify:{function}", questions[index]) for index in new]
        for number, reply in self._pool.run(calls):
            replies[new[number]] = reply
        self._answers |= {
            key: reply.value for key, reply in zip(keys, replies, strict=True) if not reply.error
        }
        self._store.write_index(self._answers)
        return replies

    def index(self, folders: Sequence[Sequence[Path]]) -> list[DicomIndex]:
        replies = self.ask("index_dicom", [(files,) for files in folders])
        return [
            reply.value or DicomIndex(studies={}, first_images={}, damaged=list(map(str, files)))
            for files, reply in zip(folders, replies, strict=True)
        ]


def discover(
    source: Path, rows: Sequence[ListedCase], pool: Pool, store: Store
) -> tuple[list[BatchCase], list[str]]:
    """The cases of the rows, and the names of what was passed over in a folder."""
    asker = _Asker(pool, store)
    folders = [row.paths[0] for row in rows if len(row.paths) == 1 and row.paths[0].is_dir()]
    in_folder = find_sources(folders, asker.index, but=store.folder)
    sources = [list(_sources_of(row, in_folder)) for row in rows]
    questions = [(one.files, row.series) for row, own in zip(rows, sources, strict=True) for one in own]
    replies = iter(asker.ask("identify", questions))
    cases, skipped = [], []
    for row, own in zip(rows, sources, strict=True):
        found = [(one, next(replies)) for one in own]
        named = list(_cases_of(row, found, source))
        if source.is_dir():
            skipped = _passed_over(source, found, store.folder)
            named = _with_participants(sorted(named, key=lambda case: case.name), source)
        elif not named:
            missing = next((path for path in row.paths if not path.exists()), None)
            refusal = f"{missing} does not exist. Check the path." if missing else _NOTHING_THERE
            named = [_case(row, source, Source(row.paths, row.paths[0]), None, name="", refusal=refusal)]
        cases += named
    return _made_unique(cases), skipped


def _sources_of(row: ListedCase, in_folder: dict[Path, list[Source]]) -> Iterator[Source]:
    if len(row.paths) == 1 and row.paths[0] in in_folder:
        for source in in_folder[row.paths[0]]:
            if files := tuple(path for path in source.files if path != row.rois):
                yield replace(source, files=files)
    elif all(path.exists() for path in row.paths):
        yield Source(row.paths, row.paths[0])


def _cases_of(row: ListedCase, found: Sequence[tuple[Source, Reply]], origin: Path) -> Iterator[BatchCase]:
    """Each is named by as much of its path as tells it from the others."""
    scans: list[tuple[Source, Scan | None, str]] = [
        (one, scan, reply.error) for one, reply in found for scan in ([None] if reply.error else reply.value)
    ]
    in_folder = Counter(one.folder for one, *_ in scans)
    stems = [(scan and scan["stem"]) or one.stem for one, scan, _ in scans]
    stems_in_folder = Counter(
        folder for folder, _ in {(one.folder, s) for (one, *_), s in zip(scans, stems, strict=True)}
    )
    with_stem = Counter((one.folder, stem) for (one, *_), stem in zip(scans, stems, strict=True))
    for (one, scan, error), stem in zip(scans, stems, strict=True):
        parts = (
            list(one.folder.relative_to(row.paths[0]).parts) if origin.is_dir() or len(in_folder) > 1 else []
        )
        is_loose = one.folder == origin and not stem.startswith("study-")
        parts += [stem] * (stems_in_folder[one.folder] > 1 or is_loose)
        if scan and with_stem[one.folder, stem] > 1:
            parts.append(scan["series_number"] or scan["series"] or Path(scan["files"][0]).name)
        yield _case(
            row, origin, replace(one, stem=stem), scan, name="/".join(filter(None, parts)), refusal=error
        )


def _case(
    row: ListedCase, origin: Path, source: Source, scan: Scan | None, *, name: str, refusal: str
) -> BatchCase:
    base = origin if origin.is_dir() else origin.parent
    listed = "" if origin.is_dir() else row.case or scan_stem(row.paths[0]) or row.paths[0].parent.name
    name = "/".join(filter(None, (listed, name))) or origin.name
    files = tuple(map(Path, scan["files"])) if scan else source.files
    place = _relative(source.folder, base)
    which = scan and (scan["series"] or files[0].name)
    slug = re.sub(r"[^A-Za-z0-9]+", "-", row.case or f"{place} {source.stem}").strip("-")[-_MAX_KEY_LENGTH:]
    return BatchCase(
        name=name,
        key=f"{slug.lstrip('-') or 'case'}-{digest_of([row.case, place, source.stem, which])[:8]}",
        job=scan["job"] if scan else "",
        scan=files,
        series=scan["series"] if scan else None,
        series_number=scan["series_number"] if scan else "",
        venc_cm_s=row.venc_cm_s,
        rois=row.rois,
        patient=row.patient or (row.case if row.timepoint else ""),
        group=row.group,
        timepoint=row.timepoint,
        refusal=refusal,
    )


def _relative(path: Path, base: Path) -> str:
    return Path(relpath(path, base) if path.drive == base.drive else path).as_posix()


def _made_unique(cases: Sequence[BatchCase]) -> list[BatchCase]:
    """A name that comes again gets (2), (3), ..., and so does the key of a row that is listed twice."""
    names, keys, unique = set[str](), Counter[str](), []
    for case in cases:
        name, count = case.name, 1
        while name in names:
            count += 1
            name = f"{case.name} ({count})"
        names.add(name)
        keys[case.key] += 1
        unique.append(replace(case, name=name, key=case.key + f"-{keys[case.key]}" * (keys[case.key] > 1)))
    return unique


def _passed_over(root: Path, found: Sequence[tuple[Source, Reply]], output: Path) -> list[str]:
    """Images of other kinds, and the subfolders in which nothing was found."""
    others = [path.relative_to(root) for one, reply in found if reply.value == [] for path in one.files]
    used = {path.relative_to(root).parts[0] for one, _ in found for path in one.files}
    folders = [path for path in root.iterdir() if path.is_dir() and not output.is_relative_to(path)]
    unused = [path.name for path in folders if path.name not in used and not path.name.startswith(".")]
    return sorted([*(path.as_posix() for path in others), *unused])


def _with_participants(cases: list[BatchCase], root: Path) -> list[BatchCase]:
    """In a BIDS folder, the subject is the patient, and participants.tsv gives the group."""
    table = root / "participants.tsv"
    groups = (
        {row.patient: row.group for row in read_case_list(table, required="patient")}
        if table.is_file()
        else {}
    )
    subjects = [re.match(r"sub-[A-Za-z0-9]+", case.name) for case in cases]
    return [
        replace(case, patient=subject[0], group=groups.get(subject[0], "")) if subject else case
        for case, subject in zip(cases, subjects, strict=True)
    ]
