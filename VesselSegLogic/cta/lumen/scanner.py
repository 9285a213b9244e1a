"""How sharp and how noisy a scan is."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Scanner:
    """The standard deviations of a scan's noise, and of its blur within the slices and across them.

    The blur includes that of interpolating between voxels.
    """

    noise_hu: float
    blur_within_mm: float
    blur_across_mm: float

    def blur_mm(self, cosine: np.ndarray) -> np.ndarray:
        """The blur in directions that have these cosines with the slices' normal."""
        within, across = self.blur_within_mm**2, self.blur_across_mm**2
        return np.sqrt(within + (across - within) * cosine**2)
