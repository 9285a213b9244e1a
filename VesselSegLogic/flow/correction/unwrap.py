"""Undo aliasing: velocity past +VENC reappears near -VENC, and the other way round."""

import numpy as np
from scipy import ndimage

from ...core.phase_contrast import PhaseContrast
from .graph_cut import Links, graph_cut_unwrap
from .signal import air_mask, rms_speed, roughness

MOVING_RMS = 0.15  # in VENC
MIN_FRAMES_TO_TELL_NOISE = 10
MIN_STEADINESS = 0.35  # correlation from one frame to the next
MAX_FLOW_ROUGHNESS = 0.3  # of the velocity
RIM_PX = 3
FRAMES_OF_EQUAL_WEIGHT = 7  # with this many frames, a step in time counts as much as one in space
MAX_TIME_WEIGHT = 8.0
MAX_HOLE_PX = 400
BEYOND_VENC = 1.2  # A scanner's own corrections push wrapped values a little past the VENC.
MIN_VALUES_BEYOND = 10


def exceeds_venc(scan: PhaseContrast) -> bool:
    """Whether stored velocity runs past the VENC, so that it cannot have wrapped there."""
    limit = BEYOND_VENC * scan.venc_cm_s
    return scan.is_calibrated and int((np.abs(scan.velocity_cm_s) > limit).sum()) >= MIN_VALUES_BEYOND


def unwrap(
    scan: PhaseContrast, known_roughness: np.ndarray | None = None, *, over_time: bool = True
) -> np.ndarray:
    """The velocity in cm/s, ``[frame, j, i]``, with multiples of 2 x VENC added where it has wrapped.

    Each patch of moving pixels takes the values that join most smoothly to the still tissue around it and to
    the neighbouring frames, unless `over_time` is off. No regions are needed, and a lumen may be aliased up
    to its rim.
    """
    if exceeds_venc(scan):
        return scan.velocity_cm_s.copy()
    phase = scan.velocity_cm_s / np.float32(scan.venc_cm_s)
    rough = roughness(scan) if known_roughness is None else known_roughness
    tissue = ~air_mask(scan, rough)
    free = _patches_with_jumps(phase, _moving(scan, phase, tissue, rough), tissue)
    velocity = scan.velocity_cm_s.copy()
    if free.any():
        used = ndimage.binary_dilation(free) & tissue
        values = phase[:, used].ravel()
        is_free = np.tile(free[used], scan.frame_count)
        links = _links(used, scan.frame_count, over_time and scan.is_ordered)
        turns = np.rint((graph_cut_unwrap(values, is_free, links) - values) / 2)
        velocity[:, used] += 2 * scan.venc_cm_s * turns.reshape(scan.frame_count, -1)
    return velocity


def _moving(scan: PhaseContrast, phase: np.ndarray, tissue: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """The pixels that may hold flow, with a margin."""
    rms = rms_speed(scan)
    fast = tissue & (rms > MOVING_RMS)
    if len(phase) >= MIN_FRAMES_TO_TELL_NOISE:
        # Dark tissue looks fast too, and would take most of the time; but it is neither steady nor smooth.
        smooth = ndimage.uniform_filter(rough - MAX_FLOW_ROUGHNESS * rms, 3) < 0
        flowing = fast & (smooth | _is_steady(phase, fast))
        fast &= _with_holes_filled(ndimage.binary_dilation(flowing, iterations=RIM_PX))
    return _with_holes_filled(ndimage.binary_dilation(fast)) & tissue


def _is_steady(phase: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """Where each frame resembles the one before it. The sine takes no notice of wraps."""
    sine = np.sin(np.float32(np.pi) * phase[:, asked])
    excess = np.zeros(asked.shape)
    excess[asked] = (sine * (np.roll(sine, 1, axis=0) - MIN_STEADINESS * sine)).sum(axis=0)
    return ndimage.uniform_filter(excess, 3) > 0


def _with_holes_filled(mask: np.ndarray) -> np.ndarray:
    """Velocity near 2 x VENC reads as still, but lies inside a fast ring."""
    holes, _ = ndimage.label(~mask)
    return mask | (np.bincount(holes.ravel()) < MAX_HOLE_PX)[holes]


def _patches_with_jumps(phase: np.ndarray, moving: np.ndarray, tissue: np.ndarray) -> np.ndarray:
    """The patches of moving pixels that hold a jump of more than VENC, in space or in time."""
    patches, _ = ndimage.label(moving)
    j, i = np.nonzero(patches)
    own = phase[:, j, i]
    jumps = (np.abs(own - np.roll(own, 1, axis=0)) > 1).any(axis=0)
    for near_j, near_i in ((np.maximum(j - 1, 0), i), (j, np.maximum(i - 1, 0))):
        jumps |= (np.abs(own - phase[:, near_j, near_i]) > 1).any(axis=0) & tissue[near_j, near_i]
    return np.isin(patches, patches[j[jumps], i[jumps]])


def _links(used: np.ndarray, frames: int, over_time: bool) -> Links:
    """Link each used pixel to its neighbours in the frame and to itself in the next frame."""
    count = int(used.sum())
    number = np.full(used.shape, -1)
    number[used] = np.arange(count)
    index = np.arange(frames * count).reshape(frames, count)
    pairs = []
    for first, second in ((number[:-1], number[1:]), (number[:, :-1], number[:, 1:])):
        both = (first >= 0) & (second >= 0)
        pairs.append((index[:, first[both]], index[:, second[both]], 1.0))
    if over_time and frames > 1:
        weight = min((frames / FRAMES_OF_EQUAL_WEIGHT) ** 2, MAX_TIME_WEIGHT)
        pairs.append((index, np.roll(index, 1, axis=0), weight))
    firsts = np.concatenate([pair[0].ravel() for pair in pairs])
    seconds = np.concatenate([pair[1].ravel() for pair in pairs])
    weights = np.concatenate([np.full(pair[0].size, pair[2]) for pair in pairs])
    return Links(firsts, seconds, weights)
