"""From the network's answer for each voxel to whole arteries with names that can be trusted."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ..arteries import ARTERIES, UNNAMED, Artery, mirrored
from .predict import Prediction

_SURE_LOGIT = 2.0
_SMALLEST_PIECE_MM3 = 12
_SMALLEST_NAMED_MM3 = 50
_LEAST_CERTAINTY = 0.85
_RIM_VOXELS = 1.8


@dataclass(frozen=True)
class _Voxels:
    """Artery voxels as a list, which is far shorter than their grid, with the pairs of them that touch."""

    kji: np.ndarray
    touching: np.ndarray

    def pieces(self, values: np.ndarray) -> np.ndarray:
        """A number for each voxel, shared by those that are connected through equal values."""
        a, b = self.touching[values[self.touching[:, 0]] == values[self.touching[:, 1]]].T
        graph = coo_array((np.ones(len(a), bool), (a, b)), shape=(len(values),) * 2)
        return connected_components(graph, directed=False)[1]


def _same_level_gap(kji: np.ndarray, right: np.ndarray, left: np.ndarray) -> float:
    """How far the voxels `right` lie to the right of the voxels `left`, at the heights that they share."""
    shared = np.isin(kji[:, 0], np.intersect1d(kji[right, 0], kji[left, 0]))
    if not shared.any():
        shared[:] = True
    return float(kji[right & shared, 2].mean() - kji[left & shared, 2].mean())


def _unname_rivals(kji: np.ndarray, names: np.ndarray, pieces: np.ndarray, artery: Artery) -> None:
    """A name belongs to one vessel: a piece that runs beside a larger one of the same name loses it."""
    numbers, sizes = np.unique(pieces[names == artery.label], return_counts=True)
    taken = np.empty(0, int)
    for number in numbers[np.argsort(-sizes, kind="stable")]:
        heights = np.unique(kji[pieces == number, 0])
        if np.isin(heights, taken).mean() > 0.5:
            names[pieces == number] = UNNAMED.label
        else:
            taken = np.union1d(taken, heights)


def _trusted_names(voxels: _Voxels, names: np.ndarray, certainty: np.ndarray, voxel_mm3: float) -> np.ndarray:
    pieces = voxels.pieces(names)
    sizes = np.bincount(pieces)
    trusted = (sizes * voxel_mm3 >= _SMALLEST_NAMED_MM3) & (
        np.bincount(pieces, certainty) >= _LEAST_CERTAINTY * sizes
    )
    names = np.where(trusted[pieces], names, np.uint8(UNNAMED.label))
    for artery in ARTERIES[:-1]:
        _unname_rivals(voxels.kji, names, pieces, artery)
    for artery in (artery for artery in ARTERIES if artery.side == "Right"):
        right, left = names == artery.label, names == mirrored(artery).label
        if right.any() and left.any() and _same_level_gap(voxels.kji, right, left) <= 0:
            names[right | left] = UNNAMED.label
    return names


def label_arteries(found: Prediction) -> np.ndarray:
    """Our labels on the network's grid, a voxel beyond each lumen. Specks and faint pieces are left out."""
    labels = np.zeros(found.name.shape, np.uint8)
    near = np.array(np.unravel_index(np.flatnonzero(found.name), labels.shape)).T
    kji = near[found.artery[tuple(near.T)] > 0]
    if not len(kji):
        return labels
    at, tree = tuple(kji.T), KDTree(kji)
    voxels = _Voxels(kji, tree.query_pairs(1.8, output_type="ndarray"))
    voxel_mm3 = found.scan.voxel_volume_mm3
    pieces = voxels.pieces(np.zeros(len(kji)))
    is_real = (np.bincount(pieces) * voxel_mm3 >= _SMALLEST_PIECE_MM3) & (
        np.bincount(pieces, found.artery[at] > _SURE_LOGIT) > 0
    )
    names = _trusted_names(voxels, found.name[at], found.certainty[at], voxel_mm3) * is_real[pieces]
    _, nearest = tree.query(near, distance_upper_bound=_RIM_VOXELS)
    labels[tuple(near.T)] = np.append(names, 0)[nearest]
    return labels
