"""The arteries of whole simulated patients, with their bends, forks and neighbours."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.ndimage import map_coordinates, percentile_filter
from scipy.spatial import KDTree

from ...core.arteries import AORTA, RMCA, UNNAMED
from ...cta.lumen.centreline import filled
from ...cta.lumen.curves import TISSUE_HU, Planes, distances_along, smoothed_for
from ...cta.lumen.steps import STEP_MM, runs
from ..head.anatomy import Anatomy
from ..head.augmentation import with_bony_cells, with_dense_bone
from ..head.centrelines import centrelines
from ..head.fields import log_uniform
from ..head.patient import with_trees
from ..head.scanner import random_protocol, scan
from ..head.trees import head_trees
from ..head.tubes import Tube, joined
from ..head.variants import other_template
from ..head.view import View
from .acquisition import SCANNED_SHARE, SECTOR_ANGLES, Acquisition, Example, Stretch, random_lumen_hu
from .artery import KEPT, PLANE_COUNT, straying_mm

_VIEWS, _MOST_PER_VIEW = 10, 6
_SIDE, _FINEST_MM = 72, 0.6
_LESION_WEIGHT = 12.0
_CALIBRE_SPHERES, _LEAD_SPHERES = 60, 24
_SCALLOP_MM = 0.025  # A row of spheres is this much thinner than their radius.
_SOFT_HU = 130  # A cerebral artery is drawn only where there is neither bone nor air.


def _calibre_mm(radii: np.ndarray) -> np.ndarray:
    return percentile_filter(
        filled(np.where(radii > 0, radii, np.nan), 2), 80, _CALIBRE_SPHERES, mode="nearest"
    )


def _routes(arteries: list[Tube]) -> list[Tube]:
    """The named part of each artery, led in through the one that it leaves."""
    named = [tube.part((tube.values != UNNAMED.label) & (tube.values != AORTA.label)) for tube in arteries]
    named, routes = [tube for tube in named if len(tube.radii) > _LEAD_SPHERES // 2], []
    for index, tube in enumerate(named):
        for parent in named[:index]:
            distances_mm = np.linalg.norm(parent.points - tube.points[0], axis=1)
            if distances_mm[at := distances_mm.argmin()] < STEP_MM and at > 0:
                lead = parent.part(slice(max(0, at - _LEAD_SPHERES), at))
                tube = Tube(
                    *(np.r_[getattr(lead, n), getattr(tube, n)] for n in ("points", "radii", "values"))
                )
                break
        routes.append(tube)
    return routes


def _round_sectors(middles: np.ndarray, radii_mm: np.ndarray, planes: Planes) -> np.ndarray:
    ways = planes.rays(np.ones(1), 2 * len(SECTOR_ANGLES))[:, 1::2, 0] - planes.centres[:, None]
    extents_mm = radii_mm[:, None] + np.sum(ways * (middles - planes.centres)[:, None], axis=-1)
    return np.stack([extents_mm, *np.full((2, *extents_mm.shape), np.nan)], axis=-1)


class _Cube:
    """A patient's surroundings of one place, drawn and scanned. Its middle is the origin."""

    def __init__(
        self, rng: np.random.Generator, anatomy: Anatomy, trees: dict[str, Tube], centre: Tube
    ) -> None:
        self._rng, self._voxel_mm = rng, max(_FINEST_MM, centre.radii[0] / 6)
        lumen_hu, steps_mm = random_lumen_hu(rng), np.full(3, self._voxel_mm)
        self._view = View(rng, centre.points[0] + rng.normal(0, 3, 3), (_SIDE,) * 3, voxel_mm=self._voxel_mm)
        scene, self._trees = self._view.of_scene(anatomy.scene)[0], self._view.of_trees(trees)
        scene = with_dense_bone(rng, scene) if rng.random() < 0.25 else scene
        scene = with_bony_cells(rng, scene) if rng.random() < 0.15 else scene
        self._plain, self._nominal_hu = scene.plain.numpy(), lumen_hu
        protocol = replace(random_protocol(rng), enhancement_hu=lumen_hu - TISSUE_HU, slice_mm=1, blur_mm=0)
        protocol = replace(protocol, noise_hu=0, swallow_mm=0, sharpening=rng.uniform(0, 3))
        protocol = replace(
            protocol, streak_hu=log_uniform(rng, 0.03, 0.25) * lumen_hu * (rng.random() < 0.25)
        )
        self._hu = scan(rng, with_trees(rng, scene, self._trees), protocol).numpy()
        acquisition = Acquisition.random(rng, centre.radii[0], lumen_hu, self._voxel_mm)
        self._acquisition = replace(acquisition, turn=np.eye(3))
        self._volume = self._acquisition.scan(rng, self._hu, steps_mm, steps_mm**2 / 4)

    def _in_mm(self, spheres: Tube) -> Tube:
        points = (spheres.points - (_SIDE - 1) / 2) * self._voxel_mm
        return Tube(points, spheres.radii * self._voxel_mm, spheres.value)

    def _at(self, image: np.ndarray, points: np.ndarray) -> np.ndarray:
        return map_coordinates(image, (points / self._voxel_mm + (_SIDE - 1) / 2).T[::-1], order=1)

    def _parts(self, route: Tube) -> Iterator[tuple[Tube, np.ndarray]]:
        """Those of a route that are in view, with a sphere every STEP_MM; and their normal radii."""
        whole = Tube(route.points, _calibre_mm(route.radii), np.arange(len(route.radii)))
        seen = self._in_mm(self._view.of_spheres(whole))
        is_in = np.abs(seen.points).max(axis=1, initial=0) < SCANNED_SHARE * _SIDE * self._voxel_mm - 2
        is_in &= np.diff(seen.values, prepend=-2) == 1
        for run in runs(is_in, PLANE_COUNT * STEP_MM / 2):
            part, along_mm = seen.part(run), distances_along(seen.points[run])
            narrowed = (route.radii / whole.radii)[part.values]
            places = np.arange(0, along_mm[-1], STEP_MM)
            *xyz, normal_mm, share, index = (
                np.interp(places, along_mm, column)
                for column in (*part.points.T, part.radii, narrowed, part.values)
            )
            yield Tube(np.column_stack(xyz), share * normal_mm, route.values[index.astype(int)]), normal_mm

    def _example(self, tube: Tube, normal_mm: np.ndarray, smooth: np.ndarray) -> Example:
        rng, lumens = self._rng, self._in_mm(self._trees["artery"])
        reach_mm = self._acquisition.reach_mm(rng, normal_mm)
        # In a fork, the lumen is as wide as the widest artery that holds the point.
        depths_mm = lumens.radii - np.linalg.norm(tube.points[:, None] - lumens.points, axis=-1)
        in_others_mm = np.where(lumens.values != tube.values[:, None], depths_mm, 0).max(axis=1, initial=0)
        radii_mm = (np.maximum(tube.radii, np.minimum(in_others_mm, 0.8 * reach_mm)) - _SCALLOP_MM).clip(0)
        astray_mm = straying_mm(rng, normal_mm.mean(), (radii_mm == 0) * rng.uniform(0, 1.5))
        points = Planes.across(smooth, self._volume).untwisted().ras(*astray_mm.T)
        full = self._at(self._hu, tube.points[tube.radii > 1.5 * self._voxel_mm])
        metal = self._in_mm(self._trees.get("metal", joined(())))
        stretch = Stretch(
            points,
            normal_mm,
            reach_mm,
            np.repeat(2 * radii_mm[:, None], 3, axis=1),
            KDTree(metal.points).query(tube.points)[0] < normal_mm + 1,
            (float(np.median(full)) if len(full) else self._nominal_hu) - TISSUE_HU,
            partial(_round_sectors, tube.points, radii_mm),
        )
        return self._acquisition.example(rng, self._volume, stretch, KEPT)

    def examples(self, routes: list[Tube]) -> list[Example]:
        """Of the stretches nearest to its middle."""
        windows = []
        for tube, normal_mm in (part for route in routes for part in self._parts(route)):
            smooth = smoothed_for(tube.points, normal_mm)
            is_hidden = (tube.values >= RMCA.label) & (np.abs(self._at(self._plain, tube.points)) > _SOFT_HU)
            spare = len(smooth) - PLANE_COUNT
            for start in range(self._rng.integers(1 + min(spare, 20)) if spare >= 0 else 0, spare + 1, 20):
                if not is_hidden[window := slice(start, start + PLANE_COUNT)].any():
                    windows.append((tube.part(window), normal_mm[window], smooth[window]))
        windows.sort(key=lambda window: np.linalg.norm(window[2][PLANE_COUNT // 2]))
        return [self._example(*window) for window in windows[:_MOST_PER_VIEW]]


def patient_examples(seed: int, anatomy: Anatomy) -> Iterator[Example]:
    """Some dozens from one patient, more of them near the lesions than elsewhere."""
    rng = np.random.default_rng([seed, 17])
    trees = head_trees(rng, anatomy, template=other_template(rng, centrelines()))
    routes, spheres = _routes(trees["artery"]), {kind: joined(tubes) for kind, tubes in trees.items()}
    points, radii = np.vstack([tube.points for tube in routes]), np.hstack([tube.radii for tube in routes])
    normal = np.hstack([_calibre_mm(tube.radii) for tube in routes])
    weights = np.sqrt(normal) * (1 + _LESION_WEIGHT * (radii < 0.7 * normal) * np.where(radii > 0, 1, 0.7))
    for at in rng.choice(len(weights), _VIEWS, p=weights / weights.sum()):
        yield from _Cube(rng, anatomy, spheres, Tube(points[[at]], normal[[at]])).examples(routes)
