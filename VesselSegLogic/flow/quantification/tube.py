"""How a phase-contrast scan images an artery: the forward model of the partial-volume correction.

Blood, a wall and still tissue add up as complex signals, and are cut to the scan's band of k-space. A pixel
that the wall crosses thus takes its phase from the brighter part, and one with a steep profile dephases.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..correction.resolution import Passband

WALL_MM = 0.8
RINGING_PIXELS = 3
USUAL_TILT, UNSEEN_TILT = 0.045, 0.01  # squared tangents
LEAN_SHARE, SHAPE_SHARE = 0.8, 0.3  # of an elongation, at the start of a fit


class Tube(NamedTuple):
    """An artery in the slice. Each field is a number, or an array for several tubes at once.

    Sizes that are positive are held as their logarithms.

    Attributes:
        y, x: The centre, in mm along the rows' and the columns' index.
        radius: Of the circle with the lumen's area, in mm.
        stretch, shear: The elongation along the columns and along the diagonal.
        bluntness: The exponent of the mean velocity profile; 2 is Poiseuille's.
        pulse_bluntness: That of the pulsating part, which inertia makes flatter (Womersley).
        skew_y, skew_x: How much faster one side flows than the other.
        speed, swing: The lumen's mean velocity and its standard deviation over the beat, in the patch's unit.
        signal: That of still blood.
        inflow: The signal of fresh blood over that of still blood.
        refreshing: The velocity in cm/s at which most of the blood in the slice is fresh.
        tissue, wall: Their signal over that of still blood.
        thickness: Of the slice, in mm.
        tilt_stretch, tilt_shear: How far the tube leans along the columns and along the diagonal. That both
            elongates its cut and smears it through the slice.
        encoding: The share of the phase that one echo carries: 1, or 1/2 under symmetric encoding.
        dephasing: The share of the magnitude that comes from an echo that flow dephases.
    """

    y: Any
    x: Any
    radius: Any
    stretch: Any
    shear: Any
    bluntness: Any
    pulse_bluntness: Any
    skew_y: Any
    skew_x: Any
    speed: Any
    swing: Any
    signal: Any
    inflow: Any
    refreshing: Any
    tissue: Any
    wall: Any
    thickness: Any
    tilt_stretch: Any
    tilt_shear: Any
    encoding: Any
    dephasing: Any

    @property
    def tilt(self) -> tuple[Any, Any, Any]:
        """The squared tangent of its lean, and its parts like `stretch` and `shear`. A few lean very far."""
        gain = USUAL_TILT * np.sqrt(1 + self.tilt_stretch**2 + self.tilt_shear**2)
        stretch, shear = gain * self.tilt_stretch, gain * self.tilt_shear
        return np.sqrt(stretch**2 + shear**2 + UNSEEN_TILT**2), stretch, shear

    def leaning(self) -> "Tube":
        """A single upright tube as a rounder one that leans. From upright, a fit seldom finds the lean."""
        elongation = math.hypot(self.stretch, self.shear)
        lean = math.sqrt((math.hypot(1, 2 * LEAN_SHARE * elongation / USUAL_TILT) - 1) / 2) / (
            elongation or 1
        )
        return self._replace(
            stretch=self.stretch * SHAPE_SHARE,
            shear=self.shear * SHAPE_SHARE,
            tilt_stretch=lean * self.stretch,
            tilt_shear=lean * self.shear,
        )

    def locate(self, y: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For points in mm: the share of the way to the wall, and the depth within it."""
        dy, dx = y - self.y + 1e-4, x - self.x
        tilt, *parts = self.tilt
        stretch, shear = (
            own + part / (2 * np.sqrt(1 + tilt))
            for own, part in zip((self.stretch, self.shear), parts, strict=True)
        )
        even = np.sqrt(1 + stretch**2 + shear**2)
        squared = (even + stretch) * dy**2 + (even - stretch) * dx**2 - 2 * shear * dy * dx
        share = np.sqrt(squared) * np.exp(-self.radius)
        return share, np.sqrt(dy**2 + dx**2) * (1 / share - 1)


