"""Telling whether values or files have changed."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from .file_names import with_companions


def as_json(value: object) -> object:
    """What JSON has no type for: a set as a sorted list, and a path as text."""
    return sorted(value) if isinstance(value, set | frozenset) else str(value)


def digest_of(value: object) -> str:
    """A digest of plain values and paths."""
    return hashlib.sha256(json.dumps(value, default=as_json).encode()).hexdigest()


def sha256_of(path: Path) -> str:
    """The checksum of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_digest(paths: Iterable[Path]) -> str:
    """A digest of the files' bytes, whatever their names and order."""
    return digest_of(sorted(map(sha256_of, paths)))[:16]


def stamps_of(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    """The name, size and time of the files that exist, their sidecars included."""
    files = [file for path in paths for file in with_companions(path) if file.exists()]
    return [(file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in files]
