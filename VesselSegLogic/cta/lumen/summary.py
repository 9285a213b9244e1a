"""From lesions to the answer: their order, which are in tandem, and each artery's row."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from ...core.arteries import AORTA, UNNAMED
from ...core.findings import Finding
from .anatomy import BIFURCATION, BULB, ORIGIN, definition_at, is_large_vessel, is_upstream
from .grading import Calibre
from .result import (
    ADJACENT,
    DISMISSED,
    MEASURED,
    MILD_FROM_PERCENT,
    NASCET,
    NEAR_OCCLUSION,
    NOT_ASSESSED,
    NOT_EVALUATED,
    NOT_FOUND,
    NOT_TRACED,
    OCCLUDED,
    OCCLUSION,
    SCAN_EDGE,
    STENOSIS,
    UNSEEN,
    ArteryLumen,
    Lesion,
    LumenResult,
    Stenosis,
    capitalized,
    percent_of,
)
from .steps import steps_in

NEVER_GRADED = (UNNAMED.name, AORTA.name)
"""To say of these that they were not assessed would be noise on every scan."""

PARTLY_SEEN = "partly seen"

_END_MM = 3.0
_KINDS = (OCCLUSION, NEAR_OCCLUSION, STENOSIS, UNSEEN)
_SIGNIFICANT = (OCCLUDED, NEAR_OCCLUSION, "severe", "moderate")


def with_lesions(result: LumenResult, lesions: Iterable[Lesion], changed: Collection[str]) -> LumenResult:
    """The result with other lesions, and with the rows of the `changed` arteries following them."""
    result = replace(result, lesions=_ordered(_identified(list(lesions))))
    arteries = tuple(_row(result, row) if row.vessel in changed else row for row in result.arteries)
    findings = (_finding(artery) for artery in arteries if artery.note and artery.vessel not in NEVER_GRADED)
    return replace(result, arteries=arteries, findings=(*findings, Finding("lumen_scope", NOT_EVALUATED)))


def free_id(lesions: Iterable[Lesion], vessel: str) -> str:
    """An id that none of the lesions has."""
    taken = {lesion.id for lesion in lesions}
    return next(name for number in count(1) if (name := f"{vessel}-{number}") not in taken)


def _identified(lesions: list[Lesion]) -> list[Lesion]:
    for index, lesion in enumerate(lesions):
        lesions[index] = replace(lesion, id=lesion.id or free_id(lesions, lesion.vessel))
    return lesions


def standing_lesions(result: LumenResult) -> list[Lesion]:
    """Those that count. A dismissed occlusion leaves a stretch that has still not been measured."""
    unmeasured = [
        replace(one, kind=UNSEEN, cause="a dismissed occlusion", high_percent=100.0, remark="", review="")
        for one in result.lesions
        if (one.kind, one.review) == (OCCLUSION, DISMISSED) and one.route
        if OCCLUDED in result.route(one.route).states[one.start : one.stop]
    ]
    return [one for one in (*result.lesions, *unmeasured) if one.review != DISMISSED]


def own_figure(result: LumenResult, artery: ArteryLumen) -> Stenosis | None:
    """An artery's stenosis with the range of its own place; the row's also allows for unseen stretches.

    A normal figure is withheld where it would stand for an artery that was mostly not seen.
    """
    own = [one for one in standing_lesions(result) if one.vessel == artery.vessel]
    if figures := [one.stenosis for one in own if one.stenosis]:
        return artery.stenosis and max(figures, key=lambda one: one.percent)
    return None if _is_mostly_unseen(artery, own) or not artery.stenosis else figure_elsewhere(result, artery)


def verdict_of(result: LumenResult, artery: ArteryLumen) -> str:
    """An artery's grade, or why it has none. It is not called normal while much of it is unseen."""
    if not artery.stenosis:
        return NOT_FOUND if artery.status == NOT_TRACED else artery.status
    if round(artery.stenosis.percent) >= MILD_FROM_PERCENT:
        return artery.stenosis.grade
    own = [one for one in standing_lesions(result) if one.vessel == artery.vessel]
    is_partly_seen = may_hide_more(own, artery.stenosis) or _is_mostly_unseen(artery, own)
    return PARTLY_SEEN if is_partly_seen else artery.stenosis.grade


