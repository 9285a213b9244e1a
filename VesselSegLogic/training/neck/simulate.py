"""A phase-contrast scan of a neck whose arteries and flows are known."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from scipy.fft import next_fast_len

from ...core.arteries import ARTERY_BY_NAME
from ...core.errors import InputError
from ...core.phase_contrast import PhaseContrast
from ...core.segmentation import Segmentation, artery_segmentation
from ...core.volume import Volume
from ...flow.segmentation.plane import Grid, rotation
from .chance import around, log_uniform, smooth_noise
from .disease import UNDERLYING_GROUPS, Change, Disease, random_disease
from .distractors import place_distractors, place_elsewhere
from .layout import GROUPS, Layout, place_arteries
from .protocol import Protocol, random_protocol
from .signal import View, acquire
from .tissue import TISSUE_GRID, Tissue, draw_elsewhere, draw_neck
from .vessel import Vessel

NOT_A_NECK = "not_a_neck"
ARTERIES_BEFORE_CORD_MM = 22.0
LOW_LEVEL = 0.25
"""Common carotids are met only below this level."""
DEFAULT_PROTOCOL = Protocol()


@dataclass(frozen=True, eq=False)
class SimulatedNeck:
    """A scan and the truth about it.

    Attributes:
        scan: As a reader would return it.
        truth: The pixels whose centres lie in a named artery, in the middle of the slice.
        flows_ml_min: Each named artery's mean flow towards the head.
        sign: +1 if the scan stores flow towards the head as positive, else -1.
        group: The kind of neck.
        vessels: Every vessel, named or not.
        view: Where the neck lies in the slice.
    """

    scan: PhaseContrast
    truth: Segmentation
    flows_ml_min: dict[str, float]
    sign: int
    group: str
    vessels: list[Vessel]
    view: View


def simulate_neck(
    seed: int,
    *,
    group: str = "healthy",
    protocol: Protocol = DEFAULT_PROTOCOL,
    tissues: Sequence[Tissue] = (),
    flow_gains: Mapping[str, float] | None = None,
    occluded: Collection[str] = (),
    disease: Disease | None = None,
) -> SimulatedNeck:
    """Simulate one scan. The same arguments give the same scan.

    Args:
        seed: Chooses the anatomy and the noise.
        group: One of `GROUPS`, or "not_a_neck" for a slice with no artery to name.
        protocol: How it is scanned.
        tissues: Real slices from `read_tissues`, one of which is the background. Without any, it is drawn.
        flow_gains: Factors on the flow of named arteries, for the same neck after acetazolamide.
        occluded: Named arteries to leave out. Their branches stay.
        disease: Its occlusions and changes are laid over the group.

    Example:
        >>> neck = simulate_neck(1, group="steal", protocol=Protocol(frames=1, venc_cm_s=40))
        >>> sorted(neck.flows_ml_min)
        ['LECA', 'LICA', 'LVA', 'RECA', 'RICA', 'RVA']
    """
    if group not in (*GROUPS, NOT_A_NECK):
        raise InputError(f"There is no group {group!r}. Choose from {', '.join(GROUPS)} and {NOT_A_NECK}.")
    rng = np.random.default_rng(seed)
    size, layout = around(rng, 1, 0.06), Layout(rng)
    if group == NOT_A_NECK:
        tissue = draw_elsewhere(rng)
        place_elsewhere(layout)
    else:
        tissue = _choose_tissue(rng, tissues, LOW_LEVEL if group == "common_carotid" else 1.0)
        place_distractors(layout, place_arteries(layout, group, tissue.level, size), size)
    vessels = changed_vessels(
        layout.vessels, occluded, {n: Change(flow=g, swing=g) for n, g in (flow_gains or {}).items()}
    )
    if disease:
        vessels, group = changed_vessels(vessels, disease.occluded, disease.changes), disease.kind
    view = _view(protocol)
    points = view.in_neck(view.grid.points())
    still = _still_signal(rng, tissue, points / size, protocol)
    magnitude, velocity = acquire(rng, still, vessels, view, protocol)
    ijk_to_ras = _ijk_to_ras(view.grid, protocol)
    scan = PhaseContrast(
        _stored(protocol.sign * velocity, protocol),
        ijk_to_ras,
        protocol.venc_cm_s,
        _stored(200 * magnitude, protocol) if protocol.has_magnitude else None,
        rng.uniform(700, 1150) if protocol.frames > 1 else None,
        acquired_pixel_area_mm2=(protocol.pixel_mm * protocol.zero_filling) ** 2,
    )
    truth = artery_segmentation(Volume(_stored(_labels(vessels, points), protocol), ijk_to_ras))
    flows = {vessel.name: vessel.flow_ml_min for vessel in vessels if vessel.name}
    return SimulatedNeck(scan, truth, flows, protocol.sign, group, vessels, view)


def random_group(rng: Generator, shares: Mapping[str, float] = GROUPS) -> str:
    """A kind of neck, drawn by its share."""
    return str(rng.choice(list(shares), p=list(shares.values())))


def random_neck(seed: int, *, tissues: Sequence[Tissue] = ()) -> SimulatedNeck:
    """Simulate a neck of any group under any protocol."""
    rng = np.random.default_rng([seed, 1])
    return simulate_neck(seed, group=random_group(rng), protocol=random_protocol(rng), tissues=tissues)


def diseased_neck(
    seed: int, *, tissues: Sequence[Tissue] = (), protocol: Protocol | None = None
) -> SimulatedNeck:
    """Simulate a neck with an occluded carotid or a jet, under any protocol unless one is given."""
    rng = np.random.default_rng([seed, 4])
    group, disease = random_group(rng, UNDERLYING_GROUPS), random_disease(rng)
    return simulate_neck(
        seed, group=group, protocol=protocol or random_protocol(rng), tissues=tissues, disease=disease
    )


def _choose_tissue(rng: Generator, tissues: Sequence[Tissue], highest_level: float) -> Tissue:
    fitting = [tissue for tissue in tissues if tissue.level <= highest_level]
    return fitting[rng.integers(len(fitting))] if fitting else draw_neck(rng, rng.uniform(0, highest_level))


def changed_vessels(
    vessels: list[Vessel], occluded: Collection[str], changes: Mapping[str, Change]
) -> list[Vessel]:
    """The vessels without the occluded ones, and with the changes to the others."""
    patent = (vessel for vessel in vessels if vessel.name not in occluded)
    return [changes.get(vessel.name or "", Change()).applied_to(vessel) for vessel in patent]


def _view(protocol: Protocol) -> View:
    rows, columns = (
        next_fast_len(round(mm / protocol.pixel_mm), real=True) for mm in protocol.field_of_view_mm
    )
    angle = math.radians(protocol.rotation_degrees)
    cord_mm = np.array(protocol.off_centre_mm) - rotation(angle) @ (0, ARTERIES_BEFORE_CORD_MM)
    return View(Grid.upright((rows, columns), protocol.pixel_mm), angle, cord_mm)


def _still_signal(rng: Generator, tissue: Tissue, points: torch.Tensor, protocol: Protocol) -> torch.Tensor:
    """The tissue at the scan's pixels: perhaps mirrored, with another contrast and a fine texture."""
    signal = tissue.signal.to(points.device).flip([-1] if rng.random() < 0.5 else [])
    signal = TISSUE_GRID.sample(signal[None], points)[0].clamp(min=1e-4) ** log_uniform(rng, 0.8, 1.7)
    texture = smooth_noise(rng, signal.shape, 1.3 / protocol.pixel_mm)
    return signal.clamp(max=3) * torch.exp(rng.uniform(0.02, 0.12) * texture)


