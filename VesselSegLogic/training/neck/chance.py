"""Random numbers and images. All come from one NumPy generator, so a seed means the same on any device."""

import math

import numpy as np
import torch
from numpy.random import Generator
from torch.nn import functional


def around(rng: Generator, mean: float, deviation: float) -> float:
    """A normal value, at most two and a half deviations from the mean."""
    return mean + deviation * min(max(rng.standard_normal(), -2.5), 2.5)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """A value whose logarithm is uniform."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def white_noise(rng: Generator, *shape: int) -> torch.Tensor:
    """Independent standard normal values."""
    return torch.as_tensor(rng.standard_normal(shape, dtype=np.float32))


def smooth_noise(rng: Generator, shape: tuple[int, ...], grain_pixels: float) -> torch.Tensor:
    """An image of about unit deviation whose features are `grain_pixels` across."""
    coarse = white_noise(rng, 1, 1, *(int(size / grain_pixels) + 2 for size in shape))
    return functional.interpolate(coarse, size=tuple(shape), mode="bicubic", align_corners=True)[0, 0]
