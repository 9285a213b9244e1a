"""Scanning a finely drawn picture, and the examples that the section reader meets in that scan."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy import fft
from scipy.ndimage import gaussian_filter1d, map_coordinates, maximum_filter1d
from scipy.spatial.transform import Rotation
from torch import Tensor

from ...core.volume import Volume
from ...cta.lumen.curves import TISSUE_HU, Planes, unit
from ...cta.lumen.rays import RAY_COUNT, Rays, Scanner
from ..head.fields import log_uniform
from .artefacts import STILL, Motion, Streaks, random_motion, random_streaks
from .tissues import random_field

SECTOR_ANGLES = (np.arange(RAY_COUNT) + 0.5) * 2 * np.pi / RAY_COUNT
SCANNED_SHARE = 0.45
"""Of the picture's size, to each side of its middle. The blur wraps around its ends."""

_CLOSED_BELOW_MM = 0.06
_MOVED_FROM_MM = 0.9
_STREAKED_FROM = 0.3  # Of the enhancement.


class Example(NamedTuple):
    """The rays of an artery and the truth of each section; for a batch, each part has one more axis first.

    Attributes:
        scanner: The fields of the true Scanner, and then the blur that would be guessed.
        sectors: The extent, the calcium and the soft plaque at SECTOR_ANGLES. NaN is unknown.
    """

    hu: Tensor
    reach_mm: Tensor
    slant: Tensor
    tilt: Tensor
    enhancement_hu: Tensor
    scanner: Tensor
    diameters_mm: Tensor
    states: Tensor
    sectors: Tensor


