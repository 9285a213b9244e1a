"""Running a batch and reviewing its cases as tasks, the same for the panel and the console."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from VesselSegLogic.batch import steps
from VesselSegLogic.batch.cohort import CaseRecord, Cohort
from VesselSegLogic.core.errors import InputError
from VesselSegLogic.core.findings import Finding
from VesselSegLogic.core.phase_contrast import PhaseContrast
from VesselSegLogic.core.resample import resample_like
from VesselSegLogic.core.segmentation import Segmentation
from VesselSegLogic.core.volume import Volume
from VesselSegLogic.cta.reading.reading import Reading
from VesselSegLogic.cta.reading.reformat import CTA_WINDOW_HU
from VesselSegLogic.flow.options import DEFAULT_OPTIONS
from VesselSegLogic.scene.cine import add_cine, cine_of
from VesselSegLogic.scene.markups import remove
from VesselSegLogic.scene.records import linked, record_of, update_record, with_all_linked
from VesselSegLogic.scene.regions import edited_regions
from VesselSegLogic.scene.segmentations import fingerprint, segmentation_from_node
from VesselSegLogic.scene.tables import update_table
from VesselSegLogic.scene.volumes import Node, add_node, adopt_volume
from VesselSegLogic.worker.messages import Call

from ..cta.cta_tasks import ARTERIES, add_arteries, add_images, current_reading
from ..flow.flow_tasks import confirmed_occlusions
from ..flow.flow_views import color_velocity
from ..widgets import views
from ..worker.runner import Task

_CASE_CLASSES = ("vtkMRMLSegmentationNode", "vtkMRMLSequenceNode")


def batch_task(source: Path, output: Path, **options: Any) -> Task:
    """Ends with the Cohort. The options are `run_batch`'s."""
    call = Call.of(steps.run, source.absolute(), output.absolute(), options)
    return Task(_("Looking for cases"), call, lambda cohort: cohort)


def cohort_table(cohort: Cohort) -> Node:
    """A new table node with cohort.csv."""
    table = add_node(slicer.mrmlScene, "vtkMRMLTableNode", "Cohort")
    update_table(table, cohort.columns, cohort.rows)
    return table


def open_case_task(output: Path, record: CaseRecord) -> Task:
    """Adds a case's scan and segmentation. Ends with its node: the arteries, or the Cine's sequence."""
    case = record.case

    def add(read: tuple[Volume | PhaseContrast, Segmentation, steps.StoredCta | None]) -> Node:
        scan, segmentation, stored = read
        if isinstance(scan, PhaseContrast):
            cine = add_cine(slicer.mrmlScene, scan, case)
            color_velocity(cine.velocity, scan.venc_cm_s)
            update_record(
                cine.add_rois(resample_like(segmentation, scan.grid)), {"occluded": record.occluded}
            )
            node = cine.sequence
            update_record(node, {"batch_venc_cm_s": scan.venc_cm_s})
        else:
            node = _add_cta(case, scan, segmentation, stored)
        update_record(node, {"case": case, "cohort": str(output), "fingerprint": fingerprint(_regions(node))})
        return node

    return Task(_("Opening {case}").format(case=case), Call.of(steps.open_case, output, case), add)


def _add_cta(case: str, scan: Volume, labels: Segmentation, stored: steps.StoredCta | None) -> Node:
    volume = add_node(slicer.mrmlScene, "vtkMRMLScalarVolumeNode", case)
    volume.CreateDefaultDisplayNodes()
    views.set_window(volume, *CTA_WINDOW_HU)
    adopt_volume(volume, scan)
    if stored is None:
        return add_arteries(volume, labels, made="SEMIAUTOMATIC")
    record, is_given = stored.record, stored.record["settings"].get("arteries") == "given"
    findings = [Finding(**one) for one in record["findings"] if not one["code"].startswith("lumen_")]
    labels = replace(labels, findings=tuple(findings))
    arteries = add_arteries(volume, labels, stored.reading, made="SEMIAUTOMATIC" if is_given else "AUTOMATIC")
    update_record(arteries, {"model": record["model"], "settings": record["settings"]})
    update_record(arteries, {"accepted": _edits_text(stored.reading)})
    add_images(arteries, stored.angiogram, stored.tissues)
    return arteries


def _edits_text(reading: Reading) -> str:
    return repr(reading.edits)


def accept_task(node: Node, shown: Node | None = None) -> Task:
    """Accepts an open case as it is now, or as its scan's result that is `shown`. Ends with the Cohort."""
    record, cine, regions = record_of(node), cine_of(node), _regions(node)
    if not cine and shown and linked(shown, ARTERIES) is linked(node, ARTERIES):
        regions = shown
    if cine and (cine.options != DEFAULT_OPTIONS or cine.venc_cm_s != record["batch_venc_cm_s"]):
        raise InputError(
            _(
                "A batch takes corrected ROIs, but not another VENC, sign, correction or brain mass. "
                "Set these back, or give the VENC in a list of cases."
            )
        )
    accepted = fingerprint(regions)
    segmentation = cine.regions(regions) if cine else segmentation_from_node(regions)

    reading = None if cine or not linked(regions, "lumen") else current_reading(regions)

    def note(cohort: Cohort) -> Cohort:
        update_record(node if cine else regions, {"fingerprint": accepted})
        if reading:
            update_record(regions, {"accepted": _edits_text(reading)})
        return cohort

    occluded = confirmed_occlusions(regions, segmentation) if cine else None
    output = Path(record["cohort"])
    call = Call.of(steps.accept, output, record["case"], segmentation, occluded=occluded, reading=reading)
    return Task(_("Accepting {case}").format(case=record["case"]), call, note)


def close_case(node: Node) -> None:
    """Take a case out of the scene. One with edits that were not accepted is only hidden."""
    results, cine = _results(node), cine_of(node)
    if edited_result(node):
        for regions in results:
            regions.SetDisplayVisibility(False)
        return
    for part in cine.nodes if cine else [part for one in results for part in with_all_linked(one)]:
        remove(part)


def case_being_edited(output: Path, case: str) -> Node | None:
    """The node of a case that is in the scene, with edits that were not accepted."""
    nodes = (node for kind in _CASE_CLASSES for node in slicer.util.getNodesByClass(kind))
    own = (node for node in nodes if {"case": case, "cohort": str(output)}.items() <= record_of(node).items())
    return next(filter(edited_result, own), None)


def edited_result(node: Node) -> Node | None:
    """A case's newest segmentation with edits that were not accepted."""

    def is_edited(one: Node) -> bool:
        if not cine_of(node):
            return _has_open_edits(one)
        return bool(one.IsA("vtkMRMLSegmentationNode") and edited_regions(one, since=node))

    return next(filter(is_edited, reversed(_results(node))), None)


def _results(node: Node) -> list[Node]:
    if cine := cine_of(node):
        return [cine.rois] if cine.rois else []
    scan, segmentations = linked(node, ARTERIES), slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    return [one for one in segmentations if one is node or (scan and linked(one, ARTERIES) is scan)]


def _has_open_edits(arteries: Node) -> bool:
    reading = current_reading(arteries)
    is_accepted = not reading.edits or _edits_text(reading) == record_of(arteries).get("accepted")
    return bool(edited_regions(arteries)) or not is_accepted


def _regions(node: Node) -> Node:
    cine = cine_of(node)
    regions = cine.rois if cine else node
    if not isinstance(regions, slicer.vtkMRMLSegmentationNode):
        raise InputError(_("The case has no ROIs any more. Open it again."))
    return regions
