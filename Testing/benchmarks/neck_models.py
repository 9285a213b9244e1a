"""Score neck models on the frozen test necks, which are simulated over a person left out of training.

    PYTHONPATH=.:Testing python Testing/benchmarks/neck_models.py [MODEL ...] [--person FILE]

Tune on other necks: give --first-seed, and a person who is in the training set.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage
from support.data import REAL_DATA

from VesselSegLogic import InputError, measure_flow, segment_neck
from VesselSegLogic.flow.correction.correct import correct_scan
from VesselSegLogic.flow.quantification.totals import CEREBRAL
from VesselSegLogic.networks.catalogue import bundled_models
from VesselSegLogic.training.neck import diseased_neck, random_neck, simulate_neck
from VesselSegLogic.training.neck.protocol import random_protocol
from VesselSegLogic.training.neck.real_tissue import read_tissues


def low_venc_neck(seed, tissues):
    """A healthy neck at a VENC far under its peak velocity."""
    rng = np.random.default_rng([seed, 5])
    protocol = replace(random_protocol(rng), venc_cm_s=rng.uniform(15, 25))
    return simulate_neck(seed, protocol=protocol, tissues=tissues)


FIRST_SEED = 9_000_000
SETS = {
    "general": (random_neck, range(300), 276_847),
    "diseased": (diseased_neck, range(1000, 1100), 90_054),
    "low-VENC": (low_venc_neck, range(2000, 2050), 47_826),
}
"""The simulator, the seeds after the first, and the sum of the true flows, which any change would move."""
FINE_MM = 0.7
MOVED = "true outlines, a pixel off"
DOUBTS = ("uncertain_naming", "doubtful_artery")


def moved(truth, seed):
    """Each region a pixel larger, smaller or aside, by turns. One that would vanish keeps its middle."""
    labels, result = truth.array[0], np.zeros_like(truth.array)
    for value in truth.names:
        region = labels == value
        depth = ndimage.distance_transform_edt(region)
        larger, smaller = ndimage.binary_dilation(region), depth >= min(1.1, depth.max())
        region = (larger, smaller, np.roll(region, 1, axis=seed % 2))[(seed + value) % 3]
        result[0, region & np.isin(labels, (0, value))] = value
    return replace(truth, array=result)


def masks(regions):
    return {name: regions.array == value for value, name in regions.names.items()}


def score_neck(neck, corrected, model, seed):
    """A row for each artery that is there or was named. A missed or invented one has Dice 0."""
    try:
        found = moved(neck.truth, seed) if model == MOVED else segment_neck(corrected, model=model)
    except InputError:
        found = None
    result = found and measure_flow(corrected, found)
    vessels = {vessel.name: vessel for vessel in result.vessels} if result else {}
    doubts = [finding.vessel for finding in result.findings if finding.code in DOUBTS] if result else []
    ours, theirs = masks(found) if found else {}, masks(neck.truth)
    acquired = "up to" if neck.scan.acquired_pixel_area_mm2 <= FINE_MM**2 else "over"
    images = "phase alone" if neck.scan.magnitude is None else "with magnitude"
    for name in sorted({*neck.flows_ml_min, *ours}):
        sizes = [each[name].sum() if name in each else 0 for each in (ours, theirs)]
        common = (ours[name] & theirs[name]).sum() if all(sizes) else 0
        vessel, named = vessels.get(name), common > min(sizes) / 2
        yield {
            "model": model,
            "seed": seed,
            "group": neck.group,
            "protocol": f"{acquired} {FINE_MM} mm, {images}",
            "artery": name,
            "dice": 2 * common / max(sum(sizes), 1),
            "named": named,
            "doubted": any(name in doubt for doubt in doubts),
            "area_error": sizes[0] / sizes[1] - 1 if named else None,
            "true": neck.flows_ml_min.get(name),
            "measured": vessel and vessel.flow_ml_min,
            "plain": vessel and vessel.flow_plain_ml_min,
            "uncertainty": vessel and vessel.uncertainty_ml_min,
            "refused": found is None,
        }


def summary(rows):
    real, measured = rows[rows.true.notna()], rows[rows.measured.notna()]
    error = (rows.measured.fillna(0) - rows.true.fillna(0)).abs()

    def within(share, column="measured"):
        return 100 * ((real[column] - real.true).abs() <= np.maximum(share * real.true.abs(), 5)).mean()

    # A doubt counts as the flag of a wrong total only on an artery that is wrong.
    cerebral = rows.assign(flagged=rows.doubted & (error > 0.15 * rows.true.fillna(0).abs()))
    necks = cerebral[rows.artery.isin(CEREBRAL)].groupby("seed")
    totals, counts = necks[["measured", "true"]].sum(), necks[["measured", "true"]].count()
    total_error, is_given = (totals.measured / totals.true - 1).abs(), counts.measured == len(CEREBRAL)
    above_bifurcation = necks.group.first() != "common_carotid"
    return pd.Series(
        {
            "necks": rows.seed.nunique(),
            "refused": rows[rows.refused].seed.nunique(),
            "dice": rows.groupby("seed").dice.mean().mean(),
            "area error %": 100 * rows.area_error.abs().mean(),
            "named %": 100 * real.named.mean(),
            "empty %": 100 * real.measured.isna().mean(),
            "within 10%": within(0.1),
            "within 8%": within(0.08),
            "given 25% wrong %": 100 * (error > np.maximum(rows.true.abs() / 4, 5))[measured.index].mean(),
            "plain within 8%": within(0.08, "plain"),
            # An artery without a flow counts as 0 in this one, although the product leaves that total empty.
            "total error %": 100 * total_error[above_bifurcation].mean(),
            "given total error %": 100 * total_error[is_given].mean(),
            "silently wrong": (is_given & (total_error > 0.15) & ~necks.flagged.any()).sum(),
            "empty or doubted %": 100
            * (~is_given | necks.doubted.any())[counts.true == len(CEREBRAL)].mean(),
            "covered %": 100 * (error[measured.index] <= measured.uncertainty).mean(),
            "uncertainty %": 100 * (measured.uncertainty / measured.measured.abs()).median(),
        }
    )


def as_table(rows):
    numbers = ("area_error", "true", "measured", "plain", "uncertainty")
    return pd.DataFrame(rows).astype(dict.fromkeys(numbers, float))


def print_summaries(table):
    for model, own in table.groupby("model", sort=False):
        parts = [("all", own), *own.groupby("group"), *own.groupby("protocol")]
        groups = {name: summary(part) for name, part in parts}
        print(f"\n{model}\n{pd.DataFrame(groups).T.round(3).to_string()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--person", type=Path, default=REAL_DATA / "pcmri/neck-anatomy/person-b.nii.gz")
    parser.add_argument("models", nargs="*", default=bundled_models("flow"))
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--necks", type=int, help="only this many of each set")
    parser.add_argument("--csv", type=Path, help="write every artery's row here")
    arguments = parser.parse_args()
    tissues, tables = read_tissues([arguments.person]), []
    for name, (simulate, numbers, frozen_ml_min) in SETS.items():
        rows, flow_ml_min = [], 0.0
        for seed in (arguments.first_seed + number for number in numbers[: arguments.necks]):
            neck = simulate(seed, tissues=tissues)
            flow_ml_min += sum(neck.flows_ml_min.values())
            corrected = correct_scan(neck.scan)
            rows += [
                row
                for model in (*arguments.models, MOVED)
                for row in score_neck(neck, corrected, model, seed)
            ]
        state = "frozen" if round(flow_ml_min) == frozen_ml_min else f"NOT frozen ({flow_ml_min:.0f} mL/min)"
        print(f"\nThe {name} necks, {state}")
        tables.append(as_table(rows))
        print_summaries(tables[-1])
    if arguments.csv:
        pd.concat(tables).to_csv(arguments.csv, index=False)


if __name__ == "__main__":
    main()
