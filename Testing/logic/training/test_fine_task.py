import numpy as np
import torch

from VesselSegLogic.cli import main
from VesselSegLogic.core.morphology import NEIGHBOURHOOD
from VesselSegLogic.cta.segmentation.fine_pass import AROUND
from VesselSegLogic.networks.model import load_model
from VesselSegLogic.training.head import fine_task


def test_a_mirrored_example_keeps_each_voxels_surroundings_where_its_neighbours_are():
    hu, kji = 40 + 300 * torch.rand(5, 6, 7), torch.ones(3, 4, 5).nonzero() + 1
    around = hu[tuple((kji[:, None] + torch.from_numpy(NEIGHBOURHOOD)).unbind(-1))]
    example = fine_task.Example(kji, torch.cat([around, torch.zeros(len(kji), 2)], 1), torch.empty(0), 400)
    for seed in range(8):
        rows = fine_task._varied_rows(np.random.default_rng(seed), example)
        own = {tuple(row[:3].tolist()): row[3 + AROUND // 2] for row in rows}
        inner = rows[(rows[:, :3] - rows[:, :3].mean(0)).norm(dim=1).argmin()]
        neighbours = [own[tuple(place)] for place in (inner[:3].numpy() + NEIGHBOURHOOD).tolist()]
        assert torch.equal(inner[3 : 3 + AROUND], torch.stack(neighbours))


def test_the_fine_network_is_trained_to_a_file_like_the_bundled_one(tmp_path, monkeypatch):
    monkeypatch.setattr(fine_task, "VALIDATION_BATCHES", 1)
    path = tmp_path / "ours.safetensors"
    assert (
        main(["train", "cta", "--stage", "fine", "--steps", "2", "--batch-size", "500", "-o", str(path)]) == 0
    )
    ours, bundled = load_model("cta", path), load_model("cta")
    assert ours.stages["fine"].network.encoder[0].bias.any()
    assert ours.identity["fine_sha256"] != bundled.identity["fine_sha256"]
    assert torch.equal(ours.network.head.weight, bundled.network.head.weight)
