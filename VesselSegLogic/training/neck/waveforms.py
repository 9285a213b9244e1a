"""Flow over one heartbeat."""

import numpy as np
from numpy.random import Generator

STEPS = 240
_BEAT = np.arange(STEPS) / STEPS


def _pulse(at: float, width: float) -> np.ndarray:
    return np.exp(-0.5 * (((_BEAT - at + 0.5) % 1 - 0.5) / width) ** 2)


def arterial_pulse(rng: Generator) -> np.ndarray:
    """A systolic peak, its shoulder and a dicrotic wave, with mean 0 and range 1."""
    peak = rng.uniform(0.1, 0.22)
    wave = (
        _pulse(peak, rng.uniform(0.03, 0.05))
        + rng.uniform(0.35, 0.9) * _pulse(peak + 0.12, 0.06)
        + rng.uniform(0.2, 0.45) * _pulse(peak + 0.34, 0.11)
    )
    return (wave - wave.mean()) / np.ptp(wave)


def venous_pulse(rng: Generator) -> np.ndarray:
    """Two slow waves a beat, with mean 0 and range 1."""
    first, second = rng.uniform(0, 2 * np.pi, 2)
    wave = np.sin(2 * np.pi * _BEAT + first) + rng.uniform(0.3, 1) * np.sin(4 * np.pi * _BEAT + second)
    return wave / np.ptp(wave)


def in_frames(wave: np.ndarray, frames: int) -> np.ndarray:
    """The mean of a wave within each of `frames` equal parts of the beat."""
    integral = np.concatenate([[0], np.cumsum(wave)])
    edges = np.linspace(0, STEPS, frames + 1)
    return np.diff(np.interp(edges, np.arange(STEPS + 1), integral)) * frames / STEPS
