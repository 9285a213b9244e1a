"""Running a trained network."""

import copy
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

from .device import fast_dtype
from .unet import UNet


@lru_cache(maxsize=8)
def runnable(network: UNet, device: torch.device) -> UNet:
    """A copy of a finished network that is as fast as `device` can run it."""
    fast = copy.deepcopy(network)
    fast.fuse_norms()
    return fast.to(device, fast_dtype(device)).requires_grad_(False).lay_out_channels_last()


@torch.inference_mode()
def predict(network: UNet, images: Tensor) -> Tensor:
    """Logits, on the network's device and in its precision, for a batch of images of any size.

    The far sides are padded with zeros to a size that the network takes.
    """
    size = images.shape[2:]
    padding = [
        amount for side in reversed(size) for amount in (0, -side % network.architecture.size_multiple)
    ]
    logits = network(functional.pad(images.to(network.head.weight), padding))
    return logits[(..., *map(slice, size))]
