"""Where the expected tree goes on although the masks do not: beyond their ends, and in absent arteries."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from ...core.arteries import AORTA, ARTERIES, ARTERY_BY_NAME, UNNAMED
from ...core.volume import Volume
from .anatomy import (
    BRANCHING,
    COMMUNICATING,
    INTRACRANIAL,
    PARENTS,
    children_of,
    is_large_vessel,
    kind_of,
    opposite_of,
    route_name,
)
from .centreline import Centreline, Source
from .curves import evenly_spaced, heading, sample, smoothed
from .masks import Masks
from .paths import SPECK_MM
from .route import way_in_masks
from .steps import STEP_MM, steps_in
from .tree import (
    DIRECTIONS,
    LEAD_MM,
    PROBE_MM,
    Tree,
    is_at_edge,
    is_in_view,
    lumen_near,
    probe_from,
    runs_into_artery,
)

STUMP_MM = 20.0
"""A branching artery that is shorter has not reached its branches."""

_LEVEL_MM = 20.0  # The stretch of the neck over which its midline is averaged.


@dataclass(frozen=True)
class Expectation:
    """What the masks are expected to hold.

    Attributes:
        is_whole_tree: Whether they are of every artery that was seen, so that an absence means something.
        names: The arteries that they would name.
    """

    is_whole_tree: bool
    names: frozenset[str]

    @classmethod
    def of(cls, tree: Tree, *, is_whole_tree: bool) -> "Expectation":
        """A network leaves unnamed arteries, and older ones name only those that MR shares."""
        given = {tree.masks.arteries.names.get(label) for label in tree.masks.labels}
        later = {artery.name for artery in ARTERIES if artery.label > UNNAMED.label}
        names = {*ARTERY_BY_NAME} - {UNNAMED.name} - (set() if given & later else later)
        if not any(kind_of(name) in INTRACRANIAL for name in filter(None, given)) and given & later:
            names = {name for name in names if kind_of(name) not in INTRACRANIAL}
        return cls(is_whole_tree or UNNAMED.name in given, frozenset(names))


def with_probes(volume: Volume, tree: Tree, expectation: Expectation) -> Tree:
    """Each route led on through the scan from every end at which its artery should not stop."""
    lines = {}
    for name, line in tree.lines.items():
        parts = [line]
        if _starts_early(tree, line):
            parts.insert(0, _probe(volume, tree, line[::-1], str(line.vessels[0]))[::-1])
        if _ends_early(volume, tree, line, expectation):
            parts.append(_probe(volume, tree, line, _name_ahead(tree, line)))
        elif _lacks_m1(tree, line, expectation):
            parts.append(_m1_probe(volume, tree, line))
        lines[name] = Centreline.joining(parts).smooth() if len(parts) > 1 else line
    return replace(tree, lines=lines)


def _starts_early(tree: Tree, line: Centreline) -> bool:
    is_open_end = line.is_own[0] and line.sources[0] == Source.MASK
    return (
        is_open_end and is_large_vessel(str(line.vessels[0])) and not runs_into_artery(tree.masks, line[::-1])
    )


def _ends_early(volume: Volume, tree: Tree, line: Centreline, expectation: Expectation) -> bool:
    vessel, masks = str(line.vessels[-1]), tree.masks
    if not line.is_own[-1] or line.sources[-1] != Source.MASK or kind_of(vessel) in COMMUNICATING:
        return False
    if kind_of(vessel) in BRANCHING:
        return _is_stump(tree, vessel) and not any(
            is_at_edge(volume, point, 1) for point in masks.points_ras[masks.cells_of(vessel)]
        )
    children = [
        child
        for child in children_of(vessel)
        if child in expectation.names and kind_of(child) not in COMMUNICATING
    ]
    if any(_leads_to(masks, line, child) for child in children) or (vessel == "BA" and has_no_p1(tree)):
        return False
    return bool(children) or not runs_into_artery(masks, line)


def has_no_p1(tree: Tree) -> bool:
    """Whether the basilar reaches the level of two PCAs that start at their communicating arteries."""
    masks, basilar = tree.masks, tree.line_of("BA")
    if basilar is None or basilar.sources[-1] != Source.MASK:
        return False

    def is_fetal(name: str) -> bool:
        if name not in tree.variants:
            return False
        own, end = masks.points_ras[masks.cells_of(name)], basilar.points[-1]
        nearest = own[np.linalg.norm(own - end, axis=1).argmin()]
        junction = masks.points_ras[masks.contact(name, tree.variants[name])]
        return bool(
            np.linalg.norm(junction - nearest, axis=1).min() < SPECK_MM and nearest[2] - end[2] < LEAD_MM
        )

    return all(map(is_fetal, children_of("BA")))


def _leads_to(masks: Masks, line: Centreline, child: str) -> bool:
    """Whether a child leaves near a line's end, though its first millimetres may have no name."""
    end, reach_mm = line.points[-1], LEAD_MM + np.nanmax(line.radii_mm)
    contact = masks.points_ras[masks.contact(str(line.vessels[-1]), child)]
    if np.any(np.linalg.norm(contact - end, axis=1) < reach_mm):
        return True
    own = masks.points_ras[masks.cells_of(child)]
    if not len(own := own[np.linalg.norm(own - end, axis=1) < reach_mm + LEAD_MM]):
        return False
    ends = np.array([end, own[np.linalg.norm(own - end, axis=1).argmin()]])
    return way_in_masks(masks.arteries, None, ends, reach_mm + PROBE_MM) is not None


def _is_stump(tree: Tree, vessel: str) -> bool:
    """Whether all that the masks hold of a branching artery is shorter than its trunk."""
    lengths = (
        np.sum(line.is_own & (line.vessels == vessel) & (line.sources != Source.PROBE))
        for line in tree.lines.values()
    )
    return sum(lengths) < steps_in(STUMP_MM)


