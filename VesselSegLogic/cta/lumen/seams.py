"""Seams between slices, where the patient moved or streaks set in. They change all around an artery."""

import numpy as np

from ...core.volume import Volume
from ..noise import slice_axis, slice_normal
from .curves import unit
from .steps import STEP_MM

_AROUND_MM = 16.0
_WINDOW_HU = (-200, 600)  # So that the edge of a bone or of the airway does not outweigh the rest.
_JUMP = 1.8  # How many times more the picture changes at a seam than one slice before and beyond.


def at_seams(volume: Volume, points: np.ndarray, radii_mm: np.ndarray) -> np.ndarray:
    """Whether each section of a centreline is cut by a seam, or is so near one as to be read wrongly."""
    axis = slice_axis(volume)
    slices, kji = np.moveaxis(volume.array, axis, 0), volume.kji_of(points)
    heights, places = kji[:, axis], np.rint(np.delete(kji, axis, axis=1)).astype(int).clip(0)
    half = np.ceil(_AROUND_MM / np.delete(volume.spacing_mm, axis)).astype(int)
    tilt = np.linalg.norm(np.cross(unit(np.gradient(points, axis=0)), slice_normal(volume)), axis=1)
    reach = 0.5 + (3 * STEP_MM + radii_mm * tilt) / volume.spacing_mm[axis]
    is_cut = np.zeros(len(points), bool)
    for below in range(max(1, int(heights.min())), min(len(slices) - 2, int(heights.max()) + 1)):
        away = np.abs(heights - below - 0.5)
        box = (
            slice(max(0, at - size), at + size) for at, size in zip(places[away.argmin()], half, strict=True)
        )
        rows = np.arange(below - 2, below + 4).clip(0, len(slices) - 1)
        patch = slices[:, *box][rows].astype(np.float32).clip(*_WINDOW_HU)
        changes = np.abs(np.diff(patch, axis=0)).reshape(len(rows) - 1, -1)
        # The mean shows edges that shift. The median shows streaks that set in, even among bones; but it
        # is mostly noise, which comes and goes between interpolated slices, and so is held against more.
        for series in (changes[1:-1].mean(axis=1), np.median(changes[:, ::3], axis=1)):
            across, around = series[len(series) // 2], np.delete(series, len(series) // 2).max()
            # Where slices were repeated, nothing changes on either side; that is no motion.
            is_cut |= (away < reach) & (across > _JUMP * around > 0)
    return is_cut
