"""Adding an artery to the mask from a click, or through several."""

from dataclasses import replace
from itertools import pairwise
from math import dist

import numpy as np
from numpy.typing import ArrayLike

from ...core.arteries import UNNAMED, VEIN
from ...core.errors import InputError
from ...core.segmentation import Segmentation
from ...core.volume import Volume
from ..follow import DIMMEST_LUMEN_HU, Follower, Voxel, lumen_hu_at
from ..lumen.route import enhanced_route
from ..points import checked_points, point_text, voxel_at
from .branches import with_name

_SHORTEST_MM, _OWN_END_MM = 4.0, 8.0


def trace_artery(
    scan: Volume, arteries: Segmentation, points_ras: ArrayLike, name: str, tissues: Volume | None = None
) -> tuple[Segmentation, float]:
    """The arteries with one more stretch under a name, and its length in mm.

    From one point, the artery is followed both ways until it fades, meets a named artery or runs into
    `tissues`. The point may lie in the end of the artery's own mask. Several points are joined in their order
    along the best-enhanced way. No named artery loses a voxel. Both label maps are on the scan's grid.
    """
    points = checked_points(points_ras, "point")
    if not len(points):
        raise InputError("There is no point to trace from. Click in the artery.")
    for point in points:
        voxel_at(scan, point, "point")
    follower = Follower(scan, float(np.median([lumen_hu_at(scan, point) for point in points])))
    if follower.lumen_hu < DIMMEST_LUMEN_HU:
        raise InputError(f"The scan is not enhanced at {point_text(points[0])}. Click in the artery's lumen.")
    named = [value for value, other in arteries.names.items() if other != UNNAMED.name]
    if len(points) > 1:
        path = np.vstack([enhanced_route(scan, *pair, follower.lumen_hu) for pair in pairwise(points)])
    else:
        if tissues is not None and tissues.array[voxel_at(scan, points[0], "point")] != VEIN:
            # A vein that touches the artery would draw the way into itself.
            without_veins = np.where(tissues.array == VEIN, 0, scan.array)
            follower = replace(follower, volume=scan.with_array(without_veins))
        path = _followed(follower, points[0], name, arteries, named, tissues)
    kji = np.rint(scan.kji_of(path[1:])).astype(int).clip(0, np.subtract(scan.array.shape, 1))
    is_new = ~np.isin(arteries.array[tuple(kji.T)], named)
    length_mm = float(np.linalg.norm(np.diff(path, axis=0), axis=1) @ is_new)
    if len(points) == 1 and length_mm < _SHORTEST_MM:
        raise InputError(
            f"No artery could be followed beyond the mask from {point_text(points[0])}. "
            "Trace it through several points instead."
        )
    if length_mm < _SHORTEST_MM and name not in arteries.names.values() and not is_new.all():
        holder = arteries.names[int(np.bincount(arteries.array[tuple(kji[~is_new].T)]).argmax())]
        raise InputError(
            f"That stretch is already measured as {holder}. Select that artery, and drag its points there."
        )
    tube = np.unique(np.concatenate(follower.tube(path)))
    tube = tube[~np.isin(arteries.array.reshape(-1)[tube], named)]
    if not len(tube):
        raise InputError("The mask already holds all of that stretch, so there is nothing to add.")
    return with_name(arteries, tube, name), length_mm


def _followed(
    follower: Follower,
    point: np.ndarray,
    name: str,
    arteries: Segmentation,
    named: list[int],
    tissues: Volume | None,
) -> np.ndarray:
    start = voxel_at(arteries, point, "point")
    if (value := arteries.array[start]) in named and arteries.names[value] != name:
        raise InputError(
            f"That point is already in {arteries.names[value]}. Click where the mask is missing."
        )

    def ends_at(voxel: Voxel) -> bool:
        if (here := arteries.array[voxel]) not in named:
            return False
        return arteries.names[here] != name or dist(arteries.ras_of(voxel), point) > _OWN_END_MM

    return follower.centreline(
        point,
        ends_at=ends_at,
        # As in region growing, a click overrules the label that it lies on.
        is_barred=lambda voxel: tissues is not None and tissues.array[voxel] not in (0, tissues.array[start]),
    )
