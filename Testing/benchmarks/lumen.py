"""Nine simulated arteries of real lengths in 512 x 512 x 460, with bony canals and calcified stenoses."""

import numpy as np
from support.artery_phantom import ArteryPhantom, side_by_side
from support.benchmark import measure

from VesselSegLogic.cta.lumen.measure import measure_lumen

TARGET_S = 3
PAIRED = {
    "ICA": {
        "height_mm": 150,
        "bone_between_mm": (10, 50),
        "percent": 60,
        "calcified": 1,
        "lesion_at_mm": -60,
    },
    "ECA": {"height_mm": 70, "diameter_mm": 3.5},
    "VA": {"height_mm": 220, "diameter_mm": 3.3, "bone_between_mm": (-35, 35)},
    "CCA": {"height_mm": 100, "diameter_mm": 7},
}


def main():
    arteries = {side + kind: options for kind, options in PAIRED.items() for side in "RL"}
    arteries["BA"] = {"height_mm": 30, "diameter_mm": 3.3}
    phantoms = [
        ArteryPhantom(name, bend_radius_mm=400, tilt_degrees=3, seed=seed, **options)
        for seed, (name, options) in enumerate(arteries.items())
    ]
    volume, segmentation = side_by_side(phantoms, (460, 512, 512))
    timing = measure("measure_lumen", lambda: measure_lumen(volume, segmentation))
    length_mm = np.sum([artery.profile.distance_mm[-1] for artery in timing.result.arteries])
    verdict = "met" if timing.wall_s < TARGET_S else "MISSED"
    print(f"  {length_mm:.0f} mm of artery; target {TARGET_S} s {verdict}")


if __name__ == "__main__":
    main()
