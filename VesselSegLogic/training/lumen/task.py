"""Training the section reader on simulated arteries."""

from collections.abc import Sequence
from itertools import count, islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...core.volume import Volume
from ...cta.lumen.rays import INPUT_COUNT, OUTPUTS, RAY_COUNT, Answers, Rays, ray_inputs
from ...networks.architecture import Architecture
from ...networks.model import ModelSpec
from ...networks.rays import RayNetwork
from ..head.anatomy import Anatomy
from ..head.procedural_anatomy import procedural_head
from ..head.real_anatomy import PATIENTS, whole_patient
from ..settings import TrainingSettings
from ..tasks import TrainingData
from .acquisition import Example
from .backgrounds import read_backgrounds
from .patients import patient_examples
from .phantoms import phantom_example

ARCHITECTURE = Architecture(
    kind="rays", dimensions=3, in_channels=INPUT_COUNT, out_channels=len(OUTPUTS), widths=(64, 128)
)
USES_PER_ARTERY, VALIDATION_ARTERIES = 10, 200
TAIL = 0.05
"""The share of true diameters that is to lie below the interval, and the share above."""
UNCALIBRATED_SHARE = 0.2
EXACT_WITHIN_MM, HOPELESS_FROM_MM, USUAL_REACH_MM = 0.1, 0.5, 6.0
"""A section counts for less if its interval is wider than the second, or its rays longer than the third."""


