"""Whether a scan is fit to be read as an angiogram."""

import numpy as np

from ..errors import InputError
from ..findings import Finding
from ..volume import Volume
from .predict import Prediction

_SHORTEST_SIDE_MM = 8
_THICK_SLICE_MM = 2.05
_TISSUE_FROM_HU = -300
_LEAST_ARTERY_ML = 0.05
_LEAST_ARTERY_SHARE = 0.0005
_UNENHANCED_HU = 100
_POOR_BOLUS_HU = 200


def check_extent(volume: Volume) -> None:
    """Refuse a scan that is too thin to show an artery's course."""
    sides_mm = np.multiply(volume.array.shape, volume.spacing_mm)
    if sides_mm.min() < _SHORTEST_SIDE_MM or min(volume.array.shape) < 3:
        raise InputError(
            f"The scan is only {min(volume.array.shape)} slice(s) or {sides_mm.min():.1f} mm thick. "
            f"Give the whole series, or at least 3 slices and {_SHORTEST_SIDE_MM} mm of it."
        )


def lumen_hu(found: Prediction, names: np.ndarray) -> float:
    """The brightness of arterial blood. Refuses a scan in which the network finds next to none.

    Arteries fill about 1% of a head or neck, and the specks of bone that pass for them a hundredth of that.
    """
    hu = found.scan.array
    lumen = hu[(names > 0) & (found.artery > 0)]
    least = max(
        _LEAST_ARTERY_ML * 1000 / found.scan.voxel_volume_mm3,
        _LEAST_ARTERY_SHARE * np.count_nonzero(hu > _TISSUE_FROM_HU),
    )
    if len(lumen) < least or (brightness := float(np.percentile(lumen, 80))) < _UNENHANCED_HU:
        raise InputError(
            "No enhanced arteries were found: the scan seems to be a CT without contrast. "
            "Give the arterial phase of a CT angiogram."
        )
    return brightness


def scan_findings(volume: Volume, brightness_hu: float) -> list[Finding]:
    """What about the scan itself limits the result."""
    findings = []
    if brightness_hu < _POOR_BOLUS_HU:
        message = (
            f"The arteries reach only {brightness_hu:.0f} HU, so small ones may be missed and veins "
            "taken for them. Check the result against the images."
        )
        findings.append(Finding("poor_bolus", message))
    if (step_mm := volume.spacing_mm.max()) > _THICK_SLICE_MM:
        message = (
            f"The slices are {step_mm:.1f} mm apart, which hides small arteries. Use the thinnest series."
        )
        findings.append(Finding("thick_slices", message))
    return findings
