"""From a scene to a CT image: the contrast bolus, tube voltage, kernel, slices, motion, streaks and noise."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .fields import blur, log_uniform, ramp, smooth_noise, upsampled, white_noise
from .scene import Scene

_BONE_FROM_HU = 80
_STREAKING_HU = 1800
_MUSCLE_HU = 30  # The most that contrast adds to it.


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """How a patient is scanned. The defaults are an ordinary full-dose CTA.

    Attributes:
        enhancement_hu: What the contrast adds to arterial blood.
        late_share: Scales the enhancement of veins and organs.
        bone_gain: Scales bone: below 1 for porous bone, above 1 for a low tube voltage.
        sharpening: Edge enhancement of the anatomy, as by a sharp kernel.
        blur_mm: Further blur, as by a soft kernel.
        slice_mm: The thickness of the slices.
        noise_hu: The noise's standard deviation on the 1 mm grid. A quarter of the dose doubles it.
        noise_correlation_mm: The Gaussian width of its autocorrelation within slices.
        streak_hu: The strength of streaks from metal or undiluted contrast.
        swallow_mm: How far the patient moves, somewhere, during one turn of the scanner.
    """

    enhancement_hu: float = 350
    late_share: float = 0.45
    bone_gain: float = 1.0
    sharpening: float = 0.5
    blur_mm: float = 0.35
    slice_mm: float = 1.0
    noise_hu: float = 12
    noise_correlation_mm: float = 0.45
    streak_hu: float = 0
    swallow_mm: float = 0


def random_protocol(rng: np.random.Generator) -> Protocol:
    """Any protocol that a network should cope with, ordinary ones most often."""
    enhancement = log_uniform(rng, 200, 550) if rng.random() < 0.7 else log_uniform(rng, 120, 1150)
    late_share = rng.uniform(0, 1) ** 0.8 * min(1.05, (500 / enhancement) ** 0.5)
    if rng.random() < 0.24:  # The venous phase.
        enhancement, late_share = log_uniform(rng, 90, 300), rng.uniform(0.8, 1.35)
    noise_hu = log_uniform(rng, 4, 40) if rng.random() < 0.6 else rng.uniform(35, 110)
    return Protocol(
        enhancement_hu=enhancement,
        late_share=late_share,
        bone_gain=log_uniform(rng, 0.5, 1.35) * max(1.0, enhancement / 500) ** 0.4,
        sharpening=rng.uniform(0, 1.8),
        blur_mm=rng.uniform(0.1, 0.8),
        slice_mm=1.0 if rng.random() < 0.65 else log_uniform(rng, 1, 3.2),
        noise_hu=min(noise_hu, enhancement / rng.uniform(2.5, 3.5)),
        noise_correlation_mm=rng.uniform(0.2, 1.1),
        streak_hu=log_uniform(rng, 30, 400) if rng.random() < 0.15 else 0,
        swallow_mm=rng.uniform(2, 6) if rng.random() < 0.12 else 0,
    )


def _streaks(rng: np.random.Generator, hu: Tensor) -> Tensor:
    """Light and dark rays over a few slices, from the densest voxel if that is dense, or from anywhere."""
    source = rng.uniform(0, hu.shape) + np.array([0, rng.uniform(0, 60), 0])
    if hu.max() > _STREAKING_HU:
        source = np.array(np.unravel_index(int(hu.argmax()), hu.shape), float)
    z, y, x = (
        torch.arange(side, device=hu.device) - at for side, at in zip(hu.shape, source.tolist(), strict=True)
    )
    rays = blur(white_noise(rng, (1, 1, 400), hu.device), (0, 0, log_uniform(rng, 0.8, 5)))[0, 0]
    angle = ((torch.atan2(y[:, None], x) / torch.pi + 1) * 199).long()
    fan = blur((rays / rays.std())[angle][None], (0, 0.6, 0.6)) * 36 / (torch.hypot(y[:, None], x) + 30)
    return fan * torch.exp(-((z / rng.uniform(1.5, 9)) ** 2))[:, None, None]


def swallowed(hu: Tensor, at: float, half_height: float, shift_yx: np.ndarray) -> Tensor:
    """The image with double contours, `shift_yx` voxels apart, in the slices around `at`."""
    half = np.round(shift_yx / 2).astype(int)
    double = (hu.roll(half.tolist(), (1, 2)) + hu.roll((-half).tolist(), (1, 2))) / 2
    band = torch.exp(-(((torch.arange(len(hu), device=hu.device) - at) / half_height) ** 4))
    return hu.lerp(double, band[:, None, None])


def _in_slices(hu: Tensor, slice_mm: float) -> Tensor:
    """Averaged into thick slices, and interpolated back to the grid."""
    if slice_mm <= 1 or len(hu) < 2 * slice_mm:
        return hu
    thick = blur(hu, (0.35 * (slice_mm**2 - 1) ** 0.5, 0, 0))
    return upsampled(upsampled(thick, (round(len(hu) / slice_mm), *hu.shape[1:])), hu.shape)


def scan(rng: np.random.Generator, scene: Scene, protocol: Protocol) -> Tensor:
    """The scene's image in HU."""
    edges = (
        (scene.plain - blur(scene.plain, (0.6, 0.6, 0.6))).mul_(1 - scene.artery)
        if protocol.sharpening
        else 0
    )
    plain, drift = scene.plain + protocol.sharpening * edges, smooth_noise(rng, scene.plain, 18)
    bone = (plain - _BONE_FROM_HU).clamp_(min=0)
    plain += bone * (protocol.bone_gain * (1 + 0.12 * drift) - 1) + 6 * drift + rng.normal(0, 8)
    perfused = ramp(scene.plain, -20, 40).mul_(1 - scene.artery).mul_(rng.uniform(0, _MUSCLE_HU))
    late = scene.late.maximum(perfused / max(protocol.enhancement_hu, 100)) * protocol.late_share
    late *= 1 + 0.12 * smooth_noise(rng, plain, 7)
    hu = plain + protocol.enhancement_hu * (scene.artery + late) * (1 + 0.06 * drift.flip(0))
    hu = blur(hu, (protocol.blur_mm,) * 3)
    if protocol.swallow_mm:
        angle = rng.uniform(0, 2 * np.pi)
        shift = protocol.swallow_mm * np.array([np.cos(angle), np.sin(angle)])
        hu = swallowed(hu, rng.uniform(0, len(hu)), rng.uniform(2, 9), shift)
    if protocol.streak_hu:
        hu += protocol.streak_hu * _streaks(rng, hu)
    width = protocol.noise_correlation_mm
    noise = blur(white_noise(rng, hu.shape, hu.device), (rng.uniform(0, width), width, width))
    return _in_slices(hu + noise * (protocol.noise_hu / noise.std()), protocol.slice_mm)
