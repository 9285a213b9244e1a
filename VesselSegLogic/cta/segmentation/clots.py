"""Keeping the clots that can be in an artery."""

from dataclasses import replace

import numpy as np

from ...core.morphology import connected_components
from ...core.volume import Volume
from .prediction import Prediction, Voxels

_LEAST_MM3 = 8


def clean_clots(found: Prediction, volume: Volume) -> Prediction:
    """Keep each piece that has a likely core, and give its voxels the names that the whole of it supports."""
    clot = found.clot
    if not len(clot.kji):
        return found
    pieces = connected_components(clot.region)
    sizes = np.bincount(pieces)
    means = np.column_stack([np.bincount(pieces, votes) / sizes for votes in clot.names.T])
    named = Voxels(clot.kji, clot.logits, clot.names * means[pieces])
    cores_mm3 = np.bincount(pieces, clot.logits > 0) * found.scan.voxel_volume_mm3
    return replace(found, clot=named.part(cores_mm3[pieces] >= _LEAST_MM3))
