from dataclasses import replace

import numpy as np
import torch

from VesselSegLogic.cli import main
from VesselSegLogic.core.arteries import ARTERIES, LACA, RMCA
from VesselSegLogic.cta.segmentation.intracranial import look_at_circle
from VesselSegLogic.cta.segmentation.predict import predict_cta
from VesselSegLogic.networks.model import load_model
from VesselSegLogic.training.head.simulate import simulate_cta

CPU = torch.device("cpu")


def test_the_specialist_overrules_weak_names_at_the_circle_and_changes_nothing_in_the_neck():
    model = load_model("cta")
    found = predict_cta(simulate_cta(3, disease=False)[0], model, CPU)
    is_m1 = (found.near.names[:, RMCA.label - 1] > 0.9) & (found.near.logits > 0)
    names = found.near.names.copy()
    rows = np.flatnonzero(is_m1)[::4]
    names[rows] = [{LACA: 0.7, RMCA: 0.3}.get(artery, 0) for artery in ARTERIES]
    again = look_at_circle(
        replace(found, near=replace(found.near, names=names)), model.stages["intracranial"], CPU
    )
    assert np.mean(again.near.names[rows].argmax(axis=1) == RMCA.label - 1) > 0.9
    in_neck = found.near.kji[:, 0] < found.near.kji[is_m1, 0].min() - 60
    assert in_neck.any()
    assert np.array_equal(again.near.names[in_neck], names[in_neck])
    assert np.array_equal(again.near.logits, found.near.logits)


def test_the_specialist_is_trained_to_a_file_that_keeps_the_other_networks(tmp_path):
    path = tmp_path / "ours.safetensors"
    assert (
        main(
            ["train", "cta", "--stage", "intracranial", "--steps", "1", "--batch-size", "1", "-o", str(path)]
        )
        == 0
    )
    ours, bundled = load_model("cta", path).identity, load_model("cta").identity
    assert [key for key in ours if key.endswith("_sha256") and ours[key] != bundled[key]] == [
        "intracranial_sha256"
    ]
