"""Find and name the arteries in a phase-contrast slice of the neck."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from ...core.arteries import ARTERY_BY_NAME
from ...core.errors import InputError
from ...core.phase_contrast import PhaseContrast
from ...core.segmentation import Segmentation, artery_segmentation
from ...core.volume import Volume
from ...networks.device import choose_device, run_on_device
from ...networks.inference import runnable
from ...networks.model import Model, load_model
from ...networks.unet import UNet
from ..correction.correct import CorrectedScan, correct_scan
from ..quantification.arteries import LOWEST_VENC_CM_S, venc_too_low
from ..quantification.lumen import ML_MIN_PER_CM_S_MM2, resolves_pulse
from .branches import checked_by_size
from .candidates import Candidates, find_candidates
from .layout import VesselTable, may_be_aliased, swings, weighed_by_layout
from .matched_sum import pixels_inside
from .naming import LONE_ODDS, Naming, name_arteries
from .network_input import PREPROCESSING, network_input
from .network_output import CHANNELS, MATCH_PLAIN_SUM, OTHER
from .plane import Grid, slice_normal
from .refine import Territory, redrawn, tube_lumens

STEEPEST_DEGREES = 50
WIDTH_LIMITS_MM = (40, 600)
LEAST_SUPPORT, LEAST_SUPPORT_OF_A_SIDE = 2.5, 1.5
"""About how many arteries must be recognised for a slice to be a neck, or one side of it."""
ACROSS_MM = 50.0
"""From the middle of one side's arteries to the other side's carotids."""
LEAST_LEAD = 1.0
"""By how many recognised arteries one sign must beat the other."""

REMEDY = "Choose an axial slice at about C2-C3, or draw the regions and give them (--rois)."


def segment_neck(
    scan: PhaseContrast | CorrectedScan, *, model: str | Path | None = None, device: str = "auto"
) -> Segmentation:
    """Outline the internal, external and common carotids and the vertebrals.

    The result does not depend on the sign or the orientation in which the scan is stored. An artery that is
    not seen has no region, and doubts about names are among the result's findings.

    Args:
        scan: An axial slice of the neck, with or without its magnitude.
        model: The name of a bundled model, a file made by ``vesselseg train``, or None for the default.
        device: ``auto``, ``cpu``, ``cuda`` or ``mps``.

    Returns:
        Labels of shape ``(1, rows, columns)`` on the scan's grid.

    Raises:
        InputError: If the slice is not one of the neck.

    Example:
        >>> segment_neck(simulate_neck(1).scan).names
        {1: 'RICA', 2: 'LICA', 3: 'RECA', 4: 'LECA', 5: 'RVA', 6: 'LVA'}
    """
    corrected = correct_scan(scan)
    loaded = _neck_model(model)
    rois, findings = run_on_device(device, partial(_segment, corrected, loaded))
    return replace(rois, findings=rois.findings + findings)


def _segment(corrected: CorrectedScan, model: Model, device: torch.device) -> Segmentation:
    """The stages: find the vessels, name them, and outline them on the scan's own grid."""
    scan = corrected.scan
    stored = _stored_grid(scan)
    *rivals, candidates = _readings(corrected, runnable(model.network, device))
    (rows, columns), near = stored.part_under(candidates.grid)
    lumen, numbers = candidates.at(near.points())
    naming = _naming(corrected, candidates, numbers * (lumen > 0.5), stored, model)
    pixels = {name: np.nonzero(numbers == index + 1) for name, index in naming.chosen.items()}
    territories = {
        name: Territory(rows.start + j, columns.start + i, lumen[j, i])
        for name, (j, i) in pixels.items()
        if len(j)
    }
    remedy = venc_too_low(scan.venc_cm_s) if scan.venc_cm_s < LOWEST_VENC_CM_S else REMEDY
    is_one_side = _shows_one_side(scan, stored, territories)
    if not territories or _support(candidates) < (LEAST_SUPPORT_OF_A_SIDE if is_one_side else LEAST_SUPPORT):
        raise InputError(f"No neck arteries found in this slice. {remedy}")
    if any(_support(candidates) < _support(rival) + LEAST_LEAD for rival in rivals):
        raise InputError(
            f"No neck arteries found: they cannot be told from the veins in this slice. {remedy}"
        )
    regions = _outlines(corrected, stored, list(territories.values()), model, device)
    labels = np.zeros((1, *stored.shape), np.uint8)
    for (name, each), inside in zip(territories.items(), regions, strict=True):
        labels[0, each.j[inside], each.i[inside]] = ARTERY_BY_NAME[name].label
    return artery_segmentation(scan.grid.with_array(labels), naming.findings)


def artery_probability(
    scan: PhaseContrast | CorrectedScan, *, model: str | Path | None = None, device: str = "auto"
) -> Volume:
    """Each pixel's probability of lying in a named artery, for ROC curves. A weak answer is not refused."""
    corrected = correct_scan(scan)
    scan = corrected.scan
    points = _stored_grid(scan).points()
    candidates = _readings(corrected, runnable(_neck_model(model).network, choose_device(device)))[-1]
    lumen, territories = candidates.at(points)
    named = np.append(0, 1 - candidates.names[:, OTHER])[territories]
    return scan.grid.with_array((lumen * named).clip(0, 1).astype(np.float32)[None])


def _readings(corrected: CorrectedScan, network: UNet) -> list[Candidates]:
    """What the network sees under each sign, the better last. It knows only arteries that flow positively."""
    inputs, grid = network_input(corrected.scan, corrected.velocity_cm_s)
    return sorted(find_candidates(network, inputs, grid), key=_support)


