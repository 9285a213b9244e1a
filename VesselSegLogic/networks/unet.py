"""U-Net, Attention U-Net and Nested U-Net, in 2D and 3D."""

from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from .architecture import Architecture

_CONVOLUTION = {2: nn.Conv2d, 3: nn.Conv3d}
_TRANSPOSED = {2: nn.ConvTranspose2d, 3: nn.ConvTranspose3d}
_NORM = {2: nn.BatchNorm2d, 3: nn.BatchNorm3d}
_POOL = {2: functional.max_pool2d, 3: functional.max_pool3d}
_SHORTCUT_GAIN = 8  # Its few weights have far to go, and learn at the same rate as the rest.
_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def channels_last(images: Tensor) -> Tensor:
    """The same batch in the memory layout that convolutions are fastest in."""
    return images.contiguous(memory_format=_CHANNELS_LAST[images.ndim])


def _layer(dimensions: int, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = _CONVOLUTION[dimensions](
        inputs, outputs, kernel, stride, (kernel - stride) // 2, bias=False
    )
    return nn.Sequential(convolution, _NORM[dimensions](outputs), nn.ReLU(inplace=True))


class _Gate(nn.Module):
    """Additive attention: the decoder's features weight each voxel of the skip connection."""

    def __init__(self, dimensions: int, width: int) -> None:
        super().__init__()
        inner = max(width // 2, 1)
        self.skip = _CONVOLUTION[dimensions](width, inner, 1)
        self.signal = _CONVOLUTION[dimensions](width, inner, 1, bias=False)
        self.score = _CONVOLUTION[dimensions](inner, 1, 1)
        nn.init.constant_(self.score.get_parameter("bias"), 3.0)  # Start open, as a plain U-Net.

    def forward(self, skip: Tensor, signal: Tensor) -> Tensor:
        return skip * self.score((self.skip(skip) + self.signal(signal)).relu()).sigmoid()


class _DecoderNode(nn.Module):
    """Joins the features from the level below to those already made at this level."""

    def __init__(self, dimensions: int, below: int, width: int, *, skips: int, gated: bool) -> None:
        super().__init__()
        self.narrow = _CONVOLUTION[dimensions](below, width, 1, bias=False)
        self.gate = _Gate(dimensions, width) if gated else None
        self.block = nn.Sequential(
            _layer(dimensions, (skips + 1) * width, width), _layer(dimensions, width, width)
        )

    def forward(self, below: Tensor, skips: list[Tensor]) -> Tensor:
        raised = functional.interpolate(self.narrow(below), scale_factor=2).to(below.dtype)
        if self.gate is not None:
            skips = [self.gate(skip, raised) for skip in skips]
        return self.block(torch.cat([raised, *skips], dim=1))


class _FusedDecoderNode(nn.Module):
    """The same answers as a node whose norms are fused, without enlarging or joining any features.

    To double an image and then convolve it is one transposed convolution, with 8 weights a voxel for 27.
    """

    def __init__(self, dimensions: int, node: _DecoderNode) -> None:
        super().__init__()
        first, width = cast(nn.Conv3d, node.block.get_submodule("0.0")), node.narrow.out_channels
        self.narrow, self.last = node.narrow, node.block[1]
        with torch.device("meta"):
            self.below = _TRANSPOSED[dimensions](width, width, 4, 2, 1, bias=False)
            self.skip = _CONVOLUTION[dimensions](first.in_channels - width, width, 3, padding=1)
        kernel = first.weight[:, :width].transpose(0, 1)
        for axis in range(2, kernel.ndim):
            a, b, c = kernel.unbind(axis)
            kernel = torch.stack([c, b + c, a + b, a], axis)
        self.below.weight = nn.Parameter(kernel)
        self.skip.weight, self.skip.bias = nn.Parameter(first.weight[:, width:]), first.bias

    def forward(self, below: Tensor, skips: list[Tensor]) -> Tensor:
        joined = self.skip(torch.cat(skips, dim=1) if len(skips) > 1 else skips[0])
        return self.last(joined.add_(self.below(self.narrow(below))).relu_())


class UNet(nn.Module):
    """Maps ``(batch, in_channels, *size)`` to logits ``(batch, out_channels, *size)``.

    Decoder node ``(level, column)`` is UNet++'s X(level, column). The nested network has them all, and the
    other two only the last of each level, so the three share the names of their common layers.
    """

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        dimensions, widths, fold = architecture.dimensions, architecture.widths, architecture.fold
        entries = [_layer(dimensions, architecture.in_channels, widths[0], fold + 2, fold)]
        entries += [_layer(dimensions, above, width) for above, width in pairwise(widths)]
        self.encoder = nn.ModuleList(
            nn.Sequential(entry, _layer(dimensions, width, width))
            for entry, width in zip(entries, widths, strict=True)
        )
        nested = architecture.kind == "nested"
        self._nodes = [
            (level, diagonal - level)
            for diagonal in range(1 if nested else len(widths) - 1, len(widths))
            for level in reversed(range(diagonal))
        ]
        self.decoder = nn.ModuleDict(
            {
                f"{level}_{column}": _DecoderNode(
                    dimensions,
                    widths[level + 1],
                    widths[level],
                    skips=column if nested else 1,
                    gated=architecture.kind == "attention",
                )
                for level, column in self._nodes
            }
        )
        self.head = _TRANSPOSED[dimensions](widths[0], architecture.out_channels, fold, fold)
        nn.init.constant_(self.head.get_parameter("bias"), -4.0)  # Arteries are rare.
        self.shortcut = None
        if architecture.shortcut:
            self.shortcut = nn.Parameter(torch.zeros(architecture.in_channels * architecture.out_channels))
            kernels = self.head.weight.data.flatten(2)
            if not kernels.is_meta:  # Copying on that device takes 0.3 s of imports, and sets nothing.
                kernels[...] = kernels[..., :1].clone()  # Start without a chequer pattern.

    def encode(self, images: Tensor) -> list[Tensor]:
        """The features of each level, finest first."""
        pool, levels = _POOL[self.architecture.dimensions], list[Tensor]()
        for block in self.encoder:
            levels.append(block(pool(levels[-1], 2) if levels else channels_last(images)))
        return levels

    def decode(self, encoded: list[Tensor]) -> Tensor:
        """The features that the head turns into logits."""
        levels = [[features] for features in encoded]
        for level, column in self._nodes:
            levels[level].append(self.decoder[f"{level}_{column}"](levels[level + 1][-1], levels[level]))
        return levels[0][-1]

    def forward(self, images: Tensor) -> Tensor:
        logits = self.head(self.decode(self.encode(images)))
        if self.shortcut is None:
            return logits
        inputs, outputs = (batch.movedim(1, -1).flatten(0, -2) for batch in (images.to(logits.dtype), logits))
        weights = self.shortcut_weights().to(logits.dtype)
        return outputs.addmm(inputs, weights).view(logits.movedim(1, -1).shape).movedim(-1, 1)

    def shortcut_weights(self) -> Tensor:
        """``(in_channels, out_channels)``; zero without a shortcut."""
        shape = self.architecture.in_channels, self.architecture.out_channels
        return (
            self.head.weight.new_zeros(shape)
            if self.shortcut is None
            else _SHORTCUT_GAIN * self.shortcut.view(shape)
        )

    def lay_out_channels_last(self) -> "UNet":
        """Store the weights in the layout of `channels_last`."""
        for weight in self.parameters():
            if weight.ndim in _CHANNELS_LAST:
                weight.data = channels_last(weight.data)
        return self

    def fuse_layers(self) -> None:
        """Fold normalisation and upsampling into the convolutions. The network can then no longer learn."""
        self.eval()
        for layer in list(self.modules()):
            if isinstance(layer, nn.Sequential) and isinstance(layer[1], (nn.BatchNorm2d, nn.BatchNorm3d)):
                layer[0], layer[1] = fuse_conv_bn_eval(cast(nn.Conv3d, layer[0]), layer[1]), nn.Identity()
        for name, node in list(self.decoder.items()):
            if isinstance(node, _DecoderNode) and node.gate is None:
                self.decoder[name] = _FusedDecoderNode(self.architecture.dimensions, node)
