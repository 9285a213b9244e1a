"""A CTA's measurements as the reader has left them, and reading.json, which holds them."""

import json
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...core.arteries import ARTERY_BY_NAME, UNNAMED
from ...core.errors import InputError
from ...core.volume import Point
from ..lumen.edits import set_calipers
from ..lumen.record import from_record, to_record
from ..lumen.remeasuring import carry_over, removed_with
from ..lumen.result import (
    ADDED,
    CONFIRMED,
    DISMISSED,
    EDITED,
    UNSEEN,
    Lesion,
    LumenResult,
    Profile,
    capitalized,
    full_name,
)

READING_FILE = "reading.json"
_FORMAT_VERSION = 1
_SAME_MM = 1e-3
_NEARBY_MM = 8.0


@dataclass(frozen=True, eq=False)
class Reading:
    """The lumens, whose lesions carry the reader's review, and what else the reader has done.

    Attributes:
        case_label: What the report calls the case. Only ever typed by the user.
        comment: On the whole case.
        corrections: Each change to the arteries' mask, as a sentence.
        calipers: The two ends of each diameter that the reader has drawn.
        redrawn: The arteries whose masks have been changed since `lumen` was measured.
    """

    lumen: LumenResult
    case_label: str = ""
    comment: str = ""
    corrections: tuple[str, ...] = ()
    calipers: tuple[tuple[Point, Point], ...] = ()
    redrawn: tuple[str, ...] = ()

    @property
    def is_corrected(self) -> bool:
        """Whether the reader has changed a finding or the mask."""
        return bool(self.corrections) or any(one.review not in ("", CONFIRMED) for one in self.lumen.lesions)

    @property
    def edits(self) -> tuple[object, ...]:
        """All that a new run would not give again, to compare with another reading's."""
        reviewed = [one for one in self.lumen.lesions if one.review or one.comment]
        return *reviewed, *self.corrections, *filter(None, (self.case_label, self.comment))

    @property
    def changes(self) -> list[str]:
        """All that the reader has done with the findings and the mask, as sentences."""
        reviewed = [one for one in self.lumen.lesions if one.review or one.comment]
        corrections = [
            text
            if count == 1
            else f"{text.removesuffix('.')}, {'twice' if count == 2 else f'{count} times'}."
            for text, count in Counter(self.corrections).items()
        ]
        return [*map(_review_of, reviewed), *corrections]

    def with_lumen(self, lumen: LumenResult) -> "Reading":
        """The reading after one of `edits`."""
        return replace(self, lumen=lumen)

    def corrected(self, vessels: Collection[str], *sentences: str) -> "Reading":
        """The reading after a change of some arteries' masks. Without `sentences`, it was drawn by hand."""
        names = sorted(vessels)
        said = sentences or [f"Edited the outline of {the_artery(name)} by hand." for name in names]
        return replace(self, corrections=(*self.corrections, *said), redrawn=(*self.redrawn, *names))

    def remeasured(self, lumen: LumenResult) -> "Reading":
        """The reader's edits on top of a new measurement. Those of an artery that they removed go with it."""
        gone = removed_with(self.lumen, lumen, self.redrawn)
        left = replace(self.lumen, lesions=tuple(one for one in self.lumen.lesions if one not in gone))
        said = [
            _about(one, f'the finding "{one.summary}" went with the part that was removed')
            for one in gone
            if one.review or one.comment
        ]
        lumen = carry_over(left, lumen) if self.changes else lumen
        return replace(self, lumen=lumen, corrections=(*self.corrections, *said), redrawn=())

    def with_caliper(self, lesion_id: str, ends_ras: np.ndarray, *, is_reference: bool) -> "Reading":
        """The reading with one of a stenosis's two diameters drawn by the reader."""
        length_mm = float(np.linalg.norm(ends_ras[1] - ends_ras[0]))
        lengths = (None, length_mm) if is_reference else (length_mm, None)
        first, second = map(tuple, ends_ras.tolist())
        calipers = (*self.calipers, (first, second))
        return replace(self, lumen=set_calipers(self.lumen, lesion_id, *lengths), calipers=calipers)

    def caliper_mm(self, route: Profile, section: int, diameter_mm: float) -> np.ndarray:
        """The ends of a reported diameter in its section, ``(2, 2)``: the reader's, or else the lumen's."""
        for ends in reversed(self.calipers):
            offsets = np.subtract(ends, route.points_ras[section])
            is_as_long = abs(np.linalg.norm(offsets[1] - offsets[0]) - diameter_mm) < _SAME_MM
            if is_as_long and np.linalg.norm(offsets.mean(axis=0)) < _NEARBY_MM:
                return offsets @ route.axes[section].T
        ends_mm = np.nan_to_num(route.calipers_mm(section))
        along = ends_mm[1] - ends_mm[0] if np.ptp(ends_mm, axis=0).any() else np.array([1.0, 0.0])
        return ends_mm.mean(axis=0) + np.outer((-0.5, 0.5), along) * diameter_mm / np.linalg.norm(along)