@dataclass(frozen=True, eq=False)
class Acquisition:
    """Sizes are along the scan's x, y and z, and `turn` takes the picture's axes to those."""

    spacing_mm: np.ndarray
    blur_mm: np.ndarray
    sharpening: float
    noise_hu: float
    turn: np.ndarray
    motion: Motion
    streaks: Streaks | None

    @classmethod
    def random(
        cls, rng: np.random.Generator, radius_mm: float, lumen_hu: float, drawn_mm: float = 0
    ) -> "Acquisition":
        """For a picture with an artery of that radius. It is no finer than voxels of `drawn_mm` allow."""
        pixel_mm = log_uniform(rng, 0.3, 0.65) if rng.random() < 0.7 else min(rng.uniform(0.65, 1.2), 1)
        pixel_mm = max(pixel_mm, radius_mm / 12, 0.75 * drawn_mm)
        is_thick = rng.random() < (0.45 if radius_mm > 3.5 else 0.2)
        slice_mm = max(pixel_mm, log_uniform(rng, 1, 3.1) if is_thick else rng.uniform(0.3, 1))
        spacing_mm = np.array([pixel_mm, pixel_mm, slice_mm])
        kernel_mm = max(rng.uniform(0.2, 0.65), radius_mm / 14, drawn_mm / 2)
        profile_mm = kernel_mm if rng.random() < 0.6 else slice_mm * rng.uniform(0.2, 0.6)
        profile_mm = max(profile_mm, 0.25, drawn_mm / 2)
        tilt = rng.uniform(0, 0.8) if rng.random() < 0.65 else np.arccos(rng.random())
        enhancement_hu = lumen_hu - TISSUE_HU
        return cls(
            spacing_mm,
            np.hypot([kernel_mm, kernel_mm, profile_mm], spacing_mm * (rng.random() < 0.8) / 12**0.5),
            rng.uniform(0, 1) * (rng.random() < 0.2),
            min(log_uniform(rng, 5, 70) if rng.random() < 0.93 else 1, enhancement_hu / 4),
            Rotation.from_euler("zxz", [rng.uniform(0, 7), tilt, rng.uniform(0, 7)]).as_matrix(),
            random_motion(rng) if rng.random() < 0.15 else STILL,
            random_streaks(rng, enhancement_hu) if rng.random() < 0.27 else None,
        )

    def scanner(self) -> Scanner:
        """What a perfect calibration would find."""
        pixel_mm, _, slice_mm = self.spacing_mm
        variance = (
            self.blur_mm[0] ** 2 * (1 - 1.3 * self.sharpening / (1 + self.sharpening)) + pixel_mm**2 / 6
        )
        return Scanner(self.noise_hu, variance**0.5, pixel_mm, slice_mm, True)

    def _blurred(self, hu: np.ndarray, steps_mm: np.ndarray, drawing_mm2: np.ndarray) -> np.ndarray:
        """The scanner's blur, less the variance that drawing on the fine grid and reading from it add."""
        x, y, z = (
            (2 * np.pi * frequencies(count, step)).astype(np.float32).reshape(shape)
            for frequencies, count, step, shape in zip(
                (fft.rfftfreq, fft.fftfreq, fft.fftfreq),
                hu.shape[::-1],
                steps_mm,
                (-1, (-1, 1), (-1, 1, 1)),
                strict=True,
            )
        )
        a, b, c = self.turn[2].tolist()
        within_mm, _, across_mm = self.blur_mm.tolist()
        across = (a * x + b * y + c * z) ** 2
        within = (x * x + y * y + z * z - across) * within_mm**2
        from_grid = sum(axis**2 * mm2 for axis, mm2 in zip((x, y, z), drawing_mm2.tolist(), strict=True))
        gain = np.exp(np.clip((from_grid - within - across * across_mm**2) / 2, -20, 0))
        return fft.irfftn(fft.rfftn(hu) * (gain * (1 + self.sharpening * within)), hu.shape)

    def _noise(self, rng: np.random.Generator, k: np.ndarray, j: np.ndarray, i: np.ndarray) -> np.ndarray:
        """Grain; and at times the lines that shoulders draw, and the shading beside dense contrast."""
        grain = rng.choice([0, 0.55, 0.7, 1])
        noise = random_field(rng, (len(k), len(j), len(i)), (grain * rng.integers(2), grain, grain)).copy()
        for width, chance in ((1.0, 0.2), (6.0, 0.2)):
            if rng.random() < chance:
                turn = rng.uniform(0, 7)
                aside = (np.cos(turn) * i + np.sin(turn) * j[:, None]) / self.spacing_mm[0]
                aside = np.rint(aside - aside.min()).astype(int).clip(max=150)
                lines = random_field(rng, (len(k), 1, 151), (width / 2, width, width))[:, 0]
                noise += rng.uniform(0.3, 1.2) * lines[:, aside]
        return noise * self.noise_hu

    def scan(
        self, rng: np.random.Generator, hu: np.ndarray, steps_mm: np.ndarray, drawing_mm2: np.ndarray
    ) -> Volume:
        """That of a picture whose middle is the origin."""
        shape = np.array(hu.shape[::-1])
        half_mm = np.abs(self.turn) @ (shape * steps_mm * SCANNED_SHARE)
        ijk_to_ras = np.diag([*self.spacing_mm, 1])
        ijk_to_ras[:3, 3] = -half_mm - rng.random(3) * self.spacing_mm
        i, j, k = (
            np.arange(low, high + step, step, dtype=np.float32)
            for low, high, step in zip(ijk_to_ras[:3, 3], half_mm, self.spacing_mm, strict=True)
        )
        to_fine = self.turn / steps_mm
        x, y, z = (a * i + b * j[:, None] + c * k[:, None, None] for a, b, c in to_fine.T.tolist())
        limits = (shape / 2 + self.spacing_mm[2] / 2 / steps_mm).tolist()
        is_near = (np.abs(x) < limits[0]) & (np.abs(y) < limits[1]) & (np.abs(z) < limits[2])
        indices = np.array([z[is_near], y[is_near], x[is_near]]) + (shape[::-1, None] - 1) / 2
        values = self._noise(rng, k, j, i)
        blurred, slices = self._blurred(hu, steps_mm, drawing_mm2), is_near.nonzero()[0]
        for shifts_mm, weights in zip(*self.motion.at(k), strict=True):
            moved = indices - (shifts_mm @ to_fine).T[::-1, slices]
            values[is_near] += weights[slices] * map_coordinates(blurred, moved, order=1, mode="nearest")
        if self.streaks:
            values += self.streaks.at(i, j[:, None], k[:, None, None])
        return Volume(values.clip(-1024, 3071), ijk_to_ras)

    def _followed(self, rng: np.random.Generator, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How a mask's middle follows the motion, and which planes that has moved across the artery."""
        whole_mm, weights = self.motion.at(points[:, 2])
        along = unit(gaussian_filter1d(points, 3, axis=0, order=1, mode="nearest"))
        shifts_mm = whole_mm - along * np.sum(whole_mm * along, axis=-1, keepdims=True)
        mean_mm = np.sum(shifts_mm * weights[..., None], axis=0)
        spread_mm = 2 * np.sqrt(np.sum(weights * np.sum((shifts_mm - mean_mm) ** 2, axis=-1), axis=0))
        jumps_mm = np.gradient(np.sum(whole_mm * weights[..., None], axis=0), axis=0)
        jump_mm = 4 * np.linalg.norm(np.cross(jumps_mm, along), axis=1)
        is_moved = maximum_filter1d(np.maximum(spread_mm, jump_mm) > _MOVED_FROM_MM, 5)
        if rng.random() < 0.3:
            chosen = np.argmax(weights + 0.01 * rng.random((len(weights), 1)), axis=0)
            mean_mm = shifts_mm[chosen, range(len(points))]
        return points + gaussian_filter1d(mean_mm, rng.uniform(2, 5), axis=0, mode="nearest"), is_moved

    def example(
        self, rng: np.random.Generator, volume: Volume, stretch: "Stretch", kept: np.ndarray
    ) -> Example:
        """Some sections of a stretch in this scan, in float16."""
        points, is_moved = self._followed(rng, stretch.points @ self.turn.T)
        planes, is_streaked = Planes.across(points, volume).untwisted(), np.zeros(len(points), bool)
        if self.streaks:
            places = planes.rays(stretch.radius_mm[:, None] * (0.3, 1), 16)
            added_hu = np.abs(self.streaks.at(*np.moveaxis(places, -1, 0))).max(axis=(1, 2))
            is_streaked = maximum_filter1d(added_hu > _STREAKED_FROM * stretch.enhancement_hu, 3)
        is_closed = stretch.diameters_mm[:, 2] < _CLOSED_BELOW_MM
        states = np.select([is_closed, stretch.is_stented, is_streaked, is_moved], [1, 4, 3, 2])
        sectors = stretch.sectors(Planes(stretch.points, planes.u @ self.turn, planes.v @ self.turn))
        truths = (
            np.full(len(kept), stretch.enhancement_hu),
            np.array([*astuple(self.scanner()), Scanner.guessed(volume, 0).blur_mm]),
            *(truth[kept] for truth in (stretch.diameters_mm, states, sectors)),
        )
        rays = Rays.through(volume, planes[kept], stretch.reach_mm[kept])
        return Example(*(part.half() for part in (*(ray[0] for ray in rays), *map(torch.from_numpy, truths))))

    def reach_mm(self, rng: np.random.Generator, radius_mm: np.ndarray) -> np.ndarray:
        """That of the rays, from a mask's radius and a blur that may both be wrong."""
        error = rng.uniform(0.9, 1.1) if rng.random() < 0.65 else rng.uniform(0.7, 1.7)
        drift = np.exp(rng.normal(0, 0.05) * np.linspace(-1, 1, len(radius_mm)))
        scanner = self.scanner()
        radius_mm = gaussian_filter1d(radius_mm, 6, mode="nearest") * error * drift
        return scanner.reach_mm(radius_mm) + rng.normal(0, 0.2) * scanner.blur_mm


@dataclass(frozen=True, eq=False)
class Stretch:
    """An imperfect centreline in a picture, and the truth at each of its points.

    Attributes:
        radius_mm: That of the normal artery.
        sectors: Gives those of an Example, for planes in the picture.
    """

    points: np.ndarray
    radius_mm: np.ndarray
    reach_mm: np.ndarray
    diameters_mm: np.ndarray
    is_stented: np.ndarray
    enhancement_hu: float
    sectors: Callable[[Planes], np.ndarray]


def random_lumen_hu(rng: np.random.Generator) -> float:
    """Mostly that of a well-timed bolus."""
    return rng.uniform(250, 550) if rng.random() < 0.7 else log_uniform(rng, 120, 800)
