"""Stenoses, plaque, stents, occlusions and aneurysms in a simulated tree."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ...core.arteries import BA, LACA, LICA, LMCA, RACA, RICA, RMCA, UNNAMED
from .anatomy import Anatomy
from .fields import log_uniform
from .tubes import STEP_MM, Tube, joined, tube_through
from .variants import Centrelines

_USUAL_STENOSES, _USUAL_OCCLUSIONS, _USUAL_ANEURYSMS = 4, 2.2, 3
_PLAQUE_COUNTS = (0, 8, 30)
_STENT_CHANCE, _STRING_SIGN_CHANCE, _AORTIC_PLAQUE_CHANCE = 0.2, 0.2, 0.1
_NARROWEST_RADIUS_MM = 0.3
_TRIES = 6


@dataclass(frozen=True)
class Sites:
    """Where lesions lie: how often in each artery (0.7 in any other), and above which height of the scene."""

    weights: Mapping[str, float]
    floor_mm: float = -np.inf
    longest_clot_mm: float = np.inf


WHOLE_TREE = Sites({"aorta": 0, "carotid": 5, "vertebral": 2, "basilar": 3, "middle cerebral": 3})


def bump(tube: Tube, at: int, half_length_mm: float) -> np.ndarray:
    """1 at one sphere, fading along the tube."""
    return np.exp(-(((np.arange(len(tube.radii)) - at) * STEP_MM / half_length_mm) ** 2))


def _across(tube: Tube, spheres: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Unit vectors at right angles to the tube."""
    along = np.gradient(tube.points, axis=0)[spheres]
    first = np.cross(along, (0.6, 0.7, 0.1))
    first, second = (v / np.linalg.norm(v, axis=1, keepdims=True) for v in (first, np.cross(along, first)))
    return np.cos(angles)[:, None] * first + np.sin(angles)[:, None] * second


def calcified(rng: np.random.Generator, tube: Tube, at: int, depth_mm: float = 0.0) -> Tube:
    """Nodules of calcium in the wall around one sphere, which reach `depth_mm` into the lumen."""
    half_length, half_arc = log_uniform(rng, 1, 9) / STEP_MM, log_uniform(rng, 0.3, np.pi)
    count = 2 + int(min(400, 0.6 * half_length * half_arc * tube.radii[at]))
    spheres = (at + rng.normal(0, half_length / 2, count)).astype(int).clip(0, len(tube.radii) - 1)
    outwards = _across(tube, spheres, rng.uniform(0, 2 * np.pi) + rng.uniform(-half_arc, half_arc, count))
    radii = rng.uniform(0.5, 1, count) * (log_uniform(rng, 0.7, 1.6) + depth_mm / 2)
    from_axis_mm = tube.radii[spheres] + 0.6 * radii - depth_mm * rng.random(count)
    return Tube(tube.points[spheres] + outwards * from_axis_mm[:, None], radii, log_uniform(rng, 450, 1800))


def _stent(rng: np.random.Generator, tube: Tube, at: int) -> Tube:
    spheres = np.arange(max(0, at - 20), min(len(tube.radii), at + int(rng.uniform(10, 60)))).repeat(14)
    outwards = _across(tube, spheres, np.arange(len(spheres)) * 2.4)
    points = tube.points[spheres] + outwards * (tube.radii[spheres, None] + 0.3)
    return Tube(points, np.full(len(spheres), 0.45), log_uniform(rng, 900, 3000))


def narrowed(tube: Tube, at: int, share: float, half_length_mm: float, towards: float) -> Tube:
    """The lumen with `share` of its diameter lost at one sphere, to a plaque on the side `towards`."""
    radii = (tube.radii * (1 - share * bump(tube, at, half_length_mm))).clip(
        np.minimum(tube.radii, _NARROWEST_RADIUS_MM)
    )
    aside = _across(tube, np.arange(len(radii)), np.full(len(radii), towards))
    return replace(tube, points=tube.points - 0.6 * (tube.radii - radii)[:, None] * aside, radii=radii)


def _site(rng: np.random.Generator, arteries: dict[str, Tube], sites: Sites) -> tuple[str, int, np.ndarray]:
    """A named artery, one of its spheres, mostly near an origin or an end, and all that have a name."""
    named = {
        name: np.flatnonzero((t.values != UNNAMED.label) & (t.radii > 0) & (t.points[:, 2] > sites.floor_mm))
        for name, t in arteries.items()
    }
    names = [name for name, spheres in named.items() if len(spheres) > 8 and "communicating" not in name]
    weights = np.array(
        [sites.weights.get(n.removeprefix("right ").removeprefix("left "), 0.7) for n in names]
    )
    name = names[rng.choice(len(names), p=weights / weights.sum())]
    spheres, labels = named[name], arteries[name].values[named[name]]
    origins = np.flatnonzero(np.diff(labels, prepend=0))
    choices = (origins[-1] + rng.integers(30), len(spheres) - rng.integers(1, 60), rng.integers(len(spheres)))
    return name, int(spheres[np.clip(rng.choice(choices, p=(0.45, 0.2, 0.35)), 0, len(spheres) - 1)]), spheres


