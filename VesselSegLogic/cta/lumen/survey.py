"""From fitted sections to a profile, with the reason for each stretch that cannot be trusted."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter
from scipy.signal import savgol_filter

from ...volume import Volume
from . import model
from .course import Course
from .curves import STEP_MM, distances_along, is_inside, runs, sample, smoothed, steps_in, widened
from .fit import Fit
from .levels import DIMMEST_LUMEN_HU, TISSUE_HU, level_hu
from .occlusion import shows_no_lumen, unenhanced_stretches
from .result import MEASURED, NOT_ASSESSED, NOT_TRACED, OCCLUDED, Profile
from .sections import Scanner, measure_sections, tilt
from .surroundings import is_stented, is_streaked

# Why a section is not measured. Each is also what a note calls it.
AT_END = "at an end"
GAP = "a gap in the mask"
UNNAMED = "an unnamed stretch"
STENT = "a stent"
STREAK = "streaks"
UNCLEAR = "no clear edge to the lumen"
OPEN = "open, but too close to bone or plaque to be sized"
DIM = "too little contrast"
DARK = "no enhancement"

_STATE_OF = {"": MEASURED, GAP: NOT_TRACED, DARK: OCCLUDED}
_LOST_BELOW = 0.4  # Of the artery's calibre. A lumen this narrow explains a gap in the mask.
_EATEN_BELOW = 0.8
_THINNEST_BY_CALCIUM_PER_BLUR = 5.5
_SUDDEN_MM = 1.0
_UNROUNDNESS_MM = 1.1  # What noise as strong as the enhancement adds to a wide lumen's largest diameter.
_LONGEST_LOST_MM = 30.0
_WIDEST_MOUTH_MM, _GAP_EDGE_MM = 4.0, 2.0
_SMOOTHING_PER_BLUR = 3.0


@dataclass(frozen=True, eq=False)
class Survey:
    """A profile, and for each section its doubt ("" for none) and whether no lumen is visible in it."""

    profile: Profile
    doubts: np.ndarray
    is_invisible: np.ndarray
    blur_mm: float


def survey(
    volume: Volume, course: Course, lumen_hu: np.ndarray, scanner: Scanner, unsure_ends: tuple[bool, bool]
) -> Survey:
    """Measure along a course. At an unsure end, a little more than the artery's width is left out."""
    fit = measure_sections(volume, course, np.maximum(lumen_hu, DIMMEST_LUMEN_HU), scanner)
    parameters = fit.parameters
    area_mm2, narrowest_mm, widest_mm = _sizes(parameters, scanner)
    blur_mm = parameters[:, model.BLUR]
    is_invisible = shows_no_lumen(volume, course, parameters, scanner.noise_hu)
    shifts = parameters[:, model.CENTRE] * ~is_invisible[:, None]
    points = smoothed(course.planes.ras(*shifts.T), 1.0)

    doubts = np.full(len(course), "", object)
    is_unclear, is_open = _is_unclear(fit, scanner), _is_open(volume, course, lumen_hu)
    # Beside bone of uneven density, a fit may give calcium a part of what is plainly lumen.
    by_calcium = parameters[:, model.CALCIUM_HU] > 0
    is_eaten = by_calcium & (narrowest_mm < _EATEN_BELOW * 2 * course.radii_mm)
    is_unclear |= _is_bloom(narrowest_mm, by_calcium, scanner)
    doubts[is_open & (is_unclear | is_eaten)] = OPEN
    doubts[widened(is_unclear & ~is_open, 1.0)] = UNCLEAR
    doubts[is_streaked(volume, course)] = STREAK
    doubts[is_stented(volume, course, lumen_hu)] = STENT
    _mark_gaps(doubts, course, narrowest_mm)
    for run in unenhanced_stretches(
        volume, course, is_invisible & (doubts != STREAK), lumen_hu, scanner.noise_hu
    ):
        doubts[run] = DARK
    doubts[lumen_hu < DIMMEST_LUMEN_HU] = DIM
    doubts[_is_at_end(volume, course, unsure_ends)] = AT_END

    within, across = scanner.blur_within_mm**2, scanner.blur_across_mm**2
    blur_along_mm2 = across - (across - within) * tilt(volume, course.planes)
    root_mm, narrowest_mm, widest_mm = (
        _sharpened(size, doubts == "", blur_along_mm2)
        for size in (np.sqrt(area_mm2), narrowest_mm, widest_mm)
    )
    states = tuple(_STATE_OF.get(doubt, NOT_ASSESSED) for doubt in doubts)
    profile = Profile(points, distances_along(points), root_mm**2, narrowest_mm, widest_mm, states)
    return Survey(profile, doubts, is_invisible, float(np.median(blur_mm.max(axis=1))))


