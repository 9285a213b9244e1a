"""A short, straight artery with a random lumen, whose sizes are known."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ...cta.lumen.curves import directions
from ...cta.lumen.steps import STEP_MM
from ..head.fields import log_uniform

PLANE_COUNT, ANGLE_COUNT = 48, 96
ALONG_MM = (np.arange(PLANE_COUNT) - (PLANE_COUNT - 1) / 2) * STEP_MM
KEPT = np.arange(4, PLANE_COUNT - 4)
"""The planes that make an example."""
ANGLES = np.arange(ANGLE_COUNT) * 2 * np.pi / ANGLE_COUNT


@dataclass(frozen=True, eq=False)
class Artery:
    """Outlines as distances, ``(planes, angles)``, from the lumen's centre. The plaque lies towards +x.

    Attributes:
        radius_mm: Of the normal lumen in each plane.
        centre_mm: The x of the lumen's centre in each plane; the normal lumen's is 0.
        lumen_mm: The lumen's outline.
        wall_mm: The outline that it would have without plaque.
        depth: How much of the narrowing there is in each plane, from 0 to 1.
        is_clotted: Whether the narrowing is a clot, which closes the lumen at once.
        fork_mm: Where the artery gives off a branch and is the thinner for it, if anywhere.
    """

    radius_mm: np.ndarray
    centre_mm: np.ndarray
    lumen_mm: np.ndarray
    wall_mm: np.ndarray
    depth: np.ndarray
    is_clotted: bool = False
    fork_mm: float | None = None

    def extents_mm(self, angles: np.ndarray) -> np.ndarray:
        """How far the lumen extends from its centre in directions, ``(planes, count)``."""
        cosines = np.cos(ANGLES - angles[..., None], dtype=np.float32)
        return np.max(self.lumen_mm[:, None].astype(np.float32) * cosines, axis=-1)

    def diameters_mm(self) -> np.ndarray:
        """The minimum, maximum and equivalent diameter in each plane."""
        widths = np.add(*np.split(self.extents_mm(ANGLES[None, ::2]), 2, axis=1))
        equivalent = 2 * np.sqrt(np.mean(self.lumen_mm**2, axis=1))
        return np.column_stack([widths.min(axis=1), widths.max(axis=1), equivalent])


def wobble(rng: np.random.Generator, scale_mm: float) -> np.ndarray:
    """Noise of about unit spread that varies over a distance along the artery."""
    steps = scale_mm / STEP_MM
    return gaussian_filter1d(rng.normal(size=PLANE_COUNT), steps, mode="wrap") * np.sqrt(3.5 * steps)


def straying_mm(rng: np.random.Generator, radius_mm: float, further_mm: np.ndarray) -> np.ndarray:
    """How far a centreline lies off the artery's middle in each plane, along two axes."""
    error_mm = log_uniform(rng, 0.03, 0.2 if rng.random() < 0.7 else 0.7) * radius_mm**0.5
    scale_mm = rng.choice([1.5, 3, 6])
    error_mm = (error_mm + gaussian_filter1d(further_mm, 2, mode="nearest")) * min(1, scale_mm / 3)
    return np.column_stack([error_mm * wobble(rng, scale_mm) for _ in range(2)])


def bump(rng: np.random.Generator, at_mm: float, length_mm: float) -> np.ndarray:
    """A rise to 1 and a fall, of some smooth shape, perhaps lopsided or with a flat top."""
    plateau_mm = log_uniform(rng, 1, 20) * (rng.random() < 0.3)
    lopsided = np.exp(rng.normal(0, 0.5) * (rng.random() < 0.3) * np.sign(ALONG_MM - at_mm))
    x = np.maximum(np.abs(ALONG_MM - at_mm) - plateau_mm / 2, 0) / (length_mm / 2) * lopsided
    shapes = (np.cos(np.pi / 2 * np.minimum(x, 1)) ** 2, np.exp(-3 * x * x), np.maximum(1 - x * x, 0))
    return shapes[rng.choice(3, p=(0.45, 0.35, 0.2))]


