"""Export from a job's output folder. An edited segmentation is measured anew, so no stale number leaves."""

import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.findings import Finding
from ..core.progress import Progress, no_progress, progress_within
from ..core.resample import resample_like
from ..core.segmentation import Segmentation
from ..cta.lumen.result import LumenResult
from ..cta.reading.reading import READING_FILE, Reading, read_reading
from ..flow.quantification.measure import measure_flow
from ..io.angiogram import read_angiogram
from ..io.archives import all_unpacked, unpacked
from ..io.export.source import Made
from ..io.hounsfield import AIR_HU as LOWEST_HU
from ..io.output import (
    ANGIOGRAM_FILE,
    RESULT_FILE,
    RESULT_FORMAT_VERSION,
    SEGMENTATION_FILE,
    segmentation_sha256,
)
from ..io.pcmri.read import Paths, chosen_acquisition, path_list, read_phase_contrast
from ..io.result_folder import TISSUES_FILE
from ..io.segmentation import read_segmentation
from ..io.volume import read_volume
from .export import FORMATS, Exportable, export, export_pair

_OTHER_SCAN = (
    "The result was not made from this scan. Give the scan that it was, and its --series if it has several."
)


def run_export(
    scan: Paths,
    results: str | PathLike[str],
    output: str | PathLike[str],
    *,
    series: str | Sequence[str] | None = None,
    formats: Collection[str] = FORMATS,
    made: Made | None = None,
    progress: Progress = no_progress,
) -> list[str]:
    """Export what the CTA, flow or reserve job wrote to `results`, as `export` does.

    Args:
        scan, series: What that job was given. For a reserve, one of each, or one for each of its scans.
        made: None is ``automatic`` for the network's untouched result, and otherwise ``semiautomatic``.
    """
    folder = Path(results)
    record = _read_record(folder)
    if Path(output, RESULT_FILE).exists():
        raise InputError(
            f"{output} holds a result, whose next run the export would outlive. Choose another output."
        )
    progress(0.0, "Measuring")
    paths, writing = path_list(scan), progress_within(progress, 0.4, 1)
    chosen: list[str | None] = [series] if isinstance(series, str) else list(series or ()) or [None]
    with ExitStack() as files:
        if record["job"] != "reserve":
            result = _result(paths, chosen[-1], folder, made, files)
            return export(result, output, formats=formats, progress=writing)
        if max(len(paths), len(chosen)) != 2:
            raise InputError(
                "A reserve has two scans. Give BEFORE and AFTER, or one folder and --series twice."
            )
        before, after = (
            _result([paths[end]], chosen[end], folder / when, made, files)
            for end, when in ((0, "before"), (-1, "after"))
        )
        check = bool(record["settings"].get("check", True))
        return export_pair(before, after, output, check=check, formats=formats, progress=writing)


def _result(
    paths: list[Path], series: str | None, folder: Path, made: Made | None, files: ExitStack
) -> Exportable:
    """That of one scan. What is unpacked for it lasts as long as `files`."""
    record = _read_record(folder)
    segmentation = read_segmentation(folder / SEGMENTATION_FILE)
    is_untouched = segmentation_sha256(folder) == record.get("segmentation_sha256")
    settings = record["settings"]
    if is_untouched:
        segmentation = replace(segmentation, findings=record["findings"])
    is_guided = settings.get("seeds") or settings.get("exclusions") or settings.get("arteries") == "given"
    reading = read_reading(folder / READING_FILE)
    is_guided = is_guided or (reading and reading.corrections)
    made = made or ("automatic" if is_untouched and record["model"] and not is_guided else "semiautomatic")
    if record["job"] == "flow":
        return _flow_result(files.enter_context(all_unpacked(paths)), series, segmentation, record, made)
    path = files.enter_context(unpacked(paths[0]))
    result = _cta_result(path, series or settings.get("series_number"), segmentation, folder, made)
    return _with_reading(result, reading, is_current=is_untouched)


