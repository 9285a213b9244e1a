"""What a radiologist should know about one vessel's figures."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...core.findings import Finding
from ...core.phase_contrast import PhaseContrast
from ..correction.correct import CorrectedScan
from .aliasing import looks_aliased
from .lumen import Lumen, acquired_pixels
from .result import PLAIN_SUM, VesselFlow
from .totals import CAROTIDS, NECK_ARTERIES, VERTEBRALS

MIN_ACQUIRED_PIXELS = 16  # Fewer put the partial-volume error above 10%.
MAX_OFFSET_SHARE = 0.1  # of the mean velocity
MIN_LARGE_OFFSET = 0.01  # in VENC
USUAL_VENC_CM_S = (2.0, 450.0)  # from perforating arteries to a stenotic valve
MIN_STEAL_SHARE = 0.1  # of the forward flow
STILL_SPEED, NOISE_PEAK_SD = 0.02, 5.0  # in VENC, and in the noise of one frame


def vessel_findings(lumen: Lumen, vessel: VesselFlow, corrected: CorrectedScan) -> Iterator[Finding]:
    """Findings on a measured region's place, aliasing, resolution and offset."""
    scan = corrected.scan
    messages = {
        "no_flow_in_region": vessel.name not in NECK_ARTERIES and _no_flow(vessel, corrected),
        "aliasing_corrected": _aliasing_corrected(lumen, scan),
        "aliasing_remains": vessel.method == PLAIN_SUM and _aliasing_remains(lumen, scan),
        "few_pixels": _few_pixels(vessel, scan),
        "large_offset": _large_offset(vessel, scan),
        "ungated_repeats": _ungated_repeats(vessel, scan),
        "region_at_edge": lumen.is_cut_off and "The region touches the image's edge, so flow may be missed.",
    }
    return (Finding(code, message, vessel.name) for code, message in messages.items() if message)


def _no_flow(vessel: VesselFlow, corrected: CorrectedScan) -> str | None:
    still_cm_s = STILL_SPEED * corrected.scan.venc_cm_s
    mean, peak = np.abs([vessel.mean_velocity_curve_cm_s, vessel.peak_velocity_curve_cm_s])
    if mean.mean() > still_cm_s or peak.max() > max(still_cm_s, NOISE_PEAK_SD * corrected.noise_cm_s):
        return None
    return "The region holds nothing but still tissue. Check that it lies on its vessel in this scan."


def _aliasing_corrected(lumen: Lumen, scan: PhaseContrast) -> str | None:
    if not lumen.aliased.any():
        return None
    return (
        f"Aliasing was corrected in {lumen.aliased.sum()} of {lumen.inside.sum()} pixels. "
        f"Check the waveform; a VENC above {scan.venc_cm_s:g} cm/s would avoid it."
    )


def _aliasing_remains(lumen: Lumen, scan: PhaseContrast) -> str | None:
    if not looks_aliased(lumen, scan):
        return None
    return (
        "The velocity jumps between pixels or frames, or does not fall evenly towards the wall, so aliasing "
        "may remain. Keep the region to the lumen, or repeat the scan with a higher VENC."
    )


def _few_pixels(vessel: VesselFlow, scan: PhaseContrast) -> str | None:
    pixels = acquired_pixels(vessel.area_mm2, scan)
    if pixels >= MIN_ACQUIRED_PIXELS:
        return None
    return (
        f"The lumen is only {2 * np.sqrt(pixels / np.pi):.1f} acquired pixels across, so its flow may "
        "be off by more than 10%. Scan with smaller pixels where it matters."
    )


def _large_offset(vessel: VesselFlow, scan: PhaseContrast) -> str | None:
    limit = max(MAX_OFFSET_SHARE * abs(vessel.mean_velocity_cm_s or 0), MIN_LARGE_OFFSET * scan.venc_cm_s)
    if vessel.offset_cm_s is None or abs(vessel.offset_cm_s) <= limit:
        return None
    return (
        f"A large background offset of {vessel.offset_cm_s:.1f} cm/s was removed, against a mean velocity of "
        f"{vessel.mean_velocity_cm_s:.1f} cm/s. Scanning at the magnet's centre makes it smaller."
    )


def _ungated_repeats(vessel: VesselFlow, scan: PhaseContrast) -> str | None:
    if not scan.is_repeated:
        return None
    return (
        f"The flow is the mean of {scan.frame_count} ungated repeats, whose standard deviation is "
        f"{np.std(vessel.waveform_ml_min, ddof=1):.1f} mL/min. Pulsatility needs a gated scan."
    )


def direction_findings(vessels: Sequence[VesselFlow]) -> Iterator[Finding]:
    """Report arteries that flow backwards. A steal runs against the carotids, whatever the stored sign."""
    is_inverted = sum(vessel.flow_ml_min or 0 for vessel in vessels if vessel.name in CAROTIDS) < 0
    for vessel in vessels:
        forward, backward = vessel.forward_ml_min or 0, vessel.backward_ml_min or 0
        if vessel.name in CAROTIDS and backward > forward:
            message = (
                "The flow is negative. Check the sign (--sign), and that the region is neither a vein nor "
                "wholly aliased."
            )
            yield Finding("reversed_flow", message, vessel.name)
        if is_inverted:
            forward, backward = backward, forward
        if vessel.name in VERTEBRALS and backward > MIN_STEAL_SHARE * forward:
            when = "on average" if backward > forward else "in part of the beat"
            way = "positive" if is_inverted else "negative"
            message = f"The flow is {way} {when}. If that is towards the feet, it suggests subclavian steal."
            yield Finding("reversed_flow", message, vessel.name)


def has_typed_venc(scan: PhaseContrast) -> bool:
    """Whether the velocity rests on a VENC that a person gave, as an option or in a sidecar."""
    is_in_sidecar = scan.venc_source == "sidecar" and not scan.is_calibrated
    return is_in_sidecar or scan.venc_cm_s != scan.stated_venc_cm_s


def venc_findings(scan: PhaseContrast) -> list[Finding]:
    """Report a typed VENC that looks like one in another unit."""
    low, high = USUAL_VENC_CM_S
    if low <= scan.venc_cm_s <= high or not has_typed_venc(scan):
        return []
    unit, factor = ("m/s", 100) if scan.venc_cm_s < low else ("mm/s", 0.1)
    message = (
        f"A VENC of {scan.venc_cm_s:g} cm/s is rare, and every flow is in proportion to it. "
        f"If that figure is in {unit}, give {factor * scan.venc_cm_s:g}."
    )
    return [Finding("venc_implausible", message)]
