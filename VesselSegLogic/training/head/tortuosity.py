"""Other people's vessels: the traced ones, bent wherever no bone holds them."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from .scene import Scene
from .tubes import Tube

_STEP_MM = 2
_FREE_FROM_MM = 9
_WAVES = 12


def room_to_bend(anatomy: Scene) -> np.ndarray:
    """From 0 beside bone or air to 1 far from both, on a coarser grid."""
    hu = anatomy.plain[::_STEP_MM, ::_STEP_MM, ::_STEP_MM].cpu().numpy()
    distance_mm = _STEP_MM * ndimage.distance_transform_edt((hu > -400) & (hu < 250))
    return ndimage.gaussian_filter(np.clip((distance_mm - 1.5) / _FREE_FROM_MM, 0, 1), 1)


class _Waves:
    """A smooth random displacement of about `size_mm`."""

    def __init__(self, rng: np.random.Generator, size_mm: float, wavelength_mm: float) -> None:
        self._frequencies = rng.normal(size=(3, _WAVES)) * 2 * np.pi / wavelength_mm / np.sqrt(3)
        self._phases = rng.uniform(0, 2 * np.pi, _WAVES)
        self._sizes = rng.normal(size=(_WAVES, 3)) * size_mm * np.sqrt(2 / _WAVES)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return np.sin(points @ self._frequencies + self._phases) @ self._sizes


def bent(rng: np.random.Generator, trees: dict[str, list[Tube]], room: np.ndarray) -> dict[str, list[Tube]]:
    """The tubes of `head_trees` with loops, kinks and other calibres. Those that met still meet."""
    sweep = _Waves(rng, rng.uniform(0, 5), rng.uniform(50, 90))
    curl = _Waves(rng, rng.uniform(0, 2), rng.uniform(18, 30))
    apart = _Waves(rng, rng.uniform(0, 3), 80)
    against_bone = rng.normal(size=3) * rng.uniform(0, 0.9)
    twig_gain, vein_gain = 1 + 0.45 * rng.random() ** 2, rng.uniform(0.9, 1.35)

    def moved(tube: Tube, kind: str) -> Tube:
        shift = sweep(tube.points) + curl(tube.points) * np.minimum(1, 1.5 / tube.radii)[:, None]
        if kind == "artery":
            gain = np.interp(tube.radii, (1, 1.8), (twig_gain, 1))
        else:
            shift += apart(tube.points)
            gain = np.interp(tube.radii, (1, 4), (twig_gain, vein_gain))
        free = ndimage.map_coordinates(room, tube.points.T[::-1] / _STEP_MM, order=1, mode="nearest")
        return replace(
            tube, points=tube.points + against_bone + free[:, None] * shift, radii=tube.radii * gain
        )

    return trees | {
        kind: [moved(tube, kind) for tube in trees[kind] if len(tube.radii)] for kind in ("artery", "vein")
    }
