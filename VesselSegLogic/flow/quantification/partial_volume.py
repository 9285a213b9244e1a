"""Partial-volume correction: the flow of the tubes whose images best match the arteries' pixels.

All arteries of a scan are fitted at once, by Gauss-Newton steps towards the most probable tubes. One small
artery hardly shows how bright its blood is, but that is much the same in all.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, ndimage

from ..correction.correct import CorrectedScan
from ..timing import frame_weights
from .lumen import ML_MIN_PER_CM_S_MM2
from .patch import SEARCH_MM, Patch, box_around, patch_at
from .tube import Tube


class _Prior(NamedTuple):
    """A normal distribution, the correlation between a scan's arteries, and the fit's longest step."""

    mean: float | None
    sd: float
    correlation: float
    step: float


# The spread of adults' arteries and of neck protocols, as the simulator has it. None is the patch's guess.
_PRIORS = Tube(
    y=_Prior(0, 1, 0, 0.25),
    x=_Prior(0, 1, 0, 0.25),
    radius=_Prior(math.log(2), 0.35, 0, 0.12),
    stretch=_Prior(0, 0.09, 0, 0.15),
    shear=_Prior(0, 0.09, 0, 0.15),
    bluntness=_Prior(math.log(3), 0.35, 0.3, 0.4),
    pulse_bluntness=_Prior(math.log(6), 0.5, 0.8, 0.5),
    skew_y=_Prior(0, 0.22, 0, 0.3),
    skew_x=_Prior(0, 0.22, 0, 0.3),
    speed=_Prior(None, 1, 0, 0.15),
    swing=_Prior(None, 1, 0, 0.15),
    signal=_Prior(0, 0.5, 0.8, 0.3),
    inflow=_Prior(math.log(2.6), 0.42, 0.97, 0.35),
    refreshing=_Prior(math.log(11), 0.4, 0.99, 0.5),
    tissue=_Prior(math.log(0.9), 0.35, 0.4, 0.4),
    wall=_Prior(math.log(0.8), 0.3, 0.8, 0.4),
    thickness=_Prior(None, 0.15, 0.95, 0.2),
    tilt_stretch=_Prior(0, 1, 0, 1),
    tilt_shear=_Prior(0, 1, 0, 1),
    encoding=_Prior(0.75, 0.25, 0.99, 0.15),
    dephasing=_Prior(0.75, 0.25, 0.99, 0.2),
)
_MEAN, _SD, _CORRELATION, _STEP = np.array(_PRIORS, dtype=float).T
_NUDGE = Tube(*(0.02 * _STEP))
MOST_ROUNDS, SETTLED = 10, 0.25  # of the longest step
# What no tube explains, as shares of the core's velocity, a magnitude, a noise level and tissue's signal.
VELOCITY_ERROR, MAGNITUDE_ERROR, QUIETNESS_ERROR, TEXTURE = 0.03, 0.03, 0.15, 0.2
SHAPE_ERROR = 0.1  # of the core's velocity, outside an ellipse
OUTLIER_SD = 3.0
MARGIN_PIXELS, MARGIN_MM = 1.3, 0.4
NEIGHBOUR_SHARE = 0.1  # of the core's signal of flow; more than that outside the wall is another vessel
DARKEST = 0.05
FLOW_ERROR = 0.035  # what real arteries add, judged by how coarsening real scans moves their flow
MEAN_WEIGHT = 0.002  # The pulse sets the waveform's scale, or the mean where there is hardly any.
Z_90 = 1.645


@dataclass(frozen=True, eq=False)
class FittedArtery:
    """What the fit says of one vessel. Flows have the stored sign.

    Attributes:
        waveform_ml_min: The corrected flow in each frame.
        uncertainty_ml_min: Half the width of a 90% interval around its mean.
        centre_mm: From the scan's first pixel, along ``j`` and ``i``.
        depth_mm: How far each pixel of the patch lies within the wall.
        misfit: The lumen's unexplained velocity beyond its noise, as a share of the core's.
    """

    patch: Patch
    tube: Tube
    waveform_ml_min: np.ndarray
    uncertainty_ml_min: float
    centre_mm: np.ndarray
    depth_mm: np.ndarray
    misfit: float

    def mask(self, shape: tuple[int, ...], margin_mm: float = 0.0) -> np.ndarray:
        """The fitted lumen on the scan's grid, ``[j, i]``; at least one pixel."""
        mask = np.zeros(shape, bool)
        mask[self.patch.box] = self.depth_mm >= min(-margin_mm, self.depth_mm.max())
        return mask


