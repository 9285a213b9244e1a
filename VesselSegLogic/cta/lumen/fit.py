"""Fitting the model to many cross-sections at once, by Levenberg-Marquardt with priors and bounds."""

from dataclasses import dataclass

import numpy as np

from ...volume import Volume
from . import model
from .curves import Planes, is_inside, sample

_BATCH, _SIZES_IN_A_BATCH = 24, 1.6
_FEWEST_OUTLINE_POINTS = 24
_MOST_STEPS = 25
_SETTLED_GAIN = 0.3  # In chi-square.
_DARKEST_HU = -150  # Air beside an artery counts as fat.
_PIXEL_PER_BLUR, _OUTLINE_STEP_PER_BLUR = 1.1, 1.8
_ROUGHNESS_MM = 3.0  # How much the calcium's surfaces are expected to bend from knot to knot.
_LAYER_PRIORS = ((model.GAPS, 0.1, 1.3), (model.THICKNESSES, 0.15, 0.45))  # With a scale in mm and a weight.

_LOW, _HIGH = np.full(model.FULL_COUNT, -np.inf, np.float32), np.full(model.FULL_COUNT, np.inf, np.float32)
for _part, _bounds in (
    (model.RADIUS, (0.02, np.inf)),
    (model.STRETCH, (-0.65, 0.65)),
    (model.RIPPLE, (-0.2, 0.2)),
    (model.BLUR, (0.1, 3)),
    (model.GAPS, (0, 4)),
    (model.THICKNESSES, (0, 6)),
):
    _LOW[_part], _HIGH[_part] = _bounds


@dataclass(frozen=True, eq=False)
class Problem:
    """Sections to fit, with a row for each.

    Attributes:
        planes: Where they are.
        reach_mm: The radius of the disc that is compared.
        expected: The mean of the prior on the parameters.
        spread: Its standard deviation.
        error_hu: The expected difference between model and scan in one pixel.
    """

    planes: Planes
    reach_mm: np.ndarray
    expected: np.ndarray
    spread: np.ndarray
    error_hu: float

    def __getitem__(self, index: np.ndarray) -> "Problem":
        rows = (self.reach_mm[index], self.expected[index], self.spread[index])
        return Problem(self.planes[index], *rows, self.error_hu)


@dataclass(frozen=True, eq=False)
class Fit:
    """For each section the parameters, their cost, and the RMS error in HU in and around the lumen."""

    parameters: np.ndarray
    cost: np.ndarray
    misfit_hu: np.ndarray

    def improve(self, rows: np.ndarray, other: "Fit") -> None:
        """Take over another fit of some of the sections wherever it costs less."""
        is_better = other.cost < self.cost[rows]
        rows = rows[is_better]
        self.parameters[rows, : other.parameters.shape[1]] = other.parameters[is_better]
        self.cost[rows], self.misfit_hu[rows] = other.cost[is_better], other.misfit_hu[is_better]


def fit_sections(volume: Volume, problem: Problem, start: np.ndarray) -> Fit:
    """The best parameters near `start`."""
    fit = Fit(start.astype(np.float32), np.empty(len(start)), np.empty(len(start)))
    waiting = np.argsort(problem.reach_mm)
    while len(waiting):
        count = np.sum(problem.reach_mm[waiting[:_BATCH]] <= _SIZES_IN_A_BATCH * problem.reach_mm[waiting[0]])
        rows, waiting = waiting[:count], waiting[count:]
        batch = _Batch(volume, problem[rows])
        fit.parameters[rows], fit.cost[rows], fit.misfit_hu[rows] = batch.solve(fit.parameters[rows])
    return fit