def _sizes(parameters: np.ndarray, scanner: Scanner) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The area and the two diameters, without the unroundness that noise gives even a circle."""
    area_mm2, narrowest_mm, widest_mm = model.sizes(parameters)
    from_noise_mm = _UNROUNDNESS_MM * scanner.noise_hu / (parameters[:, model.LUMEN_HU] - TISSUE_HU)
    blur_mm = scanner.blur_within_mm
    from_noise_mm *= 1 + (3 * blur_mm / np.maximum(parameters[:, model.RADIUS], 2 * blur_mm)) ** 2
    middle_mm, spread_mm = (widest_mm + narrowest_mm) / 2, (widest_mm - narrowest_mm) / 2
    spread_mm = np.sqrt(np.maximum(spread_mm**2 - from_noise_mm**2, 0))
    return area_mm2, middle_mm - spread_mm, middle_mm + spread_mm


def _is_unclear(fit: Fit, scanner: Scanner) -> np.ndarray:
    """Where the model does not match the scan, or the surroundings are as bright as the lumen."""
    lumen_hu, tissue_hu, calcium_hu = fit.parameters[:, [model.LUMEN_HU, model.TISSUE_HU, model.CALCIUM_HU]].T
    allowed_hu = 2 * scanner.noise_hu + 0.12 * lumen_hu + 0.04 * calcium_hu
    return ~(fit.misfit_hu <= allowed_hu) | (tissue_hu > level_hu(lumen_hu, 0.6))


def _is_bloom(narrowest_mm: np.ndarray, by_calcium: np.ndarray, scanner: Scanner) -> np.ndarray:
    """Narrowings beside calcium that are too sudden for the blur, or in too thin an artery to tell."""
    is_sudden = narrowest_mm < median_filter(narrowest_mm, 7, mode="mirror") - _SUDDEN_MM
    calibre_mm = np.percentile(narrowest_mm, 75)
    is_thin = calibre_mm < _THINNEST_BY_CALCIUM_PER_BLUR * scanner.blur_within_mm
    return widened(by_calcium, 2.0) & (is_sudden | is_thin & (narrowest_mm < _EATEN_BELOW * calibre_mm))


def _is_open(volume: Volume, course: Course, lumen_hu: np.ndarray) -> np.ndarray:
    """Where the mask is about as wide as elsewhere, and the scan shows lumen nearly out to its edge."""
    values = sample(volume, course.planes.rays(course.radii_mm[:, None] * np.array([0.4, _EATEN_BELOW])))
    low_hu, high_hu = (level_hu(lumen_hu, share)[:, None, None] for share in (0.45, 1.3))
    is_wide = course.radii_mm > _EATEN_BELOW * np.median(course.radii_mm)
    return is_wide & ((values > low_hu) & (values < high_hu)).all(axis=(1, 2))


def _mark_gaps(doubts: np.ndarray, course: Course, narrowest_mm: np.ndarray) -> None:
    """Mark each gap in the mask, unless the scan shows a lumen there that is too narrow for a mask."""
    for run in runs(course.in_gap):
        is_narrow = np.median(narrowest_mm[run]) < _LOST_BELOW * np.percentile(
            narrowest_mm[~course.in_gap], 75
        )
        is_short = run.stop - run.start <= steps_in(_LONGEST_LOST_MM)
        if course.in_unnamed[run].mean() > 0.6:
            # The mouth of an unnamed branch may take a few voxels from the artery.
            if run.stop - run.start >= steps_in(_WIDEST_MOUTH_MM):
                doubts[run] = UNNAMED
        elif not (is_narrow and is_short and np.mean(doubts[run] == "") > 0.8):
            doubts[run] = GAP
    doubts[widened(doubts == GAP, _GAP_EDGE_MM)] = GAP


def _is_at_end(volume: Volume, course: Course, unsure_ends: tuple[bool, bool]) -> np.ndarray:
    rim = course.planes.rays(course.radii_mm[:, None] + 0.5)
    at_end = widened(np.sum(~is_inside(volume, rim), axis=(1, 2)) > 0, 1.0)
    for is_unsure, order in zip(unsure_ends, (slice(None), slice(None, None, -1)), strict=True):
        if is_unsure and not at_end[order][0]:
            # A name may run on into a thinner branch, so the artery's usual width counts too.
            width_mm = 2 * max(course.radii_mm[order][: steps_in(3)].max(), 1.5 * np.median(course.radii_mm))
            at_end[order][: steps_in(1 + width_mm)] = True
    return at_end


def _sharpened(sizes_mm: np.ndarray, is_measured: np.ndarray, blur_along_mm2: np.ndarray) -> np.ndarray:
    """Sizes with less noise and without the blur along the artery, which fills in a short narrowing."""
    result = np.where(is_measured, sizes_mm.astype(float), np.nan)
    width = 2 * max(2, steps_in(_SMOOTHING_PER_BLUR * float(np.median(blur_along_mm2)) ** 0.5)) + 1
    for run in runs(is_measured, width * STEP_MM):
        steady = median_filter(result[run], 3, mode="mirror")
        # Only a lone outlier takes the median, which would otherwise blunt the narrowest point.
        steady = np.where(np.abs(steady - result[run]) > 0.3, steady, result[run])
        curvature = savgol_filter(steady, 2 * width - 1, 2, deriv=2, delta=STEP_MM, mode="nearest")
        sharp = savgol_filter(steady, width, 2) - blur_along_mm2[run] / 2 * curvature
        result[run] = np.maximum(sharp, 0.7 * steady)
    return result
