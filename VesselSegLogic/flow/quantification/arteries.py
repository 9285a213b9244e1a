"""Quality control of the named arteries' fits: which flows are corrected, and which cannot be measured."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import ndimage

from ...core.findings import Finding
from ...core.segmentation import Segmentation
from ..correction.correct import CorrectedScan
from ..timing import frame_weights
from .aliasing import is_beyond_repair, odd_ones_out
from .lumen import ML_MIN_PER_CM_S_MM2
from .partial_volume import FittedArtery, fit_arteries
from .patch import box_around
from .quality import has_typed_venc
from .totals import NECK_ARTERIES, VERTEBRALS

LOWEST_VENC_CM_S = 20.0  # Below it, even the pixels at the wall of a healthy artery wrap, which hides it.
USUAL_FLOW_ML_MIN = {"ICA": 255, "VA": 100, "ECA": 150, "CCA": 415}  # Zarrinkoob 2015; PubMed 9356614
MAX_TIMES_USUAL = 3.5  # Childhood and acetazolamide together give about 2.5.
SLOWEST_CM_S = 2.0  # Tissue beside a vessel moves by up to about this.
LEAST_SIGNIFICANCE = 1.5  # times the uncertainty
FAST_CORE = 0.2  # in VENC
WIDEST_MM = 14.0  # A carotid bulb measures 7.6 +/- 1.0 mm (PMC8398484).
MAX_PIECES = 4
MAX_OTHER_FLOW = 0.3

_NO_FLOW = (
    "The region holds no flow, so it was not measured. Check that it lies on the artery in this scan. "
    "If the artery is occluded, remove the region and confirm that (--occluded)."
)
_MISPLACED = (
    "Many of the named regions hold no flow, so none was measured. Check that the label map is this scan's, "
    "and that its header has the same orientation."
)
BEYOND_REPAIR = (
    "The velocity cannot be unwrapped, as in a jet of several times the VENC, so the flow is empty. If the "
    "region lies on a vessel and not on noise, scan again with twice the VENC, or away from the stenosis."
)


@dataclass(frozen=True, eq=False)
class NamedArteries:
    """The regions that are named as arteries of the neck.

    Attributes:
        vessels: The fitted vessels under each region that has a flow: one, unless it is in pieces.
        unmeasured: The names of the others.
        unsupported: Why the correction does not hold for this scan, or None.
        findings: Among them, why each of those has no flow.
    """

    vessels: Mapping[str, list[FittedArtery]]
    unmeasured: frozenset[str] = frozenset()
    unsupported: str | None = None
    findings: tuple[Finding, ...] = ()


def fit_named_arteries(corrected: CorrectedScan, rois: Segmentation) -> NamedArteries:
    """Fit and check each named artery of an unwrapped scan. The regions are on its grid."""
    labels = rois.array[0]
    regions = {name: labels == value for value, name in rois.names.items() if name in NECK_ARTERIES}
    if not regions:
        return NamedArteries({})
    if corrected.scan.venc_cm_s < LOWEST_VENC_CM_S:
        return _none_of(regions, Finding("venc_too_low", venc_too_low(corrected.scan.venc_cm_s)))
    if too_wide := [name for name, region in regions.items() if _width_mm(corrected, region) > WIDEST_MM]:
        vessels = _vessels(corrected, labels, {name: regions[name] for name in too_wide})
        if any(_is_wide(fit) for fits in vessels.values() for fit in fits):
            return NamedArteries({}, unsupported=f"the lumen of {too_wide[0]} is wider than any in the neck")
    vessels = _vessels(corrected, labels, regions)
    faults = list(_faults(corrected, regions, vessels))
    # Off its artery a region is still, or holds noise that passes for a jet. One alone may be occluded.
    still = sum(fault.code == "no_flow_in_region" for fault in faults)
    if still > 1 and len(faults) >= max(len(regions) / 2, 3):
        return _none_of(regions, Finding("no_flow_in_region", _MISPLACED))
    times_usual = sum(abs(mean_flow(corrected, fits)) for fits in vessels.values()) / sum(
        USUAL_FLOW_ML_MIN[name[1:]] for name in regions
    )
    if times_usual > MAX_TIMES_USUAL and has_typed_venc(corrected.scan) and len(regions) > 1:
        message = (
            f"With a VENC of {corrected.scan.venc_cm_s:g} cm/s the arteries carry {times_usual:.0f} times "
            "the usual flow, so none is given. Check the VENC: it is in cm/s, not mm/s."
        )
        return _none_of(regions, Finding("venc_implausible", message))
    unmeasured = frozenset(str(fault.vessel) for fault in faults)
    vessels = {name: fits for name, fits in vessels.items() if name not in unmeasured}
    findings = (*faults, *_other_flow(corrected, regions, vessels))
    return NamedArteries(vessels, unmeasured, _shared_lumen(vessels), findings)


def venc_too_low(venc_cm_s: float) -> str:
    """Why a scan below `LOWEST_VENC_CM_S` has no artery flows."""
    return (
        f"At a VENC of {venc_cm_s:g} cm/s, as for spinal fluid, the arteries wrap several times and have no "
        "measurable flow. Check that the VENC is in cm/s, not m/s, or scan with 80 to 100 cm/s."
    )


def mean_flow(corrected: CorrectedScan, fits: list[FittedArtery]) -> float:
    """Of one region's vessels together, with the stored sign."""
    return float(sum(frame_weights(corrected.scan) @ fit.waveform_ml_min for fit in fits))


