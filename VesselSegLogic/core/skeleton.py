"""Thinning that keeps a region's topology, and never loses a straight tube of even width.

A voxel's 3 x 3 x 3 neighbourhood is held as 27 bits, in the order of `NEIGHBOURHOOD`.
"""

import numpy as np

from .compiled import compiled
from .morphology import NEIGHBOURHOOD, Region, in_one_box


def _bits(chosen: np.ndarray) -> int:
    return sum(1 << int(bit) for bit in np.flatnonzero(chosen))


_STEPS_AWAY = np.abs(NEIGHBOURHOOD).sum(axis=1)
_FACES = _bits(_STEPS_AWAY == 1)
_FACES_AND_EDGES = _FACES | _bits(_STEPS_AWAY == 2)
_AROUND = _bits(_STEPS_AWAY > 0)
_CAN_RISE = tuple(_bits(NEIGHBOURHOOD[:, axis] < 1) for axis in range(3))
_BIT_STRIDES = (9, 3, 1)
# Each side's bit, and the nine bits of the opposite side.
_SIDES = tuple(
    (13 + step * _BIT_STRIDES[axis], _bits(NEIGHBOURHOOD[:, axis] == -step))
    for axis in range(3)
    for step in (-1, 1)
)
_KEPT, _MARKED = 1, 3


def skeleton(region: Region) -> Region:
    """The region's centre lines, with the same components, loops and cavities."""
    state = Region(region.voxels, region.shape).mask.view(np.uint8)
    return Region(_thin(state, region.voxels, NEIGHBOURHOOD @ region.strides), region.shape)


def skeleton_kji(kji: np.ndarray) -> np.ndarray:
    """The same for ``(n, 3)`` array indices, of which there is at least one."""
    region, _ = in_one_box(kji, kji[:0])
    return region.kji_of(skeleton(region).voxels) + kji.min(axis=0) - 1


@compiled
def _thin(state: np.ndarray, voxels: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Peel a layer from each of the six sides in turn, until nothing more can go."""
    while True:
        for side, behind in _SIDES:
            layer = _mark_layer(state, voxels, offsets, offsets[side], behind)
            for voxel in layer:
                around, marked = _neighbours(state, voxel, offsets)
                # Something behind it must stay, or a flat ribbon would be eaten from its end.
                if around & ~marked & behind and _is_simple(around):
                    state[voxel] = 0
            for voxel in layer:
                state[voxel] &= _KEPT
        left = voxels[state[voxels] != 0]
        if len(left) == len(voxels):
            return left
        voxels = left


@compiled
def _mark_layer(
    state: np.ndarray, voxels: np.ndarray, offsets: np.ndarray, outwards: int, behind: int
) -> np.ndarray:
    """The voxels that lie open on one side, end no line, and could each go alone."""
    layer, size = np.empty_like(voxels), 0
    for voxel in voxels:
        if state[voxel] and not state[voxel + outwards]:
            around, _ = _neighbours(state, voxel, offsets)
            if around & behind and around & (around - 1) and _is_simple(around):
                state[voxel], layer[size] = _MARKED, voxel
                size += 1
    return layer[:size]


@compiled
def _neighbours(state: np.ndarray, voxel: int, offsets: np.ndarray) -> tuple[int, int]:
    """The bits of the neighbours in the region, and of those that are marked."""
    inside = marked = 0
    for bit in range(27):
        value = int(state[np.uint64(voxel + offsets[bit])])
        inside |= (value & 1) << bit
        marked |= (value >> 1) << bit
    return inside & _AROUND, marked


@compiled
def _is_simple(around: int) -> bool:
    """Whether it touches one component of the region and one of the background, so neither needs it."""
    if _component(around & -around, around, True) != around:
        return False
    faces = ~around & _FACES
    return _component(faces & -faces, ~around & _FACES_AND_EDGES, False) & faces == faces


@compiled
def _component(seed: int, within: int, diagonally: bool) -> int:
    """The bits of `within` that are connected to `seed`."""
    while True:
        grown = seed
        for axis in range(3):
            start = grown if diagonally else seed
            grown |= (start & _CAN_RISE[axis]) << _BIT_STRIDES[axis]
            grown |= (start >> _BIT_STRIDES[axis]) & _CAN_RISE[axis]
        grown &= within
        if grown == seed:
            return seed
        seed = grown
