"""What the section reader is given, and what its answers mean. Training and measuring share this."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...core.volume import Volume
from ..noise import slice_axis, slice_normal
from .curves import TISSUE_HU, Planes, directions
from .steps import STEP_MM

RAY_COUNT, SAMPLE_COUNT = 24, 28
INPUT_COUNT = 2 * SAMPLE_COUNT + 9
STATES = ("lumen", "no enhancement", "motion", "streaks", "stent")
OUTPUTS = (
    *("minimum diameter", "maximum diameter", "equivalent diameter", "below", "above"),
    *("blur", "enhancement", "blur error", "enhancement error", *STATES),
    *("extent", "calcium", "soft plaque"),
)
"""The last three are given for each sector."""

_SHARPEST_GUESS_MM = 0.35


class Rays(NamedTuple):
    """The scan along rays in the planes of an artery. Each part has the axes ``(arteries, sections)`` first.

    Attributes:
        hu: At SAMPLE_COUNT places on each of RAY_COUNT rays.
        reach_mm: The length of the rays.
        slant: The cosine with the slices' normal of each ray, and of the direction at right angles to it.
        tilt: That of the artery.
    """

    hu: Tensor
    reach_mm: Tensor
    slant: Tensor
    tilt: Tensor

    @classmethod
    def through(cls, volume: Volume, planes: Planes, reach_mm: np.ndarray) -> "Rays":
        """Those of one artery, whose planes do not twist."""
        radii_mm = np.outer(reach_mm, np.arange(SAMPLE_COUNT) + 0.5) / SAMPLE_COUNT
        hu = planes.sample_rays(volume, radii_mm, RAY_COUNT)
        normal, (cos, sin) = slice_normal(volume), directions(RAY_COUNT)
        u, v = ((axis @ normal)[:, None] for axis in (planes.u, planes.v))
        slant = np.stack([u * cos + v * sin, v * cos - u * sin], axis=-1)
        parts = (hu, reach_mm, slant, np.cross(planes.u, planes.v) @ normal)
        return cls(*(torch.from_numpy(part[None].astype(np.float32)) for part in parts))

    def mirrored(self) -> "Rays":
        """With the rays in the opposite order."""
        return self._replace(hu=self.hu.flip(2), slant=self.slant.flip(2))

    def turned(self) -> "Rays":
        """With the rays paired into other sectors."""
        return self._replace(hu=self.hu.roll(1, 2), slant=self.slant.roll(1, 2))

    def reversed(self) -> "Rays":
        """From the artery's other end."""
        return Rays(self.hu.flip(1), self.reach_mm.flip(1), self.slant.flip(1), -self.tilt.flip(1))


@dataclass(frozen=True)
class Scanner:
    """The standard deviations of a scan's noise and of its blur within the slices, and its voxels' size.

    The blur includes that of interpolating between voxels. Until it is calibrated it is a guess, as is the
    lumen's enhancement.
    """

    noise_hu: float
    blur_mm: float
    pixel_mm: float
    slice_mm: float
    is_calibrated: bool = False

    @classmethod
    def guessed(cls, volume: Volume, noise_hu: float) -> "Scanner":
        """With a blur of one pixel."""
        axis = slice_axis(volume)
        pixel_mm = float(np.delete(volume.spacing_mm, axis).mean())
        return cls(noise_hu, max(pixel_mm, _SHARPEST_GUESS_MM), pixel_mm, float(volume.spacing_mm[axis]))

    def reach_mm(self, radius_mm: np.ndarray) -> np.ndarray:
        """The length of the rays that show an artery with its wall and what blooms over that."""
        return 1.15 * radius_mm + 2 * self.blur_mm + 1.4


def ray_inputs(rays: Rays, enhancement_hu: Tensor, scanner: Tensor) -> Tensor:
    """The network's input. Values are in units of the enhancement and lengths in units of the reach.

    Args:
        enhancement_hu: The lumen's value above tissue, ``(arteries, sections)``.
        scanner: The fields of a Scanner, ``(arteries, 5)``.
    """
    noise_hu, within, pixel, thickness, is_calibrated = scanner.T[..., None, None]
    enhancement_hu, reach, tilt = enhancement_hu[..., None], rays.reach_mm[..., None], rays.tilt[..., None]
    # A slice's own thickness and the interpolation between slices add a quarter of its square.
    extra = (thickness**2 - pixel**2).clamp(min=0) / 4
    across, (outwards, around) = (within**2 + extra).sqrt(), rays.slant.unbind(-1)
    conditions = torch.broadcast_tensors(
        *((100 * (within**2 + extra * cosine**2) / reach**2).log() for cosine in (outwards, around, tilt)),
        2 * outwards * tilt * (across / within).log(),
        (10 * STEP_MM / reach).log(),
        (0.3 + 15 * noise_hu / enhancement_hu).log(),
        2 * (enhancement_hu / 350).log(),
        (pixel.maximum(thickness) / across).log(),
        1 - is_calibrated,
    )
    excess = (rays.hu - TISSUE_HU) / enhancement_hu[..., None] - 1
    # The first shows the lumen's edge finely, and the second, with a softer slope, calcium and air.
    near_lumen, beyond = (2 * excess + 1).clamp(-2, 2), excess / (1 + 0.15 * excess.abs())
    return torch.cat([near_lumen, beyond, torch.stack(conditions, -1)], -1)


class Answers(NamedTuple):
    """The network's outputs in their units, each with the axes ``(arteries, sections)`` first.

    Attributes:
        diameters_mm: The minimum, the maximum and the equivalent diameter.
        margins_mm: How far the true minimum may be below and above, each but for one time in twenty.
        corrections: The logarithms of the true blur and enhancement over the given ones.
        correction_errors: The error to expect of those.
        states: Logits of STATES.
        extents_mm: How far the lumen extends from the centreline, in the middle of each sector.
        calcium_mm2: In the wall, in each sector.
        soft_mm: The thickness of soft plaque, in each sector.
    """

    diameters_mm: Tensor
    margins_mm: Tensor
    corrections: Tensor
    correction_errors: Tensor
    states: Tensor
    extents_mm: Tensor
    calcium_mm2: Tensor
    soft_mm: Tensor

    @classmethod
    def of(cls, outputs: Tensor, reach_mm: Tensor) -> "Answers":
        """The scales here let the network answer about zero, give or take one."""
        parts = outputs.split([3, 2, 2, 2, len(STATES), *[RAY_COUNT // 2] * 3], -1)
        diameters, margins, corrections, errors, states, extents, calcium, soft = parts
        reach = reach_mm[..., None]
        return cls(
            (0.15 * diameters + 0.6) * reach,
            (margins.clamp(max=4) - 3.5).exp() * reach,
            0.1 * corrections,
            (errors - 2.5).exp(),
            2 * states,
            (0.075 * extents + 0.3) * reach,
            0.01 * calcium * reach**2,
            0.1 * soft * reach,
        )
