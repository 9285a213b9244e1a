"""What release 0.3.0 stored opens whole. Its cohort is tested with the batch, and its scene in Slicer."""

import csv
import json

import numpy as np
import pytest
from support.stored import unpack_release_0_3_0

from VesselSegLogic import InputError, read_segmentation
from VesselSegLogic.cli import main
from VesselSegLogic.io.output import staged_output, write_result
from VesselSegLogic.jobs import export_folder
from VesselSegLogic.networks.model import load_model
from VesselSegLogic.training.cases import find_cases


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return unpack_release_0_3_0(tmp_path)


@pytest.mark.parametrize(
    ("scan", "results"),
    [("dicom", "cta"), ("before", "flow"), ("after", "reserve/after"), ("third", "combine/scan-3")],
)
def test_a_result_is_exported_with_its_regions_and_findings(study, scan, results, monkeypatch):
    exported = []
    monkeypatch.setattr(export_folder, "export", lambda result, *_, **__: exported.append(result))
    export_folder.run_export(study / "scans" / scan, study / results, study / "export")
    (result,), stored = exported, read_segmentation(study / results / "arteries.seg.nrrd")
    assert result.segmentation.names == stored.names
    assert np.array_equal(result.segmentation.array, stored.array)
    record = json.loads((study / results / "result.json").read_text())
    assert [vars(finding) for finding in result.segmentation.findings] == record["findings"]
    if results != "cta":
        with (study / results / "flow.csv").open() as file:
            flows = {row["vessel"]: float(row["flow_ml_min"]) for row in csv.DictReader(file)}
        assert result.measured.total_cbf_ml_min == pytest.approx(flows["total_cbf"], rel=0.01)


@pytest.mark.parametrize(
    ("job", "gone"),
    [
        ("combine", ["scan-3"]),
        ("grow", ["enhanced.nrrd"]),
        ("cta", ["metrics.csv", "result_compare.json", "result_lumen.json"]),
    ],
)
def test_a_rerun_removes_what_that_release_left_and_another_job_is_refused(study, job, gone):
    assert all((study / job / name).exists() for name in gone)
    with pytest.raises(InputError, match=f"vesselseg {job}"), staged_output(study / job, job="flow"):
        pass
    with staged_output(study / job) as stage:
        write_result(stage, job, settings={})
    assert not any((study / job / name).exists() for name in gone)


@pytest.mark.parametrize(
    ("modality", "arteries"), [("cta", {"RICA", "RECA"}), ("flow", {"RICA", "LICA", "RVA", "LVA"})]
)
def test_labelled_cases_are_read(study, modality, arteries):
    cases = find_cases(study / "cases" / modality, modality)
    assert [set(case.read()[1].names.values()) - {"Artery"} for case in cases] == [arteries] * 2


@pytest.mark.parametrize("modality", ["cta", "flow"])
def test_a_trained_model_loads(study, modality):
    assert load_model(modality, study / f"models/{modality}.safetensors").spec.training["step"] == 4


@pytest.mark.parametrize("modality", ["cta", "flow"])
def test_a_trained_model_that_is_fine_tuned_has_every_stage_of_todays_plan(study, modality):
    recipe = f"--data cases/{modality} --steps 1 --batch-size 1 --simulated-share 0 --held-out 0.5"
    start = f"--start-from models/{modality}.safetensors"
    assert main(f"train {modality} -o tuned.safetensors {start} {recipe}".split()) == 0
    tuned, bundled = load_model(modality, "tuned.safetensors"), load_model(modality)
    assert tuned.stages.keys() == bundled.stages.keys()
    assert tuned.spec.postprocessing == bundled.spec.postprocessing


def resume(modality):
    recipe = "--widths 4,8 --batch-size 1 --steps 4 --epoch-steps 2 --simulated-share 0 --held-out 0.5"
    output = f"models/unfinished-{modality}.safetensors"
    return main(f"train {modality} -o {output} --data cases/{modality} {recipe}".split())


def test_an_unfinished_flow_training_resumes(study):
    assert resume("flow") == 0
    first, resumed = ((study / f"models/{name}flow.curve.csv").read_text() for name in ("", "unfinished-"))
    assert resumed.splitlines()[1] == first.splitlines()[1]


def test_an_unfinished_cta_training_with_the_earlier_labels_is_kept_for_its_release(study, capsys):
    assert resume("cta") == 2
    assert "the release that began it" in capsys.readouterr().err
    assert (study / "models/unfinished-cta.checkpoint").is_file()
