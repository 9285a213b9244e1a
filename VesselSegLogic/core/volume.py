"""A 3D image placed in the patient."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError

Point = tuple[float, float, float]
"""Right, anterior and superior, in millimetres."""

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""Converts between Slicer's patient axes and those of DICOM and ITK, in either direction."""
SPACING_LIMITS_MM = (0.01, 100.0)
AnyVolume = TypeVar("AnyVolume", bound="Volume")
TO_THE_EDGE = 0.499
"""The margin, in voxels, from a centre to a hair inside the voxel's edge."""


def checked_ijk_to_ras(ijk_to_ras: ArrayLike) -> np.ndarray:
    """The matrix as 4 x 4 floats, refused unless it places voxels of a believable size in space."""
    matrix = np.array(ijk_to_ras, dtype=float)
    if matrix.shape != (4, 4) or not np.isfinite(matrix).all() or not np.allclose(matrix[3], (0, 0, 0, 1)):
        raise InputError(
            "ijk_to_ras is not an affine matrix. Give 4 x 4 finite numbers ending in 0, 0, 0, 1."
        )
    spacing = np.linalg.norm(matrix[:3, :3], axis=0)
    low, high = SPACING_LIMITS_MM
    if spacing.min() < low or spacing.max() > high:
        size = " x ".join(f"{step:g}" for step in spacing)
        raise InputError(
            f"The voxel spacing, {size} mm, is outside {low:g} to {high:g} mm. Correct it in the header."
        )
    if abs(np.linalg.det(matrix[:3, :3] / spacing)) < 0.1:
        raise InputError("The scan's axes nearly lie in one plane. Correct the orientation in its header.")
    return matrix


def shifted(ijk_to_ras: np.ndarray, first_kji: ArrayLike) -> np.ndarray:
    """The matrix of the part of a grid that starts at the given index."""
    shift = np.eye(4)
    shift[:3, 3] = np.asarray(first_kji)[::-1]
    return ijk_to_ras @ shift


@dataclass(frozen=True, eq=False)
class Volume:
    """Voxels and their place, with Slicer's conventions.

    Attributes:
        array: The values, indexed ``[k, j, i]``. It is shared with the caller and never written to.
        ijk_to_ras: The 4 x 4 matrix from ``(i, j, k, 1)`` to the voxel's centre in the patient's right,
            anterior and superior millimetres. It may be oblique or sheared.
    """

    array: np.ndarray
    ijk_to_ras: np.ndarray

    def __post_init__(self) -> None:
        array = np.asarray(self.array)
        if array.ndim != 3 or array.size == 0:
            raise InputError(
                f"array has shape {array.shape}. Give a 3D array with voxels, indexed [k, j, i]."
            )
        if array.dtype.kind not in "buif":
            raise InputError(f"array holds {array.dtype}. Give real numbers.")
        object.__setattr__(self, "array", array)
        object.__setattr__(self, "ijk_to_ras", checked_ijk_to_ras(self.ijk_to_ras))

    @property
    def spacing_mm(self) -> np.ndarray:
        """The step along each axis of `array`, so in the order k, j, i."""
        return np.linalg.norm(self.ijk_to_ras[:3, 2::-1], axis=0)

    @property
    def voxel_volume_mm3(self) -> float:
        """The volume of one voxel."""
        return float(abs(np.linalg.det(self.ijk_to_ras[:3, :3])))

    def with_array(self, array: np.ndarray) -> "Volume":
        """Other values in the same place."""
        return Volume(array, self.ijk_to_ras)

    def same_grid(self, other: "Volume") -> bool:
        """Whether both have their voxels in the same places."""
        return self.array.shape == other.array.shape and np.allclose(
            self.ijk_to_ras, other.ijk_to_ras, atol=1e-4
        )

    def ras_of(self, kji: ArrayLike) -> np.ndarray:
        """RAS positions, ``(..., 3)``, of array indices, which may be fractional."""
        return np.asarray(kji) @ self.ijk_to_ras[:3, 2::-1].T + self.ijk_to_ras[:3, 3]

    def corners_ras(
        self, first_kji: ArrayLike = 0, last_kji: ArrayLike | None = None, *, margin: float = 0
    ) -> np.ndarray:
        """The eight corners of a box of voxels, by default of all, `margin` voxels beyond their centres."""
        last = np.subtract(self.array.shape, 1) if last_kji is None else last_kji
        is_last = np.indices((2, 2, 2)).reshape(3, -1).T
        return self.ras_of(np.where(is_last, np.add(last, margin), np.subtract(first_kji, margin)))

    def kji_of(self, ras: ArrayLike) -> np.ndarray:
        """Fractional array indices, ``(..., 3)``, of RAS positions."""
        return (np.asarray(ras) - self.ijk_to_ras[:3, 3]) @ np.linalg.inv(self.ijk_to_ras[:3, 2::-1]).T
