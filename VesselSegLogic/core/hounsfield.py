"""The values of a CT, in Hounsfield units, that several methods go by."""

AIR_HU = -1000
BODY_FROM_HU = -300
"""Between lung or air, and fat."""
SOFT_TISSUE_HU = 40.0


def half_maximum_hu(lumen_hu: float) -> float:
    """The value at the edge of a lumen in soft tissue."""
    return (lumen_hu + SOFT_TISSUE_HU) / 2
