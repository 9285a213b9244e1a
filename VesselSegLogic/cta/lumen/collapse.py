"""Near-occlusion: a stenosis so tight that the artery has collapsed beyond it."""

import numpy as np

from .curves import steps_in
from .evidence import EXTERNAL_CAROTIDS, INTERNAL_CAROTIDS, SHORTEST_MM, Evidence

# A throat of at most the first diameter, followed by an artery of at most the second.
_THROAT_AND_BEYOND_MM = ((1.3, 3.5), (2.0, 3.0))
_SMALL_CAROTID_MM = 2.8
_SHORTEST_BEFORE_MM = 2.0


def collapse_note(evidence: Evidence, opposite: Evidence | None) -> str:
    """Describe the artery's near-occlusion; "" if it has none."""
    is_carotid = evidence.name in INTERNAL_CAROTIDS
    diameters = _neck_mm(evidence) if is_carotid else evidence.survey.profile.min_diameter_mm
    if evidence.name in EXTERNAL_CAROTIDS or np.isnan(diameters).all():
        return ""
    throat_mm = float(np.nanmin(diameters))
    # In a string-like artery the narrowest section may be anywhere; the throat is the first nearly as narrow.
    throat = int(np.argmax(diameters <= 1.25 * throat_mm))
    before, beyond_mm = diameters[:throat][np.isfinite(diameters[:throat])], _further_mm(diameters[throat:])
    before_mm = float(np.percentile(before, 75)) if len(before) >= steps_in(_SHORTEST_BEFORE_MM) else np.nan
    if not any(throat_mm <= tight and beyond_mm <= small for tight, small in _THROAT_AND_BEYOND_MM):
        return ""
    if is_carotid:
        opposite_mm = _further_mm(_neck_mm(opposite)) if opposite else np.nan
        is_focal = throat_mm <= 0.6 * np.fmax(before_mm, beyond_mm)
        has_collapsed = is_focal and _is_small_for_a_carotid(beyond_mm, before_mm, opposite_mm)
    else:
        has_collapsed = throat_mm <= 0.7 * beyond_mm and beyond_mm <= 0.55 * before_mm
    if not has_collapsed:
        return ""
    return (
        f"A tight stenosis at {evidence.survey.profile.distance_mm[throat]:.0f} mm, with the artery "
        f"collapsed to {beyond_mm:.1f} mm beyond it. A percentage would understate it."
    )


def _is_small_for_a_carotid(beyond_mm: float, before_mm: float, opposite_mm: float) -> bool:
    """The other side is the best guide, because what lies before a stenosis is often the bulb."""
    if np.isfinite(opposite_mm):
        return beyond_mm <= 0.8 * opposite_mm or beyond_mm <= 0.45 * before_mm
    return beyond_mm <= (0.7 * before_mm if np.isfinite(before_mm) else _SMALL_CAROTID_MM)


def _neck_mm(evidence: Evidence) -> np.ndarray:
    return evidence.survey.profile.min_diameter_mm[: evidence.intracranial_from]


def _further_mm(diameters: np.ndarray) -> float:
    """The median of the further half of the measured diameters, or NaN if they are too few."""
    known = diameters[np.isfinite(diameters)]
    return float(np.median(known[len(known) // 2 :])) if len(known) >= steps_in(SHORTEST_MM) else np.nan
