"""Following an artery's centreline step by step, which holds on where it is thin or unevenly bright."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..core.hounsfield import SOFT_TISSUE_HU, half_maximum_hu
from ..core.volume import Volume
from .lumen.result import axes_along
from .sampler import Sampler

DIMMEST_LUMEN_HU = 100.0
STEP_MM = 0.5

_CALCIUM, _FADED = 1.6, 0.4  # Of the enhancement at the start.
_RAY_STEP_MM = 0.2
_THINNEST_MM, _WIDEST_MM = 0.6, 8.0  # Radii.
_PARENT_RADIUS = 1.8  # Of the radius at the start. A wider lumen is the artery that this one arises from.
_LOST_AFTER_MM, _LONGEST_MM = 3.0, 350.0
_SHARPEST_TURN, _SAME_BRANCH = np.cos(np.radians([55, 30]))
_RAYS = np.exp(2j * np.pi * np.arange(16) / 16).view(float).reshape(-1, 2)

Voxel = tuple[int, ...]


@cache
def _directions(count: int = 300) -> np.ndarray:
    """Unit vectors spread evenly over the sphere."""
    heights, turns = np.linspace(-1, 1, count), np.arange(count) * np.pi * (3 - np.sqrt(5))
    widths = np.sqrt(1 - heights**2)
    return np.column_stack([widths * np.cos(turns), widths * np.sin(turns), heights])


def lumen_hu_at(volume: Volume, point: np.ndarray) -> float:
    """The value of the lumen that a click means, which lies near its middle and seldom on it."""
    return float(np.percentile(Sampler(volume).at(point + _THINNEST_MM * _directions(), outside_hu=None), 75))


@dataclass(frozen=True)
class Follower:
    """Finds a lumen of about `lumen_hu`, whose edge is its half maximum or else calcium or bone."""

    volume: Volume
    lumen_hu: float

    def centreline(
        self,
        point: np.ndarray,
        *,
        ends_at: Callable[[Voxel], bool],
        is_barred: Callable[[Voxel], bool],
        largest_jump_hu: float = np.inf,
    ) -> np.ndarray:
        """RAS points STEP_MM apart, both ways from one in the lumen, until that fades, loops or widens.

        Args:
            ends_at: Says where the way is at its goal.
            is_barred: Says where there is no artery. A few millimetres of that are crossed.
            largest_jump_hu: The way ends where the lumen's value changes by more within two steps.
        """
        directions = _directions()
        chords_mm = sum(self._reach_mm(point, sign * directions, 3 * _WIDEST_MM) for sign in (1, -1))
        heading = np.linalg.eigh((directions.T * np.power(chords_mm, 4)) @ directions)[1][:, -1]
        radius_mm = float(np.clip(np.median(chords_mm) / 2, _THINNEST_MM, _WIDEST_MM))
        halves = []
        for sign in (1, -1):
            half, values_hu, good, doubt_mm = [point], [], 1, 0.0
            for at, is_lumen in self._steps(point, sign * heading, radius_mm):
                voxel = tuple(np.rint(self.volume.kji_of(at)).astype(int).tolist())
                earlier = np.array(half[: -round(4 * radius_mm / STEP_MM) - 4]).reshape(-1, 3)
                is_inside = all(
                    0 <= index < size for index, size in zip(voxel, self.volume.array.shape, strict=True)
                )
                if not is_inside or (np.linalg.norm(earlier - at, axis=1) < 2 * radius_mm).any():
                    break
                values_hu.append(float(self._hu(at)))
                if len(values_hu) > 4 and abs(values_hu[-1] - values_hu[-3]) > largest_jump_hu:
                    good = min(good, len(half) - 2)
                    break
                half.append(at)
                # Doubt fades more slowly than it grows, so a way that is good only in patches is given up.
                doubt_mm = max(doubt_mm + STEP_MM * (-0.25 if is_lumen and not is_barred(voxel) else 1), 0)
                good = len(half) if not doubt_mm or ends_at(voxel) else good
                if ends_at(voxel) or doubt_mm > _LOST_AFTER_MM:
                    break
            halves.append(half[:good])
        return np.array([*halves[1][::-1], *halves[0][1:]])

    def tube(self, path: np.ndarray) -> list[np.ndarray]:
        """For each point of a path, the flat indices of the lumen around it and of its own voxel."""
        volume, rays = self.volume, _RAYS @ axes_along(path)
        radii_mm = [np.median(self._reach_mm(*pair, _WIDEST_MM)) for pair in zip(path, rays, strict=True)]
        voxels = []
        for at, point in enumerate(path):
            # Where the artery passes a vein or a fork, its neighbours' radius holds.
            limit_mm = 1.25 * np.median(radii_mm[max(at - 20, 0) : at + 21])
            reach = np.ceil(limit_mm / volume.spacing_mm).astype(int)
            offsets = np.indices(2 * reach + 1).reshape(3, -1).T - reach
            kji = (np.rint(volume.kji_of(point)).astype(int) + offsets).clip(
                0, np.subtract(volume.array.shape, 1)
            )
            is_lumen = (
                self._share(volume.array[tuple(kji.T)]) >= max(float(self._enhancement(point)), _FADED) / 2
            )
            is_lumen &= np.linalg.norm(volume.ras_of(kji) - point, axis=1) <= limit_mm
            voxels.append(
                np.ravel_multi_index(tuple(kji[is_lumen | ~offsets.any(axis=1)].T), volume.array.shape)
            )
        return voxels

    def _hu(self, ras: np.ndarray) -> np.ndarray:
        """An artery goes on beyond the scan's edge, so that the way does not turn round there."""
        return Sampler(self.volume).at(ras, outside_hu=None)

    def _share(self, hu: np.ndarray) -> np.ndarray:
        """1 in the lumen, and 0 in soft tissue and in calcium."""
        share = (hu - SOFT_TISSUE_HU) / (self.lumen_hu - SOFT_TISSUE_HU)
        return np.where(share <= _CALCIUM, share.clip(0, 1), 0)

    def _enhancement(self, ras: np.ndarray) -> np.ndarray:
        return self._share(self._hu(ras))

    def _reach_mm(self, point: np.ndarray, directions: np.ndarray, longest_mm: float) -> np.ndarray:
        """How far it is to the edge in each direction."""
        shares = self._enhancement(
            point + directions[:, None] * np.arange(0, longest_mm, _RAY_STEP_MM)[:, None]
        )
        return _RAY_STEP_MM * np.cumprod(shares >= max(shares[0, 0], _FADED) / 2, axis=1).sum(axis=1)

    def _ahead(self, point: np.ndarray, heading: np.ndarray, distance_mm: float) -> np.ndarray:
        """The direction in which the lumen goes on; at a fork, the straighter one."""
        options = _directions()[_directions() @ heading > _SHARPEST_TURN]
        probes = point + options[:, None] * np.linspace(0.25, 1, 6)[:, None] * distance_mm
        scores = self._enhancement(probes).mean(axis=1) + 0.2 * options @ heading
        direction = (np.exp(20 * scores) * (options @ options[scores.argmax()] > _SAME_BRANCH)) @ options
        return direction / np.linalg.norm(direction)

    def _steps(
        self, point: np.ndarray, heading: np.ndarray, radius_mm: float
    ) -> Iterator[tuple[np.ndarray, bool]]:
        """Each next point of the centreline, and whether it lies in a tube like the first."""
        widest_mm = _PARENT_RADIUS * radius_mm + _RAY_STEP_MM
        for _ in range(round(_LONGEST_MM / STEP_MM)):
            sight_mm = 2 * radius_mm + 1.5
            heading = heading + self._ahead(point, heading, sight_mm) * min(1, 1 / radius_mm)
            heading /= np.linalg.norm(heading)
            point = point + STEP_MM * heading
            rays = _RAYS @ axes_along(np.array([point, point + heading]))[0]
            reach_mm = self._reach_mm(point, rays, sight_mm)
            here_mm = float(np.median(reach_mm))
            # The blurred edge of bone is as bright as a lumen, but is dark on one side only.
            beyond_hu = self._hu(point + (reach_mm + STEP_MM)[:, None] * rays)
            is_free = bool((beyond_hu < half_maximum_hu(self.lumen_hu)).reshape(2, -1).all(axis=0).any())
            point = point + (np.minimum(reach_mm, 1.5 * here_mm)[:, None] * rays).mean(axis=0)
            radius_mm += 0.1 * (max(here_mm, _THINNEST_MM) - radius_mm)
            yield point, here_mm <= widest_mm and is_free and bool(self._enhancement(point) > _FADED)
