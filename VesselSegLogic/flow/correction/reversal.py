"""Frames whose sign a faulty reconstruction or export has reversed."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ...core.findings import Finding
from ...core.phase_contrast import PhaseContrast
from .signal import rms_speed
from .unwrap import unwrap

MAX_ROUGHNESS = 0.25  # in VENC, like the next one
MIN_SPEED = 0.05
MIN_SPEED_TO_NOISE = 3.0
MAX_MIRRORED_STEP = 0.35  # of the plain step, both squared
MIN_ABRUPTNESS = 5.0  # times the steps before and after, squared; flow that truly turns does so gradually
MIN_OPPOSED_SHARE = 0.05


def with_one_sign(scan: PhaseContrast, roughness: np.ndarray) -> tuple[PhaseContrast, tuple[Finding, ...]]:
    """Report frames that mirror their neighbours, and turn them back where that cannot be real flow.

    One vessel may reverse abruptly, but arteries and veins never swap directions together.
    """
    moving = _moving(scan, roughness)
    phase = scan.velocity_cm_s[:, moving] / scan.venc_cm_s
    flips = _flips_after(np.sin(np.pi * phase))  # The sine takes no notice of wraps, which would hide a flip.
    if flips.any():  # It also changes sign where systole passes the VENC.
        phase = unwrap(scan, roughness, over_time=False)[:, moving] / scan.venc_cm_s
        flips = _flips_after(phase)
    if not (flips.any() and scan.is_ordered):
        return scan, ()
    is_reversed = (np.cumsum(flips) - flips) % 2 == 1
    if is_reversed.mean() > 0.5:
        is_reversed = ~is_reversed
    if flips.sum() % 2 == 0 and is_reversed.mean() < 0.5 and _flows_both_ways(phase[~is_reversed]):
        signs = np.where(is_reversed, -1, 1).astype(np.float32)[:, None, None]
        scan = replace(scan, velocity_cm_s=scan.velocity_cm_s * signs)
        message = (
            f"The sign was reversed in {_frames(is_reversed)}, in arteries and veins alike, and has been "
            "turned back. Check the waveforms, and how the scan was exported."
        )
    else:
        message = (
            f"The sign of the velocity reverses abruptly after {_frames(flips)}. Unless the flow really "
            "turns there, the results are wrong: export the scan again."
        )
    return scan, (Finding("sign_reversed_in_frames", message),)


def _moving(scan: PhaseContrast, roughness: np.ndarray) -> np.ndarray:
    """The pixels that move clearly and are not noise."""
    rough = ndimage.uniform_filter(roughness, 3)
    return (rough < MAX_ROUGHNESS) & (rms_speed(scan) > np.maximum(MIN_SPEED_TO_NOISE * rough, MIN_SPEED))


def _flips_after(phase: np.ndarray) -> np.ndarray:
    """For each frame, whether the next one, round the beat, is its mirror image."""
    following = np.roll(phase, -1, axis=0)
    plain = ((following - phase) ** 2).sum(axis=1)
    mirrored = ((following + phase) ** 2).sum(axis=1)
    least = np.minimum(plain, mirrored)
    around = (np.roll(least, 1) + np.roll(least, -1)) / 2
    return (mirrored < MAX_MIRRORED_STEP * plain) & (plain > MIN_ABRUPTNESS * around) & (len(phase) > 2)


def _flows_both_ways(phase: np.ndarray) -> bool:
    mean = phase.mean(axis=0)
    forward = (mean[mean > 0] ** 2).sum() / (mean**2).sum()
    return bool(MIN_OPPOSED_SHARE < forward < 1 - MIN_OPPOSED_SHARE)


def _frames(chosen: np.ndarray) -> str:
    numbers = np.flatnonzero(chosen) + 1
    return f"frame{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
