"""Every segmentation metric beside MONAI's HD95 alone, for each label and for all of them together.

The maps are ten simulated tubes in 512 x 512 x 460, with their labels and as one mask. MONAI gets its masks
ready made.
"""

import numpy as np
import torch
from monai.metrics import compute_hausdorff_distance
from support.benchmark import measure, print_ratio
from support.label_maps import label_volume, winding_tubes

from VesselSegLogic import compare

RADII = (6, 6, 4, 4, 4, 4, 8, 8, 3, 2)
SPACING_MM = (0.625, 0.45, 0.45)


def race(title, predicted, true):
    values = np.unique(true[true > 0])
    pairs = [(predicted == value, true == value) for value in values]
    pairs += [(predicted > 0, true > 0)] * (len(values) > 1)

    def peer():
        for pair in pairs:
            masks = (torch.from_numpy(mask)[None, None] for mask in pair)
            compute_hausdorff_distance(*masks, include_background=True, percentile=95, spacing=SPACING_MM)

    volumes = [label_volume(array, SPACING_MM) for array in (predicted, true)]
    ours = measure(f"every metric, {title}", lambda: compare(*volumes))
    print_ratio(ours, measure(f"MONAI's HD95, {title}", peer, repeats=1), target=5)


if __name__ == "__main__":
    maps = [winding_tubes((460, 512, 512), RADII, seed=0, jitter=jitter) for jitter in (1.5, 0)]
    race("ten labels", *maps)
    race("one mask", *(np.minimum(labels, 1) for labels in maps))
