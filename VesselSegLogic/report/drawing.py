"""Grey pixels with lines and text on them. The panel paints them; the report and DICOM get RGB pixels."""

from dataclasses import dataclass, replace

import numpy as np

Color = tuple[int, int, int]
WHITE, GREY = (255, 255, 255), (150, 156, 164)
TEXT_PIXELS = 12
LETTER_PIXELS = 7
"""No less than a letter's mean width, by which labels are kept apart."""


@dataclass(frozen=True, eq=False)
class Stroke:
    """A line through points ``(n, 2)``, in pixels from the top left corner."""

    points: np.ndarray
    color: Color
    width: float = 1.2


@dataclass(frozen=True)
class Text:
    """One line on black, whose middle is at `y`. `anchor` is the share of it to the left of `x`."""

    text: str
    x: float
    y: float
    color: Color = WHITE
    anchor: float = 0.5


@dataclass(frozen=True, eq=False)
class Drawing:
    """A black area, whose top is filled by an image.

    Attributes:
        size: Its width and height in pixels.
        grey: Bytes, which are stretched to the whole width and to `image_height`.
    """

    size: tuple[int, int]
    grey: np.ndarray
    image_height: int
    strokes: tuple[Stroke, ...] = ()
    texts: tuple[Text, ...] = ()

    def plus(self, *parts: Stroke | Text) -> "Drawing":
        """The drawing with more on it. A stroke of what was not measured, empty or NaN, is left out."""
        lines = (one for one in parts if isinstance(one, Stroke) and len(one.points) > 1)
        strokes = (*self.strokes, *(one for one in lines if np.isfinite(one.points).all()))
        return replace(self, strokes=strokes, texts=(*self.texts, *(p for p in parts if isinstance(p, Text))))

    def left_of(self, text: Text, width: float) -> float:
        """Where a text of some width starts, so that it stays inside."""
        return max(2, min(text.x - text.anchor * width, self.size[0] - width - 2))


def line(color: Color, *points: tuple[float, float], width: float = 1.2) -> Stroke:
    """A stroke through some points."""
    return Stroke(np.array(points, float), color, width)


def windowed(hu: np.ndarray, window_hu: tuple[float, float]) -> np.ndarray:
    """Bytes from black to white."""
    low, high = window_hu
    return ((hu - np.float32(low)) * np.float32(255 / ((high - low) or 1))).clip(0, 255).astype(np.uint8)


def rendered(drawing: Drawing, scale: int = 2) -> np.ndarray:
    """RGB pixels, `scale` for each of the drawing's."""
    from PIL import Image, ImageDraw, ImageFont  # The panel does without.

    width, height = (scale * side for side in drawing.size)
    image, font = Image.new("RGB", (width, height)), ImageFont.load_default(scale * TEXT_PIXELS)
    image.paste(
        Image.fromarray(drawing.grey).resize((width, scale * drawing.image_height), Image.Resampling.BICUBIC)
    )
    pen = ImageDraw.Draw(image)
    for stroke in drawing.strokes:
        pen.line((scale * stroke.points).ravel().tolist(), stroke.color, round(scale * stroke.width))
    for text in drawing.texts:
        place = scale * drawing.left_of(text, font.getlength(text.text) / scale), scale * text.y
        if text.text:
            pen.rectangle(pen.textbbox(place, text.text, font, "lm", stroke_width=2 * scale), "black")
            pen.text(place, text.text, text.color, font, "lm")
    return np.asarray(image)
