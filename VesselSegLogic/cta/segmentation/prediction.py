"""The CTA networks' answers."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import expit

from ...core.hounsfield import BODY_FROM_HU, SOFT_TISSUE_HU
from ...core.morphology import Region, in_one_box
from ...core.volume import Volume, shifted
from .network_input import UNENHANCED_HU

NEAR_ARTERY_LOGIT = -4.0
"""Voxels below this are surely no artery, and get no name."""

SURE_LOGIT, MAYBE_CLOT_LOGIT = 2.0, -1.5
OUTSIDE = 4
"""Among the labels of the tissues: outside the patient."""

_LEAST_ARTERY_MM3 = 50
_LEAST_ARTERY_SHARE = 0.00015
_NECK_ARTERIES_MM2 = 150
_FULL_LUMEN_QUANTILE = 0.8


@dataclass(frozen=True, eq=False)
class Voxels:
    """Some voxels of the network's grid, in the order of the array.

    Attributes:
        kji: Their ``(n, 3)`` indices.
        logits: Of being what they are listed as.
        names: For each, the probability of each of `ARTERIES`.
    """

    kji: np.ndarray
    logits: np.ndarray
    names: np.ndarray

    @classmethod
    def joining(cls, parts: list["Voxels"]) -> "Voxels":
        """Those of all parts, which have none in common."""
        kji, logits, names = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("kji", "logits", "names")
        )
        order = np.lexsort(kji.T[::-1])
        return cls(kji[order], logits[order], names[order])

    def part(self, keep: np.ndarray) -> "Voxels":
        """Those for which `keep` is True."""
        return Voxels(self.kji[keep], self.logits[keep], self.names[keep])

    @cached_property
    def region(self) -> Region:
        """The same voxels in the same order; there must be some."""
        return in_one_box(self.kji, self.kji[:0])[0]


@dataclass(frozen=True, eq=False)
class Prediction:
    """What is known of a scan, on the network's grid. Each stage of the pipeline returns a new one.

    Attributes:
        scan: What the network saw, in HU.
        artery: The main network's logit of being artery. Later stages speak through `near`.
        bone: The logit of being bone, calcium or metal.
        tissues: `VEIN`, `CALCIUM` or `OUTSIDE` where a voxel is that, and else 0.
        near: The voxels that may be artery.
        clot: The voxels that may be of occluded arteries.
        lumen_hu: The arteries' brightness: as the network was told it, and then as measured.
        labels: The name of each of `near` that is lumen, once it has one.
    """

    scan: Volume
    artery: np.ndarray
    bone: np.ndarray
    tissues: np.ndarray
    near: Voxels
    clot: Voxels
    lumen_hu: float
    labels: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint8))

    @property
    def lumen(self) -> Voxels:
        """Those of `near` that are likelier artery than not."""
        return self.near.part(self.near.logits > 0)

    @cached_property
    def artery_logits(self) -> np.ndarray:
        """`artery` with the logits of `near` in their places."""
        logits = self.artery.copy()
        logits[tuple(self.near.kji.T)] = self.near.logits
        return logits

    def enhancement(self, hu: np.ndarray) -> np.ndarray:
        """That of these values, as a share of the arteries'."""
        return (hu - SOFT_TISSUE_HU) / (self.lumen_hu - SOFT_TISSUE_HU)

    def probability_on(self, grid: Volume) -> Volume:
        """That each voxel of the scan's own grid is artery."""
        from ...core.resample import resample_like  # Training imports this module without SimpleITK.

        padded = Volume(
            np.pad(self.artery_logits, 1, mode="edge"), shifted(self.scan.ijk_to_ras, (-1, -1, -1))
        )
        return grid.with_array(expit(resample_like(padded, grid).array))


def measured_lumen_hu(scan: Volume, sure_kji: np.ndarray) -> float | None:
    """The brightness of arterial blood, from voxels that surely are artery; None if there are next to none.

    Arteries fill about 1% of a head or neck, and the specks of bone that pass for them a thousandth of
    that. A slice through the aorta counts no more than one through the neck.
    """
    hu, side_mm = scan.array, scan.spacing_mm[0]
    tissue = 8 * np.count_nonzero(hu[::2, ::2, ::2] > BODY_FROM_HU)
    if len(sure_kji) < max(_LEAST_ARTERY_MM3 / side_mm**3, _LEAST_ARTERY_SHARE * tissue):
        return None
    weights = 1 / np.maximum(np.bincount(sure_kji[:, 0]) * side_mm**2, _NECK_ARTERIES_MM2)[sure_kji[:, 0]]
    values = hu[tuple(sure_kji.T)]
    order = np.argsort(values)
    brightness = np.interp(_FULL_LUMEN_QUANTILE * weights.sum(), weights[order].cumsum(), values[order])
    return float(brightness) if brightness >= UNENHANCED_HU else None
