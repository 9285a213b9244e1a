"""Curved tubes, and drawing them into a grid."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.interpolate import CubicSpline
from torch import Tensor

_STEP_MM = 0.5


@dataclass(frozen=True)
class Tube:
    """A row of overlapping spheres.

    Attributes:
        points: Their centres, ``(n, 3)``, about half a millimetre apart.
        radii: Their radii, ``(n,)``.
        value: What the tube draws: a label, or a brightness.
    """

    points: np.ndarray
    radii: np.ndarray
    value: float = 1.0

    def part(self, keep: slice | np.ndarray, value: float | None = None) -> "Tube":
        """Some of the spheres, perhaps with another value."""
        return Tube(self.points[keep], self.radii[keep], self.value if value is None else value)

    def nearest(self, point: np.ndarray) -> np.ndarray:
        """The centre that is closest to `point`."""
        return self.points[np.linalg.norm(self.points - point, axis=1).argmin()]


def tube_through(points: np.ndarray, radii: np.ndarray, value: float = 1.0) -> Tube:
    """The smooth tube through control points."""
    along = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1) + 1e-3)])
    steps = np.arange(0, along[-1], _STEP_MM)
    return Tube(CubicSpline(along, points, bc_type="natural")(steps), np.interp(steps, along, radii), value)


def draw(tubes: Iterable[Tube], like: Tensor) -> tuple[Tensor, Tensor]:
    """The share of each voxel that tubes fill, and the value of the tube that the voxel is deepest in."""
    depth = torch.zeros(like.numel(), device=like.device)
    values = torch.zeros_like(depth)
    for tube in tubes:
        if len(tube.radii):
            voxels, inside = _voxels(tube, like)
            values[voxels[inside > depth[voxels]]] = tube.value
            depth.scatter_reduce_(0, voxels, inside, "amax")
    return depth.clamp_(max=1).view(like.shape), values.view(like.shape)


def _voxels(tube: Tube, like: Tensor) -> tuple[Tensor, Tensor]:
    """Flat indices of the voxels that the tube touches, with repeats, and their depth plus half a voxel."""
    every = max(1, int(0.6 * tube.radii.min()))
    centres = torch.tensor(tube.points[::every, ::-1].copy(), dtype=torch.float32, device=like.device)
    radii = torch.tensor(tube.radii[::every], dtype=torch.float32, device=like.device)
    reach = float(radii.max()) + 1.4
    span = torch.arange(-int(reach), int(reach) + 1.0, device=like.device)
    offsets = torch.cartesian_prod(span, span, span)
    offsets = offsets[offsets.norm(dim=1) < reach]
    inside = radii[:, None] + 0.5 - torch.cdist(centres - centres.round(), offsets)
    sphere, offset = (inside > 0).nonzero(as_tuple=True)
    zyx = (centres.round()[sphere] + offsets[offset]).long()
    on_grid = ((zyx >= 0) & (zyx < zyx.new_tensor(like.shape))).all(dim=1)
    flat = (zyx[:, 0] * like.shape[1] + zyx[:, 1]) * like.shape[2] + zyx[:, 2]
    return flat[on_grid], inside[sphere, offset][on_grid]
