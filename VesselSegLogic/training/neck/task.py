"""Learning the arteries of the neck, as a task for the training loop."""

from functools import lru_cache, partial

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from ...core.errors import InputError
from ...core.phase_contrast import PhaseContrast
from ...flow.segmentation.network_input import PREPROCESSING
from ...flow.segmentation.network_output import CHANNELS, OTHER, probabilities, split_logits
from ...networks.architecture import Architecture
from ...networks.inference import predict
from ...networks.model import ModelSpec
from ...networks.unet import UNet
from ..settings import TrainingSettings
from ..tasks import TrainingData, chosen_architecture
from .examples import Example, labelled_example, simulated_example, window
from .real_tissue import anatomy_files, read_tissues

ARCHITECTURE = Architecture(
    kind="unet", dimensions=2, in_channels=2, out_channels=len(CHANNELS), widths=(16, 48, 64, 96), fold=2
)
BATCH_SIZE = 8
USES_PER_NECK = 12
"""Simulation costs more than a step of training, so each neck is shown this often, augmented."""
FIRST_NECKS, POOL_NECKS, VALIDATION_NECKS = 32, 1500, 48
FIRST_SEED, SEEDS_PER_RUN = 10**8, 10**7
"""Training draws its necks from seeds far above those that tests and benchmarks use."""

UNNAMED_WEIGHT = 0.15
"""Of the outline's error anywhere but at a named artery."""
TYPICAL_LUMEN_PIXELS = 20.0
PIXELS_PER_IMAGE = 300
VESSEL_PIXELS = 7
NAMING_WEIGHT = 0.25


class NeckTask:
    """Batches from a rolling pool of simulated necks, mixed with the user's cases if there are any."""

    def __init__(
        self, data: TrainingData[PhaseContrast], settings: TrainingSettings, device: torch.device
    ) -> None:
        architecture = chosen_architecture(ARCHITECTURE, settings)
        if architecture.dimensions != 2:
            raise InputError("A flow model works on one slice. Leave out --dimensions.")
        self._settings, self._device = settings, device
        self._batch_size = settings.batch_size or BATCH_SIZE
        self._first_seed = FIRST_SEED + settings.seed * SEEDS_PER_RUN
        tissues = read_tissues(anatomy_files(data.anatomy)) if data.anatomy else []
        self._simulated = lru_cache(2 * POOL_NECKS)(partial(simulated_example, tissues=tissues))
        self._cases = [labelled_example(*case) for case in data.cases]
        self._simulated_share = settings.simulated_share if self._cases else 1.0
        self.spec = ModelSpec(
            modality="flow",
            architecture=architecture,
            preprocessing=PREPROCESSING,
            labels=CHANNELS,
        )
        held_out = [labelled_example(*case) for case in data.held_out] or [
            simulated_example(FIRST_SEED - 1 - number, tissues) for number in range(VALIDATION_NECKS)
        ]
        self._validation = torch.stack([window(example) for example in held_out]).to(device)

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        """Inputs, and as targets the lumen and the labels."""
        rng = np.random.default_rng([self._settings.seed, step])
        windows = torch.stack([window(self._draw(rng, step), rng) for _ in range(self._batch_size)])
        return windows[:, :2].to(self._device), windows[:, 2:].to(self._device)

    def _draw(self, rng: Generator, step: int) -> Example:
        if rng.random() >= self._simulated_share:
            return self._cases[rng.integers(len(self._cases))]
        made = FIRST_NECKS + int(step * self._batch_size * self._simulated_share / USES_PER_NECK)
        return self._simulated(self._first_seed + int(rng.integers(max(made - POOL_NECKS, 0), made)))

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """The error of the outlines plus that of the names, in which small vessels count like large ones."""
        lumen_logits, name_logits = split_logits(logits)
        lumen, labels = targets[:, 0], targets[:, 1].long()
        found = lumen_logits.sigmoid()
        squared = self._settings.loss == "l2"
        if squared:
            errors = (found - lumen) ** 2
        else:
            errors = functional.binary_cross_entropy_with_logits(lumen_logits, lumen, reduction="none")
        outlines = (errors * _outline_weights(lumen, labels)).sum() / PIXELS_PER_IMAGE
        names = _naming_error(name_logits, torch.maximum(lumen, found.detach()), labels, squared=squared)
        return (outlines + NAMING_WEIGHT * names) / len(logits)

    def score(self, network: UNet) -> float:
        """Mean Dice over the named arteries, pixel by pixel, with no naming rules applied."""
        scores = []
        for windows in self._validation.split(self._batch_size):
            lumen, names = probabilities(predict(network, windows[:, :2]))
            found = functional.one_hot(names.argmax(1), OTHER + 1)[..., :OTHER] * (lumen > 0.5)[..., None]
            true = functional.one_hot((windows[:, 3] * (windows[:, 2] > 0.5)).long(), OTHER + 2)[..., 1:-1]
            sizes = (found + true).sum((1, 2))
            scores.append((2 * (found * true).sum((1, 2)) / sizes)[sizes > 0])
        return torch.cat(scores).mean().item()


def _outline_weights(lumen: Tensor, labels: Tensor) -> Tensor:
    """Each pixel's weight: most at a small named artery, whose overlap suffers most from a misplaced edge."""
    sizes = lumen.new_zeros(len(lumen), OTHER + 2).scatter_add_(1, labels.flatten(1), lumen.flatten(1))
    weights = (TYPICAL_LUMEN_PIXELS / sizes.clamp(min=TYPICAL_LUMEN_PIXELS / 3)) ** 0.7
    weights[:, [0, -1]] = UNNAMED_WEIGHT
    return weights.gather(1, labels.flatten(1)).view_as(lumen)


def _naming_error(logits: Tensor, vessels: Tensor, labels: Tensor, *, squared: bool) -> Tensor:
    """The error in the pixels that are, or are taken for, a vessel. Each vessel weighs about 1."""
    image, row, column = torch.nonzero(vessels > 0.2, as_tuple=True)
    true = (labels[image, row, column] - 1) % (OTHER + 1)  # A false vessel is an other vessel.
    chosen = logits.permute(0, 2, 3, 1)[image, row, column].float()
    if squared:
        errors = ((chosen.softmax(1) - functional.one_hot(true, OTHER + 1)) ** 2).sum(1)
    else:
        errors = functional.cross_entropy(chosen, true, reduction="none")
    nearby = functional.avg_pool2d(
        vessels, (1, VESSEL_PIXELS), 1, (0, VESSEL_PIXELS // 2), divisor_override=1
    )
    nearby = functional.avg_pool2d(nearby, (VESSEL_PIXELS, 1), 1, (VESSEL_PIXELS // 2, 0), divisor_override=1)
    return (errors * vessels[image, row, column] / nearby[image, row, column].clamp(min=3)).sum()
