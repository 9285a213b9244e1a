"""Score CTA models on simulated scans over a head left out of training, and on real plain scans.

python Testing/benchmarks/cta_models.py [MODEL...]
"""

import sys

import numpy as np
import pandas as pd
import torch
from scipy import ndimage
from support.data import REAL_DATA
from support.left_out_head import LeftOutHead, scanned

from VesselSegLogic import compare, read_volume
from VesselSegLogic.arteries import ARTERIES, UNNAMED, mirrored
from VesselSegLogic.cta.naming import label_arteries
from VesselSegLogic.cta.predict import predict_cta
from VesselSegLogic.cta.segment import separate
from VesselSegLogic.networks.catalogue import bundled_models
from VesselSegLogic.networks.model import load_model
from VesselSegLogic.training.head.scanner import Protocol

SEEDS = range(4)
PROTOCOLS = {
    "full dose": Protocol(),
    "quarter dose": Protocol(noise_hu=24),
    "bright veins, 1.5 mm": Protocol(late_share=0.85, slice_mm=1.5),
}
PLAIN_SCANS = ("head-neck-plain-3mm.nii.gz", "dicom-tilted")
OTHER_SIDE = np.array([0, *(mirrored(artery).label if artery.side else 255 for artery in ARTERIES)])


def scores(patient, truth, separation):
    true, found = truth.array, separation.arteries.array
    overall = compare(separation.arteries, truth).overall
    named = (true > 0) & (true != UNNAMED.label)
    beside_named = ndimage.binary_dilation(named, iterations=3) & (true != UNNAMED.label)
    given = (found > 0) & (found != UNNAMED.label)
    bone, vein = patient.plain.numpy() > 200, patient.late.numpy() > 0.6
    return {
        "Dice": overall.dice,
        "clDice": overall.cldice,
        "named Dice": 2 * (named & (found > 0)).sum() / (named.sum() + (beside_named & (found > 0)).sum()),
        "named right %": 100 * np.mean(found[named] == true[named]),
        "name wrong %": 100 * np.mean(~beside_named[given] | (named & (found != true))[given]),
        "other side %": 100 * np.mean(found[named] == OTHER_SIDE[true[named]]),
        "bone in arteries %": 100 * np.mean((bone & (true == 0))[found > 0]),
        "veins taken %": 100 * np.mean(found[vein] > 0),
        "bone removed %": 100 * np.mean(separation.bone[bone]),
        "artery removed %": 100 * np.mean(separation.bone[true > 0]),
    }


def false_artery_ml(model, name):
    found = predict_cta(read_volume(REAL_DATA / "ct" / name), load_model("cta", model), torch.device("cpu"))
    return (
        np.count_nonzero((label_arteries(found) > 0) & (found.artery > 0))
        * found.scan.voxel_volume_mm3
        / 1000
    )


def main(models):
    head, rows = LeftOutHead(REAL_DATA), []
    for seed in SEEDS:
        patient = head.patient(seed)
        for name, protocol in PROTOCOLS.items():
            volume, truth = scanned(patient, protocol, seed)
            for model in models:
                rows.append(
                    {"model": model, "scan": name, **scores(patient, truth, separate(volume, model=model))}
                )
    print(pd.DataFrame(rows).groupby(["model", "scan"], sort=False).mean().round(3).T.to_string())
    for model in models:
        for name in PLAIN_SCANS:
            print(f"{model} on {name}, which has no contrast: {false_artery_ml(model, name):.2f} mL")


if __name__ == "__main__":
    main(sys.argv[1:] or bundled_models("cta"))
