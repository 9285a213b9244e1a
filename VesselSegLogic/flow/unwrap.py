"""Undo aliasing: velocity past +VENC reappears near -VENC, and the other way round."""

import numpy as np
from scipy import ndimage

from ..phase_contrast import PhaseContrast
from .graph_cut import Links, smoothest
from .signal import air_mask

MOVING_RMS = 0.15  # in VENC
FRAMES_OF_EQUAL_WEIGHT = 8  # with this many frames, a step in time counts as much as one in space
MAX_TIME_WEIGHT = 4.0
MIN_TRUST = 0.2
MAX_HOLE_PX = 400


def unwrap(scan: PhaseContrast) -> np.ndarray:
    """The velocity in cm/s, ``[frame, j, i]``, with multiples of 2 x VENC added where it has wrapped.

    Each patch of moving pixels takes the values that join most smoothly to the still tissue around it and to
    the neighbouring frames. No regions are needed, and a lumen may be aliased up to its rim.
    """
    phase = scan.velocity_cm_s / np.float32(scan.venc_cm_s)
    tissue = ~air_mask(scan)
    free = _suspect_pixels(phase, tissue)
    velocity = scan.velocity_cm_s.copy()
    if free.any():
        used = ndimage.binary_dilation(free) & tissue
        values = phase[:, used].ravel()
        is_free = np.tile(free[used], scan.frame_count)
        turns = np.rint((smoothest(values, is_free, _links(scan, used)) - values) / 2)
        velocity[:, used] += 2 * scan.venc_cm_s * turns.reshape(scan.frame_count, -1)
    return velocity


def _suspect_pixels(phase: np.ndarray, tissue: np.ndarray) -> np.ndarray:
    """The patches of moving pixels that hold a jump of more than VENC, in space or in time."""
    fast = np.einsum("tji,tji->ji", phase, phase) > MOVING_RMS**2 * len(phase)
    moving = ndimage.binary_dilation(fast & tissue)
    moving |= _small_holes(moving)  # Velocity near 2 x VENC reads as still, but lies inside a fast ring.
    patches, _ = ndimage.label(moving & tissue)
    j, i = np.nonzero(patches)
    own = phase[:, j, i]
    jumps = (np.abs(own - np.roll(own, 1, axis=0)) > 1).any(axis=0)
    for near_j, near_i in ((np.maximum(j - 1, 0), i), (j, np.maximum(i - 1, 0))):
        jumps |= (np.abs(own - phase[:, near_j, near_i]) > 1).any(axis=0) & tissue[near_j, near_i]
    return np.isin(patches, patches[j[jumps], i[jumps]])


def _small_holes(mask: np.ndarray) -> np.ndarray:
    holes, _ = ndimage.label(~mask)
    sizes = np.bincount(holes.ravel())
    return (sizes < MAX_HOLE_PX)[holes]


def _links(scan: PhaseContrast, used: np.ndarray) -> Links:
    """Link each used pixel to its neighbours in the frame and to itself in the next frame."""
    frames, count = scan.frame_count, int(used.sum())
    number = np.full(used.shape, -1)
    number[used] = np.arange(count)
    index = np.arange(frames * count).reshape(frames, count)
    pairs = []
    for first, second in ((number[:-1], number[1:]), (number[:, :-1], number[:, 1:])):
        both = (first >= 0) & (second >= 0)
        pairs.append((index[:, first[both]], index[:, second[both]], 1.0))
    if frames > 1:
        weight = min(frames / FRAMES_OF_EQUAL_WEIGHT, MAX_TIME_WEIGHT)
        pairs.append((index, np.roll(index, 1, axis=0), weight))
    firsts = np.concatenate([pair[0].ravel() for pair in pairs])
    seconds = np.concatenate([pair[1].ravel() for pair in pairs])
    weights = np.concatenate([np.full(pair[0].size, pair[2]) for pair in pairs])
    trust = np.tile(_trust(scan, used), frames)
    return Links(firsts, seconds, weights * np.minimum(trust[firsts], trust[seconds]))


def _trust(scan: PhaseContrast, used: np.ndarray) -> np.ndarray:
    """How far each used pixel's phase is believed, up to 1: less where it is darker than its fellows."""
    if scan.magnitude is None:
        return np.ones(used.sum())
    brightness = scan.magnitude[:, used].mean(axis=0)
    typical = np.median(brightness)
    return np.clip(brightness / typical, MIN_TRUST, 1) if typical > 0 else np.ones(used.sum())
