"""What every format's reader gives: single images, and what their headers say."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from hashlib import sha256
from pathlib import Path

import numpy as np

from ...core.phase_contrast import MS_PER_MIN, ScanOrigin

RR_LIMITS_MS = (200.0, 3000.0)


class Kind(Enum):
    """What an image shows. Complex differences that the header names as such are left out altogether."""

    PHASE = auto()
    ANATOMY = auto()
    MAGNITUDE = auto()  # The anatomy or the complex difference; the pixels must tell.
    UNKNOWN = auto()  # It may be the phase, too.


@dataclass(frozen=True)
class Encoding:
    """How a phase image's values, after the format's own rescaling, stand for velocity.

    Attributes:
        venc_cm_s: The VENC that the header states, or None.
        venc_source: Where it states it.
        cm_s_per_unit: Set where the values are velocity already.
        half_range: Set where the values are phase: the one that stands for +VENC.
        is_weighted: Whether the values must first be divided by the magnitude.
        may_be_weighted: Whether the vendor sometimes weights them, and the header does not say.
        is_in_plane: Whether the velocity runs along the slice and not through it; None if unstated.
    """

    venc_cm_s: float | None = None
    venc_source: str = "given"
    cm_s_per_unit: float | None = None
    half_range: float | None = None
    is_weighted: bool = False
    may_be_weighted: bool = False
    is_in_plane: bool | None = None


@dataclass(frozen=True)
class Series:
    """A DICOM series, or a file of another format.

    Attributes:
        key: Tells it from every other series.
        name: Its number or file name, for messages and ``--series``.
        description: The scanner's description.
        number: The scanner's series number, or None.
        is_3d: Whether the header says that it was acquired as a volume.
    """

    key: str
    name: str
    description: str = ""
    number: int | None = None
    is_3d: bool = False


@dataclass(frozen=True)
class Details:
    """What is read from one header for the whole acquisition. None stands for what it does not say.

    Attributes:
        rr_interval_ms: The length of the heartbeat.
        frame_count: How many frames the scanner made of one heartbeat; 1 if it did not gate.
        acquired_pixels: How many pixels it measured over the field of view.
        origin: Whose scan it is and when it was made.
        is_whole_beat: Whether it says that the frames are those of one beat, gated retrospectively.
        is_scanners: Whether a scanner wrote it, so that the user expects it to be checked.
    """

    rr_interval_ms: float | None = None
    frame_count: int | None = None
    acquired_pixels: float | None = None
    origin: ScanOrigin = field(default_factory=ScanOrigin)
    is_whole_beat: bool = False
    is_scanners: bool = True


@dataclass(frozen=True, eq=False)
class SliceImage:
    """One frame of one slice. A reader gives those of a series in the order in which they were made.

    Attributes:
        series: What it belongs to.
        path: The file that holds it.
        kind: What it shows.
        shape: Its rows and columns.
        ijk_to_ras: Its place, as for a Volume of one slice.
        trigger_ms: Its delay after the trigger, or None.
        encoding: How to read it if it is phase.
        load: Gives its rescaled values, indexed ``[j, i]``.
        details: Gives the rest of its header.
        number: Its instance number and its place in the file, or None where the format keeps the order.
    """

    series: Series
    path: Path
    kind: Kind
    shape: tuple[int, int]
    ijk_to_ras: np.ndarray
    trigger_ms: float | None
    encoding: Encoding
    load: Callable[[], np.ndarray]
    details: Callable[[], Details]
    number: tuple[float, int] | None = None


def as_number(value: object) -> float | None:
    """A header's value as a finite number, or None where it is anything else."""
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return None
    return number if np.isfinite(number) and not isinstance(value, bool) else None


def heartbeat_ms(*intervals_ms: object, beats_per_min: object = None) -> float | None:
    """The first believable R-R interval. Scanners write 0 where they did not gate."""
    rate = as_number(beats_per_min)
    low, high = RR_LIMITS_MS
    candidates = (*map(as_number, intervals_ms), MS_PER_MIN / rate if rate else None)
    return next((interval for interval in candidates if interval and low <= interval <= high), None)


def identity_key(*values: object) -> str | None:
    """The first identifier that is not blank, in a form that can be compared but not read."""
    text = next(filter(None, (str(value or "").strip(" ^").casefold() for value in values)), None)
    return text and sha256(text.encode(errors="replace")).hexdigest()
