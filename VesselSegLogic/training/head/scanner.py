"""From a scene to a CT image: the contrast bolus, tube voltage, kernel, slices, streaks and noise."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .fields import blur, log_uniform, ramp, smooth_noise, white_noise
from .scene import Scene

_BONE_FROM_HU = 80


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """How a patient is scanned. The defaults are an ordinary full-dose CTA.

    Attributes:
        enhancement_hu: What the contrast adds to arterial blood.
        late_share: Scales the enhancement of veins and organs.
        bone_gain: Scales bone: below 1 for porous bone, above 1 for a low tube voltage.
        sharpening: Edge enhancement of the anatomy, as by a sharp kernel.
        blur_mm: Further blur within slices, as by a soft kernel.
        slice_mm: The thickness of the slices.
        noise_hu: The noise's standard deviation on the 1 mm grid. A quarter of the dose doubles it.
        streak_hu: The strength of streaks from metal.
    """

    enhancement_hu: float = 350
    late_share: float = 0.45
    bone_gain: float = 1.0
    sharpening: float = 0.5
    blur_mm: float = 0.35
    slice_mm: float = 1.0
    noise_hu: float = 12
    streak_hu: float = 0


def random_protocol(rng: np.random.Generator) -> Protocol:
    """Any protocol that a network should cope with, ordinary ones most often."""
    enhancement = log_uniform(rng, 200, 550) if rng.random() < 0.65 else log_uniform(rng, 105, 1150)
    return Protocol(
        enhancement_hu=enhancement,
        late_share=rng.uniform(0, 1) ** 0.8 * min(1.05, (500 / enhancement) ** 0.5),
        bone_gain=log_uniform(rng, 0.5, 1.35) * max(1.0, enhancement / 500) ** 0.4,
        sharpening=rng.uniform(0, 1.8),
        blur_mm=rng.uniform(0, 0.7),
        slice_mm=1.0 if rng.random() < 0.6 else log_uniform(rng, 1, 3),
        noise_hu=log_uniform(rng, 4, min(45, enhancement / 5)),
        streak_hu=log_uniform(rng, 30, 300) if rng.random() < 0.12 else 0,
    )


def _streaks(rng: np.random.Generator, like: Tensor) -> Tensor:
    """Light and dark rays that fan out from one point, over a few slices."""
    z, y, x = (torch.arange(side, device=like.device) - rng.uniform(0, side) for side in like.shape)
    y = y[:, None] - rng.uniform(0, 60)
    rays = white_noise(rng, (1, 1, 400), like.device)
    angle = ((torch.atan2(y, x) / torch.pi + 1) * 199).long()
    fan = blur(blur(rays, (0, 0, 0.8))[0, 0][angle][None], (0, 0.6, 0.6)) * 60 / (torch.hypot(y, x) + 30)
    return fan * torch.exp(-((z / rng.uniform(1.5, 6)) ** 2))[:, None, None]


def _in_slices(hu: Tensor, slice_mm: float) -> Tensor:
    """Averaged into thick slices, and interpolated back to the grid."""
    if slice_mm <= 1 or len(hu) < 2 * slice_mm:
        return hu
    thick = blur(hu, (0.35 * (slice_mm**2 - 1) ** 0.5, 0, 0))[None, None]
    for slices in (round(len(hu) / slice_mm), len(hu)):
        thick = functional.interpolate(thick, (slices, *hu.shape[1:]), mode="trilinear")
    return thick[0, 0]


def bone_share(scene: Scene) -> Tensor:
    """How much of each voxel is bone, calcium or metal."""
    return ramp(scene.plain, 90, 170)


def scan(rng: np.random.Generator, scene: Scene, protocol: Protocol) -> Tensor:
    """The scene's image in HU."""
    plain = scene.plain + protocol.sharpening * (scene.plain - blur(scene.plain, (0.6, 0.6, 0.6))) * (
        1 - scene.artery
    )
    drift = smooth_noise(rng, plain, 18)
    bone = (plain - _BONE_FROM_HU).clamp_(min=0)
    plain += bone * (protocol.bone_gain * (1 + 0.12 * drift) - 1) + 6 * drift + rng.normal(0, 8)
    late = scene.late * protocol.late_share * (1 + 0.15 * smooth_noise(rng, plain, 7))
    hu = plain + protocol.enhancement_hu * (scene.artery + late) * (1 + 0.05 * drift.flip(0))
    noise = blur(white_noise(rng, hu.shape, hu.device), (0, *[rng.uniform(0.2, 0.7)] * 2))
    hu = blur(hu, (protocol.blur_mm,) * 3) + noise * (protocol.noise_hu / noise.std())
    if protocol.streak_hu:
        hu += protocol.streak_hu * _streaks(rng, hu)
    return _in_slices(hu, protocol.slice_mm)
