"""Seeded damage to all that we parse ourselves. Each input is read or refused, and nothing else is raised.

VESSELSEG_FUZZ_ROUNDS sets the number of rounds, for a longer search.
"""

import json
import os
import random
import re
import shutil
from contextlib import suppress

import pytest
from support.flow_phantom import flow_phantom
from support.pcmri_files import write_parrec
from support.stored import unpack_format_1

from VesselSegLogic import InputError, read_phase_contrast, read_segmentation, read_volume
from VesselSegLogic.batch.cohort import read_cohort
from VesselSegLogic.batch.identify import identify
from VesselSegLogic.io.case_list import read_case_list
from VesselSegLogic.io.labels import parse_labels, region_names
from VesselSegLogic.io.segmentation import write_segmentation
from VesselSegLogic.io.volume import write_volume
from VesselSegLogic.jobs.export_folder import run_export
from VesselSegLogic.training.case_labels import artery_names, read_label_names

ROUNDS = int(os.environ.get("VESSELSEG_FUZZ_ROUNDS", 30))
WORDS = (
    *("", " ", "0", "-1", "1.5", "1e999", "nan", "inf", "9" * 30, "9" * 5000, "²", "٣", "血管", "x" * 300),
    *('"', ",", ";", "\t", "\n", "\r", "\0", "=", ":", "~nobody", "..", "/", "\\", "%s", "RICA"),
)
VALUES = (*WORDS, None, True, 0, -1, 2.5, 1e308, 10**400, float("nan"), [], [None], [[1], 2], {}, {"a": 1})
SIDECAR_KEYS = (
    *("Manufacturer", "ImageType", "SequenceName", "VelocityEncoding", "Units", "RRInterval", "TriggerTimes"),
    *("Modality", "TriggerDelayTime", "RepetitionTime", "SeriesNumber", "SeriesDescription", "PatientID"),
    *("AcquisitionTime", "AcquisitionDateTime", "BaseResolution", "AcquisitionMatrixPE", "ImageComments"),
    *("PhilipsRescaleSlope", "PhilipsRescaleIntercept", "UngatedRepeats"),
)


def damaged_text(text, rng):
    parts = re.split(r"([^\w.-])", text)
    for _ in range(rng.randint(1, 3)):
        parts[rng.randrange(len(parts))] = rng.choice(WORDS)
    return "".join(parts)


def damaged_json(value, rng):
    if not value or not isinstance(value, dict | list) or rng.random() < 0.1:
        return rng.choice(VALUES)
    copy, key = value.copy(), rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy[key] = damaged_json(value[key], rng)
    if rng.random() < 0.2:
        del copy[key]
    return copy


def fuzz(path, damage, read, *, rounds=ROUNDS):
    original, rng, raised = path.read_bytes(), random.Random(path.name), {}
    read()
    for _ in range(rounds):
        path.write_bytes(damage(original, rng))
        try:
            with suppress(InputError):
                read()
        except Exception as error:
            raised[repr(error)[:100]] = path.read_bytes()[:500]
    assert not raised


def as_text(content, rng):
    return damaged_text(content.decode(), rng).encode()


def as_json(content, rng):
    return json.dumps(damaged_json(json.loads(content), rng)).encode()


def in_header(content, rng):
    end = re.search(rb"\n\n|LOCAL\n", content).end()
    return as_text(content[:end], rng) + content[end:]


@pytest.fixture
def study(tmp_path):
    return unpack_format_1(tmp_path)


def test_a_list_of_cases(tmp_path):
    path = tmp_path / "list.csv"
    path.write_text("case,scan,venc,series,timepoint,occluded_arteries\na,b/c.nii,80,3,before,RICA\n")
    fuzz(
        path,
        as_text,
        lambda: [os.path.realpath(row.paths[0]) for row in read_case_list(path)],
        rounds=10 * ROUNDS,
    )


def test_the_labels_option(study):
    path = study / "option"
    path.write_text("1=RICA,2=left vertebral artery")

    def name_and_write():
        regions = read_segmentation(study / "scans/rois.seg.nrrd", labels=parse_labels(path.read_text()))
        write_segmentation(regions, study / "named.seg.nrrd")
        assert read_segmentation(study / "named.seg.nrrd").names == region_names(regions)

    fuzz(path, as_text, name_and_write)


def test_a_data_sets_label_names(tmp_path):
    (tmp_path / "dataset.json").write_text('{"labels": {"background": 0, "R-ICA": 1, "2": "LVA"}}')
    fuzz(tmp_path / "dataset.json", as_json, lambda: artery_names(read_label_names(tmp_path)))


def test_a_sidecar(study):
    def damage(content, rng):
        fields = {key: rng.choice(VALUES) for key in rng.sample(SIDECAR_KEYS, 3)}
        vendor = {"Manufacturer": rng.choice(["Siemens", "Philips", "GE"])}
        return json.dumps(json.loads(content) | vendor | fields).encode()

    files = sorted((study / "scans/before").glob("*.nii.gz"))
    fuzz(
        study / "scans/before/phase.json", damage, lambda: (identify(files, None), read_phase_contrast(files))
    )


def test_a_par_file(tmp_path):
    (path,) = write_parrec(flow_phantom(frames=2, size=32)[0], tmp_path / "a.PAR")
    fuzz(path, as_text, lambda: read_phase_contrast(path))


@pytest.mark.parametrize("name", ["a.nrrd", "a.mha"])
def test_a_text_header(study, name):
    write_volume(read_volume(study / "scans/cta.nii.gz"), study / name)
    fuzz(study / name, in_header, lambda: read_volume(study / name))


def test_a_nifti_header(study):
    def damage(content, rng):
        changed = bytearray(content)
        for _ in range(3):
            changed[rng.choice([*range(40, 124), *range(252, 328)])] = rng.choice([0, 1, 127, 128, 255])
        return changed

    write_volume(read_volume(study / "scans/cta.nii.gz"), study / "a.nii")
    fuzz(study / "a.nii", damage, lambda: read_volume(study / "a.nii"))


def test_a_list_of_segments(study):
    path = study / "scans/rois.seg.nrrd"
    fuzz(path, in_header, lambda: write_segmentation(read_segmentation(path), study / "copy.seg.nrrd"))


def test_a_results_record(study):
    def export():
        shutil.rmtree(study / "out", ignore_errors=True)
        run_export(study / "scans/before", study / "flow", study / "out", formats=["centrelines"])

    fuzz(study / "flow/result.json", as_json, export)


@pytest.mark.parametrize("pattern", [".batch/plan.json", "cases/A2*/outcome.json"])
def test_a_batchs_records(study, pattern):
    fuzz(next((study / "cohort").glob(pattern)), as_json, lambda: read_cohort(study / "cohort").rows)
