"""A job's output folder: all its files appear, or none."""

import json
import math
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, is_dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.findings import Finding
from ..version import __version__
from .digests import sha256_of
from .result_folder import RESULT_FILE, SEGMENTATION_FILE, listed_files, publish, record_path

ANGIOGRAM_FILE = "angiogram.nrrd"
RESULT_FORMAT_VERSION = 1
_STAGE_PREFIX = ".vesselseg-"


@contextmanager
def staged_output(
    folder: str | PathLike[str], *, inputs: Iterable[str | PathLike[str]] = (), job: str | None = None
) -> Iterator[Path]:
    """Give an empty folder to write in, whose files move into `folder` once the block has ended well.

    Enter it before the long work, so that a folder that cannot be written, or is not this `job`'s, is refused
    at once. Files of an earlier run are replaced or removed, result.json last; one of `inputs`, an edited
    segmentation or another program's file never is.

    Example:
        >>> with staged_output(output, inputs=[scan], job="cta") as stage:
        ...     write_volume(angiogram, stage / "angiogram.nrrd")
        ...     write_result(stage, "cta", settings={"device": "cpu"})
    """
    folder = Path(folder)
    if job:
        record_path(folder, job)
    is_new = not folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        stage = Path(tempfile.mkdtemp(prefix=_STAGE_PREFIX, dir=folder))
    except OSError as error:
        raise _unwritable(folder, error) from error
    try:
        yield stage
        publish(stage, folder, [Path(path) for path in inputs])
    except OSError as error:
        if error.filename is None or Path(error.filename).resolve().is_relative_to(folder.resolve()):
            raise _unwritable(folder, error) from error
        raise
    finally:
        shutil.rmtree(stage, ignore_errors=True)
        if is_new and not any(folder.iterdir()):
            folder.rmdir()


def remove_stages(folder: Path) -> None:
    """Remove what a killed run had begun to write."""
    for stage in folder.glob(f"{_STAGE_PREFIX}*"):
        shutil.rmtree(stage, ignore_errors=True)


def _unwritable(folder: Path, error: OSError) -> InputError:
    return InputError(
        f"The results cannot be written to {folder}: {error.strerror or error}. "
        "Choose a folder that is writable and has free space."
    )


def segmentation_sha256(folder: Path) -> str | None:
    """The checksum of the segmentation in a folder of results, if it has one."""
    path = folder / SEGMENTATION_FILE
    return sha256_of(path) if path.is_file() else None


def write_result(
    folder: Path,
    job: str,
    *,
    settings: object,
    findings: Iterable[Finding] = (),
    model: Mapping[str, object] | None = None,
    details: Mapping[str, object] | None = None,
) -> None:
    """Write result.json, last: it lists the files, and its checksums show later which were edited.

    Args:
        folder: The staging folder.
        job: The subcommand's name.
        settings: A mapping or dataclass of what was asked for. Paths may name patients, so leave them out.
        findings: Remarks on the result's quality.
        model: The network's ``name`` and ``sha256``, or None where none ran.
        details: Further top-level entries. NaN is written as null.
    """
    result = {
        "format_version": RESULT_FORMAT_VERSION,
        "product_version": __version__,
        "job": job,
        "model": model,
        "segmentation_sha256": segmentation_sha256(folder),
        "files": listed_files(folder),
        "settings": settings,
        "findings": list(findings),
        **(details or {}),
    }
    (folder / RESULT_FILE).write_text(json.dumps(_plain(result), indent=2) + "\n", encoding="utf-8")


def _plain(value: object) -> object:
    """The value in the types that JSON has."""
    if is_dataclass(value) and not isinstance(value, type):
        return _plain(asdict(value))
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
