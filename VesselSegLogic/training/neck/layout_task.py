"""Training the flow model's layout network on tables of vessels, with the errors that a scan gives them."""

import math

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from ...flow.quantification.lumen import ML_MIN_PER_CM_S_MM2
from ...flow.segmentation.layout import CAROTID_CHANNELS, INPUTS, VesselTable
from ...flow.segmentation.network_input import PIXEL_MM, WINDOW_SHAPE
from ...flow.segmentation.network_output import CHANNELS, MIRRORED_NAMES, OTHER
from ...networks.architecture import Architecture
from ...networks.layout import LayoutNetwork
from ...networks.model import ModelSpec
from ..settings import TrainingSettings
from ..tasks import TrainingData
from .chance import around
from .disease import UNDERLYING_GROUPS, random_disease
from .distractors import place_distractors
from .examples import DISEASED_SHARE, NAME_INDEX, ONE_SIDE_SHARE
from .layout import Layout, place_arteries
from .simulate import LOW_LEVEL, changed_vessels, random_group

ARCHITECTURE = Architecture(
    kind="layout", dimensions=2, in_channels=INPUTS, out_channels=OTHER + 1, widths=(96,) * 4
)
FIRST_SEED, NECKS_PER_STEP, VALIDATION_NECKS = 7 * 10**7, 6, 500
MOST_PLACED, MOST_SEEN = 36, 22
UNSEEN = -100
CINE_SHARE, ALIASED_SHARE, JET_ALONE_SHARE = 0.75, 0.3, 0.8


