"""The compiled step of region growing: from one layer of voxels to the next."""

from typing import NamedTuple

import numpy as np

from ...compiled import compiled
from .lattice import Triple, clipped_offsets, cube_offsets, is_at_border, position

FREE, TAKEN, EXCLUDED, _WAITING = 0, 1, 2, 3
_ELONGATION_LIMIT = 4.0
_RING_TO_DISC = 0.75


class Rule(NamedTuple):
    """Which voxels may join a region.

    Attributes:
        shape: The scan's.
        reach: 1 for each axis that the region may grow along.
        kji_to_ras: A 3 x 4 matrix.
        box_ras: The lowest and the highest corner of the bounding box.
        tolerance_hu: How far a voxel may be from the region's mean.
        bone_hu: No voxel this bright joins.
        bright_hu: Growth does not go on from a voxel with a neighbour this far above the mean.
    """

    shape: Triple
    reach: Triple
    kji_to_ras: np.ndarray
    box_ras: np.ndarray
    tolerance_hu: float
    bone_hu: float
    bright_hu: float


@compiled
def advance(
    values: np.ndarray,
    marks: np.ndarray,
    rule: Rule,
    mean_hu: float,
    layer: np.ndarray,
    parents: np.ndarray,
    parent_widths_mm: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Split a layer into connected fronts, and take the neighbours that are within tolerance of the mean.

    The whole layer is held against one mean, so the result does not depend on the order of the voxels.

    Args:
        values: The flat scan.
        marks: FREE, TAKEN or EXCLUDED for each voxel; the new voxels become TAKEN.
        rule: What may join.
        mean_hu: The region's mean, this layer included.
        layer: The voxels that were taken last.
        parents: For each of them, the front of the layer before that took it.
        parent_widths_mm: The width of each of those fronts.

    Returns:
        The layer, sorted by front; a row for each front, holding its end in that array, its widest parent,
        its width in mm, its sum in HU and whether it met an exclusion; the next layer; the front that took
        each of its voxels; and the voxels that were left because of a bright neighbour.
    """
    cube, clipped, found = (
        cube_offsets(rule.shape, rule.reach),
        np.empty(27, np.int64),
        np.empty(27, np.int64),
    )
    ordered, fronts = np.empty_like(layer), np.zeros((len(layer), 5))
    taken, takers, left = [0][:0], [0][:0], [0][:0]
    marks[layer] = _WAITING
    head = tail = front = 0
    # Starting from the widest parent makes that the parent of a front in which several have merged.
    for first in np.argsort(-parent_widths_mm[parents], kind="mergesort"):
        if marks[layer[first]] != _WAITING:
            continue
        start, ordered[tail], marks[layer[first]] = tail, layer[first], TAKEN
        tail += 1
        while head < tail:
            voxel = ordered[head]
            head += 1
            fronts[front, 3] += values[voxel]
            at = position(voxel, rule.shape)
            at_border = is_at_border(at, rule.shape, rule.reach)
            count, is_beside_bone = 0, False
            for n in range(clipped_offsets(at, rule.shape, rule.reach, clipped) if at_border else len(cube)):
                other = np.uint64(voxel + (clipped[n] if at_border else cube[n]))
                mark = marks[other]
                if mark == _WAITING:
                    ordered[tail], marks[other] = other, TAKEN
                    tail += 1
                elif mark != TAKEN:
                    excess = values[other] - mean_hu
                    is_beside_bone |= excess > rule.bright_hu
                    if abs(excess) <= rule.tolerance_hu and values[other] < rule.bone_hu:
                        found[count] = other
                        count += 1
            for n in range(count):
                if marks[found[n]] == EXCLUDED:
                    fronts[front, 4] = 1
                elif _is_in_box(found[n], rule.shape, rule.kji_to_ras, rule.box_ras):
                    if is_beside_bone:
                        left.append(found[n])
                    else:
                        marks[found[n]] = TAKEN
                        taken.append(found[n])
                        takers.append(front)
        fronts[front, 0], fronts[front, 1] = tail, parents[first]
        fronts[front, 2] = _width_mm(ordered[start:tail], rule)
        front += 1
    return (
        ordered,
        fronts[:front],
        np.array(taken, np.int64),
        np.array(takers, np.int64),
        np.array(left, np.int64),
    )


@compiled
def _is_in_box(voxel: int, shape: Triple, kji_to_ras: np.ndarray, box_ras: np.ndarray) -> bool:
    if box_ras[0, 0] == -np.inf:
        return True
    at = position(voxel, shape)
    for axis in range(3):  # noqa: SIM110 (numba has no generator expressions)
        if not box_ras[0, axis] <= _coordinate(at, kji_to_ras, axis) <= box_ras[1, axis]:
            return False
    return True


@compiled
def _coordinate(at: Triple, matrix: np.ndarray, axis: int) -> float:
    return matrix[axis, 0] * at[0] + matrix[axis, 1] * at[1] + matrix[axis, 2] * at[2] + matrix[axis, 3]


@compiled
def _width_mm(voxels: np.ndarray, rule: Rule) -> float:
    """The diameter of the tube that a front crosses.

    A front cuts an oblique or forking tube in an ellipse, whose minor axis is still the diameter. A front
    along a sheet of bone is a line, so a great length counts too. In one slice, a front is a ring.
    """
    sums, products = np.zeros(3), np.zeros((3, 3))
    for voxel in voxels:
        at = position(voxel, rule.shape)
        matrix = rule.kji_to_ras
        ras = (_coordinate(at, matrix, 0), _coordinate(at, matrix, 1), _coordinate(at, matrix, 2))
        for row in range(3):
            sums[row] += ras[row]
            for column in range(3):
                products[row, column] += ras[row] * ras[column]
    for row in range(3):
        for column in range(3):
            products[row, column] = (products[row, column] - sums[row] * sums[column] / len(voxels)) / len(
                voxels
            )
    variances = np.linalg.eigvalsh(products)
    middle, longest = 4 * np.sqrt(max(variances[1], 0)), 4 * np.sqrt(max(variances[2], 0))
    return max(middle, longest / _ELONGATION_LIMIT) if min(rule.reach) else _RING_TO_DISC * longest
