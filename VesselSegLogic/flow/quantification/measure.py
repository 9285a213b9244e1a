"""Flow through regions of a phase-contrast scan."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...core.findings import Finding
from ...core.phase_contrast import PhaseContrast
from ...core.segmentation import Segmentation
from ...core.volume import Volume
from ..correction.background import MIN_STATIC_AREA_MM2
from ..correction.correct import CorrectedScan, correct_scan
from ..options import DEFAULT_OPTIONS, FlowOptions
from ..timing import frame_times_ms, frame_weights
from .aliasing import is_beyond_repair, looks_aliased
from .arteries import BEYOND_REPAIR, NamedArteries, fit_named_arteries
from .lumen import Estimate, Lumen, cut_out, vessel_flow
from .partial_volume import fit_arteries
from .quality import direction_findings, venc_findings, vessel_findings
from .regions import regions_on
from .result import PARTIAL_VOLUME, PLAIN_SUM, FlowResult, VesselFlow
from .totals import CAROTIDS, NECK_ARTERIES, sum_up, total_findings

_NO_STATIC_TISSUE = Finding(
    "background_skipped",
    "Too little static tissue was found, so the background offset was not removed. "
    "An offset of 1 cm/s changes a carotid's flow by about 5%.",
)


def measure_flow(
    scan: PhaseContrast | CorrectedScan, rois: Volume, options: FlowOptions = DEFAULT_OPTIONS, **changes: Any
) -> FlowResult:
    """Measure each region, and the totals where regions are named as arteries of the neck.

    Those arteries are corrected for partial volume, so their regions only say which vessel is meant. Other
    regions are plain sums.

    Args:
        scan: From `read_phase_contrast`. To measure it more than once, keep what `correct_scan` makes of it.
        rois: A Segmentation, or a Volume of bare values. It is placed by patient coordinates.
        options: How to measure.
        changes: Single fields of `FlowOptions`, such as ``brain_mass_g=1350``.

    Example:
        >>> result = measure_flow(scan, segment_neck(scan))
        >>> result.flows_ml_min["LICA"], result.total_cbf_ml_min
    """
    options = replace(options, **changes)
    if options.sign not in (None, 1, -1):
        raise InputError(f"The sign is {options.sign!r}. Give +1 for the stored sign or -1 to reverse it.")
    whole = correct_scan(scan)
    scan, rois = whole.scan, regions_on(whole.scan, rois)
    has_background = _has_static_tissue(whole, rois)
    unwrapped = whole.keeping(unwrap=True, remove_background=options.remove_background and has_background)
    corrected = unwrapped.keeping(unwrap=options.unwrap, remove_background=True)
    arteries = fit_named_arteries(unwrapped, rois)
    findings = [*corrected.findings, *rois.findings, *arteries.findings]
    if not any(finding.code in ("venc_too_low", "venc_implausible") for finding in findings):
        findings += venc_findings(scan)
    if options.remove_background and not has_background:
        findings.append(_NO_STATIC_TISSUE)
    sign, sign_findings = (options.sign, []) if options.sign else _headward_sign(unwrapped, rois, arteries)
    method, method_findings = _method(unwrapped, rois, arteries, options)
    findings += sign_findings + method_findings
    vessels, own_findings = [], []
    for value, name in rois.names.items():
        lumen, region = cut_out(corrected, rois.array[0], value, name), rois.array[0] == value
        own_method = method if name in NECK_ARTERIES else PLAIN_SUM
        is_lost = name not in NECK_ARTERIES and options.unwrap and _is_lost(corrected, lumen, region)
        if is_lost or name in arteries.unmeasured:
            vessels.append(
                VesselFlow(name=name, area_mm2=float(region.sum()) * scan.pixel_area_mm2, method=own_method)
            )
            own_findings += [Finding("aliasing_remains", BEYOND_REPAIR, name)] * is_lost
        else:
            vessels.append(
                vessel_flow(lumen, corrected, _estimate(arteries, name), sign=sign, method=own_method)
            )
            own_findings += vessel_findings(lumen, vessels[-1], corrected)
    flows = {vessel.name: vessel.flow_ml_min for vessel in vessels}
    totals = sum_up(flows, rois.findings, occluded=options.occluded, brain_mass_g=options.brain_mass_g)
    if totals:
        findings += total_findings(flows, totals, options.occluded)
    return FlowResult(
        vessels=tuple(vessels),
        totals=totals,
        rois=rois,
        sign=sign,
        frame_times_ms=frame_times_ms(scan),
        findings=(*findings, *own_findings, *direction_findings(vessels)),
        origin=scan.origin,
        options=options,
        mean_images=whole.mean_images,
        velocity_map_cm_s=np.tensordot(sign * frame_weights(scan).astype("f"), corrected.velocity_cm_s, 1),
    )


def _has_static_tissue(corrected: CorrectedScan, rois: Segmentation) -> bool:
    """What looked like static tissue may be a region to measure."""
    if corrected.background is None:
        return False
    outside = corrected.background.static & (rois.array[0] == 0)
    return bool(outside.sum() * corrected.scan.pixel_area_mm2 >= MIN_STATIC_AREA_MM2)


def _estimate(arteries: NamedArteries, name: str) -> Estimate | None:
    if not (fits := arteries.vessels.get(name)):
        return None
    waveform = np.sum([fit.waveform_ml_min for fit in fits], axis=0)
    return Estimate(waveform, sum(fit.uncertainty_ml_min for fit in fits))


def _is_lost(corrected: CorrectedScan, lumen: Lumen, region: np.ndarray) -> bool:
    """Whether a region that is no artery of the neck cannot be unwrapped."""
    if not looks_aliased(lumen, corrected.scan):
        return False
    return is_beyond_repair(corrected, fit_arteries(corrected, [region], [np.zeros_like(region)])[0], region)


def _method(
    unwrapped: CorrectedScan, rois: Segmentation, arteries: NamedArteries, options: FlowOptions
) -> tuple[str, list[Finding]]:
    """One method for all named arteries, so that no total mixes two."""
    if not options.correct_partial_volume:
        return PLAIN_SUM, []
    reason = arteries.unsupported
    if not options.unwrap and unwrapped.wraps[:, _pixels_of(rois, arteries.vessels)].any():
        reason = "aliasing was left in"
    if reason is None:
        return PARTIAL_VOLUME, []
    message = f"All flows are plain sums, without the correction for partial volume, because {reason}."
    return PLAIN_SUM, [Finding("partial_volume_skipped", message)]


def _pixels_of(rois: Segmentation, names: Collection[str]) -> np.ndarray:
    return np.isin(rois.array[0], [value for value, name in rois.names.items() if name in names])


def _headward_sign(
    unwrapped: CorrectedScan, rois: Segmentation, named: NamedArteries
) -> tuple[int, list[Finding]]:
    """The sign of the measured arteries' summed flow. A steal reverses one vertebral, never the sum."""
    arteries = {*rois.names.values()} & {*NECK_ARTERIES} - named.unmeasured
    carotids = arteries & {*CAROTIDS}
    sign = -1 if unwrapped.velocity_cm_s[:, _pixels_of(rois, carotids or arteries)].sum() < 0 else 1
    if carotids or not arteries:
        return sign, []
    message = (
        "No carotid shows which way the head is, so the vertebral flow was taken to run towards it. "
        "In subclavian steal it does not: set the sign (--sign)."
    )
    return sign, [Finding("sign_assumed", message)]
