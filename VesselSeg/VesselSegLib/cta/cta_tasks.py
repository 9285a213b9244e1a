"""The CTA job as a task, the same for the panel and the console."""

import uuid
from dataclasses import replace
from typing import Any, cast

import slicer
from slicer.i18n import tr as _

from VesselSegLogic.core.segmentation import Segmentation
from VesselSegLogic.core.volume import Volume
from VesselSegLogic.cta.lumen.result import LumenResult
from VesselSegLogic.cta.options import CtaOptions
from VesselSegLogic.cta.reading.reading import Reading
from VesselSegLogic.cta.reading.reformat import CTA_WINDOW_HU
from VesselSegLogic.scene.corrections import keep_as_edited, set_measured
from VesselSegLogic.scene.cropping import Packed
from VesselSegLogic.scene.lumen import add_reading, reading_in
from VesselSegLogic.scene.markups import points_of, remove
from VesselSegLogic.scene.records import (
    link,
    linked,
    newest_linked_to,
    record_of,
    update_record,
    with_all_linked,
)
from VesselSegLogic.scene.regions import edited_regions
from VesselSegLogic.scene.segmentations import add_segmentation, fingerprint, segmentation_for_worker
from VesselSegLogic.scene.volumes import Node, add_node, adopt_volume, volume_for_worker, volume_version
from VesselSegLogic.scene.warp import Warp
from VesselSegLogic.worker import cta_steps
from VesselSegLogic.worker.messages import Call

from .. import kept
from ..widgets import views
from ..worker.runner import Task

# The roles in which a node refers to its scan.
ARTERIES, SEEDS, EXCLUSIONS = "arteriesOf", "seedsOf", "exclusionsOf"


def displayed_ct(node: Node) -> tuple[Volume, str]:
    """A scan or a label map as the worker gets it, and a key that stands for it.

    The last of each kind is kept, and so sent only once. Under a transform that warps, it is a Volume only
    once it has arrived.
    """
    kind, version = node.GetClassName(), volume_version(node)
    if kind not in kept.ct or kept.ct[kind][0] != version:
        scan, key = volume_for_worker(node), uuid.uuid4().hex
        kept.ct[kind] = version, replace(scan, key=key) if isinstance(scan, Warp) else scan, key
    return cast(Volume, kept.ct[kind][1]), kept.ct[kind][2]


def tissues_of(arteries: Node | None) -> Volume | None:
    """The veins, bone and calcium that were found with some arteries."""
    tissues = arteries and linked(arteries, "tissues")
    return displayed_ct(tissues)[0] if tissues else None


def placed_points(scan: Node, role: str) -> list[tuple[float, float, float]]:
    """The seeds or exclusion points that were placed for a scan in the panel."""
    return points_of(newest_linked_to(scan, role))


def cta_options(parameters: Any) -> CtaOptions:
    """What the panel sets for every scan."""
    return CtaOptions(
        keep_plaque=parameters.keepPlaque, model=parameters.ctaModel or None, device=parameters.ctaDevice
    )


def segment_task(scan: Node, options: CtaOptions, earlier: Node | None = None) -> Task:
    """Adds a new result, and ends with its segmentation. It keeps the reader's edits of an `earlier` one."""
    volume = cast(Volume, volume_for_worker(scan))
    earlier = earlier if earlier and linked(earlier, ARTERIES) is scan else None
    names = edited_regions(earlier) if earlier else set()
    corrected = segmentation_for_worker(earlier) if names else None

    def add(found: cta_steps.Segmented) -> Node:
        arteries = add_arteries(
            scan,
            found.arteries,
            current_reading(earlier).remeasured(found.lumen),
            made="SEMIAUTOMATIC" if len(options.seeds) else "AUTOMATIC",
        )
        update_record(arteries, {"model": found.model, "settings": options.settings})
        add_images(arteries, found.angiogram, found.tissues)
        if names:
            keep_as_edited(arteries, record_of(earlier).get("fingerprint", {}), names)
        return arteries

    call = Call.of(cta_steps.segment, volume, options, corrected, names)
    return Task(_("Segmenting the arteries"), call, add, (scan,))


def add_arteries(
    scan: Node, segmentation: Segmentation | Packed, reading: Reading | None = None, *, made: str
) -> Node:
    """A new segmentation node that is a scan's latest result, with its reading if it has been measured."""
    arteries = add_segmentation(slicer.mrmlScene, segmentation, f"{scan.GetName()} arteries", made=made)
    link(arteries, ARTERIES, scan)
    tie_to_scan(arteries, scan)
    if reading:
        set_measured(add_reading(arteries, reading), record_of(arteries)["fingerprint"])
    return arteries


def add_images(arteries: Node, angiogram: Volume | None, tissues: Volume | None) -> None:
    """Give a result its angiogram without bone, and its label map of veins, bone and calcium."""
    scene, name = slicer.mrmlScene, linked(arteries, ARTERIES).GetName()
    if angiogram:
        # With its window fixed before it has voxels, Slicer makes no histogram of them.
        link(
            arteries, "angiogram", node := add_node(scene, "vtkMRMLScalarVolumeNode", f"{name} without bone")
        )
        node.CreateDefaultDisplayNodes()
        views.set_window(node, *CTA_WINDOW_HU)
        adopt_volume(node, angiogram)
    if tissues:
        link(arteries, "tissues", node := add_node(scene, "vtkMRMLLabelMapVolumeNode", f"{name} tissues"))
        adopt_volume(node, tissues)


def remove_result(arteries: Node) -> None:
    """Take what `segment_task` has added out of the scene again."""
    link(arteries, ARTERIES, None)
    for node in with_all_linked(arteries):
        remove(node)


def tie_to_scan(segmentation: Node, scan: Node) -> None:
    """Make the Segment Editor and Slicer's exports use the scan, and file the segmentation beside it."""
    segmentation.SetNodeReferenceID(segmentation.GetReferenceImageGeometryReferenceRole(), scan.GetID())
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    study = hierarchy.GetItemParent(hierarchy.GetItemByDataNode(scan))
    hierarchy.SetItemParent(hierarchy.GetItemByDataNode(segmentation), study)


def current_reading(arteries: Node | None) -> Reading:
    """A result's reading, which also tells of edits of the segments that have not been measured yet."""
    if not (table := arteries and linked(arteries, "lumen")):
        return Reading(LumenResult(()))
    return reading_in(table).corrected(edited_regions(arteries, since=table))


def lumen_task(scan: Node, arteries: Node) -> Task:
    """Measures a segmentation, keeps the reader's edits, and ends with the table that replaces its last."""
    measured, reading = fingerprint(arteries), current_reading(arteries)

    def add(lumen: LumenResult) -> Node:
        for node in with_all_linked(earlier) if (earlier := linked(arteries, "lumen")) else ():
            remove(node)
        set_measured(table := add_reading(arteries, reading.remeasured(lumen)), measured)
        return table

    call = Call.of(cta_steps.measure, displayed_ct(scan)[0], segmentation_for_worker(arteries), reading.lumen)
    return Task(_("Measuring the lumens"), call, add, (scan, arteries))
