"""Evidence that the network lacks: how bright blood is in the rest of the scan, and its finest detail."""

from itertools import product

import numpy as np
from scipy.special import expit

from ..volume import Volume
from .network_input import SOFT_TISSUE_HU
from .noise import estimate_noise_hu
from .predict import Prediction

_MOST_GAIN = 2.8
_CALCIUM_OVER_LUMEN = 1.2
_CALCIUM_NOISE_SIGMAS = 3
# Weights against enhancement as a share of the arteries': a voxel's own, or that of its brightest neighbour.
_OWN = ((0.35, 0.8, 1.2, 1.5), (0, 1, 1, 0))
_BRIGHTEST = ((0.6, 0.95, 1.2, 1.5), (0.4, 1, 1, 0.1))
_RIM_OF_BONE = ((1.2, 1.5), (0, 0.5))
_BONE = ((1.0, 1.15, 1.5), (-1, 0, 2))


def calcium_from_hu(volume: Volume, found: Prediction, names: np.ndarray) -> float:
    """The value above which a voxel in or beside this scan's arteries is too bright to be blood."""
    brightest_blood = np.percentile(found.scan.array[(names > 0) & (found.artery > 0)], 97)
    return float(_CALCIUM_OVER_LUMEN * brightest_blood + _CALCIUM_NOISE_SIGMAS * estimate_noise_hu(volume))


def _brightest_near(volume: Volume, ras: np.ndarray, step_mm: float) -> np.ndarray:
    """The greatest of the 27 values on a small lattice around each point."""
    kji = volume.kji_of(ras).T + 0.5
    steps = volume.kji_of(list(product((-step_mm, 0, step_mm), repeat=3))) - volume.kji_of((0, 0, 0))
    last = np.array(volume.array.shape)[:, None] - 1
    brightest = np.full(len(ras), -np.inf)
    for step in steps:
        np.maximum(
            brightest, volume.array[tuple(np.clip(kji + step[:, None], 0, last).astype(int))], out=brightest
        )
    return brightest


def favour_lumen_brightness(volume: Volume, found: Prediction, lumen_hu: float, calcium_hu: float) -> None:
    """Raise, in place, the artery logit of doubtful voxels that are just as bright as the arteries.

    A dimmer vessel is likely a vein. A voxel beside something brighter is likely the rim of a bone, even if
    that is a speck which only the scan's own voxels show. What is brighter itself counts more as bone, and
    the rest less, so that a doubtful vessel stays in the angiogram.
    """
    at = np.unravel_index(np.flatnonzero(found.name), found.name.shape)
    ras, step_mm = found.scan.ras_of(np.transpose(at)), float(found.scan.spacing_mm[0])
    own, brightest = (
        (hu - SOFT_TISSUE_HU) / (lumen_hu - SOFT_TISSUE_HU)
        for hu in (found.scan.array[at], _brightest_near(found.scan, ras, step_mm))
    )
    brightest[_brightest_near(volume, ras, 0.8 * step_mm) > calcium_hu] = np.inf
    weight = np.interp(own, *_OWN) * np.interp(brightest, *_BRIGHTEST) * expit(1 - found.bone[at])
    found.artery[at] += _MOST_GAIN * (weight - np.interp(brightest, *_RIM_OF_BONE))
    found.bone[at] += _MOST_GAIN * np.interp(own, *_BONE)
