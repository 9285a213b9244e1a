"""The corrections that need no regions: reversed frames, aliasing and the background offset."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...core.findings import Finding
from ...core.phase_contrast import PhaseContrast
from ..timing import timing_findings
from .background import Background, fit_background, robust_sd
from .mean_images import MeanImages, mean_images
from .motion import motion_findings
from .resolution import LEAST_NOISE, Passband, passbands
from .reversal import with_one_sign
from .signal import roughness
from .unwrap import exceeds_venc, unwrap

STATIC_SAMPLE = 10_000  # pixels, which give the noise to about 1%
_EXCEEDS_VENC = Finding(
    "venc_exceeded",
    "The stored velocity runs past the VENC, so no aliasing was corrected. "
    "Unless the scan has been unwrapped already, check the VENC.",
)


@dataclass(frozen=True, eq=False)
class CorrectedScan:
    """A scan with the slow work done on it. Keep it to measure other regions, or with other options, at once.

    Attributes:
        scan: As it was read.
        velocity_cm_s: Indexed ``[frame, j, i]``, with the stored sign.
        wraps: The multiples of 2 x VENC that were added, indexed like the velocity.
        background: The offset that was taken off, or None.
        noise_cm_s: The standard deviation of static tissue in one frame, or 0 where there is none.
        passbands: The true resolution along ``j`` and along ``i``.
        findings: Remarks on the whole scan, the reader's first.
    """

    scan: PhaseContrast
    velocity_cm_s: np.ndarray
    wraps: np.ndarray
    background: Background | None
    noise_cm_s: float
    passbands: tuple[Passband, Passband]
    findings: tuple[Finding, ...]

    @cached_property
    def mean_images(self) -> MeanImages:
        """The scan over the whole beat."""
        return mean_images(self.scan, self.velocity_cm_s)

    def keeping(self, *, unwrap: bool, remove_background: bool) -> "CorrectedScan":
        """The scan with each correction that is switched off undone."""
        kept = self
        if not unwrap:
            velocity = kept.velocity_cm_s - np.float32(2 * self.scan.venc_cm_s) * kept.wraps
            findings = tuple(finding for finding in kept.findings if finding != _EXCEEDS_VENC)
            kept = replace(kept, velocity_cm_s=velocity, wraps=np.zeros_like(kept.wraps), findings=findings)
        if not remove_background and kept.background:
            velocity = kept.velocity_cm_s + kept.background.offset_cm_s
            kept = replace(kept, velocity_cm_s=velocity, background=None)
        return kept


def correct_scan(scan: PhaseContrast | CorrectedScan) -> CorrectedScan:
    """Turn reversed frames back, undo aliasing and take off the background offset, unless that is done."""
    if isinstance(scan, CorrectedScan):
        return scan
    rough = roughness(scan)
    signed, sign_findings = with_one_sign(scan, rough)
    velocity = unwrap(signed, rough)
    wraps, moved = np.zeros(velocity.shape, np.int8), np.flatnonzero(velocity != signed.velocity_cm_s)
    wraps.flat[moved] = np.rint(
        (velocity.flat[moved] - signed.velocity_cm_s.flat[moved]) / (2 * scan.venc_cm_s)
    )
    findings = (*scan.findings, *sign_findings, *timing_findings(scan), *[_EXCEEDS_VENC] * exceeds_venc(scan))
    background = fit_background(signed, rough)
    static = None
    if background is not None:
        velocity -= background.offset_cm_s
        pixels = np.flatnonzero(background.static)
        static = velocity.reshape(len(velocity), -1).take(pixels[:: 1 + len(pixels) // STATIC_SAMPLE], axis=1)
    noise = 0.0 if static is None else robust_sd(static)
    bands = passbands(
        scan, background.static if background and noise > LEAST_NOISE * scan.venc_cm_s else None
    )
    return CorrectedScan(
        scan, velocity, wraps, background, noise, bands, findings + motion_findings(scan, static)
    )
