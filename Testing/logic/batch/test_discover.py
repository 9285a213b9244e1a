import json
import shutil

import numpy as np
import pytest
from pydicom.uid import generate_uid
from support.ct_study import neck, write_ct_series
from support.flow_phantom import flow_phantom
from support.pcmri_files import rewrite, write_nifti, write_parrec, write_philips, write_siemens

from VesselSegLogic import InputError, Volume
from VesselSegLogic.batch import run
from VesselSegLogic.batch.discover import FileIndex, discover, rows_of
from VesselSegLogic.batch.store import Store
from VesselSegLogic.io.volume import write_volume

pytestmark = pytest.mark.usefixtures("calls")
NECK = flow_phantom(frames=2, size=32, pixel_mm=2.5)[0]


def head(step_mm=1.0):
    return Volume(np.zeros((12, 8, 8), np.int16), np.diag([1, 1, step_mm, 1]))


@pytest.fixture
def scans(tmp_path):
    (tmp_path / "scans").mkdir()
    return tmp_path / "scans"


def found_in(source):
    with run.open_pool() as pool:
        store = Store(source.parent / "out")
        cases, skipped = discover(source, rows_of(source), FileIndex(pool, store), store)
    assert len({case.key for case in cases}) == len(cases)
    return {case.name: case for case in cases}, skipped


def write_pair(folder, phase, magnitude, **sidecar):
    folder.mkdir(parents=True, exist_ok=True)
    write_nifti(NECK.velocity_cm_s, NECK.ijk_to_ras, folder / phase, **sidecar)
    write_nifti(NECK.magnitude, NECK.ijk_to_ras, folder / magnitude, **sidecar)


def test_a_folder_of_files_is_sorted_into_ctas_and_flow_scans_with_their_own_magnitudes(scans):
    for name in ("a.nii.gz", "a.nrrd", "a.seg.nrrd", "a_label.nii", "._a.nrrd"):
        write_volume(head(), scans / name)
    write_pair(scans, "p1_phase.nii", "p1_mag.nii")
    write_pair(scans, "p10_phase.nii", "p10_mag.nii")
    write_parrec(NECK, scans / "q.PAR")
    (scans / "cut.nii.gz").write_bytes(b"\x1f\x8b")
    (scans / "empty.dcm").touch()
    (scans / "notes.txt").write_text("hello")
    cases, skipped = found_in(scans)
    assert skipped == ["a_label.nii"]
    assert {name: case.job for name, case in cases.items()} == {
        **dict.fromkeys(("a/a.nii.gz", "a/a.nrrd"), "cta"),
        **dict.fromkeys(("p1", "p10", "q"), "flow"),
        **dict.fromkeys(("cut", "empty"), ""),
    }
    assert [path.name for path in cases["p1"].scan] == ["p1_mag.nii", "p1_phase.nii"]
    assert "damaged" in cases["cut"].refusal


def test_a_ct_study_gives_its_angiogram_also_with_a_slice_sent_twice(scans):
    write_ct_series(neck(45), scans / "p1/2", SeriesNumber=2, SeriesDescription="CTA")
    write_ct_series(neck(step_mm=3), scans / "p1/3", SeriesNumber=3)
    write_ct_series(neck(), scans / "p1/4", SeriesNumber=4, slices=[*range(30), 7])
    (case,) = found_in(scans)[0].values()
    assert (case.name, case.job, case.series_number) == ("p1", "cta", "4")
    assert case.passed_over == "2 (no enhanced arteries); 3 (thicker slices)"
    assert [path.parent.name for path in case.scan] == ["4"] * 30


def test_a_series_with_new_uids_in_every_file_is_one_case(scans):
    paths = write_ct_series(head(), scans / "p1")
    rewrite(
        paths, lambda image: image.update({f"{of}InstanceUID": generate_uid() for of in ("Study", "Series")})
    )
    assert [len(case.scan) for case in found_in(scans)[0].values()] == [12]


def test_a_zip_is_sorted_like_a_folder(scans, tmp_path):
    write_ct_series(head(), tmp_path / "one")
    for name in "ab":
        write_ct_series(head(), tmp_path / "two" / name, PatientID=name)
    (tmp_path / "viewer").mkdir()
    (tmp_path / "viewer/VOLINFOS.PAR").write_text("[VOLUME]")
    for name in ("one", "two", "viewer"):
        shutil.make_archive(scans / name, "zip", tmp_path / name)
    (scans / "cut.zip").write_bytes(b"PK")
    cases, skipped = found_in(scans)
    assert [(name.split("/")[:2], len(case.members)) for name, case in cases.items()] == [
        (["cut"], 0),
        (["one"], 12),
        (["two", "a"], 12),
        (["two", "b"], 12),
    ]
    assert "not a zip" in cases["cut"].refusal
    assert skipped == ["viewer.zip"]
    assert len(found_in(scans / "two.zip")[0]) == 2


