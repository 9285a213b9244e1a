"""Ways in which other skulls and other scans differ from the training head."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .fields import blur, log_uniform, ramp, smooth_noise
from .scene import Scene

_FILLINGS_HU = (-1000.0, -1000.0, -60.0, 45.0, 200.0)
_SMALLEST_FIELD_MM = 18


def _near(mask: Tensor, block_mm: int) -> Tensor:
    """1 in the blocks that hold any of the mask, fading over a block."""
    blocks = functional.max_pool3d(mask[None, None, ::2, ::2, ::2].float(), block_mm // 2, ceil_mode=True)
    return functional.interpolate(blocks, mask.shape, mode="trilinear")[0, 0]


def with_bony_cells(rng: np.random.Generator, scene: Scene) -> Scene:
    """Add thin-walled cells of air, fat or marrow to the bone, as sinuses and clinoids vary in everyone."""
    field = smooth_noise(rng, scene.plain, rng.uniform(7, 14)) + 3 * _near(scene.plain > 300, 8)
    vessels = blur(scene.artery.maximum(ramp(scene.late, 0.4, 0.7)), (0.7, 0.7, 0.7))
    cell = blur((field > rng.uniform(3, 3.8)).float() * (vessels < 0.05), (0.6, 0.6, 0.6))
    wall = (4 * cell * (1 - cell)) ** 2 * (1 - scene.artery)
    plain = scene.plain.lerp(cell.new_tensor(rng.choice(_FILLINGS_HU)), ramp(cell, 0.5, 0.95))
    plain = plain.lerp(plain.clamp(min=log_uniform(rng, 220, 900)), wall)
    return replace(scene, plain=plain, late=scene.late * (1 - cell))


def with_dense_bone(rng: np.random.Generator, scene: Scene) -> Scene:
    """Make the bone thicker, blurrier and more even, so that it shows no marrow between its tables."""
    spread = blur(scene.plain.clamp(min=0), (rng.uniform(0.8, 1.8),) * 3) * rng.uniform(1, 1.3)
    grown = ramp(spread, 150, 400) * (1 - scene.artery) * (1 - ramp(scene.late, 0.3, 0.6))
    return replace(scene, plain=scene.plain.lerp(spread, grown))


def with_crisp_vessels(rng: np.random.Generator, scene: Scene) -> Scene:
    """Undo the blur that turning the scene gave its vessels."""
    amount = rng.uniform(0.5, 1.5)
    artery, late = (image.lerp(blur(image, (0.6, 0.6, 0.6)), -amount) for image in (scene.artery, scene.late))
    return replace(scene, artery=artery.clamp_(0, 1), late=late.clamp_(min=0))


def small_field(rng: np.random.Generator, like: Tensor) -> Tensor:
    """The mask of a field of view that is cropped to a few centimetres."""
    field = torch.zeros_like(like, dtype=torch.bool)
    sides = [int(rng.integers(min(_SMALLEST_FIELD_MM, side), side + 1)) for side in like.shape]
    starts = [int(rng.integers(whole - side + 1)) for whole, side in zip(like.shape, sides, strict=True)]
    field[tuple(slice(start, start + side) for start, side in zip(starts, sides, strict=True))] = True
    return field
