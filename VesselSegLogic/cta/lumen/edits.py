"""A reader's changes to a result. Each gives a new result, whose rows and order follow its lesions."""

from dataclasses import replace

import numpy as np

from ...core.errors import InputError
from .anatomy import definition_at
from .grading import Calibre
from .lesions import lesion_over, plaque_over, stenosis_lesion
from .result import (
    ADDED,
    CONFIRMED,
    DISMISSED,
    EDITED,
    NEAR_OCCLUSION,
    OCCLUSION,
    STENOSIS,
    UNSEEN,
    Lesion,
    LumenResult,
    Profile,
    Stenosis,
    percent_of,
    stenosis_at,
)
from .summary import figure_elsewhere, free_id, with_lesions

WITH_CALIPERS = "Measured with the reader's calipers."
_NOTHING = "no finding"
"""What a lesion was found as, while the reader who added it has it dismissed."""


def confirm(result: LumenResult, lesion_id: str) -> LumenResult:
    """Agree with a lesion as it stands, also after dismissing it. One that was changed stays marked so."""
    lesion = result.lesion(lesion_id)
    if lesion.found_as == _NOTHING:
        return _with(result, replace(lesion, review=ADDED, found_as=""))
    review = ADDED if lesion.review == ADDED else EDITED if lesion.found_as else CONFIRMED
    return _with(result, replace(lesion, review=review))


def dismiss(result: LumenResult, lesion_id: str) -> LumenResult:
    """Take a lesion out of its artery's row. It stays in the list, last."""
    lesion = result.lesion(lesion_id)
    found_as = _NOTHING if lesion.review == ADDED else lesion.found_as
    return _with(result, replace(lesion, review=DISMISSED, found_as=found_as))


def comment(result: LumenResult, lesion_id: str, text: str) -> LumenResult:
    """Replace the reader's comment on a lesion."""
    own = result.lesion(lesion_id)
    return replace(
        result, lesions=tuple(replace(one, comment=text) if one is own else one for one in result.lesions)
    )


def restore(result: LumenResult, earlier: Lesion) -> LumenResult:
    """Put a lesion back as it was on the same routes, with the comment that it has now."""
    return _with(result, replace(earlier, comment=result.lesion(earlier.id).comment))


def add_lesion(
    result: LumenResult, route: str, section: int, kind: str = STENOSIS, reference: int | None = None
) -> tuple[LumenResult, str]:
    """Add a lesion at a section of a route, and give its id. A stenosis finds its own reference."""
    lesion = _placed(result.route(route), kind, section, reference)
    lesion = replace(lesion, id=free_id(result.lesions, lesion.vessel), review=ADDED)
    return _with(result, lesion), lesion.id


def lesion_for(result: LumenResult, vessel: str) -> tuple[LumenResult, str]:
    """The id of the lesion behind an artery's row. A normal artery gets one, with its figure."""
    artery = result.artery(vessel)
    for kind in (OCCLUSION, NEAR_OCCLUSION, STENOSIS):
        own = [one for one in result.lesions if (one.vessel, one.kind) == (vessel, kind)]
        if own := [one for one in own if one.review != DISMISSED]:
            return result, max(own, key=lambda one: one.stenosis.percent if one.stenosis else 0).id
    if artery.profile is None or artery.stenosis is None:
        raise InputError(f"{vessel} was not measured, so it has no points to move. Trace it first.")
    figure = figure_elsewhere(result, artery) or artery.stenosis
    result, lesion_id = add_lesion(result, artery.profile.name, figure.narrowest, STENOSIS, figure.reference)
    return _with(result, replace(result.lesion(lesion_id), stenosis=figure, review="")), lesion_id


