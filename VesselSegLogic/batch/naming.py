"""Each case's name in cohort.csv, and the key of its folder."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, count
from os.path import relpath
from pathlib import Path

from ..io.case_list import ListedCase
from ..io.digests import digest_of
from ..io.file_names import scan_stem
from .case import BatchCase
from .identify import Scan, scan_of
from .pool import Reply
from .sources import STUDY_PREFIX, Source

_MAX_KEY_LENGTH = 40


def named_cases(row: ListedCase, found: Sequence[tuple[Source, Reply]], origin: Path) -> Iterator[BatchCase]:
    """The cases of one row, each named by as much of its path as tells it from the others."""
    scans = [
        (replace(source, stem=scan["stem"] or source.stem), scan)
        for source, reply in found
        for scan in ([scan_of("", source.files, refusal=reply.error)] if reply.error else reply.value)
    ]
    with_stem = Counter((source.folder, source.stem) for source, _ in scans)
    stems_in = Counter(folder for folder, _ in with_stem)
    for source, scan in scans:
        parts = (
            list(source.folder.relative_to(row.paths[0]).parts)
            if origin.is_dir() or len(stems_in) > 1
            else []
        )
        if stems_in[source.folder] > 1 or (
            source.folder == origin and not source.stem.startswith(STUDY_PREFIX)
        ):
            parts.append(source.stem)
        if with_stem[source.folder, source.stem] > 1:
            parts.append(scan["series_number"] or scan["series"] or Path(scan["files"][0]).name)
        yield named_case(row, origin, source, scan, name="/".join(filter(None, parts)))


def named_case(row: ListedCase, origin: Path, source: Source, scan: Scan, name: str = "") -> BatchCase:
    """The case, under the row's own name followed by `name`. `origin` is the batch's folder or list."""
    base = origin if origin.is_dir() else origin.parent
    listed = "" if origin.is_dir() else row.case or scan_stem(row.paths[0]) or row.paths[0].parent.name
    name = "/".join(filter(None, (listed, name))) or origin.name
    files = tuple(map(Path, scan["files"]))
    place = _relative(source.folder, base)
    which = scan["series"] or next(iter(scan["members"]), files[0].name)
    slug = re.sub(r"[^A-Za-z0-9]+", "-", row.case or f"{place} {source.stem}").strip("-")[-_MAX_KEY_LENGTH:]
    return BatchCase(
        name=name,
        key=f"{slug.lstrip('-') or 'case'}-{digest_of([row.case, place, source.stem, which])[:8]}",
        job=scan["job"],
        scan=files,
        members=tuple(scan["members"]),
        passed_over=scan["passed_over"],
        series=scan["series"],
        series_number=scan["series_number"],
        venc_cm_s=row.venc_cm_s,
        rois=row.rois,
        occluded=row.occluded,
        patient=row.patient or (row.case if row.timepoint else ""),
        group=row.group,
        timepoint=row.timepoint,
        refusal=scan["refusal"],
    )


def _relative(path: Path, base: Path) -> str:
    return Path(relpath(path, base) if path.drive == base.drive else path).as_posix()


def made_unique(cases: Sequence[BatchCase], earlier: Sequence[BatchCase]) -> list[BatchCase]:
    """A name that comes again gets (2), (3), ..., and the key of a row that is listed twice gets -2, -3, ...

    Such rows may be sorted anew, so each keeps the key that an `earlier` case with its ROIs had.
    """
    known = defaultdict(list)
    for case in earlier:
        known[re.sub(r"(-[0-9a-f]{8})-\d+$", r"\1", case.key), case.rois].append(case.key)
    kept = [own.pop(0) if (own := known[case.key, case.rois]) else None for case in cases]
    names, keys, unique = set[str](), set(filter(None, kept)), []
    for case, key in zip(cases, kept, strict=True):
        name = _first_free(case.name, " ({})", names)
        unique.append(replace(case, name=name, key=key or _first_free(case.key, "-{}", keys)))
    return unique


def _first_free(text: str, ending: str, taken: set[str]) -> str:
    """It is added to those that are `taken`."""
    candidates = chain([text], (text + ending.format(number) for number in count(2)))
    taken.add(free := next(candidate for candidate in candidates if candidate not in taken))
    return free
