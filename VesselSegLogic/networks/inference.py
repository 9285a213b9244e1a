"""Running a trained network."""

import copy
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .device import fast_dtype
from .unet import UNet, channels_last


@lru_cache(maxsize=8)
def runnable(network: UNet, device: torch.device) -> UNet:
    """A copy of a finished network that is as fast as `device` can run it."""
    fast = copy.deepcopy(network)
    fast.fuse_layers()
    return fast.to(device, fast_dtype(device)).requires_grad_(False).lay_out_channels_last()


def _padded(network: UNet, images: Tensor) -> Tensor:
    """With zeros on the far sides, up to a size that the network takes."""
    multiple = network.architecture.size_multiple
    padding = [amount for side in reversed(images.shape[2:]) for amount in (0, -side % multiple)]
    images = images.to(network.head.weight)
    return channels_last(functional.pad(images, padding) if any(padding) else images)


@torch.inference_mode()
def predict(network: UNet, images: Tensor) -> Tensor:
    """Logits, on the network's device and in its precision, for a batch of images of any size."""
    return network(_padded(network, images))[(..., *map(slice, images.shape[2:]))]


class Features:
    """A network's last features of one volume, from which only the logits that are needed get computed.

    A 2D network takes the volume's slices. `channels` are ``(1, in_channels, *size)``.
    """

    @torch.inference_mode()
    def __init__(self, network: UNet, channels: Tensor) -> None:
        self._network, self._size = runnable(network, channels.device), channels.shape[2:]
        is_3d = network.architecture.dimensions == 3
        images = _padded(self._network, channels if is_3d else channels[0].transpose(0, 1))
        features = self._network.decode(self._network.encode(images))
        self._inputs, self._features = (
            batch.movedim(1, -1).flatten(0, int(is_3d)) for batch in (images, features)
        )
        weight = self._network.head.weight
        self._kernel = (weight if is_3d else weight[:, :, None]).movedim(1, -1).float()

    @torch.inference_mode()
    def first(self, count: int) -> np.ndarray:
        """``(count, *size)``: the first outputs of every voxel."""
        network, blocks, fold = self._network, self._features.shape[:3], self._kernel.shape[1:4]
        logits = torch.empty((count, *self._inputs.shape[:3]), device=self._inputs.device)
        kernel, shortcut = self._kernel[..., :count].flatten(1), network.shortcut_weights()[:, :count].float()
        bias = network.head.get_parameter("bias")[:count, None].float()
        for z in range(blocks[0]):  # A layer of blocks stays in the processor's cache.
            slices = slice(z * fold[0], (z + 1) * fold[0])
            own = torch.addmm(bias, shortcut.T, self._inputs[slices].flatten(0, 2).float().T)
            own = own.view(count, fold[0], blocks[1], fold[1], blocks[2], fold[2])
            around = (self._features[z].float() @ kernel).view(*blocks[1:], *fold, count)
            torch.add(own, around.permute(5, 2, 0, 3, 1, 4), out=logits[:, slices].view(own.shape))
        return logits[:, : self._size[0], : self._size[1], : self._size[2]].cpu().numpy()

    @torch.inference_mode()
    def at(self, kji: np.ndarray) -> Tensor:
        """``(n, out_channels)`` on the CPU: all outputs of these voxels."""
        voxels = torch.from_numpy(kji).to(self._inputs.device)
        fold = voxels.new_tensor(self._kernel.shape[1:4])
        logits = self._inputs[*voxels.T].float() @ self._network.shortcut_weights().float()
        within = (voxels % fold * torch.stack([fold[1] * fold[2], fold[2], fold[0] ** 0])).sum(dim=1)
        for number, kernel in enumerate(self._kernel.flatten(1, 3).unbind(1)):
            rows = (within == number).nonzero()[:, 0]
            logits.index_add_(0, rows, self._features[*(voxels[rows] // fold).T].float() @ kernel)
        return (logits + self._network.head.get_parameter("bias")).cpu()
