"""Errors of stenosis and diameter on simulated arteries of random size, course, blur, noise and contrast."""

from dataclasses import replace

import numpy as np
from support.artery_phantom import ArteryPhantom, PlaquePhantom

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
OTHER_KINDS = {
    "concentric": {},
    "eccentric, beside a vein": {"shape": "eccentric", "feature": "vein"},
    "oval": {"feature": "oval"},
    "calcified ring": {"calcified": 1},
    "calcified crescent": {"shape": "eccentric", "calcified": 1},
    "flat and calcified": {"shape": "flat", "calcified": 1},
    "calcified nodule": {"shape": "eccentric", "feature": "nodule"},
    "calcium under a soft cap": {"shape": "eccentric", "feature": "cap"},
    "calcified outer wall": {"feature": "shell"},
}
SEEDS = (1, 2)
THROATS_MM = (0, 8, 14, 22)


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


def other_phantom(random, percent, **kind):
    pixel_mm = random.uniform(0.35, 0.7)
    return PlaquePhantom(
        diameter_mm=random.uniform(3.5, 7.5),
        percent=percent,
        calcium_hu=random.uniform(700, 1600),
        lesion_mm=random.uniform(10, 22),
        bend_radius_mm=random.uniform(25, 100),
        tilt_degrees=random.uniform(0, 50),
        spacing_mm=(max(pixel_mm, random.choice([0.5, 0.625, 0.8, 1, 1.5])), pixel_mm, pixel_mm),
        blur_mm=random.uniform(0.25, 0.6),
        noise_hu=random.uniform(8, 30),
        lumen_hu=random.uniform(250, 500),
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


def print_errors(kinds, phantom_of, count):
    print("| Plaque | Within 5 points | Worst, points | Within 0.2 mm | Worst, mm | Reference, mm |")
    randoms = [np.random.default_rng(seed) for seed in SEEDS]
    for name, kind in kinds.items():
        rows = [
            errors(phantom_of(random, percent, **kind))
            for random in randoms
            for percent in np.linspace(0, 80, count)
        ]
        points, narrowest_mm, reference_mm = np.array(rows).T
        worst = [column[np.nanargmax(np.abs(column))] for column in (points, narrowest_mm, reference_mm)]
        print(
            f"| {name} | {np.sum(np.abs(points) <= 5)} of {len(rows)} | {worst[0]:+.1f} "
            f"| {np.sum(np.abs(narrowest_mm) <= 0.2)} of {np.isfinite(narrowest_mm).sum()} | {worst[1]:+.2f} "
            f"| {worst[2]:+.2f} |",
            flush=True,
        )


def print_tight(random):
    """How many of six read as severe, and how many as occluded."""
    kinds = [KINDS[name] for name in ("concentric", "eccentric")] * 3
    print("| Stenosis |", " | ".join(f"Throat of {length_mm} mm" for length_mm in THROATS_MM), "|")
    for percent in (90, 95, 99, 100):
        cells = []
        for length_mm in THROATS_MM:
            phantoms = (
                replace(
                    random_phantom(random, percent, **kind), plateau_mm=length_mm, height_mm=50 + length_mm
                )
                for kind in kinds
            )
            found = [measure_lumen(*phantom.scan()).arteries[0] for phantom in phantoms]
            severe = sum(bool(artery.stenosis and artery.stenosis.grade == "severe") for artery in found)
            cells.append(f"{severe} / {sum(artery.status == 'occluded' for artery in found)}")
        print(f"| {percent}% |", " | ".join(cells), "|", flush=True)


def main():
    print_errors(KINDS, random_phantom, 17)
    print_errors(OTHER_KINDS, other_phantom, 9)
    print_tight(np.random.default_rng(SEEDS[-1]))


if __name__ == "__main__":
    main()
