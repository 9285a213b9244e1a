"""The pixels around the vessel that a region points at, as the partial-volume correction needs them."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..correction.correct import CorrectedScan
from ..correction.resolution import LEAST_NOISE
from ..correction.signal import downhill, summit_from
from ..timing import frame_weights
from .tube import WALL_MM, Imager, Tube

SEARCH_MM = 6.0
CORE_SHARE, EDGE_SHARE = 0.5, 0.15  # of the peak velocity
CORE_RADIUS, MEAN_OVER_CORE = 0.8, 0.72  # those of a profile a little blunter than Poiseuille's
SMALLEST_RADIUS_MM = 0.6
THICKNESS_MM = (3, 8)  # A header that gives a thinner slice has mostly lost its thickness.
ROOM = 1.2  # for the lumen to grow in the fit
MIN_FRAMES_FOR_NOISE, MIN_FRAMES_FOR_CURVE = 3, 8


@dataclass(frozen=True, eq=False)
class Patch:
    """One vessel. Its frames are pooled into the slow and the fast part of the beat, called times.

    Attributes:
        box: Its rows and columns in the scan.
        origin_mm: The middle of the vessel's core, from the scan's first pixel.
        y_mm, x_mm: The pixels' distances from there, as a column and as a row.
        acquired_mm: The scan's true resolution.
        oversampling: The number of stored pixels in an acquired one.
        unit_cm_s: The root mean square of the core's velocity over the beat.
        durations: Each time's share of the beat.
        pulse: The core's departure from its mean velocity at each time, in standard deviations.
        velocity_cm_s: ``[time, j, i]``.
        noise_cm_s: Of static tissue at each time, ``[time, 1, 1]``.
        magnitude: ``[time, j, i]`` over the usual one nearby, or None.
        quietness: Without a magnitude, static tissue's noise over each pixel's, ``[j, i]``; or None.
        freedom: The degrees of freedom of that noise.
        own: The pixels that lie downhill from the vessel's peak.
        others: The pixels of other regions.
        start: A first guess at the tube's shape, speed and thickness. Its other fields are 0.
    """

    box: tuple[slice, slice]
    origin_mm: np.ndarray
    y_mm: np.ndarray
    x_mm: np.ndarray
    acquired_mm: float
    oversampling: float
    venc_cm_s: float
    unit_cm_s: float
    durations: np.ndarray
    pulse: np.ndarray
    velocity_cm_s: np.ndarray
    noise_cm_s: np.ndarray
    magnitude: np.ndarray | None
    quietness: np.ndarray | None
    freedom: int
    own: np.ndarray
    others: np.ndarray
    start: Tube
    imager: Imager


def patch_at(corrected: CorrectedScan, region: np.ndarray, others: np.ndarray, tissue_level: float) -> Patch:
    """The vessel under a region, found from the velocity alone, so that the region's edge does not matter.

    Args:
        region: A mask, ``[j, i]``, like `others`, which holds all other regions.
        tissue_level: The usual magnitude around the arteries; 0 where there is none.
    """
    scan, weights = corrected.scan, frame_weights(corrected.scan)
    spacing = np.array(scan.grid.spacing_mm[1:])
    oversampling = math.prod(band.zero_filling for band in corrected.passbands)
    acquired_mm = math.sqrt(scan.pixel_area_mm2 * oversampling)
    wide = box_around(region, math.ceil(SEARCH_MM / spacing.min()))
    velocity = corrected.velocity_cm_s[:, *wide]
    magnitude = (
        scan.magnitude[:, *wide] / tissue_level if scan.magnitude is not None and tissue_level else None
    )
    core, own = _vessel(velocity, magnitude, region[wide], others[wide], acquired_mm / spacing)
    y, x = (
        (np.arange(size) - at.mean()) * step
        for size, at, step in zip(core.shape, core.nonzero(), spacing, strict=True)
    )
    waveform = velocity[:, core].mean(axis=1).astype(float)
    mean, unit = weights @ waveform, math.sqrt(weights @ waveform**2) or 1.0
    swing = math.sqrt(weights @ (waveform - mean) ** 2)
    start = _ellipse(y, x, core, spacing, acquired_mm)._replace(
        speed=MEAN_OVER_CORE * mean / unit,
        swing=MEAN_OVER_CORE * swing / unit,
        thickness=math.log(np.clip(scan.grid.spacing_mm[0], *THICKNESS_MM)),
    )
    long_mm = math.exp(start.radius + math.asinh(math.hypot(start.stretch, start.shear)) / 2)
    reach_mm = ROOM * long_mm + WALL_MM + 0.2
    (near,) = ndimage.find_objects(
        np.outer(*(abs(each) <= reach_mm + acquired_mm / 2 for each in (y, x))) * 1
    )
    pulse = (waveform - mean) / (swing or 1)
    parts = np.array([weights * part for part in (pulse < 0, pulse >= 0) if part.any()])
    pooling = (parts / parts.sum(axis=1, keepdims=True)).astype(np.float32)
    noise = max(corrected.noise_cm_s, LEAST_NOISE * scan.venc_cm_s)
    has_noise = (
        magnitude is None and corrected.noise_cm_s == noise and scan.frame_count >= MIN_FRAMES_FOR_NOISE
    )
    terms = np.vander(pulse, 2 + (scan.frame_count >= MIN_FRAMES_FOR_CURVE))
    rows, columns = (slice(a.start + b.start, a.start + b.stop) for a, b in zip(wide, near, strict=True))
    return Patch(
        box=(rows, columns),
        origin_mm=spacing * (wide[0].start, wide[1].start) - (y[0], x[0]),
        y_mm=y[near[0], None],
        x_mm=x[near[1]],
        acquired_mm=acquired_mm,
        oversampling=oversampling,
        venc_cm_s=scan.venc_cm_s,
        unit_cm_s=unit,
        durations=parts.sum(axis=1),
        pulse=(pooling @ pulse).astype(np.float32),
        velocity_cm_s=np.tensordot(pooling, velocity[:, *near], 1),
        noise_cm_s=noise * np.linalg.norm(pooling, axis=1)[:, None, None],
        magnitude=None if magnitude is None else np.tensordot(pooling, magnitude[:, *near], 1),
        quietness=_quietness(velocity[:, *near] / noise, terms) if has_noise else None,
        freedom=terms.shape[0] - terms.shape[1],
        own=own[near],
        others=others[wide][near],
        start=start.leaning(),
        imager=Imager(y[near[0]], x[near[1]], spacing, corrected.passbands, reach_mm),
    )


def box_around(mask: np.ndarray, margin: int) -> tuple[slice, slice]:
    """The rows and columns of a mask, with a margin."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return (
        slice(max(rows[0] - margin, 0), rows[-1] + margin + 1),
        slice(max(columns[0] - margin, 0), columns[-1] + margin + 1),
    )


