"""Straight arteries with every kind of plaque, drawn on a fine grid."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ...core.volume import Volume
from ...cta.lumen.curves import TISSUE_HU, Planes
from ...cta.lumen.rays import RAY_COUNT
from ...cta.lumen.steps import STEP_MM
from .acquisition import SECTOR_ANGLES, Acquisition, Example, Stretch, random_lumen_hu
from .artery import ALONG_MM, ANGLE_COUNT, KEPT, PLANE_COUNT, Artery, random_artery, straying_mm
from .backgrounds import background
from .tissues import PIXEL_COUNT, Tissues


def _centreline(rng: np.random.Generator, artery: Artery) -> np.ndarray:
    """Through the lumen or through a mask that takes in some of the plaque; through a clot, a guess."""
    follows = 1 if rng.random() < 0.75 else rng.uniform(-0.3, 1)
    x = follows * gaussian_filter1d(artery.centre_mm, rng.uniform(0.5, 4), mode="nearest")
    astray_mm = straying_mm(rng, artery.radius_mm.mean(), artery.is_clotted * artery.depth * rng.random())
    return np.column_stack([x + astray_mm[:, 0], astray_mm[:, 1], ALONG_MM])


def _sectors(tissues: Tissues, artery: Artery, planes: Planes) -> np.ndarray:
    (x, y, _), first_ray = planes.centres.T, planes.u[PLANE_COUNT // 2]
    angles = SECTOR_ANGLES + np.arctan2(first_ray[1], first_ray[0])
    offsets_mm = np.outer(artery.centre_mm - x, np.cos(angles)) - np.outer(y, np.sin(angles))
    half = ANGLE_COUNT // RAY_COUNT
    within = (
        np.rint(angles * ANGLE_COUNT / 2 / np.pi).astype(int)[:, None] + np.arange(-half, half)
    ) % ANGLE_COUNT
    calcium_mm2, soft_mm = tissues.calcium_mm2[:, within].sum(axis=2), tissues.soft_mm[:, within].mean(axis=2)
    return np.stack([artery.extents_mm(angles[None]) + offsets_mm, calcium_mm2, soft_mm], axis=-1)


def phantom_example(seed: int, backgrounds: Sequence[Volume] = ()) -> Example:
    """Its surroundings are drawn, or taken from one of the real scans in `backgrounds`."""
    rng = np.random.default_rng([seed, 16])
    artery, lumen_hu = random_artery(rng), random_lumen_hu(rng)
    acquisition = Acquisition.random(rng, artery.radius_mm.max(), lumen_hu)
    radius_mm = np.full(PLANE_COUNT, artery.radius_mm.max())
    if artery.fork_mm is not None and rng.random() < 0.6:  # A mask's radius changes with its name.
        radius_mm = np.where(artery.fork_mm + rng.normal(0, 3) > ALONG_MM, radius_mm, artery.radius_mm[-1])
    reach_mm = acquisition.reach_mm(rng, radius_mm)
    margin_mm = 0.6 * np.abs(artery.centre_mm).max() + 0.7 * np.abs(acquisition.motion.shifts_mm).max() + 0.3
    pixel_mm = float(2 * (reach_mm.max() + margin_mm + acquisition.scanner().blur_mm) / PIXEL_COUNT)
    tissues, real = Tissues(rng, artery, pixel_mm, lumen_hu), None
    steps_mm = np.array([pixel_mm, pixel_mm, STEP_MM])
    if backgrounds and rng.random() < 0.3:
        scan = backgrounds[int(rng.integers(len(backgrounds)))]
        real = background(rng, scan, tissues.hu.shape, steps_mm[::-1])
    tissues.paint(real)
    volume = acquisition.scan(rng, tissues.hu, steps_mm, steps_mm**2 / (4, 4, 6))
    stretch = Stretch(
        _centreline(rng, artery),
        artery.radius_mm,
        reach_mm,
        np.maximum(artery.diameters_mm(), np.minimum(2 * tissues.parent_mm, 1.6 * reach_mm)[:, None]),
        tissues.is_stented,
        lumen_hu - TISSUE_HU,
        partial(_sectors, tissues, artery),
    )
    # A route begins in the middle of the artery that it leaves.
    return acquisition.example(rng, volume, stretch, np.maximum(KEPT, tissues.origin))
