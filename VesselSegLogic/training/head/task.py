"""Training the CTA model's main network, and its locator."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ...core.volume import Volume
from ...cta.segmentation.network_input import (
    IN_CHANNELS,
    LOCATOR_SPACING_MM,
    NAMES,
    POSTPROCESSING,
    SPACING_MM,
    TISSUES,
    as_network_batch,
    network_channels,
)
from ...networks.architecture import Architecture
from ...networks.model import ModelSpec
from ...networks.unet import UNet
from ..settings import TrainingSettings
from ..tasks import TrainingData, chosen_architecture
from .anatomy import Anatomy
from .centrelines import centrelines
from .loss import cta_loss, voxel_weights
from .patches import Patch, Patient, labelled_anatomy
from .procedural_anatomy import procedural_head
from .real_anatomy import read_anatomy
from .scene import Scene
from .variants import other_template

_BATCH_VOXELS = 520_000
_SLAB_SLICES = 4
_POOL = (
    *(
        "female",
        "male",
        "arch",
        "holder",
        "female",
        "male",
        "chest",
        "holder",
        "procedural",
        "female",
        "male",
    ),
    *("arch", "holder", "female", "male", "chest", "female", "male", "holder", "pelvis", "female", "male"),
)
_VALIDATION_PATCHES = 16
_PATCHES, _PATIENTS, _VALIDATION = range(3)


class CtaTask:
    """Patches from a pool of simulated patients that is slowly renewed, and from the user's cases."""

    outputs: tuple[str, ...] = TISSUES
    postprocessing: tuple[str, ...] = POSTPROCESSING
    names: tuple[str, ...] = NAMES
    widths: tuple[int, ...] = (32, 48, 64, 80)
    voxel_mm = SPACING_MM
    name_weight = 0.6
    pool: tuple[str, ...] = _POOL
    steps_per_patient = 7
    # Small patches are the most varied for their cost, and large ones teach the context of veins and names.
    shapes: tuple[tuple[int, int, int], ...] = (
        (48, 48, 48),
        (48, 64, 64),
        (80, 64, 64),
        (64, 64, 64),
        (48, 48, 48),
        (64, 48, 64),
    )

    def __init__(self, data: TrainingData[Volume], settings: TrainingSettings, device: torch.device) -> None:
        self._cases = [Patient(labelled_anatomy(*case, device), {}) for case in data.cases]
        labels = (*self.outputs, *self.names)
        usual = Architecture(
            kind="unet",
            dimensions=3,
            in_channels=IN_CHANNELS,
            out_channels=len(labels),
            widths=self.widths,
            fold=2,
            shortcut=True,
        )
        self.spec = ModelSpec(
            modality="cta",
            architecture=chosen_architecture(usual, settings),
            preprocessing={"spacing_mm": self.voxel_mm},
            postprocessing=self.postprocessing,
            labels=labels,
        )
        self._settings, self._device = settings, device
        real = read_anatomy(data.anatomy) if data.anatomy else {}
        self._real = {name: self._on_device(anatomy) for name, anatomy in real.items()}
        self._held_out = [Patient(labelled_anatomy(*case, device), {}) for case in data.held_out]
        self._pool: dict[int, tuple[int, Patient]] = {}

    def _rng(self, stream: int, number: int) -> np.random.Generator:
        return np.random.default_rng([self._settings.seed, stream, number])

    def _on_device(self, anatomy: Anatomy) -> Anatomy:
        return replace(
            anatomy, scene=Scene(*(image.to(self._device) for image in vars(anatomy.scene).values()))
        )

    @cached_property
    def _procedural(self) -> Anatomy:
        return self._on_device(procedural_head(self._rng(_PATIENTS, 0)))

    def _new_patient(self, rng: np.random.Generator, kind: str) -> Patient:
        anatomy = self._real.get(kind) or self._procedural
        return Patient.drawn_into(rng, anatomy, template=other_template(rng, centrelines()))

    def _pooled_patient(self, slot: int, step: int) -> Patient:
        newest = step // self.steps_per_patient + len(self.pool)
        number = newest - (newest - slot) % len(self.pool)
        if slot not in self._pool or self._pool[slot][0] != number:
            self._pool[slot] = number, self._new_patient(self._rng(_PATIENTS, number), self.pool[slot])
        return self._pool[slot][1]

    def _shape(self, step: int) -> tuple[int, ...]:
        architecture = self.spec.architecture
        multiple = architecture.size_multiple
        # oneDNN's bfloat16 gradients are garbage where the coarsest level is under three voxels deep.
        shape = tuple(
            max(3, -(-side // multiple)) * multiple for side in self.shapes[step % len(self.shapes)]
        )
        return shape if architecture.dimensions == 3 else (_SLAB_SLICES, 2 * shape[1], 2 * shape[2])

    def _patch(self, rng: np.random.Generator, patient: Patient, shape: tuple[int, ...]) -> Patch:
        return patient.patch(rng, shape)

    def _stacked(self, patches: list[Patch]) -> tuple[Tensor, Tensor]:
        channels = torch.stack([network_channels(patch.hu, patch.told_hu) for patch in patches])
        targets = [
            [*map(patch.targets.get, (*self.outputs, "label")), voxel_weights(patch)] for patch in patches
        ]
        stacked = torch.stack([torch.stack(images) for images in zip(*targets, strict=True)]).transpose(0, 1)
        dimensions = self.spec.architecture.dimensions
        return as_network_batch(channels, dimensions), as_network_batch(stacked, dimensions)

    def patches(self, step: int) -> list[Patch]:
        """Those of one batch."""
        rng, shape = self._rng(_PATCHES, step), self._shape(step)
        patches = []
        for _ in range(self._settings.batch_size or max(2, round(_BATCH_VOXELS / int(np.prod(shape))))):
            if self._cases and rng.random() >= self._settings.simulated_share:
                patient = self._cases[rng.integers(len(self._cases))]
            else:
                patient = self._pooled_patient(int(rng.integers(len(self.pool))), step)
            patches.append(self._patch(rng, patient, shape))
        return patches

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        return self._stacked(self.patches(step))

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return cta_loss(logits, targets, self.outputs, self._settings.loss, self.name_weight)

    @cached_property
    def _validation(self) -> list[tuple[Tensor, Tensor]]:
        rng = self._rng(_VALIDATION, 0)
        patients = self._held_out or [self._new_patient(rng, kind) for kind in self.pool[:4]]
        count = max(_VALIDATION_PATCHES, len(patients))
        return [
            self._stacked([self._patch(rng, patients[n % len(patients)], self._shape(3))])
            for n in range(count)
        ]

    def score(self, network: UNet) -> float:
        scores = []
        for channels, targets in self._validation:
            truth, found = targets[:, 0] > 0.5, (network(channels)[:, 0] > 0) & (targets[:, 0] >= 0)
            if truth.any():
                scores.append(float(2 * (truth & found).sum() / (truth.sum() + found.sum())))
        return float(np.mean(scores)) if scores else 0.0


class LocatorTask(CtaTask):
    """The same on coarse voxels, with no word of the arteries' brightness."""

    outputs = (*TISSUES, "outside")
    postprocessing = ()
    voxel_mm = LOCATOR_SPACING_MM
    shapes = ((48, 48, 48), (48, 64, 64), (80, 64, 64), (48, 48, 64))

    def _patch(self, rng: np.random.Generator, patient: Patient, shape: tuple[int, ...]) -> Patch:
        return replace(patient.patch(rng, shape, self.voxel_mm), told_hu=None)