def move_points(
    result: LumenResult, lesion_id: str, narrowest: int | None = None, reference: int | None = None
) -> LumenResult:
    """Move a lesion's narrowest point or its reference to the nearest measured section of its route.

    The reference stays where it is, unless the narrowest point moves to where another definition holds.
    A point that stays keeps the reader's caliper.
    """
    lesion = result.lesion(lesion_id)
    route = _route_of(result, lesion)
    before = _section_of(route, lesion)
    narrowest = before if narrowest is None else _checked(route, narrowest)
    rules = {
        (route.vessels[i], definition_at(route.vessels[i], route.segments[i])) for i in (before, narrowest)
    }
    if reference is None and lesion.stenosis and len(rules) == 1:
        reference = lesion.stenosis.reference
    moved = _placed(route, lesion.kind, narrowest, reference)
    if lesion.remark == WITH_CALIPERS and narrowest == before and not _is_known(route, before):
        moved = _held_at(route, lesion, reference)
    result = _changed(result, lesion, moved)
    if lesion.remark == WITH_CALIPERS and (old := lesion.stenosis) and (new := moved.stenosis):
        if old.narrowest == new.narrowest and old.min_diameter_mm != new.min_diameter_mm:
            result = set_calipers(result, lesion_id, min_diameter_mm=old.min_diameter_mm)
        if old.reference == new.reference and old.reference_diameter_mm != new.reference_diameter_mm:
            result = set_calipers(result, lesion_id, reference_diameter_mm=old.reference_diameter_mm)
    return result


def set_kind(result: LumenResult, lesion_id: str, kind: str) -> LumenResult:
    """Call a lesion a stenosis, a near-occlusion, an occlusion or unseen."""
    lesion = result.lesion(lesion_id)
    if kind == lesion.kind:
        return result
    if not lesion.route and kind in (OCCLUSION, UNSEEN):
        high_percent = 100.0 if kind == UNSEEN else None
        return _changed(result, lesion, replace(lesion, kind=kind, high_percent=high_percent, remark=""))
    route = _route_of(result, lesion)
    section = _section_of(route, lesion)
    if kind == STENOSIS and not _is_known(route, section):
        raise InputError("The lumen was not measured here. Draw a caliper across it in the cross-section.")
    new = _placed(route, kind, section, None)
    if kind != STENOSIS:
        new = replace(new, start=lesion.start, stop=lesion.stop, length_mm=lesion.length_mm)
    return _changed(result, lesion, new)


def set_calipers(
    result: LumenResult,
    lesion_id: str,
    min_diameter_mm: float | None = None,
    reference_diameter_mm: float | None = None,
) -> LumenResult:
    """Replace a stenosis's diameters with the reader's. It then has no range, and its areas are circles.

    A minimum diameter makes a stenosis of any other lesion, also where the lumen was not measured.
    """
    before = lesion = result.lesion(lesion_id)
    if not lesion.stenosis and min_diameter_mm is not None:
        lesion = _held_at(_route_of(result, lesion), lesion, None)
    if (stenosis := lesion.stenosis) is None:
        raise InputError("Only a stenosis has a reference. Give this finding's minimum diameter first.")
    narrow_mm = stenosis.min_diameter_mm if min_diameter_mm is None else float(min_diameter_mm)
    normal_mm = (
        stenosis.reference_diameter_mm if reference_diameter_mm is None else float(reference_diameter_mm)
    )
    if not (0 <= narrow_mm < np.inf and 0 < normal_mm < np.inf):
        raise InputError("A diameter cannot be negative, and the reference must be over 0 mm.")
    stenosis = _with_diameters(stenosis, narrow_mm, normal_mm)
    return _changed(result, before, replace(lesion, stenosis=stenosis, remark=WITH_CALIPERS))


def regraded(route: Profile, lesion: Lesion) -> Lesion:
    """A stenosis against the reference that its place now asks for. The reader's minimum diameter stays."""
    if not (lesion.stenosis and Calibre(route).is_known[route.sections_of(lesion.vessel)].any()):
        return lesion
    if lesion.remark != WITH_CALIPERS:
        placed = _placed(route, STENOSIS, lesion.stenosis.narrowest, None)
        return replace(lesion, stenosis=placed.stenosis, remark=placed.remark)
    held = _held_at(route, lesion, None).stenosis
    assert held
    stenosis = _with_diameters(held, lesion.stenosis.min_diameter_mm, held.reference_diameter_mm)
    return replace(lesion, stenosis=stenosis)


