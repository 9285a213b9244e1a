"""Running the CTA network over a whole scan."""

from dataclasses import dataclass

import numpy as np
import torch

from ..errors import InputError
from ..networks.inference import predict, runnable
from ..networks.model import Model
from ..networks.tiles import Box, tiles
from ..progress import Progress, no_progress
from ..volume import Volume
from .network_input import IN_CHANNELS, OUTPUTS, as_network_batch, network_channels, to_network_grid

NEAR_ARTERY_LOGIT = -3.0
"""Voxels below this are surely no artery, and get no name."""

_NOTHING_LOGIT = -20.0
_BRIGHT_HU = 90
_MARGIN = 16
_TILE_VOXELS = 6_000_000
_SMALL_TILE_VOXELS = 700_000


@dataclass(frozen=True)
class Prediction:
    """The network's answers on its own grid.

    Attributes:
        scan: What it saw, in HU.
        artery: The logit of being artery.
        bone: The logit of being bone, calcium or metal.
        name: The label of the likeliest name, near arteries, and 0 elsewhere.
        certainty: That name's probability.
    """

    scan: Volume
    artery: np.ndarray
    bone: np.ndarray
    name: np.ndarray
    certainty: np.ndarray


def _bright_box(hu: np.ndarray, box: Box) -> Box | None:
    """The part of `box` that holds anything as bright as an artery or a bone."""
    bright = hu[box] > _BRIGHT_HU
    across = np.asarray(bright.any(axis=0))
    present = [
        np.flatnonzero(line) for line in (bright.any(axis=(1, 2)), across.any(axis=1), across.any(axis=0))
    ]
    if not len(present[0]):
        return None
    return tuple(
        slice(side.start + at[0], side.start + at[-1] + 1) for side, at in zip(box, present, strict=True)
    )


def _logits(model: Model, hu: np.ndarray, device: torch.device) -> torch.Tensor:
    """``(z, y, x, outputs)``."""
    dimensions = model.spec.architecture.dimensions
    images = as_network_batch(network_channels(torch.from_numpy(hu).to(device))[None], dimensions)
    logits = predict(runnable(model.network, device), images).movedim(1, -1)
    return logits[0] if dimensions == 3 else logits


def _store(found: Prediction, box: Box, logits: torch.Tensor) -> None:
    artery = logits[..., 0].float()
    near = artery > NEAR_ARTERY_LOGIT
    certainty, name = logits[near][:, 2:].float().softmax(dim=1).max(dim=1)
    found.artery[box], found.bone[box] = artery.cpu().numpy(), logits[..., 1].float().cpu().numpy()
    where = near.cpu().numpy()
    found.name[box][where], found.certainty[box][where] = name.cpu().numpy() + 1, certainty.cpu().numpy()


def _predict_tiles(
    scan: Volume, model: Model, device: torch.device, most_voxels: int, progress: Progress
) -> Prediction:
    hu, multiple = scan.array, model.spec.architecture.size_multiple
    nothing = np.full(hu.shape, _NOTHING_LOGIT, np.float32)
    found = Prediction(
        scan, nothing, nothing.copy(), np.zeros(hu.shape, np.uint8), np.zeros(hu.shape, np.float16)
    )
    parts = tiles(hu.shape, most_voxels=most_voxels, margin=_MARGIN, multiple=multiple)
    for done, tile in enumerate(parts):
        progress(done / len(parts), "Finding arteries and bone")
        if (bright := _bright_box(hu, tile.core)) is not None:
            tile = tile.shrunk_to(bright, spare=_MARGIN // 2, multiple=multiple)
            _store(found, tile.core, _logits(model, hu[tile.seen], device)[tile.core_in_seen])
    return found


def predict_cta(
    volume: Volume, model: Model, device: torch.device, progress: Progress = no_progress
) -> Prediction:
    """Run `model` tile by tile. A GPU that runs out of memory gets smaller tiles, then the CPU takes over."""
    spec = model.spec
    if spec.labels != OUTPUTS or spec.architecture.in_channels != IN_CHANNELS:
        raise InputError(
            f"The model {model.name} has other inputs or outputs. Give one made by `vesselseg train cta`."
        )
    scan = to_network_grid(volume, spec.preprocessing["spacing_mm"])
    for most_voxels in (_TILE_VOXELS, _SMALL_TILE_VOXELS) if device.type != "cpu" else ():
        try:
            return _predict_tiles(scan, model, device, most_voxels, progress)
        except RuntimeError as error:
            if "out of memory" not in str(error):  # MPS has no exception class for it.
                raise
    return _predict_tiles(scan, model, torch.device("cpu"), _TILE_VOXELS, progress)
