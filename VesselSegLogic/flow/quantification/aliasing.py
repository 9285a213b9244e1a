"""Whether aliasing is left in a vessel after unwrapping."""

import math
from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from ...core.phase_contrast import PhaseContrast
from ..correction.correct import CorrectedScan
from .lumen import Lumen, cut_out, resolves_pulse
from .partial_volume import FittedArtery

SLIGHT_MISFIT, DOUBTFUL_MISFIT, SURE_MISFIT, SURE_MISFIT_IF_SLOW = 0.015, 0.12, 0.2, 0.3
ODD_MISFIT, ODD_TIMES = 0.05, 3.0  # the latter of the median artery's
UNRESOLVED_PIXELS, COARSE_PIXELS, RESOLVED_PIXELS = 2, 4, 6  # acquired ones across the lumen
FAST = 0.6  # in VENC
TEAR = 1.25  # a step, in VENC, that flow does not make
NEAR_VENC = 0.8  # a step that could as well be a wrap
MAX_TORN_SHARE = 0.03
MAX_STEEP_SHARE = 0.12  # of the steps between pixels
MAX_SUDDEN_SHARE = 0.3  # of the steps between frames
MAX_LEAPING_SHARE = 0.1  # of the pixels, which tear from one frame to the next
MAX_INWARD_FALL, MOVING = 0.3, 0.25  # in VENC
NOISE_FALL_SD = 3.0
SECTORS, RING_PIXELS = 8, 1.5
MIN_PLUG_SPEED = 0.1  # in VENC
MIN_PLUG_CORE_PIXELS = 4
PLUG_WALL_SHARE = 0.95  # of the core's speed
STILL_SHARE = 0.3  # of the speed at the wall
CORE_DEPTH = 0.6  # of the region's deepest pixel
MIN_RING_SPEED = 0.05  # in VENC
MIN_RING_SD = 3.0  # of the core's velocities
MIN_RING_PIXELS = 3


def is_beyond_repair(
    corrected: CorrectedScan,
    fit: FittedArtery,
    region: np.ndarray,
    *,
    is_reversed: bool = False,
    is_suspect: bool = False,
) -> bool:
    """Whether the velocity may have wrapped unseen.

    A jump between pixels proves nothing, since a steep profile has jumps when it is unwrapped rightly. Nor
    does a misfit, in a lumen so finely sampled that a wrap would show.

    Args:
        is_reversed: Whether it is a carotid that flows against the other arteries.
        is_suspect: Whether another artery of the scan is beyond repair, so that less evidence will do.
    """
    scan, lumen = corrected.scan, cut_out(corrected, fit.mask(region.shape), 1, "")
    pixels = 2 * math.exp(fit.tube.radius) / fit.patch.acquired_mm
    velocity = lumen.velocity_cm_s[:, lumen.inside] / scan.venc_cm_s
    is_fast = np.abs(velocity).max() > FAST
    is_narrow = pixels < (RESOLVED_PIXELS if is_fast else COARSE_PIXELS)
    if (is_reversed and is_narrow) or (is_fast and pixels < UNRESOLVED_PIXELS):
        return True
    leaps = (
        scan.is_ordered and _worst_share(velocity - np.roll(velocity, 1, axis=0), TEAR) > MAX_LEAPING_SHARE
    )
    if fit.misfit > SLIGHT_MISFIT and (leaps or (is_suspect and looks_aliased(lumen, scan))):
        return True
    if _falls_inwards(corrected, fit):
        return True
    if fit.misfit < DOUBTFUL_MISFIT:
        return False
    if looks_aliased(lumen, scan) or looks_aliased(cut_out(corrected, region, 1, ""), scan):
        return True
    if fit.misfit > (SURE_MISFIT if is_fast else SURE_MISFIT_IF_SLOW):
        return pixels < RESOLVED_PIXELS or bool(lumen.aliased.any())
    return pixels < (COARSE_PIXELS if is_fast else UNRESOLVED_PIXELS)


def odd_ones_out(corrected: CorrectedScan, vessels: Mapping[str, list[FittedArtery]]) -> list[str]:
    """Where most arteries wrap, those that a tube fits far worse than the rest: they wrap up to the wall."""
    worst = {name: max(fits, key=lambda fit: fit.misfit) for name, fits in vessels.items() if fits}
    masks = (fit.mask(corrected.velocity_cm_s.shape[1:]) for fit in worst.values())
    if sum(cut_out(corrected, mask, 1, "").aliased.any() for mask in masks if mask.any()) <= len(worst) / 2:
        return []
    limit = max(ODD_MISFIT, ODD_TIMES * np.median([fit.misfit for fit in worst.values()]))
    return [name for name, fit in worst.items() if fit.misfit > limit]


