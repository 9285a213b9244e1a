"""Looking into the reports' pictures."""

import numpy as np


def xy_of(canvas, ras):
    """Where a RAS position appears, in pixels from the top left corner."""
    return (np.asarray(ras) - canvas.origin_ras) @ np.array(
        [canvas.right, canvas.down]
    ).T / canvas.pixel_mm + 0.5
