"""Carrying a reader's changes over to a new measurement of the same scan."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from .anatomy import definition_at
from .edits import regraded
from .result import (
    ADDED,
    CONFIRMED,
    DISMISSED,
    EDITED,
    GAP,
    NOT_FOUND,
    OCCLUSION,
    UNSEEN,
    Lesion,
    LumenResult,
)
from .summary import with_lesions

_REMOVED = "Its mask was removed here, so whether it is open is unknown."
_SAME_PLACE_MM, _SAME_LUMEN_MM = 5.0, 1.5


def carry_over(old: LumenResult, new: LumenResult) -> LumenResult:
    """A rerun's result with the reader's edits of an earlier one, and with its ids where lesions recur.

    What the reader added, changed or confirmed stands with its figures, in place of what the rerun found
    there, or where the reader moved it from. A dismissal or a comment passes to the lesion of the same kind
    at the same place.
    """
    fresh, kept = [replace(lesion, id="") for lesion in new.lesions], []
    # The reader's lesions choose first, so that a neighbour cannot take their match.
    for before in sorted(old.lesions, key=lambda one: not (one.review or one.comment)):
        lesion = _renamed(before, new)
        match = _match(old, lesion, new, fresh)
        if lesion.review in (ADDED, EDITED, CONFIRMED) or lesion.found_as:
            lesion = _moved_to(old, lesion, new)
            rules = {definition_at(one.vessel, one.segment) for one in (before, lesion)}
            is_on_new = lesion.route in {route.name for route in new.routes}
            kept.append(regraded(new.route(lesion.route), lesion) if is_on_new and len(rules) > 1 else lesion)
        elif match:
            kept.append(replace(match, id=lesion.id, review=lesion.review, comment=lesion.comment))
        elif lesion.comment:
            review = DISMISSED if lesion.is_abnormal else lesion.review
            kept.append(replace(_moved_to(old, lesion, new), review=review))
        fresh = [one for one in fresh if one is not match]
    rows = {artery.vessel for artery in new.arteries}
    lost = [replace(old.artery(name), profile=None) for name in sorted({one.vessel for one in kept} - rows)]
    on_old = {one.route for one in kept} - {route.name for route in new.routes}
    routes = [
        replace(route, name=_earlier(route.name)) for route in old.routes if _earlier(route.name) in on_old
    ]
    new = replace(new, arteries=(*new.arteries, *lost), routes=(*new.routes, *routes))
    return with_lesions(new, [*kept, *fresh], {one.vessel for one in kept if one.review or one.comment})


def without_new_occlusions(old: LumenResult, new: LumenResult, *, after_removal: bool) -> LumenResult:
    """Removing a mask closes no artery. An occlusion or absence that it brings is unseen, and stays so."""
    lost = {one.vessel for one in old.lesions if _is_lost(one) and one.remark != _REMOVED}
    changed = {one.vessel for one in new.lesions if _is_lost(one)} - lost
    if not after_removal:
        changed &= {one.vessel for one in old.lesions if one.remark == _REMOVED}
    lesions = [
        replace(one, kind=UNSEEN, cause=GAP if one.route else "", high_percent=100.0, remark=_REMOVED)
        if _is_lost(one) and one.vessel in changed
        else one
        for one in new.lesions
    ]
    return with_lesions(new, lesions, changed)


def _is_lost(lesion: Lesion) -> bool:
    return lesion.kind == OCCLUSION or lesion.summary == NOT_FOUND


def removed_with(old: LumenResult, new: LumenResult, vessels: Collection[str]) -> list[Lesion]:
    """The lesions of some arteries, whose masks the reader has changed, that no longer lie in any artery."""
    return [
        lesion
        for lesion in old.lesions
        if lesion.vessel in vessels
        and lesion.route
        and _renamed(lesion, new).vessel not in {vessel for _, vessel, _ in _sections_near(lesion, new)}
    ]


def _sections_near(lesion: Lesion, new: LumenResult) -> list[tuple[float, str, str]]:
    """The distance, the artery and the segment of each."""
    return [
        (distance_mm, route.vessels[index], route.segments[index])
        for route in (new.routes if lesion.ras else ())
        for index, distance_mm in enumerate(np.linalg.norm(route.points_ras - lesion.ras, axis=1))
        if distance_mm <= _SAME_PLACE_MM
    ]


def _renamed(lesion: Lesion, new: LumenResult) -> Lesion:
    """The lesion in the artery that now runs through its place, if its own no longer comes near."""
    near = _sections_near(lesion, new) if lesion.review or lesion.comment else []
    if not near or lesion.vessel in {vessel for _, vessel, _ in near} or min(near)[0] > _SAME_LUMEN_MM:
        return lesion
    return replace(lesion, vessel=min(near)[1], segment=min(near)[2])


def _distance_mm(ras: tuple[float, ...] | None, other: Lesion) -> float:
    return float(np.linalg.norm(np.subtract(ras, other.ras))) if ras and other.ras else np.inf


def _earlier(name: str) -> str:
    return name.removesuffix(" (earlier)") + " (earlier)"


def _match(old: LumenResult, lesion: Lesion, new: LumenResult, fresh: list[Lesion]) -> Lesion | None:
    """The nearest new lesion of its kind where it was first found, or else where it is now."""
    found_as = lesion.found_as.replace("not seen", UNSEEN).replace(NOT_FOUND, UNSEEN)
    alike = [one for one in fresh if one.kind in (lesion.kind, *found_as.split())]

    def is_near(other: Lesion, points: np.ndarray) -> bool:
        gaps_mm = np.linalg.norm(points[:, None] - _points_of(new, other), axis=-1)
        return bool(gaps_mm.min(initial=np.inf) <= _SAME_PLACE_MM)

    if lesion.found_at and lesion.route:
        vessels, origin = {lesion.vessel, *old.route(lesion.route).vessels}, np.array([lesion.found_at])
        if there := [one for one in alike if one.vessel in vessels and one.route and is_near(one, origin)]:
            return min(there, key=lambda one: _distance_mm(lesion.found_at, one))
    here = [
        one
        for one in alike
        if one.vessel == lesion.vessel
        and (not (lesion.route and one.route) or is_near(one, _points_of(old, lesion)))
    ]
    return min(here, key=lambda one: _distance_mm(lesion.ras, one), default=None)


def _points_of(result: LumenResult, lesion: Lesion) -> np.ndarray:
    return result.route(lesion.route).points_ras[lesion.start : lesion.stop]


def _moved_to(old: LumenResult, lesion: Lesion, new: LumenResult) -> Lesion:
    """The lesion on the new route through its points, or else on its old one, which is then kept."""
    if not lesion.route:
        return lesion
    stenosis = lesion.stenosis
    indices = [lesion.start, lesion.stop - 1, *((stenosis.narrowest, stenosis.reference) if stenosis else ())]
    points = old.route(lesion.route).points_ras[indices]
    for route in sorted(new.routes, key=lambda route: route.name != lesion.route):
        moved = [route.nearest(point) for point in points]
        if (
            lesion.vessel in route.vessels
            and np.linalg.norm(route.points_ras[moved] - points, axis=1).max() <= _SAME_PLACE_MM
        ):
            stenosis = stenosis and replace(stenosis, narrowest=moved[2], reference=moved[3])
            return replace(
                lesion, route=route.name, start=min(moved[:2]), stop=max(moved[:2]) + 1, stenosis=stenosis
            )
    return replace(lesion, route=_earlier(lesion.route))
