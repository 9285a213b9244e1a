"""A second look around the circle of Willis, by a network that learnt nothing but its names and clots."""

from dataclasses import replace

import numpy as np
import torch

from ...core.arteries import ARTERIES, BA, LICA, LVA, RICA, RMCA, RVA, UNNAMED
from ...networks.inference import Features
from ...networks.model import Model
from .network_input import NAMES, network_channels
from .prediction import MAYBE_CLOT_LOGIT, Prediction, Voxels

_CIRCLE = [artery.label - 1 for artery in ARTERIES if artery is BA or artery.label >= RMCA.label]
_ITS_NAMES = [*_CIRCLE, *(artery.label - 1 for artery in (RICA, LICA, RVA, LVA, UNNAMED))]
_LEAST_CIRCLE_MM3 = 100
_REACH_MM = np.array([(-44, -60, -56), (36, 44, 56)])  # Down, back and left; up, forwards and right.
_MARGIN = 6
_MAIN_WEIGHT = 0.3


def _box(found: Prediction) -> np.ndarray | None:
    """Its start and its stop in the network's voxels. Each artery of the circle pulls alike on its middle."""
    lumen = found.lumen
    likeliest = lumen.names.argmax(axis=1)
    parts = [kji for name in _CIRCLE if len(kji := lumen.kji[likeliest == name])]
    if sum(map(len, parts)) * found.scan.voxel_volume_mm3 < _LEAST_CIRCLE_MM3:
        return None
    weights = np.minimum([len(part) for part in parts], _LEAST_CIRCLE_MM3)
    middle = np.average([np.median(part, axis=0) for part in parts], axis=0, weights=weights)
    return np.rint(middle + _REACH_MM / found.scan.spacing_mm).astype(int).clip(0, found.artery.shape)


def look_at_circle(found: Prediction, model: Model, device: torch.device) -> Prediction:
    """Within a box around the circle, its clots replace the main network's, and its names outweigh them."""
    if (box := _box(found)) is None:
        return found
    hu = torch.from_numpy(found.scan.array[tuple(map(slice, *box))]).to(device)
    features = Features(model.network, network_channels(hu, found.lumen_hu)[None])
    core = box + np.where(box == [(0, 0, 0), found.artery.shape], 0, [[_MARGIN], [-_MARGIN]])

    def is_within(kji: np.ndarray) -> np.ndarray:
        return ((kji >= core[0]) & (kji < core[1])).all(axis=1)

    def name_logits(kji: np.ndarray) -> torch.Tensor:
        return features.at(kji - box[0])[:, -len(NAMES) :]

    near, names = found.near, found.near.names.copy()
    rows = is_within(near.kji) & (names[:, _ITS_NAMES].sum(axis=1) > 0.5)
    main = torch.from_numpy(names[rows]).clamp(min=1e-4).log()
    names[rows] = (name_logits(near.kji[rows]) + _MAIN_WEIGHT * main).softmax(dim=1).numpy()
    logits = features.first(model.spec.labels.index("clot") + 1)[-1]
    kji = np.argwhere(logits > MAYBE_CLOT_LOGIT) + box[0]
    kji = kji[is_within(kji)]
    clot = Voxels(kji, logits[tuple((kji - box[0]).T)], name_logits(kji).softmax(dim=1).numpy())
    clot = Voxels.joining([found.clot.part(~is_within(found.clot.kji)), clot])
    return replace(found, near=replace(near, names=names), clot=clot)
