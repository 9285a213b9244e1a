"""The lumen's outline in each plane along a course."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter

from ...volume import Volume
from ..noise import slice_normal
from . import model
from .calcium import brightest_hu, fit_with_calcium, has_calcium, with_calcium
from .course import Course
from .curves import STEP_MM, Planes, directions, sample, steps_in, widened
from .fit import Fit, Problem, fit_sections
from .levels import TISSUE_HU

RESOLVED_RADIUS_PER_BLUR = 2.5
"""From here up, the middle of a lumen shows its true value."""

_STRIDE = 3
_DIP, _DIP_AGAINST_MM = 0.85, 50.0
_MARGIN_MM = 2.0
_FINEST_REACH_PER_BLUR = 20
_FIXED = 1e-4
_MODEL_ERROR = 0.03  # Of the enhancement.


@dataclass(frozen=True)
class Scanner:
    """The standard deviations of a scan's noise, and of its blur within the slices and across them."""

    noise_hu: float
    blur_within_mm: float
    blur_across_mm: float


def measure_sections(volume: Volume, course: Course, lumen_hu: np.ndarray, scanner: Scanner) -> Fit:
    """The model's parameters in every plane, given the lumen's true value in each.

    Every third plane is fitted. Between those that show an even artery, the others are interpolated.
    """
    problem = plain_problem(volume, course, lumen_hu, scanner)
    count = len(course)
    fit = Fit(np.zeros((count, model.FULL_COUNT), np.float32), np.full(count, np.inf), np.full(count, np.inf))
    peak_hu = brightest_hu(volume, course)
    is_calcified, calcified = has_calcium(peak_hu, lumen_hu, scanner.noise_hu), with_calcium(problem, peak_hu)

    def fit_where(is_wanted: np.ndarray) -> None:
        if len(rows := np.flatnonzero(is_wanted & ~is_calcified)):
            fit.improve(rows, _fit_plain(volume, problem[rows]))
        if len(rows := np.flatnonzero(is_wanted & is_calcified)):
            fit.improve(rows, fit_with_calcium(volume, calcified[rows]))

    is_first = np.arange(count) % _STRIDE == 0
    is_first[-1] = True
    fit_where(is_first)
    first, rest = np.flatnonzero(is_first), np.flatnonzero(~is_first)
    for column in (*fit.parameters.T, fit.misfit_hu):
        column[rest] = np.interp(rest, first, column[first])
    # The shapes cannot be interpolated, because the planes' axes may turn from one to the next.
    nearest = np.minimum(np.round(rest / _STRIDE).astype(int) * _STRIDE, count - 1)
    for part in (model.STRETCH, model.RIPPLE):
        fit.parameters[rest, part] = fit.parameters[nearest, part]
    fit_where(~is_first & widened(_dips(model.sizes(fit.parameters)[1]) | course.in_gap, _STRIDE * STEP_MM))
    return fit


def _dips(diameters_mm: np.ndarray) -> np.ndarray:
    return diameters_mm < _DIP * median_filter(diameters_mm, steps_in(_DIP_AGAINST_MM), mode="nearest")


def _fit_plain(volume: Volume, problem: Problem) -> Fit:
    """A wide lumen shows its own value, which beam hardening may have changed."""
    start = start_from_image(volume, problem)
    is_wide = start[:, model.RADIUS] > 1.3 * RESOLVED_RADIUS_PER_BLUR * start[:, model.BLUR].max(axis=1)
    problem.spread[is_wide, model.LUMEN_HU] = 0.05 * start[is_wide, model.LUMEN_HU]
    return fit_sections(volume, problem, start)


def tilt(volume: Volume, planes: Planes) -> np.ndarray:
    """How much of the blur across the slices acts along v in each plane, from 0 to 1."""
    return (planes.v @ slice_normal(volume)) ** 2


def plain_problem(volume: Volume, course: Course, lumen_hu: np.ndarray | float, scanner: Scanner) -> Problem:
    """Sections without calcium, in which the blur and the lumen's value are known."""
    expected, spread = np.zeros((2, len(course), model.PLAIN_COUNT))
    within, across = scanner.blur_within_mm, scanner.blur_across_mm
    along_v = np.sqrt(within**2 + (across**2 - within**2) * tilt(volume, course.planes))
    reach_mm = course.radii_mm + max(_MARGIN_MM, 3 * within)
    # The grid is as fine as the blur, so a floor on that bounds the work on a wide lumen in a sharp scan.
    blur_mm = np.maximum(
        np.column_stack([np.full_like(along_v, within), along_v]), reach_mm[:, None] / _FINEST_REACH_PER_BLUR
    )
    for part, mean, sd in (
        (model.CENTRE, 0, 1.0),
        (model.RADIUS, course.radii_mm, 3.0),
        (model.STRETCH, 0, 0.15),
        (model.RIPPLE, 0, 0.03),
        (model.LUMEN_HU, lumen_hu, _FIXED),
        (model.TISSUE_HU, TISSUE_HU, 50),
        (model.SHADING, 0, 20),
        (model.BLUR, blur_mm, _FIXED),
    ):
        expected[:, part], spread[:, part] = mean, sd
    error_hu = float(np.hypot(scanner.noise_hu, _MODEL_ERROR * (np.median(lumen_hu) - TISSUE_HU))) + 1
    return Problem(course.planes, reach_mm, expected, spread, error_hu)


def start_from_image(volume: Volume, problem: Problem) -> np.ndarray:
    """A circle with the centre and the amount of the enhancement, which the mask may have drawn wrongly."""
    start = problem.expected.copy()
    radii = (np.arange(8) + 0.5) / 8 * (start[:, model.RADIUS, None] + 1)
    values = sample(volume, problem.planes.rays(radii))
    enhancement = np.clip((values - TISSUE_HU) / (start[:, model.LUMEN_HU, None, None] - TISSUE_HU), 0, 1)
    areas = radii[:, None] * (radii[:, 1] - radii[:, 0])[:, None, None] * 2 * np.pi / values.shape[1]
    weights = enhancement**3 * areas + 1e-9
    moments = directions(values.shape[1]) @ np.sum(weights * radii[:, None], axis=2).T
    start[:, model.CENTRE] = (moments / weights.sum(axis=(1, 2))).T
    start[:, model.RADIUS] = np.sqrt(np.sum(enhancement * areas, axis=(1, 2)) / np.pi) + 0.05
    return start
