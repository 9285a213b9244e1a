"""How noisy a CT is."""

import numpy as np

from ..volume import Volume

_LAG_MM = 1.8  # Reconstruction kernels correlate the noise of voxels that are closer than this.
_SAMPLED_SLICES = 8
_TISSUE_HU = (-200, 300)
_FEWEST_SAMPLES = 100
_MEDIAN_OF_HALF_NORMAL = 0.6745
_CLIP_SIGMAS = 2.5
_SD_OF_CLIPPED_NORMAL = 0.9546


def slice_axis(volume: Volume) -> int:
    """The array axis across the axial slices, however the scan is stored; for one slice, across that."""
    if 1 in volume.array.shape:
        return volume.array.shape.index(1)
    normals = np.linalg.inv(volume.ijk_to_ras[:3, 2::-1])
    return int(np.argmax(np.abs(normals[:, 2]) / np.linalg.norm(normals, axis=1)))


def slice_normal(volume: Volume) -> np.ndarray:
    """The RAS direction at right angles to those slices, pointing to the head where it can."""
    normal = np.linalg.inv(volume.ijk_to_ras[:3, 2::-1])[slice_axis(volume)]
    return normal / np.copysign(np.linalg.norm(normal), normal[2])


def estimate_noise_hu(volume: Volume) -> float:
    """The standard deviation of the noise in soft tissue, or 0 for a scan without any.

    It is a robust spread of ``(a - b - c + d) / 2`` over the corners of small squares in the axial slices,
    which cancels gradients and straight edges.
    """
    axis = slice_axis(volume)
    slices = np.moveaxis(volume.array, axis, 0)
    half = np.linspace(0, (len(slices) - 1) // 2, _SAMPLED_SLICES // 2 + 1)[1:].round().astype(int)
    sample = slices[np.union1d(half, len(slices) - 1 - half)].astype(np.float32)
    rows, columns = np.maximum(2, np.round(_LAG_MM / np.delete(volume.spacing_mm, axis))).astype(int)
    a, b = sample[:, :-rows, :-columns], sample[:, :-rows, columns:]
    c, d = sample[:, rows:, :-columns], sample[:, rows:, columns:]
    level = (a + b + c + d) / 4
    usable = (level > _TISSUE_HU[0]) & (level < _TISSUE_HU[1])
    if usable.sum() < _FEWEST_SAMPLES:
        usable = level > level.min(initial=np.inf)
    # Zeros pad many cropped or resampled scans.
    usable &= (a != 0) | (b != 0) | (c != 0) | (d != 0)
    if not usable.any():
        return 0.0
    a, b, c, d = (corner[usable] for corner in (a, b, c, d))
    # In noise alone the slope is independent of the twist, so keeping the flatter half only drops anatomy.
    slope = np.hypot(a - d, b - c)
    return _robust_sd(np.abs(a - b - c + d)[slope <= np.median(slope)] / 2)


def _robust_sd(magnitudes: np.ndarray) -> float:
    rough = np.median(magnitudes) / _MEDIAN_OF_HALF_NORMAL
    inliers = magnitudes[magnitudes <= _CLIP_SIGMAS * rough]
    return float(np.sqrt(np.mean(inliers**2)) / _SD_OF_CLIPPED_NORMAL)