def test_every_acquisition_of_an_mr_study_is_a_case_even_with_a_folder_for_each_series(scans):
    for path in [
        *write_siemens(NECK, scans / "p1", number=10),
        *write_siemens(NECK, scans / "p1", number=20),
    ]:
        folder = path.parent / path.name.split("-")[0]
        folder.mkdir(exist_ok=True)
        path.rename(folder / path.name)
    shutil.copytree(scans / "p1", scans / "p2")
    cases, _ = found_in(scans)
    assert list(cases) == ["p1/12", "p1/22", "p2/12", "p2/22"]
    assert {path.parent.relative_to(scans).as_posix() for path in cases["p2/22"].scan} == {"p2/20", "p2/22"}


def test_patients_in_one_folder_are_told_apart_without_being_named(scans):
    write_ct_series(head(), scans, PatientID="SECRET-1")
    write_ct_series(head(), scans, PatientID="SECRET-2")
    write_philips(NECK, scans, PatientID="SECRET-3")
    cases, _ = found_in(scans)
    assert sorted((case.job, len(case.scan)) for case in cases.values()) == [
        ("cta", 12),
        ("cta", 12),
        ("flow", 6),
    ]
    assert "SECRET" not in str([(case.name, case.key) for case in cases.values()])


def test_a_bids_folder_gives_its_flow_scans_with_their_groups_and_passes_over_the_rest(scans):
    (scans / "dataset_description.json").write_text("{}")
    (scans / "participants.tsv").write_text(
        "participant_id\ttimepoint\tgroup\nsub-01\t40\tcontrol\nsub-02\tn/a\tMMD\n"
    )
    for subject in ("sub-01", "sub-02", "derivatives/sub-01"):
        stem = subject.split("/")[-1]
        write_pair(
            scans / subject / "anat",
            f"{stem}_part-phase_angio.nii",
            f"{stem}_part-mag_angio.nii",
            Modality="MR",
        )
    write_volume(head(), scans / "sub-01/anat/sub-01_T1w.nii")
    write_volume(head(), scans / "sub-02/anat/sub-02_acq-tof_angio.nii")
    (scans / "sub-02/anat/sub-02_acq-tof_angio.json").write_text(json.dumps({"Modality": "MR"}))
    cases, skipped = found_in(scans)
    assert [(case.job, len(case.scan), case.patient, case.group) for case in cases.values()] == [
        ("flow", 2, "sub-01", "control"),
        ("flow", 2, "sub-02", "MMD"),
    ]
    assert skipped == ["derivatives", "sub-01/anat/sub-01_T1w.nii", "sub-02/anat/sub-02_acq-tof_angio.nii"]


@pytest.mark.parametrize("name", ["neck_{}", "{}_neck", "{}", "s{:03}"])
def test_dcm2niix_names_that_differ_in_the_series_number_stay_together(scans, name):
    write_nifti(NECK.magnitude, NECK.ijk_to_ras, scans / f"{name.format(12)}.nii", SeriesNumber=12)
    write_nifti(NECK.velocity_cm_s, NECK.ijk_to_ras, scans / f"{name.format(14)}_ph.nii", SeriesNumber=14)
    assert [len(case.scan) for case in found_in(scans)[0].values()] == [2]


def test_a_cine_with_a_file_for_each_frame_is_one_case(scans):
    for time in (8, 308, 608):
        write_nifti(NECK.velocity_cm_s[:1], NECK.ijk_to_ras, scans / f"neck_4_ph_t{time}.nii", SeriesNumber=4)
    assert [len(case.scan) for case in found_in(scans)[0].values()] == [3]


def test_a_case_keeps_its_folder_when_others_are_added_and_results_are_never_taken_for_scans(scans):
    (scans / "p1").mkdir()
    write_volume(head(), scans / "p1/a.nrrd")
    key = found_in(scans)[0]["p1"].key
    write_volume(head(), scans / "p1/b.nrrd")
    (scans / "earlier/.batch").mkdir(parents=True)
    (scans / "earlier/cases/p1").mkdir(parents=True)
    write_volume(head(), scans / "earlier/cases/p1/angiogram.nrrd")
    cases, _ = found_in(scans)
    assert (list(cases), cases["p1/a"].key) == (["p1/a", "p1/b"], key)


def test_a_list_chooses_the_series_of_a_study(scans):
    for number in (2, 3):
        write_ct_series(neck(step_mm=number), scans / "p1", SeriesNumber=number)
    (scans / "list.csv").write_text("case,scan,series\nthin,p1,\nthick,p1,3\nwrong,p1,9")
    cases, _ = found_in(scans / "list.csv")
    assert [case.series_number for case in cases.values()] == ["2", "3", ""]
    assert "no series '9'" in cases["wrong"].refusal


def test_a_folder_without_scans_is_refused_and_leaves_no_output(scans, tmp_path):
    (scans / "notes.txt").write_text("hello")
    with pytest.raises(InputError, match="holds no CT angiogram"):
        run.run_batch(scans, tmp_path / "out")
    assert not (tmp_path / "out" / "cohort.csv").exists()