class Imager:
    """Images tubes that lie within `reach_mm` of the origin, onto the pixels at `y_mm` and `x_mm`."""

    def __init__(
        self,
        y_mm: np.ndarray,
        x_mm: np.ndarray,
        spacing_mm: np.ndarray,
        bands: tuple[Passband, Passband],
        reach_mm: float,
    ) -> None:
        acquired_mm = spacing_mm * [band.zero_filling for band in bands]
        self._step_mm = float(min(0.75 * acquired_mm.min(), reach_mm / 8))
        count = math.ceil(reach_mm / self._step_mm)
        self._points = (np.arange(-count, count + 1) * self._step_mm).astype(np.float32)
        self._to_k, self._to_pixels, self._k = [], [], []
        for pixels, step, acquired, band in zip((y_mm, x_mm), spacing_mm, acquired_mm, bands, strict=True):
            lines = 2 * math.ceil(reach_mm / acquired + RINGING_PIXELS / 2) + 1
            frequencies = np.fft.fftfreq(lines, acquired)
            k, gain = (
                2 * np.pi * frequencies,
                band.gain(frequencies * step) * self._step_mm / (lines * acquired),
            )
            self._to_k.append(np.exp(-1j * np.outer(k, self._points)).astype(np.complex64))
            self._to_pixels.append((np.exp(1j * np.outer(pixels, k)) * gain).astype(np.complex64))
            self._k.append(k.astype(np.float32))

    def echoes(
        self, tubes: Tube, pulse: np.ndarray, unit_cm_s: float, venc_cm_s: float
    ) -> tuple[np.ndarray, ...]:
        """The encoded echo, and the magnitude over that of still blood, both ``[tube, time, row, column]``.

        The fields of `tubes` have the shape ``[tube, 1, 1, 1]``. `pulse` gives the velocity's departure from
        its mean at each time, in standard deviations.
        """
        y, x = self._points[:, None], self._points
        share, depth = tubes.locate(y, x)
        lumen, walled = (np.clip((depth + margin) / self._step_mm + 0.5, 0, 1) for margin in (0, WALL_MM))
        lean = 1 + (tubes.skew_y * (y - tubes.y) + tubes.skew_x * (x - tubes.x)) * np.exp(-tubes.radius)
        logarithm = np.log(np.minimum(share, 1))
        area = np.pi * np.exp(2 * tubes.radius) / self._step_mm**2

        def profile(exponent: Any, mean: np.ndarray) -> np.ndarray:
            shape = (1 - np.exp(exponent * logarithm)) * lean
            return shape * (mean * unit_cm_s * area / (shape * lumen).sum(axis=(2, 3), keepdims=True))

        velocity = profile(np.exp(tubes.bluntness), tubes.speed)
        velocity = velocity + pulse[:, None, None] * profile(np.exp(tubes.pulse_bluntness), tubes.swing)
        inflow, tissue = np.expm1(tubes.inflow), np.exp(tubes.tissue)
        blood = lumen * (1 + inflow - inflow * np.exp(np.abs(velocity) * -np.exp(-tubes.refreshing)))
        still = (walled - lumen) * np.exp(tubes.wall) - walled * tissue
        phase = velocity * (tubes.encoding * (np.pi / venc_cm_s))
        signals = np.zeros((2, *blood.shape), np.complex64)
        signals[0].real, signals[0].imag = blood * np.cos(phase) + still, blood * np.sin(phase)
        signals[1].real = blood + still
        encoded, plain = self._blurred(signals, tubes) + tissue
        return encoded, tubes.dephasing * np.abs(encoded) + (1 - tubes.dephasing) * np.abs(plain)

    def _blurred(self, signals: np.ndarray, tubes: Tube) -> np.ndarray:
        ky, kx = self._k[0][:, None], self._k[1]
        tilt, stretch, shear = tubes.tilt
        along = tilt * (ky**2 + kx**2) + stretch * (kx**2 - ky**2) + shear * (2 * ky * kx)
        smear = np.sinc(np.sqrt(along / 2) * np.exp(tubes.thickness) / (2 * np.pi))
        return _transformed(_transformed(signals, *self._to_k) * smear, *self._to_pixels)


def _transformed(images: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return rows @ (images.reshape(-1, images.shape[-1]) @ columns.T).reshape(*images.shape[:-1], -1)
