"""An artery drawn on a fine grid, with its plaque, and with fat, bone, air, veins and forks around it."""

from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter

from ...cta.lumen.curves import TISSUE_HU, unit
from ...cta.lumen.steps import STEP_MM
from ..head.fields import log_uniform
from .artery import ALONG_MM, ANGLE_COUNT, ANGLES, PLANE_COUNT, Artery, bump, wobble

PIXEL_COUNT = 56
_FAT_HU, _AIR_HU = -95.0, -1000.0
_FIELD_SIDE = 160
_FINE, _MEDIUM, _COARSE = 2.5, 6.0, 14.0  # The scales of random fields, in pixels.


@cache
def _whole_field(scales: tuple[float, ...]) -> np.ndarray:
    noise = np.random.default_rng(0).standard_normal((_FIELD_SIDE,) * 3, np.float32)
    field = gaussian_filter(noise, scales, mode="wrap")
    return field / field.std()


def random_field(rng: np.random.Generator, shape: tuple[int, ...], scales: tuple[float, ...]) -> np.ndarray:
    """Noise of unit spread that varies over so many steps along each axis."""
    starts = rng.integers(_FIELD_SIDE - np.array(shape))
    field = _whole_field(scales)[tuple(map(slice, starts, starts + shape))]
    return np.flip(field, tuple(np.flatnonzero(rng.integers(2, size=2)))) * (2 * int(rng.integers(2)) - 1)