def may_hide_more(lesions: Iterable[Lesion], figure: Stenosis) -> bool:
    """Whether an unseen stretch could hold a stenosis that is graded, and is worse than the figure."""
    percent = max(figure.percent, MILD_FROM_PERCENT)
    return any(one.kind == UNSEEN and (one.high_percent or 0) > percent for one in lesions)


def _is_mostly_unseen(artery: ArteryLumen, own: list[Lesion]) -> bool:
    sections = len(artery.profile.sections_of(artery.vessel)) if artery.profile else np.inf
    return sum(one.stop - one.start for one in own if one.kind == UNSEEN) > sections / 2


def figure_elsewhere(result: LumenResult, artery: ArteryLumen) -> Stenosis | None:
    """That of an artery outside its lesions."""
    own = [one for one in result.lesions if one.vessel == artery.vessel]
    return _least_normal(artery, own) if own else artery.stenosis


def in_first_order(lesions: Sequence[Lesion]) -> Sequence[Lesion]:
    """With each dismissed one in the place that it had before."""
    if not any(one.review == DISMISSED for one in lesions):
        return lesions
    by_id = {one.id: one for one in lesions}
    return [by_id[one.id] for one in _ordered([replace(one, review="") for one in lesions])]


def is_side_stretch(lesion: Lesion) -> bool:
    """Whether it is an unseen stretch off the main way to the brain, of which a scan often has many."""
    return lesion.kind == UNSEEN and (lesion.segment == "M2" or not is_large_vessel(lesion.vessel))


def _rank(lesion: Lesion) -> tuple[float | str, ...]:
    percent = lesion.stenosis.percent if lesion.stenosis else lesion.high_percent or 0
    is_lesser = lesion.kind == OCCLUSION and not is_large_vessel(lesion.vessel)
    is_lesser |= is_side_stretch(lesion) or lesion.cause == SCAN_EDGE
    order = lesion.review == DISMISSED, _KINDS.index(lesion.kind), is_lesser
    return (
        *order,
        -round(percent, -1 if lesion.kind == UNSEEN else 6),
        -(lesion.length_mm or np.inf),
        lesion.id,
    )


def _ordered(lesions: list[Lesion]) -> tuple[Lesion, ...]:
    """Worst first, each significant lesion followed by those on the same way to the brain."""
    lesions = sorted(lesions, key=_rank)
    significant = [one for one in lesions if one.grade in _SIGNIFICANT and one.review != DISMISSED]
    ordered: dict[str, Lesion] = {}
    for lesion in lesions:
        for one in (lesion, *_in_line(lesion, significant)):
            apart = [other for other in _in_line(one, significant) if not _touch(one, other)]
            tandem = " and ".join(f"the {other.kind} of the {other.place}" for other in apart)
            ordered.setdefault(one.id, replace(one, tandem=tandem))
    return tuple(ordered.values())


def _in_line(lesion: Lesion, significant: list[Lesion]) -> list[Lesion]:
    return [
        other
        for other in significant
        if lesion in significant
        and other is not lesion
        and (is_upstream(other.vessel, lesion.vessel) or is_upstream(lesion.vessel, other.vessel))
    ]


def _touch(one: Lesion, other: Lesion) -> bool:
    """Whether two lesions are one plaque or one clot in two arteries."""
    is_abutting = one.start <= other.stop and other.start <= one.stop
    return (
        is_abutting
        if one.route == other.route != ""
        else one.kind == other.kind == OCCLUSION and not (one.length_mm and other.length_mm)
    )


