import json

import numpy as np
import pytest
from support.ct_study import write_ct_series

from VesselSegLogic import InputError, PhaseContrast, Segmentation, Volume
from VesselSegLogic.io.segmentation import write_segmentation
from VesselSegLogic.io.volume import write_volume
from VesselSegLogic.training.case_labels import artery_names, read_label_names
from VesselSegLogic.training.cases import find_cases, save_case, split_by_patient

SCAN = Volume(np.random.default_rng(0).normal(0, 40, (12, 12, 12)).astype(np.int16), np.eye(4))
VALUES = np.zeros((12, 12, 12), np.uint8)
VALUES[2:9, 2:4, 2:4], VALUES[2:9, 5:7, 5:7], VALUES[2:9, 8:10, 8:10] = 4, 6, 35


def write(folder, *names):
    for name in names:
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".seg.nrrd"):
            write_segmentation(Segmentation(VALUES, np.eye(4), {4: "LVA", 6: "MCA", 35: "Jugular"}), path)
        else:
            write_volume(SCAN.with_array(VALUES) if "label" in name else SCAN, path)


def labels_of(case):
    """What the three bars have become."""
    array = case.read()[1].array
    return [int(array[value == VALUES].max()) for value in (4, 6, 35)]


def test_scans_pair_with_label_maps_by_name_or_by_folder_and_a_vein_is_background(tmp_path):
    write(
        tmp_path,
        "p1.nii.gz",
        "p1.seg.nrrd",
        "p10.nrrd",
        "p10-label.nrrd",
        "x/p3/ct.mha",
        "x/p3/mine.seg.nrrd",
    )
    cases = {case.name: labels_of(case) for case in find_cases(tmp_path, "cta")}
    assert cases == {"p1": [6, 10, 0], "p10": [10, 10, 10], "x/p3": [6, 10, 0]}


@pytest.mark.parametrize(
    "labels",
    [
        {"background": 0, "R-ICA": 4, "ICA_left": 6, "VoG": 35, "all": [4, 6]},
        {"4": "rica", "6": "LICA", "35": "SSS"},
    ],
)
def test_an_nnunet_folder_is_named_by_its_dataset_json_or_by_the_users_mapping(tmp_path, labels):
    write(tmp_path, "imagesTr/a_001_0000.nii.gz", "labelsTr/a_001.nii.gz", "imagesTs/a_002_0000.nii.gz")
    (tmp_path / "dataset.json").write_text(json.dumps({"labels": labels}))
    (case,) = find_cases(tmp_path, "cta")
    assert (case.name, labels_of(case)) == ("a_001", [1, 2, 0])
    assert labels_of(*find_cases(tmp_path, "cta", labels={4: "BA"})) == [9, 10, 10]


def test_the_first_two_segments_of_a_cerebral_artery_are_that_artery():
    given = ("R-M1", "L-M2", "R-M3", "L-A1A2", "R-A3", "R-P1P2", "L-P3P4", "P1 left", "3rd-A2", "R-Pcom")
    names = artery_names(dict(enumerate(given, start=1))).values()
    assert " ".join(names) == "RMCA LMCA Artery LACA Artery RPCA Artery LPCA Artery RPCOM"


def test_topcow_gives_its_ct_cases_cropped_to_the_labelled_part(tmp_path):
    for modality in ("ct", "mr"):
        write(
            tmp_path,
            f"imagesTr/topcow_{modality}_001_0000.nii.gz",
            f"cow_seg_labelsTr/topcow_{modality}_001.nii.gz",
        )
    (case,) = find_cases(tmp_path, "cta")
    scan, arteries = case.read()
    assert arteries.names == {1: "RICA", 2: "LICA", 10: "Artery"}
    assert [case.labels[value] for value in (2, 7, 8, 10, 12)] == ["RPCA", "LMCA", "RPCOM", "ACOM", "LACA"]
    assert np.array_equal(scan.array, SCAN.array[2:9, 2:10, 2:10])
    assert scan.same_grid(arteries)
    assert scan.ras_of((0, 0, 0)) == pytest.approx((2, 2, 2))


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["p1.nrrd", "p1.seg.nrrd", "p2.nrrd"], "p2.nrrd has no label map"),
        (["p1.nrrd", "p2.nrrd", "p3.seg.nrrd"], "does not belong to exactly one scan"),
        (["p1.nrrd", "p1.seg.nrrd", "p1_label.nrrd"], "does not belong to exactly one scan"),
        ([], "no labelled scans"),
    ],
)
def test_files_that_do_not_pair_are_refused(tmp_path, names, cause):
    write(tmp_path, *names)
    with pytest.raises(InputError, match=cause):
        find_cases(tmp_path, "cta")


