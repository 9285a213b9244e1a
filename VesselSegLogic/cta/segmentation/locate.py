"""A first look in coarse voxels: where its vessels are, and what lies outside the patient."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from ...core.arteries import VEIN
from ...core.hounsfield import BODY_FROM_HU
from ...core.morphology import connected_components, in_one_box
from ...core.volume import Volume
from ...networks.inference import Features
from ...networks.model import Model
from .network_input import NAMES, coarsened, network_channels
from .prediction import OUTSIDE, measured_lumen_hu

_SOFT_TISSUE_HU, _GROWTH_VOXELS = (-150, 100), 4
_POSSIBLE_LOGIT = -1.0
_WIDE_LOGIT = 1.5
_UNRESOLVED = (("RACA", "LACA", "ACOM"), ("RPCA", "RPCOM"), ("LPCA", "LPCOM"))
"""Arteries that lie closer together than its voxels, so that it can only vote for them together."""
_FEWEST_VOXELS = 4
"""Of a coarse vessel, for it to be worth a closer look."""


@dataclass(frozen=True, eq=False)
class Located:
    """The locator's answers.

    Attributes:
        coarse: The scan as it saw it.
        factor: The main network's voxels along one side of its own.
        logits: Each output but the names.
        outside: Which voxels lie outside the patient.
    """

    coarse: Volume
    factor: int
    logits: dict[str, np.ndarray]
    outside: np.ndarray
    features: Features

    def finer(self, image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """An image of coarse voxels on the main network's grid."""
        for axis in (2, 1, 0):
            image = image.repeat(np.bincount(np.arange(shape[axis]) // self.factor), axis)
        return image

    def vessels(self) -> np.ndarray:
        """The coarse voxels that hold an artery, a vein or a clot."""
        may_be = (
            (self.logits["artery"] > _POSSIBLE_LOGIT) | (self.logits["vein"] > 0) | (self.logits["clot"] > 0)
        )
        kji = np.argwhere(may_be & ~self.outside)
        mask = np.zeros(self.outside.shape, bool)
        if len(kji):
            pieces = connected_components(in_one_box(kji, kji[:0])[0])
            mask[tuple(kji[np.bincount(pieces)[pieces] >= _FEWEST_VOXELS].T)] = True
        return mask

    def bone(self) -> np.ndarray:
        """The logit of lying in or beside bone, so that its rim goes with it however the voxels cut it."""
        return ndimage.maximum_filter(self.logits["bone"], 3)

    def tissues(self) -> np.ndarray:
        """As in a `Prediction`."""
        is_vein = (self.logits["vein"] > 0) & (self.logits["vein"] > self.logits["bone"])
        return np.where(self.outside, np.uint8(OUTSIDE), is_vein * np.uint8(VEIN))

    def name_logits(self, kji: np.ndarray) -> Tensor:
        """Those at voxels of the main network's grid."""
        logits = self.features.at(kji // self.factor)[:, -len(NAMES) :].clone()
        for group in _UNRESOLVED:
            columns = [NAMES.index(name) for name in group]
            logits[:, columns] = logits[:, columns].logsumexp(dim=1, keepdim=True)
        return logits

    def lumen_hu(self) -> float | None:
        """The arteries' brightness, in those that are wide enough to fill a coarse voxel."""
        return measured_lumen_hu(
            self.coarse, np.argwhere((self.logits["artery"] > _WIDE_LOGIT) & ~self.outside)
        )


def _outside(hu: np.ndarray, found: np.ndarray) -> np.ndarray:
    """What the locator finds outside, grown up to the patient, who is thick and mostly soft tissue.

    So go the sheets and cables that touch the skin, and the parts of a table that the locator misses.
    """
    pieces = ndimage.label(ndimage.minimum_filter((hu > BODY_FROM_HU) & ~found, 3, mode="constant"))[0]
    sizes = np.bincount(pieces.ravel())
    soft = np.bincount(pieces[(hu > _SOFT_TISSUE_HU[0]) & (hu < _SOFT_TISSUE_HU[1])], minlength=len(sizes))
    is_patient = 2 * soft > sizes
    is_patient[np.r_[-1, soft[1:]].argmax()], is_patient[0] = True, False
    body, is_object = ndimage.maximum_filter(is_patient[pieces], 3), (pieces > 0) & ~is_patient[pieces]
    return ndimage.binary_dilation(found | is_object, iterations=_GROWTH_VOXELS, mask=~body)


def locate(scan: Volume, locator: Model, device: torch.device) -> Located:
    """Run the locator on a scan that lies on the main network's grid."""
    coarse = coarsened(scan, locator.spec.preprocessing["spacing_mm"])
    features = Features(
        locator.network, network_channels(torch.from_numpy(coarse.array).to(device), None)[None]
    )
    outputs, factor = locator.spec.labels[: -len(NAMES)], round(coarse.spacing_mm[0] / scan.spacing_mm[0])
    logits = dict(zip(outputs, features.first(len(outputs)), strict=True))
    return Located(coarse, factor, logits, _outside(coarse.array, logits["outside"] > 0), features)
