"""The velocity that eddy currents add to every pixel, fitted to still tissue."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import polynomial
from scipy import ndimage

from ...core.phase_contrast import PhaseContrast
from .signal import window_px

MIN_STATIC_AREA_MM2 = 1000.0  # more than any vessel, so that steady flow is not taken for tissue
MAX_ROUGHNESS = 0.15  # in VENC, like the next three
MAX_OFFSET = 0.35
BLANK = 1e-3
MIN_SPREAD = 1e-3
MAX_PULSATION = 3.0  # times the usual variation over the beat
MIN_BRIGHTNESS = 0.03  # of the brightest tissue
BLOCK_MM = 3.0
ROUNDS_PER_ORDER = 8
TUKEY_LIMIT_SD = 3.5
SD_PER_MEDIAN_DEVIATION = 1.4826


@dataclass(frozen=True, eq=False)
class Background:
    """The offset and the tissue that it was fitted to, both indexed ``[j, i]``."""

    offset_cm_s: np.ndarray
    static: np.ndarray


def fit_background(scan: PhaseContrast, roughness: np.ndarray) -> Background | None:
    """Fit a second-order surface to the mean velocity of still tissue, or None where there is too little.

    Veins and fold-over look still as well, so outliers are rejected with Tukey's biweight while the order
    rises from 0 to 2.
    """
    mean = scan.velocity_cm_s.mean(axis=0) / scan.venc_cm_s
    candidates = _candidates(scan, mean, roughness)
    if candidates.sum() * scan.pixel_area_mm2 < MIN_STATIC_AREA_MM2:
        return None
    j, i = np.nonzero(candidates)
    y, x = (np.linspace(-1, 1, length) for length in mean.shape)
    block = _block_numbers(scan, j, i)
    sizes = np.bincount(block)
    block_y, block_x, values = (np.bincount(block, part) / sizes for part in (y[j], x[i], mean[j, i]))
    coefficients, is_inlier = _robust_surface(block_y, block_x, values, sizes)
    static = np.zeros_like(candidates)
    static[j, i] = is_inlier[block]
    if static.sum() * scan.pixel_area_mm2 < MIN_STATIC_AREA_MM2:
        return None
    surface = polynomial.polygrid2d(y, x, coefficients)
    # Far from the tissue a parabola runs away.
    surface = np.clip(surface, surface[static].min(), surface[static].max())
    return Background((surface * scan.venc_cm_s).astype(np.float32), static)


def _candidates(scan: PhaseContrast, mean: np.ndarray, roughness: np.ndarray) -> np.ndarray:
    """Pixels with signal whose velocity is low, smooth and steady."""
    rough = ndimage.uniform_filter(roughness, 3)
    candidates = (rough < MAX_ROUGHNESS) & (np.abs(mean) < MAX_OFFSET)
    measured = candidates & ((rough > BLANK / 10) | (np.abs(mean) > BLANK)) & scan.velocity_cm_s.any(axis=0)
    # Scanners set air to zero, however bright its noise. Only in a drawn phantom is all tissue zero too.
    if scan.magnitude is None or measured.sum() * scan.pixel_area_mm2 >= MIN_STATIC_AREA_MM2:
        candidates = measured
    if scan.magnitude is not None:
        brightness = scan.magnitude.mean(axis=0)
        candidates &= brightness > MIN_BRIGHTNESS * np.percentile(brightness, 99)
    if scan.frame_count > 2 and candidates.any():
        pulsation = scan.velocity_cm_s.std(axis=0) / scan.venc_cm_s
        candidates &= pulsation <= MAX_PULSATION * np.median(pulsation[candidates]) + MIN_SPREAD
    return ndimage.binary_erosion(candidates)


def _block_numbers(scan: PhaseContrast, j: np.ndarray, i: np.ndarray) -> np.ndarray:
    """Number the pixels' blocks without gaps. Blocks start at the centre, so that a flip changes nothing."""
    _, rows, columns = scan.velocity_cm_s.shape
    height, width = window_px(scan, BLOCK_MM)
    row = np.rint((j - (rows - 1) / 2) / height).astype(int)
    column = np.rint((i - (columns - 1) / 2) / width).astype(int)
    block = (row - row.min()) * (np.ptp(column) + 1) + column - column.min()
    return np.cumsum(np.bincount(block) > 0)[block] - 1


def _robust_surface(
    y: np.ndarray, x: np.ndarray, values: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The 3 x 3 coefficients of y^a x^b, and which values lie on the surface."""
    terms = polynomial.polyvander2d(y, x, (2, 2))
    degrees = np.add.outer(range(3), range(3)).ravel()
    coefficients = np.where(degrees == 0, np.median(values), 0.0)
    for order in np.repeat((1, 2), ROUNDS_PER_ORDER):
        root = _tukey_root(values - terms @ coefficients) * np.sqrt(sizes)
        used = degrees <= order
        coefficients[used] = np.linalg.lstsq(terms[:, used] * root[:, None], values * root, rcond=1e-4)[0]
    return coefficients.reshape(3, 3), _tukey_root(values - terms @ coefficients) > 0


def _tukey_root(residuals: np.ndarray) -> np.ndarray:
    """The square root of each residual's biweight."""
    spread = max(robust_sd(residuals), MIN_SPREAD)
    return np.maximum(1 - (residuals / (TUKEY_LIMIT_SD * spread)) ** 2, 0)


def robust_sd(deviations: np.ndarray) -> float:
    """The standard deviation about zero, unmoved by outliers."""
    return SD_PER_MEDIAN_DEVIATION * float(np.median(np.abs(deviations)))
