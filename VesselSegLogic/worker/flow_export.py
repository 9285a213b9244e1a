"""The worker's part of the Flow tab's export. Slicer's process imports this, so the writers load on use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..core.errors import InputError
from ..core.phase_contrast import PhaseContrast
from ..core.progress import Progress, no_progress
from ..flow.quantification.result import FlowResult
from ..io.export.source import Made
from ..io.output import staged_output
from ..io.pcmri.read import chosen_acquisition, read_phase_contrast
from ..jobs.flow import FlowRequest, write_flow
from .export_steps import CASE, MOVED, REPORT, add_case, unused

if TYPE_CHECKING:
    from ..jobs.export import Exportable


@dataclass(frozen=True)
class ExportedScan:
    """A scan with its result, and where it was read from, as for `read_phase_contrast`."""

    scan: PhaseContrast
    result: FlowResult
    made: Made
    files: Sequence[str] = ()
    series: str | None = None
    phase_range: tuple[float, float] | None = None


def export_flow(
    one: ExportedScan, formats: tuple[str, ...], output: Path, *, progress: Progress = no_progress
) -> None:
    """Write the flow job's files for REPORT, a labelled case for CASE, and otherwise `export`'s formats."""
    from ..jobs.export import export

    if CASE in formats:
        add_case(output, one.scan, one.result.rois)
    elif REPORT in formats:
        with staged_output(unused(output)) as stage:
            write_flow(stage, one.scan, one.result, _settings(one))
    else:
        export(_exportable(one, formats), output, formats=formats, progress=progress)


def export_reserve(
    before: ExportedScan,
    after: ExportedScan,
    formats: tuple[str, ...],
    output: Path,
    *,
    check: bool,
    progress: Progress = no_progress,
) -> None:
    """As `export_flow`, with the reserve job's files, and other formats in the folders before and after."""
    from ..jobs.export import export_pair
    from ..jobs.flow_scans import MeasuredScan, write_reserve

    if CASE in formats:
        export_flow(before, formats, output)
    elif REPORT in formats:
        with staged_output(unused(output)) as stage:
            first, second = (MeasuredScan(one.scan, one.result, _settings(one)) for one in (before, after))
            write_reserve(stage, first, second, check=check)
    else:
        earlier, later = (_exportable(one, formats) for one in (before, after))
        export_pair(earlier, later, output, check=check, formats=formats, progress=progress)


def _settings(one: ExportedScan) -> dict[str, object]:
    """Those that would make the command give the same."""
    request = FlowRequest(
        **vars(replace(one.result.options, sign=one.result.sign)),
        paths=one.files,
        venc_cm_s=one.scan.venc_cm_s,
        phase_range=one.phase_range,
        rois=None if one.made == "automatic" else "given",
    )
    return request.settings()


def _exportable(one: ExportedScan, formats: tuple[str, ...]) -> "Exportable":
    from ..jobs.export import Exportable

    files = _phase_files(one) if "dicom" in formats and one.files else []
    return Exportable(segmentation=one.result.rois, made=one.made, source_files=files, measured=one.result)


def _phase_files(one: ExportedScan) -> list[Path]:
    scan, series, ends = one.scan, one.series, one.phase_range
    on_disk = read_phase_contrast(one.files, venc_cm_s=scan.venc_cm_s, series=series, phase_range=ends)
    there, here = (either.ijk_to_ras[:, [0, 1, 3]] for either in (on_disk, scan))
    is_same = on_disk.velocity_cm_s.shape == scan.velocity_cm_s.shape and np.allclose(there, here, atol=1e-3)
    if not (is_same and np.allclose(on_disk.velocity_cm_s, scan.velocity_cm_s, atol=0.01)):
        raise InputError(MOVED)
    return [image.path for image in chosen_acquisition(one.files, series=series, phase_range=ends).phase]
