"""The ways through the masks of arteries that follow one another, over any gaps between their parts."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from ...core.morphology import backtrack, components_of
from .anatomy import CEREBRAL, kind_of
from .curves import distances_along, unit
from .masks import Masks, graph_of

SPECK_MM = 3.0
"""A part of a mask that is smaller is left out."""

_GAP_PER_LENGTH = 5.0  # A short part that is far from the artery is not more of it.
_GAP_COST = 100.0  # A millimetre of mask costs its depth to the power of -4, as it resists flow.
_BESIDE_MM = 2.5  # From a path's wall to where a mask is something else than that path.
_SHORTEST_BRANCH_MM = 6.0


class Paths:
    """The middle ways among some cells. A path is an array of `Masks` cells.

    Args:
        cells: Those of each artery in turn, from the heart's end. A gap may join one to the next only.
        is_rooted: Whether the first group is a part of the parent, and its first cell the start.
    """

    def __init__(self, masks: Masks, cells: list[np.ndarray], *, is_rooted: bool = False) -> None:
        self._masks, self._cells, self._is_rooted = masks, np.concatenate(cells), is_rooted
        self._ranks = np.repeat(np.arange(len(cells)), [len(group) for group in cells])
        self._points, self._depths_mm = masks.points_ras[self._cells], masks.depths_mm[self._cells]
        index_of = np.full(len(masks.names), -1)
        index_of[self._cells] = np.arange(len(self._cells))
        pairs = index_of[masks.pairs_among(self._cells)]
        pairs = pairs[:, np.abs(np.subtract(*self._ranks[pairs])) <= 1]
        self._components = components_of(pairs.T, len(self._cells))
        gaps = self._gaps()
        # However wide a clot is, the way leads through an open lumen beside it.
        widths_mm = np.where(masks.is_clot[self._cells], self._depths_mm.clip(max=1), self._depths_mm)
        costs = np.append(widths_mm[pairs].prod(axis=0) ** -2, np.full(gaps.shape[1], _GAP_COST))
        pairs = np.hstack([pairs, gaps])
        lengths = np.linalg.norm(np.subtract(*self._points[pairs]), axis=1) + 1e-6
        self._graph = graph_of(pairs, lengths * costs, len(self._cells))

    def trunk(self) -> np.ndarray:
        """The path from the first artery to the last one in reach that holds the most, which no twig does."""
        everywhere = np.ones(len(self._cells), bool)
        start = 0
        if not self._is_rooted:
            first = self._ranks == 0
            largest = first & (self._components == np.bincount(self._components[first]).argmax())
            self._search(int(np.argmax(self._depths_mm * largest + self._points[:, 2] * 1e-3 * largest)))
            self._search(self._furthest(everywhere, last=True))
            start = self._furthest(everywhere, last=False)
        self._search(start)
        return self._cells[backtrack(self._before, self._furthest(everywhere, last=True))[::-1]]

    def branches(self, trunk: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
        """The trunk's branches in its last artery, largest first, each with the index where it leaves."""
        is_new = ~self._is_beside(trunk) & (self._ranks == self._ranks[self._cells == trunk[-1]])
        taken = trunk
        while is_new.any():
            path = backtrack(self._before, self._furthest(is_new, last=True))[::-1]
            if (
                not is_new[path].any()
                or distances_along(self._points[path[is_new[path]]])[-1] < _SHORTEST_BRANCH_MM
            ):
                return
            fork = int(np.argmin(np.isin(self._cells[path], taken)))
            if self._ranks[path[fork - 1]] == self._ranks[path[-1]]:
                yield self._cells[path], fork
            is_new &= ~self._is_beside(self._cells[path])
            taken = np.append(taken, self._cells[path])

    def beside(self, trunk: np.ndarray, names: list[str]) -> Iterator[np.ndarray]:
        """The trunk of each sizeable part of some arteries that a path leaves aside."""
        left = self._cells[~self._is_beside(trunk) & np.isin(self._masks.names[self._cells], names)]
        parts = components_of(self._masks.pairs_among(left).T, len(self._masks.names))[left]
        for part in np.unique(parts):
            if extent_mm(self._masks.points_ras[left[parts == part]]) >= _SHORTEST_BRANCH_MM:
                yield Paths(self._masks, [left[parts == part]]).trunk()

    def with_loop(self, path: np.ndarray, arc: np.ndarray) -> np.ndarray | None:
        """The path led round an arc, if that is a coil whose touching limbs gave it a short cut."""
        masks = self._masks
        points, along = masks.points_ras[path], distances_along(masks.points_ras[path])
        reach_mm, fits = 2 * masks.depths_mm[arc].max() + 2 * _BESIDE_MM, []
        for way in (arc, arc[::-1]):
            line, quarter = masks.points_ras[way], max(1, len(way) // 4)
            distances_mm, ends = KDTree(points).query(line[[0, -1]])
            if distances_mm.max() > reach_mm or 2 * np.ptp(along[ends]) > distances_along(line)[-1]:
                return None
            turn = unit(line[quarter] - line[0]) + unit(line[-1] - line[-1 - quarter])
            span = np.searchsorted(along, along[np.sort(ends)] + (-reach_mm / 2, reach_mm / 2))
            first, last = span.clip(0, len(path) - 1)
            fits.append(
                (turn @ unit(points[last] - points[first]), first, last, way[quarter : len(way) - quarter])
            )
        _, first, last, way = max(fits, key=lambda fit: fit[0])
        into, out_of = self._between(path[first], way[0]), self._between(way[-1], path[last])
        return np.concatenate([path[:first], into, way[1:-1], out_of, path[last + 1 :]])

    def _between(self, start: int, end: int) -> np.ndarray:
        first, last = (int(np.argmax(self._cells == cell)) for cell in (start, end))
        return self._cells[backtrack(dijkstra(self._graph, False, last, return_predecessors=True)[1], first)]

    def is_gap(self, path: np.ndarray) -> np.ndarray:
        """For each step of a path, whether it is between parts that do not touch."""
        components = np.zeros(len(self._masks.names), int)
        components[self._cells] = self._components
        return np.diff(components[path]) != 0

    def _is_beside(self, path: np.ndarray) -> np.ndarray:
        distances_mm, nearest = KDTree(self._masks.points_ras[path]).query(self._points)
        return distances_mm < 1.3 * self._masks.depths_mm[path[nearest]] + _BESIDE_MM

    def _search(self, start: int) -> None:
        self._start = start
        self._before = dijkstra(self._graph, False, start, return_predecessors=True)[1]

    def _furthest(self, counted: np.ndarray, *, last: bool) -> int:
        """The cell, of the last or the first artery in reach, with most of the counted volume on its way."""
        reached = np.flatnonzero(self._before >= 0)
        pairs = np.array([self._before[reached], reached])
        volumes = np.linalg.norm(np.subtract(*self._points[pairs]), axis=1) * self._depths_mm[reached]
        volumes *= counted[reached] & np.equal(*self._components[pairs])
        # Below the basilar, its name may spill into the other vertebral.
        is_downwards = np.subtract(*self._points[pairs, 2]) > 0
        volumes *= ~(last & is_downwards & (self._masks.names[self._cells[reached]] == "BA"))
        totals = dijkstra(graph_of(pairs, volumes + 1e-9, len(self._cells)), indices=self._start)
        ranks = self._ranks[np.isfinite(totals)]
        is_wanted = np.isfinite(totals) & (self._ranks == (ranks.max() if last else ranks.min()))
        return int(np.argmax(np.where(is_wanted, totals, -1)))

    def _gaps(self) -> np.ndarray:
        """The nearest cells of each two parts that may be one artery."""
        pieces = []
        for component in np.unique(self._components):
            is_in = self._components == component
            length_mm = np.inf if self._is_rooted and is_in[0] else extent_mm(self._points[is_in])
            for rank in np.unique(self._ranks[is_in]) if length_mm >= SPECK_MM else ():
                pieces.append((component, rank, length_mm, np.flatnonzero(is_in & (self._ranks == rank))))
        gaps = []
        for (one, rank, length_mm, cells), (other, its_rank, its_mm, its_cells) in combinations(pieces, 2):
            if one != other and abs(rank - its_rank) <= 1:
                first, second, gap_mm = nearest_pair(self._points[cells], self._points[its_cells])
                # Among branches, a loose part further off than it is long belongs to another.
                is_branching = (
                    rank == its_rank and kind_of(self._masks.names[self._cells[cells[0]]]) in CEREBRAL
                )
                if gap_mm <= min(length_mm, its_mm) * (1 if is_branching else _GAP_PER_LENGTH):
                    gaps.append((cells[first], its_cells[second]))
        return np.array(gaps, int).reshape(-1, 2).T


def extent_mm(points: np.ndarray) -> float:
    """The diagonal of the box around some points; 0 for none."""
    return float(np.linalg.norm(np.ptp(points, axis=0))) if len(points) else 0.0


def nearest_pair(points: np.ndarray, others: np.ndarray) -> tuple[int, int, float]:
    """The index in each of two sets of the points that are closest, and their distance."""
    stride = 1 + len(points) // 500  # A first search among a few spares the slow ones from far away.
    tree = KDTree(others)
    distances_mm, nearest = tree.query(
        points, distance_upper_bound=tree.query(points[::stride])[0].min() + 1e-6
    )
    first = int(np.argmin(distances_mm))
    return first, int(nearest[first]), float(distances_mm[first])
