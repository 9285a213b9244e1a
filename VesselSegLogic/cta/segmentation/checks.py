"""Whether a scan is fit to be read as an angiogram, and what about it limits the result."""

import math

import numpy as np

from ...core.errors import InputError
from ...core.findings import Finding
from ...core.hounsfield import SOFT_TISSUE_HU
from ...core.volume import Volume
from ..noise import estimate_noise_hu
from .prediction import Prediction

_SHORTEST_SIDE_MM = 8
_THICK_SLICE_MM = 2.05
_POOR_BOLUS_HU = 200
_LEAST_CONTRAST_TO_NOISE = 8
_MASKED_SHARE = 0.2


def check_scan(volume: Volume) -> None:
    """Refuse a scan that is too thin to show an artery's course, or whose background is zero as in MR."""
    sides_mm = np.multiply(volume.array.shape, volume.spacing_mm)
    if sides_mm.min() < _SHORTEST_SIDE_MM or min(volume.array.shape) < 3:
        raise InputError(
            f"The scan is only {min(volume.array.shape)} slice(s) or {sides_mm.min():.1f} mm thick. "
            f"Give the whole series, or at least 3 slices and {_SHORTEST_SIDE_MM} mm of it."
        )
    sample = volume.array[::3, ::5, ::5]
    if sample.min() >= 0 and np.mean(sample == 0) > _MASKED_SHARE:
        raise InputError(
            "The scan has a background of zero and no value below it, so it looks like an MR angiogram and "
            "not like CT. Give a CT angiogram with its original HU."
        )


def check_enhanced(found: Prediction) -> None:
    """Refuse a scan in which the network finds next to no enhanced artery."""
    if math.isnan(found.lumen_hu):
        raise InputError(
            "No enhanced arteries were found: the scan seems to be a CT without contrast. "
            "Give the arterial phase of a CT angiogram."
        )


def scan_findings(volume: Volume, found: Prediction) -> list[Finding]:
    """A poor bolus, thick slices or much noise."""
    findings = []
    if found.lumen_hu < _POOR_BOLUS_HU:
        message = (
            f"The arteries reach only {found.lumen_hu:.0f} HU, so small ones may be missed and veins "
            "taken for them. Check the result against the images."
        )
        findings.append(Finding("poor_bolus", message))
    if (step_mm := volume.spacing_mm.max()) > _THICK_SLICE_MM:
        message = (
            f"The slices are {step_mm:.1f} mm apart, which hides small arteries. Use the thinnest series."
        )
        findings.append(Finding("thick_slices", message))
    noise_hu = estimate_noise_hu(found.scan)
    if _LEAST_CONTRAST_TO_NOISE * noise_hu > found.lumen_hu - SOFT_TISSUE_HU:
        message = (
            f"The noise is {noise_hu:.0f} HU at {found.scan.spacing_mm[0]:g} mm, beside arteries of "
            f"{found.lumen_hu:.0f} HU. It hides small arteries and roughens all outlines."
        )
        findings.append(Finding("high_noise", message))
    return findings
