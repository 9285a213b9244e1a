"""The names of the centrelines: carotids that fork, and vertebrals that join."""

import numpy as np

from ....core.arteries import BA, LCCA, LECA, LICA, LVA, RCCA, RECA, RICA, RVA, Artery, mirrored
from ....core.morphology import backtrack
from .sides import LEFT, RIGHT, by_side, is_beside, upwards
from .tree import GAP_COST, Tree
from .trunks import Trunk, find_trunks, to_origin, to_top

_LONGEST_LINK_MM = 90
_MOST_AGAINST_LINK = 30  # As much as eight nodes that are surely of another artery.
_END_NODES, _NECK_BELOW = 10, 0.6
_FORK_NODES = (-14, 3)  # Where the common carotid may end, from where its branches' lumens part.
_CONFLUENCE_NODES = 25
_BASILAR_NODES = (6, 20)  # The least that shows it, and as many as surely lie before its tip.
_EXTERNAL_GAP_MM = 15
_TWIN_WITHIN_MM, _ABREAST_NODES = 8, 30


def _on(side: int, right: Artery) -> int:
    return (right if side == RIGHT else mirrored(right)).label


def _agreement(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each place to cut a trunk, how well the votes agree with `first` below and `second` above."""
    return np.concatenate([[0], np.cumsum(first - second)])


def _link(tree: Tree, start: int, targets: np.ndarray, vote: np.ndarray, is_free: np.ndarray) -> np.ndarray:
    """The nodes from `start` to the first target on its way to ``targets[0]``; none if that is far."""
    is_free = is_free.copy()
    is_free[targets] = is_free[start] = True
    way = backtrack(tree.ways_from(int(targets[0]), vote, is_free), start)
    steps_mm = tree.distances_mm(way[1:], way[:-1])
    along_mm = np.r_[0, np.where(steps_mm > tree.touching_mm, GAP_COST * steps_mm, steps_mm).cumsum()]
    met = np.flatnonzero(np.isin(way, targets) & (along_mm <= _LONGEST_LINK_MM))
    return way[: met[0] + 1 if len(met) else 0]


def _has_gap(tree: Tree, way: np.ndarray) -> bool:
    return bool((tree.distances_mm(way[1:], way[:-1]) > tree.touching_mm).any())


def _runs_on_into(tree: Tree, way: np.ndarray, nodes: np.ndarray) -> bool:
    """Whether a way leads into a line with no gap and no neck, as it does not where two arteries touch."""
    whole = np.r_[way, nodes[:_END_NODES]]
    calibre_mm = np.median(tree.radii_mm[nodes[: 2 * _END_NODES]])
    return not _has_gap(tree, whole) and bool(tree.radii_mm[whole].min() > _NECK_BELOW * calibre_mm)


def _joined(tree: Tree, trunks: list[Trunk], vote: np.ndarray, is_free: np.ndarray) -> np.ndarray:
    """The nodes of one artery's trunks, lowest first, with the short ways between them.

    A way along another artery is none: so does the external carotid lead round an occluded internal one.
    """
    nodes, against = np.empty(0, int), tree.against(vote)
    for trunk in trunks:
        if len(nodes):
            link = _link(tree, trunk.nodes[0], nodes, vote - against, is_free)[-2:0:-1]
            if against[link].sum() < _MOST_AGAINST_LINK or _runs_on_into(tree, link, trunk.nodes):
                nodes = np.r_[nodes, link]
        nodes = np.r_[nodes, trunk.nodes]
    return nodes


def _carotids(tree: Tree) -> dict[int, np.ndarray]:
    """Each side's common and internal carotid, as one line."""
    right, left, is_free = tree.vote(RCCA, RICA), tree.vote(LCCA, LICA), np.ones(len(tree.points), bool)
    sides = by_side(tree, right, left, is_free)
    return {side: _joined(tree, trunks, right + left, is_free) for side, trunks in sides.items()}


def _externals(tree: Tree, carotids: dict[int, np.ndarray], is_free: np.ndarray) -> dict[int, np.ndarray]:
    """Each side's external carotid. What the network took for a second carotid may be it."""
    right = tree.vote(RECA) + tree.vote(RCCA, RICA) / 2
    left = tree.vote(LECA) + tree.vote(LCCA, LICA) / 2
    lines = {}
    for side, trunks in by_side(tree, right, left, is_free).items():
        best = max(trunks, key=lambda trunk: trunk.score_mm, default=None)
        # Lower in the neck, other thin arteries run beside the common carotid.
        floor_mm = tree.points[best.nodes[0], 0] - _EXTERNAL_GAP_MM if best else 0
        kept = [trunk for trunk in trunks if tree.points[trunk.nodes[-1], 0] > floor_mm]
        line = _joined(tree, kept, right + left, is_free)
        lines[side] = to_top(tree, line, tree.vote(RECA, LECA), is_free)
    if all(map(len, (*lines.values(), *carotids.values()))):
        low, high = sorted(lines, key=lambda side: tree.points[lines[side][-1], 0])
        end = _mirrored_between(
            tree.points[lines[high][-1]], *(tree.points[line] for line in carotids.values())
        )
        lines[low] = _run_on_to(tree, lines[low], end, is_free)
    return lines


def _mirrored_between(place: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The twin of a place, in the plane midway between two lines at its height; so the head may be turned."""
    first, second = (
        line[np.argsort(np.abs(line[:, 0] - place[0]))[:_ABREAST_NODES]].mean(0) for line in (one, other)
    )
    across = (second - first) * (0, 1, 1)
    return place - 2 * across * ((place - (first + second) / 2) @ across) / max(across @ across, 1)


def _run_on_to(tree: Tree, nodes: np.ndarray, end: np.ndarray, is_free: np.ndarray) -> np.ndarray:
    """An external carotid that stops well below where its twin ends, if a lumen leads on to there."""
    distances_mm = np.where(is_free, np.linalg.norm(tree.points - end, axis=1), np.inf)
    nearest = int(distances_mm.argmin())
    if distances_mm[nearest] > _TWIN_WITHIN_MM or tree.points[nodes[-1], 0] > end[0] - _TWIN_WITHIN_MM:
        return nodes
    link = _link(tree, nearest, nodes, tree.vote(RECA, LECA), is_free)
    if not len(link) or _has_gap(tree, link):
        return nodes
    return np.r_[nodes[: np.flatnonzero(nodes == link[-1])[0]], link[::-1]]


def _name_carotid(tree: Tree, labels: np.ndarray, side: int, nodes: np.ndarray, branch: np.ndarray) -> None:
    agreement = _agreement(tree.vote(RCCA, LCCA)[nodes], tree.vote(RICA, LICA)[nodes])
    if len(branch) and len(nodes):
        link = _link(tree, branch[0], nodes, tree.vote(RECA, LECA), labels == 0)
        # A link that runs back along the branch leads to where the two merely touch.
        if len(link) and not _has_gap(tree, link) and np.isin(link, branch).sum() < _END_NODES:
            branch = np.r_[link, branch]
            beyond = np.arange(len(agreement)) - np.flatnonzero(nodes == link[-1])[0]
            agreement[(beyond < _FORK_NODES[0]) | (beyond > _FORK_NODES[1])] = -np.inf
    fork = int(agreement.argmax())
    labels[branch], labels[nodes[fork:]] = _on(side, RECA), _on(side, RICA)
    if fork:
        labels[to_origin(tree, nodes[:fork], labels == 0)] = _on(side, RCCA)


def _basilar(tree: Tree, is_free: np.ndarray) -> np.ndarray:
    vote, kept = tree.vote(BA), list[Trunk]()
    for trunk in find_trunks(tree, vote, np.zeros_like(vote), is_free):
        if not is_beside(tree, trunk, kept):
            kept.append(trunk)
    return _joined(tree, upwards(tree, kept), vote, is_free)


def _name_confluence(tree: Tree, labels: np.ndarray, right: np.ndarray, left: np.ndarray) -> None:
    """Where the network finds no basilar artery, it is the one that rises from where the vertebrals meet."""
    way = _link(tree, right[-1], left[::-1], tree.vote(RVA, LVA, BA), labels == 0)
    if not len(way) or _has_gap(tree, way):
        return
    apex, is_free = int(tree.points[way, 0].argmax()), labels == 0
    is_free[way] = False
    is_wide = tree.radii_mm >= np.median(tree.radii_mm[way])
    stem = to_top(tree, way[apex : apex + 1], is_wide.astype(float), is_free)[: _BASILAR_NODES[1]]
    if len(stem) >= _BASILAR_NODES[0] and not _has_gap(tree, stem[: _BASILAR_NODES[0]]):
        labels[way[:apex]], labels[way[apex:]], labels[stem] = RVA.label, LVA.label, BA.label


def _name_vertebrobasilar(tree: Tree, labels: np.ndarray) -> None:
    vertebral, basilar, is_free = tree.vote(RVA, LVA), tree.vote(BA), labels == 0
    stem, lines, ways = _basilar(tree, is_free), {}, {}
    labels[stem] = BA.label
    for side, trunks in by_side(tree, tree.vote(RVA), tree.vote(LVA), labels == 0).items():
        if not trunks:
            continue
        nodes = lines[side] = _joined(tree, trunks, vertebral, labels == 0)
        labels[to_origin(tree, nodes, labels == 0)] = _on(side, RVA)
        tail = nodes[-_CONFLUENCE_NODES:]
        if len(stem) and len(way := _link(tree, tail[0], stem[::-1], vertebral + basilar, is_free)):
            labels[tail], ways[side] = 0, way
    if len(lines) == 2 and not ways:
        _name_confluence(tree, labels, lines[RIGHT], lines[LEFT])
    for side, way in ways.items():
        shared = np.isin(way, ways.get(-side, ()))
        cut = shared.argmax() if shared.any() else _agreement(vertebral[way], basilar[way]).argmax()
        labels[way[:cut]], labels[way[cut:]] = _on(side, RVA), BA.label


def name_nodes(tree: Tree) -> np.ndarray:
    """The label of each node on a named artery's centreline, and 0 for the rest."""
    labels = np.zeros(len(tree.points), np.uint8)
    carotids = _carotids(tree)
    for side, nodes in carotids.items():
        labels[nodes] = _on(side, RICA)
    _name_vertebrobasilar(tree, labels)
    for side, branch in _externals(tree, carotids, ~tree.around(np.flatnonzero(labels))).items():
        _name_carotid(tree, labels, side, carotids[side], branch)
    return labels
