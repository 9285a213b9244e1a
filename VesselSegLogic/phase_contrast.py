"""One slice of through-plane phase-contrast MRI."""

from dataclasses import dataclass

import numpy as np

from .errors import InputError
from .findings import Finding
from .volume import checked_ijk_to_ras


@dataclass(frozen=True, eq=False)
class PhaseContrast:
    """Velocity through one slice over the heartbeat, free of any vendor's conventions.

    Attributes:
        velocity_cm_s: Indexed ``[frame, j, i]``, with the stored sign, and still wrapped into +/- VENC.
        ijk_to_ras: The slice's place, as for a Volume of shape ``(1, rows, columns)``.
        venc_cm_s: The velocity at which the phase wraps.
        magnitude: The anatomical image, indexed like the velocity, or None.
        rr_interval_ms: The length of the heartbeat, or None where it is unknown.
        findings: What the reader has to say about the files.
    """

    velocity_cm_s: np.ndarray
    ijk_to_ras: np.ndarray
    venc_cm_s: float
    magnitude: np.ndarray | None = None
    rr_interval_ms: float | None = None
    findings: tuple[Finding, ...] = ()

    def __post_init__(self) -> None:
        if self.velocity_cm_s.ndim != 3:
            raise InputError("velocity_cm_s is not 3D. Index it [frame, j, i].")
        object.__setattr__(self, "ijk_to_ras", checked_ijk_to_ras(self.ijk_to_ras))
