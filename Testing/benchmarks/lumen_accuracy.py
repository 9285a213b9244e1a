"""Errors of stenosis and diameter on simulated arteries of random size, course, blur, noise and contrast."""

import numpy as np
from support.artery_phantom import ArteryPhantom

from VesselSegLogic.cta.lumen.measure import measure_lumen

KINDS = {
    "concentric": {},
    "eccentric": {"shape": "eccentric"},
    "flat": {"shape": "flat"},
    "calcified ring": {"calcified": 1},
    "calcified crescent": {"shape": "eccentric", "calcified": 1},
    "half a calcified ring": {"calcified": 0.5},
    "calcified wedge in soft plaque": {"shape": "eccentric", "calcified": 0.3},
}


def random_phantom(random, percent, **kind):
    pixel_mm = random.uniform(0.4, 0.55)
    return ArteryPhantom(
        diameter_mm=random.uniform(4, 6),
        percent=percent,
        calcium_hu=random.uniform(900, 1400),
        lesion_mm=random.uniform(12, 20),
        bend_radius_mm=random.uniform(35, 100),
        tilt_degrees=random.uniform(0, 35),
        spacing_mm=(random.uniform(0.5, 0.75), pixel_mm, pixel_mm),
        blur_mm=random.uniform(0.3, 0.5),
        noise_hu=random.uniform(8, 25),
        lumen_hu=random.uniform(300, 500),
        seed=int(random.integers(1000)),
        **kind,
    )


def errors(phantom):
    """In points of stenosis, and in mm of the narrowest (if over 1.5 mm) and the reference diameter."""
    stenosis = measure_lumen(*phantom.scan()).arteries[0].stenosis
    if stenosis is None:
        return np.nan, np.nan, np.nan
    true_mm = phantom.diameter_mm * (1 - phantom.percent / 100)
    narrowest_mm = stenosis.min_diameter_mm - true_mm if true_mm > 1.5 else np.nan
    return (
        stenosis.percent - phantom.percent,
        narrowest_mm,
        stenosis.reference_diameter_mm - phantom.diameter_mm,
    )


def main(count=17, seed=1):
    random = np.random.default_rng(seed)
    print("| Plaque | Within 5 points | Worst, points | Within 0.2 mm | Worst, mm | Reference, mm |")
    for name, kind in KINDS.items():
        rows = [errors(random_phantom(random, percent, **kind)) for percent in np.linspace(0, 80, count)]
        points, narrowest_mm, reference_mm = np.array(rows).T
        worst = [column[np.nanargmax(np.abs(column))] for column in (points, narrowest_mm, reference_mm)]
        print(
            f"| {name} | {np.sum(np.abs(points) <= 5)} of {count} | {worst[0]:+.1f} "
            f"| {np.sum(np.abs(narrowest_mm) <= 0.2)} of {np.isfinite(narrowest_mm).sum()} | {worst[1]:+.2f} "
            f"| {worst[2]:+.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
