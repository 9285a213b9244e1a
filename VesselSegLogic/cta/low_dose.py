"""A CT as it would look at a lower dose."""

import numpy as np

from ..core.errors import InputError
from ..core.hounsfield import AIR_HU
from ..core.volume import Volume
from ..io.volume import check_finite
from .noise import estimate_noise_hu

_PADDING_BELOW_HU = -1100


def simulate_low_dose(
    volume: Volume,
    dose_fraction: float = 0.25,
    *,
    noise_hu: float | None = None,
    poisson_share: float = 0.8,
    seed: int = 0,
) -> Volume:
    """Add white Poisson-Gaussian noise until water's noise is ``noise_hu / sqrt(dose_fraction)``.

    As in Kang et al. (2025), this acts on the image and not on projections, so it makes no streaks.

    Args:
        volume: The scan at full dose.
        dose_fraction: More than 0, and at most 1.
        noise_hu: The standard deviation of the scan's own noise. None estimates it.
        poisson_share: The part of the added variance in water that is Poisson, and so grows in proportion
            to ``HU + 1000``. The rest is Gaussian and even.
        seed: The same seed gives the same noise.

    Returns:
        The noisy scan, as float32, with the padding outside the field of view unchanged.
    """
    if not 0 < dose_fraction <= 1:
        raise InputError(
            f"The dose fraction is {dose_fraction}. Give more than 0 and at most 1, such as 0.25."
        )
    if not 0 <= poisson_share <= 1:
        raise InputError(f"The Poisson share is {poisson_share}. Give a number from 0 to 1.")
    check_finite(volume)
    noise_hu = estimate_noise_hu(volume) if noise_hu is None else noise_hu
    if not 0 < noise_hu < np.inf:
        raise InputError("The scan has no noise of its own to scale. Give its full-dose noise_hu, above 0.")
    variance = noise_hu**2 * (1 / dose_fraction - 1)
    hu_per_count = poisson_share * variance / -AIR_HU
    random = np.random.default_rng(seed)
    result = volume.array.astype(np.float32)
    for image in result:
        noise = random.normal(0, np.sqrt((1 - poisson_share) * variance), image.shape)
        if hu_per_count > 0:
            counts = np.maximum(image - AIR_HU, 0) / hu_per_count
            noise += (random.poisson(counts) - counts) * hu_per_count
        image += np.where(image < _PADDING_BELOW_HU, 0, noise)
    return volume.with_array(result)
