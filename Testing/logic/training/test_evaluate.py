import csv

import numpy as np
import pytest
from scipy import stats
from support.flow_phantom import flow_phantom
from support.label_maps import label_volume

from VesselSegLogic import Segmentation, compare
from VesselSegLogic.cli import main
from VesselSegLogic.core.segmentation import artery_segmentation
from VesselSegLogic.metrics.curves import probability_curves
from VesselSegLogic.training import evaluation, scoring
from VesselSegLogic.training.cases import save_case
from VesselSegLogic.training.neck import Protocol, simulate_neck
from VesselSegLogic.training.scoring import CaseScore


def scored(model, patient, found, group=""):
    """Of 20 voxels of a right carotid, `found` are, so Dice is 2 found / (20 + found)."""
    true, predicted = np.zeros((2, 1, 1, 30), np.uint8)
    true[..., :20] = predicted[..., :found] = 1
    maps = (Segmentation(array, label_volume(array).ijk_to_ras, {1: "RICA"}) for array in (predicted, true))
    score = CaseScore(
        compare(*maps), probability_curves(predicted, true), "", {"RICA": (10.0 * found, 200.0)}
    )
    return evaluation.Scored(model, f"{patient}-{found}", patient, group, score)


def dice(*found):
    return [2 * count / (20 + count) for count in found]


def test_means_count_each_patient_once_and_keep_a_missed_artery():
    cases = [scored("m", "a", 20, "x"), scored("m", "a", 20, "x"), scored("m", "b", 0, "y")]
    summary = evaluation.evaluate(cases).to_dataframe().set_index(["group", "vessel", "metric"])
    assert [summary.loc[(group, "mean", "dice"), "mean"] for group in ("", "x", "y")] == [0.5, 1, 0]
    assert list(summary.loc[("", "RICA", "hd95_mm"), ["patients", "missed"]]) == [1, 1]


def test_models_are_tested_in_pairs_and_groups_as_independent():
    found = {"old": (10, 12, 5, 7), "new": (18, 19, 15, 14)}
    cases = [
        scored(model, patient, count, group)
        for model, counts in found.items()
        for patient, count, group in zip("abcd", counts, "xxyy", strict=True)
    ]
    result = evaluation.evaluate(cases)
    models, groups, _ = result.to_dataframe("tests").to_dict("records")
    old, new = dice(*found["old"]), dice(*found["new"])
    assert (models["test"], groups["test"]) == ("paired t", "rank-sum")
    assert models["p_value"] == pytest.approx(stats.ttest_rel(old, new).pvalue)
    assert models["difference"] == pytest.approx(np.mean(old) - np.mean(new))
    assert models["lower"] < models["difference"] < models["upper"] < 0
    assert result.to_dataframe("agreement").bias_ml_min[0] == pytest.approx(85 - 200)


@pytest.mark.parametrize(
    ("reference", "mean_dice"),
    [((10, 10, 10), 1), ((1, 10, 10), 1), ((1, 15, 10), 1), ((1, 10, 15), 1 / 3)],
    ids=["unnamed", "named as by release 0.3.0", "named", "named otherwise"],
)
def test_names_that_a_reference_does_not_use_are_not_held_against_a_model(reference, mean_dice, monkeypatch):
    found, truth = (
        artery_segmentation(label_volume(np.array([[labels]], np.uint8)))
        for labels in ((1, 15, 10), reference)
    )
    monkeypatch.setattr(scoring, "_predict", lambda *_: (found, np.ones(found.array.shape), ""))
    assert scoring.score_case(truth, truth, None).comparison.mean_dice == pytest.approx(mean_dice)


def test_the_command_scores_a_model_by_group_and_a_refused_scan_as_zero(tmp_path):
    for seed in (1, 2):
        neck = simulate_neck(seed, protocol=Protocol(frames=2))
        save_case(tmp_path / "data", f"neck{seed}", neck.scan, neck.truth)
    scan, rois = flow_phantom(frames=2, size=64, pixel_mm=0.6)
    save_case(tmp_path / "data", "narrow", scan, rois)
    (tmp_path / "data/cases.csv").write_text("case,group\nneck1,neck\nneck2,neck\nnarrow,other\n")
    assert main(["evaluate", "flow", str(tmp_path / "data"), "-o", str(tmp_path / "out")]) == 0
    with (tmp_path / "out/case_scores.csv").open(encoding="utf-8-sig") as file:
        rows = {row["case"]: row for row in csv.DictReader(file)}
    assert (rows["narrow"]["mean_dice"], rows["narrow"]["group"]) == ("0.0", "other")
    assert "No neck arteries" in rows["narrow"]["refusal"]
    assert float(rows["neck1"]["mean_dice"]) > 0.7
    assert float(rows["neck1"]["auc"]) > 0.95
    assert "True positive rate" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
