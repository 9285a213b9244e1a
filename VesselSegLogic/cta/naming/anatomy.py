"""The names of the centre lines: carotids that fork, and vertebrals that join."""

import numpy as np

from ...arteries import BA, LCCA, LECA, LICA, LVA, RCCA, RECA, RICA, RVA, Artery, mirrored
from .sides import LEFT, RIGHT, by_side, is_beside, upwards
from .tree import Tree, way_back
from .trunks import Trunk, find_trunks, to_origin

_LONGEST_LINK_NODES = 45
_FORK_NODES = (-14, 3)  # Where the common carotid may end, from where its branches' lumens part.
_CONFLUENCE_NODES = 12


def _on(side: int, right: Artery) -> int:
    return (right if side == RIGHT else mirrored(right)).label


def _agreement(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each place to cut a trunk, how well the votes agree with `first` below and `second` above."""
    return np.concatenate([[0], np.cumsum(first - second)])


def _link(tree: Tree, start: int, targets: np.ndarray, vote: np.ndarray, is_free: np.ndarray) -> np.ndarray:
    """The nodes from `start` to the first target on its way to ``targets[0]``; none if that is far."""
    is_free = is_free.copy()
    is_free[targets] = is_free[start] = True
    way = way_back(tree.ways_from(int(targets[0]), vote, is_free), start)
    met = np.flatnonzero(np.isin(way[:_LONGEST_LINK_NODES], targets))
    return way[: met[0] + 1 if len(met) else 0]


def _joined(tree: Tree, trunks: list[Trunk], vote: np.ndarray, is_free: np.ndarray) -> np.ndarray:
    """The nodes of one artery's trunks, lowest first, with the short ways between them."""
    nodes = np.empty(0, int)
    for trunk in trunks:
        if len(nodes):
            nodes = np.r_[nodes, _link(tree, trunk.nodes[0], nodes, vote, is_free)[-2:0:-1]]
        nodes = np.r_[nodes, trunk.nodes]
    return nodes


def _name_carotids(tree: Tree, labels: np.ndarray) -> None:
    common, internal, external = tree.vote(RCCA, LCCA), tree.vote(RICA, LICA), tree.vote(RECA, LECA)
    right, left, is_free = tree.vote(RCCA, RICA), tree.vote(LCCA, LICA), labels == 0
    carotids = {
        side: _joined(tree, trunks, right + left, is_free)
        for side, trunks in by_side(tree, right, left, is_free).items()
    }
    is_apart = ~tree.around(np.r_[carotids[RIGHT], carotids[LEFT]])
    externals = by_side(tree, tree.vote(RECA) + right / 2, tree.vote(LECA) + left / 2, is_apart)
    for side, nodes in carotids.items():
        branch = _joined(tree, externals[side], external, is_apart)
        agreement = _agreement(common[nodes], internal[nodes])
        link = _link(tree, branch[0], nodes, external, is_free) if len(branch) and len(nodes) else nodes[:0]
        if len(link) and (tree.distances_mm(link[1:], link[:-1]) <= tree.touching_mm).all():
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


def _name_vertebrobasilar(tree: Tree, labels: np.ndarray) -> None:
    vertebral, basilar, is_free = tree.vote(RVA, LVA), tree.vote(BA), labels == 0
    stem, ways = _basilar(tree, is_free), {}
    labels[stem] = BA.label
    for side, trunks in by_side(tree, tree.vote(RVA), tree.vote(LVA), labels == 0).items():
        if not trunks:
            continue
        nodes = _joined(tree, trunks, vertebral, labels == 0)
        labels[to_origin(tree, nodes, labels == 0)] = _on(side, RVA)
        if len(stem):
            ways[side] = _link(tree, nodes[-_CONFLUENCE_NODES:][0], stem[::-1], vertebral + basilar, is_free)
    for side, way in ways.items():
        shared = np.isin(way, ways.get(-side, ()))
        cut = shared.argmax() if shared.any() else _agreement(vertebral[way], basilar[way]).argmax()
        labels[way[:cut]], labels[way[cut:]] = _on(side, RVA), BA.label


def name_nodes(tree: Tree) -> np.ndarray:
    """The label of each node on a named artery's centre line, and 0 for the rest."""
    labels = np.zeros(len(tree.places), np.uint8)
    _name_carotids(tree, labels)
    _name_vertebrobasilar(tree, labels)
    return labels
