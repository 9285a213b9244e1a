"""Find and name the arteries in a phase-contrast slice of the neck."""

import math
from pathlib import Path

import numpy as np

from ..arteries import ARTERY_BY_NAME
from ..errors import InputError
from ..networks.device import choose_device
from ..networks.inference import runnable
from ..networks.model import load_model
from ..networks.unet import UNet
from ..phase_contrast import PhaseContrast
from ..segmentation import Segmentation, artery_segmentation
from ..volume import Volume
from .candidates import Candidates, find_candidates
from .correct import corrected
from .lumen import MIN_FRAMES_FOR_INDICES
from .naming import name_arteries
from .network_input import PREPROCESSING, network_input
from .network_output import CHANNELS, OTHER
from .plane import Grid, slice_normal
from .rim import pixels_inside

STEEPEST_DEGREES = 50
WIDTH_LIMITS_MM = (40, 600)
LEAST_SUPPORT = 2.5
"""About how many arteries must be recognised for a slice to be a neck."""
LEAST_LEAD = 1.0
"""By how many recognised arteries one sign must beat the other."""

REMEDY = "Choose an axial slice at about C2-C3, or draw the regions and give them (--rois)."


def segment_neck(
    scan: PhaseContrast, *, model: str | Path | None = None, device: str = "auto"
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
    stored = _stored_grid(scan)
    rival, candidates = _readings(scan, _network(model, device))
    if _support(candidates) < LEAST_SUPPORT:
        raise InputError(f"No neck arteries found in this slice. {REMEDY}")
    if _support(candidates) < _support(rival) + LEAST_LEAD:
        raise InputError(
            f"No neck arteries found: they cannot be told from the veins in this slice. {REMEDY}"
        )
    return _regions(scan, candidates, stored)


def artery_probability(
    scan: PhaseContrast, *, model: str | Path | None = None, device: str = "auto"
) -> Volume:
    """Each pixel's probability of lying in a named artery, for ROC curves. A weak answer is not refused."""
    points = _stored_grid(scan).points()
    candidates = _readings(scan, _network(model, device))[1]
    lumen, territories = candidates.at(points)
    named = np.append(0, 1 - candidates.names[:, OTHER])[territories]
    return scan.grid.with_array((lumen * named).clip(0, 1).astype(np.float32)[None])


def _readings(scan: PhaseContrast, network: UNet) -> list[Candidates]:
    """What the network sees under each sign, the better last. It knows only arteries that flow positively."""
    inputs, grid = network_input(scan, corrected(scan).velocity_cm_s)
    signed = (inputs * inputs.new_tensor([1, sign]).view(2, 1, 1) for sign in (1, -1))
    return sorted((find_candidates(network, each, grid) for each in signed), key=_support)


def _network(model: str | Path | None, device: str) -> UNet:
    loaded = load_model("flow", model)
    if loaded.spec.preprocessing != PREPROCESSING or loaded.spec.labels != CHANNELS:
        raise InputError(
            f"The model {loaded.name} was trained for another version of VesselSeg. Train it again."
        )
    return runnable(loaded.network, choose_device(device))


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


def _pulsatility(velocity_cm_s: np.ndarray, numbers: np.ndarray, count: int) -> np.ndarray | None:
    """Each candidate's deviation of flow over its mean; 0 without flow, and None with too few frames."""
    if len(velocity_cm_s) < MIN_FRAMES_FOR_INDICES:
        return None
    inside = numbers > 0
    flows = velocity_cm_s[:, inside] @ (numbers[inside, None] == np.arange(1, count + 1))
    means = abs(flows.mean(0))
    return np.divide(flows.std(0), means, out=np.zeros(count), where=means > 0)


def _regions(scan: PhaseContrast, candidates: Candidates, stored: Grid) -> Segmentation:
    """Name the candidates and draw them on the scan's own grid."""
    velocity = corrected(scan).velocity_cm_s
    lumen, territories = candidates.at(stored.points())
    pulsatility = _pulsatility(velocity, territories * (lumen > 0.5), len(candidates.names))
    naming = name_arteries(candidates.names, pulsatility)
    labels = np.zeros((1, *stored.shape), np.uint8)
    for name, index in naming.chosen.items():
        j, i = np.nonzero(territories == index + 1)
        if len(j):
            magnitude = None if scan.magnitude is None else scan.magnitude[:, j, i]
            inside = pixels_inside(lumen[j, i], velocity[:, j, i], magnitude, stored.spacing_mm.mean())
            labels[0, j[inside], i[inside]] = ARTERY_BY_NAME[name].label
    return artery_segmentation(scan.grid.with_array(labels), naming.findings)
