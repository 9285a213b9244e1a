"""Every segmentation metric beside MONAI's HD95 alone, for the same labels and for all of them together.

PYTHONPATH=.:Testing python Testing/benchmarks/metrics.py [LABEL_MAP]

Without a label map it uses ten simulated tubes in 512 x 512 x 460. A given one is compared with a moved copy.
"""

import sys
import time

import numpy as np
import torch
from monai.metrics import compute_hausdorff_distance
from support.label_maps import label_volume, winding_tubes

import VesselSegLogic

RADII = (6, 6, 4, 4, 4, 4, 8, 8, 3, 2)


def label_maps():
    if len(sys.argv) > 1:
        reference = VesselSegLogic.read_segmentation(sys.argv[1])
        return reference.with_array(np.roll(reference.array, (1, 1), (0, 2))), reference
    arrays = (winding_tubes((460, 512, 512), RADII, seed=0, jitter=jitter) for jitter in (1.5, 0))
    return tuple(label_volume(array, (0.625, 0.45, 0.45)) for array in arrays)


def monai_seconds(predicted, true, spacing_mm):
    """Making the masks is not counted."""
    masks = [torch.from_numpy(mask)[None, None] for mask in (predicted, true)]
    start = time.perf_counter()
    compute_hausdorff_distance(*masks, include_background=True, percentile=95, spacing=spacing_mm.tolist())
    return time.perf_counter() - start


def main():
    prediction, reference = label_maps()
    warm_up = label_volume(np.ones((3, 3, 3), np.uint8))
    VesselSegLogic.compare(warm_up, warm_up)
    start = time.perf_counter()
    comparison = VesselSegLogic.compare(prediction, reference)
    ours = time.perf_counter() - start
    spacing_mm = reference.spacing_mm
    per_label = sum(
        monai_seconds(prediction.array == value, reference.array == value, spacing_mm)
        for value in np.unique(reference.array[reference.array > 0])
    )
    overall = monai_seconds(prediction.array > 0, reference.array > 0, spacing_mm)
    print(f"{len(comparison.regions)} labels in {reference.array.shape}, Dice {comparison.overall.dice:.3f}")
    print(f"every metric: {ours:.2f} s")
    print(f"MONAI's HD95: {per_label:.2f} s for the labels and {overall:.2f} s for all together")
    print(f"ratio: {(per_label + overall) / ours:.1f} (target 5)")


if __name__ == "__main__":
    main()
