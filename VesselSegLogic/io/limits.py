"""The largest image that is read. A header that claims more is refused before memory is taken."""

import math
from collections.abc import Sequence

from ..errors import InputError

MAX_VOXELS = 2**31
MAX_AXIS_LENGTH = 16384
_LARGE_FROM_VOXELS = 2**26
_MOST_VOXELS_PER_BYTE = 1100  # Deflate shrinks nothing further.


def check_size(shape: Sequence[int], name: str, *, file_bytes: float = math.inf) -> None:
    """Refuse an image that is empty, larger than any scan, or too large to be in a file of its size."""
    size = " x ".join(str(length) for length in shape)
    if min(shape) < 1:
        raise InputError(f"{name} has no voxels: its size is {size}. Export the scan again.")
    if max(shape) > MAX_AXIS_LENGTH or math.prod(shape) > MAX_VOXELS:
        raise InputError(
            f"{name} claims {size} voxels, and the limits are {MAX_AXIS_LENGTH} along an axis and "
            f"{MAX_VOXELS:,} in all. Crop the scan, or export it again if its header is damaged."
        )
    if math.prod(shape) > max(_LARGE_FROM_VOXELS, _MOST_VOXELS_PER_BYTE * file_bytes):
        raise InputError(
            f"{name} claims {size} voxels, but is cut short or damaged. Copy or export it again."
        )
