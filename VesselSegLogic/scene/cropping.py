"""Labels without the empty space around them. The worker uses this too, so it does not import slicer."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.segmentation import Segmentation
from ..core.volume import Volume, shifted


def cropped(labels: Segmentation) -> tuple[Segmentation, list[int]]:
    """The box around all voxels that are not 0, and the index of its first voxel."""
    slices, footprint = labels.array.any(axis=(1, 2)), np.asarray(labels.array.any(axis=0))
    used = [np.flatnonzero(along) for along in (slices, footprint.any(axis=1), footprint.any(axis=0))]
    box = tuple(slice(indices[0], indices[-1] + 1) if indices.size else slice(0, 1) for indices in used)
    first = [int(part.start) for part in box]
    return replace(labels, array=labels.array[box], ijk_to_ras=shifted(labels.ijk_to_ras, first)), first


@dataclass(frozen=True, eq=False)
class Packed:
    """A Segmentation as a list of its voxels, a hundredth of its size, to send or to keep for undo.

    Attributes:
        voxels: The Segmentation whose array, of one row, holds the values at the indices `kji`, ``(3, n)``.
    """

    shape: tuple[int, ...]
    kji: np.ndarray
    voxels: Segmentation

    @property
    def grid(self) -> Volume:
        """The Segmentation's shape and place."""
        return Volume(np.broadcast_to(0, self.shape), self.voxels.ijk_to_ras)

    def unpacked(self) -> Segmentation:
        """The Segmentation as it was."""
        array = np.zeros(self.shape, self.voxels.array.dtype)
        array[tuple(self.kji)] = self.voxels.array.ravel()
        return replace(self.voxels, array=array)


class UnpackedOnArrival(Packed):
    """Is a Segmentation once it has been sent to the worker."""

    def __reduce__(self) -> tuple[object, ...]:
        return Packed.unpacked, (Packed(**vars(self)),)


def packed(labels: Segmentation | Packed) -> Packed:
    """The voxels that are not 0; or else the first, as an array is never empty."""
    if isinstance(labels, Packed):
        return labels
    flat, shape = np.flatnonzero(labels.array != 0), labels.array.shape
    kji = np.array(np.unravel_index(flat if len(flat) else [0], shape), np.min_scalar_type(max(shape)))
    return Packed(shape, kji, replace(labels, array=labels.array[tuple(kji)][None, None]))
