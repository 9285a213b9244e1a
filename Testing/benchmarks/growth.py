"""Ten times the slices, frames, seeds and cases. Time and memory should grow by ten at most.

The CT is a narrow column of a simulated neck, stacked, so that the slices are many and the run is short.
"""

import contextlib
import os
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from support.artery_phantom import ArteryPhantom
from support.benchmark import measure_once, print_table
from support.ct_study import write_ct_series
from support.flow_phantom import flow_phantom
from support.pcmri_files import write_siemens
from support.workloads import seeds_in, simulated_head

import VesselSegLogic as logic
from VesselSegLogic.batch.run import run_batch
from VesselSegLogic.cta.lumen.measure import measure_lumen
from VesselSegLogic.cta.subtract import subtract
from VesselSegLogic.io.export.phase_contrast import write_phase_contrast
from VesselSegLogic.io.segmentation import write_segmentation
from VesselSegLogic.jobs.export import Exportable, export
from VesselSegLogic.jobs.flow import FlowRequest, run_flow

FACTOR = 10
SLICES, FRAMES, SEEDS, CASES = 60, 30, 10, 4
PERIOD_SLICES, HALF_WIDTH = 40, 48


@cache
def head():
    return simulated_head()


def column(slices):
    """The lower neck, mirrored end to end so that its arteries run on."""
    scan, truth = head()
    j, i = np.argwhere(truth.array[:PERIOD_SLICES]).mean(axis=0)[1:].astype(int).clip(HALF_WIDTH)
    box = np.s_[:PERIOD_SLICES, j - HALF_WIDTH : j + HALF_WIDTH, i - HALF_WIDTH : i + HALF_WIDTH]
    return (stacked(one, box, slices) for one in (scan, truth))


def stacked(volume, box, slices):
    part = volume.array[box]
    return replace(volume, array=np.pad(part, [(0, slices - len(part)), (0, 0), (0, 0)], mode="symmetric"))


def by_slices(count):
    scan, truth = column(count)
    files, seeds, smooth = write_ct_series(scan, "dicom"), seeds_in(scan, truth, 1), logic.denoise(scan)
    plain = scan.with_array(np.where(truth.array, np.int16(45), scan.array))
    result = Exportable(segmentation=truth, made="manual", source_files=files, angiogram=scan)
    tube, tube_labels = (stacked(one, np.s_[20:60], count) for one in ArteryPhantom().scan())
    yield "Read DICOM CT", lambda: logic.read_volume("dicom")
    yield "CTA", lambda: logic.segment_cta(scan)
    yield "Denoise", lambda: logic.denoise(scan)
    yield "Grow", lambda: logic.grow_region(smooth, seeds)
    yield "Subtract", lambda: subtract(scan, plain)
    yield "Lumen", lambda: measure_lumen(tube, tube_labels)
    yield "Compare", lambda: logic.compare(replace(truth, array=np.roll(truth.array, 1, axis=2)), truth)
    yield "Export", lambda: export(result, "exported")


def by_frames(count):
    scan, rois = flow_phantom(frames=count, size=192)
    write_siemens(scan, "cine")
    write_segmentation(rois, "rois.seg.nrrd")
    yield "Flow with its report", lambda: run_flow(FlowRequest(paths="cine", rois="rois.seg.nrrd"), "flow")


def by_seeds(count):
    scan, truth = head()
    smooth, seeds = logic.denoise(scan), seeds_in(scan, truth, count)
    yield "Grow", lambda: logic.grow_region(smooth, seeds)


def by_cases(count):
    scan, rois = flow_phantom(frames=4, size=96)
    write_phase_contrast(scan, Path())
    write_segmentation(rois, "rois.seg.nrrd")
    for number in range(count):
        for suffix in (".nii.gz", ".json"):
            os.link(f"phase{suffix}", f"case{number}{suffix}")
    Path("list.csv").write_text(
        "scan,rois\n" + "".join(f"case{n}.nii.gz,rois.seg.nrrd\n" for n in range(count))
    )

    def batch():
        assert not run_batch("list.csv", "cohort").failed

    yield "Batch", batch
    yield "Resuming a batch", batch


def time_works(works, unit, count):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return {name: measure_once(f"{name}, {count} {unit}", work) for name, work in works(count)}


def main():
    cells = {}
    for works, unit, count in (
        (by_slices, "slices", SLICES),
        (by_frames, "frames", FRAMES),
        (by_seeds, "seeds", SEEDS),
        (by_cases, "cases", CASES),
    ):
        # The first round also loads kernels and models.
        _, usual, more = (time_works(works, unit, size) for size in (2 * count // 3, count, FACTOR * count))
        for name, timed in usual.items():
            cells[f"{name}, {count} {unit}"] = {
                "Usual": timed.cell,
                "Ten times": more[name].cell,
                "Time grows by": f"{more[name].wall_s / timed.wall_s:.1f}",
            }
    print_table("Work", cells)


if __name__ == "__main__":
    main()
