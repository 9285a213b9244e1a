"""Where the mask lacks a stretch of a route: gaps to bridge, and clots to remember."""

from dataclasses import replace

import numpy as np

from ...core.segmentation import Segmentation
from ...core.volume import Volume
from ..lumen.lesions import lesion_over
from ..lumen.result import ADDED, GAP, MEASURED, OCCLUSION, UNSEEN, Lesion, LumenResult
from ..lumen.steps import runs, steps_in

_SHORTEST_GAP_MM, _BESIDE_THE_GAP_MM = 2.5, 2.0
_AROUND_A_CLOT_MM = 0.4 * (np.indices((5, 5, 5)).reshape(3, -1).T - 2)


def measured_gaps(lumen: LumenResult) -> list[Lesion]:
    """The gaps in the mask that were measured through in the scan, and so are no lesions of the result."""
    gaps: list[Lesion] = []
    for route in lumen.routes:
        is_gap = route.is_own & (np.array(route.causes) == GAP) & (np.array(route.states) == MEASURED)
        for run in runs(is_gap, _SHORTEST_GAP_MM):
            gap = lesion_over(route, UNSEEN, run, (run.start + run.stop) // 2)
            gaps.append(replace(gap, id=f"gap {len(gaps)}", cause=GAP))
    return gaps


def points_across(lumen: LumenResult, gap: Lesion) -> np.ndarray:
    """Where to trace: just before a gap and just beyond it, or at one point just inside a loose end."""
    points, margin = lumen.route(gap.route).points_ras, steps_in(_BESIDE_THE_GAP_MM)
    before, beyond = np.clip([gap.start - margin, gap.stop + margin], 0, len(points) - 1)
    return points[[before, beyond] if gap.length_mm else [before if gap.start else beyond]]


def is_still_open(lumen: LumenResult, vessel: str, points: np.ndarray) -> bool:
    """Whether most of the gap between two `points_across` is still there."""
    middle, span_mm = points.mean(axis=0), float(np.linalg.norm(points[1] - points[0]))
    left_mm = sum(
        one.length_mm or 0
        for one in (*lumen.lesions, *measured_gaps(lumen))
        if (one.vessel, one.cause) == (vessel, GAP)
        and one.ras
        and np.linalg.norm(middle - one.ras) <= span_mm / 2 + _BESIDE_THE_GAP_MM
    )
    return left_mm > max(span_mm / 2 - _BESIDE_THE_GAP_MM, 0)


def clot_of(lumen: LumenResult, scan: Volume) -> Segmentation | None:
    """The occlusions that were found, as the mask of clots that measuring again needs to find them."""
    found = [one for one in lumen.lesions if one.route and one.review != ADDED]
    if not (found := [one for one in found if OCCLUSION in (one.kind, one.found_as)]):
        return None
    values = {vessel: value for value, vessel in enumerate(sorted({one.vessel for one in found}), start=1)}
    array = np.zeros(scan.array.shape, np.uint8)
    for one in found:
        points = lumen.route(one.route).points_ras[one.start : one.stop, None] + _AROUND_A_CLOT_MM
        kji = np.rint(scan.kji_of(points)).astype(int).reshape(-1, 3).clip(0, np.subtract(array.shape, 1))
        array[tuple(kji.T)] = values[one.vessel]
    return Segmentation(array, scan.ijk_to_ras, {value: vessel for vessel, value in values.items()})
