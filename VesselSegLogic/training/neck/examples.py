"""Training examples from simulated and labelled scans, and their augmentation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator
from scipy import ndimage

from ...core.errors import InputError
from ...core.phase_contrast import PhaseContrast
from ...core.segmentation import Segmentation
from ...flow.correction.unwrap import unwrap
from ...flow.segmentation.network_input import PIXEL_MM, WINDOW_SHAPE, network_input
from ...flow.segmentation.network_output import EDGE_MM, MIRRORED_NAMES, NAMED, OTHER
from ...flow.segmentation.plane import Grid, rotation
from .chance import around, log_uniform, smooth_noise
from .protocol import Protocol, random_protocol
from .simulate import NOT_A_NECK, SimulatedNeck, diseased_neck, random_group, simulate_neck
from .tissue import Tissue

ROTATION_DEGREES, SHEAR_DEGREES, SHIFT_MM, SCALE = 15.0, 15.0, 17.6, 0.3
"""The paper's limits; its 50 pixels of shift are 17.6 mm."""
SIDE_CENTRE_MM = 20.0
"""How far the middle of one side's arteries lies from the midline."""
MARGIN_MM = 1.6
"""How far outside its lumen a vessel's label reaches."""
REAL_TISSUE_SHARE, NOT_A_NECK_SHARE, REVERSED_SHARE, DISTORTED_SHARE = 0.6, 0.06, 0.05, 0.4
DISEASED_SHARE, ONE_SIDE_SHARE = 0.35, 0.1
FRAME_LIMITS = (2, 3, 8)
NAME_INDEX = {artery.name: index for index, artery in enumerate(NAMED)}


@dataclass(frozen=True, eq=False)
class Example:
    """One scan as the network sees it, with flow towards the head positive.

    Attributes:
        images: The two input channels, then the lumen channel's target.
        labels: One more than the name channel of the vessel at or beside each pixel; 0 far from any.
        grid: Where the pixels lie.
        centre_mm: The middle of the arteries.
    """

    images: torch.Tensor
    labels: torch.Tensor
    grid: Grid
    centre_mm: np.ndarray


def simulated_example(seed: int, tissues: Sequence[Tissue]) -> Example:
    """A random neck, or now and then a slice that is none."""
    rng = np.random.default_rng([seed, 2])
    protocol, tissues = (
        training_protocol(rng, FRAME_LIMITS),
        tissues if rng.random() < REAL_TISSUE_SHARE else (),
    )
    if rng.random() < DISEASED_SHARE:
        neck = diseased_neck(seed, protocol=protocol, tissues=tissues)
    else:
        group = NOT_A_NECK if rng.random() < NOT_A_NECK_SHARE else random_group(rng)
        neck = simulate_neck(seed, group=group, protocol=protocol, tissues=tissues)
    inputs, grid = network_input(neck.scan, unwrap(neck.scan) * neck.sign)
    return _example(inputs, *_simulated_depths(neck, grid), grid, np.zeros(2))


def labelled_example(scan: PhaseContrast, regions: Segmentation) -> Example:
    """A user's scan with its named arteries. Other regions count as vessels without a name."""
    drawn = regions.array[0]
    index_of = {value: NAME_INDEX.get(regions.names.get(value, ""), OTHER) for value in np.unique(drawn)}
    named = np.isin(drawn, [value for value, index in index_of.items() if index != OTHER])
    if not named.any():
        raise InputError(f"A case has no named artery. Name its segments from {', '.join(NAME_INDEX)}.")
    velocity = unwrap(scan)
    inputs, grid = network_input(scan, velocity * np.sign(velocity[:, named].sum()))
    stored = Grid.of_slice(drawn.shape, scan.ijk_to_ras)
    outside, nearest = ndimage.distance_transform_edt(drawn == 0, stored.spacing_mm, return_indices=True)
    inside = ndimage.distance_transform_edt(drawn > 0, stored.spacing_mm)
    half_pixel = stored.spacing_mm.mean() / 2
    depth = np.where(drawn > 0, inside - half_pixel, half_pixel - outside)
    index = np.vectorize(index_of.get)(drawn[tuple(nearest)])
    # Lifted while resampling, so that what lies outside the scan comes out far from any vessel.
    lifted = torch.tensor(np.maximum(depth + 2 * MARGIN_MM, 0)[None]).float()
    depth_there = stored.sample(lifted, grid.points())[0] - 2 * MARGIN_MM
    index_there = stored.sample(torch.tensor(index[None]).float(), grid.points(), "nearest")[0]
    return _example(inputs, depth_there, index_there, grid, stored.points().numpy()[named].mean(0))


