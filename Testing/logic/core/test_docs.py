import pkgutil
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from support.ct_study import write_ct_series
from support.labelled_folders import write_necks

from VesselSegLogic import Segmentation, Volume
from VesselSegLogic.cli import command_parser
from VesselSegLogic.core.resources import resource_path
from VesselSegLogic.io.export.phase_contrast import write_phase_contrast
from VesselSegLogic.io.segmentation import write_segmentation
from VesselSegLogic.io.volume import read_volume, write_volume
from VesselSegLogic.training.neck import simulate_neck

ROOT = Path(__file__).resolve().parents[3]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("Resources/*/*.md")]


def test_every_link_between_pages_leads_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    ]
    assert len(links) > 30
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def example_commands():
    for page in PAGES:
        text = page.read_text("utf-8").replace("\\\n", " ")
        # A line with brackets is a synopsis.
        yield from re.findall(r"^(?: {4}|\.venv/bin/)?vesselseg ([^\[\n]+)$", text, re.MULTILINE)


@pytest.mark.parametrize("command", sorted(set(example_commands())))
def test_every_example_command_is_understood(command):
    assert callable(command_parser().parse_args(shlex.split(command, comments=True)).run)


# What the manual of release 0.3.0 shows, and so what users' programs import. Never shorten this list.
RELEASED = {
    "": "InputError Volume compare denoise grow_region measure_flow read_phase_contrast read_segmentation "
    "read_volume segment_cta segment_neck",
    ".batch.review": "accept_case",
    ".batch.run": "run_batch",
    ".cta.enhance": "enhance",
    ".cta.low_dose": "simulate_low_dose",
    ".cta.lumen.measure": "measure_between measure_lumen",
    ".cta.noise": "estimate_noise_hu",
    ".cta.sweep": "Sphere sweep_strength",
    ".io.ct": "read_ct",
    ".io.pcmri.arrays": "phase_contrast_from_arrays",
    ".io.pcmri.read": "list_acquisitions",
    ".metrics.agreement": "anova bland_altman bootstrap_by_patient paired_t patient_means rank_sum tukey_hsd",
    ".metrics.curves": "pooled probability_curves",
    ".scene.records": "findings_of",
    ".training.head.real_anatomy": "prepare_anatomy",
    ".training.neck": "Protocol random_neck simulate_neck",
    ".training.train": "train",
}


@pytest.mark.parametrize("module", RELEASED)
def test_what_the_released_manual_shows_can_still_be_imported(module):
    for name in RELEASED[module].split():
        assert callable(pkgutil.resolve_name(f"VesselSegLogic{module}:{name}"))


def test_every_dotted_name_in_the_manual_exists():
    pattern = r"`(?:VesselSegLogic\.|(?=(?:cta|training)\.\w+\.\w+[`(.]))([\w.]+)"
    names = {name for page in PAGES for name in re.findall(pattern, page.read_text("utf-8"))}
    assert len(names) > 5
    for name in names:
        pkgutil.resolve_name(f"VesselSegLogic.{name}")


def python_examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.fixture(scope="module")
def readers_data():
    """What the examples take as given: a CTA of one straight artery through their seed, and points in it."""
    k, j, i = np.indices((60, 48, 48))
    inside = np.hypot(j - 24, i - 24) <= 4
    hu = np.where(inside, 400, 50) + np.random.default_rng(0).normal(0, 15, k.shape)
    hu[:, :2] = -1000
    ijk_to_ras = np.diag([0.6, 0.6, 0.6, 1])
    ijk_to_ras[:3, 3] = np.subtract((12, -3.5, 40), 0.6 * np.array([24, 24, 30]))
    scan = Volume(hu.astype(np.int16), ijk_to_ras)
    return {
        "scan": scan,
        "segmentation": Segmentation(inside.astype(np.uint8), ijk_to_ras, {1: "RICA"}),
        "start_ras": (12, -3.5, 26),
        "end_ras": (12, -3.5, 54),
    }


@pytest.fixture(scope="module")
def readers_folder(tmp_path_factory, readers_data):
    """The files that the examples name."""
    folder = tmp_path_factory.mktemp("examples")
    for name in ("dicom-folder", "scans/neck", "study", "out"):
        (folder / name).mkdir(parents=True)
    write_volume(read_volume(resource_path("SampleData", "simulated-cta.nrrd")), folder / "scan.nii.gz")
    neck = simulate_neck(1).scan
    for name in ("dicom-folder", "scans/neck"):
        write_phase_contrast(neck, folder / name)
    write_ct_series(readers_data["scan"], folder / "study", SeriesNumber=4)
    for name in ("out/arteries.seg.nrrd", "reference.seg.nrrd"):
        write_segmentation(readers_data["segmentation"], folder / name)
    write_necks(folder / "labelled", 1)
    return folder


_OUTCOMES = {
    "batch.md": lambda names: not names["cohort"].failed,
    "cta-tools.md": lambda names: names["mask"].array.any(),
    "cta.md": lambda names: "LICA" in names["arteries"].names.values(),
    "flow-models.md": lambda names: "LICA" in names["neck"].flows_ml_min,
    "flow.md": lambda names: "LICA" in names["result"].flows_ml_min,
    "metrics.md": lambda names: names["scores"].mean_dice == 1,
}


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name)
        for page in sorted(PAGES)
        if python_examples(page) and page.name != "console.md"  # Testing/slicer runs that one.
    ],
)
def test_a_pages_python_examples_run_as_written(page, readers_data, readers_folder, monkeypatch):
    monkeypatch.chdir(readers_folder)
    names = dict(readers_data)
    for code in python_examples(page):
        exec(code, names)
    if page.name in _OUTCOMES:
        assert _OUTCOMES[page.name](names)