def _labels(vessels: list[Vessel], points: torch.Tensor) -> torch.Tensor:
    labels = torch.zeros(1, *points.shape[:2], dtype=torch.uint8)
    for vessel in vessels:
        if vessel.name:
            labels[0].masked_fill_(vessel.locate(points)[0] <= 1, ARTERY_BY_NAME[vessel.name].label)
    return labels


def _stored(upright: torch.Tensor, protocol: Protocol) -> np.ndarray:
    flipped = upright.flip([axis for bit, axis in ((1, 2), (2, 1)) if protocol.storage & bit])
    return (flipped.transpose(1, 2) if protocol.storage & 4 else flipped).contiguous().cpu().numpy()


def _ijk_to_ras(grid: Grid, protocol: Protocol) -> np.ndarray:
    axes = np.eye(3)
    axes[1:, 1:] = rotation(math.radians(protocol.tilt_degrees))
    directions = [-1 if protocol.storage & bit else 1 for bit in (1, 2)]
    steps = axes[:, :2] * directions * protocol.pixel_mm
    matrix = np.eye(4)
    matrix[:3, :2] = steps[:, ::-1] if protocol.storage & 4 else steps
    matrix[:3, 2] = axes[:, 2] * protocol.thickness_mm
    matrix[:3, 3] = -steps @ (np.array(grid.shape[::-1]) - 1) / 2
    return matrix
