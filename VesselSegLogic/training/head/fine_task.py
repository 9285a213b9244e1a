"""Training the CTA model's fine pass, which corrects the main network's answers voxel by voxel."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from ...core.hounsfield import SOFT_TISSUE_HU
from ...core.volume import Volume
from ...cta.segmentation.fine_pass import AROUND, LOGIT_SCALE, network_rows, readings
from ...cta.segmentation.predict import Runner
from ...networks.architecture import Architecture
from ...networks.model import ModelSpec
from ...networks.sparse import SparseUNet
from ..settings import TrainingSettings
from ..tasks import TrainingData
from .fields import blur, ramp
from .patches import Patch
from .task import CtaTask

ARCHITECTURE = Architecture(
    kind="sparse", dimensions=3, in_channels=2 * AROUND + 3, out_channels=1, widths=(32, 32, 48, 64)
)
BATCHES_PER_STEP, VALIDATION_BATCHES = 1 / 4, 16
"""Of the main network's patches."""
FEWEST_VOXELS, MOST_VOXELS = 100, 10000
BRIGHTNESS_BIAS, BRIGHTNESS_ERROR, LOGIT_ERROR = 0.03, 0.04, 0.4
"""A scan's brightness is taken from its brighter voxels, and so reads a little high."""
COARSEST_BLOCK = 8
UNTILED_VOXELS = 10**6
WIDE_WEIGHT = 0.3
"""Of a voxel deep in a wide artery, where one beside a thin vessel has 1."""
EDGE_SHARES = (0.25, 0.75)
"""Sharper than the main network's edge, so that doubt about a vessel does not make it thinner."""
LUMEN_WEIGHT = 1.4
"""Overlap is best where a voxel is taken at a little under even odds."""


@dataclass(frozen=True)
class Example:
    """The voxels of a patch that may be artery: their indices, `readings`, and truth and weight."""

    kji: Tensor
    read: Tensor
    targets: Tensor
    lumen_hu: float


def examples_of(patches: Iterable[Patch], runner: Runner) -> Iterator[Example]:
    """Each patch that has enough such voxels, cut down to a slab where an aorta gives it too many."""
    for patch in patches:
        if patch.lumen_hu <= SOFT_TISSUE_HU:
            continue
        found = runner.one_pass(Volume(patch.hu.cpu().numpy(), np.eye(4)), patch.told_hu or patch.lumen_hu)
        if len(found.near.kji) < FEWEST_VOXELS:
            continue
        first = max(0, len(found.near.kji) - MOST_VOXELS) // 2
        kji = found.near.kji[first : first + MOST_VOXELS]
        artery, at = patch.targets["artery"].cpu(), tuple(kji.T)
        weights = (1 - 2 * blur(artery.clamp(min=0), (1.4, 1.4, 1.4))[at]).clamp(min=WIDE_WEIGHT)
        targets = torch.stack([artery[at].clamp(min=0), weights * (artery[at] >= 0)], dim=1)
        yield Example(
            torch.from_numpy(kji).byte(), readings(found, kji).half(), targets.half(), patch.lumen_hu
        )


def _varied_rows(rng: Generator, example: Example) -> Tensor:
    """Mirrored, shifted against the blocks, and with errors in what the network is told."""
    kji, read = example.kji.to(torch.long, copy=True), example.read.float()
    around = torch.arange(AROUND).view(3, 3, 3)
    for axis in np.flatnonzero(rng.integers(2, size=3)).tolist():
        kji[:, axis], around = kji[:, axis].max() - kji[:, axis], around.flip(axis)
    if rng.random() < 0.5:
        kji, around = kji[:, [0, 2, 1]], around.transpose(1, 2)
    logits = read[:, AROUND:] + torch.from_numpy(rng.normal(0, LOGIT_ERROR, 2)).float()
    error = float(np.exp(rng.normal(BRIGHTNESS_BIAS, BRIGHTNESS_ERROR)))
    return network_rows(
        kji + torch.from_numpy(rng.integers(COARSEST_BLOCK, size=3)),
        torch.cat([read[:, around.flatten()], logits], dim=1),
        SOFT_TISSUE_HU + error * (example.lumen_hu - SOFT_TISSUE_HU),
    )


class FineTask:
    """Batches of examples, stacked too far apart to see each other. The batch size is in voxels."""

    def __init__(self, data: TrainingData, settings: TrainingSettings, device: torch.device) -> None:
        assert data.model is not None
        self.spec = ModelSpec(modality="cta", architecture=ARCHITECTURE, preprocessing={}, labels=("artery",))
        self._settings = settings
        task = CtaTask(data, TrainingSettings(seed=settings.seed), device)
        runner = Runner(data.model, device, most_voxels=UNTILED_VOXELS)

        def examples(steps: range) -> list[Example]:
            patches = (patch for step in steps for patch in task.patches(step))
            return list(examples_of(patches, runner))

        self._held_out = examples(range(VALIDATION_BATCHES))
        count = math.ceil(settings.steps * BATCHES_PER_STEP)
        self._examples = examples(range(VALIDATION_BATCHES, VALIDATION_BATCHES + count))

    def _stacked(self, rng: Generator, examples: list[Example]) -> tuple[Tensor, Tensor]:
        parts, floor = [], 0
        for example in examples:
            parts.append(rows := _varied_rows(rng, example))
            rows[:, 0] += floor
            floor = int(rows[:, 0].max()) + 2 * COARSEST_BLOCK
        targets = torch.cat([example.targets.float() for example in examples])
        return torch.cat(parts), targets

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        """The network's rows, and each one's truth and weight."""
        rng, chosen = np.random.default_rng([self._settings.seed, step]), list[Example]()
        while sum(len(example.kji) for example in chosen) < (self._settings.batch_size or 1):
            chosen.append(self._examples[rng.integers(len(self._examples))])
        return self._stacked(rng, chosen)

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Cross-entropy."""
        lumen, weights = ramp(targets[:, 0], *EDGE_SHARES), targets[:, 1]
        return functional.binary_cross_entropy_with_logits(
            LOGIT_SCALE * logits.float(), lumen, weights, pos_weight=lumen.new_tensor(LUMEN_WEIGHT)
        )

    def score(self, network: SparseUNet) -> float:
        """Dice among the voxels, by their weights."""
        rows, targets = self._stacked(np.random.default_rng(0), self._held_out)
        found, true, weights = network(rows) > 0, targets[:, 0] > 0.5, targets[:, 1]
        return float(2 * weights[found & true].sum() / (weights[found].sum() + weights[true].sum()))