def _name_ahead(tree: Tree, line: Centreline) -> str:
    """What follows the meeting of the vertebrals is the basilar."""
    vessel = str(line.vessels[-1])
    other = tree.line_of(opposite_of(vessel))
    if kind_of(vessel) == "VA" and other and not tree.line_of("BA"):
        return "BA" if np.linalg.norm(other.points[-1] - line.points[-1]) < 2 * LEAD_MM else vessel
    return vessel


def _lacks_m1(tree: Tree, line: Centreline, expectation: Expectation) -> bool:
    """Whether a carotid reaches its end with no middle cerebral artery, which no one is born without."""
    vessel = str(line.vessels[-1])
    is_sought = expectation.is_whole_tree and (middle := vessel[0] + "MCA") in expectation.names
    return kind_of(vessel) == "ICA" and is_sought and not tree.line_of(middle) and bool(line.is_own[-1])


def _m1_probe(volume: Volume, tree: Tree, line: Centreline) -> Centreline:
    side = str(line.vessels[-1])[0]
    guide = probe_from(volume, line.points[-1], np.array([1.0 if side == "R" else -1.0, 0, 0]))
    way = lumen_near(volume, tree, guide, None, (False, True)) if len(guide) else guide
    return Centreline.through(way[1:], side + "MCA", Source.PROBE)


def _probe(volume: Volume, tree: Tree, line: Centreline, vessel: str) -> Centreline:
    if not len(guide := probe_from(volume, line.points[-1], heading(line.points))):
        return line[:0]
    is_misnamed = kind_of(vessel) in BRANCHING and runs_into_artery(tree.masks, line)
    way = lumen_near(
        volume, tree, guide, None if is_misnamed else (str(line.vessels[-1]), vessel), (False, True)
    )
    if way is guide:  # Nothing lies ahead, but the artery may end in a T.
        sideways = DIRECTIONS[np.abs(DIRECTIONS @ heading(line.points)) < 0.3]
        rays = guide[:4, None, None] + sideways[:, None] * STEP_MM * np.arange(steps_in(PROBE_MM))[:, None]
        is_lumen = np.abs(sample(volume, rays) / max(tree.lumen_hu, 1) - 1) < 0.3
        way = next(iter(rays[is_lumen.all(axis=-1) & sideways.any(axis=1)]), guide)
    return Centreline.through(way[1:], vessel, Source.PROBE)


def with_absent(volume: Volume, tree: Tree, expectation: Expectation) -> tuple[Tree, list[str]]:
    """The arteries that should be in view and have no mask, and a route to search each large one along."""
    lines, absent = dict(tree.lines), []
    for name in (artery.name for artery in ARTERIES if artery.name in expectation.names):
        if not expectation.is_whole_tree or name == AORTA.name or tree.line_of(name):
            continue
        common = tree.line_of(name[0] + "CCA") if kind_of(name) in ("ICA", "ECA") else None
        if common is not None and is_at_edge(volume, common.points[-1]):
            continue  # The bifurcation lies beyond the scan.
        guide = _mirrored(volume, tree, name)
        if len(guide) >= steps_in(LEAD_MM if kind_of(name) in BRANCHING else STUMP_MM):
            absent.append(name)
            if is_large_vessel(name):
                way = lumen_near(volume, tree, guide, (name,), (True, True))
                lines[route_name(name, lines)] = Centreline.through(way, name, Source.MIRROR).smooth()
        elif _is_between_others(volume, tree, name):
            absent.append(name)
    return replace(tree, lines=lines), absent


def _is_between_others(volume: Volume, tree: Tree, name: str) -> bool:
    """Whether the place where it leaves its parent, or where a child leaves it, is well inside the scan."""
    share = 0.5 if kind_of(name) in ("VA", "ACOM") else 1  # These leave from the side.
    parents, children = (
        filter(None, map(tree.line_of, names)) for names in (PARENTS[name], children_of(name))
    )
    points = [line.points[int(share * (len(line) - 1))] for line in parents] + [
        line.points[0] for line in children
    ]
    return any(not is_at_edge(volume, point, LEAD_MM) for point in points)


def _mirrored(volume: Volume, tree: Tree, name: str) -> np.ndarray:
    """What is in view of the other side's artery, mirrored in the midline of the pairs at each level."""
    other = tree.line_of(opposite_of(name))
    pairs = [
        np.stack([right.points, left.points[nearest]], axis=1)[apart_mm < 1]
        for kind in ("CCA", "ICA", "VA", "MCA", "PCA")
        if (right := tree.line_of("R" + kind)) and (left := tree.line_of("L" + kind))
        for apart_mm, nearest in [KDTree(left.points[:, 2:]).query(right.points[:, 2:])]
    ]
    if other is None or not sum(map(len, pairs)):
        return np.empty((0, 3))
    points = other.points[other.sources == Source.MASK][
        : steps_in(STUMP_MM) if kind_of(name) in BRANCHING else None
    ]
    right, left = np.concatenate(pairs).transpose(1, 0, 2)
    weights = np.exp(-np.abs(points[:, 2:] - right[:, 2]) / _LEVEL_MM)
    weights /= weights.sum(axis=1, keepdims=True)
    middles, normals = weights @ (right + left) / 2, weights @ (right - left)
    mirrored = (
        points
        - 2 * normals * (np.sum((points - middles) * normals, axis=1) / np.sum(normals**2, axis=1))[:, None]
    )
    mirrored = mirrored[is_in_view(volume, mirrored)]
    return evenly_spaced(smoothed(evenly_spaced(mirrored), LEAD_MM / 2)) if len(mirrored) > 1 else mirrored
