"""From data and settings to a trained network."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch

from ..networks.device import choose_device
from ..networks.model import Model, ModelSpec
from ..networks.unet import UNet
from ..progress import Progress, no_progress
from .head.task import CtaTask
from .loop import Epoch, fit
from .neck.task import NeckTask
from .settings import TrainingSettings
from .tasks import Task, TrainingData

_TASKS: dict[str, type[Task]] = {"cta": CtaTask, "flow": NeckTask}


@dataclass(frozen=True)
class Trained:
    """A finished run. `starting_dice` is the validation score of the model that it started from, if any."""

    network: UNet
    spec: ModelSpec
    curve: list[Epoch]
    starting_dice: float | None


def train(
    modality: str,
    data: TrainingData,
    settings: TrainingSettings,
    *,
    parent: Model | None = None,
    device: str = "auto",
    checkpoint: Path | None = None,
    progress: Progress = no_progress,
) -> Trained:
    """Train a ``cta`` or ``flow`` network from scratch, or from the weights and sizes of `parent`."""
    settings = settings.continuing(parent.spec) if parent else settings
    where = choose_device(device)
    torch.manual_seed(settings.seed)
    task = _TASKS[modality](data, settings, where)
    network, starting_dice = UNet(task.spec.architecture).to(where), None
    if parent:
        network.start_from(parent.network)
        with torch.no_grad():
            starting_dice = task.score(network.eval())
    origin = {
        "started_from": parent and parent.sha256,
        "real_anatomy": bool(data.anatomy),
        **data.description,
    }
    curve = fit(task, network, settings, checkpoint=checkpoint, data_identity=str(origin), progress=progress)
    record = {"settings": asdict(settings), "device": where.type, **origin, **asdict(curve[-1])}
    return Trained(network, replace(task.spec, training=record), curve, starting_dice)
