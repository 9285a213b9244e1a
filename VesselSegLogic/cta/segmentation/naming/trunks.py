"""Following one kind of artery through the tree, from below to above."""

from dataclasses import dataclass

import numpy as np

from ....core.arteries import AORTA, BCT, LSA, RSA
from ....core.morphology import backtrack
from .tree import Tree

_BREAK_EVEN_VOTE = 0.42
_TWINS_WORTH = 0.3  # Of a vote for the other side: too little to be followed where the two sides meet.
_SEED_VOTE = 0.6
_FADED_VOTE, _LEAST_RISE_SCORE_MM = 0.1, 1.0
_LEAST_SCORE_MM = 4.0
_MOST_TRIES = 10
_GAP_GAIN = -0.1
_DEEPEST_LOOP_MM = 15
_END_NODES = 20
_SAME_CALIBRE = (0.65, 1.35)


@dataclass(frozen=True, eq=False)
class Trunk:
    """Nodes in the order of the flow. `score_mm` is their length, weighted by the network's confidence."""

    nodes: np.ndarray
    score_mm: float


def _best_way(tree: Tree, before: np.ndarray, gains: np.ndarray) -> tuple[np.ndarray, float]:
    """Of the ways in `before`, the one that gains most, from its end; and that gain. `gains` are per mm."""
    nodes = np.arange(len(before))
    parents = np.where(before < 0, nodes, before)
    lengths = tree.distances_mm(nodes, parents)
    totals = lengths * np.where(lengths > tree.touching_mm, _GAP_GAIN, gains)
    while (parents != parents[parents]).any():
        totals, parents = totals + totals[parents], parents[parents]
    return backtrack(before, int(totals.argmax())), float(totals.max())


def _rising(tree: Tree, nodes: np.ndarray) -> np.ndarray:
    """The way from below to above, without an end that has turned into another artery and run back."""
    heights = tree.points[nodes, 0]
    if heights.argmin() > heights.argmax():
        nodes, heights = nodes[::-1], heights[::-1]
    low = heights.argmin()
    high = low + heights[low:].argmax()
    first = low if np.ptp(heights[: low + 1]) > _DEEPEST_LOOP_MM else 0
    last = high if np.ptp(heights[high:]) > _DEEPEST_LOOP_MM else len(nodes)
    return nodes[first : last + 1]


def find_trunks(tree: Tree, right: np.ndarray, left: np.ndarray, is_free: np.ndarray) -> list[Trunk]:
    """The stretches of free nodes with these votes, best first.

    A doubtful part in between is crossed, but not a long one that is voted another named artery.
    """
    trunks, is_free, either = [], is_free.copy(), right + left
    against = tree.against(either)
    promise = (either > _SEED_VOTE) * either**4 * np.minimum(tree.radii_mm, 2.5)
    for _ in range(_MOST_TRIES):
        promise *= is_free
        if not promise.any():
            break
        seed = int(promise.argmax())
        vote = either - (1 - _TWINS_WORTH) * (left if right[seed] > left[seed] else right) - against
        out, score_mm = _best_way(tree, tree.ways_from(seed, vote, is_free), vote - _BREAK_EVEN_VOTE)
        if score_mm > 0:
            out, score_mm = _best_way(tree, tree.ways_from(out[0], vote, is_free), vote - _BREAK_EVEN_VOTE)
        if score_mm >= _LEAST_SCORE_MM:
            trunks.append(Trunk(_rising(tree, out), score_mm))
            is_free &= ~tree.around(trunks[-1].nodes)
        else:
            promise[tree.around(out)] = 0
        promise[seed] = 0
    return sorted(trunks, key=lambda trunk: -trunk.score_mm)


def to_origin(tree: Tree, nodes: np.ndarray, is_free: np.ndarray) -> np.ndarray:
    """`nodes`, run on downwards for as long as the artery keeps its calibre.

    A common carotid or vertebral has no landmark to be known by on its way up from a wider artery.
    """
    calibre = tree.radii_mm / np.median(tree.radii_mm[nodes[:_END_NODES]])
    is_like = (calibre > _SAME_CALIBRE[0]) & (calibre < _SAME_CALIBRE[1])
    is_free = is_free & (calibre < _SAME_CALIBRE[1]) & (tree.points[:, 0] <= tree.points[nodes[0], 0])
    is_free &= tree.vote(AORTA, BCT, RSA, LSA) < 0.5
    is_free[nodes[0]] = True
    before = tree.ways_from(int(nodes[0]), is_like.astype(float), is_free)
    is_falling = tree.points[before.clip(0), 0] > tree.points[:, 0]
    down, score_mm = _best_way(tree, before, np.where(is_like & is_falling, 0.1, -0.1))
    return np.concatenate([down[:-1], nodes]) if score_mm > 0 else nodes


def to_top(tree: Tree, nodes: np.ndarray, vote: np.ndarray, is_free: np.ndarray) -> np.ndarray:
    """`nodes`, run on upwards for as long as the network gives their name a chance.

    An external carotid tapers until it is hardly wider than its branches, so the votes fade before it ends.
    """
    if not len(nodes):
        return nodes
    is_free = is_free & (tree.points[:, 0] >= tree.points[nodes[-1], 0])
    is_free[nodes[-1]] = True
    before = tree.ways_from(int(nodes[-1]), vote, is_free)
    is_rising = tree.points[before.clip(0), 0] < tree.points[:, 0]
    up, score_mm = _best_way(tree, before, np.where(is_rising, vote, 0) - _FADED_VOTE)
    return np.concatenate([nodes, up[-2::-1]]) if score_mm > _LEAST_RISE_SCORE_MM else nodes
