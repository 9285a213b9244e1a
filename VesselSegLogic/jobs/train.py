"""Training a model, from a user's choices to its file."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import torch

from ..networks.device import choose_device
from ..networks.model import load_model, model_bytes
from ..networks.unet import UNet
from ..progress import Progress, no_progress
from ..training.loop import Epoch, fit
from ..training.settings import TrainingSettings
from ..training.tasks import Task, TrainingData


def _task_type(modality: str) -> type[Task]:
    if modality == "cta":
        from ..training.head.task import CtaTask

        return CtaTask
    from ..training.neck.task import NeckTask

    return NeckTask


def run_train(
    modality: str,
    output: Path,
    settings: TrainingSettings,
    *,
    anatomy: Path | None = None,
    start_from: str | Path | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> list[Epoch]:
    """Train a ``cta`` or ``flow`` model and write it to `output`."""
    parent = load_model(modality, start_from) if start_from else None
    if parent:
        shape = parent.spec.architecture
        settings = replace(settings, widths=shape.widths, fold=shape.fold, dimensions=shape.dimensions)
    where = choose_device(device)
    torch.manual_seed(settings.seed)
    task = _task_type(modality)(TrainingData(anatomy), settings, where)
    network = UNet(task.spec.architecture)
    if parent:
        network.start_from(parent.network)
    output.parent.mkdir(parents=True, exist_ok=True)
    checkpoint = output.with_suffix(".checkpoint")
    curve = fit(task, network.to(where), settings, checkpoint=checkpoint, progress=progress)
    record = {"settings": asdict(settings), "started_from": parent and parent.sha256, **asdict(curve[-1])}
    output.write_bytes(model_bytes(network, replace(task.spec, training=record)))
    output.with_suffix(".json").write_text(json.dumps(list(map(asdict, curve))))
    checkpoint.unlink()
    return curve
