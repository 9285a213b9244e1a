"""A widget that paints a Drawing, and tells of the mouse in the drawing's pixels."""

from collections.abc import Callable
from typing import Any

import numpy as np
import qt

from VesselSegLogic.report.drawing import TEXT_PIXELS, Drawing

Handler = Callable[[np.ndarray], None]

_SMALLEST_PIXELS = 60
_DRAGGED_FROM_PIXELS = 3
_WHEEL_STEP = 120


def _ignore(_value: object) -> None:
    """The handler of an event that a view has no use for."""


class DrawingView(qt.QWidget):
    """Call `update` after the drawing has changed.

    Args:
        draw: Gives the drawing for a width and a height, or None for a black view. It is centred.
        guarded: Makes an action show its errors in the panel.

    Attributes:
        on_press, on_drag: Told where the left button is.
        on_click: Told where it was released without a drag.
        on_wheel: Told of the notches turned.
        drawing: What was painted last.
    """

    def __init__(
        self,
        draw: Callable[[int, int], Drawing | None],
        guarded: Callable[[Callable[[], Any]], Callable[[], None]],
    ) -> None:
        super().__init__()
        self.on_press: Handler = _ignore
        self.on_drag: Handler = _ignore
        self.on_click: Handler = _ignore
        self.on_wheel: Callable[[int], None] = _ignore
        self.drawing: Drawing | None = None
        self._draw, self._guarded = draw, guarded
        self._pressed_at: np.ndarray | None = None
        self._is_dragging = False
        self._wheel = 0
        self.setMinimumSize(_SMALLEST_PIXELS, _SMALLEST_PIXELS)
        self.setSizePolicy(qt.QSizePolicy.Expanding, qt.QSizePolicy.Expanding)

    @property
    def corner(self) -> np.ndarray:
        """The drawing's top left corner in the widget."""
        return np.subtract((self.width, self.height), self.drawing.size) // 2 if self.drawing else np.zeros(2)

    def paintEvent(self, _event: Any) -> None:
        self.drawing = self._draw(self.width, self.height)
        painter = qt.QPainter(self)
        try:
            painter.fillRect(self.rect, qt.QColor("black"))
            if self.drawing:
                painter.translate(*map(float, self.corner))
                _paint(painter, self.drawing)
        finally:
            painter.end()

    def mousePressEvent(self, event: Any) -> None:
        if event.button() == qt.Qt.LeftButton and self.drawing:
            self._pressed_at, self._is_dragging = self._place(event), False
            self._tell(self.on_press, self._pressed_at)

    def mouseMoveEvent(self, event: Any) -> None:
        if self._pressed_at is not None and self.drawing:
            place = self._place(event)
            self._is_dragging |= bool(np.abs(place - self._pressed_at).max() >= _DRAGGED_FROM_PIXELS)
            if self._is_dragging:
                self._tell(self.on_drag, place)

    def mouseReleaseEvent(self, _event: Any) -> None:
        place, self._pressed_at = self._pressed_at, None
        if place is not None and not self._is_dragging:
            self._tell(self.on_click, place)

    def wheelEvent(self, event: Any) -> None:
        self._wheel += event.angleDelta().y()  # A touchpad turns by fractions of a notch.
        if (notches := int(self._wheel / _WHEEL_STEP)) and self.drawing:
            self._wheel -= notches * _WHEEL_STEP
            self._tell(self.on_wheel, notches)

    def _place(self, event: Any) -> np.ndarray:
        return np.array([event.pos().x(), event.pos().y()]) + 0.5 - self.corner

    def _tell(self, handler: Callable[[Any], None], value: object) -> None:
        self._guarded(lambda: handler(value))()


def _paint(painter: Any, drawing: Drawing) -> None:
    painter.setRenderHint(qt.QPainter.Antialiasing)
    painter.setRenderHint(qt.QPainter.SmoothPixmapTransform)
    painter.setClipRect(0, 0, *drawing.size)
    image, (rows, columns) = qt.QImage(), drawing.grey.shape
    image.loadFromData(qt.QByteArray(b"P5 %d %d 255\n" % (columns, rows) + drawing.grey.tobytes()))
    painter.drawImage(qt.QRect(0, 0, drawing.size[0], drawing.image_height), image)
    for stroke in drawing.strokes:
        path = qt.QPainterPath()
        for index, (x, y) in enumerate(stroke.points.tolist()):
            (path.lineTo if index else path.moveTo)(x, y)
        painter.strokePath(path, qt.QPen(qt.QBrush(qt.QColor(*stroke.color)), stroke.width))
    font = painter.font()
    font.setPixelSize(TEXT_PIXELS)
    painter.setFont(font)
    metrics = qt.QFontMetrics(font)
    for text in (one for one in drawing.texts if one.text):
        width = metrics.horizontalAdvance(text.text)
        x, y = round(drawing.left_of(text, width)), round(text.y + metrics.capHeight() / 2)
        painter.fillRect(x - 2, y + 1 - TEXT_PIXELS, width + 4, TEXT_PIXELS + 1, qt.QColor("black"))
        painter.setPen(qt.QColor(*text.color))
        painter.drawText(x, y, text.text)
