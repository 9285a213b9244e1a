"""What earlier runs have left in an output folder, and what a new run may do with it."""

import filecmp
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from .digests import sha256_of

RESULT_FILE = "result.json"
SEGMENTATION_FILE = "arteries.seg.nrrd"
TISSUES_FILE = "tissues.seg.nrrd"
_EDITABLE_ENDINGS = (".seg.nrrd", "lesions.csv")
_ADDS_TO = {
    "lumen": ("cta", "grow", "subtract", "compare"),
    "compare": ("cta", "grow", "subtract", "flow", "lumen"),
}
# Up to release 0.3.0 a record did not list its files. These are the ones that a rerun need not replace.
_UNLISTED_FILES = {
    "combine": ("scan-*/result.json",),
    "compare": ("metrics.csv",),
    "flow": (SEGMENTATION_FILE, "flow.csv", "waveforms.csv", "report.html", "thumbnail.jpg"),
    "grow": ("enhanced.nrrd",),
    "lumen": ("lumen.csv", "lumen_profiles.csv"),
}


def listed_files(folder: Path) -> dict[str, str | None]:
    """A record's list of the files in a staging folder, with a checksum for those that users edit."""
    return {
        path.relative_to(folder).as_posix(): sha256_of(path) if _is_editable(path) else None
        for path in sorted(folder.rglob("*"))
        if path.is_file()
    }


def _is_editable(path: Path) -> bool:
    return path.name.endswith(_EDITABLE_ENDINGS)


def _record(path: Path) -> dict[str, Any]:
    """Empty unless the file is a result.json of ours."""
    try:
        record = dict(json.loads(path.read_bytes()))
        files: dict[str, object] = {"files": dict(record["files"])} if "files" in record else {}
        files |= {"exports": list(record["exports"])} if "exports" in record else {}
        return record | files | {"job": str(record["job"])} if "product_version" in record else {}
    except (OSError, TypeError, ValueError, KeyError, RecursionError):
        return {}


def _record_paths(folder: Path) -> list[Path]:
    return [folder / RESULT_FILE, *(folder / f"result_{job}.json" for job in _ADDS_TO)]


def record_path(folder: Path, job: str) -> Path:
    """Where the job's record goes. A folder has one job's results, to which only lumen and compare add."""
    record = _record(folder / RESULT_FILE)
    if (earlier := record.get("job", job)) == job:
        if exports := [
            folder / str(name) for name in record.get("exports", ()) if (folder / str(name)).exists()
        ]:
            raise InputError(
                f"{exports[0]} was exported from the earlier result, and would pass for this one's. "
                "Move it, or choose another output."
            )
        return folder / RESULT_FILE
    if earlier in _ADDS_TO.get(job, ()):
        return folder / f"result_{job}.json"
    raise InputError(
        f"{folder} holds the results of `vesselseg {earlier}`, which `{job}` would replace in part. "
        "Choose another output."
    )


def note_exports(folder: Path, names: Sequence[str]) -> None:
    """List subfolders in the folder's record, if it has one, so that no rerun leaves them beside its own."""
    if record := _record(folder / RESULT_FILE):
        record["exports"] = [*record.get("exports", ()), *names]
        (folder / RESULT_FILE).write_text(json.dumps(record, indent=2) + "\n", "utf-8")


def files_of_run(record_file: Path) -> Iterator[Path]:
    """A record and then the files that its run wrote, with all that was added to them later."""
    folder = record_file.parent
    for path in _record_paths(folder) if record_file.name == RESULT_FILE else [record_file]:
        if not (record := _record(path)):
            continue
        yield path
        unlisted = (
            file for pattern in _UNLISTED_FILES.get(record["job"], ()) for file in folder.glob(pattern)
        )
        for file in map(folder.joinpath, record["files"]) if "files" in record else unlisted:
            if file.is_file() and folder.resolve() in file.resolve().parents:
                yield from files_of_run(file) if file.name == RESULT_FILE and file != path else [file]


def is_edited(path: Path) -> bool:
    """Whether it is a file that users edit, and not as a job wrote it."""
    if not (_is_editable(path) and path.is_file()):
        return False
    records = [_record(record) for record in _record_paths(path.parent)]
    known = [record.get("files", {}).get(path.name) for record in records]
    return sha256_of(path) not in (*known, records[0].get("segmentation_sha256"))


def publish(stage: Path, folder: Path, inputs: Sequence[Path]) -> None:
    """Move the staged files into the folder, and remove what is left of the runs that they replace."""
    files = sorted(
        filter(Path.is_file, stage.rglob("*")), key=lambda path: (path.name == RESULT_FILE, -len(path.parts))
    )
    moves = {path: folder / path.relative_to(stage) for path in files}
    earlier: list[Path] = []
    for path in reversed(files):
        if path.name == RESULT_FILE and (job := _record(path).get("job")):
            _forget_unstaged(path)
            moves[path] = record_path(moves[path].parent, job)
            earlier += files_of_run(moves[path])
    for path, target in moves.items():
        if target.exists():
            _check_replaceable(path, target, inputs)
    stale = [path for path in earlier if path not in moves.values() and not _is_input(path, inputs)]
    if edited := next(filter(is_edited, stale), None):
        raise _would_be_lost(edited)
    # Should the moves be interrupted, an earlier record must not vouch for a mix of two runs.
    for path in (*stale, *(target for path, target in moves.items() if path.name == RESULT_FILE)):
        path.unlink(missing_ok=True)
    for path, target in moves.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        path.replace(target)
    for parent in sorted({path.parent for path in stale}, reverse=True):
        if not any(parent.iterdir()):
            parent.rmdir()


def _forget_unstaged(record_file: Path) -> None:
    """A job that leaves the user's segmentation in place of its own must not vouch for it."""
    record = _record(record_file)
    if SEGMENTATION_FILE in record.get("files", ()) and not record_file.with_name(SEGMENTATION_FILE).exists():
        del record["files"][SEGMENTATION_FILE]
        record_file.write_text(json.dumps(record | {"segmentation_sha256": None}, indent=2) + "\n", "utf-8")


def _is_input(path: Path, inputs: Sequence[Path]) -> bool:
    return any(given.exists() and path.samefile(given) for given in inputs)


def _check_replaceable(path: Path, target: Path, inputs: Sequence[Path]) -> None:
    if target.is_dir():
        raise InputError(f"{target} is a folder, where a result would go. Choose another output.")
    if _is_input(target, inputs):
        raise InputError(f"The result would overwrite the input {target}. Choose another output.")
    if path.with_name(RESULT_FILE).exists():
        record = _record(main := target.with_name(RESULT_FILE))
        is_listed = target in files_of_run(main) if "files" in record else bool(record)
        is_ours = is_listed and not is_edited(target)
    else:  # Without a record, a job writes the one file that the user has named.
        is_ours = target.name != SEGMENTATION_FILE or not is_edited(target)
    if not is_ours and not filecmp.cmp(path, target, shallow=False):
        raise _would_be_lost(target)


def _would_be_lost(path: Path) -> InputError:
    return InputError(
        f"{path} was edited or is not an earlier result, and would be lost. "
        "Move it, or choose another output."
    )
