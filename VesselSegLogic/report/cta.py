"""report.html of the CTA job."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from ..findings import Finding
from ..segmentation import Segmentation
from ..volume import Volume
from .cta_pictures import artery_colors, cta_pictures
from .page import REPORT_FILE, settings_of, write_page
from .pictures import css_color, write_thumbnail


def write_cta_report(
    folder: Path,
    angiogram: Volume,
    arteries: Segmentation,
    *,
    findings: Iterable[Finding],
    model: Mapping[str, object] | None,
    settings: object,
) -> None:
    """Write report.html and its thumbnail. The findings, model and settings are as for result.json."""
    projections, named = cta_pictures(angiogram, arteries)
    write_thumbnail(folder, projections[0])
    write_page(
        folder / REPORT_FILE,
        "cta.html",
        projections=projections,
        named=named,
        colors={arteries.names[value]: css_color(rgb) for value, rgb in artery_colors(arteries).items()},
        findings=list(findings),
        model=model,
        settings=settings_of(settings),
    )
