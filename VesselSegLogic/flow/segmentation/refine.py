"""Each artery's wall on the scan's own pixels: that of a fitted tube, or else the rim network's.

The network also estimates the flow. Only a plan with `MATCH_PLAIN_SUM` uses that, and takes the likeliest
lumen that sums to about this flow.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit

from ...networks.unet import UNet
from ..correction.correct import CorrectedScan
from ..quantification.aliasing import DOUBTFUL_MISFIT, is_beyond_repair
from ..quantification.arteries import has_flow
from ..quantification.lumen import ML_MIN_PER_CM_S_MM2
from ..quantification.partial_volume import fit_arteries
from ..timing import frame_weights
from .network_output import covered
from .plane import Grid
from .rim_patches import SMALL_FLOW_ML_MIN, TURNS, RimPatch, noise_autocorrelation, rim_patch, shares, turned

FREE_MISS = 0.005
"""The share by which the sum may differ from the estimate at no cost."""
MISS_COST = 80.0
"""The Dice that is given up to avoid a miss, for each unit of its square."""
SURELY_NOT = 8.0
"""Minus the log odds of a pixel outside the patch."""
_LEAST_COVER = 1e-3


@dataclass(frozen=True, eq=False)
class Territory:
    """The pixels in and beside one artery, and the neck model's lumen channel at each."""

    j: np.ndarray
    i: np.ndarray
    lumen: np.ndarray


def tube_lumens(
    corrected: CorrectedScan, territories: Sequence[Territory], rough: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """For each artery, the indices of its pixels within the fitted tube; none where no tube fits.

    Args:
        rough: The indices of the pixels that say which vessel is meant.
    """
    regions = np.zeros((len(rough), *corrected.velocity_cm_s.shape[1:]), bool)
    for region, each, inside in zip(regions, territories, rough, strict=True):
        region[each.j[inside], each.i[inside]] = True
    fits = fit_arteries(corrected, list(regions), list(regions.any(axis=0) & ~regions))
    lumens = []
    for fit, region, each in zip(fits, regions, territories, strict=True):
        is_tube = fit.misfit < DOUBTFUL_MISFIT and has_flow(fit, region)
        is_sound = is_tube and not is_beyond_repair(corrected, fit, region)
        lumens.append(np.flatnonzero(fit.mask(region.shape)[each.j, each.i] & is_sound))
    return lumens


def redrawn(
    corrected: CorrectedScan,
    stored: Grid,
    territories: Sequence[Territory],
    network: UNet,
    *,
    match_sum: bool,
) -> list[np.ndarray]:
    """For each artery of a scan, the indices of those of its pixels that make its region; at least one."""
    places, autocorrelation, weights = (
        stored.points(),
        noise_autocorrelation(corrected),
        frame_weights(corrected.scan),
    )
    seen = [_patch_of(corrected, places[each.j, each.i], each.lumen, autocorrelation) for each in territories]
    regions = []
    for each, close, logits in zip(territories, seen, _answers(seen, network), strict=True):
        wall = logits[:, :1].mean(0) + SURELY_NOT
        log_odds = close.grid.sample(wall, places[each.j, each.i][None])[0, 0].numpy() - SURELY_NOT
        if not match_sum:
            regions.append(np.flatnonzero(log_odds >= min(0, log_odds.max())))
            continue
        velocity = weights @ corrected.velocity_cm_s[:, each.j, each.i]
        estimate_ml_min = float((shares(logits).mean(0) * close.flows_ml_min).sum())
        flows_ml_min = ML_MIN_PER_CM_S_MM2 * corrected.scan.pixel_area_mm2 * velocity
        regions.append(likeliest_region(log_odds, flows_ml_min, estimate_ml_min))
    return regions


def _patch_of(
    corrected: CorrectedScan, points: torch.Tensor, lumen: np.ndarray, autocorrelation: float
) -> RimPatch:
    cover = np.maximum(covered(lumen, math.sqrt(corrected.scan.pixel_area_mm2)), _LEAST_COVER)
    x, y = np.average(points.numpy(), axis=0, weights=cover)
    radius_mm = math.sqrt(cover.sum() * corrected.scan.pixel_area_mm2 / math.pi)
    return rim_patch(corrected, (float(x), float(y)), radius_mm, autocorrelation)


@torch.inference_mode()
def _answers(seen: list[RimPatch], network: UNet) -> torch.Tensor:
    """Logits ``[artery, turn, output, row, column]``, from every turn of the patches, turned back."""
    inputs = torch.stack([each.inputs for each in seen])
    views = torch.stack([turned(inputs, way) for way in range(TURNS)])
    answers = network(views.to(network.head.weight)).float().cpu()
    return torch.stack([turned(answer, way, back=True) for way, answer in enumerate(answers)], dim=1)


def likeliest_region(log_odds: np.ndarray, flows_ml_min: np.ndarray, estimate_ml_min: float) -> np.ndarray:
    """The indices of the likeliest pixels, as many as best trade overlap with the lumen against its flow.

    Args:
        log_odds: That each pixel's centre lies in the lumen.
        flows_ml_min: What each pixel adds to the plain sum.
        estimate_ml_min: The flow that the sum should come to.
    """
    order = np.argsort(-log_odds, kind="stable")
    chances = expit(log_odds[order])
    dice = 2 * np.cumsum(chances) / (np.arange(1, len(order) + 1) + chances.sum())
    misses = abs(np.cumsum(flows_ml_min[order]) - estimate_ml_min) / max(
        abs(estimate_ml_min), SMALL_FLOW_ML_MIN
    )
    return order[: 1 + np.argmax(dice - MISS_COST * np.maximum(misses - FREE_MISS, 0) ** 2)]
