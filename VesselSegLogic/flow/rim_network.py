"""The rim network, which sees the close-ups of a scan's arteries together.

How bright the blood is and how far it is blurred decide the flow of a thin artery. One close-up hardly shows
them, but they are much the same in all.
"""

from functools import cache

import torch
from torch import Tensor, nn

from ..networks.architecture import Architecture
from ..networks.unet import UNet
from ..networks.weights import load_weights
from .close_up import INPUTS, OUTPUTS

WEIGHTS_FILE = ("Models", "flow-rim.safetensors")

_WIDTHS = (48, 64, 80)
_SHARED_WIDTH = 96


class RimNetwork(UNet):
    """Maps ``(scans, arteries, INPUTS, *size)`` to logits ``(scans, arteries, OUTPUTS, *size)``."""

    def __init__(self) -> None:
        shape = Architecture(
            kind="unet", dimensions=2, in_channels=INPUTS, out_channels=len(OUTPUTS), widths=_WIDTHS, fold=2
        )
        super().__init__(shape)
        self.tell = nn.Sequential(nn.Linear(sum(_WIDTHS), _SHARED_WIDTH), nn.ReLU())
        self.hear = nn.Sequential(
            nn.Linear(2 * _SHARED_WIDTH, _SHARED_WIDTH), nn.ReLU(), nn.Linear(_SHARED_WIDTH, sum(_WIDTHS))
        )
        for weight in self.hear[-1].parameters():
            nn.init.zeros_(weight)

    def forward(self, images: Tensor) -> Tensor:
        levels = self.encode(images.flatten(0, 1))
        told = self.tell(torch.cat([level.mean((2, 3)) for level in levels], 1)).unflatten(
            0, images.shape[:2]
        )
        heard = self.hear(torch.cat([told, told.mean(1, keepdim=True).expand_as(told)], 2)).flatten(0, 1)
        shifts = heard[..., None, None].split(_WIDTHS, 1)
        shifted = [level + shift for level, shift in zip(levels, shifts, strict=True)]
        return self.decode(shifted).unflatten(0, images.shape[:2])


@cache
def bundled_network() -> RimNetwork:
    """The trained network."""
    return load_weights(RimNetwork(), *WEIGHTS_FILE)
