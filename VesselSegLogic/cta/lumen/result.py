"""Routes, lesions and the answer for each artery. Slicer's process imports this, so it needs only numpy."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from ...core.arteries import ARTERY_BY_NAME
from ...core.errors import InputError
from ...core.findings import Finding

if TYPE_CHECKING:
    import pandas as pd

# What can be said of an artery or of a section.
MEASURED = "measured"
NOT_ASSESSED = "not assessed"
NOT_TRACED = "not traced"
NEAR_OCCLUSION = "near-occlusion"
OCCLUDED = "occluded"
NOT_FOUND = "not found"
"""What a reader is told of an artery that is NOT_TRACED."""

# The kinds of lesion, with NEAR_OCCLUSION.
STENOSIS = "stenosis"
OCCLUSION = "occlusion"
UNSEEN = "unseen"

# Why a section was not measured.
MOTION = "motion"
STREAKS = "streaks"
STENT = "a stent"
GAP = "a gap in the mask"
DIM = "too little contrast"
UNCLEAR = "no clear edge"
THIN = "too thin for the scan"
SCAN_EDGE = "the scan's edge"

# Which normal artery a narrowing is held against.
NASCET = "NASCET"
WASID = "WASID"
ADJACENT = "adjacent normal artery"

# What a reader has done with a lesion.
CONFIRMED, DISMISSED, EDITED, ADDED = "confirmed", "dismissed", "edited", "added"

NOT_EVALUATED = "Aneurysms, dissections, webs and floating thrombus are not evaluated."

# NASCET's classes (Barnett et al., N Engl J Med 1998;339:1415).
MILD_FROM_PERCENT, MODERATE_FROM_PERCENT, SEVERE_FROM_PERCENT = 30, 50, 70
HIGHEST_PERCENT = 99.0

EXTENT_ANGLES = (np.arange(12) + 0.25) * 2 * np.pi / 12
"""The directions of `Profile.extents_mm`, from a section's first axis towards its second."""

_CHOICE_ERROR = 0.045  # Of the ratio, for where the two sections are taken.
_CONTOUR_POINTS = 48
_T = TypeVar("_T")


def full_name(vessel: str) -> str:
    """Such as "right internal carotid artery". A name of the user's own stays as it is."""
    artery = ARTERY_BY_NAME.get(vessel)
    return f"{artery.side or ''} {artery.kind}".strip().lower() if artery else vessel


def capitalized(text: str) -> str:
    """With its first letter in upper case, and the others as they are."""
    return text[:1].upper() + text[1:]


def _unknown() -> np.ndarray:
    return np.empty(0)