def _downstream(lines: Centrelines, name: str) -> list[str]:
    children = [child for child, line in lines.items() if name in (line.parent, line.continues)]
    return [each for child in children for each in (child, *_downstream(lines, child))]


def diseased(
    rng: np.random.Generator, lines: Centrelines, healthy: dict[str, Tube], sites: Sites
) -> tuple[dict[str, Tube], dict[str, list[Tube]]]:
    """The arteries' lumens, and their ``wall``, ``calcium``, ``metal`` and ``clot``."""
    arteries, lesions = dict(healthy), defaultdict[str, list[Tube]](list)
    for _ in range(rng.poisson(_USUAL_STENOSES)):
        name, at, _ = _site(rng, arteries, sites)
        tube, share = arteries[name], rng.uniform(0.3, 0.92)
        half_length_mm = log_uniform(rng, 1, 4) * tube.radii[at]
        lesions["wall"].append(tube.part(bump(tube, at, half_length_mm) > 0.05))
        if tube.radii[at] > 1.5 and rng.random() < 0.65:
            lesions["calcium"] += [calcified(rng, tube, at, share * tube.radii[at]) for _ in range(2)]
        arteries[name] = tube = narrowed(tube, at, share, half_length_mm, rng.uniform(0, 2 * np.pi))
        if tube.values[at] in (RICA.label, LICA.label) and rng.random() < _STRING_SIGN_CHANCE:
            collapse = np.interp(np.arange(len(tube.radii)), (at, at + 20), (1, rng.uniform(0.25, 0.6)))
            arteries[name] = replace(tube, radii=tube.radii * collapse)
    for _ in range(rng.choice(_PLAQUE_COUNTS)):
        name, at, _ = _site(rng, healthy, sites)
        if rng.random() < _AORTIC_PLAQUE_CHANCE:
            name, at = "aorta", int(rng.integers(len(healthy["aorta"].radii)))
        if healthy[name].radii[at] > 1.4:
            lesions["calcium"].append(calcified(rng, healthy[name], at, rng.uniform(0, 0.6)))
    if rng.random() < _STENT_CHANCE:
        name, at, _ = _site(rng, arteries, sites)
        lesions["metal"].append(_stent(rng, arteries[name], at))
    for _ in range(rng.poisson(_USUAL_OCCLUSIONS)):
        name, at, named = _site(rng, arteries, sites)
        tube, along = arteries[name], np.arange(len(arteries[name].radii))
        at = min(at, named[-1] - 8)
        length_mm = log_uniform(rng, 6, min(70 * tube.radii[at] + 6, sites.longest_clot_mm))
        end = min(at + int(length_mm / STEP_MM), named[-1])
        lesions["clot"].append(healthy[name].part((along >= at) & (along <= end)))
        # Beyond a clot, collaterals fill the artery thinly or not at all.
        filling = (
            rng.choice([0, rng.uniform(0.5, 1)], p=(0.3, 0.7)) if "cerebral" in name else rng.uniform(0.7, 1)
        )
        stump = np.interp(
            along, (at - log_uniform(rng, 1, 20), at, end, end + log_uniform(rng, 1, 8)), (1, 0, 0, filling)
        )
        arteries[name] = replace(tube, radii=tube.radii * np.sqrt(stump))
        for child in _downstream(lines, name):
            if child in arteries and ("cerebral" in name or lines[child].label == UNNAMED.label):
                nearest = np.linalg.norm(tube.points - arteries[child].points[0], axis=1).argmin()
                if nearest > at and ("cerebral" in name or lines[child].parent == name):
                    arteries[child] = replace(arteries[child], radii=arteries[child].radii * np.sqrt(filling))
    return arteries, lesions


def aneurysms(rng: np.random.Generator, arteries: list[Tube], anatomy: Anatomy) -> list[Tube]:
    """On the arteries of the circle of Willis. They lie in soft tissue, and where they can against bone."""
    tree = joined(arteries)
    is_parent = np.isin(tree.values, [artery.label for artery in (RICA, LICA, BA, RMCA, LMCA, RACA, LACA)])
    parents = tree.part(is_parent & (tree.radii > 1.1) & (tree.points[:, 2] > anatomy.height(114)))
    made = []
    for at in (
        rng.integers(len(parents.radii), size=rng.poisson(_USUAL_ANEURYSMS)) if len(parents.radii) else ()
    ):
        radius, outwards = log_uniform(rng, 1.3, rng.choice((2.6, 6))), rng.normal(size=(_TRIES, 3))
        outwards /= np.linalg.norm(outwards, axis=1, keepdims=True)
        domes = parents.points[at] + outwards * (parents.radii[at] + radius * rng.uniform(0.5, 1.1))
        if (is_soft := anatomy.is_soft(domes)).any():
            dome = domes[is_soft][anatomy.hu_at(domes + (radius + 1) * outwards)[is_soft].argmax()]
            made.append(
                tube_through(np.array([parents.points[at], dome]), radius * np.r_[0.3, 1.1], UNNAMED.label)
            )
    return made
