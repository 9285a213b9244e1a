"""Straightened routes, cross-sections and projections, for the panel and the report."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from ..cta.lumen.anatomy import BIFURCATION, ORIGIN
from ..cta.lumen.result import (
    DISMISSED,
    NEAR_OCCLUSION,
    NOT_FOUND,
    NOT_TRACED,
    OCCLUDED,
    UNSEEN,
    Lesion,
    Profile,
)
from ..cta.lumen.steps import runs
from ..cta.reading.angiogram import Angiogram
from ..cta.reading.reformat import cross_section, straightened, upright_axes
from ..cta.sampler import Sampler
from ..io.export.projection import Canvas, letter_of
from .drawing import GREY, LETTER_PIXELS, TEXT_PIXELS, WHITE, Color, Drawing, Stroke, Text, line, windowed

NARROWEST, REFERENCE, CURSOR = (255, 200, 40), (70, 200, 255), (120, 255, 140)
_GRADE_COLORS = {
    **dict.fromkeys((OCCLUDED, NEAR_OCCLUSION, "severe"), (225, 45, 45)),
    "moderate": (245, 140, 20),
    "mild": (235, 205, 60),
    UNSEEN: (130, 140, 230),
}
_CONTOUR, _GRID = (255, 110, 90), (52, 56, 62)
_ROW = TEXT_PIXELS + 4
_SECTION_SAMPLES, _FINEST_MM = 80, 0.3
_SMALLEST_FIELD_MM, _FIELD_PER_DIAMETER = 12.0, 2.6
_SLACK = 5
_CLEAR_MM, _ARROW_ROOM = 6.0, 10

Window = tuple[float, float]


def grade_color(lesion: Lesion) -> Color:
    """What marks a lesion's grade, wherever it is shown."""
    return GREY if lesion.review == DISMISSED else _GRADE_COLORS.get(lesion.grade, GREY)


