from dataclasses import replace

import pytest
import torch

from VesselSegLogic import InputError
from VesselSegLogic.networks.architecture import Architecture
from VesselSegLogic.networks.model import ModelSpec
from VesselSegLogic.networks.unet import UNet
from VesselSegLogic.training.loop import fit, learning_rate
from VesselSegLogic.training.settings import PRESETS, TrainingSettings

SETTINGS = TrainingSettings(steps=60, epoch_steps=20, learning_rate=0.05)


class BrightPixels:
    architecture = Architecture(kind="unet", dimensions=2, in_channels=1, out_channels=1, widths=(8, 8))
    spec = ModelSpec(modality="flow", architecture=architecture, preprocessing={}, labels=("bright",))

    def batch(self, step):
        images = torch.randn(4, 1, 16, 16, generator=torch.Generator().manual_seed(step))
        return images, (images > 0.5).float()

    def loss(self, logits, targets):
        return torch.nn.functional.binary_cross_entropy_with_logits(logits.float(), targets)

    def score(self, network):
        images, truth = self.batch(10**6)
        found = network(images) > 0
        return float(2 * (found * truth).sum() / (found.sum() + truth.sum()))


def trained(settings=SETTINGS, **options):
    torch.manual_seed(0)
    network = UNet(BrightPixels.architecture)
    return network, fit(BrightPixels(), network, settings, **options)


def killed_halfway(checkpoint):
    def kill(fraction, step):
        if fraction > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trained(checkpoint=checkpoint, progress=kill)
    return checkpoint


@pytest.mark.parametrize("optimizer", ["muon", "adam"])
def test_training_learns(optimizer):
    _, curve = trained(replace(SETTINGS, optimizer=optimizer))
    assert [epoch.step for epoch in curve] == [20, 40, 60]
    assert curve[-1].loss < curve[0].loss / 3
    assert curve[-1].validation_dice > 0.9


def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    fractions = []
    checkpoint = killed_halfway(tmp_path / "run.checkpoint")
    resumed, curve = trained(checkpoint=checkpoint, progress=lambda fraction, _: fractions.append(fraction))
    whole, whole_curve = trained()
    assert len(fractions) == 40
    assert [epoch.loss for epoch in curve] == [epoch.loss for epoch in whole_curve]
    assert all(torch.equal(a, b) for a, b in zip(resumed.parameters(), whole.parameters(), strict=True))


def test_another_runs_checkpoint_is_refused_and_kept(tmp_path):
    checkpoint = killed_halfway(tmp_path / "run.checkpoint")
    content = checkpoint.read_bytes()
    with pytest.raises(InputError, match="other settings or data"):
        trained(checkpoint=checkpoint, data_identity="more cases")
    assert checkpoint.read_bytes() == content


def test_the_flow_papers_rate_halves_after_30_epochs_without_gain():
    rates = [learning_rate(PRESETS["paper-flow"], 0, [0.5] + [0.4] * epochs) for epochs in (29, 30, 59, 60)]
    assert rates == [0.001, 0.0005, 0.0005, 0.00025]


@pytest.mark.parametrize(
    "wrong", [{"steps": 0}, {"learning_rate": float("nan")}, {"loss": "x"}, {"simulated_share": 2}]
)
def test_senseless_settings_are_refused(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        TrainingSettings(**wrong)
