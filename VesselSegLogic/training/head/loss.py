"""The loss of the CTA model's main network and of its locator."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ...core.arteries import AORTA
from ...cta.segmentation.network_input import BRIGHT_HU
from .fields import blur
from .patches import Patch

_DIM_STRIDE = 13
_WEIGHTS = {"artery": 25.0, "bone": 4.0, "vein": 5.0, "calcium": 25.0, "clot": 20.0, "outside": 1.0}
_RARE_DICE_WEIGHTS = {"calcium": 0.15, "clot": 0.25}
_CLOT_ODDS = 8.0
"""A clot looks like the tissue around it, so its place is never sure. Each one is checked in the scan."""
_USUAL_ARTERY_SHARE = 0.012
_AORTA_WEIGHT = 0.15
_ARTERY_AS_BONE_WEIGHT, _VEIN_AS_ARTERY_WEIGHT, _THIN_WEIGHT = 4.0, 1.0, 3.0
_NAME_BALANCE = 0.5


def voxel_weights(patch: Patch) -> Tensor:
    """1 for bright voxels, and more in thin arteries. Of the dim rest, a sample stands in for the others."""
    artery = patch.targets["artery"].clamp(min=0)
    weights = torch.zeros(artery.shape, device=artery.device)
    weights.view(-1)[::_DIM_STRIDE] = _DIM_STRIDE
    weights.masked_fill_((patch.hu > BRIGHT_HU) | (artery > 0) | (patch.targets["clot"] > 0), 1)
    thinness = (1 - 2 * blur(artery, (1.4, 1.4, 1.4))).clamp_(min=0)
    # An aorta has the voxels of a hundred vertebral arteries, but not a hundred times as much to teach.
    weights.masked_fill_(patch.targets["label"] == AORTA.label, _AORTA_WEIGHT)
    return weights.addcmul_(thinness, artery, value=_THIN_WEIGHT)


def _dice_loss(probability: Tensor, truth: Tensor, weights: Tensor, image: Tensor) -> Tensor:
    """One minus the mean of each image's soft Dice."""
    terms = weights[:, None] * torch.stack([2 * probability * truth, probability**2 + truth**2], dim=1)
    overlap, total = terms.new_zeros(int(image.max()) + 1, 2).index_add(0, image, terms).T
    return 1 - ((overlap + 30) / (total + 30)).mean()


def _naming_loss(logits: Tensor, labels: Tensor, image: Tensor) -> Tensor:
    """Cross-entropy, in which a communicating artery is not drowned by a carotid."""
    keys = image * logits.shape[1] + labels - 1
    weights = (torch.bincount(keys)[keys] + 20.0) ** -_NAME_BALANCE
    return (functional.cross_entropy(logits, labels - 1, reduction="none") * weights).sum() / (
        weights.sum() + 20
    )


def cta_loss(
    logits: Tensor, targets: Tensor, outputs: Sequence[str], kind: str, name_weight: float
) -> Tensor:
    """`targets` hold the shares for `outputs`, the label, and the `voxel_weights`. Names follow."""
    count = targets[:, 0].numel()
    chosen = targets[:, -1].flatten().nonzero()[:, 0]
    answers = logits.movedim(1, -1).reshape(count, -1).index_select(0, chosen)
    *truths, labels, weights = targets.transpose(0, 1).reshape(-1, count)[:, chosen]
    truth, image = dict(zip(outputs, truths, strict=True)), chosen // (count // len(targets))
    artery = truth["artery"].clamp(min=0)
    volumes = (
        torch.bincount(image, artery * weights.clamp(max=1), len(targets)).float() * len(targets) / count
    )
    balance = (_USUAL_ARTERY_SHARE / volumes).clamp(max=1)[image]
    emphasis = {
        "artery": balance * (1 + _VEIN_AS_ARTERY_WEIGHT * truth["vein"].clamp(min=0)),
        "clot": 1 + (_CLOT_ODDS - 1) * truth["clot"].clamp(min=0),
        "bone": 1 + _ARTERY_AS_BONE_WEIGHT * artery * balance,
    }
    named = labels.nonzero()[:, 0]
    loss = name_weight * _naming_loss(
        answers[named, len(outputs) :].float(), labels[named].long(), image[named]
    )
    for name, logit in zip(outputs, answers[:, : len(outputs)].T.float().contiguous(), strict=True):
        known, share = weights * (truth[name] >= 0), truth[name].clamp(min=0)
        if name == "artery" and kind == "l2":
            errors = (logit.sigmoid() - share) ** 2
        else:
            errors = functional.binary_cross_entropy_with_logits(logit, share, reduction="none")
        loss = loss + _WEIGHTS[name] * (errors * known * emphasis.get(name, 1)).sum() / count
        if name == "artery" and kind != "l2":
            loss = loss + _dice_loss(logit.sigmoid(), share, known, image)
        elif name in _RARE_DICE_WEIGHTS:
            loss = loss + _RARE_DICE_WEIGHTS[name] * _dice_loss(logit.sigmoid(), share, known, 0 * image)
    return loss
