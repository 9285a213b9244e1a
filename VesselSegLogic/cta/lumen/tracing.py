"""From masks to the centrelines of the routes, straight through forks, changes of name and gaps."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np
from scipy.spatial import KDTree

from ...core.arteries import AORTA, UNNAMED
from ...core.morphology import components_of
from ...core.volume import Volume
from .anatomy import (
    BRANCHING,
    COMMUNICATING,
    PARENTS,
    ROUTES,
    kind_of,
    route_name,
)
from .bridges import bridge
from .centreline import Centreline, Source
from .curves import (
    distances_along,
    heading,
    sample,
    straight_on,
)
from .masks import Masks
from .paths import SPECK_MM, Paths, extent_mm, nearest_pair
from .steps import steps_in
from .tree import LEAD_MM, Tree, is_at_edge

_MOST_M2_BRANCHES = 3
_LEAD_CELLS = 20


def trace(volume: Volume, masks: Masks) -> Tree:
    """Follow each expected route as far as it has masks, and each other named segment by itself."""
    present = {
        name
        for name in {*masks.names.tolist()}
        if extent_mm(masks.points_ras[masks.cells_of(name)]) >= SPECK_MM
    }
    present -= {"", UNNAMED.name, AORTA.name}
    open_cells = np.flatnonzero(~masks.is_clot & (masks.names != AORTA.name))
    deepest = open_cells[np.argsort(-masks.depths_mm[open_cells])[: 1 + len(open_cells) // 20]]
    tree = Tree(masks, float(np.median(sample(volume, masks.points_ras[deepest]))) if len(deepest) else 0.0)
    others = sorted(present - {name for chain in ROUTES.values() for name in chain})
    chains = [*ROUTES.values(), *((name,) for name in others)]
    # The basilar is measured on the way from the wider vertebral.
    chains.sort(key=lambda chain: "BA" in chain and -_width_at(masks, chain[0], "BA") - 1)
    for chain in chains:
        left = [name for name in chain if name in present]
        while left:
            names = _unbroken(masks, chain, left)
            taken = (
                _add_route(volume, tree, names)
                if any(tree.line_of(name) is None for name in names)
                else names
            )
            left = [name for name in left[1:] if name not in taken]
    return tree


def _width_at(masks: Masks, name: str, other: str) -> float:
    cells = masks.cells_of(name)
    is_open = len(masks.contact(name, other)) and not masks.is_clot[cells].any()
    return float(np.percentile(masks.depths_mm[cells], 95)) if is_open else 0.0


def _parent_of(masks: Masks, name: str) -> str | None:
    """The first artery that it may arise from and touches."""
    return next((parent for parent in PARENTS.get(name, ()) if len(masks.contact(parent, name))), None)


def _unbroken(masks: Masks, chain: Sequence[str], present: list[str]) -> list[str]:
    """The first arteries of a chain, up to one that is absent or is fed from elsewhere."""
    names = present[:1]
    for parent, name in pairwise(present):
        is_fed_elsewhere = not len(masks.contact(parent, name)) and _parent_of(masks, name)
        if chain.index(name) != chain.index(parent) + 1 or is_fed_elsewhere:
            break
        names.append(name)
    return names


def _root(volume: Volume, masks: Masks, name: str) -> np.ndarray:
    """The cells of the parent around an artery's origin, the deepest first; or none."""
    own, parent = masks.points_ras[masks.cells_of(name)], _parent_of(masks, name)
    if parent:
        cells, contact = masks.cells_of(parent), _contact_of_most(masks, parent, name)
        origin = contact[np.argmax(np.linalg.norm(contact - own.mean(axis=0), axis=1))]
    else:
        cells = masks.cells_of(*PARENTS.get(name, ("",))[: 2 if name in ("BA", "LCCA") else 1])
        if not len(cells) or kind_of(name) in COMMUNICATING:
            return cells[:0]
        first, second, _ = nearest_pair(own, masks.points_ras[cells])
        if is_at_edge(volume, own[first]):
            return cells[:0]
        origin = masks.points_ras[cells[second]]
    distances_mm = np.linalg.norm(masks.points_ras[cells] - origin, axis=1)
    merit = (masks.depths_mm[cells] + 0.1 * distances_mm)[distances_mm < LEAD_MM]
    return cells[distances_mm < LEAD_MM][np.argsort(-merit)]


def _contact_of_most(masks: Masks, parent: str, name: str) -> np.ndarray:
    """Where its largest part touches its parent, or else any part. A neighbour's root may bear its name."""
    cells, contact = masks.cells_of(name), masks.points_ras[masks.contact(parent, name)]
    parts = components_of(masks.pairs_among(cells).T, len(masks.names))
    touching = masks.contact(name, parent)
    of_largest = touching[parts[touching] == np.bincount(parts[cells]).argmax()]
    return (
        contact[KDTree(masks.points_ras[of_largest]).query(contact)[0] < SPECK_MM]
        if len(of_largest)
        else contact
    )


