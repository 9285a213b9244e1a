"""Subtraction CTA: the angiogram and training labels from a scan with contrast and one without."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..core.arteries import UNNAMED
from ..core.errors import InputError
from ..core.findings import Finding
from ..core.hounsfield import AIR_HU, BODY_FROM_HU
from ..core.progress import Progress, no_progress
from ..core.resample import resample_like
from ..core.segmentation import Segmentation
from ..core.volume import Volume
from ..io.hounsfield import check_hounsfield
from .register import register_rigidly

_BONE_FROM_HU, _DENSEST_HU = 300, 30_000
_SOFT_BELOW_HU, _AIR_WITHIN_MM = 200, 1.0
_SMOOTHING_MM = 0.5
_ENHANCED_FROM_HU = 80
_ARTERY_PERCENTILE = 85
_ARTERIAL_SHARE = 0.75  # A vessel that nowhere reaches this much of the arteries' enhancement is a vein.
_SMALLEST_VESSEL_MM3 = 10.0
_MOVED_BELOW_HU, _MOVED_WITHIN_MM = -250, 3.0
_MOVED_SHARE_FINDING, _MOVED_SHARE_REFUSAL = 0.03, 0.4
_UNCOVERED_SHARE_FINDING = 0.02


@dataclass(frozen=True, eq=False)
class Subtraction:
    """Both on the grid of the scan with contrast.

    Attributes:
        angiogram: The enhancement in HU; 0 where the plain scan does not reach.
        labels: The vessels that enhance like arteries, all named "Artery", with the findings.
    """

    angiogram: Volume
    labels: Segmentation


def subtract(contrast: Volume, plain: Volume, *, progress: Progress = no_progress) -> Subtraction:
    """Register the plain scan rigidly, subtract it, and label what is over half the arteries' enhancement.

    Bone that moved on its own, such as the jaw, leaves a bright rim beside a dark one. It is not labelled.
    """
    for volume in (contrast, plain):
        check_hounsfield(volume)
    progress(0, "Registering the plain scan")
    before = resample_like(register_rigidly(plain, contrast), contrast, fill=np.nan).array.astype(
        np.float32, copy=False
    )
    progress(0.6, "Subtracting")
    difference = np.empty(contrast.array.shape, np.int16)
    for k, image in enumerate(contrast.array):
        change = np.clip(image, AIR_HU, _DENSEST_HU) - np.clip(before[k], AIR_HU, _DENSEST_HU)
        difference[k] = np.rint(np.nan_to_num(change))
    is_bone, is_uncovered = before > _BONE_FROM_HU, np.isnan(before) & (contrast.array > BODY_FROM_HU)
    # The edges of bone and air are never matched exactly, and no lumen lies in them.
    is_soft = (before < _SOFT_BELOW_HU) & ~_dilated(before < BODY_FROM_HU, contrast, _AIR_WITHIN_MM)
    del before
    smooth = ndimage.gaussian_filter(difference, _SMOOTHING_MM / contrast.spacing_mm, truncate=2.5)
    has_moved = (smooth < _MOVED_BELOW_HU) & is_bone
    findings = _findings(contrast, _share(has_moved, is_bone), is_uncovered)
    progress(0.8, "Labelling")
    is_soft &= ~_dilated(has_moved, contrast, _MOVED_WITHIN_MM)
    labels = _arteries(contrast.with_array(smooth * is_soft))
    segmentation = Segmentation(labels, contrast.ijk_to_ras, {UNNAMED.label: UNNAMED.name}, findings)
    return Subtraction(contrast.with_array(difference), segmentation)


def _dilated(flags: np.ndarray, grid: Volume, distance_mm: float) -> np.ndarray:
    """Dilation by a box. Shifted copies take a fraction of the time of SciPy's filter."""
    for axis, reach in enumerate(np.ceil(distance_mm / grid.spacing_mm).astype(int)):
        source, flags = np.moveaxis(flags, axis, 0), flags.copy()
        target = np.moveaxis(flags, axis, 0)
        for shift in range(1, reach + 1):
            target[shift:] |= source[:-shift]
            target[:-shift] |= source[shift:]
    return flags


def _share(part: np.ndarray, whole: np.ndarray) -> float:
    return int(np.count_nonzero(part)) / max(int(np.count_nonzero(whole)), 1)


def _findings(contrast: Volume, moved_share: float, is_uncovered: np.ndarray) -> tuple[Finding, ...]:
    if moved_share > _MOVED_SHARE_REFUSAL:
        raise InputError(
            f"After registration, {moved_share:.0%} of the plain scan's bone is missing from the other. "
            "Give two scans of one patient at the same kV, the one with contrast first."
        )
    findings = [
        Finding(
            "labels_unchecked", "Veins as bright as the arteries are labelled too. Check before training."
        )
    ]
    if moved_share > _MOVED_SHARE_FINDING:
        message = (
            f"{moved_share:.0%} of the bone moved between the scans. Arteries beside it are not labelled."
        )
        findings.append(Finding("patient_moved", message))
    if (uncovered := _share(is_uncovered, contrast.array > BODY_FROM_HU)) > _UNCOVERED_SHARE_FINDING:
        message = f"The plain scan misses {uncovered:.0%} of the body, which is left blank and unlabelled."
        findings.append(Finding("plain_scan_smaller", message))
    return tuple(findings)


def _arteries(enhancement: Volume) -> np.ndarray:
    values = enhancement.array
    core = values[ndimage.binary_erosion(values > _ENHANCED_FROM_HU)]
    if core.size * enhancement.voxel_volume_mm3 < 5 * _SMALLEST_VESSEL_MM3:
        raise InputError(
            "Nothing enhances between the two scans. Give the one with contrast first, then the plain one."
        )
    artery_hu = np.percentile(core, _ARTERY_PERCENTILE)
    is_vessel = values > artery_hu / 2
    components = ndimage.label(is_vessel, np.ones((3, 3, 3)))[0][is_vessel]
    is_large = np.bincount(components) * enhancement.voxel_volume_mm3 >= _SMALLEST_VESSEL_MM3
    is_bright = np.bincount(components, values[is_vessel] >= _ARTERIAL_SHARE * artery_hu) > 0
    labels = np.zeros(values.shape, np.uint8)
    labels[is_vessel] = (is_large & is_bright)[components] * UNNAMED.label
    return labels
