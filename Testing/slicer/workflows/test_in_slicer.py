"""Starts the real Slicer application and has its test runner run the module's tests."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
MODULE_FOLDER = HERE.parents[2] / "VesselSeg"

pytestmark = pytest.mark.skipif(not shutil.which("Slicer"), reason="3D Slicer is not on PATH as Slicer")


@pytest.mark.parametrize(
    ("options", "suites"),
    [
        pytest.param([], ["VesselSeg", "panel_workflows"], id="with a main window"),
        pytest.param(["--no-main-window"], ["VesselSeg", "console_workflows"], id="without a main window"),
    ],
)
def test_slicers_test_runner_passes_and_skips_nothing(options, suites, tmp_path):
    runs = [f"slicer.testing.runUnitTest({str(HERE)!r}, {name!r})" for name in suites]
    code = "; ".join(["import slicer.testing", *runs])
    command = ["Slicer", "--no-splash", "--testing", *options, "--additional-module-paths", MODULE_FOLDER]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run = subprocess.run(
        [*command, "--python-code", code],
        env=environment | {"VESSELSEG_PYTHON": sys.executable},
        cwd=tmp_path,  # In testing mode, Slicer leaves a DICOM database in its working folder.
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=1800,
    )
    print(run.stdout)
    verdicts = re.findall(r"^Ran [1-9]\d* tests? in .*\s+(OK.*|FAILED.*)$", run.stdout, re.M)
    assert verdicts == ["OK"] * len(suites)
    assert run.returncode == 0
