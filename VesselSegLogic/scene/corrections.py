"""Which of a result's segments are the network's, which the reader's, and which were measured."""

from collections.abc import Collection, Mapping

from .cropping import Packed
from .records import linked, record_of, update_record
from .regions import edited_regions, mark_edits
from .segmentations import set_grid, update_segmentation
from .volumes import Node

Fingerprint = Mapping[str, list[float]]


def segments_version(arteries: Node) -> tuple[object, ...]:
    """Equal for as long as no segment is edited or renamed; quicker than a fingerprint, but not saved."""
    segments = arteries.GetSegmentation()
    source = segments.GetSourceRepresentationName()
    return tuple(
        (segment.GetName(), (voxels := segment.GetRepresentation(source)) and voxels.GetMTime())
        for segment in map(segments.GetSegment, segments.GetSegmentIDs())
    )


def set_measured(table: Node, fingerprint: Fingerprint) -> None:
    """Note of which segments a table holds the figures."""
    update_record(table, {"fingerprint": fingerprint})


def is_as_measured(arteries: Node) -> bool:
    """Whether a segmentation has a table of figures that still holds."""
    table = linked(arteries, "lumen")
    return bool(table) and not edited_regions(arteries, since=table)


def replace_arteries(arteries: Node, corrected: Packed) -> None:
    """Put in the reader's mask, as it is displayed and has been measured."""
    found = record_of(arteries).get("fingerprint", {})
    arteries.SetAndObserveTransformNodeID(None)
    set_grid(arteries, corrected.grid)
    update_segmentation(arteries, corrected, made="SEMIAUTOMATIC")
    set_measured(linked(arteries, "lumen"), record_of(arteries)["fingerprint"])
    update_record(arteries, {"fingerprint": found})


def keep_as_edited(arteries: Node, found: Fingerprint, names: Collection[str]) -> None:
    """Mark the segments that a rerun has taken over from the reader, and that were `found` otherwise."""
    own = {name: sums for name, sums in record_of(arteries)["fingerprint"].items() if name not in names}
    update_record(arteries, {"fingerprint": own | {name: found[name] for name in names if name in found}})
    mark_edits(arteries)