def test_no_patient_is_on_both_sides_of_a_split(tmp_path):
    names = ["a_before", "a_after", "sub-1_ses-1", "sub-1_ses-2", "b", "c", "d"]
    for name in names:
        write(tmp_path, f"{name}.nrrd", f"{name}.seg.nrrd")
    (tmp_path / "cases.csv").write_text("Case;Patient;Group\nb;7;Moyamoya\nc;7;Moyamoya\n")
    cases = find_cases(tmp_path, "cta")
    assert {case.name for case in cases if case.group == "Moyamoya"} == {"b", "c"}
    held = {frozenset(case.name for case in split_by_patient(cases, 0.1, seed)[1]) for seed in range(30)}
    assert held == {frozenset(names[start : start + 2]) for start in (0, 2, 4, 6)}


def test_a_case_that_is_listed_twice_is_refused(tmp_path):
    write(tmp_path, "b.nrrd", "b.seg.nrrd")
    (tmp_path / "cases.csv").write_text("case,group\nb,healthy\nb,Moyamoya\n")
    with pytest.raises(InputError, match="'b' twice"):
        find_cases(tmp_path, "cta")


def test_a_saved_cta_comes_back_and_is_never_overwritten(tmp_path):
    arteries = Segmentation(VALUES, np.eye(4), {4: "RICA"})
    save_case(tmp_path, "case 1", SCAN, arteries)
    with pytest.raises(InputError, match="already"):
        save_case(tmp_path, "case 1", SCAN, arteries)
    (case,) = find_cases(tmp_path, "cta")
    assert np.array_equal(case.read()[0].array, SCAN.array)
    assert (case.name, labels_of(case)) == ("case 1", [1, 10, 10])


def test_a_saved_flow_scan_comes_back_with_its_venc_and_timing(tmp_path):
    velocity = np.random.default_rng(0).normal(0, 3, (3, 12, 12))
    matrix = np.array([[0, -1.0, 0, 3], [1.2, 0, 0, -9], [0, 0, 5, 40], [0, 0, 0, 1]])
    scan = PhaseContrast(velocity, matrix, 72.5, 100 + velocity, 900.0, frame_times_ms=(10.0, 300.0, 620.0))
    save_case(tmp_path, "neck", scan, Segmentation(VALUES[4:5], matrix, {4: "RICA", 6: "LVA", 35: "Vein"}))
    read, arteries = find_cases(tmp_path, "flow")[0].read()
    assert (read.venc_cm_s, read.rr_interval_ms, read.frame_times_ms) == (72.5, 900, (10, 300, 620))
    assert read.velocity_cm_s == pytest.approx(scan.velocity_cm_s, abs=1e-4)
    assert read.magnitude == pytest.approx(scan.magnitude)
    assert read.grid.same_grid(scan.grid)
    assert arteries.names == {1: "RICA", 6: "LVA"}


def test_a_plain_scan_beside_a_contrast_scan_makes_a_subtraction_pair(tmp_path):
    write(tmp_path, "a_contrast.nrrd", "a_plain.nrrd", "b/cta.nrrd", "b/native.nrrd")
    pairs = [
        (case.name, case.files.scan[0].name, case.files.truth.name) for case in find_cases(tmp_path, "cta")
    ]
    assert pairs == [("a", "a_contrast.nrrd", "a_plain.nrrd"), ("b", "cta.nrrd", "native.nrrd")]


def test_dicom_cases_are_found_and_their_headers_tell_the_patient(tmp_path):
    for folder, patient in (("a", "1"), ("b/images 1", "1"), ("c", "2")):
        write_ct_series(SCAN, tmp_path / folder, PatientID=patient)
    write(tmp_path, "a.seg.nrrd", "b/mine.seg.nrrd", "c/mine.seg.nrrd")
    a, b, c = find_cases(tmp_path, "cta")
    assert [(case.name, labels_of(case)) for case in (a, b, c)] == [(name, [6, 10, 0]) for name in "abc"]
    assert a.patient == b.patient != c.patient


@pytest.mark.parametrize("value", ["Infinity", "NaN", "1e400", "1.5", "-1", "true", "null"])
def test_a_label_table_with_a_value_that_is_no_label_is_refused(tmp_path, value):
    (tmp_path / "labels.json").write_text(f'{{"labels": {{"RICA": {value}}}}}')
    with pytest.raises(InputError, match="does not name the labels"):
        read_label_names(tmp_path)
