"""Training the network that sizes the lumen: ``python -m VesselSegLogic.training.lumen.train FILE``."""

import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn.functional import linear, smooth_l1_loss

from ...cta.lumen.network import LAYER_SHAPES, LOG_ERROR, NARROWEST, run_network
from ...cta.lumen.rays import CONDITION_COUNT, CROSS_BLUR
from ...networks.device import fast_dtype
from ..loop import learning_rate
from ..muon import Muon
from ..settings import TrainingSettings
from .examples import simulate_example

EXAMPLE_COUNT = 73000
SETTINGS = TrainingSettings(steps=21000, batch_size=32, learning_rate=0.003)

_HEADS = ("sizes", "extents")
_WEIGHT_DECAY, _GRADIENT_LIMIT = 0.1, 1.0
_CONDITION_JITTER = 0.025
_EXACT_WITHIN_MM = 0.15
_HOPELESS_FROM_MM = 0.12  # A section whose foretold error is larger counts for less.
_USUAL_REACH_MM = 6.0


def simulated(seeds: Iterable[int]) -> list[Tensor]:
    """Each part of `simulate_example`, stacked, in float16."""
    examples = ([torch.from_numpy(part).half() for part in simulate_example(seed)] for seed in seeds)
    return [torch.stack(parts) for parts in zip(*examples, strict=True)]


def first_weights() -> dict[str, Tensor]:
    """Random, with small outputs from the heads and from the layers that add to what they are given."""
    weights = {}
    for name, shape in LAYER_SHAPES.items():
        gain = 0.02 if name in _HEADS else 0.3 if name.startswith(("around", "mix")) else 1
        weights[name] = torch.randn(shape) * gain / shape[0] ** 0.5
        weights[f"{name}_bias"] = torch.zeros(shape[1])
    return weights


def _batch(rng: np.random.Generator, examples: list[Tensor], size: int) -> list[Tensor]:
    """Some examples, turned, and perhaps mirrored and reversed."""
    rows = torch.from_numpy(rng.integers(len(examples[0]), size=size))
    inputs, diameters, extents, reach_mm = (part[rows].float() for part in examples)
    if rng.random() < 0.5:
        inputs, extents = inputs.flip(2), extents.flip(2).roll(-1, 2)
    if rng.random() < 0.5:
        inputs, extents = inputs.roll(1, 2), extents.roll(1, 2)
    if rng.random() < 0.5:
        inputs, diameters, extents, reach_mm = (
            part.flip(1) for part in (inputs, diameters, extents, reach_mm)
        )
        inputs[..., CROSS_BLUR] *= -1
    inputs[..., -CONDITION_COUNT:] += _CONDITION_JITTER * torch.randn(size, 1, 1, CONDITION_COUNT)
    return [inputs, diameters, extents[..., ::2], reach_mm]


def apply_layer(weights: dict[str, Tensor], name: str, inputs: Tensor) -> Tensor:
    """As `bundled_layer`, and in low precision but for the heads."""
    dtype = torch.float32 if name in _HEADS else fast_dtype(inputs.device)
    return linear(inputs.to(dtype), weights[name].T.to(dtype), weights[f"{name}_bias"].to(dtype))


def loss_of(weights: dict[str, Tensor], batch: list[Tensor]) -> Tensor:
    """The errors in mm, above all of the minimum diameter at a throat, and the fit of the foretold error."""
    inputs, diameters, extents, reach_mm = batch
    sizes, found_extents = run_network(torch, partial(apply_layer, weights), inputs)
    unit_mm = reach_mm.clamp(max=_USUAL_REACH_MM)[..., None]

    def errors_mm(found: Tensor, true: Tensor) -> Tensor:
        return smooth_l1_loss(found * unit_mm, true * unit_mm, reduction="none", beta=_EXACT_WITHIN_MM)

    true_mm = diameters[..., NARROWEST] * reach_mm
    is_throat = true_mm < 0.85 * true_mm.amin(1, keepdim=True) + 0.15 * true_mm.amax(1, keepdim=True) - 0.05
    missed = (sizes[..., NARROWEST].detach() - diameters[..., NARROWEST]).abs()
    surprise = sizes[..., LOG_ERROR] + (missed + 1e-3) * torch.exp(-sizes[..., LOG_ERROR])
    of_sizes = errors_mm(sizes[..., :LOG_ERROR], diameters) @ torch.tensor([1, 0.3, 0.4])
    hopelessness = (sizes[..., LOG_ERROR].detach().exp() * unit_mm[..., 0] / _HOPELESS_FROM_MM).clamp(1, 4)
    of_section = (of_sizes + errors_mm(found_extents, extents).mean(2)) / hopelessness + 0.02 * surprise
    return (of_section * (1 + is_throat)).mean()


def train(weights: dict[str, Tensor], examples: list[Tensor], settings: TrainingSettings) -> None:
    """Improve the weights in place."""
    rng = np.random.default_rng(settings.seed)
    is_matrix = {name: name in LAYER_SHAPES and name not in _HEADS for name in weights}
    matrices, rest = (
        [value.requires_grad_() for name, value in weights.items() if is_matrix[name] == wanted]
        for wanted in (True, False)
    )
    optimizers = (
        Muon(matrices, lr=0, weight_decay=_WEIGHT_DECAY),
        torch.optim.Adam(rest, 0, betas=(0.9, 0.99), fused=True),
    )
    for step in range(settings.steps):
        loss_of(weights, _batch(rng, examples, settings.batch_size or 1)).backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), _GRADIENT_LIMIT)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = learning_rate(settings, step, ())
            optimizer.step()
            optimizer.zero_grad()


def save_weights(weights: dict[str, Tensor], path: Path) -> None:
    """Write what `bundled_layer` reads."""
    save_file({name: value.detach().half() for name, value in weights.items()}, path)


if __name__ == "__main__":
    torch.manual_seed(SETTINGS.seed)
    trained = first_weights()
    train(trained, simulated(range(EXAMPLE_COUNT)), SETTINGS)
    save_weights(trained, Path(sys.argv[1]))
