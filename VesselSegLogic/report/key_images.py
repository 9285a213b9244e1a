"""The pictures on the first page of a CTA's report, which also go into its DICOM export."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.volume import Volume
from ..cta.lumen.lesions import shown_section
from ..cta.lumen.result import DISMISSED, MODERATE_FROM_PERCENT, UNSEEN, Lesion, capitalized
from ..cta.reading.angiogram import WHOLE, Angiogram, Viewpoint
from ..cta.reading.reading import Reading
from ..cta.reading.reformat import cta_window, narrowest_degrees
from ..cta.sampler import Sampler
from ..io.export.projection import turned_view
from .cta_drawings import (
    NARROWEST,
    REFERENCE,
    RouteFigure,
    SectionFigure,
    arrows_at,
    projection_drawing,
    section_field_mm,
)
from .drawing import Drawing, Text, rendered

_SECTION_PIXELS, _ROUTE_PIXELS, _TITLE_PIXELS = 170, 480, 22
_PROJECTION_PIXELS, _NARROWEST_PIXELS, _SLAB_SHAPE = 400, 150, (270, 270)
_AROUND_MM = 30.0


@dataclass(frozen=True, eq=False)
class KeyImage:
    """RGB pixels, ``[row, column, channel]``, and what they show."""

    caption: str
    rgb: np.ndarray


def is_significant(lesion: Lesion) -> bool:
    """An occlusion, a near-occlusion, or a stenosis from 50%; from 30% if the reader vouches for it."""
    if lesion.review == DISMISSED or lesion.kind == UNSEEN or not lesion.is_abnormal:
        return False
    return (
        not lesion.stenosis or bool(lesion.review) or round(lesion.stenosis.percent) >= MODERATE_FROM_PERCENT
    )


def key_images(scan: Volume, reading: Reading, angiogram: Angiogram) -> list[KeyImage]:
    """All of the report's, the lesions first."""
    return [
        *lesion_images(scan, reading, angiogram),
        *projection_images(reading, angiogram),
        *slab_images(angiogram),
    ]


def lesion_images(scan: Volume, reading: Reading, angiogram: Angiogram) -> list[KeyImage]:
    """Each significant lesion that lies on a route: straightened, and in cross-section."""
    lesions = [one for one in reading.lumen.lesions if is_significant(one) and one.route]
    return [_lesion_image(Sampler(scan), reading, one, cta_window(angiogram.lumen_hu)) for one in lesions]


def _lesion_image(
    scan: Sampler, reading: Reading, lesion: Lesion, window_hu: tuple[float, float]
) -> KeyImage:
    route, stenosis = reading.lumen.route(lesion.route), lesion.stenosis
    at = shown_section(route, lesion)
    other = stenosis.reference if stenosis else max(lesion.start - 10, 0)
    ends_mm = np.sort(route.distance_mm[[at, other]]) + np.array([-_AROUND_MM, _AROUND_MM])
    first_mm, last_mm = ends_mm.clip(0, max(route.distance_mm[-1], _AROUND_MM))
    figure = RouteFigure(route, first_mm, last_mm, (_ROUTE_PIXELS, _SECTION_PIXELS))
    titles = ("Narrowest", "Reference") if stenosis else (lesion.kind.capitalize(), "Before it")
    drawings = [
        figure.drawing(scan, window_hu, narrowest_degrees(route, at)).plus(
            *figure.lesion_bars([lesion]),
            *figure.marker(at, NARROWEST, titles[0]),
            *figure.marker(other, REFERENCE, titles[1], is_below=True),
        )
    ]
    sizes_mm = (stenosis.min_diameter_mm, stenosis.reference_diameter_mm) if stenosis else (None, None)
    field_mm = section_field_mm(route, other)
    for section, title, color, size_mm in zip(
        (at, other), titles, (NARROWEST, REFERENCE), sizes_mm, strict=True
    ):
        cut = SectionFigure(route, section, field_mm, _SECTION_PIXELS)
        caliper = None if size_mm is None else reading.caliper_mm(route, section, size_mm)
        drawings.append(cut.drawing(scan, window_hu).plus(*cut.labels(title, color, caliper)))
    body = np.hstack([np.pad(rendered(one), ((0, 0), (0, 4), (0, 0))) for one in drawings])
    return _titled(f"{capitalized(lesion.place)}: {lesion.summary}", body)


def _titled(caption: str, rgb: np.ndarray) -> KeyImage:
    """The caption is part of the pixels, since a PACS shows nothing else."""
    bar = Drawing((rgb.shape[1] // 2, _TITLE_PIXELS), np.zeros((1, 1), np.uint8), 1)
    return KeyImage(
        caption, np.vstack([rendered(bar.plus(Text(caption, 6, _TITLE_PIXELS / 2, anchor=0))), rgb])
    )


def projection_images(reading: Reading, angiogram: Angiogram) -> list[KeyImage]:
    """The arteries alone from the front and from the left, with an arrow at each significant lesion."""
    whole = angiogram.viewpoints[WHOLE]
    arteries, images = angiogram.part(whole), []
    pixel_mm = whole.size_mm[:2].max() / _PROJECTION_PIXELS
    lesions = [one for one in reading.lumen.lesions if is_significant(one) and one.ras]
    for caption, degrees in (("Arteries from the front", 0), ("Arteries from the left", 90)):
        axes = np.array(turned_view(degrees))
        size_mm = np.array([arteries.width_mm(axes[0]), *whole.size_mm[1:]])
        shape = np.maximum(size_mm[1::-1] / pixel_mm, _NARROWEST_PIXELS).round().astype(int).tolist()
        canvas = replace(whole, axes=axes, size_mm=size_mm).canvas(tuple(shape))
        arrows = arrows_at(canvas, lesions)
        images.append(_titled(caption, rendered(projection_drawing(arteries, canvas).plus(*arrows))))
    return images


def slab_images(angiogram: Angiogram) -> list[KeyImage]:
    """The circle of Willis and each bifurcation, with their calcium."""

    def image(name: str, slab: Viewpoint) -> KeyImage:
        part = angiogram.part(slab, calcium=True)
        return _titled(f"{name}, with calcium", rendered(projection_drawing(part, slab.canvas(_SLAB_SHAPE))))

    return [image(name, slab) for name, slab in angiogram.viewpoints.items() if name != WHOLE]
