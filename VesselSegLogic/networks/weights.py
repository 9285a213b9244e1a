"""The files of the networks that users cannot choose, which hold weights alone."""

from pathlib import Path
from typing import TypeVar

from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from ..resources import resource_path

Module = TypeVar("Module", bound=nn.Module)


def stored_tensors(network: nn.Module) -> dict[str, Tensor]:
    """Its state, with the kernels in float16."""
    return {
        name: (value.half() if value.ndim > 1 else value).cpu().contiguous()
        for name, value in network.state_dict().items()
    }


def save_weights(network: nn.Module, path: Path) -> None:
    """Write what `load_weights` reads."""
    save_file(stored_tensors(network), path)


def load_weights(network: Module, *resource: str) -> Module:
    """The network with a bundled file's weights, ready to run."""
    network.load_state_dict(load_file(resource_path(*resource)))
    return network.eval().requires_grad_(False)
