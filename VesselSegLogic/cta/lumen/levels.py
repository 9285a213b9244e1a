"""Values of tissue and lumen that hold in any CT angiogram."""

import numpy as np

TISSUE_HU = 45.0
"""Soft tissue, the wall, soft plaque and clot."""

CLOT_HU = 50.0
"""What must be exceeded to show enhancement where the surroundings are darker."""

DIMMEST_LUMEN_HU = 105.0
"""A lumen below this has no contrast to speak of."""


def level_hu(lumen_hu: np.ndarray | float, enhancement: np.ndarray | float) -> np.ndarray:
    """The value that lies at a share of the way from tissue to lumen."""
    return np.asarray(TISSUE_HU + enhancement * (lumen_hu - TISSUE_HU))
