"""Carrying the networks' answers back to the scan's own voxels."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ...core.arteries import BONE, CALCIUM
from ...core.compiled import compiled, thread_count
from ...core.hounsfield import AIR_HU
from ...core.volume import Volume
from .network_input import BRIGHT_HU
from .prediction import OUTSIDE, Prediction

REMOVED_HU = 0
"""What the angiogram has in place of bone. All that lies outside the patient becomes air."""

_CALCIUM_OVER_LUMEN, _CALCIUM_NOISE_SIGMAS = 1.2, 3
_RIM_VOXELS = 1.8
_CLOT = 100
"""Added to an artery's label among the tissues."""


@dataclass(frozen=True)
class Outlined:
    """Arrays on the scan's grid: artery labels, the same for clots, tissue labels, and the angiogram."""

    arteries: np.ndarray
    clot: np.ndarray
    tissues: np.ndarray
    angiogram: np.ndarray


@compiled
def _interpolated(image: np.ndarray, z: float, y: float, x: float) -> float:
    k, j, i = int(z), int(y), int(x)
    next_i = min(i + 1, image.shape[2] - 1)
    total = 0.0
    for at_k, weight_k in ((k, k + 1 - z), (min(k + 1, image.shape[0] - 1), z - k)):
        for at_j, weight_j in ((j, j + 1 - y), (min(j + 1, image.shape[1] - 1), y - j)):
            total += (
                weight_k
                * weight_j
                * (image[at_k, at_j, i] * (i + 1 - x) + image[at_k, at_j, next_i] * (x - i))
            )
    return total


@compiled
def _outline_slice(
    out: tuple[np.ndarray, np.ndarray, np.ndarray],
    hu: np.ndarray,
    calcium_hu: float,
    keep_plaque: bool,
    to_grid: np.ndarray,
    zones: tuple[np.ndarray, np.ndarray],
    logits: tuple[np.ndarray, np.ndarray],
) -> None:
    """Fill a slice's arteries, clot and tissues, from `_zones` and the logits of artery and bone.

    `hu` becomes the angiogram. `to_grid` takes the slice's ``(i, j, 1)`` to the network's ``(x, y, z)``.
    """
    (arteries, clot, tissues), (names, kinds), (artery_logit, bone_logit) = out, zones, logits
    for j in range(hu.shape[0]):
        for i in range(hu.shape[1]):
            x = min(max(to_grid[0, 0] * i + to_grid[0, 1] * j + to_grid[0, 2], 0.0), names.shape[2] - 1.0)
            y = min(max(to_grid[1, 0] * i + to_grid[1, 1] * j + to_grid[1, 2], 0.0), names.shape[1] - 1.0)
            z = min(max(to_grid[2, 0] * i + to_grid[2, 1] * j + to_grid[2, 2], 0.0), names.shape[0] - 1.0)
            at = np.uint32(z + 0.5), np.uint32(y + 0.5), np.uint32(x + 0.5)
            name, kind = names[at], kinds[at]
            if name and hu[j, i] <= calcium_hu and _interpolated(artery_logit, z, y, x) > 0:
                arteries[j, i] = name
            elif kind > _CLOT:
                clot[j, i] = kind - _CLOT
            elif kind == OUTSIDE:
                hu[j, i] = AIR_HU
            elif kind and hu[j, i] > BRIGHT_HU:
                tissues[j, i] = kind
            elif hu[j, i] > BRIGHT_HU and _interpolated(bone_logit, z, y, x) > 0:
                tissues[j, i] = BONE
            elif name and hu[j, i] > calcium_hu:
                tissues[j, i] = CALCIUM
            if tissues[j, i] == BONE or (tissues[j, i] == CALCIUM and not keep_plaque):
                hu[j, i] = REMOVED_HU


def _zones(found: Prediction) -> tuple[np.ndarray, np.ndarray]:
    """On the network's grid: the labels, to a voxel beyond each lumen, and the tissues with the clots."""
    names, kinds, is_lumen = (
        np.zeros(found.tissues.shape, np.uint8),
        found.tissues.copy(),
        found.near.logits > 0,
    )
    rim = found.near.kji[~is_lumen]
    nearest = KDTree(found.near.kji[is_lumen]).query(rim, distance_upper_bound=_RIM_VOXELS)[1]
    names[tuple(found.near.kji[is_lumen].T)] = found.labels[is_lumen]
    names[tuple(rim.T)] = np.append(found.labels[is_lumen], 0)[nearest]
    kinds[tuple(found.clot.kji.T)] = _CLOT + 1 + found.clot.names.argmax(axis=1)
    return names, kinds


def calcium_from_hu(found: Prediction, noise_hu: float) -> float:
    """The value above which a voxel in or beside this scan's arteries is too bright to be blood."""
    brightest_blood = np.percentile(found.scan.array[tuple(found.lumen.kji.T)], 97)
    return float(_CALCIUM_OVER_LUMEN * brightest_blood + _CALCIUM_NOISE_SIGMAS * noise_hu)


def outline(volume: Volume, found: Prediction, calcium_hu: float, *, keep_plaque: bool = False) -> Outlined:
    """Edges come out finer than the network's voxels. Only bright voxels count as vein, bone or calcium."""
    arteries, clot, tissues = (np.zeros(volume.array.shape, np.uint8) for _ in range(3))
    angiogram, zones = np.empty_like(volume.array, order="C"), _zones(found)
    logits, to_grid = (
        (found.artery_logits, found.bone),
        (np.linalg.inv(found.scan.ijk_to_ras) @ volume.ijk_to_ras)[:3],
    )

    def fill(k: int) -> None:
        from_slice = np.column_stack([to_grid[:, :2], to_grid[:, 2] * k + to_grid[:, 3]])
        hu = volume.array[k].astype(np.result_type(volume.array, np.float32), order="C")
        out = arteries[k], clot[k], tissues[k]
        _outline_slice(out, hu, calcium_hu, keep_plaque, from_slice, zones, logits)
        angiogram[k] = hu

    with ThreadPoolExecutor(thread_count()) as pool:
        list(pool.map(fill, range(len(arteries))))
    return Outlined(arteries, clot, tissues, angiogram)
