"""The flow job as tasks, the same for the panel and the console."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from VesselSegLogic.core.errors import InputError
from VesselSegLogic.core.phase_contrast import PhaseContrast
from VesselSegLogic.core.segmentation import Segmentation
from VesselSegLogic.flow.correction.correct import CorrectedScan
from VesselSegLogic.flow.options import FlowOptions
from VesselSegLogic.flow.quantification.result import FlowResult
from VesselSegLogic.jobs.flow import analyse_flow
from VesselSegLogic.scene.cine import Cine, add_cine, cine_of
from VesselSegLogic.scene.loaded_images import files_behind, frames_in, misplaced_matrix
from VesselSegLogic.scene.records import record_of, update_record
from VesselSegLogic.scene.regions import mark_edits
from VesselSegLogic.scene.volumes import Node
from VesselSegLogic.worker import flow_steps
from VesselSegLogic.worker.flow_steps import Prepared, ScanSource
from VesselSegLogic.worker.messages import Call

from .. import kept
from ..worker.runner import Runner, Task
from .dicom_plugin import file_of_instance
from .flow_views import ShownScan, color_velocity

_SCANS_KEPT = 4


@dataclass(frozen=True)
class Unopened:
    """A scan that is not yet a Cine.

    Attributes:
        name: What its nodes will be called.
        node: The loaded phase image that it comes from, if any.
    """

    source: ScanSource
    name: str
    node: Node | None = None


def from_files(paths: list[Path], *, name: str | None = None, **options: Any) -> Unopened:
    """A scan on disk. The options are `ScanSource`'s."""
    if not paths:
        raise InputError(_("No file is given. Name the scan's files or its folder."))
    files = tuple(path.absolute() for path in paths)
    name = name or " ".join(filter(None, [files[0].name.split(".")[0], options.get("series")]))
    return Unopened(ScanSource(files, **options), name)


def from_nodes(phase: Node, magnitude: Node | None, **options: Any) -> Unopened:
    """A scan that Slicer has loaded in its own way. The options are `ScanSource`'s."""
    files = files_behind(phase, file_of_instance)
    more_files = files_behind(magnitude, file_of_instance) if files else ()
    source = ScanSource(
        files + more_files,
        phase=None if files else frames_in(phase),
        magnitude=frames_in(magnitude) if magnitude and not more_files else None,
        **options,
    )
    return Unopened(source, f"{phase.GetName()} flow", phase)


def scan_for(
    phase: Node, magnitude: Node | None, *, venc_cm_s: float | None, **options: Any
) -> Cine | Unopened:
    """Any phase node as a scan. An opened one is copied, not changed, if the arguments differ from it."""
    cine = cine_of(phase)
    if cine is None:
        return from_nodes(phase, magnitude, venc_cm_s=venc_cm_s, **options)
    scan, other_magnitude = cine.stored_scan(), magnitude not in (None, cine.magnitude)
    if venc_cm_s in (None, scan.venc_cm_s) and not other_magnitude:
        return cine
    source = ScanSource(
        phase=scan, magnitude=frames_in(magnitude) if other_magnitude else None, venc_cm_s=venc_cm_s
    )
    return Unopened(source, cine.name, cine.velocity)


def acquisitions_task(files: list[Path]) -> Task:
    """Lists the acquisitions in files and folders."""
    call = Call.of(flow_steps.acquisitions_in, tuple(files))
    return Task(_("Looking for phase-contrast scans"), call, dict)


def prepare_task(scan: Cine | Unopened) -> Task:
    """Opens a scan unless it is open, and makes it ready to measure. Ends with its Cine."""
    return _task(_("Reading the scan"), Call.of(flow_steps.prepare, _source(scan)), scan)


def find_arteries_task(scan: Cine | Unopened, options: FlowOptions) -> Task:
    """Prepares a scan and gives it new ROIs, leaving any that it had in the scene. Ends with its Cine."""
    return _task(_("Finding the arteries"), Call.of(flow_steps.find_arteries, _source(scan), options), scan)


def carry_task(first: FlowResult, second: Cine) -> Task:
    """As `find_arteries_task`, with the ROIs of another scan of the same slice."""
    return _task(_("Carrying the ROIs over"), Call.of(flow_steps.carry_rois, _source(second), first), second)


