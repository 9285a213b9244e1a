"""Curves through a scan, and the planes at right angles to them."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d, map_coordinates

from ...core.volume import Volume
from ..noise import slice_normal
from .steps import STEP_MM, steps_in

TISSUE_HU = 45.0
"""Soft tissue, the wall, soft plaque and clot."""

DIMMEST_LUMEN_HU = 105.0
"""A lumen below this has no contrast to speak of."""

_HEADING_OVER_MM = 3.0


def distances_along(points: np.ndarray) -> np.ndarray:
    """How far along a polyline each of its points is."""
    return np.append(0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1)))


def evenly_spaced(points: np.ndarray) -> np.ndarray:
    """The polyline with the same ends, and a point about every STEP_MM."""
    distances = distances_along(points)
    wanted = np.linspace(0, distances[-1], max(2, round(distances[-1] / STEP_MM) + 1))
    return np.column_stack([np.interp(wanted, distances, axis) for axis in points.T])


def smoothed(points: np.ndarray, sigma_mm: float) -> np.ndarray:
    """Evenly spaced points without wiggles. Adding back the smoothed loss keeps bends from shrinking."""
    margin = round(8 * sigma_mm / STEP_MM) + 1
    padded = np.pad(points, [(margin, margin), (0, 0)], mode="reflect", reflect_type="odd")
    once = gaussian_filter1d(padded, sigma_mm / STEP_MM, axis=0)
    return (once + gaussian_filter1d(padded - once, sigma_mm / STEP_MM, axis=0))[margin:-margin]


def unit(vectors: np.ndarray) -> np.ndarray:
    """Vectors along the last axis, scaled to length 1, or left at 0."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def directions(count: int) -> np.ndarray:
    """The cosine and the sine, ``(2, count)``, of evenly spaced angles."""
    angles = np.arange(count) * 2 * np.pi / count
    return np.array([np.cos(angles), np.sin(angles)])


def sample(volume: Volume, ras: np.ndarray, *, nearest: bool = False) -> np.ndarray:
    """The values at RAS points, with the outermost voxels continued beyond the scan."""
    return _values_at(volume, volume.kji_of(ras), int(not nearest))


def _values_at(volume: Volume, kji: np.ndarray, order: int) -> np.ndarray:
    return map_coordinates(volume.array, np.moveaxis(kji, -1, 0), np.float32, order, "nearest")


def is_inside(volume: Volume, ras: np.ndarray) -> np.ndarray:
    """Whether RAS points lie in the scan."""
    indices = volume.kji_of(ras)
    return ((indices >= -0.5) & (indices <= np.array(volume.array.shape) - 0.5)).all(axis=-1)


@dataclass(frozen=True, eq=False)
class Planes:
    """A plane at each point of a curve. `u` lies in the axial slices, so their thickness blurs only `v`."""

    centres: np.ndarray
    u: np.ndarray
    v: np.ndarray

    @classmethod
    def across(cls, points: np.ndarray, volume: Volume) -> "Planes":
        """The planes at right angles to a smooth curve."""
        tangents, normal = unit(np.gradient(points, axis=0)), slice_normal(volume)
        # Where the curve runs along the normal any direction will do, and a fixed one does not spin.
        sideways = np.cross(normal, np.eye(3)[np.argmin(np.abs(normal))])
        u = np.cross(normal, tangents + 0.02 * sideways)
        u = unit(u - tangents * np.sum(u * tangents, axis=1, keepdims=True))
        return cls(points, u, np.cross(tangents, u))

    def untwisted(self) -> "Planes":
        """The same planes with their axes turned as little as possible from each to the next."""
        twists = np.arctan2(*(np.sum(self.u[1:] * axis[:-1], axis=1) for axis in (self.v, self.u)))
        angles = np.append(0, np.cumsum(twists))[:, None]
        cos, sin = np.cos(angles), np.sin(angles)
        return Planes(self.centres, cos * self.u - sin * self.v, sin * self.u + cos * self.v)

    def __getitem__(self, index: np.ndarray | slice) -> "Planes":
        return Planes(self.centres[index], self.u[index], self.v[index])

    def ras(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The RAS points at coordinates whose first axis is 1 long, or has an entry for each plane."""
        coordinates = np.stack([x, y, np.ones_like(x)], axis=-1).reshape(len(x), -1, 3)
        axes = np.stack([self.u, self.v, self.centres], axis=1)
        return (coordinates @ axes).reshape(len(axes), *x.shape[1:], 3)

    def rays(self, radii_mm: np.ndarray, count: int) -> np.ndarray:
        """RAS points, ``(planes, count, radii, 3)``, at the same radii in each plane or at its own."""
        ways = np.stack([self.u.T, self.v.T], axis=-1) @ directions(count)
        points = ways[..., None] * np.atleast_2d(radii_mm)[:, None]
        points += self.centres.T[..., None, None]
        return np.moveaxis(points, 0, -1)

    def sample_rays(self, volume: Volume, radii_mm: np.ndarray, count: int) -> np.ndarray:
        """The values at `rays`. Moving the planes to the scan's indices is quicker than moving the points."""
        centres = volume.kji_of(self.centres)
        planes = Planes(centres, *(volume.kji_of(self.centres + axis) - centres for axis in (self.u, self.v)))
        return _values_at(volume, planes.rays(radii_mm, count), 1)


def heading(points: np.ndarray) -> np.ndarray:
    """Where an evenly spaced curve is going at its last point."""
    return unit(points[-1] - points[max(0, len(points) - 1 - steps_in(_HEADING_OVER_MM))])


def straight_on(points: np.ndarray, length_mm: float) -> np.ndarray:
    """The points that would follow the last."""
    return points[-1] + np.outer(STEP_MM * np.arange(1, steps_in(length_mm) + 1), heading(points))


def smoothed_for(points: np.ndarray, radii_mm: np.ndarray) -> np.ndarray:
    """A centreline without the bends that are too tight for an artery of these radii."""
    sigmas_mm = (1, 2, 4)
    wanted_mm = gaussian_filter1d(1 + 0.4 * radii_mm, steps_in(_HEADING_OVER_MM), mode="nearest")
    parts = [
        np.interp(wanted_mm, sigmas_mm, is_this)[:, None] * smoothed(points, sigma_mm)
        for sigma_mm, is_this in zip(sigmas_mm, np.eye(3), strict=True)
    ]
    return np.sum(parts, axis=0)
