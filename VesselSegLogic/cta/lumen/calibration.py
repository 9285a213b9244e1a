"""The scan's blur and the lumen's true value, from sections that are wide enough to show them."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter

from ...volume import Volume
from ..noise import estimate_noise_hu, slice_axis
from . import model
from .calcium import brightest_hu, has_calcium
from .course import Course, usual_hu
from .curves import is_inside
from .fit import fit_sections
from .levels import DIMMEST_LUMEN_HU
from .sections import RESOLVED_RADIUS_PER_BLUR, Scanner, plain_problem, start_from_image, tilt

_SECTIONS_PER_ARTERY = 20
_FEWEST_SECTIONS = 3
_RUNNING_SECTIONS = 9
_SHARPEST_GUESS_MM = 0.35


@dataclass(frozen=True, eq=False)
class _Trial:
    """Some sections of a course, fitted with the blur and the lumen's value left free."""

    rows: np.ndarray
    parameters: np.ndarray
    rough_hu: float

    @property
    def resolution(self) -> np.ndarray:
        return self.parameters[:, model.RADIUS] / self.parameters[:, model.BLUR].mean(axis=1)

    def where(self, kept: np.ndarray) -> "_Trial":
        return _Trial(self.rows[kept], self.parameters[kept], self.rough_hu)


def calibrate(volume: Volume, courses: list[Course]) -> tuple[Scanner, list[np.ndarray]]:
    """The scanner, and the lumen's value along each course. A thin artery takes that of the wide ones."""
    guess = _scanner_from_spacing(volume)
    trials = [_trial(volume, course, guess) for course in courses]
    resolution = np.concatenate([trial.resolution for trial in trials])
    if len(resolution) < _FEWEST_SECTIONS:
        return guess, [
            np.full(len(course), trial.rough_hu) for course, trial in zip(courses, trials, strict=True)
        ]
    needed = min(RESOLVED_RADIUS_PER_BLUR, np.percentile(resolution, 70))
    trials = [trial.where(trial.resolution >= needed) for trial in trials]
    parameters = np.concatenate([trial.parameters for trial in trials])
    tilts = np.concatenate([tilt(volume, c.planes[t.rows]) for c, t in zip(courses, trials, strict=True)])
    along_u, along_v = parameters[:, model.BLUR].T ** 2
    within = max(float(np.median(along_u)), (guess.blur_within_mm / 2) ** 2)
    # Only oblique arteries show the blur across the slices; the guess counts as one level section.
    extra = (tilts @ (along_v - along_u) + guess.blur_across_mm**2 - guess.blur_within_mm**2) / (
        tilts @ tilts + 1
    )
    scanner = Scanner(guess.noise_hu, within**0.5, float(within + max(extra, 0)) ** 0.5)
    overall_hu = float(np.median(parameters[:, model.LUMEN_HU]))
    return scanner, [_lumen_along(len(c), t, overall_hu) for c, t in zip(courses, trials, strict=True)]


def _scanner_from_spacing(volume: Volume) -> Scanner:
    axis = slice_axis(volume)
    pixel_mm = max(float(np.delete(volume.spacing_mm, axis).mean()), _SHARPEST_GUESS_MM)
    # A slice's own thickness and the interpolation between slices add a quarter of its square.
    extra = max(volume.spacing_mm[axis] ** 2 - pixel_mm**2, 0) / 4
    return Scanner(estimate_noise_hu(volume), pixel_mm, float(pixel_mm**2 + extra) ** 0.5)


def _trial(volume: Volume, course: Course, guess: Scanner) -> _Trial:
    is_wide = course.radii_mm >= np.percentile(course.radii_mm, 60)
    rough_hu = usual_hu(volume, course.planes.centres[is_wide])
    is_whole = is_inside(volume, course.planes.rays(course.radii_mm[:, None] + 1)).all(axis=(1, 2))
    is_clean = ~has_calcium(brightest_hu(volume, course), rough_hu, guess.noise_hu)
    rows = np.flatnonzero(is_whole & is_clean & ~course.in_gap & (rough_hu >= DIMMEST_LUMEN_HU))
    rows = rows[:: max(1, len(rows) // _SECTIONS_PER_ARTERY)]
    if not len(rows):
        return _Trial(rows, np.empty((0, model.PLAIN_COUNT)), rough_hu)
    problem = plain_problem(volume, course[rows], rough_hu, guess)
    problem.spread[:, model.LUMEN_HU], problem.spread[:, model.BLUR] = rough_hu / 2, guess.blur_within_mm
    parameters = fit_sections(volume, problem, start_from_image(volume, problem)).parameters
    return _Trial(rows, parameters, rough_hu).where(parameters[:, model.LUMEN_HU] >= DIMMEST_LUMEN_HU)


def _lumen_along(count: int, trial: _Trial, overall_hu: float) -> np.ndarray:
    if len(trial.rows) < _FEWEST_SECTIONS:
        return np.full(count, overall_hu)
    size = min(_RUNNING_SECTIONS, len(trial.rows) - 1 | 1)
    values = median_filter(trial.parameters[:, model.LUMEN_HU], size, mode="mirror")
    return np.interp(np.arange(count), trial.rows, values)
