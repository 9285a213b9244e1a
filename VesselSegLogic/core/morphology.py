"""Regions as lists of voxels, since arteries fill only about 1% of a scan."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.sparse import coo_array, csgraph

from .errors import InputError
from .volume import Volume

MAX_LABELS = 1000
NEIGHBOURHOOD = np.array(list(product((-1, 0, 1), repeat=3)))
"""The 27 steps from a voxel to itself and its neighbours, the last axis fastest."""
_SLAB_VOXELS = 1 << 20


def voxels_by_value(volume: Volume, role: str) -> dict[int, np.ndarray]:
    """The ``(n, 3)`` array indices of each value but 0. `role` names the volume in a refusal."""
    array = volume.array
    step = max(1, _SLAB_VOXELS // array[0].size)
    # Slab by slab, the comparison's result stays in the processor's cache.
    slabs = [np.flatnonzero(array[k : k + step] != 0) + k * array[0].size for k in range(0, len(array), step)]
    flat = np.concatenate(slabs)
    values = array.ravel()[flat]
    present = np.unique(values)
    if (
        len(present) > MAX_LABELS
        or not (np.isfinite(present) & (present > 0) & (present == present.round())).all()
    ):
        raise InputError(
            f"The {role} is not a label map: it holds fractions, negative numbers or over {MAX_LABELS} "
            "values. Give a segmentation, or apply a threshold first."
        )
    return {int(value): np.array(np.unravel_index(flat[values == value], array.shape)).T for value in present}


@dataclass(frozen=True, eq=False)
class Region:
    """A region inside a box that leaves a margin of background around it.

    Attributes:
        voxels: Its indices into the flattened box, in rising order.
        shape: The box's shape.
    """

    voxels: np.ndarray
    shape: tuple[int, ...]

    @cached_property
    def mask(self) -> np.ndarray:
        """The flattened box, True in the region."""
        mask = np.zeros(np.prod(self.shape), bool)
        mask[self.voxels] = True
        return mask

    @property
    def strides(self) -> np.ndarray:
        """The change of a flat index with one step along each axis."""
        return np.array([self.shape[1] * self.shape[2], self.shape[2], 1])

    def part(self, keep: np.ndarray) -> "Region":
        """The voxels for which `keep` is True."""
        return Region(self.voxels[keep], self.shape)

    def kji_of(self, voxels: np.ndarray) -> np.ndarray:
        """The ``(n, 3)`` indices into the box of flat ones."""
        return np.array(np.unravel_index(voxels, self.shape)).T

    def count_inside(self, other: "Region") -> int:
        """How many of its voxels belong to `other` too."""
        return int(np.count_nonzero(other.mask[self.voxels]))


def in_one_box(first_kji: np.ndarray, second_kji: np.ndarray) -> tuple[Region, Region]:
    """Two lists of array indices, not both empty, as regions whose flat indices mean the same."""
    both = np.concatenate([first_kji.T, second_kji.T], axis=1)
    both -= both.min(axis=1, keepdims=True) - 1
    shape = tuple(int(size) for size in both.max(axis=1) + 2)
    first, second = np.split(np.ravel_multi_index(tuple(both), shape), [len(first_kji)])
    return Region(np.sort(first), shape), Region(np.sort(second), shape)


def touching_pairs(region: Region) -> np.ndarray:
    """The ``(m, 2)`` rows of its voxels that are among each other's 26 neighbours."""
    voxels = region.voxels
    neighbours = voxels + (NEIGHBOURHOOD[:13] @ region.strides)[:, None]
    rows = np.searchsorted(voxels, neighbours)
    touching = voxels[rows] == neighbours
    return np.column_stack([np.nonzero(touching)[1], rows[touching]])


def components_of(pairs: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` nodes, the number of its connected component."""
    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    return csgraph.connected_components(graph, directed=False)[1]


def connected_components(region: Region) -> np.ndarray:
    """For each of its voxels, the number of its 26-connected component."""
    return components_of(touching_pairs(region), len(region.voxels))


def backtrack(before: np.ndarray, end: int) -> np.ndarray:
    """The nodes from `end` back to the start, given the predecessors that `dijkstra` found."""
    nodes = [end]
    while before[nodes[-1]] >= 0:
        nodes.append(before[nodes[-1]])
    return np.array(nodes)
