"""What the CTA network sees and answers, the same in training and in use."""

from itertools import permutations, product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...core.arteries import ARTERIES
from ...core.hounsfield import SOFT_TISSUE_HU
from ...core.volume import Volume

SPACING_MM, LOCATOR_SPACING_MM, ORIENTATION_SPACING_MM = 1.0, 2.0, 4.0

POSTPROCESSING = (
    "bridge gaps",
    "keep aneurysms",
    "name trunks",
    "name branches",
    "check carotids",
    "clean clots",
    "keep thin vessels",
)

IN_CHANNELS = 4
TISSUES = ("artery", "bone", "vein", "calcium", "clot")
"""The first outputs: the logit of being each. Bone includes its blurred rim, calcified plaque and metal."""

NAMES = tuple(artery.name for artery in ARTERIES)
"""The last outputs: the logit of each name, given that the voxel is artery or clot."""

ORIENTATIONS = ("upside down", "face down", "sideways")
"""The outputs of the network that checks the header: z reversed, y reversed, or axes exchanged."""

BRIGHT_HU = 90
"""Only a brighter voxel can be vein, bone or calcium."""

UNENHANCED_HU = 100.0
"""Blood that is dimmer has no contrast."""

_HU_LIMITS = (-1000.0, 2000.0)
_BINNED_UP_TO = 1.15


def network_channels(hu: Tensor, lumen_hu: float | None) -> Tensor:
    """``(4, ...)``: contrast on a logarithmic and on a linear scale, then as a share of the arteries'.

    The share is split into its part up to 1 and its excess. Both are zero while `lumen_hu` is not known.
    Soft tissue becomes zero, and so is what the network takes to lie beyond the scan.
    """
    contrast = hu.clamp(*_HU_LIMITS) - SOFT_TISSUE_HU
    size = contrast.abs().div_(100).add_(1).log_()
    share = contrast * (0 if lumen_hu is None else 1 / (lumen_hu - SOFT_TISSUE_HU))
    linear, excess = contrast.clamp(min=-200).div_(500), (share - 1).clamp_(0, 1)
    channels = [size.copysign_(contrast), linear, share.clamp_(-0.2, 1).mul_(2), excess.mul_(2)]
    return torch.stack(channels, dim=-1).movedim(-1, 0)  # As the convolutions want them in memory.


def as_network_batch(images: Tensor, dimensions: int) -> Tensor:
    """A batch of volumes, or for a 2D network the batch of their axial slices."""
    return images if dimensions == 3 else images.transpose(1, 2).flatten(0, 1)


def upright(volume: Volume) -> Volume:
    """The same voxels, stored so that i, j and k run as nearly right, anterior and superior as they can."""
    axes = volume.ijk_to_ras[:3, :3] / volume.spacing_mm[::-1]
    order = list(max(permutations(range(3)), key=lambda order: np.abs(axes[range(3), order]).sum()))
    array, ijk_to_ras = volume.array.T.transpose(order), volume.ijk_to_ras[:, [*order, 3]]
    for axis in np.flatnonzero(np.diag(ijk_to_ras)[:3] < 0).tolist():
        array = np.flip(array, axis)
        ijk_to_ras[:, 3] += ijk_to_ras[:, axis] * (array.shape[axis] - 1)
        ijk_to_ras[:, axis] *= -1
    return Volume(array.T, ijk_to_ras)


def _binned(volume: Volume, spacing_mm: float) -> Volume:
    """The mean of blocks of voxels that are about `spacing_mm` wide."""
    factors = np.clip((_BINNED_UP_TO * spacing_mm / volume.spacing_mm).astype(int), 1, volume.array.shape)
    total = np.zeros(volume.array.shape // factors, np.float32)
    for starts in product(*map(range, factors)):
        total += volume.array[tuple(map(slice, starts, total.shape * factors, factors))]
    total /= factors.prod()
    blocks = np.diag([*factors[::-1], 1.0])
    blocks[:3, 3] = (factors[::-1] - 1) / 2
    return Volume(total, volume.ijk_to_ras @ blocks)


def coarsened(scan: Volume, spacing_mm: float) -> Volume:
    """A scan that lies on the network's grid, averaged over blocks of that size."""
    factor = round(spacing_mm / scan.spacing_mm[0])
    hu = functional.avg_pool3d(torch.from_numpy(scan.array)[None], factor, ceil_mode=True)[0]
    return Volume(hu.numpy(), scan.ijk_to_ras @ np.diag([factor] * 3 + [1]))


def to_network_grid(volume: Volume, spacing_mm: float, *, fill: float = SOFT_TISSUE_HU) -> Volume:
    """The volume as float32 on cubic voxels whose axes point right, anterior and superior."""
    from ...core.resample import resample_like

    corners = volume.ras_of(list(product(*((0, side - 1) for side in volume.array.shape))))
    low, high = corners.min(axis=0), corners.max(axis=0)
    steps = ((high - low) / spacing_mm + 1e-3).astype(int)
    ijk_to_ras = np.diag([spacing_mm] * 3 + [1.0])
    ijk_to_ras[:3, 3] = (low + high - steps * spacing_mm) / 2
    grid = Volume(np.broadcast_to(0, steps[::-1] + 1), ijk_to_ras)
    return resample_like(_binned(upright(volume), spacing_mm), grid, fill=fill)