class _Batch:
    """Sections of a like size, on one grid."""

    def __init__(self, volume: Volume, problem: Problem) -> None:
        self._count = problem.expected.shape[1]
        reach_mm = float(problem.reach_mm.max())
        blur_mm = float(problem.expected[:, model.BLUR].min())
        pixel_mm = _PIXEL_PER_BLUR * blur_mm
        half = int(reach_mm / pixel_mm)
        outline_count = 4 * int(np.pi / 2 * (reach_mm - blur_mm) / (_OUTLINE_STEP_PER_BLUR * blur_mm) + 1)
        if self._count == model.FULL_COUNT:
            outline_count = max(outline_count, 2 * model.KNOTS)
        self._picture = model.Picture(
            np.arange(-half, half + 1) * pixel_mm, max(outline_count, _FEWEST_OUTLINE_POINTS)
        )
        ras = problem.planes.ras(*self._picture.pixels_mm[:, None])
        self._values = np.maximum(sample(volume, ras), _DARKEST_HU)
        in_disc = np.hypot(*self._picture.pixels_mm) <= problem.reach_mm[:, None]
        self._weights = ((in_disc & is_inside(volume, ras)) / problem.error_hu).astype(np.float32)
        self._expected, self._precision = problem.expected, problem.spread**-2.0
        self._bending = _bending()[: self._count, : self._count]

    def solve(self, start: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        best = np.clip(start, _LOW[: self._count], _HIGH[: self._count])
        rows, damping = np.arange(len(best)), np.full(len(best), 0.02)
        state = self._evaluate(best, rows)
        cost, gradient, curvature, residuals = state
        for _ in range(_MOST_STEPS):
            trial = self._step(best[rows], gradient[rows], curvature[rows], damping[rows])
            trial_state = self._evaluate(trial, rows)
            gain = cost[rows] - trial_state[0]
            for kept, new in zip((best, *state), (trial, *trial_state), strict=True):
                kept[rows[gain > 0]] = new[gain > 0]
            is_settled = (np.abs(gain) < _SETTLED_GAIN + 0.002 * cost[rows]) & (damping[rows] < 0.01)
            damping[rows] *= np.where(gain > 0, 0.2, 8)
            if not len(rows := rows[~is_settled & (damping[rows] < 100)]):
                break
        return best, cost, self._misfit_hu(best, residuals)

    def _evaluate(self, parameters: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        """The cost, half its gradient and Gauss-Newton curvature, and the pixels' errors in HU."""
        image, derivatives = self._picture.draw(parameters)
        residuals, weights = image - self._values[rows], self._weights[rows]
        errors = residuals * weights
        derivatives *= weights[:, None]
        precision, offset = self._precision[rows], parameters - self._expected[rows]
        penalty = precision * offset**2
        if self._count == model.FULL_COUNT:
            # A film of calcium, or a crack beside it, can pass for the lumen's rim. This heavy-tailed prior
            # removes those, and hardly moves a layer that is clearly there.
            for part, scale_mm, weight in _LAYER_PRIORS:
                squared = (parameters[:, part] / scale_mm) ** 2
                penalty[:, part] = weight * np.log1p(squared)
                precision[:, part] = weight / (scale_mm**2 * (1 + squared))
        bend = parameters @ self._bending
        cost = np.sum(errors**2, axis=1) + np.sum(penalty + bend * parameters, axis=1)
        gradient = (derivatives @ errors[..., None])[..., 0] + precision * offset + bend
        curvature = derivatives @ derivatives.swapaxes(1, 2) + self._bending
        return cost, gradient, curvature + precision[..., None] * np.eye(self._count), residuals

    def _step(
        self, parameters: np.ndarray, gradient: np.ndarray, curvature: np.ndarray, damping: np.ndarray
    ) -> np.ndarray:
        low, high = _LOW[: self._count], _HIGH[: self._count]
        is_held = ((parameters <= low) & (gradient > 0)) | ((parameters >= high) & (gradient < 0))
        stiffness = np.einsum("spp->sp", curvature) * np.where(is_held, 1e8, damping[:, None])
        step = np.linalg.solve(curvature + stiffness[..., None] * np.eye(self._count), gradient[..., None])
        return np.clip(parameters - step[..., 0], low, high).astype(np.float32)

    def _misfit_hu(self, parameters: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        from_centre = np.linalg.norm(self._picture.pixels_mm - parameters[:, model.CENTRE, None], axis=1)
        near_mm = parameters[:, model.RADIUS] + 2 * parameters[:, model.BLUR].max(axis=1)
        is_near = (from_centre <= near_mm[:, None]) & (self._weights > 0)
        with np.errstate(invalid="ignore"):
            return np.sqrt(np.sum(residuals**2 * is_near, axis=1) / is_near.sum(axis=1))


def _bending() -> np.ndarray:
    """The quadratic form of the prior that keeps the calcium's surfaces smooth."""
    identity = np.eye(model.KNOTS)
    second = (np.roll(identity, 1, axis=0) - 2 * identity + np.roll(identity, -1, axis=0)) / _ROUGHNESS_MM
    form = np.zeros((model.FULL_COUNT, model.FULL_COUNT))
    form[model.GAPS, model.GAPS] = form[model.THICKNESSES, model.THICKNESSES] = second.T @ second
    return form
