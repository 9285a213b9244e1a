"""A model: its networks with the plan for running them, and its file."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from ..core.errors import InputError
from .architecture import Architecture
from .catalogue import PURPOSES, model_path, shared_paths
from .grouped import GroupedUNet
from .layout import LayoutNetwork
from .migration import planned_spec
from .rays import RayNetwork
from .sparse import SparseUNet
from .unet import UNet

FORMAT_VERSION = 2
_HEADER_KEY = "vesselseg"
_STAGE_PREFIX = "stages/"
_NETWORKS = {"sparse": SparseUNet, "grouped": GroupedUNet, "layout": LayoutNetwork, "rays": RayNetwork}


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """The plan in a model file.

    Attributes:
        modality: ``cta`` or ``flow``.
        architecture: The shape of its main network.
        preprocessing: How a scan becomes that network's input, such as ``spacing_mm``.
        labels: The meaning of each output channel.
        postprocessing: The names of the steps that follow the networks, in order.
        training: How the weights were made. It does not affect the result.
    """

    modality: str
    architecture: Architecture
    preprocessing: Mapping[str, Any]
    labels: tuple[str, ...]
    postprocessing: tuple[str, ...] = ()
    training: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Model:
    """A loaded model file. It is shared between callers, so copy a network before changing it.

    Attributes:
        content: The file's bytes.
        stages: Its other networks by their role, such as ``fine``. Each is a model file too.
    """

    name: str
    content: bytes = field(repr=False)
    spec: ModelSpec
    network: Any
    stages: Mapping[str, "Model"] = field(default_factory=dict)

    @property
    def sha256(self) -> str:
        """Of the file."""
        return hashlib.sha256(self.content).hexdigest()

    @property
    def identity(self) -> dict[str, str]:
        """What a result records of it: its ``name`` and ``sha256``, and ``ROLE_sha256`` for each stage."""
        stages = {f"{role}_sha256": stage.sha256 for role, stage in self.stages.items()}
        return {"name": self.name, "sha256": self.sha256, **stages}


def new_network(architecture: Architecture) -> Any:
    """With random weights."""
    return _NETWORKS.get(architecture.kind, UNet)(architecture)


def _checksum(tensors: Mapping[str, Tensor], spec: object) -> str:
    content = safetensors.torch.save(dict(tensors)) + json.dumps(spec, sort_keys=True).encode()
    return hashlib.sha256(content).hexdigest()


def model_bytes(
    network: nn.Module,
    spec: ModelSpec,
    stages: Mapping[str, Model] | None = None,
    *,
    shared: Collection[str] = (),
) -> bytes:
    """The content of a model file: safetensors in float16, with the plan and a checksum in its header.

    It holds a copy of each stage, so that it outlives the bundled ones. Only the roles in `shared`, which
    the bundled models have in common, are named by their checksum alone.
    """
    tensors = {
        name: (value.half() if value.ndim > 1 else value).cpu().contiguous()
        for name, value in network.state_dict().items()
    }
    stages = stages or {}
    for role in stages.keys() - shared:
        tensors[_STAGE_PREFIX + role] = torch.frombuffer(bytearray(stages[role].content), dtype=torch.uint8)
    described = {**asdict(spec), "stages": {role: stage.sha256 for role, stage in stages.items()}}
    header = {"format_version": FORMAT_VERSION, "spec": described, "checksum": _checksum(tensors, described)}
    return safetensors.torch.save(tensors, metadata={_HEADER_KEY: json.dumps(header)})


def load_model(modality: str, model: str | Path | None = None) -> Model:
    """Load a bundled model by name, the default (None) or a file, once while the file is unchanged."""
    path = model_path(modality, model)
    loaded = _read(path.resolve(), path.stat().st_mtime_ns)
    if loaded.spec.modality != modality:
        raise InputError(f"{path.name} is not a model for {PURPOSES[modality]}. Choose one that is.")
    return loaded


@lru_cache(maxsize=8)
def _read(path: Path, modified_ns: int) -> Model:
    try:
        return model_from_bytes(path.read_bytes(), path.stem)
    except _NewerFormatError as error:
        raise InputError(
            f"{path.name} has model format {error}, from a newer VesselSeg. Update VesselSeg."
        ) from None
    except (SafetensorError, OSError, LookupError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{path.name} is damaged, or is not a VesselSeg model. Give a file made by `vesselseg train`."
        ) from error


class _NewerFormatError(Exception):
    pass


def model_from_bytes(content: bytes, name: str) -> Model:
    """The inverse of `model_bytes`."""
    tensors = safetensors.torch.load(content)
    # safetensors gives the metadata of files only. Its format begins with the length of a JSON header.
    metadata = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])["__metadata__"]
    header = json.loads(metadata[_HEADER_KEY])
    if (version := int(header["format_version"])) > FORMAT_VERSION:
        raise _NewerFormatError(version)
    if header["checksum"] != _checksum(tensors, header["spec"]):
        raise ValueError("the checksum does not match")
    plan = planned_spec(header["spec"], version)
    stages = {
        role: _stage(tensors.pop(_STAGE_PREFIX + role, None), plan["modality"], role, sha256)
        for role, sha256 in plan.pop("stages").items()
    }
    plan["architecture"] = Architecture(**plan["architecture"])
    with torch.device("meta"):  # The header's sizes take no memory until the weights bear them out.
        network = new_network(plan["architecture"])
    network.load_state_dict(tensors, assign=True)
    spec = ModelSpec(**{**plan, **{key: tuple(plan[key]) for key in ("labels", "postprocessing")}})
    return Model(name, content, spec, network.float().eval().requires_grad_(False), stages)


def _stage(copy: Tensor | None, modality: str, role: str, sha256: str) -> Model:
    if copy is not None:
        return model_from_bytes(copy.numpy().tobytes(), role)
    shared = (_read(path, path.stat().st_mtime_ns) for path in shared_paths(modality, role))
    return {stage.sha256: stage for stage in shared}[sha256]
