"""Telling no lumen from a very fine one."""

import numpy as np
from scipy.ndimage import gaussian_filter, median_filter, uniform_filter1d

from ...volume import Volume
from . import model
from .course import Course
from .curves import runs, sample, steps_in
from .levels import TISSUE_HU, level_hu

SHORTEST_OCCLUSION_MM = 9.5
"""The throat of a 99% stenosis shows no enhancement either, but over a shorter stretch."""

_FAINTEST_IN_A_SECTION_HU, _FAINTEST_IN_A_STRETCH_HU = 35.0, 12.0
_CLOT_HU = 50.0
_AVERAGED_MM = 8.0
_PIXEL_MM, _SMOOTHING_MM = 0.3, 0.4
_CORE_MM, _RING_MM = 1.2, 2.1


def shows_no_lumen(volume: Volume, course: Course, parameters: np.ndarray, noise_hu: float) -> np.ndarray:
    """Where the fitted lumen is no brighter than what a fit finds in noise, or in a clot that lies in fat."""
    lumen_hu, tissue_hu = parameters[:, model.LUMEN_HU], parameters[:, model.TISSUE_HU]
    share = -np.expm1(-(parameters[:, model.RADIUS] ** 2) / (2 * parameters[:, model.BLUR].prod(axis=1)))
    middle_hu = sample(volume, course.planes.ras(*parameters[:, model.CENTRE].T))
    above_hu = np.minimum(share * (lumen_hu - tissue_hu), middle_hu - TISSUE_HU)
    return median_filter(above_hu, 5) < max(_FAINTEST_IN_A_SECTION_HU, 2.2 * noise_hu)


def unenhanced_stretches(
    volume: Volume, course: Course, is_invisible: np.ndarray, lumen_hu: np.ndarray, noise_hu: float
) -> list[slice]:
    """The long stretches without a lumen in which even averaging along the course brings out no thread."""
    grid = np.arange(-_RING_MM, _RING_MM + _PIXEL_MM / 2, _PIXEL_MM)
    x, y = np.meshgrid(grid, grid)
    is_core, is_ring = np.hypot(x, y) <= _CORE_MM, np.hypot(x, y) > _CORE_MM
    stretches = []
    for run in runs(median_filter(is_invisible, 9), SHORTEST_OCCLUSION_MM):
        images = sample(volume, course.planes[run].ras(x[None], y[None]))
        images = uniform_filter1d(images, steps_in(_AVERAGED_MM), axis=0)
        images = gaussian_filter(images, _SMOOTHING_MM / _PIXEL_MM, axes=(1, 2))
        core_hu, ring_hu = images[:, is_core].max(axis=1), np.median(images[:, is_ring], axis=1)
        is_dark = core_hu < np.maximum(ring_hu, _CLOT_HU) + max(_FAINTEST_IN_A_STRETCH_HU, 0.8 * noise_hu)
        if np.mean(is_dark & (core_hu < level_hu(lumen_hu[run], 0.25))) > 0.3:
            stretches.append(run)
    return stretches
