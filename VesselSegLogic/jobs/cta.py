"""The CTA job: named arteries, their lumens, and the angiogram without bone."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from ..cta.lumen.result import LumenResult
from ..findings import Finding
from ..io.ct import read_ct
from ..io.output import ANGIOGRAM_FILE, SEGMENTATION_FILE, staged_output, write_result
from ..io.segmentation import write_segmentation
from ..io.volume import write_volume
from ..process import importing_meanwhile
from ..progress import Progress, no_progress, progress_within
from ..report.cta import write_cta_report
from ..segmentation import Segmentation
from ..volume import Point, Volume


@dataclass(frozen=True)
class CtaResult:
    """What the CTA job makes of a scan.

    Attributes:
        arteries: The named arteries, with the quality findings.
        angiogram: The scan without bone.
        lumen: Diameters and stenosis of the named arteries.
        model: The network's ``name`` and ``sha256``.
    """

    arteries: Segmentation
    angiogram: Volume
    lumen: LumenResult
    model: dict[str, str]

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The remarks on the scan, the arteries and the lumens."""
        return (*self.arteries.findings, *self.lumen.findings)


def analyse_cta(
    volume: Volume,
    *,
    arteries: Segmentation | None = None,
    seeds: Sequence[Point] = (),
    exclusions: Sequence[Point] = (),
    keep_plaque: bool = False,
    model: str | Path | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> CtaResult:
    """Run the job on a scan in memory, with the options of `cta.segment.separate`.

    `arteries`, on the scan's grid, are a user's corrections. They stand in for the network's.
    """
    from ..cta.bone import remove_bone
    from ..cta.lumen.measure import measure_lumen
    from ..cta.segment import separate

    found = separate(
        volume,
        seeds=seeds,
        exclusions=exclusions,
        keep_plaque=keep_plaque,
        model=model,
        device=device,
        progress=progress_within(progress, 0, 0.8),
    )
    bone = found.bone if arteries is None else found.bone & (arteries.array == 0)
    arteries = arteries or found.arteries
    lumen = measure_lumen(volume, arteries, progress=progress_within(progress, 0.8, 1))
    identity = {"name": found.model.name, "sha256": found.model.sha256}
    return CtaResult(arteries, remove_bone(volume, bone), lumen, identity)


def run_cta(
    scan: str | PathLike[str],
    output: str | PathLike[str],
    *,
    series: str | None = None,
    seeds: Sequence[Point] = (),
    exclusions: Sequence[Point] = (),
    keep_plaque: bool = False,
    model: str | Path | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> CtaResult:
    """Run the job on a file or a DICOM folder, and write its files to the folder `output`."""
    with staged_output(output, inputs=[scan]) as stage:
        progress(0, "Reading the scan")
        with importing_meanwhile("cta.segment", "cta.lumen.measure"):
            volume = read_ct(scan, series=series)
        result = analyse_cta(
            volume,
            seeds=seeds,
            exclusions=exclusions,
            keep_plaque=keep_plaque,
            model=model,
            device=device,
            progress=progress_within(progress, 0.1, 0.85),
        )
        progress(0.85, "Writing the results")
        settings = {"seeds": seeds, "exclusions": exclusions, "keep_plaque": keep_plaque, "device": device}
        write_cta(stage, result, settings)
    return result


def write_cta(folder: Path, result: CtaResult, settings: Mapping[str, object]) -> None:
    """Write the files of one result into a staging folder."""
    from .lumen import write_lumen

    folder.mkdir(exist_ok=True)
    arteries, model = result.arteries, result.model
    with ThreadPoolExecutor(1) as pool:
        images = (
            pool.submit(write_segmentation, arteries, folder / SEGMENTATION_FILE),
            pool.submit(write_volume, result.angiogram, folder / ANGIOGRAM_FILE),
        )
        write_lumen(result.lumen, folder)
        write_cta_report(
            folder,
            result.angiogram,
            arteries,
            lumen=result.lumen,
            findings=result.findings,
            model=model,
            settings=settings,
        )
        for image in images:
            image.result()
    write_result(folder, "cta", settings=settings, findings=result.findings, model=model)
