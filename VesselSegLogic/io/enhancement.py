"""What a few axial slices of a CT show: whether they cut the head or neck, and enhanced vessels there.

This only ranks the series of one study, and must be fast. The CTA network judges the one that is chosen.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..core.hounsfield import BODY_FROM_HU, SOFT_TISSUE_HU, half_maximum_hu
from .hounsfield import AIR_HU

# The slices are resampled to pixels of 1 mm, so sizes in mm are also sizes in pixels.
_BLUR_MM = 0.6
_THINNEST_PART_MM = 3  # Tables and holders are thinner.
_LUNG_HU = (-930, -500)
_LUNG_FROM_MM2 = 500
_HEAD_UP_TO_MM2 = 38_000  # A large head's cross-section is about 330 cm2.
_SURROUNDING_HU = (-150, 120)
_VESSEL_HU = (130, 1500)  # Without contrast, blood and the thyroid stay below it.
_NOISE_SIGMAS, _NOISE_LAG_MM, _MEDIAN_DIFFERENCE_SIGMAS = 5, 2, 0.954
_REACH_MM = 12
_LARGEST_VESSEL_MM2 = 150
_SURROUNDINGS_MM = (1.2, 4.2)
_LEAST_AXIS_RATIO, _LEAST_FILL, _LEAST_SOFT_SHARE = 0.5, 0.9, 0.9
_VESSELS_PER_SLICE = 1  # Small bones and calcifications come to half of this.


@dataclass(frozen=True)
class Enhancement:
    """What a series shows.

    Attributes:
        coverage_mm: How much of the head and neck it covers, along the patient.
        vessel_hu: The brightest vessel of a typical slice there; 0 without contrast.
    """

    coverage_mm: float = 0
    vessel_hu: float = 0


def measure_enhancement(planes: Sequence[np.ndarray], pixel_mm: np.ndarray, length_mm: float) -> Enhancement:
    """From axial planes in HU, spread evenly over `length_mm`. `pixel_mm` is along their two axes."""
    resampled = (_in_millimetres(plane, pixel_mm) for plane in planes)
    vessels = [list(_vessel_peaks_hu(hu)) for hu in resampled if _is_head_or_neck(hu)]
    is_enhanced = vessels and sum(map(len, vessels)) >= _VESSELS_PER_SLICE * len(vessels)
    vessel_hu = float(np.median([max(peaks) for peaks in vessels if peaks])) if is_enhanced else 0
    return Enhancement(length_mm * len(vessels) / len(planes), vessel_hu)


def _in_millimetres(plane: np.ndarray, pixel_mm: np.ndarray) -> np.ndarray:
    blurred = ndimage.gaussian_filter(np.maximum(plane, AIR_HU, dtype=np.float32), _BLUR_MM / pixel_mm)
    return ndimage.zoom(blurred, np.maximum(pixel_mm, 1 / np.array(plane.shape)), order=1, mode="nearest")


def _is_head_or_neck(hu: np.ndarray) -> bool:
    parts, count = ndimage.label(ndimage.binary_opening(hu > BODY_FROM_HU, iterations=_THINNEST_PART_MM))
    if not count:
        return False
    body = parts == np.bincount(parts.ravel())[1:].argmax() + 1
    inside = np.maximum.accumulate(body, axis=1) & np.maximum.accumulate(body[:, ::-1], axis=1)[:, ::-1]
    lung = ndimage.binary_erosion(inside & _within(hu, _LUNG_HU), iterations=_THINNEST_PART_MM)
    return bool(inside.sum() <= _HEAD_UP_TO_MM2 and lung.sum() < _LUNG_FROM_MM2)


def _vessel_peaks_hu(hu: np.ndarray) -> Iterator[float]:
    """Of each bright, filled ellipse in soft tissue. Those near air are cartilage or thin bone."""
    is_open = (hu == ndimage.maximum_filter(hu, _REACH_MM // 2 + 1)) & _within(hu, _VESSEL_HU)
    is_open &= hu > SOFT_TISSUE_HU + _NOISE_SIGMAS * _noise_hu(hu)
    is_open &= ndimage.minimum_filter(hu, 2 * _REACH_MM + 1) > BODY_FROM_HU
    for j, i in np.argwhere(is_open):
        top, left = max(j - _REACH_MM, 0), max(i - _REACH_MM, 0)
        box = np.s_[top : j + _REACH_MM + 1, left : i + _REACH_MM + 1]
        parts = ndimage.label(hu[box] > half_maximum_hu(hu[j, i]))[0]
        blob = parts == parts[j - top, i - left]
        if is_open[j, i] and hu[box][blob].max() == hu[j, i] and _is_vessel(blob, hu[box]):
            is_open[box] &= ~blob
            yield float(hu[j, i])


def _noise_hu(hu: np.ndarray) -> float:
    """From the median difference between pixels that the blur has left independent."""
    left, right = hu[:, :-_NOISE_LAG_MM], hu[:, _NOISE_LAG_MM:]
    differences = np.abs(left - right)[np.minimum(left, right) > BODY_FROM_HU]
    return float(np.median(differences)) / _MEDIAN_DIFFERENCE_SIGMAS if differences.size else 0


def _is_vessel(blob: np.ndarray, hu: np.ndarray) -> bool:
    area = blob.sum()
    if area > _LARGEST_VESSEL_MM2 or blob[1:-1, 1:-1].sum() < area:
        return False
    short, long = 2 * np.sqrt(np.linalg.eigvalsh(np.cov(np.argwhere(blob).T, bias=True) + np.eye(2) / 12))
    if short < _LEAST_AXIS_RATIO * long or area < _LEAST_FILL * np.pi * short * long:
        return False
    around = hu[_within(ndimage.distance_transform_edt(~blob), _SURROUNDINGS_MM)]
    return bool(_within(around, _SURROUNDING_HU).mean() >= _LEAST_SOFT_SHARE)


def _within(values: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    return (values > limits[0]) & (values < limits[1])
