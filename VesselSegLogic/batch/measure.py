"""One case, or one pair of cases, from its files to its folder. This runs in the child processes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ..core.arteries import UNNAMED
from ..core.findings import Finding
from ..core.process import importing_meanwhile
from ..core.resample import resample_like
from ..core.volume import Volume
from ..cta.lumen.tables import lumen_rows
from ..cta.noise import slice_axis
from ..cta.reading.reading import Reading, read_reading
from ..flow.quantification.belonging import PAIR_FINDING_CODES
from ..flow.quantification.tables import flow_table, reserve_table
from ..flow.quantification.totals import NECK_ARTERIES, TOTAL_ROW
from ..io.angiogram import choice_findings
from ..io.digests import content_digest
from ..io.output import SEGMENTATION_FILE, remove_stages, staged_output
from ..io.segmentation import read_segmentation
from ..jobs.cta import CtaResult, analyse_cta, with_findings, write_cta
from ..jobs.flow import FlowRequest, write_flow
from ..jobs.flow_scans import run_reserve
from .case import BatchCase, BatchSettings
from .corrections import occluded_in
from .freshness import case_fingerprint, pair_fingerprint
from .scans import current_correction, image_digest, on_disk, read_cta, scan_digest_of, venc_of
from .store import Outcome, Store, retire, write_outcome

ACCEPTED, CORRECTED = "accepted", "corrected"
_FLOW_MEASURES = ("flow_ml_min", "area_mm2", "peak_velocity_cm_s", "pulsatility_index")
_LUMEN_MEASURES = (
    *("status", "grade", "stenosis_percent", "stenosis_low_percent", "stenosis_high_percent"),
    *("min_diameter_mm", "reference_diameter_mm", "length_mm"),
)
_CTA_MODULES = ("cta.segmentation.pipeline", "cta.lumen.measure")
_OUTDATED = Finding(
    "correction_outdated",
    "The scan has changed since it was corrected, so the correction was not used. "
    "It is still in the folder corrections. Review the case again.",
)

Values = dict[str, object]
Writer = Callable[[Path], tuple[Values, tuple[Finding, ...]]]
"""Writes a result into a staging folder, and gives its cells and its findings."""


def measure_case(
    case: BatchCase,
    settings: BatchSettings,
    store: Store,
    corrected: Path | None = None,
    reading: Reading | None = None,
) -> None:
    """Write the case's results and then its outcome, with its correction if it has one for this scan.

    A new correction, of the mask or of a CTA's `reading`, is kept once it has been measured. Until then the
    earlier results stand.
    """
    for _ in case_stages(case, settings, store, corrected, reading):
        pass


def case_stages(
    case: BatchCase,
    settings: BatchSettings,
    store: Store,
    corrected: Path | None = None,
    reading: Reading | None = None,
) -> Iterator[None]:
    """`measure_case`, which pauses after reading and again after computing."""
    folder, fingerprint = store.case_folder(case), case_fingerprint(case, settings, store)
    with on_disk(case) as own:
        with importing_meanwhile(*_CTA_MODULES if case.job == "cta" else ()):
            volume = read_cta(own) if case.job == "cta" else None
        scan_digest = image_digest([volume]) if volume else scan_digest_of(own)
        kept = store.correction(case, scan_digest)
        correction = corrected or (kept if kept.is_file() else None)
        edits = reading or read_reading(store.reading(case, scan_digest))
        yield
        write = (
            _analyse_cta(volume, own, settings, correction, edits)
            if volume
            else _analyse_flow(own, settings, correction)
        )
    del volume
    yield
    remove_stages(folder)
    with staged_output(folder, inputs=[*case.scan, *filter(None, [case.rois])]) as stage:
        values, findings = write(stage)
        files = tuple(path.name for path in stage.iterdir())
        segmentation_digest = content_digest([stage / SEGMENTATION_FILE])
        if corrected:
            store.keep_correction(case, scan_digest, corrected)
        if reading:
            store.keep_reading(case, scan_digest, reading)
        if corrected or reading:
            fingerprint = case_fingerprint(case, settings, store)
        retire(folder)
    is_outdated = not (correction or edits) and bool(store.corrections(case))
    outcome = Outcome(
        fingerprint=fingerprint,
        scan_digest=scan_digest,
        segmentation_digest=segmentation_digest,
        review=CORRECTED if correction or (edits and edits.is_corrected) else ACCEPTED if edits else "",
        values=values,
        findings=(*[_OUTDATED] * is_outdated, *findings),
        files=files,
    )
    write_outcome(folder, outcome)


def _request(case: BatchCase, settings: BatchSettings, correction: Path | None) -> FlowRequest:
    """As for `vesselseg flow`, listed ROIs are measured with the stored sign."""
    options = replace(
        settings.flow,
        sign=settings.flow.sign or (1 if case.rois else None),
        occluded=sorted({*settings.flow.occluded, *case.occluded, *occluded_in(correction)}),
    )
    return FlowRequest(
        **vars(options),
        paths=case.scan,
        series=case.series,
        venc_cm_s=venc_of(case, settings),
        rois=correction or case.rois,
        labels=settings.labels if case.rois and not correction else None,
    )


def _analyse_flow(case: BatchCase, settings: BatchSettings, correction: Path | None) -> Writer:
    request = _request(case, settings, correction)
    scan, result = request.measure()

    def write(stage: Path) -> tuple[Values, tuple[Finding, ...]]:
        write_flow(stage, scan, result, request.settings())
        rows = [row for row in flow_table(result).rows if row["vessel"] != TOTAL_ROW]
        method = next((row["method"] for row in rows if row["vessel"] in NECK_ARTERIES), None)
        totals = {"total_cbf_ml_min": result.total_cbf_ml_min, "flow_method": method} if method else {}
        return {"venc_cm_s": scan.venc_cm_s, **totals, **_by_vessel(rows, _FLOW_MEASURES)}, result.findings

    return write


def _analyse_cta(
    volume: Volume, case: BatchCase, settings: BatchSettings, correction: Path | None, edits: Reading | None
) -> Writer:
    arteries = None
    if regions := correction or case.rois:
        arteries = resample_like(
            read_segmentation(regions, labels=None if correction else settings.labels), volume
        )
    result = analyse_cta(volume, settings.cta, arteries=arteries)
    result = with_findings(result, choice_findings(case.series_number, case.passed_over))
    chosen = {"arteries": "given" if arteries else "automatic", "series_number": case.series_number or None}
    reading = edits.remeasured(result.lumen) if edits else Reading(result.lumen)
    return partial(
        _write_cta, replace(result, lumen=reading.lumen), reading, {**settings.cta.settings, **chosen}
    )


def _write_cta(
    result: CtaResult, reading: Reading, settings: Values, stage: Path
) -> tuple[Values, tuple[Finding, ...]]:
    write_cta(stage, result, settings, reading)
    volume = result.arteries
    values: Values = {
        "slice_step_mm": float(volume.spacing_mm[slice_axis(volume)]),
        "artery_volume_ml": np.count_nonzero(result.arteries.array) * volume.voxel_volume_mm3 / 1000,
    }
    rows = [row for row in lumen_rows(result.lumen) if row["vessel"] != UNNAMED.name]
    return values | _by_vessel(rows, _LUMEN_MEASURES), result.findings


def _by_vessel(rows: Iterable[Mapping[str, object]], measures: Iterable[str]) -> Values:
    return {f"{row['vessel']}_{measure}": row[measure] for row in rows for measure in measures}


def measure_pair(before: BatchCase, after: BatchCase, settings: BatchSettings, store: Store) -> None:
    """Write the reserve of two finished cases, and then its outcome."""
    folder, fingerprint = store.reserve_folder(after), pair_fingerprint(before, after, store)
    remove_stages(folder)
    with on_disk(before) as first, on_disk(after) as second:
        corrections = [current_correction(case, store) for case in (first, second)]
        earlier, later = (
            _request(case, settings, path if path.is_file() else None)
            for case, path in zip((first, second), corrections, strict=True)
        )
        reserve = run_reserve(earlier, later, folder)
    outcome = Outcome(
        fingerprint=fingerprint,
        values=_by_vessel(reserve_table(reserve).rows, ["reserve_percent"]),
        findings=tuple(finding for finding in reserve.findings if finding.code in PAIR_FINDING_CODES),
        files=tuple(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()),
    )
    write_outcome(folder, outcome)
