"""A Philips cine that dcm2niix wrote as a file for each frame: scan_ph.nii, scan_ph_t78.nii, ...

Only the names tell: the sidecars may lack the trigger time, and the frame at 0 ms has no suffix at all.
"""

import glob
import re
from dataclasses import dataclass
from pathlib import Path

from ..file_names import stem_of
from .images import RR_LIMITS_MS

MIN_FILES = 3


@dataclass(frozen=True)
class FrameFile:
    """One of `frame_count` files, which together are the `cine`: their path without the trigger time."""

    cine: Path
    trigger_ms: float
    frame_count: int


def frame_file(path: Path) -> FrameFile | None:
    """None unless the files beside it span a heartbeat, as those of visits _t1 and _t2 do not."""
    cine, trigger_ms = _split(path)
    beside = map(_split, path.parent.glob(f"{glob.escape(stem_of(cine))}*"))
    times = [time for other, time in beside if other == cine]
    shortest, longest = RR_LIMITS_MS
    is_cine = len(times) >= MIN_FILES and min(times) + shortest <= max(times) <= longest
    return FrameFile(cine, trigger_ms, len(times)) if is_cine else None


def _split(path: Path) -> tuple[Path, float]:
    stem = stem_of(path)
    match = re.fullmatch(r"(.+)_t(\d+)", stem)
    return (path.with_name(match[1] + path.name[len(stem) :]), float(match[2])) if match else (path, 0.0)