@dataclass(frozen=True)
class RouteFigure:
    """A stretch of a route from left to right, in `size` pixels: the image, and below it the plot."""

    route: Profile
    first_mm: float
    last_mm: float
    size: tuple[int, int]

    @property
    def image_height(self) -> int:
        """The rows of the straightened image."""
        return self.size[1] * 11 // 20

    def x_of(self, distance_mm: np.ndarray) -> np.ndarray:
        """The column of a distance along the route."""
        return (distance_mm - self.first_mm) * self.size[0] / (self.last_mm - self.first_mm)

    def section_at(self, x: float) -> int:
        """The section nearest to a column."""
        return int(np.abs(self.x_of(self.route.distance_mm) - x).argmin())

    def drawing(self, scan: Sampler, window_hu: Window, degrees: float) -> Drawing:
        """The image, and the minimum diameter with its interval."""
        width, pixel_mm = self.size[0], (self.last_mm - self.first_mm) / self.size[0]
        along_mm = self.first_mm + (np.arange(width) + 0.5) * pixel_mm
        rows = int(np.clip(self.image_height * pixel_mm / _FINEST_MM, 2, self.image_height))
        across_mm = ((np.arange(rows) + 0.5) / rows - 0.5) * self.image_height * pixel_mm
        grey = windowed(straightened(scan, self.route, along_mm, across_mm, degrees), window_hu)
        return Drawing(self.size, grey, self.image_height).plus(*self._plot(), *self._parts())

    def lesion_bars(self, lesions: Iterable[Lesion]) -> list[Stroke]:
        """A bar in its grade's colour under each lesion of the route."""
        xs, y = self.x_of(self.route.distance_mm), self.image_height + 2
        return [
            line(grade_color(one), (xs[one.start] - 1, y), (xs[one.stop - 1] + 1, y), width=4)
            for one in lesions
            if one.route == self.route.name
        ]

    def lesion_at(self, lesions: Iterable[Lesion], x: float, y: float) -> Lesion | None:
        """The first lesion whose bar is at a place, or nearly."""
        for one in lesions:
            for left, right in (bar.points for bar in self.lesion_bars([one])):
                if left[0] - _SLACK <= x <= right[0] + _SLACK and abs(y - left[1]) <= _SLACK:
                    return one
        return None

    def marker(
        self, section: int, color: Color, label: str = "", *, is_below: bool = False
    ) -> list[Stroke | Text]:
        """A line at a section. It spares the lumen, and a row above and below it for two labels."""
        x, height = float(self.x_of(self.route.distance_mm[section])), self.image_height
        if not 0 <= x <= self.size[0]:
            return []
        spared = min(height / 6, height / 2 - _ROW - 4)
        stretches = (
            (_ROW, height / 2 - spared),
            (height / 2 + spared, height - _ROW),
            (height, self.size[1] - _ROW),
        )
        lines = (line(color, (x, top), (x, bottom)) for top, bottom in stretches)
        return [*lines, Text(label, x, height - _ROW / 2 if is_below else _ROW / 2, color)]

    def _plot(self) -> Iterator[Stroke | Text]:
        route, (width, height), xs = self.route, self.size, self.x_of(self.route.distance_mm)
        is_shown = (xs >= -_ROW) & (xs <= width + _ROW)
        shown_mm = route.min_diameter_mm[is_shown & np.isfinite(route.min_diameter_mm)]
        # The aorta, at a route's start, would flatten all the rest.
        top_mm = max(min(shown_mm.max(), 2.2 * np.median(shown_mm)), 2) if len(shown_mm) else 4
        step_mm = int(np.ceil(top_mm / max(1, (height - self.image_height - 2 * _ROW) // _ROW)))
        top_mm = step_mm * np.ceil(top_mm / step_mm)

        def y_of(diameter_mm: np.ndarray) -> np.ndarray:
            return np.interp(diameter_mm, (0, top_mm), (height - _ROW, self.image_height + _ROW * 0.8))

        for tick in np.arange(0, top_mm + 1, step_mm):
            yield line(_GRID, (0, float(y_of(tick))), (width, float(y_of(tick))), width=1)
            label = f"{tick:.0f}{' mm' * bool(tick == top_mm)}" if tick else ""
            yield Text(label, 0, float(y_of(tick)), GREY, 0)
        for sizes_mm, color in (
            (route.low_mm, _GRID),
            (route.high_mm, _GRID),
            (route.min_diameter_mm, WHITE),
        ):
            for run in runs(is_shown & np.isfinite(sizes_mm)):
                yield Stroke(np.column_stack([xs[run], y_of(sizes_mm[run])]), color, 1)

    def _parts(self) -> Iterator[Stroke | Text]:
        """Each artery's name, with its part where there is room."""
        route, (width, height) = self.route, self.size
        xs, last_named = self.x_of(route.distance_mm).clip(0, width), ""
        for (vessel, segment), run in groupby(
            range(len(xs)), lambda at: (route.vessels[at], route.segments[at])
        ):
            left, right = xs[list(run)][[0, -1]]
            is_named = vessel == last_named and segment
            names = (segment,) if is_named else (f"{vessel} {segment}".strip(), vessel)
            names = (names[0], segment) if segment in (ORIGIN, BIFURCATION) else names
            if name := next((one for one in names if len(one) * LETTER_PIXELS + 4 <= right - left), ""):
                last_named = vessel if vessel in name else last_named
                yield Text(name, (left + right) / 2, height - _ROW / 2, GREY)
            if 0 < left < width:
                yield line(GREY, (left, height - _ROW), (left, height), width=1)


def section_field_mm(route: Profile, section: int) -> float:
    """The side of a cross-section that shows the wall around the lumen, as measured there or nearby."""
    known = np.flatnonzero(route.min_diameter_mm > 0)
    diameter_mm = np.interp(section, known, route.min_diameter_mm[known]) if len(known) else 0
    return float(max(_SMALLEST_FIELD_MM, _FIELD_PER_DIAMETER * diameter_mm))


@dataclass(frozen=True)
class SectionFigure:
    """A cross-section, `field_mm` wide, in a square of `pixels`."""

    route: Profile
    section: int
    field_mm: float
    pixels: int

    def pixels_of(self, in_plane_mm: np.ndarray) -> np.ndarray:
        """Where points of the section, ``(n, 2)``, are drawn."""
        return (in_plane_mm @ upright_axes(self.route, self.section).T / self.field_mm + 0.5) * self.pixels

    def mm_of(self, pixels: np.ndarray) -> np.ndarray:
        """The inverse of `pixels_of`."""
        return (pixels / self.pixels - 0.5) * self.field_mm @ upright_axes(self.route, self.section)

    def drawing(self, scan: Sampler, window_hu: Window) -> Drawing:
        """The image with the lumen's contour, and the patient's sides at the left and the top."""
        route, side = self.route, self.pixels
        offsets_mm = ((np.arange(_SECTION_SAMPLES) + 0.5) / _SECTION_SAMPLES - 0.5) * self.field_mm
        grey = windowed(cross_section(scan, route, self.section, offsets_mm), window_hu)
        right, down = upright_axes(route, self.section) @ route.axes[self.section]
        return Drawing((side, side), grey, side).plus(
            Stroke(self.pixels_of(route.contour_mm(self.section)), _CONTOUR, 1),
            Text(letter_of(-right), 0, side / 2, GREY),
            Text(letter_of(-down), side / 2, 1.5 * _ROW, GREY),
        )

    def labels(self, title: str, color: Color, ends_mm: np.ndarray | None) -> list[Stroke | Text]:
        """A title and a caliper with its length; without ends, the section's diameters or why it has none."""
        route, at, side = self.route, self.section, self.pixels
        parts: list[Stroke | Text] = [Text(title, side / 2, _ROW / 2, color)]
        if ends_mm is None:
            sizes = f"{route.min_diameter_mm[at]:.1f} x {route.max_diameter_mm[at]:.1f} mm"
            text = (
                sizes
                if route.min_diameter_mm[at] > 0
                else route.causes[at] or route.states[at].replace(NOT_TRACED, NOT_FOUND)
            )
            return [*parts, Text(text, side / 2, side - _ROW / 2, color)]
        ends, length_mm = self.pixels_of(ends_mm), float(np.linalg.norm(ends_mm[1] - ends_mm[0]))
        tick = 4 * (ends[1] - ends[0])[::-1] * (1, -1) / (np.linalg.norm(ends[1] - ends[0]) or 1)
        parts += [Stroke(ends, color), *(Stroke(np.array([end - tick, end + tick]), color) for end in ends)]
        return [*parts, Text(f"{length_mm:.1f} mm", side / 2, side - _ROW / 2, color)]


def projection_drawing(angiogram: Angiogram, canvas: Canvas) -> Drawing:
    """A maximum intensity projection, with the patient's sides at its edges."""
    height, width = canvas.shape
    return Drawing((width, height), windowed(angiogram.project(canvas), angiogram.window_hu), height).plus(
        Text(letter_of(-canvas.right), 0, height / 2, GREY),
        Text(letter_of(canvas.right), width, height / 2, GREY),
        Text(letter_of(-canvas.down), width / 2, _ROW / 2, GREY),
    )


def arrows_at(canvas: Canvas, lesions: Iterable[Lesion]) -> list[Stroke | Text]:
    """An arrow for each in its grade's colour, with the percentage unless a worse one's stands there."""
    parts: list[Stroke | Text] = []
    for head, shaft, label in (_arrow_at(canvas, one) for one in lesions):
        others = (one for one in parts if isinstance(one, Text) and one.text)
        is_free = not any(
            abs(one.y - label.y) < _ROW and abs(one.x - label.x) < 8 * LETTER_PIXELS for one in others
        )
        parts += [head, shaft, label] if is_free else [head, shaft]
    return parts


def _arrow_at(canvas: Canvas, lesion: Lesion) -> tuple[Stroke, Stroke, Text]:
    """It stops short, so that it hides nothing."""
    centre, color = _pixel_of(canvas, np.array(lesion.ras)), grade_color(lesion)
    side = 1 if centre[0] > canvas.shape[1] / 2 else -1
    clear = _clear_pixels(canvas)
    if not _ARROW_ROOM < centre[0] + side * clear < canvas.shape[1] - _ARROW_ROOM:
        side = -side
    x, y = centre[0] + side * clear, centre[1]
    label = f"{lesion.stenosis.percent:.0f}%" if lesion.stenosis else ""
    return (
        line(color, (x + 5 * side, y - 4), (x, y), (x + 5 * side, y + 4), width=2),
        line(color, (x, y), (x + 14 * side, y), width=2),
        Text(label, x + 4 * side, y - _ROW * 0.8, color, anchor=float(side < 0)),
    )


def ring_at(canvas: Canvas, ras: np.ndarray, color: Color) -> Stroke:
    """A circle around the artery at a point of a projection."""
    around = np.exp(2j * np.pi * np.linspace(0, 1, 25)).view(float).reshape(-1, 2)
    return Stroke(_pixel_of(canvas, ras) + _clear_pixels(canvas) * around, color, 1)


def _clear_pixels(canvas: Canvas) -> float:
    return float(np.clip(_CLEAR_MM / canvas.pixel_mm, 7, 24))


def _pixel_of(canvas: Canvas, ras: np.ndarray) -> np.ndarray:
    return np.array([canvas.right, canvas.down]) @ (ras - canvas.origin_ras) / canvas.pixel_mm + 0.5
