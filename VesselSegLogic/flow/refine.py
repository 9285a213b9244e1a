"""A second look at each artery, which redraws its region so that the plain sum is its flow.

A pixel that the wall cuts takes its phase from the brighter of blood and tissue, so the sum over even the
true outline may be far off. The rim network estimates the wall and the flow from a close-up, and the region
is the likeliest lumen that sums to about that flow. Measuring stays the same for every region.
"""

import math

import numpy as np
import torch
from scipy.special import expit

from ..networks.inference import predict, runnable
from ..networks.model import load_model
from ..phase_contrast import PhaseContrast
from ..resources import resource_path
from .close_up import SMALL_FLOW_ML_MIN, TURNS, CloseUp, close_up, noise_grain, shares, turned
from .correct import corrected
from .lumen import ML_MIN_PER_CM_S_MM2
from .network_output import covered
from .plane import Grid
from .timing import frame_weights

RIM_MODEL = resource_path("Models", "flow-rim.safetensors")
FREE_MISS = 0.01
"""The share by which the sum may differ from the estimate at no cost."""
MISS_COST = 20.0
"""The Dice that is given up to avoid a miss, for each unit of its square."""
SURELY_NOT = 8.0
"""Minus the log odds of a pixel outside the close-up."""
_LEAST_COVER = 1e-3


class Refiner:
    """Redraws the arteries of one scan."""

    def __init__(self, scan: PhaseContrast, stored: Grid, device: torch.device) -> None:
        self._scan, self._points, self._grain = scan, stored.points(), noise_grain(scan)
        self._network = runnable(load_model("flow", RIM_MODEL).network, device)

    def pixels_inside(self, j: np.ndarray, i: np.ndarray, lumen: np.ndarray) -> np.ndarray:
        """The indices of those pixels in and beside one artery that make its region; at least one.

        `lumen` is the neck model's lumen channel at each.
        """
        scan, points = self._scan, self._points[j, i]
        cover = np.maximum(covered(lumen, math.sqrt(scan.pixel_area_mm2)), _LEAST_COVER)
        x, y = np.average(points.numpy(), axis=0, weights=cover)
        radius_mm = math.sqrt(cover.sum() * scan.pixel_area_mm2 / math.pi)
        seen = close_up(scan, (float(x), float(y)), radius_mm, self._grain)
        wall, flow_ml_min = self._answer(seen)
        log_odds = seen.grid.sample(wall[None] + SURELY_NOT, points[None])[0, 0].numpy() - SURELY_NOT
        velocity = frame_weights(scan) @ corrected(scan).velocity_cm_s[:, j, i]
        return likeliest_region(log_odds, ML_MIN_PER_CM_S_MM2 * scan.pixel_area_mm2 * velocity, flow_ml_min)

    def _answer(self, seen: CloseUp) -> tuple[torch.Tensor, float]:
        """The log odds of the lumen and the flow, averaged over all turns of the close-up."""
        views = torch.stack([turned(seen.inputs, way) for way in range(TURNS)])
        answers = predict(self._network, views).float().cpu()
        logits = torch.stack([turned(answer, way, back=True) for way, answer in enumerate(answers)])
        return logits[:, 0].mean(0), float((shares(logits).mean(0) * seen.flows_ml_min).sum())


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
