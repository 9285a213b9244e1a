"""One person's vessels and glands: the template's centrelines, varied, placed in an anatomy and branched."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ...core.arteries import ARTERY_BY_NAME, LMCA, RMCA, UNNAMED
from .anatomy import Anatomy
from .centrelines import Centreline, centrelines
from .disease import WHOLE_TREE, Sites, aneurysms, bump, calcified, diseased
from .fields import log_uniform
from .tortuosity import Waves, twigs, wobble
from .tubes import Tube, joined, spline_through
from .variants import Centrelines, with_variants

Trees = dict[str, list[Tube]]
"""Tubes by kind. The value of an ``artery`` or a ``clot`` is its label; of a ``vein``, a ``gland`` or the
``thyroid`` its enhancement as a share of the arteries'; of ``inflow``, ``calcium`` or ``metal`` its HU.
``wall``, ``fat`` and ``air`` have none."""

THINNEST_RADIUS_MM = 0.5
_TORTUOUS_BELOW_MM = 1.5
_ATTACHED_OVER_SPHERES = 30
_INFLOW_CHANCE, _REFLUX_CHANCE = 0.75, 0.35
_INFLOW = ("subclavian vein", "brachiocephalic vein")
_COLLATERALS = ("external jugular", "internal jugular", "anterior jugular", "vertebral vein", "cervical vein")
_NECK_ENDS_Z_MM = 78
_M2_MM = 20


def _calibre(rng: np.random.Generator, name: str, line: Centreline) -> float:
    """How much wider than traced this structure is."""
    if line.kind != "artery":
        return log_uniform(rng, 0.6, 1.4)
    if "vertebral" in name:
        return rng.uniform(0.4, 0.8) if rng.random() < 0.2 else rng.uniform(0.8, 1.35)
    return log_uniform(rng, 0.75, 1.3) if line.points[0, 3] < 10 else log_uniform(rng, 0.85, 1.15)


def _meeting(line: Centreline, point: np.ndarray) -> float:
    """The fractional control point at which `line` comes nearest to `point`."""
    starts, steps = line.points[:-1, :3], np.diff(line.points[:, :3], axis=0)
    shares = (((point[:3] - starts) * steps).sum(axis=1) / (steps**2).sum(axis=1)).clip(0, 1)
    nearest = np.linalg.norm(starts + shares[:, None] * steps - point[:3], axis=1).argmin()
    return nearest + shares[nearest]


class _Layout:
    """Lays centrelines into an anatomy, bent wherever no bone holds them, and each on its parent."""

    def __init__(self, rng: np.random.Generator, anatomy: Anatomy, lines: Centrelines) -> None:
        self._rng, self._anatomy, self._lines = rng, anatomy, lines
        self._slack, self._thin_gain = rng.uniform(0.5, 1.2), 0.95 + 0.5 * rng.random() ** 2
        self._sweep = Waves(rng, rng.uniform(0, 5), rng.uniform(50, 90))
        self._curl = Waves(rng, rng.uniform(0, 2.2), rng.uniform(18, 30))
        self._against_bone = rng.normal(size=3) * rng.uniform(0, 0.7)
        self._knots: dict[str, np.ndarray] = {}
        self.tubes: dict[str, Tube] = {}
        for name, line in lines.items():
            if line.kind != "artery" or (line.parent or line.continues) in (None, *self.tubes):
                self.tubes[name] = self._attached(line, self._laid(name, line))

    def sphere_at(self, name: str, point: np.ndarray) -> int:
        """The sphere of that tube which stands for a point of the template."""
        return int(np.abs(self._knots[name] - _meeting(self._lines[name], point)).argmin())

    def _laid(self, name: str, line: Centreline) -> Tube:
        rng, rows = self._rng, line.points
        strays = self._slack * rows[:, 4:] * rng.normal(size=(len(rows), 3))
        points, knots = spline_through(self._anatomy.warp(rows[:, :3]) + strays)
        self._knots[name] = knots
        radii, slack = (np.interp(knots, range(len(rows)), rows[:, column]) for column in (3, 4))
        radii *= _calibre(rng, name, line) * np.interp(radii, (1, 1.8), (self._thin_gain, 1))
        unevenness = 0.05 * min(1, 4 / rows[0, 3].clip(1)) if line.kind == "artery" else 0.16
        radii *= np.exp(unevenness * wobble(rng, radii.shape, 10))
        if rows[:, 3].max() < _TORTUOUS_BELOW_MM:
            points += 0.5 * slack[:, None] * wobble(rng, points.shape, 7)
        bend = self._sweep(points) + self._curl(points) * (1.5 / radii.clip(1.5))[:, None]
        points += self._against_bone + self._anatomy.room_at(points)[:, None] * bend
        return Tube(points, radii, np.where(knots <= (line.named_to or np.inf), line.label, UNNAMED.label))

    def _attached(self, line: Centreline, tube: Tube) -> Tube:
        count = len(tube.radii)
        pull = np.linspace(1, 0, min(count, _ATTACHED_OVER_SPHERES))[:, None] ** 2
        for other, end, order in ((line.parent or line.continues, 0, 1), (line.joins, -1, -1)):
            if other in self.tubes:
                target = self.tubes[other].points[self.sphere_at(other, line.points[end])]
                tube.points[::order][: len(pull)] += pull * (target - tube.points[end])
        return tube


def _with_bifurcation(rng: np.random.Generator, carotid: Tube, fork: int, side: str) -> Tube:
    """The common carotid up to the fork, then the internal carotid with its bulb."""
    along, usual = np.arange(len(carotid.radii)) - fork, gaussian_filter1d(carotid.radii, 15)
    calibre = np.interp(along, (0, 30), (usual[max(0, fork - 70)], usual[min(fork + 80, len(along) - 1)]))
    radii = carotid.radii * np.where((along > -70) & (along < 80), calibre / usual, 1)
    radii *= 1 + rng.uniform(0.1, 0.5) * bump(carotid, fork + 6, 10)
    common = ARTERY_BY_NAME[f"{side[0].upper()}CCA"].label
    return Tube(carotid.points, radii, np.where(along < 0, common, carotid.values))


def _roots(rng: np.random.Generator, trunk: Tube, usual: float) -> Tube:
    """Where small branches start, and how wide."""
    roots = trunk.part(rng.integers(len(trunk.radii) // 6, len(trunk.radii), rng.poisson(usual)))
    roots = roots.part(roots.radii > 0)
    return replace(roots, radii=(roots.radii * rng.uniform(0.4, 0.9, len(roots.radii))).clip(0.6, 1.6))


def _small_artery(twig: Tube) -> Tube:
    """A branch has no name, unless it leaves M1 or M2 and is still on the insula."""
    is_m2 = np.isin(twig.values, (RMCA.label, LMCA.label))
    is_m2 &= np.linalg.norm(np.diff(twig.points, axis=0, prepend=twig.points[:1]), axis=1).cumsum() < _M2_MM
    return Tube(twig.points, twig.radii.clip(THINNEST_RADIUS_MM), np.where(is_m2, twig.values, UNNAMED.label))


def _flattened(rng: np.random.Generator, vein: Tube) -> list[Tube]:
    """An oval vein, as two round ones side by side."""
    if vein.radii.max(initial=0) < 2:
        return [vein]
    shift = vein.radii[:, None] * rng.uniform(0.05, 0.4) * wobble(rng, vein.points.shape, 60).clip(-1.2, 1.2)
    return [Tube(vein.points + sign * shift, vein.radii * 0.85, vein.value) for sign in (1, -1)]


def _inflow(rng: np.random.Generator, veins: dict[str, Tube]) -> list[Tube]:
    """Undiluted contrast from one arm, with reflux into collaterals, and the pulmonary arteries."""
    pulmonary_hu = log_uniform(rng, 130, 650)
    tubes = [replace(tube, value=pulmonary_hu) for name, tube in veins.items() if "pulmonary" in name]
    if rng.random() < _INFLOW_CHANCE:
        side, hu = rng.choice(["right", "left"]), log_uniform(rng, 300, 3000)
        for name, tube in veins.items():
            if name == "superior vena cava" or (name.startswith(side) and name.endswith(_INFLOW)):
                tubes += _flattened(rng, replace(tube, value=hu * rng.uniform(0.6, 1)))
            elif name.startswith(side) and name.endswith(_COLLATERALS) and rng.random() < _REFLUX_CHANCE:
                tubes.append(tube.part(slice(int(log_uniform(rng, 15, 200))), hu * rng.uniform(0.2, 0.9)))
    return tubes


def _other_tissues(rng: np.random.Generator, lines: Centrelines, tubes: dict[str, Tube]) -> Trees:
    """All but the arteries. The roots of small veins are under ``venules``."""
    trees: Trees = defaultdict(list)
    for name, tube in tubes.items():
        kind = "thyroid" if name.endswith("thyroid") else lines[name].kind.removeprefix("late ")
        if lines[name].kind in ("vein", "late vein", "gland", "air"):
            share = rng.uniform(0.8, 1.05) if rng.random() < 0.6 else rng.uniform(0.25, 0.8)
            share *= 0.7 if "cavernous" in name or "plexus" in name or name == "pituitary" else 1
            trees[kind] += _flattened(rng, replace(tube, value=share))
            trees["venules"].append(_roots(rng, replace(tube, value=share), lines[name].branches))
    return trees


def head_trees(
    rng: np.random.Generator,
    anatomy: Anatomy,
    *,
    disease: bool = True,
    template: Centrelines | None = None,
    sites: Sites = WHOLE_TREE,
) -> Trees:
    """The vessels and glands of one person, from the arch to the vertex, in a plain anatomy."""
    lines = with_variants(rng, template or centrelines())
    layout = _Layout(rng, anatomy, lines)
    tubes, neck_ends = layout.tubes, anatomy.height(_NECK_ENDS_Z_MM)
    for side in ("right", "left"):
        fork = layout.sphere_at(f"{side} carotid", lines[f"{side} external carotid"].points[0]) + 6
        tubes[f"{side} carotid"] = _with_bifurcation(rng, tubes[f"{side} carotid"], fork, side)
    arteries = {name: tube for name, tube in tubes.items() if lines[name].kind == "artery"}
    trees = _other_tissues(rng, lines, tubes)
    trees["inflow"] = _inflow(rng, {name: tube for name, tube in tubes.items() if lines[name].kind == "vein"})
    for name, tube in tubes.items():
        neck = tube.part(tube.points[:, 2] < neck_ends)
        if lines[name].kind in ("artery", "vein") and rng.random() < 0.7:
            trees["fat"].append(Tube(neck.points + rng.normal(size=3), neck.radii + rng.uniform(1, 4)))
        if lines[name].name != UNNAMED.name and name != "aorta" and rng.random() < 0.85:
            trees["wall"].append(
                Tube(neck.points, neck.radii + rng.uniform(0.15, 0.4) * neck.radii.clip(max=3.5))
            )
        if name.endswith("vertebral") and rng.random() < 0.6:
            around = neck.points + 1.2 * wobble(rng, neck.points.shape, 8)
            trees["vein"].append(Tube(around, neck.radii + rng.uniform(0, 1.3), rng.uniform(0.3, 0.8)))
    if disease:
        arteries, lesions = diseased(rng, lines, arteries, sites)
        for kind, parts in lesions.items():
            trees[kind] += parts
        trees["artery"] = aneurysms(rng, list(arteries.values()), anatomy)
    roots = joined(_roots(rng, tube, lines[name].branches) for name, tube in arteries.items())
    trees["artery"] += [*arteries.values(), *map(_small_artery, twigs(rng, roots, anatomy))]
    trees["vein"] += twigs(rng, joined(trees.pop("venules")), anatomy)
    trees["inflow"] += twigs(rng, joined(_roots(rng, tube, 1) for tube in trees["inflow"]), anatomy)
    return trees


def additions(rng: np.random.Generator, anatomy: Anatomy) -> Trees:
    """What a contrast scan might show besides: veins that fill later, and calcified plaque."""
    traced = centrelines(anatomy.traced) if anatomy.traced else {}
    late = {name: line for name, line in traced.items() if line.kind == "late vein"}
    trees = _other_tissues(rng, late, _Layout(rng, anatomy, late).tubes)
    trees["vein"] += twigs(rng, joined(trees.pop("venules", ())), anatomy)
    for line in traced.values():
        for _ in range(rng.poisson(rng.choice((0, 1, 4))) if line.kind == "artery" else 0):
            tube = line.tube(wider_mm=-0.8)
            trees["calcium"].append(calcified(rng, tube, int(rng.integers(len(tube.radii)))))
    return trees
