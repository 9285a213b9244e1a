"""Keeping small aneurysms in the angiogram where the network takes them for the bone that they lie on."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import map_coordinates

from ...core.arteries import ARTERIES, BA, LICA, RICA, RMCA
from ...core.hounsfield import SOFT_TISSUE_HU
from ...core.morphology import NEIGHBOURHOOD, Region, connected_components
from ...core.volume import Volume
from ..noise import estimate_noise_hu
from .prediction import Prediction

_PARENTS = [a.label - 1 for a in ARTERIES if a in (RICA, LICA, BA) or a.label >= RMCA.label]
_PARENT_VOTE = 0.2
_REACH_MM = 7
_LARGEST_CORE_MM3 = 60
# Shares of the arteries' enhancement: the range of blood, and the least and the mean around a core.
_DIMMEST, _BRIGHTEST = 0.45, 1.3
_LEAST_AROUND, _MEAN_AROUND = 0.3, 0.66
_WITHIN_VOXEL, _NOISE_SIGMAS = 0.35, 1.5
_KEPT_LOGIT = -6.0
_IS_FACE = np.abs(NEIGHBOURHOOD).sum(axis=1) == 1


def _without_plates(found: Prediction, volume: Volume, voxels: np.ndarray, brightest_hu: float) -> np.ndarray:
    """A thin plate of bone may average to the brightness of blood, but not in the scan's own voxels."""
    kji = np.column_stack(np.unravel_index(voxels, found.bone.shape))
    within = found.scan.ras_of(kji[:, None] + _WITHIN_VOXEL * NEIGHBOURHOOD)
    hu = map_coordinates(volume.array, np.moveaxis(volume.kji_of(within), -1, 0), np.float32, 1, "nearest")
    return voxels[(hu < brightest_hu).all(axis=1)]


def keep_aneurysms(found: Prediction, volume: Volume) -> Prediction:
    """Count as no bone each small blob that is as bright as blood and joins a cerebral artery.

    The blurred rim of a bone is as bright, but too thin to have a core. Marrow has one, but a large one.
    """
    shape, slack_hu = found.bone.shape, _NOISE_SIGMAS * estimate_noise_hu(volume)
    brightest_hu = SOFT_TISSUE_HU + _BRIGHTEST * (found.lumen_hu - SOFT_TISSUE_HU) + slack_hu
    parents, is_met = found.lumen, found.artery_logits.ravel() > 0
    parents = parents.part(parents.names[:, _PARENTS].sum(axis=1) > _PARENT_VOTE)
    lumen = Region(np.ravel_multi_index(tuple(parents.kji.T), shape), shape)
    steps = NEIGHBOURHOOD @ lumen.strides

    def around(voxels: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        return (voxels[:, None] + offsets).clip(0, is_met.size - 1)

    def blood_like(voxels: np.ndarray) -> np.ndarray:
        shares = found.enhancement(found.scan.array.take(voxels))
        return np.unique(voxels[(shares > _DIMMEST) & (shares < _BRIGHTEST)])

    fronts = [lumen.voxels]
    for _ in range(round(_REACH_MM / found.scan.spacing_mm[0])):
        beside = around(fronts[-1], steps[_IS_FACE])
        fronts.append(blood_like(beside[~is_met[beside]]))
        is_met[fronts[-1]] = True
    joined = np.sort(np.concatenate(fronts[1:]))
    shares = found.enhancement(found.scan.array.take(around(joined, steps[_IS_FACE])))
    is_core = ((shares > _LEAST_AROUND) & (shares < _BRIGHTEST)).all(axis=1) & (
        shares.mean(axis=1) > _MEAN_AROUND
    )
    cores = joined[is_core & (found.bone.take(joined) > _KEPT_LOGIT / 2)]
    pieces = connected_components(Region(cores, shape))
    is_small = np.bincount(pieces) * found.scan.voxel_volume_mm3 <= _LARGEST_CORE_MM3
    cores = _without_plates(found, volume, cores[is_small[pieces]], brightest_hu)
    bone = found.bone.copy()
    bone.put(_without_plates(found, volume, blood_like(around(cores, steps)), brightest_hu), _KEPT_LOGIT)
    return replace(found, bone=bone)
