from dataclasses import replace

import numpy as np
import pytest
import torch

from VesselSegLogic.networks.architecture import KINDS, Architecture
from VesselSegLogic.networks.inference import predict, runnable
from VesselSegLogic.networks.model import Model, ModelSpec
from VesselSegLogic.networks.tiles import tiles
from VesselSegLogic.networks.unet import UNet
from VesselSegLogic.training.train import take_weights


def unet(kind="unet", dimensions=2, widths=(4, 6, 8), **options):
    torch.manual_seed(0)
    return UNet(
        Architecture(
            kind=kind, dimensions=dimensions, in_channels=2, out_channels=3, widths=widths, **options
        )
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("fold", [1, 2])
def test_each_network_answers_for_every_voxel_and_every_weight_learns(kind, dimensions, fold):
    network = unet(kind, dimensions, fold=fold, shortcut=True)
    logits = network(torch.randn(2, 2, *[16] * dimensions))
    logits.square().mean().backward()
    assert logits.shape == (2, 3, *[16] * dimensions)
    assert all(weight.grad.abs().sum() > 0 for weight in network.parameters())


def test_the_nested_network_has_every_node_of_its_triangle():
    assert sorted(unet("nested").decoder) == ["0_1", "0_2", "1_1"]
    assert sorted(unet("attention").decoder) == ["0_2", "1_1"]


def test_the_papers_widths_give_the_usual_size():
    with torch.device("meta"):
        network = unet(widths=(64, 128, 256, 512, 1024))
    assert sum(weight.numel() for weight in network.parameters()) == pytest.approx(29e6, rel=0.02)


def test_a_nested_network_started_from_a_plain_one_gives_its_answers():
    plain, nested, images = unet().eval(), unet("nested").eval(), torch.randn(1, 2, 16, 16)
    spec = ModelSpec(modality="flow", architecture=plain.architecture, preprocessing={}, labels=("a",))
    take_weights(nested, spec, Model("plain", b"", spec, plain))
    assert torch.allclose(nested(images), plain(images), atol=1e-5)


def test_outputs_that_the_starting_network_lacks_start_as_a_constant_no():
    old, images = unet().eval(), torch.randn(1, 2, 16, 16)
    new = UNet(replace(old.architecture, out_channels=4)).eval()
    spec = ModelSpec(modality="flow", architecture=old.architecture, preprocessing={}, labels=tuple("abc"))
    take_weights(new, replace(spec, labels=tuple("adbc")), Model("old", b"", spec, old))
    assert torch.allclose(new(images)[:, [0, 2, 3]], old(images), atol=1e-5)
    assert (new(images)[:, 1] == -4).all()


def test_the_fast_copy_agrees_with_the_network_and_takes_any_size():
    network, images = unet("attention", 3, fold=2, shortcut=True), torch.randn(2, 2, 13, 20, 9)
    network(torch.randn(2, 2, 16, 16, 16))
    fast = predict(runnable(network, torch.device("cpu")), images)
    assert fast.shape == (2, 3, 13, 20, 9)
    assert torch.allclose(fast.float(), predict(network.eval(), images), atol=0.05)


@pytest.mark.parametrize("shape", [(5, 7, 9), (100, 37, 201), (64, 64, 64)])
def test_tiles_cover_a_volume_once_and_stay_small_and_aligned(shape):
    covered = np.zeros(shape, int)
    for tile in tiles(shape, most_voxels=50_000, margin=8, multiple=8):
        covered[tile.seen][tile.core_in_seen] += 1
        assert covered[tile.seen].size <= 50_000
        assert all(side.start % 8 == 0 for side in tile.seen)
    assert (covered == 1).all()
