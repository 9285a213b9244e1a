"""The masks of the named arteries and their clots, as one graph of cells about a millimetre wide."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from ...core.arteries import AORTA, UNNAMED
from ...core.morphology import components_of
from ...core.segmentation import Segmentation
from .curves import is_inside, sample

_CELL_MM = 0.9
_AORTA_KEPT_MM = 15.0  # Around the origins of its branches; the rest would only take time.
_LARGEST_ARTERY_ML = 500.0


@dataclass(frozen=True, eq=False)
class Masks:
    """A segmentation on the scan's grid, and the cells of its named segments.

    Attributes:
        points_ras: The middle of each cell.
        names: Its artery.
        is_clot: Whether it is from the clot's mask.
        pairs: The neighbouring cells, ``(2, m)``.
        depths_mm: About how far each cell is from the wall, which at an artery's middle is its radius.
        labels: The values that the segmentation holds.
        oversized: The names of the segments that are too large to be an artery, and have no cells.
    """

    arteries: Segmentation
    points_ras: np.ndarray
    names: np.ndarray
    is_clot: np.ndarray
    pairs: np.ndarray
    depths_mm: np.ndarray
    labels: tuple[int, ...]
    oversized: frozenset[str]

    @classmethod
    def of(cls, arteries: Segmentation, clot: Segmentation | None) -> "Masks":
        """Segments of one name are one artery. A clot without a name takes that of the artery it touches."""
        factors = np.maximum(1, np.round(_CELL_MM / arteries.spacing_mm)).astype(int)
        cells = [_cells(mask, factors) for mask in (arteries, clot) if mask]
        indices, points, fullness, labels, names = map(np.concatenate, zip(*cells, strict=True))
        is_clot = np.arange(len(names)) >= len(cells[0][0])
        cell_ml = factors.prod() * arteries.voxel_volume_mm3 / 1000
        named = {*names.tolist()} - {"", UNNAMED.name, AORTA.name}
        oversized = {name for name in named if cell_ml * fullness[names == name].sum() > _LARGEST_ARTERY_ML}
        is_kept = np.isin(names, [*named - oversized]) | is_clot
        is_kept |= _near_branches(points, names == AORTA.name, [names == name for name in named - oversized])
        present = tuple(np.unique(labels[~is_clot]).tolist())
        indices, points, fullness, names, is_clot = (
            part[is_kept] for part in (indices, points, fullness, names, is_clot)
        )
        pairs = KDTree(indices).query_pairs(1, p=np.inf, output_type="ndarray").T
        neighbours = np.bincount(pairs.ravel(), minlength=len(points))
        graph = graph_of(pairs, np.linalg.norm(np.subtract(*points[pairs]), axis=1) + 1e-6, len(points))
        depths_mm = dijkstra(graph, False, np.flatnonzero(neighbours < 26), min_only=True)
        # Among the surface cells of a thin artery, the full ones with many neighbours are its middle.
        depths_mm += _CELL_MM * np.sqrt(fullness * (neighbours + 1) / 27)
        return cls(
            arteries, points, _named(names, pairs), is_clot, pairs, depths_mm, present, frozenset(oversized)
        )

    def cells_of(self, *names: str) -> np.ndarray:
        """The indices of the cells of some arteries."""
        return np.concatenate([self._cells_by_name.get(name, np.empty(0, int)) for name in names])

    def pairs_among(self, cells: np.ndarray) -> np.ndarray:
        """Those of `pairs` that join two of these cells."""
        is_in = np.zeros(len(self.names), bool)
        is_in[cells] = True
        return self.pairs.compress(is_in[self.pairs[0]] & is_in[self.pairs[1]], axis=1)

    def contact(self, name: str, other: str) -> np.ndarray:
        """The cells of one artery that touch another."""
        own, beyond = self._contacts
        return own[(self.names[own] == name) & (self.names[beyond] == other)]

    def is_in(self, ras: np.ndarray, names: Collection[str]) -> np.ndarray:
        """Whether RAS points lie in segments of these names. Without such segments, all count as in."""
        labels = [label for label, name in self.arteries.names.items() if name in names]
        return np.isin(sample(self.arteries, ras, nearest=True), labels) | (not labels)

    def is_artery(self, ras: np.ndarray, but: Collection[str] = ()) -> np.ndarray:
        """Whether RAS points lie in any segment, named or not, other than those of some names."""
        left_out = [0, *(label for label, name in self.arteries.names.items() if name in but)]
        return ~np.isin(sample(self.arteries, ras, nearest=True), left_out) & is_inside(self.arteries, ras)

    @cached_property
    def _cells_by_name(self) -> dict[str, np.ndarray]:
        return {name: np.flatnonzero(self.names == name) for name in {*self.names.tolist()}}

    @cached_property
    def _contacts(self) -> np.ndarray:
        pairs = self.pairs[:, np.not_equal(*self._codes[self.pairs])]
        return np.hstack([pairs, pairs[::-1]])

    @cached_property
    def _codes(self) -> np.ndarray:
        return np.unique(self.names, return_inverse=True)[1]


def graph_of(pairs: np.ndarray, weights: np.ndarray, count: int) -> sparse.csr_array:
    """With an edge from the first of each pair to the second."""
    return sparse.csr_array((weights, tuple(pairs)), shape=(count, count))


def _cells(mask: Segmentation, factors: np.ndarray) -> tuple[np.ndarray, ...]:
    """The indices of a mask's cells, their middles, how full they are, and their labels and names."""
    voxels = np.flatnonzero(mask.array != 0)
    kji = np.array(np.unravel_index(voxels, mask.array.shape))
    keys = np.ravel_multi_index(tuple(kji // factors[:, None]), mask.array.shape)
    _, first, cell_of, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    points = mask.ras_of(np.column_stack([np.bincount(cell_of, axis) / counts for axis in kji]))
    labels = mask.array[tuple(kji[:, first])].astype(int)
    values, value_of = np.unique(labels, return_inverse=True)
    names = np.array([mask.names.get(value, "") for value in values.tolist()], str)[value_of]
    return kji[:, first].T // factors, points, counts / factors.prod(), labels, names


def _near_branches(points: np.ndarray, is_aorta: np.ndarray, branches: list[np.ndarray]) -> np.ndarray:
    """The cells of the aorta around its nearest place to each other artery."""
    is_near, aorta = np.zeros(len(points), bool), np.flatnonzero(is_aorta)
    if len(aorta):
        tree = KDTree(points[aorta], balanced_tree=False)
        for is_branch in branches:
            lowest = points[is_branch][np.argmin(points[is_branch, 2])]
            nearest = tree.data[tree.query(lowest)[1]]
            is_near[aorta[tree.query_ball_point(nearest, _AORTA_KEPT_MM)]] = True
    return is_near


def _named(names: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    is_unsure = np.isin(names, ("", UNNAMED.name))
    clots = components_of(pairs[:, is_unsure[pairs].all(axis=0)].T, len(names))
    own, other = np.hstack([pairs, pairs[::-1]])
    is_edge = is_unsure[own] & ~is_unsure[other]
    named = names.copy()
    for clot in np.unique(clots[own[is_edge]]):
        touched, counts = np.unique(names[other[is_edge & (clots[own] == clot)]], return_counts=True)
        named[clots == clot] = touched[counts.argmax()]
    return named
