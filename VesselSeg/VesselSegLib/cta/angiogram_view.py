"""The maximum intensity projection of the arteries, with its slabs and switches."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
import slicer
from slicer.i18n import tr as _

from VesselSegLogic.cta.lumen.result import DISMISSED, UNSEEN
from VesselSegLogic.cta.reading.angiogram import BOTH, LEFT, RIGHT, WHOLE, Angiogram
from VesselSegLogic.io.export.projection import Canvas
from VesselSegLogic.report.cta_drawings import CURSOR, arrows_at, projection_drawing, ring_at
from VesselSegLogic.report.drawing import Drawing

from ..logic import Logic
from ..widgets.drawing_view import DrawingView
from ..widgets.layouts import ANGIOGRAM_LAYOUT, READING_LAYOUT, use_layout
from ..widgets.panel import Panel, set_silently
from ..widgets.status import Status
from .case import Case

_SIDES = (BOTH, RIGHT, LEFT)
_RADIANS_PER_PIXEL = 0.01
_ZOOM_PER_NOTCH, _MOST_ZOOM = 1.15, 8.0


class AngiogramView(Panel):
    """A drag turns the projection, the wheel zooms in on the cursor, and a click picks a point.

    Attributes:
        angiogram: All the voxels, or None until the worker has listed them.
        part: Those that are shown.
        on_pick: Told of the RAS point that was clicked.
    """

    form = "Angiogram"

    def __init__(self, logic: Logic, status: Status, case: Case) -> None:
        super().__init__(logic, status)
        self.angiogram: Angiogram | None = None
        self.part: Angiogram | None = None
        self.on_pick: Callable[[np.ndarray], None] = lambda ras: None
        self._case = case
        self._turn, self._zoom, self._centre_ras = np.zeros(2), 1.0, np.zeros(3)
        self._grabbed_at = np.zeros(2)
        self._image: tuple[object, Drawing] | None = None
        ui = self.ui
        self.view = view = DrawingView(self._draw, status.guarded)
        view.on_press, view.on_drag, view.on_click, view.on_wheel = (
            self._grab,
            self._drag,
            self._pick,
            self._wheel,
        )
        ui.viewSlot.layout().addWidget(view)
        ui.sideBox.addItems([_("Both"), _("Right"), _("Left")])
        self.on(ui.slabBox.currentIndexChanged, self._face_the_slab)
        self.on(ui.slabBox.activated, self._face_the_slab)
        for signal in (ui.sideBox.currentIndexChanged, ui.veinsBox.toggled, ui.calciumBox.toggled):
            self.on(signal, self._switch)
        self.on(ui.enlargeButton.clicked, self._enlarge)
        self.show(None)

    def show(self, angiogram: Angiogram | None) -> None:
        """Show other voxels, or none. After a correction, the view stays as it is."""
        box, chosen, self.angiogram = self.ui.slabBox, self.ui.slabBox.currentText, angiogram
        names = list(angiogram.viewpoints) if angiogram else []
        was_blocked = box.blockSignals(True)
        box.clear()
        box.addItems(names)
        box.currentText = chosen if chosen in names else WHOLE
        box.blockSignals(was_blocked)
        self.ui.controls.enabled = bool(angiogram)
        if not angiogram:
            set_silently(self.ui.sideBox, "currentIndex", 0)
        self._switch() if chosen in names else self._face_the_slab()

    def refresh(self) -> None:
        """Paint anew."""
        self.view.update()

    def detach(self) -> None:
        """Let go of the voxels."""
        self.show(None)
        super().detach()

    def canvas(self) -> Canvas:
        """Where the view's pixels lie."""
        assert self.part
        slab, (turn, tilt) = self.part.viewpoints[self.ui.slabBox.currentText], self._turn
        right, down = slab.axes
        right = np.cos(turn) * right + np.sin(turn) * np.cross(right, down)
        down = np.cos(tilt) * down + np.sin(tilt) * np.cross(right, down)
        centre = self._centre_ras + (slab.centre_ras - self._centre_ras) / self._zoom**2
        turned = replace(slab, centre_ras=centre, axes=np.array([right, down]))
        return turned.canvas((self.view.height, self.view.width), self._zoom)

    def _face_the_slab(self) -> None:
        self._turn, self._zoom = np.zeros(2), 1.0
        self._switch()

    def _switch(self) -> None:
        ui, angiogram = self.ui, self.angiogram
        self.part = self._image = None
        self._shows = cache(lambda ras: bool(self.part and self.part.shows(np.array(ras))))
        if angiogram:
            slab, side = angiogram.viewpoints[ui.slabBox.currentText], _SIDES[ui.sideBox.currentIndex]
            ui.sideBox.enabled = not slab.side
            self.part = angiogram.part(
                slab, side=side, veins=ui.veinsBox.checked, calcium=ui.calciumBox.checked
            )
        self.view.update()

    def _draw(self, width: int, height: int) -> Drawing | None:
        if not self.part:
            return None
        canvas, key = self.canvas(), (width, height, *self._turn, self._zoom)
        if not self._image or self._image[0] != key:
            self._image = key, projection_drawing(self.part, canvas)
        lesions = self._case.reading.lumen.lesions if self._case.reading else ()
        marked = (one for one in lesions if one.kind != UNSEEN and one.review != DISMISSED)
        parts = arrows_at(canvas, (one for one in marked if one.ras and self._shows(one.ras)))
        cursor = self._cursor_ras()
        if cursor is not None and self._shows(tuple(cursor)):
            parts.append(ring_at(canvas, cursor, CURSOR))
        return self._image[1].plus(*parts)

    def _cursor_ras(self) -> np.ndarray | None:
        focus = self._case.focus
        return focus.route.points_ras[self._case.cursor] if focus and focus.route else None

    def _grab(self, place: np.ndarray) -> None:
        self._grabbed_at = place - self._turn / _RADIANS_PER_PIXEL

    def _drag(self, place: np.ndarray) -> None:
        self._turn = (place - self._grabbed_at) * _RADIANS_PER_PIXEL
        self.view.update()

    def _wheel(self, notches: int) -> None:
        if self._zoom == 1:
            cursor = self._cursor_ras()
            slab = self.part.viewpoints[self.ui.slabBox.currentText] if self.part else None
            is_shown = cursor is not None and self.part and self.part.shows(cursor)
            self._centre_ras = np.asarray(cursor if is_shown else slab and slab.centre_ras)
        self._zoom = float(np.clip(self._zoom * _ZOOM_PER_NOTCH**notches, 1, _MOST_ZOOM))
        self.view.update()

    def _pick(self, place: np.ndarray) -> None:
        if self.part and (ras := self.part.point_at(self.canvas(), *(place - 0.5))) is not None:
            self.on_pick(ras)

    def _enlarge(self) -> None:
        is_enlarged = slicer.app.layoutManager().layout == ANGIOGRAM_LAYOUT
        use_layout(READING_LAYOUT if is_enlarged else ANGIOGRAM_LAYOUT)
