"""A transformer that names the vessels of a slice by where each lies among the others."""

import torch
from torch import Tensor, nn

from .architecture import Architecture

_HEADS, _RELATIONS, _RELATION_WIDTH = 8, 6, 32
_GAP = 0.15  # 3 mm, in the unit of the places


class _Block(nn.Module):
    """Each vessel attends to the others, and learns what they are and where they lie."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.ask = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.join = nn.Linear(width + _HEADS * _RELATIONS, width)
        self.mix = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)
        )

    def forward(self, vessels: Tensor, relations: Tensor, bias: Tensor) -> Tensor:
        queries, keys, values = self.ask(vessels).unflatten(2, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        attention = (queries @ keys.mT / keys.shape[-1] ** 0.5 + bias).softmax(-1)
        seen = (attention @ values).transpose(1, 2), attention.transpose(1, 2) @ relations
        vessels = vessels + self.join(torch.cat([each.flatten(2) for each in seen], -1))
        return vessels + self.mix(vessels)


class LayoutNetwork(nn.Module):
    """Maps ``(slices, vessels, in_channels)`` to ``(slices, vessels, out_channels)``, in any order.

    The first inputs are a vessel's place from the midline and from the back, and its radius, in units of
    20 mm. One without a radius is padding. There is a block for each of the `widths`, which are all alike.
    """

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        width, depth = architecture.widths[0], len(architecture.widths)
        self.entry = nn.Sequential(
            nn.Linear(architecture.in_channels, width), nn.ReLU(), nn.Linear(width, width)
        )
        self.bias = nn.Sequential(
            nn.Linear(_RELATIONS, _RELATION_WIDTH), nn.ReLU(), nn.Linear(_RELATION_WIDTH, _HEADS * depth)
        )
        self.blocks = nn.ModuleList(_Block(width) for _ in range(depth))
        self.head = nn.Linear(width, architecture.out_channels)

    def forward(self, inputs: Tensor) -> Tensor:
        x, y, radius = inputs[..., :3].unbind(-1)
        relations = _relations(x, y, radius)
        biases = (3 * self.bias(relations)).masked_fill(radius[:, None, :, None] == 0, -1e4)
        vessels = self.entry(inputs)
        for block, bias in zip(self.blocks, biases.movedim(-1, 1).split(_HEADS, 1), strict=True):
            vessels = block(vessels, relations, bias)
        return self.head(vessels)


def _relations(x: Tensor, y: Tensor, radius: Tensor) -> Tensor:
    """``(slices, vessel, other, relation)``: its bearing, its distance, and how it mirrors the vessel."""
    side = x.sign()[..., None]
    lateral, mirrored = (side * (x[:, None] + way * x[..., None]) for way in (-1, 1))
    forward = y[:, None] - y[..., None]
    distance = torch.hypot(lateral, forward)
    gap = (distance - radius[:, None] - radius[..., None]).clamp(min=0)
    relations = (
        lateral / (distance + 2 * _GAP),
        forward / (distance + 2 * _GAP),
        (distance + _GAP).log(),
        (gap / -_GAP).exp(),
        (torch.hypot(mirrored, forward) + _GAP).log(),
        (2 * mirrored).tanh(),
    )
    return 2 * torch.stack(relations, -1)