class Tissues:
    """Paints one artery and its surroundings, from the outside in.

    Attributes:
        hu: The picture, indexed by plane, y and x.
        calcium_mm2, soft_mm: The area of calcium and the thickness of soft plaque, ``(planes, angles)``.
        is_stented: For each plane.
        parent_mm: How deep each plane's centre lies in an artery that this one leaves, or 0.
        origin: The plane in the middle of that artery.
    """

    def __init__(self, rng: np.random.Generator, artery: Artery, pixel_mm: float, lumen_hu: float) -> None:
        self._rng, self._artery, self._pixel_mm, self._lumen_hu = rng, artery, pixel_mm, lumen_hu
        across = ((np.arange(PIXEL_COUNT) - (PIXEL_COUNT - 1) / 2) * pixel_mm).astype(np.float32)
        self._xyz = across[None, None], across[None, :, None], ALONG_MM[:, None, None].astype(np.float32)
        x, y = across - artery.centre_mm[:, None, None].astype(np.float32), across[:, None]
        self._distance_mm = np.sqrt(x * x + y * y)
        angles = (np.arctan2(-y, -x) * (ANGLE_COUNT / 2 / np.pi) + (ANGLE_COUNT / 2 + 0.5)).astype(np.intp)
        self._cells = angles + np.arange(PLANE_COUNT)[:, None, None] * 2 * ANGLE_COUNT
        self._radius_mm = float(artery.radius_mm.mean())
        self._outer_mm = artery.wall_mm
        self.hu = np.full(
            angles.shape, rng.choice([rng.normal(TISSUE_HU, 8), rng.uniform(-5, 75)]), np.float32
        )
        self.calcium_mm2, self.soft_mm = np.zeros((2, *artery.wall_mm.shape))
        self.is_stented, self.parent_mm, self.origin = np.zeros(PLANE_COUNT, bool), np.zeros(PLANE_COUNT), 0

    def paint(self, background: np.ndarray | None) -> None:
        """Draw all, on a part of a real scan if one is given."""
        rng, artery = self._rng, self._artery
        is_in_body, wall_hu = background is not None or rng.random() < 0.5, float(self.hu[0, 0, 0])
        if is_in_body:
            remodelling_mm = rng.uniform(0, 0.8) * (rng.random() < 0.4) * (artery.wall_mm - artery.lumen_mm)
            self._outer_mm = artery.wall_mm + np.minimum(remodelling_mm, 2) * (not artery.is_clotted)
            self._surroundings(background)
            wall_hu = float(rng.normal(50, 20))
        elif rng.random() < 0.4:
            wall_hu += float(rng.normal(10, 25))
        if artery.fork_mm is not None:
            self._paint(self._sibling(artery.fork_mm), self._lumen_hu)
        # A soft edge would add to the area of a lumen that is finer than a pixel.
        squared = np.mean(artery.lumen_mm**2, axis=1)[:, None, None].astype(np.float32)
        lumen = self._within(artery.lumen_mm) * (squared / (squared + self._pixel_mm**2 / 12))
        self._paint(self._within(self._outer_mm), wall_hu)
        self.hu += lumen * (self._lumen_hu - wall_hu) * self._filling(is_in_body)
        if rng.random() < (0.15 if artery.is_clotted else 0.3 if is_in_body else 0.85):
            self._calcium(wall_hu)
        calcium_mm = self.calcium_mm2 / (np.pi / ANGLE_COUNT * (self._outer_mm + artery.lumen_mm))
        self.soft_mm = np.maximum(self._outer_mm - artery.lumen_mm - calcium_mm, 0)
        if is_in_body and rng.random() < 0.3:
            is_plaque = np.maximum(self._within(artery.wall_mm) - lumen, 0)
            self._paint(self._branch() * (1 - is_plaque), self._lumen_hu)
        if artery.fork_mm is None and rng.random() < 0.15:
            self._parent()
        if rng.random() < 0.04:
            self._stent()

    def _filling(self, is_in_body: bool) -> np.ndarray | float:
        """Contrast mixes unevenly, and reaches the artery beyond a clot late."""
        rng, artery = self._rng, self._artery
        filling = 1 + self._field(_COARSE) * rng.uniform(0, 0.06) if is_in_body else 1.0
        if artery.is_clotted and rng.random() < 0.5:
            is_beyond = (np.arange(PLANE_COUNT) > artery.depth.argmax()) == (rng.random() < 0.5)
            return filling * np.where(is_beyond, rng.uniform(0.4, 1), 1).astype(np.float32)[:, None, None]
        return filling

    def _surroundings(self, background: np.ndarray | None) -> None:
        rng, wall_mm = self._rng, self._outer_mm
        outside = 1 - self._within(wall_mm + rng.uniform(0, 1.2) * (rng.random() < 0.6))
        if background is not None:
            self._paint(outside, background)
        else:
            self.hu += rng.uniform(0, 20) * self._field(_MEDIUM)
        if background is None and rng.random() < 0.5:
            self._paint(
                self._patches(_COARSE, rng.normal(-0.3, 1)) * outside, _FAT_HU * rng.uniform(0.4, 1.2)
            )
        for _ in range(rng.poisson(0.7)):
            share = min(rng.uniform(0.2, 1.3), 1) if rng.random() < 0.92 else log_uniform(rng, 1, 8)
            self._paint(self._neighbour(), self._enhanced_hu(share))
        if rng.random() < 0.2:
            plexus = self._within(wall_mm + rng.uniform(0.5, 4)) * self._patches(
                _MEDIUM, rng.normal(-0.5, 0.7)
            )
            self._paint(plexus, self._enhanced_hu(rng.uniform(0.15, 0.7)))
        if rng.random() < (0.55 if background is None else 0.1):
            self._bone(outside)
        elif rng.random() < 0.1:
            self._paint(
                self._patches(_COARSE, 0.8) * (1 - self._within(wall_mm + rng.uniform(0.7, 3))), _AIR_HU
            )

    def _bone(self, outside: np.ndarray) -> None:
        """Lumps or a canal, solid or with a cortex around marrow or air."""
        rng = self._rng
        depth = self._field(_COARSE) + rng.uniform(0, 0.6) * self._field(_MEDIUM) - rng.normal(0.1, 0.9)
        bone_hu = log_uniform(rng, 250, 1900) * (1 + rng.uniform(0, 0.3) * self._field(_MEDIUM))
        self._paint(np.clip(depth * 10, 0, 1) * outside, bone_hu)
        if rng.random() < 0.5:
            core = np.clip((depth - rng.uniform(0.3, 0.9)) * 10, 0, 1)
            core *= 1 - self._within(self._artery.wall_mm + rng.uniform(0.8, 2.5))
            self._paint(core, _AIR_HU if rng.random() < 0.25 else rng.uniform(50, 400))

    def _calcium(self, wall_hu: float) -> None:
        rng = self._rng
        dense_hu = log_uniform(rng, 700, 1500) if rng.random() < 0.7 else log_uniform(rng, 450, 2400)
        calcium_hu: float | np.ndarray = max(dense_hu, self._lumen_hu + rng.uniform(150, 400))
        if rng.random() < 0.2:
            calcium_hu = calcium_hu * (1 + rng.uniform(0, 0.25) * self._field(_FINE))
        gap_mm = rng.uniform(0.1, 1) * (rng.random() < 0.15)
        inside = self._within(self._artery.lumen_mm + gap_mm)
        share = self._nodules() * (1 - inside) if rng.random() < 0.13 else self._layer(inside, gap_mm)
        if rng.random() < 0.12:
            share *= self._patches(rng.choice([_FINE, _MEDIUM]), rng.uniform(-1, 0.3))
        # Where calcium and lumen share a pixel, the calcium takes the place of the wall alone.
        self.hu += share * (calcium_hu - np.where(inside > 0, wall_hu, self.hu))
        areas = np.bincount(self._cells.ravel(), share.ravel(), 2 * PLANE_COUNT * ANGLE_COUNT)
        self.calcium_mm2 = areas.reshape(PLANE_COUNT, 2, ANGLE_COUNT).sum(axis=1) * self._pixel_mm**2

    def _layer(self, inside: np.ndarray, gap_mm: float) -> np.ndarray:
        """Calcium that fills the plaque, or lines the lumen or the wall; all round or in part."""
        rng, artery = self._rng, self._artery
        depth = artery.depth if rng.random() < 0.7 else bump(rng, rng.normal(0, 4), log_uniform(rng, 4, 25))
        thickness_mm = log_uniform(rng, 0.3, 2.2) * (depth ** rng.choice([0.1, 1]))[:, None]
        bulges = rng.random() < 0.25 or np.allclose(artery.wall_mm, artery.lumen_mm)
        fills = rng.random() < 0.82
        outer_mm = (
            artery.wall_mm + thickness_mm * bulges if fills else artery.lumen_mm + gap_mm + thickness_mm
        )
        if fills and rng.random() < 0.1:
            inside = np.maximum(inside, self._within(artery.wall_mm + rng.uniform(-0.7, 0.2)))
            outer_mm = artery.wall_mm + thickness_mm
        share = np.maximum(self._within(outer_mm) - inside, 0)
        if rng.random() < 0.48:
            share *= self._sector(artery.centre_mm * (rng.random() < 0.4))
        if rng.random() < 0.2:
            share *= np.clip((depth - rng.uniform(0.03, 0.6)) * 10, 0, 1)[:, None, None].astype(np.float32)
        return share

    def _sector(self, apex_mm: np.ndarray) -> np.ndarray:
        rng, (x, y, _) = self._rng, self._xyz
        middle = rng.choice([0, rng.normal(0, 0.6), rng.uniform(0, 7)])
        half = rng.uniform(0.4, 2.5) + 0.25 * wobble(rng, 3) * (rng.random() < 0.3)
        x, half = x - apex_mm[:, None, None].astype(np.float32), half[:, None, None].astype(np.float32)
        cos, sin = float(np.cos(middle)), float(np.sin(middle))
        return self._edge((cos * x + sin * y) * np.sin(half) - np.abs(cos * y - sin * x) * np.cos(half))

    def _nodules(self) -> np.ndarray:
        rng, artery, (x, y, z) = self._rng, self._artery, self._xyz
        share = np.zeros_like(self.hu)
        for _ in range(1 + rng.poisson(0.7)):
            plane = int(np.clip(artery.depth.argmax() + rng.normal(0, 5), 0, PLANE_COUNT - 1))
            angle, radius_mm = int(rng.normal(0, ANGLE_COUNT / 6)) % ANGLE_COUNT, log_uniform(rng, 0.6, 2.5)
            away_mm = artery.lumen_mm[plane, angle] + radius_mm * rng.uniform(0, 1.2)
            dx = x - float(artery.centre_mm[plane] + away_mm * np.cos(ANGLES[angle]))
            dy, dz = y - float(away_mm * np.sin(ANGLES[angle])), (z - z[plane]) / log_uniform(rng, 1, 4)
            share = np.maximum(share, self._edge(radius_mm - np.sqrt(dx * dx + dy * dy + dz * dz)))
        return share

    def _neighbour(self) -> np.ndarray:
        """A vessel that passes by, and may touch."""
        rng = self._rng
        radius_mm, heading = log_uniform(rng, 0.6, 6), unit(rng.normal((0, 0, 2.5)))
        away_mm = self._radius_mm + radius_mm + rng.uniform(-0.5, 1.5)
        start = unit(np.cross(heading, (0, 0, 1))) * away_mm + (0, 0, rng.uniform(-10, 10))
        return self._tube(start, heading, radius_mm, -np.inf)

    def _branch(self) -> np.ndarray:
        """A vessel that leaves the artery, or that the artery leaves."""
        rng = self._rng
        plane, size = rng.integers(PLANE_COUNT), log_uniform(rng, 0.25, 1.8)
        radius_mm = float(self._artery.lumen_mm[plane].mean() * size)
        start = np.array([self._artery.centre_mm[plane], 0, ALONG_MM[plane]])
        angle, turn = rng.uniform(0.4, np.pi - 0.4), rng.uniform(0, 7)
        heading = np.array([np.sin(angle) * np.cos(turn), np.sin(angle) * np.sin(turn), np.cos(angle)])
        return self._tube(start, heading, radius_mm, 0)

    def _sibling(self, fork_mm: float) -> np.ndarray:
        """The other limb of a fork."""
        rng, trunk_mm = self._rng, self._artery.radius_mm[0]
        radius_mm, angle, turn = (
            trunk_mm * rng.uniform(0.45, 0.85),
            log_uniform(rng, 0.2, 1.7),
            rng.uniform(0, 7),
        )
        outwards = np.array([np.cos(turn), np.sin(turn), 0])
        start = outwards * (trunk_mm - radius_mm) * rng.random() + (0, 0, fork_mm - rng.uniform(0, 3))
        return self._tube(start, np.sin(angle) * outwards + (0, 0, np.cos(angle)), radius_mm, 0)

    def _parent(self) -> None:
        """An artery that this one leaves, often just before its plaque; or, seen from beyond, ends in."""
        rng, artery = self._rng, self._artery
        radius_mm = min(self._radius_mm * log_uniform(rng, 0.7, 7), 16)
        angle, turn = np.clip(rng.normal(np.pi / 2, 0.5), 0.5, np.pi - 0.5), rng.uniform(0, 7)
        heading = np.array([np.sin(angle) * np.cos(turn), np.sin(angle) * np.sin(turn), np.cos(angle)])
        at_mm = min(ALONG_MM[artery.depth.argmax()], 3) - rng.uniform(0.5, 7) - radius_mm / np.sin(angle)
        self.origin = int(np.clip(np.searchsorted(ALONG_MM, at_mm), 0, PLANE_COUNT // 2))
        self.hu[: self.origin] = TISSUE_HU
        self._paint(self._tube(np.array([0, 0, at_mm]), heading, float(radius_mm), -np.inf), self._lumen_hu)
        self.parent_mm = np.maximum(radius_mm - np.abs(ALONG_MM - at_mm) * np.sin(angle), 0)
        self.calcium_mm2[self.parent_mm > 0] = self.soft_mm[self.parent_mm > 0] = 0

    def _stent(self) -> None:
        rng, (x, y, z) = self._rng, self._xyz
        self.is_stented = np.abs(ALONG_MM - rng.normal(0, 8)) < rng.uniform(7, 25)
        radius_mm = self._radius_mm * rng.uniform(0.85, 1.1) + 0.1
        ring = np.clip(1 - np.abs(np.hypot(x, y) - radius_mm) / self._pixel_mm, 0, 1) / self._pixel_mm
        struts = np.cos(int(rng.integers(3, 9)) * np.arctan2(y, x)) * np.cos(z * rng.uniform(0.7, 2.5))
        mesh = 1 + rng.random() * (rng.random() < 0.7) * np.cos(np.pi * struts)
        self.hu += log_uniform(rng, 350, 2500) * ring * mesh * self.is_stented[:, None, None]

    def _tube(self, start: np.ndarray, heading: np.ndarray, radius_mm: float, from_mm: float) -> np.ndarray:
        x, y, z = (axis - at for axis, at in zip(self._xyz, start.tolist(), strict=True))
        a, b, c = heading.tolist()
        along = np.maximum(a * x + b * y + c * z, from_mm)
        return self._edge(radius_mm - np.sqrt(np.abs(x * x + y * y + z * z - along * along)), STEP_MM)

    def _enhanced_hu(self, share: float) -> float:
        return TISSUE_HU + share * (self._lumen_hu - TISSUE_HU)

    def _field(self, scale: float) -> np.ndarray:
        return random_field(self._rng, self.hu.shape, (scale / 2, scale, scale))

    def _patches(self, scale: float, above: float) -> np.ndarray:
        return np.clip((self._field(scale) - above) * float(scale) + 0.5, 0, 1)

    def _within(self, outline_mm: np.ndarray) -> np.ndarray:
        return self._edge(np.tile(outline_mm.astype(np.float32), 2).take(self._cells) - self._distance_mm)

    def _edge(self, depth_mm: np.ndarray, width_mm: float = 0) -> np.ndarray:
        return np.clip(depth_mm / max(width_mm, self._pixel_mm) + 0.5, 0, 1)

    def _paint(self, share: np.ndarray, hu: float | np.ndarray) -> None:
        self.hu += share * (hu - self.hu)
