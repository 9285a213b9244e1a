"""Small folders of labelled cases, for the tests of training and of the studies."""

import csv

import numpy as np

from VesselSegLogic import Segmentation, Volume
from VesselSegLogic.training.cases import save_case
from VesselSegLogic.training.neck import Protocol, simulate_neck

from .label_maps import winding_tubes

SMALL_NECK = Protocol(pixel_mm=0.9, field_of_view_mm=(115, 135), frames=2)


def tube_cta(seed, shape=(24, 48, 48)):
    """Two bright arteries and a plate of bone in soft tissue, beside a strip of air, on voxels of 1 mm."""
    labels = winding_tubes(shape, (2.5, 2), seed=seed)
    hu = np.where(labels, 400, 50) + np.random.default_rng(seed).normal(0, 10, shape)
    hu[:, :2], hu[:, 4:7] = -1000, 1100
    ijk_to_ras = np.eye(4)
    return Volume(hu.astype(np.int16), ijk_to_ras), Segmentation(labels, ijk_to_ras, {1: "RICA", 2: "LICA"})


def write_ctas(folder, patients):
    for seed in range(patients):
        save_case(folder, f"p{seed}", *tube_cta(seed))
    return folder


def write_necks(folder, patients):
    for seed in range(patients):
        neck = simulate_neck(seed, protocol=SMALL_NECK)
        save_case(folder, f"p{seed}", neck.scan, neck.truth)
    return folder


def read_table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
