"""Every feature from Python, as a command and in a batch, on a small and a large simulated input.

Python's figures are for arrays in memory, once kernels and models are loaded. A command's include start-up
and files. `panel` times the panel and the console, and `growth` ten times the usual sizes.
"""

import contextlib
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from support.benchmark import measure_once, print_table
from support.ct_study import write_ct_series
from support.workloads import enlarged, seeds_in, simulated_head, with_noise, write_neck

import VesselSegLogic as logic
from VesselSegLogic.cta.lumen.measure import measure_lumen
from VesselSegLogic.cta.subtract import subtract
from VesselSegLogic.io.segmentation import write_segmentation
from VesselSegLogic.io.volume import write_volume
from VesselSegLogic.jobs.export import Exportable, export
from VesselSegLogic.training.cases import save_case

SMALL_CT_SLICES, LARGE_CT_SHAPE = 64, (300, 384, 384)
NECKS = {"small": {"pixels": 192, "frames": 8}, "large": {"pixels": 448, "frames": 40}}
COMMANDS = {
    "CTA": "cta dicom -o cta",
    "Denoise": "denoise ct.nrrd -o smooth.nrrd",
    "Grow": "grow ct.nrrd {seeds} -o grown",
    "Subtract": "subtract ct.nrrd plain.nrrd -o subtracted",
    "Lumen": "lumen ct.nrrd truth.seg.nrrd -o lumen",
    "Compare": "compare cta/arteries.seg.nrrd truth.seg.nrrd -o scores",
    "Export": "export dicom cta -o exported",
    "Flow": "flow before -o flow",
    "Flow in given ROIs": "flow before --rois rois.seg.nrrd -o given",
    "Reserve": "reserve before after -o reserve",
    "Evaluate flow on one case": "evaluate flow labelled -o evaluated",
}
BATCHES = {"CTA": "batch dicom -o cta-cohort", "Flow": "batch before -o flow-cohort"}
WITHOUT_INPUT = {
    "Help": "--help",
    "Demo": "demo",
    "Simulate a neck": "simulate flow -o simulated",
    "Fine-tune flow, 5 steps": "train flow --start-from unet --steps 5 -o model.safetensors",
}


def python_calls(scan, truth, seeds, neck_size):
    """Write the commands' inputs into the working folder, and give each feature as a function."""
    plain = with_noise(scan.with_array(np.where(truth.array, np.int16(45), scan.array)))
    files = write_ct_series(scan, "dicom")
    write_volume(scan, "ct.nrrd")
    write_volume(plain, "plain.nrrd")
    write_segmentation(truth, "truth.seg.nrrd")
    neck = write_neck(Path(), **neck_size)
    save_case("labelled", "neck", neck.scan, neck.truth)
    moved = replace(truth, array=np.roll(truth.array, 1, axis=2))
    result = Exportable(segmentation=truth, made="manual", source_files=files, angiogram=scan)
    smooth = logic.denoise(scan)

    def flow(folder, rois=None):
        cine = logic.read_phase_contrast(folder)
        return logic.measure_flow(cine, rois or logic.segment_neck(cine))

    return {
        "Read DICOM CT": lambda: logic.read_volume("dicom"),
        "CTA": lambda: logic.segment_cta(scan),
        "Denoise": lambda: logic.denoise(scan),
        "Grow": lambda: logic.grow_region(smooth, seeds),
        "Subtract": lambda: subtract(scan, plain),
        "Lumen": lambda: measure_lumen(scan, truth),
        "Compare": lambda: logic.compare(moved, truth),
        "Export": lambda: export(result, tempfile.mkdtemp(dir=".")),
        "Flow": lambda: flow("before"),
        "Flow in given ROIs": lambda: flow("before", neck.truth),
        "Reserve": lambda: logic.measure_reserve(flow("before"), flow("after")),
    }


def run_command(text, seeds):
    options = " ".join("--seed={:g},{:g},{:g}".format(*seed) for seed in seeds)
    command = [sys.executable, "-m", "VesselSegLogic.cli", *text.format(seeds=options).split()]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def time_size(size, scan, truth, seeds):
    """Yield the feature, the way in and the measurement."""
    is_first = size == "small"
    for name, call in python_calls(scan, truth, seeds, NECKS[size]).items():
        if is_first:
            call()
        yield name, "Python", measure_once(f"{name}, Python, {size}", call)
    for way, commands in (("Command", COMMANDS | (WITHOUT_INPUT if is_first else {})), ("Batch", BATCHES)):
        for name, text in commands.items():
            yield (
                name,
                way,
                measure_once(f"{name}, {way}, {size}", lambda text=text: run_command(text, seeds)),
            )


def main():
    scan, truth = simulated_head()
    small = [replace(one, array=one.array[:SMALL_CT_SLICES]) for one in (scan, truth)]
    large = [enlarged(one, LARGE_CT_SHAPE) for one in (scan, truth)]
    seeds, cells = seeds_in(*small, 2), {}
    for size, (scan, truth) in {"small": small, "large": large}.items():
        print(
            "{}: a CT of {} x {} x {}, and a cine of {pixels} x {pixels} x {frames}".format(
                size, *scan.array.shape[::-1], **NECKS[size]
            )
        )
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for name, way, timed in time_size(size, with_noise(scan), truth, seeds):
                cells.setdefault(name, {})[f"{way}, {size}"] = timed.cell
    columns = [f"{way}, {size}" for way in ("Python", "Command", "Batch") for size in NECKS]
    print_table("Feature", {name: dict.fromkeys(columns, "") | row for name, row in cells.items()})


if __name__ == "__main__":
    main()
