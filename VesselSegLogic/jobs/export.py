"""Results for PACS and for other programs."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from ..core.errors import InputError
from ..core.progress import Progress, no_progress, progress_within
from ..core.segmentation import Segmentation
from ..core.volume import Volume
from ..cta.lumen.result import LumenResult
from ..cta.lumen.tables import lesion_rows, lumen_rows
from ..cta.reading.reading import Reading
from ..flow.quantification.reserve import Reserve, measure_reserve
from ..flow.quantification.result import FlowResult
from ..flow.quantification.tables import flow_table, reserve_table
from ..io.export.source import Made, read_source
from ..io.labels import segment_color
from ..io.output import staged_output
from ..io.result_folder import note_exports

FORMATS = ("dicom", "stl", "centrelines")


@dataclass(frozen=True, kw_only=True)
class Exportable:
    """A result as it stands now.

    Attributes:
        segmentation: With its findings.
        made: ``automatic`` only if nobody has seeded or edited it.
        source_files: The DICOM files of the scan; of several series, the first is referred to.
        measured: Of this very segmentation, or None.
        angiogram: The CTA without bone, or None.
        reading: Of a CTA, with the lumens that are `measured`. It gives the report its summary and findings.
        scan, tissues: With the `reading`, these give the key images. They are on the segmentation's grid.
        reserve: For the phase-contrast scan after a challenge, or None.
    """

    segmentation: Segmentation
    made: Made
    source_files: Sequence[str | PathLike[str]] = ()
    measured: LumenResult | FlowResult | None = None
    angiogram: Volume | None = None
    reading: Reading | None = None
    scan: Volume | None = None
    tissues: Volume | None = None
    reserve: Reserve | None = None


def export(
    result: Exportable,
    output: str | PathLike[str],
    *,
    formats: Collection[str] = FORMATS,
    progress: Progress = no_progress,
) -> list[str]:
    """Write a subfolder of `output` for each format that applies, and return their names."""
    if not formats or not set(formats) <= set(FORMATS):
        raise InputError(
            f"The formats {', '.join(formats)} are not all known. Choose from {', '.join(FORMATS)}."
        )
    formats = [name for name in FORMATS if name in formats]
    if not result.segmentation.array.any():
        raise InputError("The segmentation is empty, so there is nothing to export. Segment the scan first.")
    if taken := [name for name in formats if Path(output, name).exists()]:
        raise InputError(
            f"{Path(output, taken[0])} exists, and two exports must not be mixed. Choose another output."
        )
    writers = {"dicom": _write_dicom, "stl": _write_surfaces, "centrelines": _write_centrelines}
    # The libraries' warnings about a header quote the patient's name.
    with staged_output(output) as stage, warnings.catch_warnings(action="ignore"):
        for index, name in enumerate(formats):
            progress(index / len(formats), f"Writing {name}")
            (stage / name).mkdir()
            writers[name](result, stage / name)
        written = [name for name in formats if any((stage / name).iterdir())]
    note_exports(Path(output), written)
    return written


def export_pair(
    before: Exportable,
    after: Exportable,
    output: str | PathLike[str],
    *,
    check: bool,
    formats: Collection[str] = FORMATS,
    progress: Progress = no_progress,
) -> list[str]:
    """Export the scans of a reserve into the folders before and after. The second holds the reserve."""
    assert isinstance(before.measured, FlowResult) and isinstance(after.measured, FlowResult)
    after = replace(after, reserve=measure_reserve(before.measured, after.measured, check=check))
    return [
        f"{when}/{name}"
        for when, one, ends in (("before", before, (0, 0.5)), ("after", after, (0.5, 1)))
        for name in export(
            one, Path(output, when), formats=formats, progress=progress_within(progress, *ends)
        )
    ]


def _write_dicom(result: Exportable, folder: Path) -> None:
    from ..core.resample import resample_like
    from ..cta.reading.angiogram import angiogram_of
    from ..io.export.dicom_key_images import key_image_series
    from ..io.export.dicom_seg import make_seg
    from ..io.export.dicom_series import angiogram_images, projection_images
    from ..io.export.dicom_sr import make_sr
    from ..io.export.projection import angiogram_window
    from ..report.cta_summary import further_notes, lesion_details, lesion_heading, summary_text
    from ..report.key_images import key_images

    source, measured = read_source(result.source_files), result.measured
    seg, names = make_seg(result.segmentation, source, result.made)
    seg.save_as(folder / "segmentation.dcm")
    if measured:
        rows = flow_table(measured).rows if isinstance(measured, FlowResult) else lumen_rows(measured)
        findings = list(dict.fromkeys((*result.segmentation.findings, *measured.findings)))
        if reserve := result.reserve:
            changes = {row["vessel"]: row for row in reserve_table(reserve).rows}
            rows = [{**changes.get(row["vessel"], {}), **row} for row in rows]
            findings += [other for other in reserve.findings if not other.message.startswith("After: ")]
        lesions, summary = [], []
        if reading := result.reading:
            findings, summary = further_notes(findings), summary_text(reading, result.scan)
            lesions = [
                row | {"status": f"{lesion_heading(one)}.", "note": lesion_details(one)}
                for row, one in zip(lesion_rows(reading.lumen), reading.lumen.lesions, strict=True)
            ]
        report = make_sr(seg, names, source, rows=rows, findings=findings, lesions=lesions, summary=summary)
        report.save_as(folder / "measurements.dcm")
    if result.reading and result.scan:
        vessels = angiogram_of(result.scan, result.segmentation, result.tissues)
        pictures = key_images(result.scan, result.reading, vessels)
        (folder / "key-images").mkdir()
        for image in key_image_series([(one.caption, one.rgb) for one in pictures], source):
            image.save_as(folder / "key-images" / f"{image.InstanceNumber:04}.dcm")
    if angiogram := result.angiogram:
        window = angiogram_window(angiogram.array[resample_like(result.segmentation, angiogram).array != 0])
        for name, images in (("angiogram", angiogram_images), ("projections", projection_images)):
            (folder / name).mkdir()
            for image in images(angiogram, source, window):
                image.save_as(folder / name / f"{image.InstanceNumber:04}.dcm")


def _write_surfaces(result: Exportable, folder: Path) -> None:
    from ..io.export.surfaces import write_surfaces

    write_surfaces(result.segmentation, folder)


def _write_centrelines(result: Exportable, folder: Path) -> None:
    from ..io.export.markups import write_centreline
    from ..io.export.surfaces import file_stems

    arteries = result.measured.arteries if isinstance(result.measured, LumenResult) else ()
    stems = file_stems(artery.vessel for artery in arteries)
    for number, artery in enumerate(arteries, start=1):
        if artery.profile:
            path = folder / f"{stems[artery.vessel]}.mrk.json"
            write_centreline(artery.profile.points_ras, segment_color(number, artery.vessel), path)