def _falls_inwards(corrected: CorrectedScan, fit: FittedArtery) -> bool:
    """Whether in any frame the velocity falls on the way to the vessel's axis, on most sides.

    Above a wrap that was missed stands a dome, which a narrower tube fits well. Only the ring of flow around
    it gives it away, so that ring counts too where most of it moves.
    """
    patch, venc_cm_s = fit.patch, corrected.scan.venc_cm_s
    j, i = np.nonzero(fit.depth_mm >= min(-RING_PIXELS * patch.acquired_mm, fit.depth_mm.max()))
    inwards = np.argsort(fit.depth_mm[j, i])
    j, i = j[inwards], i[inwards]
    inside = fit.depth_mm[j, i] >= min(0, fit.depth_mm.max())
    velocity, noise = (
        corrected.velocity_cm_s[:, *patch.box][:, j, i] / venc_cm_s,
        corrected.noise_cm_s / venc_cm_s,
    )
    velocity *= np.copysign(1, velocity[:, inside].sum(axis=1, keepdims=True))
    is_still = (abs(velocity[:, ~inside]) < MOVING + noise).sum(axis=1) > (~inside).sum() / 2
    velocity[np.ix_(is_still, ~inside)] = 0
    sectors = np.arctan2(patch.y_mm[j, 0] - fit.tube.y, patch.x_mm[i] - fit.tube.x) // (2 * np.pi / SECTORS)
    falls = [
        (np.maximum.accumulate(ray.clip(min=0), axis=1) - ray).max(axis=1)
        for ray in (velocity[:, sectors == sector] for sector in np.unique(sectors))
    ]
    return bool(np.median(falls, axis=0).max() > MAX_INWARD_FALL + NOISE_FALL_SD * noise)


def looks_aliased(lumen: Lumen, scan: PhaseContrast) -> bool:
    """Whether the velocity jumps between pixels or frames, or does not fall evenly towards the wall."""
    velocity, inside = lumen.velocity_cm_s / scan.venc_cm_s, lumen.inside
    down = np.diff(velocity, axis=1)[:, inside[1:] & inside[:-1]]
    across = np.diff(velocity, axis=2)[:, inside[:, 1:] & inside[:, :-1]]
    in_space = np.hstack([down, across])
    in_time = (velocity - np.roll(velocity, 1, axis=0))[:, inside]
    is_torn = _worst_share(in_space, TEAR) > MAX_TORN_SHARE
    is_ambiguous = (
        _worst_share(in_space, NEAR_VENC) > MAX_STEEP_SHARE
        or _worst_share(in_time, NEAR_VENC) > MAX_SUDDEN_SHARE
    )
    if is_torn or (lumen.aliased.any() and is_ambiguous):
        return True
    mean = velocity.mean(axis=0)  # A lumen that wraps up to its wall has no jump within it.
    is_followed_in_time = lumen.aliased.any() and resolves_pulse(scan)
    return (not is_followed_in_time and _is_fast_at_wall(np.abs(mean), inside)) or _is_ringed(mean, inside)


def _is_fast_at_wall(speed: np.ndarray, inside: np.ndarray) -> bool:
    moving = inside & (speed > MIN_PLUG_SPEED)
    core = ndimage.binary_erosion(ndimage.binary_fill_holes(moving))
    around = ndimage.binary_dilation(moving) & ~moving & ~core
    if core.sum() < MIN_PLUG_CORE_PIXELS or not around.any():
        return False
    at_core, at_wall, outside = (np.median(speed[part]) for part in (core, moving & ~core, around))
    return bool(at_wall >= PLUG_WALL_SHARE * at_core and outside <= STILL_SHARE * at_wall)


def _is_ringed(mean: np.ndarray, inside: np.ndarray) -> bool:
    """Whether pixels that run against the core, or outrun it, lie on all sides of it.

    From 2 x VENC up, the core reads as slow flow of the right sign, and only the wall passes through the
    velocities between. An eddy, a skewed jet or a vein lies on one side alone.
    """
    depth = ndimage.distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1]
    is_core = depth >= CORE_DEPTH * depth.max()
    forward = -mean if np.median(mean[is_core]) < 0 else mean
    margin = max(MIN_RING_SPEED, MIN_RING_SD * forward[is_core].std())
    strays = np.argwhere(inside & ((forward < -margin) | (forward > forward[is_core].max() + margin)))
    if len(strays) < MIN_RING_PIXELS:
        return False
    angles = np.sort(np.arctan2(*(strays - ndimage.center_of_mass(inside)).T))
    return bool(np.diff(angles, append=angles[0] + 2 * np.pi).max() < np.pi)


def _worst_share(steps: np.ndarray, limit: float) -> float:
    """The share of the steps, ``[frame, pair]``, that exceed a limit, in the frame where most do."""
    return (np.abs(steps) > limit).sum(axis=1).max() / max(steps.shape[1], 1)
