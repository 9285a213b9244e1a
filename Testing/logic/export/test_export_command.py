from dataclasses import replace

import pydicom
import pytest
from support.flow_phantom import NECK, flow_phantom
from support.pcmri_files import write_siemens

from VesselSegLogic import read_segmentation
from VesselSegLogic.cli import main
from VesselSegLogic.io.export.phase_contrast import write_phase_contrast
from VesselSegLogic.io.segmentation import write_segmentation
from VesselSegLogic.training.neck import Protocol, simulate_neck


def run(*arguments):
    return main(list(map(str, arguments)))


def exported(folder):
    """How the segments were made, and each one's first measurement."""
    segments = pydicom.dcmread(folder / "dicom/segmentation.dcm").SegmentSequence
    groups = pydicom.dcmread(folder / "dicom/measurements.dcm").ContentSequence[-1].ContentSequence
    numbers = {
        group.ContentSequence[0].TextValue: [
            float(item.MeasuredValueSequence[0].NumericValue)
            for item in group.ContentSequence
            if item.ValueType == "NUM"
        ][:1]
        for group in groups
    }
    return {segment.SegmentAlgorithmType for segment in segments}, numbers


def test_an_untouched_result_is_automatic_and_an_edited_one_is_measured_again(tmp_path):
    scan, results = tmp_path / "scan", tmp_path / "results"
    write_siemens(simulate_neck(1, protocol=Protocol(frames=2)).scan, scan)
    assert run("flow", scan, "-o", results) == 0
    assert run("export", scan, results, "-o", tmp_path / "first") == 0
    made, flows = exported(tmp_path / "first")
    assert made == {"AUTOMATIC"}

    regions = read_segmentation(results / "arteries.seg.nrrd")
    swapped = replace(regions, names={**regions.names, 1: "LICA", 2: "RICA"})
    write_segmentation(swapped, results / "arteries.seg.nrrd")
    assert run("export", scan, results, "-o", tmp_path / "second") == 0
    made, edited = exported(tmp_path / "second")
    assert made == {"SEMIAUTOMATIC"}
    assert edited["RICA"] == flows["LICA"] != flows["RICA"]


@pytest.fixture
def measured(tmp_path):
    scan, rois = flow_phantom(frames=2, size=96)
    write_phase_contrast(scan, tmp_path)
    write_segmentation(rois, tmp_path / "rois.seg.nrrd")
    assert (
        run("flow", tmp_path / "phase.nii.gz", "--rois", tmp_path / "rois.seg.nrrd", "-o", tmp_path / "r")
        == 0
    )
    return tmp_path / "r"


def test_a_result_is_never_filed_under_another_scan(measured, tmp_path, capsys):
    write_siemens(flow_phantom(frames=2, size=96, seed=5)[0], tmp_path / "other")
    assert run("export", tmp_path / "other", measured, "-o", tmp_path / "out") == 2
    assert "not made from this scan" in capsys.readouterr().err


def test_a_nifti_scan_gives_surfaces_but_no_dicom(measured, tmp_path, capsys):
    assert run("export", tmp_path / "phase.nii.gz", measured, "-o", tmp_path / "out") == 2
    assert "this scan is not DICOM" in capsys.readouterr().err
    assert run("export", tmp_path / "phase.nii.gz", measured, "-o", tmp_path / "out", "--only", "stl") == 0
    assert len(list((tmp_path / "out/stl").iterdir())) == 6


def test_formats_may_repeat_and_a_damaged_record_is_refused(measured, tmp_path, capsys):
    common = ["export", tmp_path / "phase.nii.gz", measured, "--only", "STL, stl", "-o"]
    assert run(*common, tmp_path / "first") == 0
    assert run(*common, measured) == 2
    (measured / "result.json").write_text('{"job": "flow", "format_version": 1}')
    assert run(*common, tmp_path / "second") == 2
    assert "not a result that this version can export" in capsys.readouterr().err


def test_a_reserve_is_exported_from_both_scans_and_never_with_them_swapped(tmp_path, capsys):
    before, after, results = (tmp_path / name for name in ("before", "after", "results"))
    for folder, gain in ((before, 1), (after, 1.4)):
        scan, rois = flow_phantom([replace(t, peak_cm_s=gain * t.peak_cm_s) for t in NECK], frames=2, size=96)
        write_siemens(scan, folder)
    write_segmentation(rois, tmp_path / "rois.seg.nrrd")
    assert run("reserve", before, after, "--rois", tmp_path / "rois.seg.nrrd", "-o", results) == 0
    for scans, cause in (((after, before), "not made from this scan"), ((before,), "has two scans")):
        assert run("export", *scans, results, "-o", tmp_path / "out") == 2
        assert cause in capsys.readouterr().err
    assert run("export", before, after, results, "-o", tmp_path / "out") == 0
    assert exported(tmp_path / "out/before")[1]["RICA"] == pytest.approx([NECK[0].flow_ml_min], rel=0.02)
    report = pydicom.dcmread(tmp_path / "out/after/dicom/measurements.dcm")
    reserves = [
        float(item.MeasuredValueSequence[0].NumericValue)
        for group in report.ContentSequence[-1].ContentSequence
        for item in group.ContentSequence
        if "reserve" in item.ConceptNameCodeSequence[0].CodeMeaning.lower()
    ]
    assert reserves == pytest.approx([40] * 7, abs=2)
