"""The answer for one artery, with no false finding and no false comfort."""

from dataclasses import dataclass

import numpy as np

from ...arteries import ARTERY_BY_NAME, LCCA, LECA, LICA, LVA, RCCA, RECA, RICA, RVA
from .curves import STEP_MM, runs, steps_in
from .narrowing import Calibre
from .result import (
    ADJACENT,
    MEASURED,
    MILD_FROM_PERCENT,
    NASCET,
    NEAR_OCCLUSION,
    NOT_ASSESSED,
    NOT_TRACED,
    OCCLUDED,
    SEVERE_FROM_PERCENT,
    WASID,
    ArteryLumen,
    Stenosis,
)
from .surroundings import End
from .survey import DARK, DIM, GAP, OPEN, STENT, STREAK, UNCLEAR, UNNAMED, Survey

INTERNAL_CAROTIDS = (RICA.name, LICA.name)
VERTEBRALS = (RVA.name, LVA.name)
EXTERNAL_CAROTIDS = (RECA.name, LECA.name)
COMMON_CAROTIDS = (RCCA.name, LCCA.name)

_SHORTEST_MM = 8.0
_SHORTEST_BLIND_SPOT_MM = 3.0  # A lesser doubt cannot hide a stenosis.
_SMALLEST_DIAMETER_MM, _SMALLEST_DIAMETER_PER_BLUR = 1.4, 3.4
_HYPOPLASTIC_BELOW_MM = dict.fromkeys(VERTEBRALS, 2.2) | dict.fromkeys(INTERNAL_CAROTIDS, 2.8)
# A throat of at most the first, followed by an artery of at most the second. The former pair is Bartlett's.
_NEAR_OCCLUSION_MM = ((1.3, 3.5), (2.0, 3.0))


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that is known of one artery.

    Attributes:
        name: Its segment's name.
        survey: Its sections.
        ends: What its first and its last point run into.
        intracranial_from: The index of its first section inside the skull; their count if there is none.
        stray_mm: The length of the parts of its mask that do not follow on from the rest.
    """

    name: str
    survey: Survey
    ends: tuple[End, End]
    intracranial_from: int
    stray_mm: float = 0.0

    @property
    def is_measurable(self) -> bool:
        """Whether enough sections were measured to speak of a calibre."""
        return bool(np.sum(self.survey.doubts == "") >= steps_in(_SHORTEST_MM))

    def place(self, run: slice) -> str:
        """A stretch as notes give it."""
        first, last = self.survey.profile.distance_mm[[run.start, run.stop - 1]]
        return f"from {first:.0f} to {last + STEP_MM:.0f} mm"


@dataclass(frozen=True)
class _BlindSpot:
    """A stretch that could hide a stenosis. It starts at the section `start`."""

    status: str
    note: str
    start: int


def judge(evidence: Evidence, opposite: Evidence | None) -> ArteryLumen:
    """The status and the stenosis of an artery, given the same artery on the other side if there is one."""
    spots = _blind_spots(evidence)
    notes = [spot.note for spot in spots] + _remarks(evidence)

    def answer(status: str, *first_notes: str, stenosis: Stenosis | None = None) -> ArteryLumen:
        note = " ".join([*first_notes, *notes])
        return ArteryLumen(evidence.name, status, note, evidence.survey.profile, stenosis)

    if occlusion := _occlusion_note(evidence):
        return answer(OCCLUDED, occlusion)
    if not evidence.is_measurable:
        return answer(spots[0].status) if spots else answer(NOT_ASSESSED, "Too little of it is in the mask.")
    calibre = Calibre(evidence.survey.profile, tapers=evidence.name not in COMMON_CAROTIDS)
    if collapse := _collapse_note(evidence, calibre, opposite):
        return answer(NEAR_OCCLUSION, collapse)
    if calibre.usual_mm < max(_SMALLEST_DIAMETER_MM, _SMALLEST_DIAMETER_PER_BLUR * evidence.survey.blur_mm):
        return answer(NOT_ASSESSED, "The lumen is too small for the scan's resolution.")
    if calibre.usual_mm < _HYPOPLASTIC_BELOW_MM.get(evidence.name, 0):
        notes.insert(0, f"Thin throughout ({calibre.usual_mm:.1f} mm), as in hypoplasia.")
    stenoses = _stenoses(evidence, calibre)
    if not stenoses:
        return answer(NOT_ASSESSED, "There is no normal stretch to compare with.")
    worst = stenoses[0]
    if tapering := _tapering(evidence, calibre):
        spots.append(tapering)
        notes.append(tapering.note)
    # NASCET speaks of the neck alone, so what is unseen inside the skull does not take its figure away.
    hiding = [spot for spot in spots if worst.definition != NASCET or spot.start < evidence.intracranial_from]
    if hiding and worst.percent < SEVERE_FROM_PERCENT:
        notes.append(f"Elsewhere at most {worst.percent:.0f}% ({worst.definition}).")
        return answer(hiding[0].status)
    return answer(MEASURED, *_stenosis_notes(evidence, stenoses), stenosis=worst)


def _stenoses(evidence: Evidence, calibre: Calibre) -> list[Stenosis]:
    """The worst narrowing outside the skull and inside it, the worse first."""
    entry, is_carotid = evidence.intracranial_from, evidence.name in INTERNAL_CAROTIDS
    zones = ((slice(0, entry), NASCET if is_carotid else ADJACENT), (slice(entry, None), WASID))
    found = [stenosis for zone in zones if (stenosis := calibre.worst_stenosis(*zone))]
    # Of a carotid that is normal throughout, the NASCET figure is the one that is asked for.
    return sorted(
        found, key=lambda one: (one.definition != NASCET and one.percent < MILD_FROM_PERCENT, -one.percent)
    )


def _stenosis_notes(evidence: Evidence, stenoses: list[Stenosis]) -> list[str]:
    worst, survey, distances_mm = stenoses[0], evidence.survey, evidence.survey.profile.distance_mm
    notes = [
        f"Also {other.percent:.0f}% ({other.definition}) at {distances_mm[other.narrowest]:.0f} mm."
        for other in stenoses[1:]
        if other.percent >= MILD_FROM_PERCENT
    ]
    if survey.is_invisible[worst.narrowest]:
        notes.insert(0, "No lumen is visible at the narrowest point: it is finer still, or briefly closed.")
    elif worst.min_diameter_mm < 2 * survey.blur_mm:
        notes.insert(
            0, "The narrowest lumen is finer than the scan resolves, and is sized by its brightness."
        )
    return notes


def _occlusion_note(evidence: Evidence) -> str:
    if dark := runs(evidence.survey.doubts == DARK):
        return f"No enhancement along its course {evidence.place(dark[0])}."
    if _must_go_on(evidence) and evidence.ends.count(End.BLIND) == 1 and DIM not in evidence.survey.doubts:
        side = "before its start" if evidence.ends[0] is End.BLIND else "beyond its end"
        return f"No enhancement along its course {side}."
    return ""


def _must_go_on(evidence: Evidence) -> bool:
    """Whether it is an artery that never simply fades out."""
    return evidence.name in ARTERY_BY_NAME and evidence.name not in EXTERNAL_CAROTIDS


def _blind_spots(evidence: Evidence) -> list[_BlindSpot]:
    doubts, spots = evidence.survey.doubts, []
    for doubt in (GAP, UNNAMED, STENT, STREAK, DIM, UNCLEAR):
        status = NOT_TRACED if doubt == GAP else NOT_ASSESSED
        for run in runs(doubts == doubt, _SHORTEST_BLIND_SPOT_MM if doubt == UNCLEAR else 0):
            spots.append(
                _BlindSpot(status, f"{status.capitalize()} {evidence.place(run)}: {doubt}.", run.start)
            )
    if evidence.stray_mm >= _SHORTEST_MM:
        note = f"Not traced: {evidence.stray_mm:.0f} mm of its mask do not follow on from the rest."
        spots.append(_BlindSpot(NOT_TRACED, note, 0))
    for end, side, start in zip(
        evidence.ends, ("before its start", "beyond its end"), (0, len(doubts) - 1), strict=True
    ):
        if end is End.UNCLEAR and _must_go_on(evidence):
            spots.append(_BlindSpot(NOT_TRACED, f"Not traced {side}, where no normal lumen follows.", start))
    return spots


def _remarks(evidence: Evidence) -> list[str]:
    notes = []
    if (open_mm := STEP_MM * np.sum(evidence.survey.doubts == OPEN)) >= _SHORTEST_BLIND_SPOT_MM:
        notes.append(f"{open_mm:.0f} mm are {OPEN}.")
    if End.LUMEN in evidence.ends and _must_go_on(evidence):
        notes.append("The artery goes on beyond its mask, and only the masked part was measured.")
    return notes


def _tapering(evidence: Evidence, calibre: Calibre) -> _BlindSpot | None:
    """A stretch at the far end that is under half as wide as the rest, and so has no reference beyond it."""
    if evidence.name in EXTERNAL_CAROTIDS or not len(
        thin := np.flatnonzero(calibre.expected_mm < calibre.usual_mm / 2)
    ):
        return None
    place = evidence.place(slice(thin[0], thin[-1] + 1))
    return _BlindSpot(
        NOT_ASSESSED, f"Not assessed {place}: it narrows, with no normal artery beyond.", thin[0]
    )


def _collapse_note(evidence: Evidence, calibre: Calibre, opposite: Evidence | None) -> str:
    """Describe a tight narrowing beyond which the artery stays small; "" if there is none."""
    diameters = evidence.survey.profile.min_diameter_mm
    is_carotid = evidence.name in INTERNAL_CAROTIDS
    neck = diameters[: evidence.intracranial_from] if is_carotid else diameters
    if np.isfinite(neck).sum() < steps_in(_SHORTEST_MM):
        return ""
    # In a string-like artery the narrowest section may be anywhere; the throat is the first nearly as narrow.
    throat = int(np.argmax(neck <= 1.25 * np.nanmin(neck)))
    throat_mm = float(np.nanmin(neck))
    before, beyond = (side[np.isfinite(side)] for side in (neck[:throat], neck[throat:]))
    if len(beyond) < steps_in(_SHORTEST_MM):
        return ""
    beyond_mm = float(np.median(beyond[len(beyond) // 2 :]))
    before_mm = float(np.percentile(before, 75)) if len(before) >= steps_in(2) else np.nan
    if is_carotid:
        normal_mm = _cervical_mm(opposite)
        is_small = (
            beyond_mm <= 0.8 * normal_mm
            if np.isfinite(normal_mm)
            else beyond_mm <= 0.7 * before_mm or (np.isnan(before_mm) and beyond_mm <= 2.8)
        )
        is_small = is_small or beyond_mm <= 0.45 * before_mm
        is_tight = throat_mm <= 0.6 * np.nanmax([before_mm, beyond_mm])
    else:
        is_small, is_tight = beyond_mm <= 0.55 * before_mm, throat_mm <= 0.7 * beyond_mm
    is_within = any(throat_mm <= tight and beyond_mm <= small for tight, small in _NEAR_OCCLUSION_MM)
    if not (is_small and is_tight and is_within) or evidence.name in EXTERNAL_CAROTIDS:
        return ""
    at_mm = evidence.survey.profile.distance_mm[throat]
    return (
        f"A tight stenosis at {at_mm:.0f} mm, with the artery collapsed to {beyond_mm:.1f} mm beyond it. "
        "A percentage would understate it."
    )


def _cervical_mm(evidence: Evidence | None) -> float:
    """The usual diameter of the further half of an artery's part in the neck, or NaN."""
    if evidence is None:
        return np.nan
    further = evidence.survey.profile.min_diameter_mm[
        evidence.intracranial_from // 2 : evidence.intracranial_from
    ]
    return (
        float(np.nanmedian(further)) if np.isfinite(further).sum() >= steps_in(_SHORTEST_MM / 2) else np.nan
    )
