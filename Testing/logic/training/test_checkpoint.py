from dataclasses import replace

import pytest
from support.flow_phantom import flow_phantom

from VesselSegLogic import InputError
from VesselSegLogic.io.segmentation import write_segmentation
from VesselSegLogic.jobs import train
from VesselSegLogic.training.cases import save_case
from VesselSegLogic.training.settings import TrainingSettings

SETTINGS = TrainingSettings(widths=(4, 8), batch_size=1, steps=2, epoch_steps=1, simulated_share=0)
SCAN, ROIS = flow_phantom(frames=2, size=96)


def interrupt(fraction, _):
    if fraction == 1:
        raise KeyboardInterrupt


@pytest.fixture
def run(tmp_path):
    for name in "ab":
        save_case(tmp_path / "data", name, SCAN, ROIS)
    return lambda **options: train.run_train(
        "flow", tmp_path / "m.safetensors", SETTINGS, data=tmp_path / "data", **options
    )


def test_a_run_resumes_only_on_the_label_maps_that_it_began_with(run, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run(progress=interrupt)
    labels = tmp_path / "data/a/arteries.seg.nrrd"
    write_segmentation(replace(ROIS, names={**ROIS.names, 1: "LICA", 2: "RICA"}), labels)
    with pytest.raises(InputError, match="other settings or data"):
        run()
    write_segmentation(ROIS, labels)
    assert [epoch.step for epoch in run().curve] == [1, 2]


def test_a_run_that_knows_its_cases_by_name_alone_still_resumes(run, monkeypatch):
    fit = train.train

    def as_at_first(modality, data, *arguments, **options):
        del data.description["case_contents_sha256"]
        return fit(modality, data, *arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(train, "train", as_at_first)
        run(progress=interrupt)
    assert [epoch.step for epoch in run().curve] == [1, 2]
