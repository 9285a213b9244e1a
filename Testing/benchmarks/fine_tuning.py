"""Fine-tune the bundled flow model on twenty simulated cases of an unfamiliar scanner, and score the gain.

    python Testing/benchmarks fine_tuning
    PYTHONPATH=.:Testing python Testing/benchmarks/fine_tuning.py [--folder DIR] [OPTIONS OF vesselseg train]

Everything but the simulation goes through the commands that a site would run.
"""

import argparse
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from support.benchmark import measure

from VesselSegLogic.networks.catalogue import DEFAULT_MODELS
from VesselSegLogic.training.cases import save_case
from VesselSegLogic.training.neck import Protocol, simulate_neck
from VesselSegLogic.training.neck.simulate import random_group

LOW_FIELD = Protocol(
    pixel_mm=0.75,
    zero_filling=2,
    thickness_mm=8,
    frames=8,
    venc_cm_s=150,
    snr=6,
    inflow_gain=0,
    ghosting=0.05,
)
"""Coarser, thicker and noisier than the bundled models' scans, with a higher VENC and no bright blood."""
USUAL = Protocol(frames=8)
SETS = {
    "site": (LOW_FIELD, range(30_000_000, 30_000_020)),
    "held-out": (LOW_FIELD, range(30_001_000, 30_001_040)),
    "usual-scanner": (USUAL, range(30_002_000, 30_002_020)),
}
TARGET_S = 15 * 60


def write_cases(folder, protocol, seeds):
    for seed in seeds:
        rng = np.random.default_rng([seed, 1])
        posed = replace(protocol, rotation_degrees=rng.normal(0, 5), off_centre_mm=rng.normal((0, 10), 4))
        neck = simulate_neck(seed, group=random_group(rng), protocol=posed)
        save_case(folder, f"patient-{seed}", neck.scan, neck.truth)


def vesselseg(*arguments):
    subprocess.run([sys.executable, "-m", "VesselSegLogic.cli", *map(str, arguments)], check=True)


def gain(cases, output, bundled, tuned):
    """Print the paired change in mean Dice, and return the low end of its interval by patient."""
    print(f"\n{cases.name}", flush=True)
    vesselseg("evaluate", "flow", cases, "-o", output, "--model", tuned, "--model", bundled)
    test = pd.read_csv(output / "tests.csv").query("between == 'models'").iloc[0]
    print(f"Change in Dice {test.difference:+.3f} (95%: {test.lower:+.3f} to {test.upper:+.3f})")
    return test.lower


def run(folder, options):
    for name, (protocol, seeds) in SETS.items():
        write_cases(folder / name, protocol, seeds)
    bundled, tuned = DEFAULT_MODELS["flow"], folder / "fine-tuned.safetensors"
    command = ("train", "flow", "--start-from", bundled, "--data", folder / "site", "-o", tuned, *options)
    training = measure("vesselseg train flow, on 20 cases", lambda: vesselseg(*command), repeats=1)
    least_gain = gain(folder / "held-out", folder / "scores", bundled, tuned)
    gain(folder / "usual-scanner", folder / "usual-scores", bundled, tuned)
    verdict = "met" if least_gain > 0 and training.wall_s < TARGET_S else "MISSED"
    print(f"\nTarget, a measurable gain within {TARGET_S // 60} minutes: {verdict}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--folder", type=Path, help="a new folder in which to keep the cases and results")
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as temporary:
        run(arguments.folder or Path(temporary), options)


if __name__ == "__main__":
    main()