def _neck_model(model: str | Path | None) -> Model:
    loaded = load_model("flow", model)
    if loaded.spec.preprocessing != PREPROCESSING or loaded.spec.labels != CHANNELS:
        raise InputError(
            f"The model {loaded.name} was trained for another version of VesselSeg. Train it again."
        )
    return loaded


def _stored_grid(scan: PhaseContrast) -> Grid:
    """The scan's pixels, if its header allows it to be a slice across the neck."""
    degrees = math.degrees(math.acos(min(slice_normal(scan.ijk_to_ras)[2], 1)))
    if degrees > STEEPEST_DEGREES:
        raise InputError(f"No neck arteries found: the slice is {degrees:.0f} degrees from axial. {REMEDY}")
    grid = Grid.of_slice(scan.velocity_cm_s.shape[1:], scan.ijk_to_ras)
    height, width = grid.spacing_mm * grid.shape
    if min(height, width) < WIDTH_LIMITS_MM[0] or max(height, width) > WIDTH_LIMITS_MM[1]:
        raise InputError(
            f"No neck arteries found: the slice measures {width:.0f} x {height:.0f} mm. "
            "Check the pixel spacing in its header, or draw the regions and give them (--rois)."
        )
    return grid


def _support(candidates: Candidates) -> float:
    return sum(name_arteries(candidates.names).support.values())


def _pulsatility(waveforms: np.ndarray) -> np.ndarray:
    """Each candidate's deviation of flow over its mean, from ``[frame, candidate]``; 0 without flow."""
    means = abs(waveforms.mean(0))
    return np.divide(waveforms.std(0), means, out=np.zeros(len(means)), where=means > 0)


def _naming(
    corrected: CorrectedScan, candidates: Candidates, numbers: np.ndarray, stored: Grid, model: Model
) -> Naming:
    """Name the candidates, whose lumens are numbered from 1 on the part of the scan under their grid."""
    box, near = stored.part_under(candidates.grid)
    scan, names, inside = corrected.scan, candidates.names, numbers > 0
    shares_mm2 = scan.pixel_area_mm2 * (numbers[inside, None] == np.arange(1, len(names) + 1))
    areas_mm2 = shares_mm2.sum(0)
    velocity = candidates.sign * corrected.velocity_cm_s[:, *box][:, inside]
    waveforms = ML_MIN_PER_CM_S_MM2 * velocity @ shares_mm2
    flows = waveforms.mean(0)
    if (layout := model.stages.get("layout")) and inside.any():
        places = (
            (near.points().numpy()[inside] - candidates.grid.centre_mm).T @ shares_mm2 / (areas_mm2 + 1e-9)
        )
        acquired_mm2 = scan.pixel_area_mm2 * math.prod(band.zero_filling for band in corrected.passbands)
        noise = (
            ML_MIN_PER_CM_S_MM2 * corrected.noise_cm_s * np.sqrt(areas_mm2 * acquired_mm2 / len(waveforms))
        )
        swing = swings(names, waveforms) * (not scan.is_repeated)
        table = VesselTable(places[0], places[1], areas_mm2, flows, swing, noise)
        is_aliased = may_be_aliased(velocity / scan.venc_cm_s, shares_mm2)
        weighed = np.where(is_aliased[:, None], names, weighed_by_layout(names, table, layout.network))
        naming = name_arteries(weighed, lone_odds=LONE_ODDS)
    else:
        naming = name_arteries(names, _pulsatility(waveforms) if resolves_pulse(scan) else None)
    return checked_by_size(naming, areas_mm2, flows, only_doubt=bool(layout))


def _shows_one_side(scan: PhaseContrast, stored: Grid, territories: Mapping[str, Territory]) -> bool:
    """Whether all arteries are of one side, and the scan has no data where the other side's carotids lie."""
    if len(sides := {name[0] for name in territories}) != 1:
        return False
    middle = torch.cat([stored.points()[each.j, each.i] for each in territories.values()]).mean(0)
    across = middle + torch.tensor([-ACROSS_MM if sides == {"R"} else ACROSS_MM, 0])
    has_data = torch.from_numpy(np.asarray(scan.velocity_cm_s.any(axis=0))).float()[None]
    return not stored.sample(has_data, across[None, None], "bilinear").item()


def _outlines(
    corrected: CorrectedScan,
    stored: Grid,
    territories: Sequence[Territory],
    model: Model,
    device: torch.device,
) -> list[np.ndarray]:
    """For each artery, the indices of those of its pixels that make its region."""
    rim = model.stages.get("rim")
    if MATCH_PLAIN_SUM in model.spec.postprocessing:
        if rim:
            return redrawn(corrected, stored, territories, runnable(rim.network, device), match_sum=True)
        velocity, magnitude = corrected.velocity_cm_s, corrected.scan.magnitude
        return [
            pixels_inside(
                each.lumen,
                velocity[:, each.j, each.i],
                None if magnitude is None else magnitude[:, each.j, each.i],
                stored.spacing_mm.mean(),
            )
            for each in territories
        ]
    rough = [np.flatnonzero(each.lumen >= min(0.5, each.lumen.max())) for each in territories]
    if not rim:
        return rough
    tubes = tube_lumens(corrected, territories, rough)
    if all(map(len, tubes)):
        return tubes
    drawn = redrawn(corrected, stored, territories, runnable(rim.network, device), match_sum=False)
    return [tube if len(tube) else other for tube, other in zip(tubes, drawn, strict=True)]
