"""Score neck models on the 300 frozen test necks, which are simulated over a person left out of training.

    PYTHONPATH=.:Testing python Testing/benchmarks/neck_models.py [MODEL ...] [--person FILE]

Tune on other necks: give --first-seed, and a person who is in the training set.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from support.data import REAL_DATA

from VesselSegLogic import InputError, compare, measure_flow, segment_neck
from VesselSegLogic.networks.catalogue import bundled_models
from VesselSegLogic.training.neck import random_neck
from VesselSegLogic.training.neck.real_tissue import read_tissues

FIRST_SEED, NECKS = 9_000_000, 300
FROZEN_FLOW_ML_MIN = 276_847
"""The sum of all true flows in the test necks. It changes if the generator or the person does."""
CEREBRAL = ("RICA", "LICA", "RVA", "LVA")
FINE_MM = 0.7
TRUE_OUTLINES = "true outlines"


def score_arteries(neck, found):
    """A row for each artery that is there or was named. A missed or invented one has Dice 0."""
    flows = measure_flow(neck.scan, found).flows_ml_min if found else {}
    scores = compare(found, neck.truth) if found else None
    doubted = {name for finding in found.findings for name in finding.vessel.split("/")} if found else ()
    for name in sorted({*neck.flows_ml_min, *flows}):
        both = name in flows and name in neck.flows_ml_min
        yield {
            "artery": name,
            "dice": scores[name].dice if both else 0.0,
            "named": both and max(scores[name].precision, scores[name].recall) > 0.5,
            "doubted": name in doubted,
            "true": neck.flows_ml_min.get(name, np.nan),
            "measured": flows.get(name, np.nan),
            "refused": found is None,
        }


def score_neck(neck, model):
    try:
        found = neck.truth if model == TRUE_OUTLINES else segment_neck(neck.scan, model=model)
    except InputError:
        found = None
    return [{"model": model, "group": neck.group, **row} for row in score_arteries(neck, found)]


def protocol_class(scan):
    pixels = "up to" if scan.acquired_pixel_area_mm2 <= FINE_MM**2 else "over"
    return f"{pixels} {FINE_MM} mm, {'phase alone' if scan.magnitude is None else 'with magnitude'}"


def summary(rows):
    real = rows[rows.true.notna()]
    error = (real.measured - real.true).abs()
    with_total = rows[rows.artery.isin(CEREBRAL) & (rows.group != "common_carotid")]
    # An artery that is missed counts as no flow here, although the product leaves that total empty.
    totals = with_total.groupby("seed")[["measured", "true"]].sum()
    wrong = rows[~rows.named & rows.measured.notna()]
    return pd.Series(
        {
            "necks": rows.seed.nunique(),
            "refused": rows[rows.refused].seed.nunique(),
            "dice": rows.groupby("seed").dice.mean().mean(),
            "named %": 100 * real.named.mean(),
            "missed": real.measured.isna().sum(),
            "wrong": len(wrong),
            "wrong, no doubt": (~wrong.doubted).sum(),
            "doubted %": 100 * rows.doubted.mean(),
            "flow ok %": 100 * (error <= np.maximum(0.1 * real.true.abs(), 5)).mean(),
            "total error %": 100 * (totals.measured / totals.true - 1).abs().mean(),
        }
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--person", type=Path, default=REAL_DATA / "pcmri/neck-anatomy/person-b.nii.gz")
    parser.add_argument("models", nargs="*", default=bundled_models("flow"))
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--necks", type=int, default=NECKS)
    parser.add_argument("--csv", type=Path, help="write every artery's row here")
    arguments = parser.parse_args()
    tissues = read_tissues([arguments.person])
    rows, flow_ml_min = [], 0.0
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.necks):
        neck = random_neck(seed, tissues=tissues)
        flow_ml_min += sum(neck.flows_ml_min.values())
        for model in (*arguments.models, TRUE_OUTLINES):
            rows += [
                {"seed": seed, "protocol": protocol_class(neck.scan), **row}
                for row in score_neck(neck, model)
            ]
    table = pd.DataFrame(rows)
    if arguments.csv:
        table.to_csv(arguments.csv, index=False)
    frozen = round(flow_ml_min) == FROZEN_FLOW_ML_MIN
    print(
        "The frozen test necks" if frozen else f"NOT the frozen test necks ({flow_ml_min:.0f} mL/min in all)"
    )
    for model, own in table.groupby("model", sort=False):
        parts = [("all", own), *own.groupby("group"), *own.groupby("protocol")]
        groups = {name: summary(part) for name, part in parts}
        print(f"\n{model}\n{pd.DataFrame(groups).T.round(3).to_string()}")


if __name__ == "__main__":
    main()
