"""Evidence that the network lacks: how bright arterial blood is in the rest of the scan."""

import numpy as np
from scipy.special import expit

from ..volume import Volume
from .network_input import SOFT_TISSUE_HU
from .noise import estimate_noise_hu
from .predict import Prediction

_MOST_GAIN = 2.8
_CALCIUM_OVER_LUMEN = 1.2
_CALCIUM_NOISE_SIGMAS = 3
# Weights against enhancement as a share of the arteries': a voxel's own, and that of its brightest neighbour.
_OWN = ((0.35, 0.8, 1.2, 1.5), (0, 1, 1, 0))
_BRIGHTEST = ((0.6, 0.95, 1.2, 1.5), (0.4, 1, 1, 0.1))
_TOO_BRIGHT = ((1.15, 1.5), (0, 2))


def favour_lumen_brightness(found: Prediction, lumen_hu: float) -> None:
    """Raise, in place, the artery logit of doubtful voxels that are just as bright as the arteries.

    A dimmer vessel is likely a vein, and a voxel beside something brighter is likely the rim of a bone.
    What is brighter than the arteries counts more as bone.
    """
    hu = found.scan.array
    at = np.unravel_index(np.flatnonzero(found.name), hu.shape)
    own = brightest = hu[at]
    for step in np.ndindex(3, 3, 3):
        beside = np.ravel_multi_index(
            [index + by - 1 for index, by in zip(at, step, strict=True)], hu.shape, mode="clip"
        )
        brightest = np.maximum(brightest, hu.take(beside))
    own, brightest = ((values - SOFT_TISSUE_HU) / (lumen_hu - SOFT_TISSUE_HU) for values in (own, brightest))
    weight = np.interp(own, *_OWN) * np.interp(brightest, *_BRIGHTEST) * expit(1 - found.bone[at])
    found.artery[at] += _MOST_GAIN * weight
    found.bone[at] += _MOST_GAIN * np.interp(own, *_TOO_BRIGHT)


def calcium_from_hu(volume: Volume, found: Prediction, names: np.ndarray) -> float:
    """The value above which a voxel in or beside this scan's arteries is too bright to be blood."""
    brightest_blood = np.percentile(found.scan.array[(names > 0) & (found.artery > 0)], 97)
    return float(_CALCIUM_OVER_LUMEN * brightest_blood + _CALCIUM_NOISE_SIGMAS * estimate_noise_hu(volume))