def _with_diameters(stenosis: Stenosis, narrow_mm: float, normal_mm: float) -> Stenosis:
    return replace(
        stenosis,
        min_diameter_mm=narrow_mm,
        reference_diameter_mm=normal_mm,
        percent=percent_of(narrow_mm / normal_mm),
        area_percent=percent_of((narrow_mm / normal_mm) ** 2),
        low_percent=None,
        high_percent=None,
    )


def _route_of(result: LumenResult, lesion: Lesion) -> Profile:
    if not lesion.route:
        raise InputError(f"{lesion.vessel} has no centreline to put a point on. Trace it first.")
    return result.route(lesion.route)


def _section_of(route: Profile, lesion: Lesion) -> int:
    return lesion.stenosis.narrowest if lesion.stenosis else route.nearest(np.array(lesion.ras))


def _checked(route: Profile, section: int) -> int:
    if not 0 <= section < len(route.states):
        raise InputError(f"{route.name} has sections 0 to {len(route.states) - 1}, and no {section}.")
    return int(section)


def _placed(route: Profile, kind: str, section: int, reference: int | None) -> Lesion:
    calibre, section = Calibre(route), _checked(route, section)
    if kind in (NEAR_OCCLUSION, OCCLUSION, UNSEEN):
        span = calibre.extent_of(section)
        plaque = plaque_over(route, span) if kind == NEAR_OCCLUSION else None
        lesion = lesion_over(route, kind, span, section)
        return replace(lesion, plaque=plaque, high_percent=100.0 if kind == UNSEEN else None)
    if kind != STENOSIS:
        raise InputError(f"A lesion is {STENOSIS}, {NEAR_OCCLUSION}, {OCCLUSION} or {UNSEEN}, not {kind!r}.")
    if not len(known := np.flatnonzero(calibre.is_known & (route.min_diameter_mm >= 0))):
        raise InputError(f"No section of {route.name} was measured. Trace the artery first.")
    section = int(known[np.argmin(np.abs(known - section))])
    found = calibre.stenosis(section)
    if reference is None and found:
        return stenosis_lesion(calibre, *found)
    wanted = int(np.nanargmax(calibre.even_mm)) if reference is None else _checked(route, reference)
    reference = int(known[np.argmin(np.abs(known - wanted))])
    stenosis = stenosis_at(route, section, reference, calibre.definition_between(section, reference))
    return stenosis_lesion(calibre, stenosis)


def _is_known(route: Profile, section: int) -> bool:
    return bool(Calibre(route).is_known[section])


def _held_at(route: Profile, lesion: Lesion, reference: int | None) -> Lesion:
    """A stenosis in a lesion's very place, which awaits the reader's minimum diameter."""
    section, calibre = _section_of(route, lesion), Calibre(route)
    own = (int(index) for index in route.sections_of(lesion.vessel) if calibre.is_known[index])
    beside = min(own, key=lambda index: abs(index - section), default=section)
    nearest = _placed(route, STENOSIS, beside, reference).stenosis
    assert nearest
    definition = calibre.definition_between(section, nearest.reference)
    stenosis = replace(nearest, narrowest=section, definition=definition, min_diameter_mm=np.nan)
    return replace(lesion, kind=STENOSIS, stenosis=stenosis, high_percent=None, cause="")


def _changed(result: LumenResult, before: Lesion, after: Lesion) -> LumenResult:
    if before.review == DISMISSED:
        raise InputError("This finding is dismissed. Confirm it to bring it back, and then change it.")
    review, found_as = EDITED, before.found_as or before.summary
    if before.review == ADDED:
        review, found_as = ADDED, ""
    elif (after.summary, after.vessel) == (found_as, before.vessel):
        review, found_as = CONFIRMED, ""
    after = replace(after, id=before.id, review=review, comment=before.comment, found_as=found_as)
    return _with(result, replace(after, found_at=None if review == ADDED else before.found_at or before.ras))


def _with(result: LumenResult, lesion: Lesion) -> LumenResult:
    changed = {lesion.vessel} | {one.vessel for one in result.lesions if one.id == lesion.id or one.tandem}
    return with_lesions(result, [*(one for one in result.lesions if one.id != lesion.id), lesion], changed)
