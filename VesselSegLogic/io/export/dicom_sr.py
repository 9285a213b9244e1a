"""The rows of lumen.csv or flow.csv as a TID 1500 measurement report."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import highdicom as hd
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from ...core.findings import Finding
from .dicom_seg import anatomy_codes
from .source import PRODUCT, UTF_8, SourceImages

Row = Mapping[str, Any]
_TOTAL_ROW = "total_cbf"


def _unit(ucum: str) -> Code:
    return Code(ucum, "UCUM", "no units" if ucum == "1" else ucum)


def _own(value: str, meaning: str) -> Code:
    """A code of our private scheme, for what the standard has none for."""
    return Code(value, "99VESSELSEG", meaning)


class _Measure(NamedTuple):
    name: Code
    unit: str
    derivation: Code | None = None


_MEASURES = {
    "length_mm": _Measure(codes.SCT.Length, "mm"),
    "min_diameter_mm": _Measure(codes.SCT.VesselLumenDiameter, "mm", codes.SCT.Minimum),
    "reference_diameter_mm": _Measure(_own("REFDIAM", "Reference lumen diameter"), "mm"),
    "stenosis_percent": _Measure(codes.SCT.LumenDiameterStenosis, "%"),
    "stenosis_low_percent": _Measure(_own("STENOSISLOW", "Lumen diameter stenosis, low end of range"), "%"),
    "stenosis_high_percent": _Measure(
        _own("STENOSISHIGH", "Lumen diameter stenosis, high end of range"), "%"
    ),
    "area_stenosis_percent": _Measure(codes.SCT.LumenAreaStenosis, "%"),
    "flow_ml_min": _Measure(codes.LN.VolumeFlow, "ml/min"),
    "area_mm2": _Measure(codes.SCT.VesselLumenCrossSectionalArea, "mm2"),
    "mean_velocity_cm_s": _Measure(codes.LN.TimeAveragedMeanVelocity, "cm/s"),
    "peak_velocity_cm_s": _Measure(codes.LN.PeakBloodVelocity, "cm/s"),
    "pulsatility_index": _Measure(codes.LN.PulsatilityIndex, "1"),
    "resistivity_index": _Measure(codes.LN.ResistivityIndex, "1"),
    "flow_plain_ml_min": _Measure(_own("PLAINFLOW", "Flow without partial-volume correction"), "ml/min"),
    "forward_ml_min": _Measure(_own("FORWARD", "Forward flow"), "ml/min"),
    "backward_ml_min": _Measure(_own("BACKWARD", "Backward flow"), "ml/min"),
    "volume_per_beat_ml": _Measure(_own("BEATVOL", "Volume per beat"), "ml"),
    "before_ml_min": _Measure(_own("BASEFLOW", "Flow before the challenge"), "ml/min"),
    "reserve_percent": _Measure(_own("RESERVE", "Cerebrovascular reserve"), "%"),
}
_METHODS = {"NASCET": codes.DCM.NASCET, "WASID": _own("WASID", "WASID")}
_ADJACENT = _own("ADJACENT", "Against the adjacent normal artery")


def make_sr(
    seg: hd.seg.Segmentation,
    names: Sequence[str],
    source: SourceImages,
    *,
    rows: Iterable[Row],
    findings: Sequence[Finding],
    lesions: Sequence[Row] = (),
    summary: Sequence[str] = (),
) -> hd.sr.ComprehensiveSR:
    """A group for each segment, each row of lesions.csv that stands, and the whole scan, with comments."""
    row_of = {row["vessel"]: row for row in rows}
    groups = [
        _segment_group(seg, number, name, row_of.get(name, {}), [f for f in findings if f.vessel == name])
        for number, name in enumerate(names, start=1)
    ]
    groups += [_lesion_group(lesion) for lesion in lesions if lesion["review"] != "dismissed"]
    total, general = row_of.get(_TOTAL_ROW, {}), [f for f in findings if f.vessel not in names]
    if total or general or summary:
        label = "Total cerebral blood flow" if total else "Whole scan"
        whole = hd.sr.MeasurementsAndQualitativeEvaluations(
            hd.sr.TrackingIdentifier(identifier=label), measurements=_measurements(total) or None
        )
        groups.append(
            _with_comments(whole, total, [*(Finding("summary", line) for line in summary), *general])
        )
    device = hd.sr.DeviceObserverIdentifyingAttributes(
        generate_uid(entropy_srcs=[PRODUCT]), model_name=PRODUCT
    )
    is_mr = source.headers[0].get("Modality") == "MR"
    report = hd.sr.MeasurementReport(
        hd.sr.ObservationContext(observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device)),
        procedure_reported=codes.LN.MRIUnspecifiedBodyRegion if is_mr else codes.LN.CTUnspecifiedBodyRegion,
        imaging_measurements=groups,
    )
    document = hd.sr.ComprehensiveSR(
        evidence=[*source.headers, seg],
        content=report,
        sop_instance_uid=generate_uid(),
        instance_number=1,
        is_complete=True,
        **source.new_series(2, "measurements"),
    )
    document.SpecificCharacterSet = UTF_8
    return document


def _segment_group(
    seg: hd.seg.Segmentation, number: int, name: str, row: Row, findings: list[Finding]
) -> Any:
    segment, (kind, side) = seg.SegmentSequence[number - 1], anatomy_codes(name)
    series = hd.sr.SourceSeriesForSegmentation(seg.ReferencedSeriesSequence[0].SeriesInstanceUID)
    group = hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        hd.sr.TrackingIdentifier(segment.TrackingUID, segment.TrackingID),
        referenced_segment=hd.sr.ReferencedSegment(
            seg.SOPClassUID, seg.SOPInstanceUID, number, source_series=series
        ),
        finding_type=kind,
        finding_sites=[hd.sr.FindingSite(kind, laterality=side)],
        measurements=_measurements(row) or None,
    )
    return _with_comments(group, row, findings)


def _lesion_group(row: Row) -> Any:
    kind, side = anatomy_codes(row["vessel"])
    group = hd.sr.MeasurementsAndQualitativeEvaluations(
        hd.sr.TrackingIdentifier(identifier=f"Finding {row['id']}"),
        finding_sites=[hd.sr.FindingSite(kind, laterality=side)],
        measurements=_measurements(row) or None,
    )
    return _with_comments(group, row, ())


def _measurements(row: Row) -> list[hd.sr.Measurement]:
    return [
        hd.sr.Measurement(
            measure.name,
            float(f"{row[column]:.6g}"),
            _unit(measure.unit),
            derivation=measure.derivation,
            method=_METHODS.get(row["definition"], _ADJACENT)
            if "stenosis" in column and row["definition"]
            else None,
        )
        for column, measure in _MEASURES.items()
        if row.get(column) is not None
    ]


def _with_comments(group: Any, row: Row, findings: Iterable[Finding]) -> Any:
    """A number must not travel without the reasons to doubt it, nor an occlusion pass in silence."""
    texts = [row.get("status"), row.get("note"), row.get("comment") and f"Reader's comment: {row['comment']}"]
    others = (f for f in findings if not (row.get("note") and row["note"] in f.message))
    texts += [f"{f.vessel}: {f.message}" if f.vessel else f.message for f in others]
    for text in filter(None, texts):
        group[0].ContentSequence.append(hd.sr.TextContentItem(codes.DCM.Comment, text, "CONTAINS"))
    return group