class LayoutTask:
    """Batches from a fixed set of simulated necks, each measured anew whenever it is drawn."""

    def __init__(self, data: TrainingData, settings: TrainingSettings, device: torch.device) -> None:
        self.spec = ModelSpec(
            modality="flow", architecture=ARCHITECTURE, preprocessing={}, labels=CHANNELS[1:]
        )
        self._settings, self._device = settings, device
        numbers = range(-VALIDATION_NECKS, settings.steps * NECKS_PER_STEP)
        held_out, self._necks = np.split(
            np.array([_true_table(FIRST_SEED + number) for number in numbers]), [VALIDATION_NECKS]
        )
        self._validation = self._measured(np.random.default_rng(0), held_out)

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        """Inputs, and each vessel's name channel."""
        rng = np.random.default_rng([self._settings.seed, step])
        return self._measured(rng, rng.choice(self._necks, self._settings.batch_size))

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Cross-entropy over the vessels that are seen."""
        return functional.cross_entropy(logits.float().mT, targets, ignore_index=UNSEEN)

    def score(self, network: LayoutNetwork) -> float:
        """Dice, counted in named vessels."""
        inputs, true = self._validation
        found, true = network(inputs).argmax(-1)[true != UNSEEN], true[true != UNSEEN]
        return (2 * (found == true)[true < OTHER].sum() / (torch.cat([found, true]) < OTHER).sum()).item()

    def _measured(self, rng: Generator, necks: np.ndarray) -> tuple[Tensor, Tensor]:
        table, labels = _as_scanned(rng, necks)
        order = np.argsort(-table.area_mm2 * (1 + (table.flow > 0)))[:, :MOST_SEEN]
        *columns, labels = (np.take_along_axis(each, order, 1) for each in (*table, labels))
        return VesselTable(*columns).inputs().to(self._device), torch.tensor(labels, device=self._device)


def _true_table(seed: int) -> np.ndarray:
    """``[fact, vessel]`` of a random neck, as `_as_scanned` takes them."""
    rng = np.random.default_rng(seed)
    disease = random_disease(rng) if rng.random() < DISEASED_SHARE else None
    group = random_group(rng, UNDERLYING_GROUPS) if disease else random_group(rng)
    size, layout = around(rng, 1, 0.06), Layout(rng)
    level = rng.uniform(0, LOW_LEVEL if group == "common_carotid" else 1)
    place_distractors(layout, place_arteries(layout, group, level, size), size)
    vessels = changed_vessels(layout.vessels, *((disease.occluded, disease.changes) if disease else ((), {})))
    vein_pulse, table = around(rng, 0, 0.5), np.zeros((6, MOST_PLACED), np.float32)
    table[-1] = OTHER
    for column, vessel in zip(table.T, (each for each in vessels if each.kind != "fluid"), strict=False):
        column[:] = (
            *vessel.centre_mm,
            math.pi * math.prod(vessel.semi_axes_mm) * vessel.jet ** (2 * (rng.random() < JET_ALONE_SHARE)),
            vessel.flow_ml_min,
            vessel.swing_ml_min * (vein_pulse if vessel.kind == "vein" else 1),
            NAME_INDEX.get(vessel.name or "", OTHER),
        )
    return table


def _as_scanned(rng: Generator, necks: np.ndarray) -> tuple[VesselTable, np.ndarray]:
    """In people of other sizes and flows, with blur, noise and aliasing, and without what they hide."""
    right, anterior, area, flow, swing, labels = necks.swapaxes(0, 1)
    own, shared, labels = area.shape, (len(area), 1), labels.astype(int)

    def factor(own_sd: float | np.ndarray, shared_sd: float) -> np.ndarray:
        return np.exp(rng.normal(0, own_sd, own) + rng.normal(0, shared_sd, shared))

    is_carotid = np.isin(labels, CAROTID_CHANNELS)
    swing = (
        swing * flow.sum(1, keepdims=True, where=is_carotid) / swing.sum(1, keepdims=True, where=is_carotid)
    )
    is_mirrored, size = rng.random(shared) < 0.5, factor(0, 0.09)
    labels = np.where(is_mirrored, np.take(MIRRORED_NAMES, labels), labels)
    places, in_view = _posed(rng, size * (np.where(is_mirrored, -right, right) + 1j * anterior), labels)
    area = (area * size**2 + (area > 0) * rng.random(shared)) * factor(0.08 + 0.2 / np.sqrt(1 + area), 0.08)
    speed = np.hypot(flow, swing / 4) / np.maximum(ML_MIN_PER_CM_S_MM2 * area, 1e-6)
    noise_per_mm = 0.5 * factor(0, 0.8)
    is_seen = in_view & (speed > np.maximum(2, 3 * noise_per_mm) * factor(0.4, 0))
    is_seen &= (labels < OTHER) | (rng.random(own) > rng.uniform(0, 0.25, shared))
    is_aliased = (rng.random(shared) < ALIASED_SHARE) & (speed > 55 * factor(0.2, 0.5))
    gain = factor(0.08, 0.22) * np.where(is_aliased, rng.uniform(-0.5, 1, own), 1)
    noise = noise_per_mm * np.sqrt(area)
    swing = swing * gain * factor(0.1, 0.1) + rng.normal(0, noise * rng.uniform(2, 6, shared))
    swing *= rng.random(shared) < CINE_SHARE
    table = VesselTable(
        places.real, places.imag, area * is_seen, rng.normal(flow * gain, noise), swing, noise
    )
    return table, np.where(is_seen, labels, UNSEEN)


def _posed(rng: Generator, places: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Places, as complex numbers, turned and roughly centred on the arteries; and which are in view."""
    shared = (len(places), 1)
    places = places * np.exp(1j * rng.normal(0, 0.17, shared)) + rng.normal(0, 0.6, (*places.shape, 2)) @ (
        1,
        1j,
    )
    side = rng.choice([1, -1], shared) * (rng.random(shared) < ONE_SIDE_SHARE)
    in_view = (side == 0) | (side * places.real > rng.uniform(-12, 6, shared))
    is_named = in_view & (labels < OTHER)
    places -= (places * is_named).sum(1, keepdims=True) / np.maximum(is_named.sum(1, keepdims=True), 1)
    places += rng.normal(0, 3, (*shared, 2)) @ (1, 1j)
    height, width = np.multiply(WINDOW_SHAPE, PIXEL_MM / 2)
    return places, in_view & (abs(places.real) < width) & (abs(places.imag) < height)
