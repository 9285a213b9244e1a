"""The CTA network's loss."""

import torch
from torch import Tensor
from torch.nn import functional

from .fields import blur

_BRIGHT = 0.4
_DIM_STRIDE = 13
_ARTERY_WEIGHT = 25.0
_USUAL_ARTERY_SHARE = 0.012
_BONE_WEIGHT = 4.0
_ARTERY_AS_BONE_WEIGHT = 4.0
_THIN_WEIGHT = 3.0
_NAME_WEIGHT = 0.5


def voxel_weights(channels: Tensor, targets: Tensor) -> Tensor:
    """1 for bright voxels, and more in thin arteries. Of the dim rest, a sample stands in for the others."""
    weights = torch.zeros_like(channels[:, 0]).contiguous()
    weights.view(-1)[::_DIM_STRIDE] = _DIM_STRIDE
    weights.masked_fill_((channels[:, 0] > _BRIGHT) | (targets[:, 0] > 0), 1)
    for weight, artery in zip(weights, targets[:, 0].clamp(min=0), strict=True):
        thinness = (1 - 2 * blur(artery, (1.4, 1.4, 1.4))).clamp_(min=0)
        weight.addcmul_(thinness, artery, value=_THIN_WEIGHT)
    return weights


def _cross_entropy(logits: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, truth.clamp(min=0), weights, reduction="sum")


def _dice_loss(probability: Tensor, truth: Tensor, weights: Tensor, image: Tensor) -> Tensor:
    """One minus the mean of each image's soft Dice, so that thin arteries count beside an aorta."""
    terms = weights[:, None] * torch.stack([2 * probability * truth, probability**2 + truth**2], dim=1)
    overlap, total = terms.new_zeros(int(image.max()) + 1, 2).index_add(0, image, terms).T
    return 1 - ((overlap + 30) / (total + 30)).mean()


def cta_loss(logits: Tensor, targets: Tensor, kind: str) -> Tensor:
    """`targets` are a Patch's, followed by the `voxel_weights`."""
    count = targets[:, 0].numel()
    chosen = targets[:, 3].flatten().nonzero()[:, 0]
    answers = logits.movedim(1, -1).reshape(count, -1).index_select(0, chosen).float()
    artery, bone, labels, weights = targets.transpose(0, 1).reshape(4, count)[:, chosen]
    image = chosen // (count // len(targets))
    # An aorta has the voxels of a hundred vertebral arteries, but not a hundred times as much to teach.
    balance = (_USUAL_ARTERY_SHARE / targets[:, 0].clamp(min=0).flatten(1).mean(dim=1)).clamp(max=1)[image]
    artery_weights = weights * (artery >= 0)
    bone_weights = weights * (bone >= 0) * (1 + _ARTERY_AS_BONE_WEIGHT * artery * balance)
    named = labels > 0
    naming = functional.cross_entropy(answers[named, 2:], labels[named].long() - 1, reduction="none")
    loss = _NAME_WEIGHT * (naming * balance[named]).sum() / (balance[named].sum() + 300)
    loss = loss + _BONE_WEIGHT * _cross_entropy(answers[:, 1], bone, bone_weights) / count
    probability = answers[:, 0].sigmoid()
    if kind == "l2":
        return loss + _ARTERY_WEIGHT * (balance * artery_weights * (probability - artery) ** 2).sum() / count
    loss = loss + _ARTERY_WEIGHT * _cross_entropy(answers[:, 0], artery, balance * artery_weights) / count
    return loss + _dice_loss(probability, artery, artery_weights, image)
