"""Motion and streaks, which depend on the slice and not on the artery. Coordinates are the scanner's."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ..head.fields import log_uniform

_HEIGHTS_MM = np.linspace(-25, 25, 201)
_SHADOW_CHANCE = 0.4


@dataclass(frozen=True, eq=False)
class Motion:
    """Each slice is a blend of the patient in some positions.

    Attributes:
        shifts_mm: ``(positions, heights, 3)``.
        weights: ``(positions, heights)``.
    """

    shifts_mm: np.ndarray
    weights: np.ndarray

    def at(self, z_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The shifts and the weights in some slices."""
        rows = np.searchsorted(_HEIGHTS_MM[:-1], z_mm)
        return self.shifts_mm[:, rows], self.weights[:, rows]


STILL = Motion(np.zeros((1, len(_HEIGHTS_MM), 3)), np.ones((1, len(_HEIGHTS_MM))))


def random_motion(rng: Generator) -> Motion:
    """A step between slabs, a double image, a smear, or a swerve as in a swallow."""
    turn, z = rng.uniform(0, 7), _HEIGHTS_MM - rng.normal(0, 4)
    shift_mm = log_uniform(rng, 1, 5.5) * np.array([np.cos(turn), np.sin(turn), rng.normal(0, 0.15)])
    edge_mm = log_uniform(rng, 0.05, 1.5)
    within = 0.5 + 0.5 * np.tanh((log_uniform(rng, 1.5, 12) - np.abs(z)) / edge_mm)
    kind = rng.choice(["step", "double", "smear", "swerve"], p=(0.35, 0.35, 0.15, 0.15))
    if kind in ("step", "double"):
        second = (
            0.5 + 0.5 * np.tanh(z / edge_mm)
            if kind == "step"
            else within * rng.choice([0.5, rng.uniform(0.25, 1)])
        )
        places, weights = np.outer((-0.5, 0.5), np.ones_like(z)), np.array([1 - second, second])
    else:
        swerve = np.sin(z * rng.uniform(0.3, 1.2) + turn) * (kind == "swerve")
        spread = np.array([-0.4, 0, 0.4])[:, None] * (1 if kind == "smear" else rng.random())
        places, weights = (0.5 * swerve + spread) * within, np.full((3, len(z)), 1 / 3)
    return Motion(places[..., None] * shift_mm, weights)


@dataclass(frozen=True, eq=False)
class Streaks:
    """Parallel bands across the slices: `hu` for each height and each distance along `across`."""

    across: np.ndarray
    hu: np.ndarray

    def at(self, x_mm: np.ndarray, y_mm: np.ndarray, z_mm: np.ndarray) -> np.ndarray:
        """What they add to the scan."""
        places = z_mm, self.across[0] * x_mm + self.across[1] * y_mm
        rows, columns = (np.clip(np.rint(4 * (place + 25)).astype(int), 0, 200) for place in places)
        return self.hu[rows, columns]


def random_streaks(rng: Generator, enhancement_hu: float) -> Streaks:
    """Of metal, of dense contrast in a vein, or of the shoulders; from barely visible to blinding."""
    turn, hu = rng.uniform(0, 7), np.zeros((len(_HEIGHTS_MM),) * 2, np.float32)
    if rng.random() < _SHADOW_CHANCE:  # Beside a dense vein, a whole artery is dimmer, and no narrower.
        z, aside = ((_HEIGHTS_MM - rng.normal(0, 6)) / log_uniform(rng, 3, 16) for _ in range(2))
        hu -= enhancement_hu * rng.uniform(0.2, 0.8) * np.exp(-(z[:, None] ** 4 + aside**2) / 2)
        enhancement_hu /= 5
    middle_mm, half_mm = rng.normal(0, 4), log_uniform(rng, 1, 12)
    strength_hu = enhancement_hu * log_uniform(rng, 0.08, 2.2)
    for _ in range(rng.integers(1, 4)):
        z = _HEIGHTS_MM - middle_mm - rng.normal(0, half_mm / 3)
        slices = 0.5 + 0.5 * np.tanh((half_mm * rng.uniform(0.5, 1) - np.abs(z)) / log_uniform(rng, 0.1, 2))
        band = np.exp(-0.5 * ((_HEIGHTS_MM - rng.normal(0, 2)) / log_uniform(rng, 0.5, 4)) ** 2)
        ripple = np.sin(_HEIGHTS_MM * 2 * np.pi / log_uniform(rng, 1.5, 12) + rng.uniform(0, 7))
        pattern = band * rng.choice([-1, -1, 1]) * rng.uniform(0.5, 1) + ripple * rng.uniform(0, 0.4)
        hu += np.outer(slices, strength_hu * pattern)
    return Streaks(np.array([np.cos(turn), np.sin(turn)]), hu)