def _add_route(volume: Volume, tree: Tree, names: list[str]) -> set[str]:
    """Trace some arteries that follow one another, and give the names of those that the route reaches."""
    masks, root = tree.masks, _root(volume, tree.masks, names[0])
    if (parent := _parent_of(masks, names[0])) and parent != PARENTS[names[0]][0] and names[0] != "BA":
        tree.variants[names[0]] = parent
    paths = Paths(
        masks, [root] * bool(len(root)) + [masks.cells_of(name) for name in names], is_rooted=bool(len(root))
    )
    trunk = paths.trunk()
    if len(root) and not np.isin(masks.names[trunk], names).any():
        paths, root = Paths(masks, [masks.cells_of(name) for name in names]), root[:0]
        trunk = paths.trunk()
    reached = [name for name in names if name in masks.names[trunk]]
    if distances_along(masks.points_ras[trunk])[-1] < SPECK_MM:
        return {*reached}
    new = [name for name in reached if tree.line_of(name) is None]
    branches = list(islice(paths.branches(trunk), _MOST_M2_BRANCHES)) if kind_of(reached[-1]) == "MCA" else []
    for arc in list(paths.beside(trunk, [name for name in new if kind_of(name) not in BRANCHING])):
        vessel = str(masks.names[arc[len(arc) // 2]])
        if masks.is_clot[arc].all():
            continue
        if (longer := paths.with_loop(trunk, arc)) is not None:
            trunk = longer
        elif np.median(masks.depths_mm[arc]) > 0.7 * np.median(
            masks.depths_mm[trunk[masks.names[trunk] == vessel]]
        ):
            points = masks.points_ras[arc]
            tree.off_route.append((vessel, points[len(arc) // 2], float(distances_along(points)[-1])))
    if not len(root) and len(reached) == 1 and _is_backwards(masks, trunk, reached[0]):
        trunk, branches = trunk[::-1], []
    title = route_name(new[0] if new else reached[0], tree.lines)
    line = _line_along(volume, tree, paths, trunk)
    tree.lines[title] = replace(line, is_own=np.isin(line.vessels, new))
    for number, (branch, fork) in enumerate(branches, 2):
        line = _line_along(volume, tree, paths, branch[max(0, fork - _LEAD_CELLS) :])
        at = int(np.argmin(np.linalg.norm(line.points - masks.points_ras[branch[fork]], axis=1)))
        line = replace(line, is_own=(np.arange(len(line)) >= at) & (line.vessels == reached[-1]))
        tree.lines[f"{title}, branch {number}"] = line[max(0, at - steps_in(2 * LEAD_MM)) :]
    return {*reached}


def _is_backwards(masks: Masks, path: np.ndarray, name: str) -> bool:
    """Blood runs up, or outwards in an artery that lies across."""
    first, last = masks.points_ras[path[[0, -1]]]
    if kind_of(name) in ("MCA", "SA"):
        return bool((last[0] > first[0]) != (name[0] == "R"))
    return bool(last[1] > first[1] if kind_of(name) == "PCA" else last[2] < first[2])


def _line_along(volume: Volume, tree: Tree, paths: Paths, path: np.ndarray) -> Centreline:
    masks = tree.masks
    sources = np.where(masks.is_clot[path], Source.CLOT, Source.MASK)
    whole = Centreline(
        masks.points_ras[path],
        _in_order(masks.names[path]),
        sources,
        masks.depths_mm[path],
        np.ones(len(path), bool),
    )
    cuts = [0, *(np.flatnonzero(paths.is_gap(path)) + 1), len(path)]
    pieces = [_without_corners(whole[start:stop]) for start, stop in pairwise(cuts)]
    parts = pieces[:1]
    for piece in pieces[1:]:
        parts += [bridge(volume, tree, Centreline.joining(parts), piece), piece]
    return Centreline.joining(parts).smooth()


def _in_order(names: np.ndarray) -> np.ndarray:
    """Along a path that weaves across the border of two masks, the name changes once."""
    found, first, counts = np.unique(names, return_index=True, return_counts=True)
    return np.repeat(found[np.argsort(first)], counts[np.argsort(first)])


def _without_corners(piece: Centreline) -> Centreline:
    """A path ends in a corner of its mask. That last bend is cut off, and the line is run on straight."""
    if distances_along(piece.points)[-1] < SPECK_MM:
        return piece
    piece = piece.evened()
    for _ in range(2):
        # A start in the middle of the parent is no corner.
        radius_mm = piece.radii_mm[-steps_in(2 * LEAD_MM) :].max()
        if piece.radii_mm[-1] < 0.7 * radius_mm or radius_mm < 1.5:
            count = min(steps_in(1.5 * radius_mm), len(piece) // 4)
            body = piece[: len(piece) - count].smooth()
            ahead = straight_on(
                body.points, max(0, (piece.points[-1] - body.points[-1]) @ heading(body.points))
            )
            tail = piece[np.linspace(len(piece) - count - 1, len(piece) - 1, len(ahead)).astype(int)]
            piece = Centreline.joining(
                [body, replace(tail, points=ahead, radii_mm=np.full(len(ahead), body.radii_mm[-1]))]
            )
        piece = piece[::-1]
    return piece
