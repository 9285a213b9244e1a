"""From data and settings to a trained network."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch

from ..core.errors import InputError
from ..core.progress import Progress, no_progress
from ..networks.device import choose_device
from ..networks.model import Model, ModelSpec, load_model, model_bytes, model_from_bytes, new_network
from ..networks.unet import UNet
from .head.fine_task import FineTask
from .head.intracranial_task import IntracranialTask
from .head.orientation_task import OrientationTask
from .head.task import CtaTask, LocatorTask
from .loop import Epoch, fit
from .lumen.task import LumenTask
from .neck.layout_task import LayoutTask
from .neck.rim_task import RimTask
from .neck.task import NeckTask
from .settings import TrainingSettings
from .tasks import Network, Task, TrainingData

_TASKS: dict[tuple[str, str | None], type[Task]] = {
    ("cta", None): CtaTask,
    ("cta", "locator"): LocatorTask,
    ("cta", "orientation"): OrientationTask,
    ("cta", "intracranial"): IntracranialTask,
    ("cta", "fine"): FineTask,
    ("flow", None): NeckTask,
    ("flow", "layout"): LayoutTask,
    ("flow", "rim"): RimTask,
    ("lumen", None): LumenTask,
}


@dataclass(frozen=True)
class Trained:
    """A finished run.

    Attributes:
        network: The model's main network.
        stages: Its other networks, by role.
        starting_dice: The validation score of the network that the run started from, if any.
    """

    network: UNet
    spec: ModelSpec
    curve: list[Epoch]
    starting_dice: float | None
    stages: Mapping[str, Model]


def train(
    modality: str,
    data: TrainingData,
    settings: TrainingSettings,
    *,
    parent: Model | None = None,
    stage: str | None = None,
    device: str = "auto",
    checkpoint: Path | None = None,
    progress: Progress = no_progress,
) -> Trained:
    """Train one network of a model, from scratch or from the weights in `parent`.

    The model's other networks are those of `parent`, or else of the default model. A new main network has
    today's plan, so it also gets those that an older `parent` lacks.

    Args:
        stage: The role of the network to train; None is the main one.
    """
    if (modality, stage) not in _TASKS:
        roles = [role for kind, role in _TASKS if kind == modality and role]
        raise InputError(
            f"A {modality} model has no stage {stage!r}. Choose from {', '.join(roles) or 'none'}."
        )
    base = parent or load_model(modality)
    start = parent.stages.get(stage) if parent and stage else parent
    if stage in (
        "locator",
        "intracranial",
    ):  # They have the main network's layers, and so may start from that.
        start = start or parent
    settings = settings.continuing(start.spec) if start else settings
    where = choose_device(device)
    torch.manual_seed(settings.seed)
    task = _TASKS[modality, stage](replace(data, model=base), settings, where)
    network, starting_dice = new_network(task.spec.architecture).to(where), None
    if start:
        take_weights(network, task.spec, start)
        with torch.no_grad():
            starting_dice = task.score(network.eval())
    origin = {"started_from": start and start.sha256, "real_anatomy": bool(data.anatomy), **data.description}
    curve = fit(task, network, settings, checkpoint=checkpoint, data_identity=str(origin), progress=progress)
    record = {"settings": asdict(settings), "device": where.type, **origin, **asdict(curve[-1])}
    spec = replace(task.spec, training=record)
    if stage is None:
        return Trained(network, spec, curve, starting_dice, {**load_model(modality).stages, **base.stages})
    stages = {**base.stages, stage: model_from_bytes(model_bytes(network, spec), stage)}
    return Trained(base.network, base.spec, curve, starting_dice, stages)


def take_weights(network: Network, spec: ModelSpec, source: Model) -> None:
    """Copy the layers that both networks have. Inputs that `source` lacks start at zero.

    Outputs are matched by their labels, and those that `source` lacks start as a constant no.
    """
    theirs = source.network.state_dict()
    common = [label for label in spec.labels if label in source.spec.labels]
    new, old = ([labels.index(label) for label in common] for labels in (spec.labels, source.spec.labels))
    for name, mine in network.state_dict().items():
        if (given := theirs.get(name)) is None:
            continue
        given = given.to(mine.device)
        if name == "shortcut":
            given, mine = given.view(-1, len(source.spec.labels)), mine.view(-1, len(spec.labels))
            inputs = min(len(given), len(mine))
            mine[:inputs, new] = given[:inputs, old]
        elif given.shape == mine.shape:
            mine.copy_(given)
        elif name == "head.weight":
            mine.zero_()[:, new] = given[:, old]
        elif name == "head.bias":
            mine[new] = given[old]
        elif mine.ndim > 1 and given.shape[0] == mine.shape[0] and given.shape[2:] == mine.shape[2:]:
            inputs = min(given.shape[1], mine.shape[1])
            mine.zero_()[:, :inputs] = given[:, :inputs]
