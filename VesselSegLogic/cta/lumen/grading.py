"""How wide a route would be without its narrowings, and the normal section to hold each against.

NASCET: Barnett et al., N Engl J Med 1991;325:445. WASID: Samuels et al., AJNR 2000;21:643.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # Its ndimage loads on first use, which keeps that out of opening the module in Slicer.
from numpy.lib.stride_tricks import sliding_window_view

from .anatomy import BRANCHING, BULB, CAROTID_NECK, PETROUS, definition_at, kind_of
from .result import ADJACENT, NASCET, WASID, Profile, Stenosis, stenosis_at
from .steps import runs, steps_in

NORMAL_FROM = 0.9
"""The share of its expected diameter from which a section is normal."""

NARROWED_BELOW = 0.75
"""The share below which it is graded. Against a distant reference, a slighter dip is mostly the taper."""

PLAINLY_NARROWED = 0.6
"""The share below which a narrowing is more than the step at a fork."""

_PARALLEL_MM = 4.0  # The shortest stretch with parallel walls; anything shorter is a bulge or a fork.
_LONGEST_NARROWING_MM = 40.0
_TAPER = 0.8  # What is left of a segment's calibre at its end, at the least.
_REFERENCE_MM = 10.0
_VARIABLE = ("V4", "A1", "P1")  # These are often much thinner than the arteries on both sides.


@dataclass(frozen=True, eq=False)
class Calibre:
    """The normal width along a route."""

    route: Profile

    @cached_property
    def is_known(self) -> np.ndarray:
        """Where the lumen was measured."""
        return np.isfinite(self.route.min_diameter_mm)

    @cached_property
    def even_mm(self) -> np.ndarray:
        """The diameters without noise, bulges and forks."""
        even, window = np.full(len(self.is_known), np.nan), steps_in(_PARALLEL_MM) + 1
        if self.is_known.any():
            steady = scipy.ndimage.median_filter(self.route.min_diameter_mm[self.is_known], 5, mode="mirror")
            even[self.is_known] = scipy.ndimage.grey_opening(steady, window, mode="mirror")
        return even

    @cached_property
    def expected_mm(self) -> np.ndarray:
        """The narrower of the artery before and beyond each section, so that a step at a fork is normal.

        Where a segment stays narrow for long or up to its end, most of its own calibre is expected.
        """
        known = np.flatnonzero(self.is_known)
        if not len(known):
            return self.even_mm
        window = steps_in(_LONGEST_NARROWING_MM)
        padded = np.pad(self.even_mm[known], window, mode="edge")
        expected = scipy.ndimage.grey_closing(padded, window + 1)[window:-window]
        for vessel, segment, rows in self._parts:
            within, even_mm = np.isin(known, rows), self.even_mm[rows]
            if (vessel, segment) in self.hypoplastic:
                # The names on either side may run on into it.
                within = np.abs(known[:, None] - rows).min(axis=1) <= steps_in(_PARALLEL_MM)
                expected[within] = np.minimum(
                    expected[within], self.hypoplastic[vessel, segment] / NORMAL_FROM
                )
            elif segment not in (BULB, *_VARIABLE) and (kind_of(vessel) not in BRANCHING or segment == "M1"):
                own = np.flatnonzero(self.vessels == vessel)
                usual_mm = max(np.percentile(even_mm, 75), np.nanpercentile(self.even_mm[own], 75))
                # Between two forks, or two stretches beside a touching artery, there is no narrowing.
                expected[within] = np.minimum(expected[within], usual_mm / NORMAL_FROM)
                # A change of name may be a little off the step in calibre.
                within &= np.minimum(known - own[0], own[-1] - known) > steps_in(_PARALLEL_MM)
                # An artery does not widen on its way, so a segment that is thin throughout is narrowed.
                onwards_mm = np.nanmedian(self.even_mm[own[own >= rows[0]]])
                least_mm = _TAPER * max(np.percentile(even_mm, 75), onwards_mm)
                expected[within] = np.maximum(expected[within], least_mm)
        return np.interp(np.arange(len(self.is_known)), known, np.maximum(expected, 1e-3))

    @cached_property
    def hypoplastic(self) -> dict[tuple[str, str], float]:
        """By vessel and segment, the width of each V4, A1 or P1 that is thin for most of its length."""
        found = {}
        for vessel, segment, rows in self._parts:
            others = self.even_mm[self.is_known & (self.vessels == vessel) & (self.segments != segment)]
            if segment in _VARIABLE and len(others):
                # What is wider than the rest of the artery is the tip of its parent.
                own = self.even_mm[rows][_TAPER * self.even_mm[rows] < np.median(others)]
                if len(own) and np.median(own) < _TAPER * np.median(others):
                    found[vessel, segment] = float(np.median(own))
        return found

    @cached_property
    def _parts(self) -> list[tuple[str, str, np.ndarray]]:
        """The measured sections of each segment. The basilar's thirds are one."""
        segments = np.where(self.vessels == "BA", "", self.segments)
        parts = dict.fromkeys(
            zip(self.vessels[self.is_known].tolist(), segments[self.is_known].tolist(), strict=True)
        )
        return [
            (*part, np.flatnonzero(self.is_known & (self.vessels == part[0]) & (segments == part[1])))
            for part in parts
        ]

    @cached_property
    def share(self) -> np.ndarray:
        """Each diameter over the expected one."""
        return self.route.min_diameter_mm / self.expected_mm

    @cached_property
    def vessels(self) -> np.ndarray:
        """The route's, as an array."""
        return np.array(self.route.vessels)

    @cached_property
    def segments(self) -> np.ndarray:
        """The route's, as an array."""
        return np.array(self.route.segments)

    def least_share(self, sections: np.ndarray) -> float:
        """The lowest share that some sections read, or that their intervals allow for some millimetres.

        Among hundreds of intervals that each fail one time in twenty, the very lowest says nothing.
        """
        lows = np.nan_to_num(self.route.low_mm[sections] / self.expected_mm[sections])
        lasting = np.median(sliding_window_view(lows, min(len(lows), steps_in(_PARALLEL_MM))), axis=1)
        return float(min(lasting.min(), self.share[sections].min()))

    def extent_of(self, index: int) -> slice:
        """The narrowed stretch around a section."""
        around = (run for run in runs(self.share < NORMAL_FROM) if run.start <= index < run.stop)
        return next(around, slice(index, index + 1))

    def stenosis(self, index: int, definition: str | None = None) -> tuple[Stenosis, str] | None:
        """The stenosis at a section, and a remark if it is not held against the first choice of reference."""
        definition = definition or definition_at(self.route.vessels[index], self.route.segments[index])
        for used, sections, is_widest, remark in self._references(index, definition):
            if len(sections) >= steps_in(_PARALLEL_MM / 2):
                even_mm = self.even_mm[sections]
                if is_widest:
                    sections = sections[even_mm == even_mm.max()]
                diameters = self.route.min_diameter_mm[sections]
                reference = sections[np.argmin(np.abs(diameters - np.median(diameters)))]
                return stenosis_at(self.route, index, reference, used), remark
        return None

    def definition_between(self, narrowest: int, reference: int) -> str:
        """The definition that holds at a section, or ADJACENT if it does not allow that reference."""
        vessel, other = self.route.vessels[narrowest], self.route.vessels[reference]
        definition = definition_at(vessel, self.route.segments[narrowest])
        if definition == NASCET:
            is_allowed = other == vessel and reference >= narrowest and self.segments[reference] != BULB
        else:
            is_allowed = other == vessel or (reference < narrowest and kind_of(vessel) != "ICA")
        return definition if is_allowed else ADJACENT

    def _references(self, index: int, definition: str) -> Iterator[tuple[str, np.ndarray, bool, str]]:
        """The choices in order: the definition, the sections, whether their widest counts, and a remark."""
        vessel, segment, count = self.vessels[index], self.segments[index], steps_in(_REFERENCE_MM)
        place = np.arange(len(self.share))
        is_normal = (self.share >= NORMAL_FROM) & (np.abs(place - index) > steps_in(_PARALLEL_MM / 2))
        is_normal &= self.route.min_diameter_mm * NORMAL_FROM <= self.even_mm
        in_vessel, is_before = is_normal & (self.vessels == vessel), place < index
        if definition == NASCET:
            beyond = place[in_vessel & ~is_before & np.isin(self.segments, (*CAROTID_NECK, ""))]
            yield (
                NASCET,
                beyond[len(beyond) // 2 :][self.segments[beyond[len(beyond) // 2 :]] != BULB],
                False,
                "",
            )
            yield (
                NASCET,
                place[in_vessel & (self.segments == PETROUS)],
                False,
                "Held against the petrous segment.",
            )
        elif definition == WASID and kind_of(vessel) == "ICA":
            yield WASID, place[in_vessel & (self.segments == PETROUS)], True, ""
            neck = place[in_vessel & np.isin(self.segments, CAROTID_NECK)][-count:]
            yield WASID, neck, False, "Held against the upper neck, as no petrous segment is normal."
            yield WASID, place[in_vessel], True, "Held against the widest part in view, without the petrous."
        elif definition == WASID:
            # The basilar's thirds are one artery; M1 and M2, or V3 and V4, are not.
            own = in_vessel & ((self.segments == segment) | (vessel == "BA"))
            # The funnel at an artery's origin has no parallel walls, and a fork no certain width.
            own &= ~(self.route.high_mm * _TAPER > self.route.min_diameter_mm)
            own &= place >= np.argmax(self.vessels == vessel) + steps_in(_PARALLEL_MM / 2)
            yield WASID, place[own & is_before], True, ""
            yield WASID, place[own & ~is_before], True, "Held against the artery beyond it."
            # A normal branch is a third narrower than its parent, so a slight dip would read as moderate.
            feeding = place[is_normal & is_before & ~own & (self.share[index] < PLAINLY_NARROWED)][-count:]
            yield WASID, feeding, False, "Held against the feeding artery, as all of this one is narrowed."
        # What is far wider than expected is the funnel of an origin, or the artery before a fork.
        is_level = in_vessel & (_TAPER * self.even_mm <= self.expected_mm[index])
        in_vessel = is_level if is_level.sum() >= steps_in(_PARALLEL_MM) else in_vessel
        before, beyond = place[in_vessel & is_before][-count:], place[in_vessel & ~is_before][:count]
        if definition == NASCET:  # Before it lies the bulb, which is up to twice as wide as a normal carotid.
            before = before[self.even_mm[before] > 2 * self.route.min_diameter_mm[index]]
        remark = "" if definition == ADJACENT else f"The reference that {definition} asks for was not seen."
        yield ADJACENT, np.concatenate([before, beyond]), False, remark