def _none_of(regions: Mapping[str, np.ndarray], finding: Finding) -> NamedArteries:
    return NamedArteries({}, frozenset(regions), findings=(finding,))


def _width_mm(corrected: CorrectedScan, region: np.ndarray) -> float:
    return 2 * math.sqrt(region.sum() * corrected.scan.pixel_area_mm2 / math.pi)


def _is_wide(fit: FittedArtery) -> bool:
    return 2 * math.exp(fit.tube.radius) > WIDEST_MM


def _vessels(
    corrected: CorrectedScan, labels: np.ndarray, regions: Mapping[str, np.ndarray]
) -> dict[str, list[FittedArtery]]:
    """The different vessels with flow under the connected components of each region."""
    pieces = [(name, piece) for name, region in regions.items() for piece in _components(region)]
    fits = fit_arteries(
        corrected, [piece for _, piece in pieces], [(labels > 0) & ~regions[name] for name, _ in pieces]
    )
    vessels: dict[str, list[FittedArtery]] = {name: [] for name in regions}
    for (name, piece), fit in zip(pieces, fits, strict=True):
        if has_flow(fit, piece) and not any(_overlap(fit, other) for other in vessels[name]):
            vessels[name].append(fit)
    return vessels


def _components(region: np.ndarray) -> Iterator[np.ndarray]:
    """The largest first. Stray pixels, with under a tenth of its area, mean no vessel."""
    box = box_around(region, 0)
    numbers = ndimage.label(region[box], np.ones((3, 3)))[0]
    sizes = np.bincount(numbers.ravel())[1:]
    for index in np.argsort(-sizes)[: min(MAX_PIECES, (10 * sizes >= sizes.max()).sum())]:
        piece = np.zeros_like(region)
        piece[box] = numbers == index + 1
        yield piece


def has_flow(fit: FittedArtery, region: np.ndarray) -> bool:
    """Whether the fitted vessel touches the region, and has a flow that is neither creep nor noise."""
    speed_cm_s = math.hypot(fit.tube.speed, fit.tube.swing) * fit.patch.unit_cm_s
    flow = ML_MIN_PER_CM_S_MM2 * speed_cm_s * math.pi * math.exp(2 * fit.tube.radius)
    touches = (region[fit.patch.box] & (fit.depth_mm > -fit.patch.acquired_mm / 2)).any()
    return bool(speed_cm_s > SLOWEST_CM_S and flow > LEAST_SIGNIFICANCE * fit.uncertainty_ml_min and touches)


def _overlap(first: FittedArtery, second: FittedArtery) -> bool:
    """Whether one lumen holds the other's centre."""
    radius_mm = math.exp(max(first.tube.radius, second.tube.radius))
    return math.dist(first.centre_mm, second.centre_mm) < radius_mm


def _faults(
    corrected: CorrectedScan, regions: Mapping[str, np.ndarray], vessels: Mapping[str, list[FittedArtery]]
) -> Iterator[Finding]:
    flows = {name: mean_flow(corrected, fits) for name, fits in vessels.items()}
    headward = np.sign(sum(flows.values()))
    void = [
        name
        for name, fits in vessels.items()
        if name not in VERTEBRALS
        and abs(flows[name]) < LEAST_SIGNIFICANCE * sum(fit.uncertainty_ml_min for fit in fits)
    ]

    def is_aliased(name: str, is_suspect: bool) -> bool:
        is_reversed = name not in VERTEBRALS and flows[name] * headward < 0
        return any(
            (name in void and fit.patch.unit_cm_s > FAST_CORE * corrected.scan.venc_cm_s)
            or is_beyond_repair(corrected, fit, regions[name], is_reversed=is_reversed, is_suspect=is_suspect)
            for fit in vessels[name]
        )

    is_any_aliased, odd = any(is_aliased(name, False) for name in vessels), odd_ones_out(corrected, vessels)
    for name, fits in vessels.items():
        if name in odd or (is_any_aliased and is_aliased(name, True)):
            yield Finding("aliasing_remains", BEYOND_REPAIR, name)
        elif name in void or not fits:
            yield Finding("no_flow_in_region", _NO_FLOW, name)


def _other_flow(
    corrected: CorrectedScan, regions: Mapping[str, np.ndarray], vessels: Mapping[str, list[FittedArtery]]
) -> Iterator[Finding]:
    for name, fits in vessels.items():
        masks = [fit.mask(regions[name].shape, 1.5 * fit.patch.acquired_mm) for fit in fits]
        rest = regions[name] & ~np.logical_or.reduce(masks)
        flow = (
            ML_MIN_PER_CM_S_MM2 * corrected.scan.pixel_area_mm2 * corrected.velocity_cm_s[:, rest].sum(axis=1)
        )
        if abs(flow.mean()) > MAX_OTHER_FLOW * sum(abs(fit.waveform_ml_min).mean() for fit in fits):
            message = (
                f"The region holds {abs(flow.mean()):.0f} mL/min beside its artery, which only the "
                "plain sum counts. Draw each vessel on its own."
            )
            yield Finding("other_flow_in_region", message, name)


def _shared_lumen(vessels: Mapping[str, list[FittedArtery]]) -> str | None:
    named = [(name, fit) for name, fits in vessels.items() for fit in fits]
    for (name, fit), (other, its_fit) in combinations(named, 2):
        if _overlap(fit, its_fit):
            return f"{name} and {other} share one lumen"
    return None
