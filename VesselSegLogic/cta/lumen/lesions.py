"""The lesions of a route, from its sections."""

from collections import Counter
from dataclasses import replace

import numpy as np

from .grading import Calibre
from .result import OCCLUSION, STENOSIS, UNSEEN, Lesion, Plaque, Profile, Stenosis
from .steps import STEP_MM, grown, steps_in

_BLURRED_MM = 3.0


def lesion_over(route: Profile, kind: str, span: slice, at: int | None = None) -> Lesion:
    """A lesion, still without an id, that covers some sections and is placed at one, or else the first."""
    at = span.start if at is None else at
    return Lesion(
        "",
        kind,
        route.vessels[at],
        route.segments[at],
        route.name,
        span.start,
        span.stop,
        tuple(route.points_ras[at].round(2).tolist()),
        round(STEP_MM * (span.stop - span.start), 1),
    )


def shown_section(route: Profile, lesion: Lesion) -> int:
    """The section that shows a lesion: its narrowest, or for an occlusion one beyond its blurred start."""
    if lesion.stenosis:
        return lesion.stenosis.narrowest
    at = route.nearest(np.array(lesion.ras))
    within = min(lesion.start + steps_in(_BLURRED_MM), (lesion.start + lesion.stop) // 2)
    return max(at, within) if lesion.kind == OCCLUSION else at


def stenosis_lesion(calibre: Calibre, stenosis: Stenosis, remark: str = "") -> Lesion:
    """The lesion around a stenosis, with its plaque."""
    route, span = calibre.route, calibre.extent_of(stenosis.narrowest)
    if route.low_mm[stenosis.narrowest] <= 0:
        remark += " No lumen is certain at the narrowest point: it is finer than the scan shows, or closed."
    lesion = lesion_over(route, STENOSIS, span, stenosis.narrowest)
    return replace(lesion, stenosis=stenosis, plaque=plaque_over(route, span), remark=remark.strip())


def unseen_lesion(calibre: Calibre, span: slice) -> Lesion:
    """A stretch that was not measured, with the worst stenosis that its intervals allow."""
    route = calibre.route
    least = np.nan_to_num(route.low_mm[span] / calibre.expected_mm[span]).min()
    lesion = lesion_over(route, UNSEEN, span, (span.start + span.stop) // 2)
    cause = Counter(route.causes[span]).most_common(1)[0][0]
    return replace(lesion, cause=cause, high_percent=float(np.clip(100 * (1 - least), 0, 100)))


def plaque_over(route: Profile, span: slice) -> Plaque | None:
    """The plaque in some sections, with all the calcium that adjoins them; or None if it was not measured."""
    if np.isnan(route.calcium_mm2[span]).all():
        return None
    is_in = np.isin(np.arange(len(route.states)), range(span.start, span.stop))
    calcified = grown(is_in, (route.calcium_mm2 > 0) & (np.array(route.vessels) == route.vessels[span.start]))
    calcium_mm2, degrees = route.calcium_mm2[calcified], route.calcium_degrees[calcified]
    soft_mm = route.soft_mm[span]
    soft_hu = route.soft_hu[span][soft_mm >= soft_mm.max() / 2]
    return Plaque(
        round(float(STEP_MM * calcium_mm2.sum()), 1),
        round(float(degrees.max())),
        round(float(soft_mm.max()), 1),
        round(float(np.nanmedian(soft_hu))) if np.isfinite(soft_hu).any() else None,
    )
