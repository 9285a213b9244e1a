"""The arteries as a graph of centrelines."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from ....core.arteries import ARTERIES, UNNAMED, Artery
from ....core.morphology import in_one_box
from ....core.skeleton import skeleton_kji

_WIDEST_GAP_MM = 10
_LEAST_LIKELIHOOD = 0.02
GAP_COST = 6.0
"""Crossing a gap counts as this many times its length."""

_SURE_GAP_COST = 1.5  # Between two ends that are surely of the artery, as at a tight stenosis.


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes about a millimetre apart.

    Attributes:
        points: Superior, anterior and right, in mm.
        radii_mm: The distance to the wall.
        votes: The mean probability of each of `ARTERIES` over the voxels nearest to each node.
        edges: Pairs of nodes that touch, and pairs across a gap at the end of a line.
        touching_mm: The longest edge that is no gap.
    """

    points: np.ndarray
    radii_mm: np.ndarray
    votes: np.ndarray
    edges: np.ndarray
    touching_mm: float

    @cached_property
    def finder(self) -> KDTree:
        """Finds nodes by their points."""
        return KDTree(self.points)

    def vote(self, *arteries: Artery) -> np.ndarray:
        """Each node's probability of being any of these."""
        return self.votes[:, [ARTERIES.index(artery) for artery in arteries]].sum(axis=1)

    def against(self, vote: np.ndarray) -> np.ndarray:
        """The negative log-likelihood that each node is of the arteries with this vote, or has no name."""
        return -np.log(np.clip(vote + self.vote(UNNAMED), _LEAST_LIKELIHOOD, 1))

    def distances_mm(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Between nodes, in a straight line."""
        return np.linalg.norm(self.points[a] - self.points[b], axis=-1)

    def ways_from(self, start: int, vote: np.ndarray, is_free: np.ndarray) -> np.ndarray:
        """Each node's predecessor on the way from `start` through wide, free nodes with a high `vote`."""
        a, b = self.edges[is_free[self.edges[:, 0]] & is_free[self.edges[:, 1]]].T
        lengths = self.distances_mm(a, b)
        costs = (1.2 - vote) / np.clip(self.radii_mm, 1, 2.5)
        gap_costs = np.interp(np.minimum(vote[a], vote[b]), (0, 1), (GAP_COST, _SURE_GAP_COST))
        weights = lengths * np.where(lengths > self.touching_mm, gap_costs, (costs[a] + costs[b]) / 2)
        graph = sparse.csr_array((weights, (a, b)), shape=(len(vote),) * 2)
        return dijkstra(graph, directed=False, indices=start, return_predecessors=True)[1]

    def around(self, nodes: np.ndarray) -> np.ndarray:
        """Which nodes lie within the lumen of these."""
        is_within = np.zeros(len(self.points), bool)
        for near in self.finder.query_ball_point(self.points[nodes], self.radii_mm[nodes] - 0.01):
            is_within[near] = True
        return is_within


def centrelines(kji: np.ndarray, names: np.ndarray, spacing_mm: float) -> tuple[Tree, np.ndarray]:
    """The tree of these voxels, whose probabilities are `names`, and the node that each is nearest to."""
    region, _ = in_one_box(kji, kji[:0])
    corner = kji.min(axis=0) - 1
    points = skeleton_kji(kji) * spacing_mm
    beside = np.unique(region.voxels[:, None] + np.r_[region.strides, -region.strides])
    wall = (region.kji_of(beside[~region.mask[beside]]) + corner) * spacing_mm
    nodes, touching_mm = KDTree(points), 1.8 * spacing_mm
    owners = nodes.query(kji * spacing_mm)[1]
    votes = np.column_stack([np.bincount(owners, column) for column in names.T])
    touching = nodes.query_pairs(touching_mm, output_type="ndarray")
    ends = np.flatnonzero(np.bincount(touching.ravel(), minlength=len(points)) < 2)
    pairs = KDTree(points[ends]).sparse_distance_matrix(nodes, _WIDEST_GAP_MM, output_type="ndarray")
    pairs = pairs[pairs["v"] > touching_mm]
    gaps = np.unique(np.sort(np.column_stack([ends[pairs["i"]], pairs["j"]])), axis=0)
    tree = Tree(
        points,
        KDTree(wall).query(points)[0],
        votes / np.bincount(owners)[:, None],
        np.concatenate([touching, gaps]),
        touching_mm,
    )
    return tree, owners
