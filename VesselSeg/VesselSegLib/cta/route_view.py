"""The selected route straightened above its diameters, and in cross-section, with points to drag."""

from collections.abc import Callable
from functools import partial

import numpy as np
from slicer.i18n import tr as _

from VesselSegLogic.cta.lumen.edits import move_points
from VesselSegLogic.cta.lumen.result import UNSEEN, Profile, capitalized, full_name
from VesselSegLogic.cta.reading.reformat import narrowest_degrees
from VesselSegLogic.report.cta_drawings import (
    CURSOR,
    NARROWEST,
    REFERENCE,
    RouteFigure,
    SectionFigure,
    section_field_mm,
)
from VesselSegLogic.report.drawing import Drawing
from VesselSegLogic.scene.volumes import sampler_of, volume_version

from ..logic import Logic
from ..widgets import views
from ..widgets.drawing_view import DrawingView
from ..widgets.panel import Panel, set_silently
from ..widgets.status import Status
from .case import Case, Focus

AT_NARROWEST, AT_REFERENCE, AT_CURSOR = range(3)
_COLORS = (NARROWEST, REFERENCE, CURSOR)
_GRABBED_WITHIN_PIXELS = 8
_SHORTEST_SHOWN_MM = 60.0


class RouteView(Panel):
    """Shows the case's focus in the scan's own window.

    Attributes:
        strip: The straightened route with its plot.
        sections: The cross-sections AT_NARROWEST, AT_REFERENCE and AT_CURSOR.
    """

    form = "Route"

    def __init__(self, logic: Logic, status: Status, case: Case) -> None:
        super().__init__(logic, status)
        self._case = case
        self._images: dict[object, tuple[object, Drawing]] = {}
        self._centre_mm = 0.0
        self._drag: Callable[[np.ndarray], None] = lambda place: None
        self.strip = DrawingView(self._draw_strip, status.guarded)
        self.strip.on_press, self.strip.on_click = self._grab_point, self._click_strip
        self.ui.stripSlot.layout().addWidget(self.strip)
        self.sections = [DrawingView(partial(self._draw_section, at), status.guarded) for at in range(3)]
        for at, view in enumerate(self.sections):
            view.on_press = partial(self._grab_caliper, at)
            self.ui.sectionSlot.layout().addWidget(view)
        for view in (self.strip, *self.sections):
            view.on_drag = lambda place: self._drag(place)
            view.on_wheel = lambda notches: case.move_cursor(case.cursor + notches)
        self.on(self.ui.rotationSlider.valueChanged, self.refresh)
        self.on(self.ui.zoomSlider.valueChanged, self._zoomed)

    def refresh(self) -> None:
        """Paint anew."""
        scan, focus = self.parameters.ctaVolume, self._case.focus
        self.watch("window", scan and scan.GetDisplayNode(), ["ModifiedEvent"], self.refresh)
        route = focus and focus.route
        self.ui.titleLabel.text = capitalized(full_name(route.name)) if route else _why_no_route(self._case)
        self.ui.rotationSlider.enabled = self.ui.zoomSlider.enabled = bool(route)
        if (
            route
            and not 0 <= self.figure(route).x_of(route.distance_mm[self._case.cursor]) <= self.strip.width
        ):
            self._centre_mm = route.distance_mm[self._case.cursor]
        for view in (self.strip, *self.sections):
            view.update()

    def detach(self) -> None:
        """Let go of the scan's pixels."""
        self._images.clear()
        super().detach()
        self.widget.update()

    def face_the_focus(self) -> None:
        """Turn the cut to where the lumen is narrowest."""
        if (focus := self._case.focus) and focus.route:
            set_silently(
                self.ui.rotationSlider, "value", round(narrowest_degrees(focus.route, focus.section))
            )
            self._zoomed()

    def figure(self, route: Profile) -> RouteFigure:
        """The stretch that the strip shows: the whole route, unless it is zoomed."""
        length_mm = float(route.distance_mm[-1])
        half_mm = max(length_mm, _SHORTEST_SHOWN_MM) / 2 ** (1 + self.ui.zoomSlider.value / 10)
        centre_mm = (
            min(max(self._centre_mm, half_mm), length_mm - half_mm)
            if 2 * half_mm < length_mm
            else length_mm / 2
        )
        return RouteFigure(
            route, centre_mm - half_mm, centre_mm + half_mm, (self.strip.width, self.strip.height)
        )

    def section(self, at: int) -> SectionFigure | None:
        """One of the cross-sections, if the focus has it. All have one scale, if their lumen fits."""
        if not (self.is_attached and (focus := self._case.focus) and (route := focus.route)):
            return None
        index = (focus.section, focus.stenosis.reference if focus.stenosis else None, self._case.cursor)[at]
        if index is None:
            return None
        normal = focus.stenosis.reference if focus.stenosis else focus.section
        field_mm = np.fmax(section_field_mm(route, normal), 1.3 * route.max_diameter_mm[index])
        return SectionFigure(
            route, int(index), float(field_mm), min(self.sections[at].width, self.sections[at].height)
        )

    def _zoomed(self) -> None:
        if (focus := self._case.focus) and focus.route:
            self._centre_mm = focus.route.distance_mm[self._case.cursor]
        self.refresh()

    def _image(self, slot: object, figure: RouteFigure | SectionFigure, *options: float) -> Drawing:
        """A figure's drawing, which is kept while only what lies on it moves."""
        scan = self.parameters.ctaVolume
        window_hu = views.window_of(scan)
        key = figure, options, window_hu, volume_version(scan)
        known = next((image for other, image in self._images.values() if other == key), None)
        self._images[slot] = key, known or figure.drawing(sampler_of(scan), window_hu, *options)
        return self._images[slot][1]

    def _draw_strip(self, _width: int, _height: int) -> Drawing | None:
        focus, reading = self._case.focus, self._case.reading
        if not (self.is_attached and reading and focus and focus.route and self.parameters.ctaVolume):
            return None
        figure = self.figure(focus.route)
        parts = [*figure.lesion_bars(reading.lumen.lesions), *figure.marker(self._case.cursor, CURSOR)]
        for at, section in _points(focus).items():
            parts += figure.marker(section, _COLORS[at], _title(focus, at), is_below=at == AT_REFERENCE)
        return self._image(None, figure, self.ui.rotationSlider.value).plus(*parts)

    def _draw_section(self, at: int, _width: int, _height: int) -> Drawing | None:
        if not ((figure := self.section(at)) and (focus := self._case.focus) and self.parameters.ctaVolume):
            return None
        return self._image(at, figure).plus(
            *figure.labels(_title(focus, at), _COLORS[at], self.caliper_mm(at))
        )

    def caliper_mm(self, at: int) -> np.ndarray | None:
        """The ends of the diameter that the figure rests on, in one of its two sections."""
        focus, reading = self._case.focus, self._case.reading
        if not (reading and focus and focus.route and focus.stenosis) or at == AT_CURSOR:
            return None
        diameter_mm = (focus.stenosis.min_diameter_mm, focus.stenosis.reference_diameter_mm)[at]
        return reading.caliper_mm(focus.route, _points(focus)[at], diameter_mm)

    def _click_strip(self, place: np.ndarray) -> None:
        """A click on a finding's bar selects it. Any other moves the cursor."""
        if (reading := self._case.reading) and (focus := self._case.focus) and (route := focus.route):
            figure = self.figure(route)
            if lesion := figure.lesion_at(reading.lumen.lesions, *place):
                self._case.select(lesion.vessel, lesion.id)
                return
        self._point_cursor(place)

    def _point_cursor(self, place: np.ndarray) -> None:
        if (focus := self._case.focus) and focus.route:
            self._case.move_cursor(self.figure(focus.route).section_at(place[0]))

    def _grab_point(self, place: np.ndarray) -> None:
        """Take the point whose line is under the mouse; of two together, the one whose label is nearer."""
        case, focus, self._drag = self._case, self._case.focus, self._point_cursor
        if not (focus and focus.route) or self.runner.has_job:
            return
        figure, gesture = self.figure(focus.route), object()
        nearer = AT_REFERENCE if place[1] > figure.image_height / 2 else AT_NARROWEST
        gaps = {
            at: abs(figure.x_of(focus.route.distance_mm[index]) - place[0])
            for at, index in _points(focus).items()
        }
        if not (within := [at for at, gap in gaps.items() if gap <= _GRABBED_WITHIN_PIXELS]):
            return
        grabbed, (reading, lesion_id) = nearer if nearer in within else within[0], case.editable()

        def drag(to: np.ndarray) -> None:
            section = figure.section_at(float(np.clip(to[0], 0, figure.size[0])))
            points = (None, section) if grabbed == AT_REFERENCE else (section, None)
            case.change(
                reading.with_lumen(move_points(reading.lumen, lesion_id, *points)), lesion_id, gesture=gesture
            )
            case.move_cursor(section)

        self._drag = drag

    def _grab_caliper(self, at: int, place: np.ndarray) -> None:
        """Take the caliper's end that is under the mouse; elsewhere, start to draw a new one."""
        figure, ends_mm, self._drag = self.section(at), self.caliper_mm(at), lambda to: None
        if not (figure and (focus := self._case.focus) and at in _points(focus)) or self.runner.has_job:
            return
        ends_mm = np.full((2, 2), np.nan) if ends_mm is None else ends_mm
        gaps = np.linalg.norm(figure.pixels_of(ends_mm) - place, axis=1)
        is_new = not gaps.min() <= _GRABBED_WITHIN_PIXELS
        fixed_mm = figure.mm_of(place) if is_new else ends_mm[gaps.argmax()]
        (reading, lesion_id), gesture = self._case.editable(), object()

        def drag(to: np.ndarray) -> None:
            if is_new and np.linalg.norm(to - place) <= _GRABBED_WITHIN_PIXELS:
                return  # A click that slipped.
            ends_ras = figure.route.to_ras(
                figure.section, np.array([fixed_mm, figure.mm_of(to.clip(0, figure.pixels))])
            )
            edited = reading.with_caliper(lesion_id, ends_ras, is_reference=at == AT_REFERENCE)
            self._case.change(edited, lesion_id, gesture=gesture)

        self._drag = drag


def _why_no_route(case: Case) -> str:
    if not case.reading:
        return _("The arteries appear here once they are measured.")
    if not (focus := case.focus):
        return _("Select a finding or an artery.")
    return _("{vessel} has no centreline here. Trace it to measure it.").format(vessel=focus.vessel)


def _points(focus: Focus) -> dict[int, int]:
    """The sections that can be dragged."""
    if focus.stenosis:
        return {AT_NARROWEST: focus.stenosis.narrowest, AT_REFERENCE: focus.stenosis.reference}
    return {AT_NARROWEST: focus.section} if focus.lesion else {}


def _title(focus: Focus, at: int) -> str:
    if at != AT_NARROWEST or focus.stenosis:
        return (_("Narrowest"), _("Reference"), _("Cursor"))[at]
    if not focus.lesion:
        return focus.vessel
    return _("Not seen") if focus.lesion.kind == UNSEEN else focus.lesion.kind.capitalize()