@dataclass(frozen=True, eq=False)
class Profile:
    """The cross-sections of a route through one or more arteries, from the heart's end onwards.

    A size is NaN where it is unknown. What is left out from `vessels` on is filled in as unknown.

    Attributes:
        points_ras: The smooth centreline, ``(n, 3)``.
        distance_mm: Along the centreline.
        area_mm2: Of the lumen.
        min_diameter_mm: The smallest distance between parallel lines that hold the lumen between them.
        max_diameter_mm: The largest such distance.
        states: For each section MEASURED, NOT_ASSESSED, NOT_TRACED or OCCLUDED.
        name: Of the route, such as "Right carotid".
        vessels: The artery that each section lies in.
        segments: Its part of that artery, such as "bulb" or "V4"; or "".
        causes: Why it was not measured, such as MOTION; or "". GAP also marks one measured outside the mask.
        is_own: Whether this route answers for the section. Another one does for a trunk that they share.
        low_mm, high_mm: The 90% interval of the minimum diameter, also where that is not to be trusted.
        axes: Two unit vectors in each section's plane, ``(n, 2, 3)``, which do not twist along the route.
        extents_mm: How far the lumen extends from the centreline towards each of EXTENT_ANGLES.
        calcium_mm2, calcium_degrees: The area of calcium in the wall, and the arc that it covers.
        soft_mm, soft_hu: The thickness and the value of soft plaque.
    """

    points_ras: np.ndarray
    distance_mm: np.ndarray
    area_mm2: np.ndarray
    min_diameter_mm: np.ndarray
    max_diameter_mm: np.ndarray
    states: tuple[str, ...]
    name: str = ""
    vessels: tuple[str, ...] = ()
    segments: tuple[str, ...] = ()
    causes: tuple[str, ...] = ()
    is_own: np.ndarray = field(default_factory=_unknown)
    low_mm: np.ndarray = field(default_factory=_unknown)
    high_mm: np.ndarray = field(default_factory=_unknown)
    axes: np.ndarray = field(default_factory=_unknown)
    extents_mm: np.ndarray = field(default_factory=_unknown)
    calcium_mm2: np.ndarray = field(default_factory=_unknown)
    calcium_degrees: np.ndarray = field(default_factory=_unknown)
    soft_mm: np.ndarray = field(default_factory=_unknown)
    soft_hu: np.ndarray = field(default_factory=_unknown)

    def __post_init__(self) -> None:
        count = len(self.states)
        sizes = ("low_mm", "high_mm", "calcium_mm2", "calcium_degrees", "soft_mm", "soft_hu")
        defaults = {
            "vessels": (self.name,) * count,
            **dict.fromkeys(("segments", "causes"), ("",) * count),
            "is_own": np.ones(count, bool),
            **dict.fromkeys(sizes, np.full(count, np.nan)),
            "extents_mm": np.outer(self.min_diameter_mm / 2, np.ones(len(EXTENT_ANGLES))),
        }
        for name, value in defaults.items():
            if not len(getattr(self, name)):
                object.__setattr__(self, name, value)
        if not len(self.axes):
            object.__setattr__(self, "axes", axes_along(self.points_ras))

    @property
    def equivalent_diameter_mm(self) -> np.ndarray:
        """The diameter of a circle of the same area."""
        return 2 * np.sqrt(self.area_mm2 / np.pi)

    def part(self, span: slice) -> "Profile":
        """Some of its sections, with distances from the first of them."""
        parts = {name: value if name == "name" else value[span] for name, value in vars(self).items()}
        return Profile(**parts | {"distance_mm": parts["distance_mm"] - parts["distance_mm"][0]})

    def nearest(self, ras: np.ndarray) -> int:
        """The index of the section that is closest to a point."""
        return int(np.argmin(np.linalg.norm(self.points_ras - ras, axis=1)))

    def sections_of(self, vessel: str) -> np.ndarray:
        """The indices of the sections that lie in one artery."""
        return np.flatnonzero(np.isin(self.vessels, (vessel, "")))

    def to_ras(self, index: int, in_plane_mm: np.ndarray) -> np.ndarray:
        """The RAS points at coordinates ``(..., 2)`` in a section."""
        return self.points_ras[index] + in_plane_mm @ self.axes[index]

    def contour_mm(self, index: int) -> np.ndarray:
        """The lumen's closed outline in a section, ``(m, 2)``; empty where it was not measured."""
        if not self.min_diameter_mm[index] > 0:
            return np.empty((0, 2))
        angles, extents, slopes = self._support(index)
        outwards, around = (np.column_stack([np.cos(a), np.sin(a)]) for a in (angles, angles + np.pi / 2))
        points = extents[:, None] * outwards + slopes[:, None] * around
        return np.vstack([points, points[:1]])

    def calipers_mm(self, index: int) -> np.ndarray:
        """The two ends of the minimum diameter in a section, ``(2, 2)``; NaN where it was not measured."""
        angles, extents, _ = self._support(index)
        opposite = np.roll(extents, _CONTOUR_POINTS // 2)
        at = np.argmin(extents + opposite)
        ends = (extents[at] - opposite[at] + np.array([-1, 1]) * self.min_diameter_mm[index]) / 2
        return np.outer(ends, (np.cos(angles[at]), np.sin(angles[at])))

    def _support(self, index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Angles, the lumen's extent towards them and its derivative, from the first three harmonics."""
        spectrum = np.fft.rfft(self.extents_mm[index], norm="forward")[:4]
        extents, slopes = (
            np.fft.irfft(terms, _CONTOUR_POINTS, norm="forward")
            for terms in (spectrum, 1j * np.arange(len(spectrum)) * spectrum)
        )
        return EXTENT_ANGLES[0] + np.arange(_CONTOUR_POINTS) * 2 * np.pi / _CONTOUR_POINTS, extents, slopes


def axes_along(points: np.ndarray) -> np.ndarray:
    """Two unit vectors at right angles to a curve at each point, ``(n, 2, 3)``, that twist least."""
    tangents = np.gradient(points, axis=0) if len(points) > 1 else np.zeros((len(points), 3))
    tangents = np.where(tangents.any(axis=1, keepdims=True), tangents, (0.0, 0.0, 1.0))
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    first = np.empty_like(tangents)
    carried = np.eye(3)[np.argmin(np.abs(tangents[0]))]
    for index, tangent in enumerate(tangents):
        carried = carried - tangent * (carried @ tangent) + 1e-9 * np.roll(tangent, 1)
        first[index] = carried = carried / np.sqrt(carried @ carried)
    return np.stack([first, np.cross(tangents, first)], axis=1)


@dataclass(frozen=True)
class Stenosis:
    """A narrowing, held against a normal section.

    Attributes:
        definition: NASCET, WASID or ADJACENT.
        narrowest: The index of the narrow section in the route.
        reference: The index of the normal section.
        min_diameter_mm: The minimum diameter of the narrow section.
        reference_diameter_mm: The minimum diameter of the normal one.
        percent: ``100 (1 - min_diameter_mm / reference_diameter_mm)``, from 0 to 99.
        area_percent: The same for the areas.
        low_percent, high_percent: The range that holds the true percentage nine times in ten. None for
            a reader's own calipers, and in a result that was stored without it.
    """

    definition: str
    narrowest: int
    reference: int
    min_diameter_mm: float
    reference_diameter_mm: float
    percent: float
    area_percent: float
    low_percent: float | None = None
    high_percent: float | None = None

    @property
    def grade(self) -> str:
        """In words: under 30%, mild, moderate from 50%, or severe from 70%, of the figure as it is shown."""
        grades = {
            SEVERE_FROM_PERCENT: "severe",
            MODERATE_FROM_PERCENT: "moderate",
            MILD_FROM_PERCENT: "mild",
        }
        return next((grade for start, grade in grades.items() if round(self.percent) >= start), "under 30%")

    @property
    def span(self) -> str:
        """The range, such as "66-78"; or ""."""
        return "" if self.low_percent is None else f"{self.low_percent:.0f}-{self.high_percent:.0f}"

    @property
    def summary(self) -> str:
        """Such as "72% stenosis (66-78%, NASCET)"."""
        return f"{self.percent:.0f}% stenosis ({self.span and f'{self.span}%, '}{self.definition})"


@dataclass(frozen=True)
class Plaque:
    """The calcium's volume and widest arc, and the soft plaque's greatest thickness and its value there."""

    calcium_mm3: float
    calcium_arc_degrees: float
    soft_thickness_mm: float
    soft_hu: float | None


@dataclass(frozen=True)
class Lesion:
    """A stenosis, a near-occlusion, an occlusion, or a stretch that could not be seen.

    Attributes:
        id: Names it in its result, through edits and reruns.
        kind: STENOSIS, NEAR_OCCLUSION, OCCLUSION or UNSEEN.
        vessel: The artery.
        segment: The part of it, such as "bulb"; or "".
        route: The name of the route, or "" for an artery that has no centreline.
        start, stop: The route's sections that it covers, as in a slice.
        ras: Its narrowest point, or where it starts; None if that is unknown.
        length_mm: None if its end is unknown.
        stenosis: Only of a STENOSIS.
        high_percent: The worst stenosis that an UNSEEN stretch could hide.
        cause: Why a stretch is UNSEEN, such as MOTION.
        plaque: Of a stenosis or a near-occlusion.
        remark: What a reader must know of it, in sentences.
        tandem: The other severe lesions upstream or downstream of it, in words.
        review: "", CONFIRMED, DISMISSED, EDITED or ADDED.
        comment: The reader's own text.
        found_as: Its `summary` before the reader changed it.
        found_at: Its `ras` at that time.
    """

    id: str
    kind: str
    vessel: str
    segment: str = ""
    route: str = ""
    start: int = 0
    stop: int = 0
    ras: tuple[float, ...] | None = None
    length_mm: float | None = None
    stenosis: Stenosis | None = None
    high_percent: float | None = None
    cause: str = ""
    plaque: Plaque | None = None
    remark: str = ""
    tandem: str = ""
    review: str = ""
    comment: str = ""
    found_as: str = ""
    found_at: tuple[float, ...] | None = None

    @property
    def is_abnormal(self) -> bool:
        """False for the figure of a normal artery, which is a finding only as the reader has worked on it."""
        return not self.stenosis or round(self.stenosis.percent) >= MILD_FROM_PERCENT

    @property
    def note(self) -> str:
        """The remark, and the lesions in tandem with it."""
        return f"{self.remark} In tandem with {self.tandem}.".strip() if self.tandem else self.remark

    @property
    def grade(self) -> str:
        """That of its stenosis, or else OCCLUDED, NEAR_OCCLUSION or UNSEEN."""
        return self.stenosis.grade if self.stenosis else OCCLUDED if self.kind == OCCLUSION else self.kind

    @property
    def place(self) -> str:
        """Such as "right internal carotid artery, bulb"."""
        return ", ".join(filter(None, (full_name(self.vessel), self.segment)))

    @property
    def summary(self) -> str:
        """Such as "72% stenosis (66-78%, NASCET)" or "12 mm not seen (motion)"."""
        if self.stenosis:
            return self.stenosis.summary
        if self.kind != UNSEEN:
            return self.kind
        if not self.ras:
            return NOT_FOUND
        length = f"{max(self.length_mm, 1):.0f} mm " if self.length_mm else ""
        return f"{length}not seen" + (f" ({self.cause})" if self.cause else "")

    @property
    def title(self) -> str:
        """Such as "RICA, bulb: occlusion"."""
        return f"{', '.join(filter(None, (self.vessel, self.segment)))}: {self.summary}"


@dataclass(frozen=True, eq=False)
class ArteryLumen:
    """The answer for one artery.

    Attributes:
        vessel: Its segment's name.
        status: MEASURED, NOT_ASSESSED, NOT_TRACED, NEAR_OCCLUSION or OCCLUDED.
        note: Its lesions and its remark, in sentences; or "".
        profile: The whole route that it lies on, or None where it has no centreline.
        stenosis: If the status is MEASURED, its worst narrowing with the range of the whole artery.
        remark: What holds of it whatever its lesions, such as that it is hypoplastic.
    """

    vessel: str
    status: str
    note: str = ""
    profile: Profile | None = None
    stenosis: Stenosis | None = None
    remark: str = ""


@dataclass(frozen=True, eq=False)
class LumenResult:
    """An answer for each artery, the routes through them, and their lesions, worst first.

    `findings` repeat the rows for result.json, and `model` is the identity of the network.
    `is_whole_tree` says that the masks were of every artery that was seen, so that absences were counted.
    """

    arteries: tuple[ArteryLumen, ...]
    findings: tuple[Finding, ...] = ()
    routes: tuple[Profile, ...] = ()
    lesions: tuple[Lesion, ...] = ()
    model: dict[str, str] = field(default_factory=dict)
    is_whole_tree: bool = False

    def artery(self, vessel: str) -> ArteryLumen:
        """The row of an artery."""
        return _named({artery.vessel: artery for artery in self.arteries}, vessel, "artery")

    def route(self, name: str) -> Profile:
        """The route of that name."""
        return _named({route.name: route for route in self.routes}, name, "route")

    def lesion(self, lesion_id: str) -> Lesion:
        """The lesion with that id."""
        return _named({lesion.id: lesion for lesion in self.lesions}, lesion_id, "lesion")

    def to_dataframe(self, table: str = "lumen") -> "pd.DataFrame":
        """The table "lumen", "lesions" or "lumen_profiles", as in the file of that name."""
        import pandas as pd

        from .tables import TABLES

        columns, rows = _named(TABLES, table, "table")
        return pd.DataFrame(rows(self), columns=columns)


def _named(items: dict[str, _T], name: str, kind: str) -> _T:
    if name not in items:
        raise InputError(f"There is no {kind} {name!r}. Choose from: {', '.join(items) or 'none'}.")
    return items[name]


def stenosis_at(profile: Profile, narrowest: int, reference: int, definition: str) -> Stenosis:
    """The stenosis between two sections, with the range that follows from their intervals."""
    both = [int(narrowest), int(reference)]
    diameters, areas = profile.min_diameter_mm[both], profile.area_mm2[both]
    if not np.isfinite(diameters).all() or diameters[1] <= 0:
        raise InputError("The lumen was not measured at one of the two points. Move it to where it was.")
    (narrow_mm, normal_mm), ratio = diameters.tolist(), diameters[0] / diameters[1]
    below, above = diameters - profile.low_mm[both], profile.high_mm[both] - diameters
    # The errors are taken as independent.
    bounds = (
        ratio + np.hypot(np.hypot(above[0], ratio * below[1]) / normal_mm, _CHOICE_ERROR),
        ratio - np.hypot(np.hypot(below[0], ratio * above[1]) / normal_mm, _CHOICE_ERROR),
    )
    low, high = map(percent_of, bounds) if np.isfinite(bounds).all() else (None, None)
    percent, area_percent = percent_of(ratio), percent_of(areas[0] / areas[1])
    return Stenosis(definition, both[0], both[1], narrow_mm, normal_mm, percent, area_percent, low, high)


def percent_of(ratio: float) -> float:
    """The stenosis that leaves this share of the normal size."""
    return float(np.clip(100 * (1 - ratio), 0, HIGHEST_PERCENT))