def fit_arteries(
    corrected: CorrectedScan, regions: Sequence[np.ndarray], others: Sequence[np.ndarray]
) -> list[FittedArtery]:
    """Fit the vessel under each region. Each has its `others`, the pixels of other vessels, ``[j, i]``."""
    level = _tissue_level(corrected, regions)
    patches = [patch_at(corrected, *masks, level) for masks in zip(regions, others, strict=True)]
    starts, count = np.array([patch.start for patch in patches]), len(patches)
    means = np.where(np.isnan(_MEAN), starts, _MEAN)
    tubes = np.where(starts == 0, means, starts)
    shared, own = np.diag(_SD**2 * _CORRELATION), np.diag(_SD**2 * (1 - _CORRELATION))
    prior = np.linalg.inv(np.kron(np.ones((count, count)), shared) + np.kron(np.eye(count), own))
    damping = np.diag(np.tile(_STEP**-2, count))
    for _ in range(MOST_ROUNDS):
        matches = [_match(patch, tube) for patch, tube in zip(patches, tubes, strict=True)]
        precision = prior + linalg.block_diag(*(match.curvature for match in matches))
        slope = prior @ (tubes - means).ravel() + np.hstack([match.slope for match in matches])
        steps = -np.linalg.solve(precision + damping, slope).reshape(tubes.shape)
        steps /= np.maximum((abs(steps) / _STEP).max(axis=1, keepdims=True), 1)
        steps[:, -2:] = (tubes + steps)[:, -2:].clip(0.5, 1) - tubes[:, -2:]  # Encoding and dephasing.
        tubes = tubes + steps
        if (abs(steps) < SETTLED * _STEP).all():
            break
    covariance = np.linalg.inv(precision).reshape(*tubes.shape, *tubes.shape)
    return [
        _artery(corrected, patches[k], Tube(*tubes[k]), matches[k], steps[k], covariance[k, :, k])
        for k in range(count)
    ]


def _tissue_level(corrected: CorrectedScan, regions: Sequence[np.ndarray]) -> float:
    """The usual magnitude around the arteries, and at least a twentieth of theirs, as around a bare tube."""
    magnitude = corrected.scan.magnitude
    if magnitude is None:
        return 0.0
    margin = math.ceil(SEARCH_MM / min(corrected.scan.grid.spacing_mm[1:]))
    around = [magnitude[:, *box_around(region, margin)].mean(axis=0) for region in regions]
    return float(np.mean([max(np.median(each), each.max() / 20, 0) for each in around]))


@dataclass(frozen=True, eq=False)
class _Match:
    """How a tube's image differs from a patch.

    Attributes:
        excess_cm_s: The tube's velocity less the patch's, ``[tube, time, j, i]``: as it is, then with each
            of its fields nudged.
        signal: The strength of the encoded echo, ``[time, j, i]``, as a share of the lumen's.
        noise_cm_s: Of each pixel, ``[time, j, i]``.
        slope, curvature: Of the cost, by the tube's fields.
    """

    excess_cm_s: np.ndarray
    signal: np.ndarray
    noise_cm_s: np.ndarray
    slope: np.ndarray
    curvature: np.ndarray


def _nudges(patch: Patch) -> np.ndarray:
    """That of the speed goes with the flow, so that the stored sign changes nothing."""
    return np.array(_NUDGE._replace(speed=math.copysign(_NUDGE.speed, patch.start.speed)))


