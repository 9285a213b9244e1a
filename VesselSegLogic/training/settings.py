"""What a user chooses about a training run."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..core.errors import InputError

if TYPE_CHECKING:
    from ..networks.model import ModelSpec

OPTIMIZERS = ("muon", "adam")
SCHEDULES = ("decay", "constant", "plateau")
LOSSES = ("dice", "l2")
HELD_OUT_SHARE = 0.15


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    """The recipe of a training run. None takes the value of the model that it starts from, or the modality's.

    Attributes:
        network: ``unet``, ``attention`` or ``nested``.
        widths: The channels of each level, finest first.
        fold: See `Architecture`.
        dimensions: 2 trains a CTA network on axial slices.
        steps: The number of batches.
        batch_size: Images or patches in a batch.
        optimizer: ``muon``, which needs fewer steps, or the papers' ``adam``.
        learning_rate: The highest learning rate.
        schedule: ``decay`` warms up, holds and falls to zero; ``plateau`` halves the rate after 30 epochs
            without a better validation score; ``constant`` does neither.
        epoch_steps: The steps between two validations, each of which also writes a checkpoint.
        loss: ``dice`` is cross-entropy plus soft Dice; ``l2`` is the squared error of the probabilities.
        simulated_share: The share of each batch that is simulated, where there are labelled cases too.
        settling_share: The last share of the steps, in which batch normalisation keeps its statistics, so
            that the network learns as it will be run. None is 0, or 1 after a model that was trained so.
        seed: Fixes the first weights, the split and the batches.
    """

    network: str | None = None
    widths: tuple[int, ...] | None = None
    fold: int | None = None
    dimensions: int | None = None
    steps: int = 2000
    batch_size: int | None = None
    optimizer: str = "muon"
    learning_rate: float = 0.003
    schedule: str = "decay"
    epoch_steps: int = 100
    loss: str = "dice"
    simulated_share: float = 0.25
    settling_share: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in (("optimizer", OPTIMIZERS), ("schedule", SCHEDULES), ("loss", LOSSES)):
            if getattr(self, name) not in choices:
                raise InputError(
                    f"There is no {name} {getattr(self, name)!r}. Choose from {', '.join(choices)}."
                )
        for name in ("steps", "batch_size", "learning_rate", "epoch_steps"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(f"{name} is {value}. Give a number above zero.")
        for name in ("simulated_share", "settling_share"):
            if not 0 <= (value := getattr(self, name) or 0) <= 1:
                raise InputError(f"{name} is {value}. Give a share from 0 to 1.")
        if self.seed < 0:
            raise InputError(f"seed is {self.seed}. Give zero or more.")

    def continuing(self, parent: "ModelSpec") -> "TrainingSettings":
        """These settings with the sizes of the model that the run starts from."""
        sizes = {name: getattr(parent.architecture, name) for name in ("widths", "fold", "dimensions")}
        if any(getattr(self, name) not in (None, size) for name, size in sizes.items()):
            raise InputError(
                "The model to start from has other widths, fold or dimensions. Leave those options and "
                "--preset out, or train from scratch."
            )
        # The statistics of such a model no longer describe its features, so renewing them would wreck it.
        is_settled = parent.training.get("settings", {}).get("settling_share") == 1
        settling_share = 1.0 if is_settled and self.settling_share is None else self.settling_share
        network = self.network or parent.architecture.kind
        return replace(self, network=network, settling_share=settling_share, **sizes)


FINE_TUNING = TrainingSettings(steps=500, learning_rate=0.001)
"""For a trained model and a few dozen cases, whose validation score stops rising within 200 steps."""

STAGE_RECIPES = {
    "orientation": TrainingSettings(
        steps=1000, batch_size=2, learning_rate=0.004, settling_share=0.3, seed=70
    ),
    "locator": TrainingSettings(steps=1600, learning_rate=0.002, epoch_steps=200, seed=60),
    "intracranial": TrainingSettings(steps=5500, learning_rate=0.002, epoch_steps=250, seed=80),
    "fine": TrainingSettings(steps=9000, batch_size=24000, epoch_steps=500, seed=50),
    "layout": TrainingSettings(steps=5000, batch_size=64, learning_rate=0.005, epoch_steps=1000),
    "rim": TrainingSettings(steps=40000, batch_size=11, epoch_steps=2000, settling_share=0.4),
}
"""For a model's other networks. A batch of ``fine`` is counted in voxels."""

_PAPER_WIDTHS = (64, 128, 256, 512, 1024)
PRESETS = {
    "paper-cta": TrainingSettings(
        widths=_PAPER_WIDTHS,
        fold=1,
        dimensions=2,
        optimizer="adam",
        learning_rate=0.01,
        schedule="constant",
        loss="l2",
        steps=100 * 128,
        epoch_steps=128,
        batch_size=4,
        simulated_share=0,
    ),
    "paper-flow": TrainingSettings(
        widths=_PAPER_WIDTHS,
        fold=1,
        optimizer="adam",
        learning_rate=0.001,
        schedule="plateau",
        steps=1000 * 16,
        epoch_steps=16,
        batch_size=8,
        simulated_share=0,
    ),
}
"""The papers' recipes. An epoch is the size of their training sets: 2052 slices and 130 scans."""
