"""A trained network with all that is needed to run it, and its file."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open

from ..errors import InputError
from .architecture import Architecture
from .catalogue import MODALITIES, model_path
from .unet import UNet
from .weights import stored_tensors

FORMAT_VERSION = 1
_HEADER_KEY = "vesselseg"


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """What a model file says about its weights.

    Attributes:
        modality: ``cta`` or ``flow``.
        architecture: The network's shape.
        preprocessing: How a scan becomes the network's input, such as ``spacing_mm``.
        labels: The meaning of each output channel.
        training: How the weights were made. It does not affect the result.
    """

    modality: str
    architecture: Architecture
    preprocessing: Mapping[str, Any]
    labels: tuple[str, ...]
    training: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Model:
    """A loaded model file. It is shared between callers, so copy the network before changing it."""

    name: str
    sha256: str
    spec: ModelSpec
    network: UNet


def _checksum(tensors: Mapping[str, torch.Tensor], spec: object) -> str:
    content = safetensors.torch.save(dict(tensors)) + json.dumps(spec, sort_keys=True).encode()
    return hashlib.sha256(content).hexdigest()


def model_bytes(network: UNet, spec: ModelSpec) -> bytes:
    """The content of a model file: safetensors in float16, with the spec and a checksum in its header."""
    tensors, described = stored_tensors(network), asdict(spec)
    header = {"format_version": FORMAT_VERSION, "spec": described, "checksum": _checksum(tensors, described)}
    return safetensors.torch.save(tensors, metadata={_HEADER_KEY: json.dumps(header)})


def load_model(modality: str, model: str | Path | None = None) -> Model:
    """Load a bundled model by name, the default (None) or a file, once while the file is unchanged."""
    path = model_path(modality, model)
    loaded = _read(path.resolve(), path.stat().st_mtime_ns)
    if loaded.spec.modality != modality:
        raise InputError(f"{path.name} is not a model for {MODALITIES[modality]}. Choose one that is.")
    return loaded


@lru_cache(maxsize=8)
def _read(path: Path, modified_ns: int) -> Model:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[_HEADER_KEY])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        version = int(header["format_version"])
        if version <= FORMAT_VERSION:
            return Model(path.stem, hashlib.sha256(path.read_bytes()).hexdigest(), *_rebuild(header, tensors))
    except (SafetensorError, OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{path.name} is damaged, or is not a VesselSeg model. Give a file made by `vesselseg train`."
        ) from error
    raise InputError(f"{path.name} has model format {version}, from a newer VesselSeg. Update VesselSeg.")


def _rebuild(header: Mapping[str, Any], tensors: Mapping[str, torch.Tensor]) -> tuple[ModelSpec, UNet]:
    stored = header["spec"]
    if header["checksum"] != _checksum(tensors, stored):
        raise ValueError("the checksum does not match")
    architecture = Architecture(**stored["architecture"])
    with torch.device("meta"):  # The header's sizes take no memory until the weights bear them out.
        network = UNet(architecture)
    network.load_state_dict(tensors, assign=True)
    spec = ModelSpec(**{**stored, "architecture": architecture, "labels": tuple(stored["labels"])})
    return spec, network.float().eval()
