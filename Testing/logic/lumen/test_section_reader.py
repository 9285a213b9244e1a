import numpy as np
import pytest
from support.artery_phantom import ArteryPhantom

from VesselSegLogic.cli import main
from VesselSegLogic.cta.lumen.measure import measure_lumen
from VesselSegLogic.cta.lumen.rays import Answers, Rays, ray_inputs
from VesselSegLogic.networks.model import load_model
from VesselSegLogic.training.head.procedural_anatomy import procedural_head
from VesselSegLogic.training.lumen.artery import ANGLES, Artery
from VesselSegLogic.training.lumen.task import simulated


def test_the_true_diameters_of_a_simulated_oval_are_its_axes():
    outline_mm = 1 / np.hypot(np.cos(ANGLES) / 1, np.sin(ANGLES) / 2)[None]
    oval = Artery(np.array([2.0]), np.zeros(1), outline_mm, outline_mm, np.ones(1))
    assert oval.diameters_mm()[0] == pytest.approx([2, 4, 8**0.5], abs=0.01)


def test_the_bundled_reader_sizes_new_arteries_and_its_intervals_hold_nine_in_ten():
    examples = simulated(10**6, 80, [procedural_head(np.random.default_rng(0))])
    rays = Rays(*(part.float() for part in examples[:4]))
    inputs = ray_inputs(rays, examples.enhancement_hu.float(), examples.scanner[:, :5].float())
    found = Answers.of(load_model("lumen").network(inputs), rays.reach_mm)
    errors_mm = found.diameters_mm[..., 0] - examples.diameters_mm[..., 0]
    is_held = (errors_mm <= found.margins_mm[..., 0]) & (-errors_mm <= found.margins_mm[..., 1])
    assert errors_mm.abs().median() < 0.1
    assert 0.85 < is_held.float().mean() < 0.97
    assert (found.states.argmax(-1) == examples.states).float().mean() > 0.88


def test_the_train_command_makes_a_reader_that_learns_and_that_measuring_takes(tmp_path):
    path = tmp_path / "ours.safetensors"
    recipe = ["--steps", "24", "--epoch-steps", "8", "--batch-size", "4", "--device", "cpu"]
    assert main(["train", "lumen", "-o", str(path), *recipe]) == 0
    losses = np.loadtxt(tmp_path / "ours.curve.csv", delimiter=",", skiprows=1)[:, 1]
    assert losses[-1] < losses[0]
    result = measure_lumen(*ArteryPhantom().scan(), model=path)
    assert result.model == load_model("lumen", path).identity


def test_labelled_cases_are_refused_since_they_hold_no_true_sizes(tmp_path, capsys):
    assert main(["train", "lumen", "-o", str(tmp_path / "ours.safetensors"), "--data", str(tmp_path)]) == 2
    assert "Leave --data out" in capsys.readouterr().err