def random_artery(rng: np.random.Generator) -> Artery:
    """Normal, clotted, or narrowed by up to 100%: round or oval, centred or not, or cut into by a bulge."""
    radius_mm, fork_mm = _normal_radius_mm(rng), None
    if rng.random() < 0.2:
        fork_mm = rng.uniform(-9, 5)
        before = 0.5 - 0.5 * np.tanh((ALONG_MM - fork_mm) / rng.uniform(0.5, 3))
        radius_mm *= 1 + rng.uniform(0, 0.7) * before
    percent = rng.choice([0, rng.uniform(3, 86), min(rng.uniform(85, 102), 100)], p=(0.25, 0.67, 0.08))
    length_mm = log_uniform(rng, 8, 28) if rng.random() < 0.7 else log_uniform(rng, 2.5, 8)
    depth = bump(rng, rng.normal(0, 3), length_mm * max(1, radius_mm.mean() / 4))
    if rng.random() < 0.1:
        depth = np.maximum(depth, rng.random() * bump(rng, rng.uniform(-10, 10), log_uniform(rng, 3, 12)))
    if is_clotted := rng.random() < 0.11:
        half_mm = log_uniform(rng, 2, 40)
        inside_mm = half_mm - np.abs(ALONG_MM - rng.uniform(0, half_mm))
        percent, depth = 100, np.clip(1 + inside_mm / log_uniform(rng, 0.3, 3), 0, 1) ** 2
    half_mm = np.maximum(radius_mm * (1 - percent / 100 * depth), 1e-3)[:, None]
    room_mm = radius_mm[:, None] - half_mm
    form = rng.choice(["round", "oval", "cut"], p=(0.67, 0.13, 0.2))
    eccentricity = 1 if form == "cut" else rng.choice([0, 1, rng.random()], p=(0.48, 0.32, 0.2))
    centre_mm = -eccentricity * room_mm
    cos, sin = directions(ANGLE_COUNT)
    wall_mm = np.sqrt(radius_mm[:, None] ** 2 - (centre_mm * sin) ** 2) - centre_mm * cos
    if form == "cut":
        lumen_mm = _to_bulge(half_mm, rng.choice([1, 1e3]) * rng.uniform(1.5, 6) * radius_mm.mean())
    else:
        long_mm = half_mm + room_mm * (form == "oval") * rng.random() * np.minimum(1, 3 * half_mm)
        lumen_mm = 1 / np.hypot(cos / half_mm, sin / long_mm)
    unevenness = _unevenness(rng, room_mm / radius_mm[:, None])
    lumen_mm = np.minimum(lumen_mm, wall_mm) * unevenness
    return Artery(radius_mm, centre_mm[:, 0], lumen_mm, wall_mm * unevenness, depth, is_clotted, fork_mm)


def _normal_radius_mm(rng: np.random.Generator) -> np.ndarray:
    ranges_mm = ((0.45, 1.4), (1.4, 4), (4, 12))
    radius_mm = np.full(PLANE_COUNT, log_uniform(rng, *ranges_mm[rng.choice(3, p=(0.16, 0.7, 0.14))]))
    if rng.random() < 0.5:
        radius_mm *= np.exp(rng.uniform(0, 0.06) * wobble(rng, 4) + rng.normal(0, 0.006) * ALONG_MM)
    if rng.random() < 0.2:
        radius_mm *= 1 + rng.uniform(0, 0.6) * bump(rng, rng.normal(0, 6), rng.uniform(12, 30))
    return radius_mm


def _to_bulge(gap_mm: np.ndarray, radius_mm: float) -> np.ndarray:
    """The distance to a round plaque whose nearest point is `gap_mm` away along +x."""
    cos, sin = directions(ANGLE_COUNT)
    squared = radius_mm**2 - ((radius_mm + gap_mm) * sin) ** 2
    distance_mm = (radius_mm + gap_mm) * cos - np.sqrt(np.abs(squared))
    return np.where((squared > 0) & (cos > 0), distance_mm, np.inf)


def _unevenness(rng: np.random.Generator, narrowing: np.ndarray) -> np.ndarray:
    """A factor on the outlines: a slightly oval artery, and lobes where it is diseased."""
    oval = rng.normal(0, 0.05) * (rng.random() < 0.4) * np.cos(2 * ANGLES + rng.uniform(0, 7))
    lobes = sum(
        np.cos(order * ANGLES + rng.uniform(0, 7)) * wobble(rng, 3)[:, None] / order for order in (2, 3, 4)
    )
    return np.exp(oval + lobes * rng.uniform(0, 0.25) * (rng.random() < 0.18) * np.minimum(2 * narrowing, 1))
