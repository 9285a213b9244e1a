"""Across a gap between two parts of a route: through masks, through the scan, or by a guess."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from ...core.arteries import UNNAMED
from ...core.volume import Volume
from .anatomy import CEREBRAL, PARENTS, children_of, kind_of, siblings_of
from .centreline import Centreline, Source
from .curves import TISSUE_HU, evenly_spaced, heading, sample, unit
from .masks import Masks
from .paths import nearest_pair
from .route import way_in_masks
from .steps import steps_in
from .tree import LEAD_MM, NEAR_MM, PROBE_MM, Tree, is_at_edge, lumen_near, probe_from, runs_into_artery

_FACING_COSINE = 0.5


def bridge(volume: Volume, tree: Tree, before: Centreline, beyond: Centreline) -> Centreline:
    """The way between two parts. Only where its source is GAP can it be an occlusion."""
    ends = np.array([before.points[-1], beyond.points[0]])
    last, first = str(before.vessels[-1]), str(beyond.vessels[0])
    gap_mm, chord = float(np.linalg.norm(ends[1] - ends[0])), ends[1] - ends[0]
    headings = heading(before.points), -heading(beyond.points[::-1])
    # A part that is short, or that the other joins from the side, says nothing of the direction.
    slopes = [
        way * min(gap_mm, 2 * PROBE_MM) if len(part) > steps_in(LEAD_MM) and way @ chord > 0 else chord
        for part, way in zip((before[before.vessels == first], beyond), headings, strict=True)
    ]
    way = guide = evenly_spaced(CubicHermiteSpline((0, 1), ends, slopes)(np.linspace(0, 1, 50)))
    source = Source.LINK if runs_into_artery(tree.masks, beyond[::-1]) else Source.GAP
    if all(is_at_edge(volume, end) for end in ends):
        source = Source.OUTSIDE
    elif gap_mm > NEAR_MM:
        # An origin may lie anywhere on the parent. Within an artery, a long way round is another vessel.
        is_origin = last != first and kind_of(first) != "MCA"
        longest_mm = np.inf if is_origin else gap_mm + 2 * PROBE_MM
        own = last, first
        kin = (*own, UNNAMED.name, *PARENTS.get(first, ()), *children_of(first))
        # A fork may bear its other limb's name. But the external carotid also touches the internal one.
        kin += (*siblings_of(last, first),) * (kind_of(first) != "ICA")
        if (in_kin := _way_into(tree, kin, ends, beyond, longest_mm)) is not None:
            way, source = in_kin, Source.LINK
        elif (way := lumen_near(volume, tree, guide, None if source is Source.LINK else own)) is guide:
            # Among branches, two parts of a mask are one artery only if their blind ends face each other.
            is_trunk = kind_of(first) not in CEREBRAL or last != first or _is_in_m1(before)
            is_facing = min(np.dot(headings, unit(chord))) >= _FACING_COSINE
            is_one = is_trunk or (is_facing and not runs_into_artery(tree.masks, before))
            # Masks that meet by way of another artery may be misnamed there, or may merely touch it.
            is_apart = _way_into(tree, None, ends, beyond, longest_mm) is None
            is_open = gap_mm > 2 * PROBE_MM and all(
                _goes_on(volume, tree, part, own) for part in (before, beyond[::-1])
            )
            source = Source.GAP if is_one and is_apart and not is_open else Source.LINK
    line = Centreline.through(way[1:-1], first, source)
    is_whole_basilar = first == "BA" and np.sum(beyond.vessels == "BA") > steps_in(2 * PROBE_MM)
    is_before = _is_before_fork(tree.masks, line.points, last, first) | is_whole_basilar
    return replace(line, vessels=np.where(is_before, last, first))


def _way_into(
    tree: Tree, names: Sequence[str] | None, ends: np.ndarray, beyond: Centreline, longest_mm: float
) -> np.ndarray | None:
    """`way_in_masks`, unless it meets the part further on and runs back, as by a touching vessel."""
    way, further = way_in_masks(tree.masks.arteries, names, ends, longest_mm), beyond[steps_in(PROBE_MM) :]
    if way is None or not len(further):
        return way
    return way if nearest_pair(way, further.points)[2] > NEAR_MM / 2 else None


def _goes_on(volume: Volume, tree: Tree, line: Centreline, names: Sequence[str]) -> bool:
    """Whether a lumen leads on from a line's end, and is too bright to be a twig."""
    guide = probe_from(volume, line.points[-1], heading(line.points))
    if not len(guide) or (way := lumen_near(volume, tree, guide, names, (False, True))) is guide:
        return False
    ahead_hu, own_hu = (sample(volume, points) - TISSUE_HU for points in (way, line.points[-len(way) :]))
    return bool(ahead_hu.min() > np.median(own_hu) / 2)


def _is_in_m1(line: Centreline) -> bool:
    """Whether a route from the carotid ends in the first part of the middle cerebral artery."""
    back = line.vessels[-steps_in(2 * LEAD_MM) :]
    return (kind_of(str(back[0])), kind_of(str(back[-1]))) == ("ICA", "MCA")


def _is_before_fork(masks: Masks, points: np.ndarray, parent: str, name: str) -> np.ndarray:
    """In a gap between two arteries, the name changes where the fork's other limb is met."""
    limbs = siblings_of(parent, name)
    others = masks.points_ras[masks.cells_of("", *limbs)]
    if parent == name or not len(others) or not len(points):
        return np.zeros(len(points), bool)
    if all(len(masks.contact(name, limb)) and not len(masks.contact(parent, limb)) for limb in limbs):
        return np.ones(len(points), bool)
    if kind_of(name) == "ICA":
        others = others[others[:, 2] < others[:, 2].min() + LEAD_MM]  # It runs beside the internal carotid.
    return np.arange(len(points)) < nearest_pair(points, others)[0]
