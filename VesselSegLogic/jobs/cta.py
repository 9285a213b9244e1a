"""The CTA job: named arteries, their lumens, and the angiogram without bone."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from ..core.findings import Finding
from ..core.process import importing_meanwhile
from ..core.progress import Progress, no_progress, progress_within
from ..core.segmentation import Segmentation
from ..core.volume import Volume
from ..cta.lumen.result import LumenResult
from ..cta.options import DEFAULT_OPTIONS, CtaOptions
from ..cta.reading.angiogram import angiogram_of
from ..cta.reading.reading import READING_FILE, Reading, check_unread, write_reading
from ..io.angiogram import read_angiogram
from ..io.output import ANGIOGRAM_FILE, SEGMENTATION_FILE, staged_output, write_result
from ..io.result_folder import TISSUES_FILE
from ..io.segmentation import write_segmentation
from ..io.volume import write_volume
from ..report.cta import write_cta_report


@dataclass(frozen=True)
class CtaResult:
    """What the CTA job makes of a scan.

    Attributes:
        arteries: The named arteries, with the quality findings.
        angiogram: The scan without bone.
        lumen: Diameters and stenosis of the named arteries.
        model: The model's `identity`, with the checksum of the network that read the lumens.
        scan: What all this was found in.
        tissues: Veins, bone and calcified plaque; None in a result that was stored without them.
    """

    arteries: Segmentation
    angiogram: Volume
    lumen: LumenResult
    model: dict[str, str]
    scan: Volume
    tissues: Segmentation | None = None

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The remarks on the scan, the arteries and the lumens."""
        return (*self.arteries.findings, *self.lumen.findings)


def analyse_cta(
    volume: Volume,
    options: CtaOptions = DEFAULT_OPTIONS,
    *,
    arteries: Segmentation | None = None,
    progress: Progress = no_progress,
) -> CtaResult:
    """Run the job on a scan in memory.

    `arteries`, on the scan's grid, are a user's corrections. They stand in for the network's.
    """
    from ..cta.lumen.measure import measure_lumen
    from ..cta.segmentation.pipeline import separate

    found = separate(volume, options, corrected=arteries, progress=progress_within(progress, 0, 0.8))
    arteries, angiogram, tissues, model = found.arteries, found.angiogram, found.tissues, found.model.identity
    clot = found.clot
    del found  # Its logits take as much memory as the scan.
    lumen = measure_lumen(volume, arteries, clot, progress=progress_within(progress, 0.8, 1))
    model |= {"lumen_sha256": lumen.model["sha256"]}
    return CtaResult(arteries, angiogram, lumen, model, volume, tissues)


def with_findings(result: CtaResult, findings: tuple[Finding, ...]) -> CtaResult:
    """The result with further remarks on its scan."""
    return replace(result, arteries=replace(result.arteries, findings=(*findings, *result.arteries.findings)))


def run_cta(
    scan: str | PathLike[str],
    output: str | PathLike[str],
    options: CtaOptions = DEFAULT_OPTIONS,
    *,
    series: str | None = None,
    progress: Progress = no_progress,
) -> CtaResult:
    """Run the job on a file or a DICOM folder, and write its files to the folder `output`."""
    check_unread(Path(output))
    with staged_output(output, inputs=[scan], job="cta") as stage:
        progress(0, "Reading the scan")
        with importing_meanwhile("cta.segmentation.pipeline", "cta.lumen.measure"):
            found = read_angiogram(scan, series=series)
        result = analyse_cta(found.volume, options, progress=progress_within(progress, 0.1, 0.85))
        result = with_findings(result, found.findings)
        progress(0.85, "Writing the results")
        write_cta(stage, result, {**options.settings, "series_number": found.series_number})
    return result


def write_cta(
    folder: Path, result: CtaResult, settings: Mapping[str, object], reading: Reading | None = None
) -> None:
    """Write the files of one result into a staging folder. A reader's `reading` must be of its lumens."""
    from .lumen import write_lumen

    folder.mkdir(exist_ok=True)
    arteries, model, reading = result.arteries, result.model, reading or Reading(result.lumen)
    with ThreadPoolExecutor(1) as pool:
        images = [
            pool.submit(write_segmentation, arteries, folder / SEGMENTATION_FILE),
            pool.submit(write_volume, result.angiogram, folder / ANGIOGRAM_FILE),
        ]
        if result.tissues:
            images.append(pool.submit(write_segmentation, result.tissues, folder / TISSUES_FILE))
        write_lumen(result.lumen, folder)
        write_reading(reading, folder / READING_FILE)
        vessels = angiogram_of(result.scan, arteries, result.tissues)
        write_cta_report(
            folder, result.scan, vessels, reading, findings=arteries.findings, model=model, settings=settings
        )
        for image in images:
            image.result()
    write_result(folder, "cta", settings=settings, findings=result.findings, model=model)
