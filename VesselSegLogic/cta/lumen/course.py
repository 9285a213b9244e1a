"""The line along which an artery is measured."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from ...segmentation import Segmentation
from ...volume import Volume
from .centreline import Piece, label_membership, smoothing_mm
from .curves import Membership, Planes, centred, distances_along, evenly_spaced, sample, smoothed, steps_in
from .levels import DIMMEST_LUMEN_HU, level_hu
from .route import enhanced_route

WIDEST_RADIUS_MM = 20.0
_SHORTEST_GAP_MM = 1.5
_JOINT_SMOOTHING_MM = 1.0
_SLIVER_MM = 3.0
_LEAST_GUESS_MM = 0.7  # The radius that a fit starts from where half the enhancement is not reached.


@dataclass(frozen=True, eq=False)
class Course:
    """A smooth centreline. Each point has a rough radius, and may lie in a gap, or an unnamed artery."""

    planes: Planes
    radii_mm: np.ndarray
    in_gap: np.ndarray
    in_unnamed: np.ndarray

    def __len__(self) -> int:
        return len(self.radii_mm)

    def __getitem__(self, index: np.ndarray) -> "Course":
        return Course(self.planes[index], self.radii_mm[index], self.in_gap[index], self.in_unnamed[index])


def usual_hu(volume: Volume, points: np.ndarray) -> float:
    """The median value along a line."""
    return float(np.median(sample(volume, points)))


def course_through(
    volume: Volume, segmentation: Segmentation, label: int, chain: list[Piece], avoided: Collection[int]
) -> Course:
    """The pieces of a segment from its lower end up, joined through the scan but not through `avoided`."""
    if chain[0].points[0, 2] > chain[-1].points[-1, 2]:
        chain = [piece.reversed() for piece in reversed(chain)]
    lumen_hu = max(DIMMEST_LUMEN_HU, *(usual_hu(volume, piece.points) for piece in chain))
    parts, flags = [chain[0].points], [False] * len(chain[0].points)
    for before, after in pairwise(chain):
        start, end = before.points[-1], after.points[0]
        route = enhanced_route(volume, start, end, lumen_hu, segmentation=segmentation, avoided=avoided)[1:-1]
        parts += [route, after.points]
        flags += [bool(np.linalg.norm(end - start) >= _SHORTEST_GAP_MM)] * len(route) + [False] * len(
            after.points
        )
    joined = np.concatenate(parts)
    points, distances = evenly_spaced(joined), distances_along(joined)
    in_gap = np.interp(np.linspace(0, distances[-1], len(points)), distances, flags) > 0.5
    points = smoothed(points, _JOINT_SMOOTHING_MM)
    longest_ray_mm = 1.5 * max(piece.radius_mm for piece in chain) + 1
    radii_mm = centred(points, volume, partial(label_membership, segmentation, label), longest_ray_mm)[1]
    # Where a segment meets the next it may end in a sliver, though the lumen is wide.
    for end in (radii_mm[: steps_in(_SLIVER_MM)], radii_mm[-steps_in(_SLIVER_MM) :][::-1]):
        end[:] = np.maximum.accumulate(end[::-1])[::-1]
    if in_gap.any():
        in_scan_mm = centred(points, volume, _enhanced(volume, lumen_hu), longest_ray_mm)[1]
        radii_mm[in_gap] = np.maximum(in_scan_mm[in_gap], _LEAST_GUESS_MM)
    in_unnamed = ~np.isin(sample(segmentation, points, nearest=True), [0, label, *avoided])
    return Course(Planes.across(points, volume), radii_mm, in_gap, in_unnamed)


def course_between(volume: Volume, start_ras: np.ndarray, end_ras: np.ndarray) -> Course:
    """The middle of the lumen from one point to another, with no mask."""
    lumen_hu = float(sample(volume, np.array([start_ras, end_ras])).mean())
    points = enhanced_route(volume, start_ras, end_ras, lumen_hu)
    is_lumen, radius_mm, longest_ray_mm = _enhanced(volume, lumen_hu), 2.0, WIDEST_RADIUS_MM
    for _ in range(4):
        points, radii_mm = centred(
            smoothed(points, smoothing_mm(radius_mm)), volume, is_lumen, longest_ray_mm
        )
        points, radius_mm = evenly_spaced(points), float(np.percentile(radii_mm, 90))
        longest_ray_mm = 2 * radius_mm + 1
    points = smoothed(points, smoothing_mm(radius_mm))
    radii_mm = np.maximum(centred(points, volume, is_lumen, longest_ray_mm)[1], _LEAST_GUESS_MM)
    nowhere = np.zeros(len(points), bool)
    return Course(Planes.across(points, volume), radii_mm, nowhere, nowhere)


def _enhanced(volume: Volume, lumen_hu: float) -> Membership:
    def is_lumen(ras: np.ndarray) -> np.ndarray:
        values = sample(volume, ras)
        return (values > level_hu(lumen_hu, 0.5)) & (values < level_hu(lumen_hu, 1.5))

    return is_lumen
