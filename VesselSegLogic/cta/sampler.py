"""Reading a scan between its voxels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy  # Its ndimage loads on first use, which keeps that out of opening the module in Slicer.

from ..core.hounsfield import AIR_HU
from ..core.volume import Volume

_SPLINE_MARGIN = 3


@dataclass(frozen=True, eq=False)
class Sampler:
    """A scan that is read at RAS points.

    Attributes:
        to_volume: Takes RAS points to the volume's own coordinates, where a transform lies between them.
    """

    volume: Volume
    to_volume: Callable[[np.ndarray], np.ndarray] = np.asarray

    def at(self, ras: np.ndarray, *, cubic: bool = False, outside_hu: float | None = AIR_HU) -> np.ndarray:
        """The HU at points ``(..., 3)``. Cubic interpolation suits a small, magnified area.

        With `outside_hu` None, the scan's outermost voxels go on for ever.
        """
        kji, array = self.volume.kji_of(self.to_volume(ras)).reshape(-1, 3), self.volume.array
        is_outside = ((kji < -0.5) | (kji > np.subtract(array.shape, 0.5))).any(axis=1)
        if cubic:
            ends = np.clip([kji.min(axis=0), kji.max(axis=0)], 0, np.subtract(array.shape, 1)).astype(int)
            first = np.maximum(ends[0] - _SPLINE_MARGIN, 0)
            kji, array = kji - first, array[tuple(map(slice, first, ends[1] + _SPLINE_MARGIN + 1))]
        # For a spline, "nearest" would pad the box to several times its size.
        order, mode = (3, "mirror") if cubic else (1, "nearest")
        kji = kji.clip(0, np.subtract(array.shape, 1)) if cubic else kji
        values = scipy.ndimage.map_coordinates(array, kji.T, np.float32, order=order, mode=mode)
        if outside_hu is not None:
            values[is_outside] = outside_hu
        return values.reshape(np.shape(ras)[:-1])
