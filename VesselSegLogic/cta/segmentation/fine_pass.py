"""A further network, which looks at each voxel that may be artery and puts the lumen's edge in its place.

The main network works in blocks of 2 mm, as wide as most branches.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from ...core.hounsfield import SOFT_TISSUE_HU
from ...core.morphology import NEIGHBOURHOOD
from ...networks.device import mixed_precision
from ...networks.sparse import SparseUNet
from .prediction import NEAR_ARTERY_LOGIT, Prediction

AROUND = len(NEIGHBOURHOOD)
LOGIT_SCALE = 4.0
"""The network's logits, coming and going, are in this unit."""

_BLOOD_SHARES = (-0.3, 1.2)
_USUAL_ENHANCEMENT_HU = 350
_SLAB_VOXELS, _MARGIN_MM = 300_000, 16


def readings(found: Prediction, kji: np.ndarray) -> Tensor:
    """For each of these voxels: the HU of the 27 around it, then its logits of artery and of bone."""
    hu, at = np.pad(found.scan.array, 1, mode="edge"), tuple(kji.T)
    strides = np.array([hu[0].size, hu.shape[2], 1])
    around = hu.take(((kji + 1) @ strides)[:, None] + NEIGHBOURHOOD @ strides)
    return torch.from_numpy(np.column_stack([around, found.artery[at], found.bone[at]]))


def network_rows(kji: Tensor, read: Tensor, lumen_hu: float) -> Tensor:
    """What the network takes: blood's range finely, bone and air coarsely, and the first answers."""
    enhancement_hu = lumen_hu - SOFT_TISSUE_HU
    shares = (read[:, :AROUND] - SOFT_TISSUE_HU) / enhancement_hu
    blood = shares.clamp(*_BLOOD_SHARES)
    beyond = shares.sub_(blood)
    logits = (read[:, AROUND:] / LOGIT_SCALE).clamp_(-3, 3)
    bolus = torch.full_like(logits[:, :1], np.log(enhancement_hu / _USUAL_ENHANCEMENT_HU))
    return torch.cat([kji, 3 * blood - 1.5, 3 * beyond / (1 + beyond.abs()), logits, bolus], dim=1)


def _logits(network: SparseUNet, found: Prediction, kji: np.ndarray) -> np.ndarray:
    rows = network_rows(torch.from_numpy(kji), readings(found, kji), found.lumen_hu)
    with mixed_precision(rows.device):
        return LOGIT_SCALE * network(rows).float().numpy()


def refine(found: Prediction, network: SparseUNet) -> Prediction:
    """Decide anew on each voxel of ``found.near``. It runs on the CPU, slab by slab."""
    kji, logits = found.near.kji, np.empty_like(found.near.logits)
    heights = kji[:, 0]
    for floor, ceiling in pairwise([*np.unique(heights[::_SLAB_VOXELS]), heights[-1] + 1]):
        is_seen = (heights >= floor - _MARGIN_MM) & (heights < ceiling + _MARGIN_MM)
        is_core = (heights >= floor) & (heights < ceiling)
        logits[is_core] = _logits(network, found, kji[is_seen])[is_core[is_seen]]
    return replace(found, near=replace(found.near, logits=np.maximum(logits, NEAR_ARTERY_LOGIT)))
