"""What the network cannot see in a few centimetres: arteries are connected, and specks are not."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra, minimum_spanning_tree
from scipy.spatial import KDTree

from ...core.arteries import ARTERIES, BA, LCCA, LICA, LVA, RCCA, RICA, RVA
from ...core.morphology import backtrack, components_of, touching_pairs
from ...core.volume import Volume
from .prediction import SURE_LOGIT, Prediction

_TRUNKS = ((RCCA, RICA), (LCCA, LICA), (RVA, BA), (LVA, BA))
_PASSABLE_SHARE = (0.2, 1.3)  # Of the arteries' enhancement.
# The least volume of two pieces in mm³, and the highest cost that is bridged between them.
_TRUNK_BRIDGE = (25, 60.0)
_BRANCH_BRIDGES = ((1, 4.0), (10, 12.0))
_TRUNK_REACH_MM = 2.3
_BRIDGED_LOGIT = 1.0
_BLOOD_TOLERANCE = 0.2
_HOLE_LOGIT, _HOLE_NEIGHBOURS, _HOLE_ROUNDS = -2.5, 11, 4
_LEAST_SURE_MM3 = 3


@dataclass(frozen=True)
class _Graph:
    """Voxels that may be lumen, with their artery logits and the pairs of them that touch."""

    points_mm: np.ndarray
    logits: np.ndarray
    touching: np.ndarray
    voxel_mm3: float

    def components(self, chosen: np.ndarray) -> np.ndarray:
        """A number for each voxel, shared by chosen ones that are connected."""
        return components_of(
            self.touching[chosen[self.touching[:, 0]] & chosen[self.touching[:, 1]]], len(chosen)
        )

    def bridges(self, allowed: np.ndarray, least_mm3: float, most_cost: float) -> np.ndarray:
        """The voxels of the cheapest paths that join pieces of lumen. A path costs its logits times mm."""
        is_lumen = allowed & (self.logits > 0)
        pieces = self.components(is_lumen)
        is_anchor = is_lumen & (np.bincount(pieces)[pieces] * self.voxel_mm3 >= least_mm3)
        if not is_anchor.any():
            return np.empty(0, int)
        a, b = self.touching.T
        a, b = self.touching[allowed[a] & allowed[b] & ~(is_anchor[a] & is_anchor[b])].T
        penalties = np.maximum(-self.logits, 0) + 0.1
        steps = (
            np.linalg.norm(self.points_mm[a] - self.points_mm[b], axis=1) * (penalties[a] + penalties[b]) / 2
        )
        graph = sparse.csr_array((steps, (a, b)), shape=(len(allowed),) * 2)
        totals, before, anchors = dijkstra(
            graph, False, np.flatnonzero(is_anchor), return_predecessors=True, limit=most_cost, min_only=True
        )
        costs, ends = totals[a] + steps + totals[b], np.sort(pieces[anchors.clip(0)][np.c_[a, b]])
        meetings = np.flatnonzero((costs <= most_cost) & (ends[:, 0] != ends[:, 1]))
        meetings = meetings[np.argsort(costs[meetings], kind="stable")]
        meetings = meetings[np.sort(np.unique(ends[meetings], axis=0, return_index=True)[1])]
        ranks = sparse.coo_array((np.arange(len(meetings)) + 1.0, ends[meetings].T), shape=graph.shape)
        needed = meetings[minimum_spanning_tree(ranks).data.astype(int) - 1]
        ways = [backtrack(before, end) for end in (*a[needed], *b[needed])]
        return np.concatenate([np.empty(0, int), *ways])


def _lifted(graph: _Graph, bridge: np.ndarray, reach_mm: float) -> _Graph:
    """With the bridge as lumen, and with it what is nearly as likely within reach."""
    logits = graph.logits.copy()
    bridge = bridge[logits[bridge] < _BRIDGED_LOGIT]
    beside = np.flatnonzero(logits < _BRIDGED_LOGIT) if reach_mm and len(bridge) else bridge
    distances, nearest = KDTree(graph.points_mm[bridge]).query(
        graph.points_mm[beside], distance_upper_bound=reach_mm + 1e-3
    )
    beside, nearest = beside[np.isfinite(distances)], nearest[np.isfinite(distances)]
    logits[beside] = np.minimum(logits[beside] + _BRIDGED_LOGIT - logits[bridge[nearest]], _BRIDGED_LOGIT)
    return replace(graph, logits=logits)


def _without_holes(graph: _Graph, is_blood: np.ndarray) -> np.ndarray:
    """The logits, with the uncertain voxels of pure blood that lumen largely surrounds as lumen."""
    logits, (a, b) = graph.logits.copy(), np.r_[graph.touching, graph.touching[:, ::-1]].T
    is_uncertain = is_blood & (logits > _HOLE_LOGIT) & (logits <= 0)
    a, b = a[is_uncertain[a]], b[is_uncertain[a]]
    for _ in range(_HOLE_ROUNDS):
        logits[np.bincount(a, logits[b] > 0, len(logits)) >= _HOLE_NEIGHBOURS] = _BRIDGED_LOGIT
    return logits


def bridge_gaps(found: Prediction, volume: Volume) -> Prediction:
    """Bridge uncertain gaps that are enhanced, and drop pieces that hold little that is sure."""
    share, voxel_mm3 = (
        found.enhancement(found.scan.array[tuple(found.near.kji.T)]),
        found.scan.voxel_volume_mm3,
    )
    # The blurred rim of a bone beside a clot is as bright as a lumen, and would lead round it.
    clots, own = (np.ravel_multi_index(tuple(v.kji.T), found.bone.shape) for v in (found.clot, found.near))
    is_clot = np.isin(own, clots[found.clot.logits > 0])
    chosen = ((share > _PASSABLE_SHARE[0]) & (share < _PASSABLE_SHARE[1]) & ~is_clot) | (
        found.near.logits > 0
    )
    if not chosen.any():
        return found
    voxels = found.near.part(chosen)
    graph = _Graph(
        voxels.kji * found.scan.spacing_mm[0], voxels.logits, touching_pairs(voxels.region), voxel_mm3
    )
    for trunk in _TRUNKS:
        is_voted = voxels.names[:, [ARTERIES.index(artery) for artery in trunk]].sum(axis=1) > 0.3
        graph = _lifted(graph, graph.bridges(is_voted, *_TRUNK_BRIDGE), _TRUNK_REACH_MM)
    for limits in _BRANCH_BRIDGES:
        graph = _lifted(graph, graph.bridges(np.ones(len(voxels.kji), bool), *limits), 0)
    filled, logits = (
        _without_holes(graph, np.abs(share[chosen] - 1) < _BLOOD_TOLERANCE),
        found.near.logits.copy(),
    )
    pieces = graph.components(filled > 0)
    is_kept = np.bincount(pieces, filled > SURE_LOGIT)[pieces] * voxel_mm3 >= _LEAST_SURE_MM3
    logits[chosen] = np.where(is_kept, filled, -np.abs(filled))
    return replace(found, near=replace(found.near, logits=logits))