def _vessel(
    velocity: np.ndarray,
    magnitude: np.ndarray | None,
    region: np.ndarray,
    others: np.ndarray,
    blur_px: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The masks of the core and of the whole of the vessel that lies in the middle of the region."""
    depth = ndimage.distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1]
    trust = np.ones(region.shape)
    if magnitude is not None:
        brightness = magnitude.mean(axis=0).clip(min=1e-6)
        trust = np.minimum(brightness / np.average(brightness, weights=depth**2), 1)
    waveform = np.tensordot(velocity, depth**2 * trust)
    speed = ndimage.gaussian_filter(np.tensordot(waveform, velocity, 1) * trust, blur_px / 2)
    speed[others] = 0
    j, i = np.unravel_index(np.where(region, speed * depth, -np.inf).argmax(), speed.shape)
    summit = summit_from(speed, (int(j), int(i)))
    core = downhill(speed, summit, CORE_SHARE)
    return core, downhill(speed, core, EDGE_SHARE)


def _ellipse(y: np.ndarray, x: np.ndarray, core: np.ndarray, spacing: np.ndarray, acquired_mm: float) -> Tube:
    """The lumen that has this core, once it is blurred."""
    j, i = core.nonzero()
    squared = max(len(j) * spacing.prod() / np.pi - acquired_mm**2 / 4, 0)
    (yy, xy), (_, xx) = moments = np.cov(y[j], x[i], bias=True) + np.eye(2) * acquired_mm**2 / 2
    size = math.sqrt(np.linalg.det(moments))
    radius = math.log(max(math.sqrt(squared) / CORE_RADIUS, SMALLEST_RADIUS_MM))
    return Tube._make([0.0] * len(Tube._fields))._replace(
        radius=radius, stretch=(xx - yy) / 2 / size, shear=xy / size
    )


def _quietness(velocity: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Phase noise falls as the signal rises, so what the pulse leaves unexplained stands in for a magnitude.

    It is 0 where the scanner has blanked the phase.
    """
    rest = velocity - np.tensordot(terms @ np.linalg.pinv(terms), velocity, 1)
    freedom = terms.shape[0] - terms.shape[1]
    noise = np.sqrt((rest**2).sum(axis=0) / freedom) * math.exp(0.5 / freedom)  # Unbiased in the logarithm.
    return np.divide(1, noise, out=np.zeros_like(noise), where=noise > 0.01)