def _match(patch: Patch, tube: np.ndarray) -> _Match:
    nudges = _nudges(patch)
    tubes = Tube(*np.vstack([tube, tube + np.diag(nudges)]).T.astype(np.float32)[..., None, None, None])
    echo, magnitude = patch.imager.echoes(tubes, patch.pulse, patch.unit_cm_s, patch.venc_cm_s)
    depth = Tube(*tube).locate(patch.y_mm, patch.x_mm)[1] / patch.acquired_mm
    outside = np.clip(0.5 - depth, 0, 1).astype(np.float32)
    if patch.magnitude is not None:
        # Still tissue is not even, as the model has it, and how bright it is decides the phase at the wall.
        tissue = (patch.magnitude * np.exp(-tubes.signal) - magnitude) * np.clip(echo.real / abs(echo), 0, 1)
        echo = echo + tissue * outside**2 / (outside**2 + DARKEST)
    radians_per_cm_s = tubes.encoding * (np.pi / patch.venc_cm_s)
    phase = radians_per_cm_s * patch.velocity_cm_s
    excess = np.angle(echo * (np.cos(phase) - 1j * np.sin(phase))) / radians_per_cm_s
    strength = np.maximum(np.abs(echo[0]), DARKEST)
    weights = np.broadcast_to(np.maximum(depth, 1e-9), strength.shape)
    signal = np.minimum(strength / np.average(strength, (1, 2), weights, keepdims=True), 1)
    clear = _clear_of_neighbours(patch, excess[0] * signal, depth)
    near = np.clip(2 * (depth + MARGIN_PIXELS + MARGIN_MM / patch.acquired_mm) + 0.5, 0, 1)
    use = near * clear / patch.oversampling

    noise, unexplained = patch.noise_cm_s / strength, VELOCITY_ERROR * patch.unit_cm_s
    parts = [(excess / np.sqrt(noise**2 + unexplained**2 * (1 + strength**-2)), use)]
    if patch.magnitude is not None:
        thermal = patch.noise_cm_s * (np.pi / patch.venc_cm_s / 2)
        sd = np.sqrt(thermal**2 + (MAGNITUDE_ERROR * patch.magnitude) ** 2 + (TEXTURE * outside) ** 2)
        repeats = 1 + outside * (len(patch.pulse) - 1)  # Texture is the same at all times.
        parts.append(((magnitude * np.exp(tubes.signal) - patch.magnitude) / sd, use / repeats))
    if patch.quietness is not None:
        expected = (
            np.log(np.tensordot(np.abs(echo), patch.durations, (1, 0))[:, None] + DARKEST) + tubes.signal
        )
        sd = np.sqrt(0.5 / patch.freedom + QUIETNESS_ERROR**2 + (TEXTURE * outside) ** 2)
        parts.append(((expected - np.log(patch.quietness + 1e-9)) / sd, use * (patch.quietness > 0)))
    slopes, curvatures = zip(*(_robust_terms(*part, depth > 0, nudges) for part in parts), strict=True)
    return _Match(excess, signal, noise, np.sum(slopes, axis=0), np.sum(curvatures, axis=0))


def _clear_of_neighbours(patch: Patch, stray_cm_s: np.ndarray, depth: np.ndarray) -> np.ndarray:
    limit = np.maximum(NEIGHBOUR_SHARE * patch.unit_cm_s, OUTLIER_SD * patch.noise_cm_s)
    foreign = (depth < -0.4) & (abs(stray_cm_s) > limit).all(axis=0) & ~patch.own | (depth < 0) & patch.others
    beside = ndimage.maximum_filter(foreign, 2 * round(math.sqrt(patch.oversampling)) + 1)
    return np.where(beside, np.clip(depth - 0.3, 0.02, 1), 1)


