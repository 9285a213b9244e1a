"""From a CT angiogram to its arteries and its bone."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import expit

from ..io.ct import check_hounsfield
from ..io.resample import resample_like
from ..networks.device import choose_device
from ..networks.model import Model, load_model
from ..progress import Progress, no_progress, progress_within
from ..segmentation import Segmentation, artery_segmentation
from ..volume import Point, Volume
from .bone import without_plaque
from .brightness import calcium_from_hu, favour_lumen_brightness
from .contrast import check_extent, lumen_hu, scan_findings
from .naming import label_arteries
from .outline import outline
from .points import checked_points
from .predict import predict_cta
from .seeds import add_seeded


@dataclass(frozen=True)
class Separation:
    """Arteries and bone on the scan's grid, and the model that found them."""

    arteries: Segmentation
    bone: np.ndarray
    model: Model


def separate(
    volume: Volume,
    *,
    seeds: Sequence[Point] = (),
    exclusions: Sequence[Point] = (),
    keep_plaque: bool = False,
    model: str | Path | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> Separation:
    """Find the arteries, as `segment_cta` does, and the bone, with calcified plaque unless it is kept."""
    check_extent(volume)
    check_hounsfield(volume)
    seed_points, excluded_points = (
        checked_points(seeds, "seed"),
        checked_points(exclusions, "exclusion point"),
    )
    loaded = load_model("cta", model)
    found = predict_cta(volume, loaded, choose_device(device), progress_within(progress, 0, 0.85))
    progress(0.85, "Outlining the arteries")
    names = label_arteries(found)
    brightness_hu = lumen_hu(found, names)
    calcium_hu = calcium_from_hu(volume, found, names)
    favour_lumen_brightness(volume, found, brightness_hu, calcium_hu)
    names = label_arteries(found)
    findings = scan_findings(volume, brightness_hu)
    labels, bone = outline(volume, without_plaque(found, names) if keep_plaque else found, names, calcium_hu)
    findings += add_seeded(volume, labels, bone, seed_points, excluded_points)
    return Separation(artery_segmentation(volume.with_array(labels), tuple(findings)), bone, loaded)


def segment_cta(
    volume: Volume,
    *,
    seeds: Sequence[Point] = (),
    exclusions: Sequence[Point] = (),
    model: str | Path | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> Segmentation:
    """The arteries of a CT angiogram, on its grid, with their names and the quality findings.

    Args:
        volume: The scan in HU, in any orientation.
        seeds: RAS points in arteries that the network missed, from which they are grown.
        exclusions: RAS points that the growth from the seeds must not reach.
        model: A bundled model's name or a model file; None is the default model.
        device: ``auto``, ``cpu``, ``cuda`` or ``mps``.

    Raises:
        InputError: If the scan is not a CT in HU, or has no contrast.
    """
    return separate(
        volume, seeds=seeds, exclusions=exclusions, model=model, device=device, progress=progress
    ).arteries


def artery_probability(volume: Volume, *, model: str | Path | None = None, device: str = "auto") -> Volume:
    """The network's probability of artery on the scan's grid, before anything else is made of it."""
    found = predict_cta(volume, load_model("cta", model), choose_device(device))
    logit = np.pad(found.artery, 1, mode="edge")
    ijk_to_ras = found.scan.ijk_to_ras.copy()
    ijk_to_ras[:3, 3] = found.scan.ras_of((-1, -1, -1))
    return volume.with_array(expit(resample_like(Volume(logit, ijk_to_ras), volume).array))
