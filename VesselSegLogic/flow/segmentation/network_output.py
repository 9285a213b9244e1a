"""What the neck networks answer: for each pixel, how far it lies in a vessel, and which vessel that is.

The two questions have their own channels, so that doubt about a name never blurs an outline.
"""

import numpy as np
from torch import Tensor

from ...core.arteries import ARTERIES, mirrored

NAMED = ARTERIES[:8]
"""Both internal, external and common carotids, and both vertebrals. Their labels run from 1 to 8."""
OTHER = len(NAMED)
"""The place, among the name channels, of every vessel that gets no name."""
CHANNELS = ("lumen", *(artery.name for artery in NAMED), "other vessel")
MIRRORED_NAMES = [*(NAMED.index(mirrored(artery)) for artery in NAMED), OTHER]
MATCH_PLAIN_SUM = "match plain sum"
"""The step in the plan of a model file of format 1."""
EDGE_MM = 1.4
"""The lumen channel rises from 0 to 1 over this distance and is one half at the wall."""


def covered(lumen: np.ndarray, pixel_mm: float) -> np.ndarray:
    """The share of each pixel that lies within the outline, from its lumen channel."""
    return np.clip(0.5 + (lumen - 0.5) * EDGE_MM / pixel_mm, 0, 1)


def split_logits(logits: Tensor) -> tuple[Tensor, Tensor]:
    """The lumen's logit, ``[image, row, column]``, and those of the names, ``[image, name, row, column]``."""
    return logits[:, 0].float(), logits[:, 1:]


def probabilities(logits: Tensor) -> tuple[Tensor, Tensor]:
    """`split_logits` as probabilities."""
    lumen, names = split_logits(logits)
    return lumen.sigmoid(), names.float().softmax(1)
