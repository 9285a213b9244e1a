"""Sections in which plaque or bone blooms over the lumen."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from ...volume import Volume
from . import model
from .course import Course
from .curves import directions, sample, steps_in, unit, widened
from .fit import Fit, Problem, fit_sections
from .levels import TISSUE_HU, level_hu

_BLOOMING_MM = 1.5
_SHOULDER_MM = 2.5  # Where a plaque thins out, it is too blurred to look brighter than the lumen.
_SAME_PLAQUE_MM = 5.0
_LEAST_ABOVE_LUMEN_HU = 500
_SMALLER_LUMENS = ((0.0, 0.4), (0.45, 0.55), (0.78, 0.25))  # Offset and radius, in the mask's radii.
_RAY_STEP_MM, _RAY_MM = 0.2, 4.0


def brightest_hu(volume: Volume, course: Course) -> np.ndarray:
    """The highest value in or against the lumen in each plane."""
    radii = np.linspace(0, 1, 9) * (course.radii_mm[:, None] + _BLOOMING_MM)
    return sample(volume, course.planes.rays(radii)).max(axis=(1, 2))


def has_calcium(peak_hu: np.ndarray, lumen_hu: np.ndarray | float, noise_hu: float) -> np.ndarray:
    """Whether each plane is near something brighter than the lumen, given its `brightest_hu`."""
    return widened(median_filter(peak_hu > level_hu(lumen_hu, 1.15) + 2.5 * noise_hu, 3), _SHOULDER_MM)


def with_calcium(problem: Problem, peak_hu: np.ndarray) -> Problem:
    """The problem of a whole course, with the calcium's parameters added."""
    extra = [(0, 0), (0, model.FULL_COUNT - model.PLAIN_COUNT)]
    expected, spread = np.pad(problem.expected, extra), np.pad(problem.spread, extra, constant_values=1)
    # Blur dims calcium as well, so it is somewhat denser than the brightest voxel nearby.
    nearby_hu = 1.2 * maximum_filter1d(peak_hu, 2 * steps_in(_SAME_PLAQUE_MM) + 1)
    expected[:, model.CALCIUM_HU] = np.maximum(nearby_hu, expected[:, model.LUMEN_HU] + _LEAST_ABOVE_LUMEN_HU)
    spread[:, model.CALCIUM_HU] = 0.15 * expected[:, model.CALCIUM_HU]
    # Blooming hides the finer shape of the lumen, so it is taken as round on less evidence.
    spread[:, model.STRETCH], spread[:, model.RIPPLE] = 0.025, 0.008
    return replace(problem, expected=expected, spread=spread, reach_mm=problem.reach_mm + 0.5)


def fit_with_calcium(volume: Volume, problem: Problem) -> Fit:
    """Fit from the mask's lumen and, where the mask holds calcium, from smaller ones beside or in that."""
    fit = fit_sections(volume, problem, _start(volume, problem, problem.expected))
    radii = problem.expected[:, model.RADIUS, None]
    values = sample(volume, problem.planes.rays(radii * np.linspace(0.2, 0.9, 4)))
    excess = np.maximum(values - level_hu(problem.expected[:, model.LUMEN_HU, None, None], 1.25), 0).sum(
        axis=2
    )
    rows = np.flatnonzero(excess.any(axis=1))
    away = -unit(excess[rows] @ directions(excess.shape[1]).T)
    for shift, size in _SMALLER_LUMENS if len(rows) else ():
        lumen = problem.expected[rows]
        lumen[:, model.CENTRE], lumen[:, model.RADIUS] = shift * radii[rows] * away, size * radii[rows, 0]
        fit.improve(rows, fit_sections(volume, problem[rows], _start(volume, problem[rows], lumen)))
    return fit


def _start(volume: Volume, problem: Problem, lumen: np.ndarray) -> np.ndarray:
    """The given lumen, with calcium wherever the rays from its edge are brighter than it."""
    start = lumen.copy()
    beyond = np.arange(_RAY_STEP_MM / 2, _RAY_MM, _RAY_STEP_MM)
    edge = model.outline(start, model.KNOTS)[0]
    x, y = (edge[..., None] + directions(model.KNOTS)[..., None] * beyond).swapaxes(0, 1)
    values = sample(volume, problem.planes.ras(x, y))
    is_bright = values > level_hu(start[:, model.LUMEN_HU, None, None], 1.1)
    start[:, model.GAPS] = np.argmax(is_bright, axis=-1) * _RAY_STEP_MM
    share = (values - TISSUE_HU) / (start[:, model.CALCIUM_HU, None, None] - TISSUE_HU)
    # The blurred flanks, which are no brighter than the lumen, hold about a quarter of the calcium.
    start[:, model.THICKNESSES] = 1.3 * np.sum(is_bright * share, axis=-1) * _RAY_STEP_MM
    return start