def _read_record(folder: Path) -> dict[str, Any]:
    try:
        record = json.loads((folder / RESULT_FILE).read_bytes())
        if record["format_version"] <= RESULT_FORMAT_VERSION and record["job"] in ("cta", "flow", "reserve"):
            return record | {
                "settings": dict(record["settings"]),
                "findings": tuple(Finding(**finding) for finding in record["findings"]),
                "model": record["model"],
                **(_flow_options(record["settings"], record["scan"]) if record["job"] == "flow" else {}),
            }
    except (OSError, ValueError, KeyError, TypeError, OverflowError):
        pass
    raise InputError(
        f"{folder} is not a result that this version can export. "
        "Give the output folder of `vesselseg cta`, `flow` or `reserve`, or a case's folder of a batch."
    )


def _flow_options(settings: Mapping[str, Any], facts: Mapping[str, Any]) -> dict[str, Any]:
    """How the scan was read and measured. Raises where the record is damaged."""
    venc, mass = (
        None if settings[key] is None else float(settings[key]) for key in ("venc_cm_s", "brain_mass_g")
    )
    ends = (
        None
        if settings["phase_range"] is None
        else tuple(np.array(settings["phase_range"], float).reshape(2))
    )
    switches = {name: bool(settings[name]) for name in ("unwrap", "remove_background")}
    switches["correct_partial_volume"] = bool(settings.get("correct_partial_volume"))  # 0.3.0 had none.
    return {
        "digest": facts["digest"],
        "reading": {"venc_cm_s": venc, "phase_range": ends},
        "measuring": {
            "sign": facts["sign"],
            "occluded": list(settings["occluded"]),
            "brain_mass_g": mass,
            **switches,
        },
    }


def _cta_result(
    path: Path, series: str | None, segmentation: Segmentation, folder: Path, made: Made
) -> Exportable:
    from ..cta.segmentation.outline import AIR_HU, REMOVED_HU

    found, stored = read_angiogram(path, series=series), read_volume(folder / ANGIOGRAM_FILE)
    volume, angiogram = found.volume, stored.with_array(np.maximum(stored.array, np.int16(LOWEST_HU)))
    # DICOM objects must never be filed under another patient, so the voxels themselves are compared.
    scan = resample_like(volume, angiogram, nearest=True).array
    if (
        np.mean((angiogram.array[::4] != scan[::4]) & ~np.isin(angiogram.array[::4], (REMOVED_HU, AIR_HU)))
        > 0.01
    ):
        raise InputError(_OTHER_SCAN)
    arteries, tissues = resample_like(segmentation, volume), folder / TISSUES_FILE
    bone_free = resample_like(angiogram, volume, nearest=True).array
    return Exportable(
        segmentation=arteries,
        made=made,
        source_files=[file.path for file in found.choice.stack.files] if found.choice else (),
        scan=volume,
        tissues=resample_like(read_segmentation(tissues), volume) if tissues.is_file() else None,
        angiogram=volume.with_array(np.where(arteries.array, volume.array, bone_free)),
    )


def _with_reading(result: Exportable, stored: Reading | None, *, is_current: bool) -> Exportable:
    """With the figures as the reader has left them."""
    reading = stored
    if not (reading and is_current):
        from ..cta.reading.measuring import measure_again

        assert result.scan
        lumen = measure_again(result.scan, result.segmentation, stored.lumen if stored else LumenResult(()))
        reading = stored or Reading(lumen)
        if not is_current:
            vessels = [artery.vessel for artery in reading.lumen.arteries]
            reading = reading.corrected(vessels, "Edited the outlines by hand.")
        reading = reading.remeasured(lumen)
    return replace(result, reading=reading, measured=reading.lumen)


def _flow_result(
    paths: list[Path], series: str | None, rois: Segmentation, record: Mapping[str, Any], made: Made
) -> Exportable:
    scan = read_phase_contrast(paths, series=series, **record["reading"])
    if scan.digest != record["digest"]:
        raise InputError(_OTHER_SCAN)
    measured = measure_flow(scan, rois, **record["measuring"])
    phase = chosen_acquisition(paths, series=series, phase_range=record["reading"]["phase_range"]).phase
    files = [image.path for image in phase]
    return Exportable(segmentation=measured.rois, made=made, source_files=files, measured=measured)
