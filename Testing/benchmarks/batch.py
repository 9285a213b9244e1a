"""A batch of phase-contrast scans at two sizes, and resuming it: the time for a case must not grow."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from support.benchmark import measure

from VesselSegLogic.batch.run import run_batch
from VesselSegLogic.io.export.phase_contrast import write_phase_contrast
from VesselSegLogic.training.neck import simulate_neck


def time_batch(folder, count):
    for number in range(count):
        shutil.copytree(folder / "neck", folder / f"{count}" / f"{number}")
    for title in ("batch of", "resuming"):
        timed = measure(
            f"{title} {count} flow scans",
            lambda: run_batch(folder / f"{count}", folder / f"out{count}"),
            repeats=1,
        )
        assert not timed.result.failed


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        Path(scratch, "neck").mkdir()
        write_phase_contrast(simulate_neck(1).scan, Path(scratch, "neck"))
        for count in (5, 50):
            time_batch(Path(scratch), count)