def _robust_terms(
    errors: np.ndarray, use: np.ndarray, inside: np.ndarray, nudges: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The slope and curvature of Cauchy's loss, for errors in standard deviations, ``[tube, time, j, i]``.

    Where the lumen, or what is around it, errs more than expected throughout, it counts for that much less.
    """
    logs = np.log1p(errors[0] ** 2).mean(axis=0)
    within, around = (
        np.expm1((logs * use)[part].sum() / (use[part].sum() + 1e-9)) for part in (inside, ~inside)
    )
    variance = np.maximum(np.where(inside, within, around) / 0.7, 1)  # It is 0.7 for a standard normal error.
    weights = (use / (variance + (errors[0] / OUTLIER_SD) ** 2)).ravel()
    jacobian = (errors[1:] - errors[0]).reshape(len(nudges), -1) / nudges[:, None]
    return jacobian @ (weights * errors[0].ravel()), (jacobian * weights) @ jacobian.T


def _artery(
    corrected: CorrectedScan,
    patch: Patch,
    tube: Tube,
    match: _Match,
    step: np.ndarray,
    covariance: np.ndarray,
) -> FittedArtery:
    """The tube's flow, and the flow that its image leaves over, so that a lumen need not be an ellipse."""
    excess = match.excess_cm_s[0] + np.tensordot(
        step / _nudges(patch), match.excess_cm_s[1:] - match.excess_cm_s[0], 1
    )
    depth_mm = tube.locate(patch.y_mm, patch.x_mm)[1]
    depth = depth_mm / patch.acquired_mm
    inner, aperture = depth.clip(0, 1), (depth + 0.5).clip(0, 1)
    if patch.magnitude is not None:  # Without it, the noise of a dark pixel would pass for flow.
        aperture = np.maximum(aperture, patch.own * (depth + 2).clip(0, 1))
    shares = aperture * (inner + (1 - inner) * match.signal)
    per_cm_s = ML_MIN_PER_CM_S_MM2 * corrected.scan.pixel_area_mm2
    left_over = -per_cm_s * patch.durations @ (shares * excess).sum(axis=(1, 2))
    misfit = _misfit(patch, excess, match.noise_cm_s, depth)
    # In a noisy scan that the tube fits, what is left over is noise, and its positive part has been picked.
    real = misfit**2 + (patch.magnitude is not None) * SHAPE_ERROR**2
    left_over *= real / (real + (patch.durations @ patch.noise_cm_s.ravel() / patch.unit_cm_s) ** 2)
    per_speed = ML_MIN_PER_CM_S_MM2 * np.pi * math.exp(2 * tube.radius) * patch.unit_cm_s
    flow = per_speed * tube.speed
    gradient = np.array(Tube._make([0.0] * len(tube))._replace(radius=2 * flow, speed=per_speed))
    variance = gradient @ covariance @ gradient + left_over**2 + (FLOW_ERROR * flow) ** 2

    # The waveform is that of the pixels, at the scale of the tube.
    mean_shares = np.tensordot(patch.durations, shares, 1)
    seen = np.tensordot(corrected.velocity_cm_s[:, *patch.box], mean_shares)
    imaged = np.tensordot(patch.velocity_cm_s + excess, mean_shares)
    true = per_speed * (tube.speed + tube.swing * patch.pulse)
    moments = np.cov(imaged, true, aweights=patch.durations, bias=True)[0]
    moments += MEAN_WEIGHT * (patch.durations @ imaged) * np.array([patch.durations @ imaged, flow])
    scale = moments[1] / (moments[0] or 1)
    waveform = flow + left_over + scale * (seen - frame_weights(corrected.scan) @ seen)

    centre_mm = np.add(patch.origin_mm, (tube.y, tube.x))
    return FittedArtery(patch, tube, waveform, Z_90 * math.sqrt(variance), centre_mm, depth_mm, misfit)


def _misfit(patch: Patch, excess_cm_s: np.ndarray, noise_cm_s: np.ndarray, depth: np.ndarray) -> float:
    weights = patch.durations[:, None, None] * (np.sqrt(np.maximum(depth, 0)) + 1e-9)
    weights /= weights.sum()
    chance = math.sqrt(2 * patch.oversampling * ((weights * noise_cm_s**2) ** 2).sum())
    return math.sqrt(max((weights * (excess_cm_s**2 - noise_cm_s**2)).sum() - chance, 0)) / patch.unit_cm_s
