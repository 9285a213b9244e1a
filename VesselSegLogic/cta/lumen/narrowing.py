"""Finding the narrowest place of a profile, and the normal artery to hold it against."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import median_filter, percentile_filter

from .curves import steps_in
from .result import ADJACENT, NASCET, WASID, Profile, Stenosis, stenosis_at

SMALLEST_DIAMETER_MM = 1.6
"""The finest artery that is graded."""

_NORMAL_FROM = 0.9  # Of the expected diameter.
_BULGE_MM = 10.0
_NEIGHBOURHOOD_MM = 60.0
_CLEARANCE_MM = 2.0
_REFERENCE_MM = 10.0
_SHORTEST_REFERENCE_MM = 2.0
_FOCAL_BELOW = 0.8  # Of the expected diameter.
_COLLAPSED_BELOW = 0.7  # Of the artery before the narrowing.


@dataclass(frozen=True, eq=False)
class Calibre:
    """How wide an artery would be without its narrowings.

    Attributes:
        profile: With at least one measured section.
        tapers: Whether it is normal for the artery to get thinner along its way.
    """

    profile: Profile
    tapers: bool = True

    @cached_property
    def usual_mm(self) -> float:
        """The diameter that a quarter of its length exceeds."""
        return float(np.nanpercentile(self.profile.min_diameter_mm, 75))

    @cached_property
    def expected_mm(self) -> np.ndarray:
        """At each section the widest that the artery gets again further on, bulges apart."""
        expected = np.full(len(self.profile.states), np.nan)
        known = np.isfinite(self.profile.min_diameter_mm)
        even = median_filter(
            self.profile.min_diameter_mm[known], 2 * steps_in(_BULGE_MM / 2) + 1, mode="mirror"
        )
        widest = np.minimum(np.maximum.accumulate(even[::-1])[::-1] if self.tapers else np.inf, self.usual_mm)
        # A long stretch that is only a little thinner is the artery's own calibre there.
        nearby = percentile_filter(even, 75, min(len(even), steps_in(_NEIGHBOURHOOD_MM)), mode="mirror")
        expected[known] = np.clip(nearby, _COLLAPSED_BELOW * widest, widest)
        return expected

    def normal_around(self, index: int, zone: slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """The normal sections of a zone before and beyond one, nearest first; none where they are too few."""
        normal = np.arange(len(self.expected_mm))[zone]
        normal = normal[self.profile.min_diameter_mm[zone] >= _NORMAL_FROM * self.expected_mm[zone]]
        clearance = steps_in(_CLEARANCE_MM)
        sides = normal[normal < index - clearance][::-1], normal[normal > index + clearance]
        before, beyond = (
            side if len(side) >= steps_in(_SHORTEST_REFERENCE_MM) else side[:0] for side in sides
        )
        return before, beyond

    def typical_mm(self, sections: np.ndarray) -> float:
        """The median diameter of some sections, or NaN for none."""
        return float(np.median(self.profile.min_diameter_mm[sections])) if len(sections) else np.nan

    def worst_stenosis(self, zone: slice, definition: str) -> Stenosis | None:
        """The worst narrowing in a zone, or None if there is no normal artery to hold it against."""
        share = np.full(len(self.expected_mm), np.nan)
        share[zone] = (self.profile.min_diameter_mm / self.expected_mm)[zone]
        # An artery may end in a twig, which is too fine to be either narrowed or normal.
        share[self.expected_mm < min(SMALLEST_DIAMETER_MM, self.usual_mm / 2)] = np.nan
        even = None
        for index in np.argsort(share)[: np.isfinite(share).sum()].tolist():
            if len(reference := self._reference(index, zone, definition)):
                off = np.abs(self.profile.min_diameter_mm[reference] - self.typical_mm(reference))
                normal = reference[np.argmin(off)]
                if self.profile.min_diameter_mm[index] <= self.profile.min_diameter_mm[normal]:
                    return stenosis_at(self.profile, index, normal, definition)
                even = even or stenosis_at(self.profile, normal, normal, definition)
            elif share[index] < _COLLAPSED_BELOW:
                # A clear narrowing must not be passed over for a lesser one that has a reference.
                return self.worst_stenosis(zone, ADJACENT) if definition == NASCET else None
        return even

    def _reference(self, index: int, zone: slice, definition: str) -> np.ndarray:
        if definition == NASCET:
            # The further half of what follows in the neck is beyond the bulb, where the walls are parallel.
            beyond = self.normal_around(index, zone)[1]
            return beyond[len(beyond) // 2 :]
        sides = self.normal_around(index, zone)
        sides = sides if any(map(len, sides)) else self.normal_around(index)
        before, beyond = (side[: steps_in(_REFERENCE_MM)] for side in sides)
        is_focal = self.profile.min_diameter_mm[index] < _FOCAL_BELOW * self.expected_mm[index]
        is_taper = not len(beyond) or self.typical_mm(beyond) < _NORMAL_FROM * self.typical_mm(before)
        if self.tapers and is_taper and not is_focal:
            return beyond  # Held against what lies before it, a mere taper would read as a narrowing.
        if len(before) and (
            definition == WASID or self.typical_mm(beyond) < _COLLAPSED_BELOW * self.typical_mm(before)
        ):
            return before
        return np.concatenate([before, beyond])