def simulated(
    first_seed: int, number: int, anatomies: Sequence[Anatomy], backgrounds: Sequence[Volume] = ()
) -> Example:
    """One batch, half of phantoms and half from patients."""
    phantoms = (phantom_example(first_seed + n, backgrounds) for n in range(number // 2))
    patients = (
        example
        for seed in count(first_seed)
        for example in patient_examples(seed, anatomies[seed % len(anatomies)])
    )
    return Example(*map(torch.stack, zip(*phantoms, *islice(patients, number - number // 2), strict=True)))


class LumenTask:
    """Batches from a fixed set of simulated arteries, each with a calibration that errs in a new way."""

    def __init__(self, data: TrainingData, settings: TrainingSettings, device: torch.device) -> None:
        self.spec = ModelSpec(modality="lumen", architecture=ARCHITECTURE, preprocessing={}, labels=OUTPUTS)
        self._size, self._seed, self._device = settings.batch_size or 32, settings.seed, device
        if data.anatomy:
            sources = [whole_patient(data.anatomy, name) for name in PATIENTS], read_backgrounds(data.anatomy)
        else:
            sources = [procedural_head(np.random.default_rng(settings.seed))], []
        number = max(self._size, settings.steps * self._size // USES_PER_ARTERY)
        held_out = simulated(0, min(number, VALIDATION_ARTERIES), *sources)
        self._examples = simulated(VALIDATION_ARTERIES, number, *sources)
        self._validation = self._prepared(np.random.default_rng(0), held_out)

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        """Inputs, and for each section its reach, diameters, corrections, state and sectors."""
        rng = np.random.default_rng([self._seed, step])
        rows = torch.from_numpy(rng.integers(len(self._examples.hu), size=self._size))
        return self._prepared(rng, Example(*(part[rows] for part in self._examples)))

    def _prepared(self, rng: np.random.Generator, examples: Example) -> tuple[Tensor, Tensor]:
        examples = Example(*(part.to(self._device).float() for part in examples))
        rays, sectors, diameters_mm, states = Rays(*examples[:4]), examples.sectors, *examples[6:8]
        if rng.random() < 0.5:
            rays, sectors = rays.mirrored(), sectors.flip(2).roll(-1, 2)
        if rng.random() < 0.5:
            rays, sectors = rays.turned(), sectors.roll(1, 2)
        if rng.random() < 0.5:
            rays, sectors, diameters_mm, states = (
                rays.reversed(),
                *(part.flip(1) for part in (sectors, diameters_mm, states)),
            )
        scanner, enhancement_hu = _as_calibrated(rng, examples)
        corrections = torch.broadcast_tensors(
            examples.scanner[:, 1:2] / scanner[:, 1:2], examples.enhancement_hu / enhancement_hu
        )
        of_sections = torch.stack([rays.reach_mm, states, *map(torch.log, corrections)], -1)
        targets = torch.cat([of_sections, diameters_mm, sectors[:, :, ::2].transpose(2, 3).flatten(2)], -1)
        return ray_inputs(rays, enhancement_hu, scanner), targets

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Above all the error of the minimum diameter at a throat; then its interval, and the rest."""
        reach_mm, states = targets[..., 0], targets[..., 1].long()
        corrections, diameters_mm, *sectors = targets[..., 2:].split([2, 3, *[RAY_COUNT // 2] * 3], -1)
        found, scale = Answers.of(logits, reach_mm), (USUAL_REACH_MM / reach_mm).clamp(max=1)

        def error(answer: Tensor, truth: Tensor) -> Tensor:
            return functional.smooth_l1_loss(answer, truth, reduction="none", beta=EXACT_WITHIN_MM)

        true_mm = diameters_mm[..., 0]
        is_throat = (
            true_mm < 0.85 * true_mm.amin(1, keepdim=True) + 0.15 * true_mm.amax(1, keepdim=True) - 0.05
        )
        width_mm = found.margins_mm.detach().sum(-1)
        sizes = (error(found.diameters_mm, diameters_mm) * logits.new_tensor([1, 0.3, 0.4])).sum(-1)
        sizes = sizes + error(found.extents_mm, sectors[0]).mean(-1)
        sizes = sizes * scale / (width_mm * scale / HOPELESS_FROM_MM).clamp(1, 3)
        # The quantile loss, in units of the interval's width so that sure and unsure sections count alike.
        beyond = (found.diameters_mm[..., :1].detach() - diameters_mm[..., :1]) * logits.new_tensor([1, -1])
        interval = (TAIL * found.margins_mm + (beyond - found.margins_mm).relu()).sum(-1) / (width_mm + 0.1)
        surprise = (
            found.correction_errors.log() + (found.corrections - corrections).abs() / found.correction_errors
        )
        calcium_mm2, soft_mm = (truth.nan_to_num() for truth in sectors[1:])
        plaque = ((found.calcium_mm2 - calcium_mm2) * scale[..., None] ** 2).square().add(1e-2).sqrt()
        plaque = (plaque + 0.5 * error(found.soft_mm, soft_mm)) * sectors[1].isfinite()
        state = functional.cross_entropy(found.states.transpose(1, 2), states, reduction="none")
        rest = 0.1 * state + 0.01 * surprise.sum(-1) + 0.15 * plaque.mean(-1)
        return ((sizes + 0.3 * interval) * (1 + is_throat) + rest).mean()

    def score(self, network: RayNetwork) -> float:
        """The Dice of the true lumens with concentric ones of the equivalent diameters that it finds."""
        inputs, targets = self._validation
        found = Answers.of(network(inputs), targets[..., 0]).diameters_mm[..., 2].square()
        true = targets[..., 6].square()
        return (2 * found.minimum(true).sum(1) / (found + true).sum(1)).mean().item()


def _as_calibrated(rng: np.random.Generator, examples: Example) -> tuple[Tensor, Tensor]:
    """The scanner and the enhancement with the errors of a calibration, or of a first guess."""
    count, truth = len(examples.hu), examples.scanner
    is_guess = rng.random(count) < UNCALIBRATED_SHARE
    of_blur = rng.normal(0, rng.choice([0.02, 0.04, 0.1], count, p=(0.45, 0.35, 0.2)))
    of_lumen = rng.normal(0, rng.choice([0.012, 0.05, 0.2], count, p=(0.65, 0.28, 0.07)))
    errors = np.exp(
        [rng.normal(0, 0.35, count), of_blur, np.where(is_guess, rng.normal(0, 0.2, count), of_lumen)]
    )
    (noise, blur, lumen), guessed = truth.new_tensor(errors), truth.new_tensor(is_guess)
    blur_mm = torch.lerp(truth[:, 1] * blur, truth[:, 5], guessed)
    scanner = torch.stack([truth[:, 0] * noise, blur_mm, truth[:, 2], truth[:, 3], 1 - guessed], 1)
    return scanner, examples.enhancement_hu * lumen[:, None]
