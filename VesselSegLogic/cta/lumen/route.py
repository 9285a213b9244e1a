"""The best-enhanced way through a scan: between two points, or near a guessed course."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
from scipy.ndimage import binary_dilation, gaussian_filter, maximum_filter
from skimage.graph import MCP_Geometric

from ...core.segmentation import Segmentation
from ...core.volume import Volume
from .curves import TISSUE_HU, Planes, evenly_spaced, sample
from .steps import STEP_MM

_MARGIN_LIMITS_MM = (6.0, 30.0)
_BLOOMING_MM = 1.5
_CALCIUM_ENHANCEMENT = 1.4
_DARK_BELOW = 0.15  # Of the enhancement.
_WIDEST_DETOUR_MM = 10.0
_DARK_BARRIER_MM = 2.0
_MOST_ON_BONE = 0.4  # The blurred surface of a bone is as bright as a lumen.


def _box_around(
    volume: Volume, ends_ras: np.ndarray, margin_mm: float
) -> tuple[tuple[slice, ...], np.ndarray, np.ndarray]:
    """The box around some points, its first voxel, and their voxels in it."""
    ends = np.round(volume.kji_of(ends_ras)).clip(0, np.array(volume.array.shape) - 1).astype(int)
    margin = np.ceil(margin_mm / volume.spacing_mm).astype(int)
    low = np.maximum(ends.min(axis=0) - margin, 0)
    return tuple(map(slice, low, ends.max(axis=0) + margin + 1)), low, ends - low


def enhanced_route(volume: Volume, start_ras: np.ndarray, end_ras: np.ndarray, lumen_hu: float) -> np.ndarray:
    """Evenly spaced points along the path that keeps to lumen, away from bone."""
    margin_mm = np.clip(np.linalg.norm(end_ras - start_ras) / 2, *_MARGIN_LIMITS_MM)
    box, low, ends = _box_around(volume, np.array([start_ras, end_ras]), margin_mm)
    openness = _openness(_enhancement(volume.array[box], volume.spacing_mm, lumen_hu), volume.spacing_mm)
    path = _cheapest(openness, 1, volume.spacing_mm, ends[:1], ends[1:])[1:-1]
    # Where nothing is enhanced the path only follows the grid, and a straight line is the better guess.
    path = path[openness[tuple(path.T)] > _DARK_BELOW]
    return evenly_spaced(np.vstack([start_ras, volume.ras_of(path + low), end_ras]))


def enhanced_near(
    volume: Volume,
    guide: np.ndarray,
    lumen_hu: float,
    is_taken: Callable[[np.ndarray], np.ndarray],
    *,
    free_ends: Sequence[bool] = (False, False),
) -> np.ndarray:
    """The lumen that runs near an evenly spaced guide; or the guide itself, if no way is enhanced throughout.

    Args:
        is_taken: Says which RAS points lie in another artery.
        free_ends: Whether the way may start, and end, anywhere abreast of the guide.
    """
    half_mm = float(np.clip(len(guide) * STEP_MM / (1 if any(free_ends) else 2), 3, _WIDEST_DETOUR_MM))
    middle = round(half_mm / STEP_MM)
    across = STEP_MM * (np.indices((2 * middle + 1,) * 2)[:, None] - middle)
    ras, spacing_mm = Planes.across(guide, volume).untwisted().ras(*across), np.full(3, STEP_MM)
    enhancement = _enhancement(sample(volume, ras), spacing_mm, lumen_hu)
    enhancement[binary_dilation(is_taken(ras), iterations=2)] = 0
    anywhere = np.indices(across.shape[2:]).reshape(2, -1).T
    starts, ends = (
        np.insert(anywhere if is_free else [[middle, middle]], 0, plane, axis=1)
        for plane, is_free in zip((0, len(guide) - 1), free_ends, strict=True)
    )
    detour = 1 + 4 * np.sum(across**2, axis=0) / half_mm**2
    openness = _openness(enhancement, spacing_mm)
    path = tuple(_cheapest(openness, detour, spacing_mm, starts, ends).T)
    is_dark, is_on_bone = enhancement[path] < _DARK_BELOW, openness[path] == 0
    is_open = STEP_MM * is_dark.sum() < _DARK_BARRIER_MM and is_on_bone.mean() < _MOST_ON_BONE
    return evenly_spaced(ras[path]) if is_open else guide


def _enhancement(hu: np.ndarray, spacing_mm: np.ndarray, lumen_hu: float) -> np.ndarray:
    """0 in tissue and 1 in the lumen."""
    values = gaussian_filter(np.maximum(hu, TISSUE_HU - 100, dtype=np.float32), STEP_MM / spacing_mm)
    return (values - TISSUE_HU) / (lumen_hu - TISSUE_HU)


def _openness(enhancement: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    # Blur wraps calcium in a shell that is as bright as a lumen, and then in a dimmer one.
    blooming = 2 * np.ceil(_BLOOMING_MM / spacing_mm).astype(int) + 1
    is_barred = maximum_filter(enhancement, 3) > _CALCIUM_ENHANCEMENT
    is_barred |= (maximum_filter(enhancement, blooming) > _CALCIUM_ENHANCEMENT) & (enhancement < 0.75)
    return np.where(is_barred, 0, np.minimum(enhancement, 1))


def _cheapest(
    openness: np.ndarray,
    detour: np.ndarray | float,
    spacing_mm: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
) -> np.ndarray:
    search = MCP_Geometric(detour * np.maximum(openness, _DARK_BELOW) ** -2.0, sampling=tuple(spacing_mm))
    costs = search.find_costs(starts, ends, find_all_ends=False)[0]
    return np.array(search.traceback(ends[np.argmin(costs[tuple(ends.T)])]))


def way_in_masks(
    masks: Segmentation, names: Collection[str] | None, ends_ras: np.ndarray, longest_mm: float
) -> np.ndarray | None:
    """The middle way between two near points within some segments, or within any; None if none is short."""
    if np.linalg.norm(np.subtract(*ends_ras)) > 4 * _WIDEST_DETOUR_MM:
        return None
    box, low, ends = _box_around(masks, ends_ras, 2 * _WIDEST_DETOUR_MM)
    is_in = np.isin(
        masks.array[box], [label for label, name in masks.names.items() if names is None or name in names]
    )
    if not len(voxels := np.argwhere(is_in)):
        return None
    start, end = (tuple(voxels[np.abs(voxels - at).sum(axis=1).argmin()]) for at in ends)
    fullness = gaussian_filter(is_in.astype(np.float32), 1.5 / masks.spacing_mm)
    search = MCP_Geometric(
        np.where(is_in, 1 / (fullness + 0.05) ** 2, np.inf), sampling=tuple(masks.spacing_mm)
    )
    if start == end or np.isinf(search.find_costs([start], [end])[0][end]):
        return None
    way = evenly_spaced(masks.ras_of(np.array(search.traceback(end)) + low))
    return way if STEP_MM * len(way) <= longest_mm else None