def flow_options(parameters: Any) -> FlowOptions:
    """The panel's model and device."""
    return FlowOptions(model=parameters.flowModel or None, device=parameters.flowDevice)


def prepared_scan(cine: Cine) -> CorrectedScan | None:
    """The scan if it is ready to measure, so that measuring will not hold up the event loop."""
    version, scan = kept.scans.get(cine.sequence, (None, None))
    return scan if version == cine.version else None


def measured_when_ready(
    scan: ShownScan, last: ShownScan | None, runner: Runner, when_ready: Callable[[], None]
) -> ShownScan:
    """The scan with its result, or `last` if nothing has changed. The worker prepares it first."""
    cine, corrected = scan.cine, prepared_scan(scan.cine)
    if corrected is None:
        if not runner.is_running(stream := (cine.sequence.GetID(), cine.version)):
            runner.submit(replace(prepare_task(cine), stream=stream).then(lambda _cine: when_ready()))
        return scan
    if not (cine.rois and (regions := cine.regions(cine.rois)).array.any()):
        return replace(scan, corrected=corrected)
    inputs = (cine, corrected, scan.options, record_of(cine.rois), regions.names, regions.array.tobytes())
    mark_edits(cine.rois)
    if last and last.inputs == inputs:
        return last
    return replace(scan, corrected=corrected, result=measure(cine, cine.rois, scan.options), inputs=inputs)


def measure(cine: Cine, rois: Node, options: FlowOptions) -> FlowResult:
    """The flow job in the regions of a segmentation or label map node, with the occlusions saved on it."""
    regions = cine.regions(rois)
    options = replace(options, occluded=[*options.occluded, *confirmed_occlusions(rois, regions)])
    result = analyse_flow(prepared_scan(cine) or cine.scan(), options, rois=regions)
    return replace(result, model=record_of(rois).get("model"))


def confirmed_occlusions(rois: Node, regions: Segmentation) -> list[str]:
    """The arteries that the user has called occluded, unless they have been drawn since."""
    return [name for name in record_of(rois).get("occluded", ()) if name not in regions.names.values()]


def _source(scan: Cine | Unopened) -> ScanSource | PhaseContrast | CorrectedScan:
    return (prepared_scan(scan) or scan.scan()) if isinstance(scan, Cine) else scan.source


def _task(title: str, call: Call, scan: Cine | Unopened) -> Task:
    if isinstance(scan, Cine):
        version, inputs = scan.version, (scan.sequence, scan.browser, scan.velocity)
        return Task(title, call, lambda prepared: _adopt(scan, version, prepared), inputs)
    return Task(title, call, lambda prepared: _add(scan, prepared), (scan.node,) if scan.node else ())


def _add(unopened: Unopened, prepared: Prepared) -> Cine:
    scan, node = prepared.corrected.scan, unopened.node
    misplaced = misplaced_matrix(node, scan) if node else None
    transform = node.GetParentTransformNode() if isinstance(node, slicer.vtkMRMLTransformableNode) else None
    cine = add_cine(slicer.mrmlScene, scan, unopened.name, transform=transform)
    source = unopened.source
    read_from = {
        "files": [*map(str, source.files)],
        "series": source.series,
        "phase_range": source.phase_range,
    }
    update_record(cine.sequence, {"read_from": read_from, "misplaced": misplaced})
    color_velocity(cine.velocity, scan.venc_cm_s)
    if transform:
        displayed = replace(prepared.corrected, scan=cine.scan())
        prepared = replace(prepared, corrected=displayed)
    return _adopt(cine, cine.version, prepared)


def _adopt(cine: Cine, version: object, prepared: Prepared) -> Cine:
    kept.scans.pop(cine.sequence, None)
    kept.scans[cine.sequence] = version, prepared.corrected
    for sequence in list(kept.scans)[:-_SCANS_KEPT]:
        del kept.scans[sequence]
    if prepared.rois:
        earlier = cine.rois
        update_record(cine.add_rois(prepared.rois), {"model": prepared.model})
        if earlier:
            earlier.SetDisplayVisibility(False)
    return cine