def the_artery(vessel: str) -> str:
    """An artery within a sentence."""
    if vessel == UNNAMED.name:
        return "the unnamed arteries"
    return f"the {full_name(vessel)}" if vessel in ARTERY_BY_NAME else f'"{vessel}"'


def _review_of(lesion: Lesion) -> str:
    is_unseen = lesion.kind == UNSEEN
    what = f'the finding "{lesion.summary}"' if is_unseen else lesion.summary
    done = {
        CONFIRMED: f"confirmed {what}",
        DISMISSED: f"dismissed {what}" if is_unseen else f"dismissed {what} as an artefact",
        EDITED: f"changed {lesion.found_as} to {lesion.summary}",
        ADDED: f"added {what}",
    }.get(lesion.review, lesion.summary)
    return _about(lesion, done)


def _about(lesion: Lesion, done: str) -> str:
    comment = f" Comment: {lesion.comment}" if lesion.comment else ""
    return f"{capitalized(lesion.place)}: {done}.{comment}"


def reading_record(reading: Reading) -> dict[str, Any]:
    """The reading in JSON's types: the lumens' record, and the reader's part under ``reader``."""
    reader = {name: value for name, value in vars(reading).items() if name != "lumen"}
    return to_record(reading.lumen) | {"reader": reader}


def reading_from(record: Mapping[str, Any]) -> Reading:
    """The reading in a record, which may be one of the lumens alone."""
    reader = record.get("reader", {})
    return Reading(
        from_record(record),
        str(reader.get("case_label", "")),
        str(reader.get("comment", "")),
        tuple(reader.get("corrections", ())),
        tuple((tuple(first), tuple(second)) for first, second in reader.get("calipers", ())),
        tuple(reader.get("redrawn", ())),
    )


def write_reading(reading: Reading, path: Path) -> None:
    """Write the JSON file."""
    record = {"format_version": _FORMAT_VERSION, **reading_record(reading)}
    path.write_text(json.dumps(record, separators=(",", ":")), encoding="utf-8")


def read_reading(path: Path) -> Reading | None:
    """The reading in a file, or None if there is no such file."""
    if not path.is_file():
        return None
    try:
        record = json.loads(path.read_bytes())
        if record["format_version"] <= _FORMAT_VERSION:
            return reading_from(record)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is damaged. Restore it, or remove it to drop the reader's edits."
        ) from error
    raise InputError(f"{path} was written by a later VesselSeg. Update to use it.")


def check_unread(folder: Path) -> None:
    """Refuse a folder in which a new run would replace a reader's work."""
    if (reading := read_reading(folder / READING_FILE)) and reading.edits:
        raise InputError(f"{folder} holds a reader's edits, which would be lost. Choose another output.")
