"""What lies around a seed or a front. An artery has soft tissue on opposite sides, and marrow has none."""

from itertools import product

import numpy as np

from ...core.hounsfield import half_maximum_hu
from ...core.morphology import NEIGHBOURHOOD
from ...core.volume import Volume
from .advance import Rule

_BRIGHTEST_LUMEN_HU = 700.0
_SEED_REACH_MM = 2.0
_BLUR_MM = 1.5
_DIRECTIONS = NEIGHBOURHOOD[:13] / np.linalg.norm(NEIGHBOURHOOD[:13], axis=1, keepdims=True)


def centred(volume: Volume, at: tuple[int, ...], rule: Rule) -> tuple[int, ...]:
    """The voxel uphill of a seed that lies on the blurred edge of a lumen; otherwise the seed itself.

    A slope that rises for longer, or higher, than a lumen's edge does leads to bone.
    """
    steps = np.array(list(product(*(range(-reach, reach + 1) for reach in rule.reach))))
    steps = steps[np.abs(steps).sum(axis=1) == 1]
    here, darkest_hu = np.array(at), np.inf
    while np.linalg.norm((here - at) * volume.spacing_mm) <= max(_SEED_REACH_MM, volume.spacing_mm.max()):
        around = np.clip(here + steps, 0, np.subtract(rule.shape, 1))
        values = np.nan_to_num(volume.array[tuple(around.T)].astype(float), nan=-np.inf)
        darkest_hu, here_hu = min(darkest_hu, values.min()), float(volume.array[tuple(here)])
        if values.max() <= here_hu + rule.tolerance_hu / 2:
            return tuple(here.tolist()) if darkest_hu < half_maximum_hu(here_hu) else at
        if values.max() >= min(_BRIGHTEST_LUMEN_HU, rule.bone_hu):
            break
        here = around[values.argmax()]
    return at


def line_ends(rule: Rule, fronts: list[np.ndarray], widths_mm: np.ndarray) -> np.ndarray:
    """The voxels, ``(2, fronts, 13)``, at the ends of lines through each front that reach just beyond it."""
    sizes = np.array([len(voxels) for voxels in fronts])
    kji = np.array(np.unravel_index(np.concatenate(fronts), rule.shape)).T
    centres = np.add.reduceat(kji, sizes.cumsum() - sizes) / sizes[:, None]
    steps = _DIRECTIONS @ np.linalg.inv(rule.kji_to_ras[:, :3]).T
    reach = (widths_mm / 2 + _BLUR_MM)[:, None, None] * steps
    ends = np.rint(centres[:, None] + np.stack([reach, -reach])).astype(int)
    return np.ravel_multi_index(tuple(np.moveaxis(ends, -1, 0)), rule.shape, mode="clip")
