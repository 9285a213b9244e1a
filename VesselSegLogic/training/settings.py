"""What a user chooses about a training run."""

from dataclasses import dataclass

from ..errors import InputError

OPTIMIZERS = ("muon", "adam")
SCHEDULES = ("decay", "constant", "plateau")
LOSSES = ("dice", "l2")


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    """The recipe of a training run. None takes the modality's own value.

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
        seed: Fixes the first weights, the split and the batches.
    """

    network: str = "unet"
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
        if not 0 <= self.simulated_share <= 1:
            raise InputError(f"simulated_share is {self.simulated_share}. Give a share from 0 to 1.")
        if self.seed < 0:
            raise InputError(f"seed is {self.seed}. Give zero or more.")