def window(example: Example, rng: Generator | None = None) -> torch.Tensor:
    """The inputs, lumen and labels around the arteries, ``[4, row, column]``; augmented if given `rng`."""
    steps = np.eye(2) if rng is None else _distortion(rng) * [rng.choice([1, -1]), 1]
    shift = 0 if rng is None else SHIFT_MM * rng.triangular(-1, 0, 1, 2)
    side = rng.choice([1, -1]) if rng is not None and rng.random() < ONE_SIDE_SHARE else 0
    x, y = np.round((example.centre_mm + shift + (side * SIDE_CENTRE_MM, 0)) / PIXEL_MM) * PIXEL_MM
    points = Grid(WINDOW_SHAPE, steps * PIXEL_MM, (x, y)).points()
    images = example.grid.sample(example.images.float(), points)
    labels = example.grid.sample(example.labels.float(), points, "nearest")
    images[2].clamp_(0, 1)
    if rng is not None:
        images[0] *= log_uniform(rng, 0.85, 1.2)
        tissue_motion = rng.exponential(0.03) * smooth_noise(rng, WINDOW_SHAPE, rng.uniform(4, 16))
        images[1] = torch.asinh(torch.sinh(2 * images[1]) * log_uniform(rng, 0.7, 1.4) + tissue_motion) / 2
        if np.linalg.det(steps) < 0:
            labels = torch.tensor([0.0, *(index + 1 for index in MIRRORED_NAMES)])[labels.long()]
        if rng.random() < REVERSED_SHARE:  # With the wrong sign nothing is named, which is how it is found.
            images[1], labels = -images[1], (labels > 0) * (OTHER + 1.0)
        if side:  # A field of view that ends near the midline.
            in_view = side * (points[..., 0] - example.centre_mm[0]) > rng.uniform(-12, 6)
            images, labels = images * in_view, labels * in_view
    return torch.cat([images, labels])


def _distortion(rng: Generator) -> np.ndarray:
    """The paper's rotation, shear and scaling, with mild ones likelier. Resampling blurs, so often none."""
    turn, shear, scale = rng.triangular(-1, 0, 1, 3) * (rng.random() < DISTORTED_SHARE)
    sheared = np.array([[1, math.tan(math.radians(shear * SHEAR_DEGREES))], [0, 1]])
    return rotation(math.radians(turn * ROTATION_DEGREES)) @ sheared / (1 + scale * SCALE)


def training_protocol(rng: Generator, frame_limits: tuple[int, int, int]) -> Protocol:
    """A random protocol, at times a harsher one, cut down to the arteries and to a few frames."""
    full = random_protocol(rng)
    frames = min(full.frames, int(rng.choice(frame_limits, p=[0.55, 0.35, 0.1])))
    return replace(
        full,
        field_of_view_mm=(110, 138),
        off_centre_mm=(0, around(rng, 0, 3)),
        frames=frames,
        has_magnitude=rng.random() < 0.6,
        zero_filling=full.zero_filling * (rng.uniform(1, 1.6) if rng.random() < 0.12 else 1),
        snr=full.snr * (full.frames / frames) ** rng.uniform(0.2, 0.5),
        venc_cm_s=full.venc_cm_s * (log_uniform(rng, 0.4, 1.5) if rng.random() < 0.25 else 1),
    )


def _simulated_depths(neck: SimulatedNeck, grid: Grid) -> tuple[torch.Tensor, torch.Tensor]:
    """Each pixel's depth inside the nearest vessel, and that vessel's name channel."""
    points = neck.view.in_neck(grid.points())
    deepest, index = torch.full(grid.shape, -2 * MARGIN_MM), torch.zeros(grid.shape)
    for vessel in neck.vessels:
        if vessel.kind == "fluid":
            continue
        middle = neck.view.in_plane(vessel.centre_mm)[::-1] / PIXEL_MM + np.array(grid.shape) / 2
        reach = (vessel.reach_mm + MARGIN_MM) / PIXEL_MM + 1
        near = tuple(slice(max(int(at - reach), 0), max(int(at + reach) + 1, 0)) for at in middle)
        depth = vessel.locate(points[near])[1]
        index[near].masked_fill_(depth > deepest[near], NAME_INDEX.get(vessel.name or "", OTHER))
        deepest[near] = torch.maximum(deepest[near], depth)
    return deepest, index


def _example(
    inputs: torch.Tensor, depth_mm: torch.Tensor, index: torch.Tensor, grid: Grid, centre_mm: np.ndarray
) -> Example:
    lumen = (0.5 + depth_mm / EDGE_MM).clamp(0, 1)
    labels = (index + 1) * (depth_mm > -MARGIN_MM)
    return Example(torch.cat([inputs, lumen[None]]).half(), labels[None].byte(), grid, centre_mm)
