"""The reader's edits are the result, in every file."""

import csv
import html
import re
import subprocess
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from support.ct_study import write_ct_series
from support.neck_phantom import STENOSIS, neck, true_reading

from VesselSegLogic import InputError, Segmentation
from VesselSegLogic.cli import main
from VesselSegLogic.cta.lumen import edits
from VesselSegLogic.cta.lumen.lesions import lesion_over
from VesselSegLogic.cta.lumen.result import OCCLUDED, OCCLUSION, UNSEEN, LumenResult
from VesselSegLogic.cta.lumen.summary import with_lesions
from VesselSegLogic.cta.options import CtaOptions
from VesselSegLogic.cta.reading.reading import Reading, read_reading
from VesselSegLogic.jobs.cta import CtaResult, write_cta
from VesselSegLogic.report.cta_summary import summary_lines

MARKUP = '"><script>alert(1)</script> Größe 血管'
CALIPER = STENOSIS + np.array([(-1, 0, 0), (1, 0, 0)])


def written(folder, reading, arteries=None):
    scan, found, tissues = neck()
    result = CtaResult(
        arteries=arteries or found,
        angiogram=scan,
        lumen=reading.lumen,
        model={"name": "cta-unet", "sha256": "abc123"},
        scan=scan,
        tissues=tissues,
    )
    write_cta(folder, result, CtaOptions(seeds=[(1, 2, 3)]).settings, reading)
    return (folder / "report.html").read_text(encoding="utf-8").split("</style>")[1]


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def rows(path):
    with path.open(encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


@pytest.fixture(scope="module")
def signed(tmp_path_factory):
    """The right stenosis goes from 70% to 60%, and a finding on the left is added and dismissed."""
    folder, reading = tmp_path_factory.mktemp("signed"), true_reading()
    lumen, added = edits.add_lesion(edits.comment(reading.lumen, "RICA-1", MARKUP), "LICA", 60, OCCLUSION)
    reading = Reading(edits.dismiss(lumen, added), MARKUP, "Operate.", ("Bridged a gap in RICA.",))
    write_ct_series(neck()[0], folder / "scan")
    return folder, written(folder / "out", reading.with_caliper("RICA-1", CALIPER, is_reference=False))


@pytest.fixture(scope="module")
def dicom(signed):
    folder = signed[0]
    assert main(["export", f"{folder}/scan", f"{folder}/out", "-o", f"{folder}/pacs", "--only", "dicom"]) == 0
    return folder / "pacs/dicom"


def test_the_first_page_is_for_the_surgeon_and_the_rest_has_no_raw_keys(tmp_path):
    first, rest = written(tmp_path, true_reading()).split('class="new-page"')
    for words in (
        "Right internal carotid 70% stenosis (NASCET), severe.",
        "Left internal carotid 0% stenosis (NASCET).",
        "Occlusion None in the arteries that were assessed.",
        "or not found: right common carotid artery, both vertebral arteries, basilar artery.",
        "Outside the scan: left common carotid artery, both middle cerebral arteries. Aneurysms,",
        "No reader has confirmed",
    ):
        assert words in text_of(first)
    assert re.search(r"Reported on \d{4}-\d\d-\d\d", first)
    assert re.findall(r'alt="(.*?)"', first) == [
        "Arteries from the front",
        "Arteries from the left",
        "Right internal carotid artery: 70% stenosis (NASCET)",
    ]
    assert "abc123" in rest
    assert "_" not in text_of(rest)
    assert " Artery not assessed" not in text_of(rest)


def test_the_report_and_the_tables_give_the_readers_figures_and_words(signed):
    folder, page = signed
    first = text_of(page.split('class="new-page"')[0])
    assert "Right internal carotid 60% stenosis (NASCET), moderate." in first
    assert f"changed 70% stenosis (NASCET) to 60% stenosis (NASCET). Comment: {MARKUP}" in first
    assert "dismissed occlusion as an artefact" in first
    assert "Occlusion None" in first
    assert "Operate." in first
    assert "<script" not in page
    assert float(rows(folder / "out/lumen.csv")[0]["stenosis_percent"]) == 60
    assert [row["review"] for row in rows(folder / "out/lesions.csv")] == ["edited", "dismissed"]


def test_a_caliper_is_drawn_where_the_reader_left_it_until_its_point_moves(signed):
    reading = read_reading(signed[0] / "out/reading.json")
    route, stenosis = reading.lumen.route("RICA"), reading.lumen.lesion("RICA-1").stenosis
    ends_mm = reading.caliper_mm(route, stenosis.narrowest, stenosis.min_diameter_mm)
    np.testing.assert_allclose(route.to_ras(stenosis.narrowest, ends_mm), CALIPER, atol=1e-3)
    assert np.linalg.norm(np.diff(reading.caliper_mm(route, 90, 5), axis=0)) == pytest.approx(5)


def test_the_dicom_report_has_the_readers_figures_and_the_key_images_are_in_the_study(signed, dicom):
    report = pydicom.dcmread(dicom / "measurements.dcm")
    groups = {
        one.ContentSequence[0].TextValue: one.ContentSequence
        for one in report.ContentSequence[-1].ContentSequence
    }
    for name in ("RICA", "Finding RICA-1"):
        numbers = [one for one in groups[name] if one.ConceptNameCodeSequence[0].CodeValue == "408715008"]
        assert [float(one.MeasuredValueSequence[0].NumericValue) for one in numbers] == [60]
    assert "Finding LICA-1" not in groups
    assert sum("reader's calipers" in one.get("TextValue", "") for one in groups["RICA"]) == 1
    heading, details, comment = (
        one.TextValue
        for one in groups["Finding RICA-1"]
        if one.ValueType == "TEXT" and one.RelationshipType == "CONTAINS"
    )
    assert heading == "Right internal carotid artery: 60% stenosis (NASCET), edited by the reader."
    assert details.startswith("2.0 mm against 5.0 mm")
    assert comment == f"Reader's comment: {MARKUP}"
    assert sum("Aneurysms" in one.get("TextValue", "") for one in groups["Whole scan"]) == 1
    assert "Reader's review: Bridged a gap in RICA." in [one.get("TextValue") for one in groups["Whole scan"]]
    images = [pydicom.dcmread(path) for path in sorted((dicom / "key-images").iterdir())]
    assert [image.ImageComments for image in images] == list(
        map(
            html.unescape,
            sorted(re.findall(r'alt="(.*?)"', signed[1]), key=lambda caption: "%" not in caption),
        )
    )
    assert {image.StudyInstanceUID for image in images} == {report.StudyInstanceUID}
    assert images[0].pixel_array.shape[2] == 3


@pytest.mark.dicom_tools
@pytest.mark.parametrize("name", ["measurements.dcm", "key-images/0001.dcm"])
def test_the_signed_objects_are_valid(dicom, name):
    report = subprocess.run(["dciodvfy", dicom / name], capture_output=True, text=True, errors="replace")
    assert [line for line in report.stderr.splitlines() if "Error" in line] == []


def test_the_command_does_not_run_over_a_readers_edits(signed, capsys):
    assert main(["cta", f"{signed[0]}/scan", "-o", f"{signed[0]}/out"]) == 2
    assert "holds a reader's edits" in capsys.readouterr().err


def test_a_damaged_reading_is_refused_by_name(tmp_path):
    (tmp_path / "reading.json").write_text('{"format_version": 1, "routes": 3}')
    with pytest.raises(InputError, match=r"reading\.json is damaged"):
        read_reading(tmp_path / "reading.json")


def test_a_stenosis_in_the_skull_does_not_stand_in_for_the_nascet_figure():
    lumen = true_reading().lumen
    route = replace(lumen.route("RICA"), segments=("cavernous",) * 45 + ("cervical",) * 67)
    lumen = replace(lumen, routes=(route, lumen.routes[1]))
    lumen = edits.add_lesion(lumen, "RICA", 5, UNSEEN)[0]
    lines = summary_lines(edits.move_points(lumen, "RICA-1", route.nearest(STENOSIS)))
    assert lines["Right internal carotid"] == "0% stenosis (NASCET)."
    assert lines["Other stenoses"].startswith(
        "Right internal carotid artery, cavernous: 70% stenosis (WASID)"
    )
    closed = summary_lines(edits.set_kind(edits.move_points(lumen, "RICA-1", 20), "RICA-1", OCCLUSION))
    assert closed["Right internal carotid"].endswith("(NASCET); occluded in the cavernous segment.")


def test_a_nascet_figure_says_if_a_part_was_not_seen_and_a_normal_figure_is_no_other_stenosis():
    lumen = edits.confirm(*edits.lesion_for(true_reading().lumen, "LICA"))
    lines = summary_lines(edits.add_lesion(lumen, "LICA", 60, UNSEEN)[0])
    assert lines["Left internal carotid"].endswith("; a part that was not seen could hide more.")
    assert lines["Other stenoses"].startswith("None")
    assert lines["Not evaluated"].count("Parts not seen: left internal carotid artery (1 mm).")


def test_a_dismissed_occlusion_leaves_its_stretch_unseen_rather_than_normal():
    lumen = true_reading().lumen
    route = lumen.route("LICA")
    closed = replace(route, states=(*route.states[:20], *[OCCLUDED] * 20, *route.states[40:]))
    occlusion = replace(lesion_over(closed, OCCLUSION, slice(20, 40)), id="LICA-1")
    lumen = edits.dismiss(replace(lumen, routes=(lumen.routes[0], closed), lesions=(occlusion,)), "LICA-1")
    lines = summary_lines(lumen)
    assert lines["Occlusion"].startswith("None")
    assert lines["Left internal carotid"].endswith("could hide more.")
    assert "mm, a dismissed occlusion)" in lines["Not evaluated"]
    assert lumen.artery("LICA").stenosis.high_percent == 100


def test_an_arterys_unseen_stretches_have_one_line_and_each_page_has_the_case_label(tmp_path):
    lumen = true_reading().lumen
    unseen = [
        replace(lesion_over(lumen.route("LICA"), UNSEEN, slice(at, at + 42)), high_percent=20.0)
        for at in (5, 50)
    ]
    page = text_of(written(tmp_path, Reading(with_lesions(lumen, unseen, ["LICA"]), "A<")))
    assert "(LICA) partly seen \N{EN DASH}" in page
    assert page.count("It could hide up to 20% stenosis.") == 1
    assert r'content: "\000041\00003c"' in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_repeated_correction_has_one_line():
    reading = true_reading().corrected(["BCT"]).corrected(["BCT"])
    assert reading.changes == ["Edited the outline of the innominate artery by hand, twice."]


def test_the_reports_table_rounds_once(tmp_path):
    reading = Reading(edits.set_calipers(true_reading().lumen, "RICA-1", min_diameter_mm=1.853))
    assert "NASCET 1.9 5.0" in text_of(written(tmp_path, reading).split('class="new-page"')[1])


def test_an_occlusion_has_its_picture_though_it_has_no_contour(tmp_path):
    lumen = edits.set_kind(true_reading().lumen, "RICA-1", OCCLUSION)
    closed = [replace(route, min_diameter_mm=route.min_diameter_mm * np.nan) for route in lumen.routes]
    page = written(tmp_path, Reading(replace(lumen, routes=tuple(closed))))
    assert 'alt="Right internal carotid artery: occlusion"' in page


def test_a_cta_without_arteries_still_has_its_page(tmp_path):
    empty = Segmentation(np.zeros_like(neck()[1].array), neck()[1].ijk_to_ras)
    assert "Right internal carotid Outside the scan, or not found." in text_of(
        written(tmp_path, Reading(LumenResult(())), empty)
    )


def test_a_dismissal_stays_with_its_finding_among_close_neighbours():
    lumen = true_reading().lumen
    for section in (40, 46, 52):
        lumen, _ = edits.add_lesion(lumen, "LICA", section, UNSEEN)
    found = replace(lumen, lesions=tuple(replace(one, review="") for one in lumen.lesions))
    again = Reading(edits.dismiss(found, "LICA-1")).remeasured(found).lumen
    assert [one.start for one in again.lesions if one.review] == [40]
