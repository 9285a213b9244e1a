"""report.html of the CTA job."""

from collections.abc import Iterable, Iterator, Mapping, Sized
from datetime import date
from pathlib import Path
from typing import Any

from ..core.findings import Finding
from ..core.volume import Volume
from ..cta.lumen.edits import WITH_CALIPERS
from ..cta.lumen.result import DISMISSED, UNSEEN, ArteryLumen, LumenResult, capitalized, full_name
from ..cta.lumen.summary import own_figure, verdict_of
from ..cta.lumen.tables import lumen_rows
from ..cta.reading.angiogram import Angiogram
from ..cta.reading.reading import Reading
from .charts import Chart, Line
from .cta_summary import (
    NEVER_GRADED,
    further_notes,
    lesion_details,
    lesion_heading,
    listed_lesions,
    summary_lines,
)
from .key_images import lesion_images, projection_images, slab_images
from .page import REPORT_FILE, Column, Table, write_page
from .pictures import rgb_uri, write_thumbnail

_LUMEN_COLUMNS = (
    Column("vessel", "Artery"),
    Column("verdict", "Result"),
    Column("percent", "Stenosis", 0, "% diameter"),
    Column("range", "Range", 0, "%"),
    Column("area_percent", "Stenosis", 0, "% area"),
    Column("definition", "Definition"),
    Column("min_diameter_mm", "Narrowest", 1, "mm"),
    Column("reference_diameter_mm", "Reference", 1, "mm"),
    Column("assessed", "Assessed", 0, "mm"),
)
_PLOT_COLOR = "#1f5fbf"
_CHECKSUM_DIGITS = 12


def write_cta_report(
    folder: Path,
    scan: Volume,
    angiogram: Angiogram,
    reading: Reading,
    *,
    findings: Iterable[Finding],
    model: Mapping[str, object] | None,
    settings: Mapping[str, Any],
) -> None:
    """Write report.html and its thumbnail. `findings` are those on the scan and the mask."""
    lumen, projections = reading.lumen, projection_images(reading, angiogram)
    write_thumbnail(folder, projections[0].rgb)
    rows = [
        _cells(lumen, artery, row)
        for row, artery in zip(lumen_rows(lumen), lumen.arteries, strict=True)
        if artery.vessel not in NEVER_GRADED
    ]
    write_page(
        folder / REPORT_FILE,
        "cta.html",
        date=date.today().isoformat(),
        reading=reading,
        summary=summary_lines(lumen, scan),
        projections=projections,
        aspect=round(sum(one.rgb.shape[1] / one.rgb.shape[0] for one in projections), 2),
        lesion_images=lesion_images(scan, reading, angiogram),
        slabs=slab_images(angiogram),
        uri=rgb_uri,
        lesions=listed_lesions(lumen),
        footer="".join(f"\\{ord(letter):06x}" for letter in reading.case_label),  # Escaped for CSS.
        heading=lesion_heading,
        details=lesion_details,
        named=_named,
        table=Table(_LUMEN_COLUMNS, rows),
        remarks=[artery for artery in lumen.arteries if artery.remark and artery.vessel not in NEVER_GRADED],
        profiles=list(_profiles(lumen)),
        findings=further_notes(findings),
        methods=dict(_methods(model or {}, lumen.model, settings)),
    )


def _named(vessel: str) -> str:
    return capitalized(full_name(vessel))


def _cells(lumen: LumenResult, artery: ArteryLumen, row: Mapping[str, Any]) -> dict[str, object]:
    """The figures are not lumen.csv's, which would be rounded twice."""
    name = _named(artery.vessel).removesuffix(" artery")
    cells: dict[str, object] = {
        "vessel": name if name == artery.vessel else f"{name} ({artery.vessel})",
        "verdict": verdict_of(lumen, artery),
    }
    if row["length_mm"]:
        cells["assessed"] = f"{row['measured_length_mm']:.0f} of {row['length_mm']:.0f}"
    if not (stenosis := own_figure(lumen, artery)):
        return cells
    cells |= {**vars(stenosis), "range": stenosis.span, "definition": stenosis.definition.split()[0]}
    is_drawn = any(one.stenosis is stenosis and one.remark == WITH_CALIPERS for one in lumen.lesions)
    return cells | {"area_percent": None} if is_drawn else cells


def _profiles(lumen: LumenResult) -> Iterator[Chart]:
    graded = {artery.profile.name for artery in lumen.arteries if artery.profile and artery.stenosis}
    graded |= {one.route for one in lumen.lesions if one.kind != UNSEEN}
    for route in sorted(
        (one for one in lumen.routes if one.name in graded), key=lambda one: -one.is_own.sum()
    ):
        stenoses = [
            one.stenosis
            for one in lumen.lesions
            if one.route == route.name and one.stenosis and one.review != DISMISSED
        ]
        marks = tuple(
            (float(route.distance_mm[one.narrowest]), one.min_diameter_mm, f"{one.percent:.0f}%")
            for one in stenoses[:1]
        )
        curve = Line(
            "", _PLOT_COLOR, route.distance_mm[route.is_own], route.min_diameter_mm[route.is_own], marks
        )
        yield Chart(_named(route.name), "Distance (mm)", "Diameter (mm)", [curve])


def _methods(
    model: Mapping[str, object], lumen_model: Mapping[str, object], settings: Mapping[str, Any]
) -> Iterator[tuple[str, str]]:
    """In words. result.json has every setting, and the whole checksums."""
    for heading, identity in (("Segmentation model", model), ("Lumen model", lumen_model)):
        if identity:
            checksum = str(identity.get("sha256", ""))[:_CHECKSUM_DIGITS]
            yield heading, f"{identity.get('name', 'unnamed')}, checksum {checksum}"
    if not model or settings.get("arteries") == "given":
        yield "Arteries", "Given or corrected by the user"
    for key, heading in (("seeds", "Seeds placed by the user"), ("exclusions", "Exclusion points")):
        if isinstance(points := settings.get(key), Sized) and len(points):
            yield heading, str(len(points))
    if settings.get("scan") == "simulated":
        yield "Scan", "Simulated, in a CT courtesy of the U.S. National Library of Medicine"
    if number := settings.get("series_number"):
        yield "Series", str(number)
