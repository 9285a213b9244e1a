"""Noticing a header that contradicts the anatomy."""

import numpy as np
import torch

from ...core.errors import InputError
from ...core.hounsfield import BODY_FROM_HU, SOFT_TISSUE_HU
from ...core.volume import Volume
from ...networks.inference import Features
from ...networks.model import Model
from .network_input import coarsened, network_channels

_SURE_LOGIT = 1.5


def misorientation(scan: Volume, model: Model, device: torch.device) -> dict[str, float]:
    """For each way in which a header can be wrong, its mean logit over the patient."""
    hu = coarsened(scan, model.spec.preprocessing["spacing_mm"]).array
    features = Features(model.network, network_channels(torch.from_numpy(hu).to(device), None)[None])
    in_body = (hu > BODY_FROM_HU) & (hu != SOFT_TISSUE_HU)
    means = features.first(len(model.spec.labels))[:, in_body].sum(axis=1) / max(1, np.count_nonzero(in_body))
    return dict(zip(model.spec.labels, means.tolist(), strict=True))


def check_orientation(scan: Volume, model: Model, device: torch.device) -> None:
    """Refuse a scan that is surely misoriented, since its left and right cannot be trusted."""
    if wrong := [name for name, logit in misorientation(scan, model, device).items() if logit > _SURE_LOGIT]:
        raise InputError(
            f"By its header the patient lies {' and '.join(wrong)}, so the scan's orientation is wrong and "
            "left and right may be swapped. Give the original DICOM series, or correct the header."
        )
