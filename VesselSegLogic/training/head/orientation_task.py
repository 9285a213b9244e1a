"""Training the small network that notices a wrong header."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...core.hounsfield import BODY_FROM_HU, SOFT_TISSUE_HU
from ...cta.segmentation.network_input import ORIENTATION_SPACING_MM, ORIENTATIONS, network_channels
from ...networks.unet import UNet
from .augmentation import cropped_field
from .patches import Patch, Patient
from .task import CtaTask

_SIDE = 32
_OTHER_AXES = ((0, 2, 1), (1, 0, 2), (2, 1, 0), (1, 2, 0), (2, 0, 1))


class OrientationTask(CtaTask):
    """Each patch as it lies, with its axes reversed in every way, and with its axes exchanged."""

    outputs, names, postprocessing = ORIENTATIONS, (), ()
    voxel_mm, widths = ORIENTATION_SPACING_MM, (16, 32, 48)
    shapes = ((_SIDE,) * 3,)

    def _patch(self, rng: np.random.Generator, patient: Patient, shape: tuple[int, ...]) -> Patch:
        patch = patient.patch(rng, shape, self.voxel_mm)
        within = cropped_field(rng, patch.hu, self.voxel_mm) | (rng.random() < 0.5)
        return replace(patch, hu=torch.where(within, patch.hu, SOFT_TISSUE_HU))

    def _stacked(self, patches: list[Patch]) -> tuple[Tensor, Tensor]:
        images, truths = [], []
        for patch in patches:
            rng = np.random.default_rng(int(patch.hu.abs().sum()))
            for wrong in ((0, 0), (0, 1), (1, 0), (1, 1)):
                images.append(
                    patch.hu.flip([axis for axis, flip in enumerate((*wrong, rng.integers(2))) if flip])
                )
                truths.append((*wrong, 0))
            images.append(images[-rng.integers(1, 5)].permute(*rng.choice(_OTHER_AXES)))
            truths.append((-1, -1, 1))
        hu = torch.stack(images)
        in_body = ((hu > BODY_FROM_HU) & (hu != SOFT_TISSUE_HU))[:, None]
        targets = torch.where(in_body, hu.new_tensor(truths)[..., None, None, None], -1)
        return network_channels(hu, None).transpose(0, 1), targets

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Cross-entropy over the patient's voxels."""
        known = targets >= 0
        return functional.binary_cross_entropy_with_logits(
            logits.float(), targets.clamp(min=0), known, reduction="sum"
        ) / (known.sum() + 1)

    def score(self, network: UNet) -> float:
        """The share of the images' answers that are right."""
        rights = []
        for channels, targets in self._validation:
            votes = (network(channels).float() * (targets >= 0) * (2 * targets - 1)).sum(dim=(2, 3, 4))
            rights += (votes[votes != 0] > 0).tolist()
        return float(np.mean(rights))