def _row(result: LumenResult, artery: ArteryLumen) -> ArteryLumen:
    own = [one for one in result.lesions if one.vessel == artery.vessel]
    standing = sorted((one for one in standing_lesions(result) if one.vessel == artery.vessel), key=_rank)
    worst = standing[0] if standing and standing[0].kind != UNSEEN else None
    said = [_sentence(one) for one in standing if one is not worst or not one.stenosis]
    note = " ".join(filter(None, (worst.note if worst and worst.stenosis else "", *said, artery.remark)))
    profile = result.route(worst.route) if worst and worst.route else artery.profile
    artery = replace(artery, note=note, profile=profile, stenosis=None)
    if worst and not worst.stenosis:
        return replace(artery, status=OCCLUDED if worst.kind == OCCLUSION else NEAR_OCCLUSION)
    stenosis = worst.stenosis if worst else _least_normal(artery, own)
    if stenosis is None:
        states = (
            {profile.states[index] for index in profile.sections_of(artery.vessel)}
            if profile
            else {artery.status}
        )
        is_traced = bool(states & {MEASURED, NOT_ASSESSED})
        note = note or "Too little of it is in view to hold one part against another." * (MEASURED in states)
        return replace(artery, status=NOT_ASSESSED if is_traced else NOT_TRACED, note=note)
    highs = [(one.stenosis.high_percent if one.stenosis else one.high_percent) or 0 for one in standing]
    if (high := max([stenosis.high_percent or 0, *highs])) > stenosis.percent:
        low = stenosis.percent if stenosis.low_percent is None else stenosis.low_percent
        stenosis = replace(stenosis, low_percent=low, high_percent=high)
    return replace(artery, status=MEASURED, stenosis=stenosis)


def where_in(segment: str) -> str:
    """Such as " at the bulb" or " in the V4 segment", to follow a lesion's summary; or ""."""
    if segment in (ORIGIN, BIFURCATION, BULB):
        return f" at the {segment}"
    return segment and f" in the {segment} segment"


def _sentence(lesion: Lesion) -> str:
    text = ("Also " if lesion.stenosis else "") + lesion.summary
    return f"{capitalized(text)}{where_in(lesion.segment)}. {lesion.note}".strip()


def _normal_figure(calibre: Calibre, sections: np.ndarray) -> Stenosis | None:
    """At the first section that reads under 30%, since a row must not grade what is no finding.

    A distant reference would make a stenosis of a taper. One that remains widens the range, as does one
    at the route's end, where the artery is seen on one side only.
    """
    high = 0.0
    for index in sections.tolist():
        if min(index, len(calibre.share) - 1 - index) < steps_in(_END_MM):
            high = max(high, found[0].percent if (found := calibre.stenosis(index, ADJACENT)) else 0)
            continue
        for definition in (None, ADJACENT):
            if not (found := calibre.stenosis(index, definition)):
                return None
            if round((figure := found[0]).percent) < MILD_FROM_PERCENT:
                widened = None if figure.high_percent is None else max(high, figure.high_percent)
                return replace(figure, high_percent=widened)
        high = max(high, figure.percent)
    return None


def _least_normal(artery: ArteryLumen, lesions: list[Lesion]) -> Stenosis | None:
    """The figure of an artery that has no stenosis: its narrowest place outside the lesions."""
    if (route := artery.profile) is None:
        return None
    calibre = Calibre(route)
    is_free = calibre.is_known & (calibre.vessels == artery.vessel)
    for lesion in lesions:
        if lesion.route == route.name:
            is_free[lesion.start : lesion.stop] = False
    free = np.flatnonzero(is_free)
    # Of a carotid that is normal throughout, the NASCET figure is the one that is asked for.
    neck = [index for index in free if definition_at(artery.vessel, route.segments[index]) == NASCET]
    if not len(chosen := np.array(neck or free)):
        return None
    found = _normal_figure(calibre, chosen[np.argsort(calibre.share[chosen], kind="stable")])
    if found is None or found.high_percent is None:
        return found
    return replace(found, high_percent=max(found.high_percent, percent_of(calibre.least_share(free))))


def _finding(artery: ArteryLumen) -> Finding:
    if artery.status == MEASURED:
        return Finding("lumen_remark", artery.note, artery.vessel)
    is_said = artery.status in (OCCLUDED, NEAR_OCCLUSION)
    is_said |= artery.note.lower().startswith(NOT_FOUND)
    status = NOT_FOUND if artery.status == NOT_TRACED else artery.status
    message = artery.note if is_said else f"{status.capitalize()}. {artery.note}"
    return Finding("lumen_" + artery.status.replace(" ", "_").replace("-", "_"), message, artery.vessel)
