"""From a CT angiogram to its arteries, its other tissues, and the angiogram without bone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...core.arteries import TISSUE_NAMES
from ...core.errors import InputError
from ...core.progress import Progress, no_progress, progress_within
from ...core.segmentation import Segmentation, artery_segmentation
from ...core.volume import Point, Volume
from ...io.hounsfield import check_hounsfield
from ...networks.device import run_on_device
from ...networks.model import Model, load_model
from ..clipping import check_not_clipped
from ..noise import estimate_noise_hu
from ..options import DEFAULT_OPTIONS, CtaOptions
from ..points import checked_points
from .aneurysms import keep_aneurysms
from .checks import check_enhanced, check_scan, scan_findings
from .clots import clean_clots
from .connect import bridge_gaps
from .fine_pass import refine
from .naming.branches import check_carotids, communicating_findings, name_branches
from .naming.labels import name_trunks
from .outline import calcium_from_hu, outline
from .plaque import find_plaque
from .predict import predict_cta
from .prediction import Prediction
from .seeds import add_seeded, with_arteries
from .thin_vessels import keep_thin_vessels

STEPS: dict[str, Callable[[Prediction, Volume], Prediction]] = {
    "bridge gaps": bridge_gaps,
    "keep aneurysms": keep_aneurysms,
    "find plaque": find_plaque,
    "name trunks": name_trunks,
    "name branches": name_branches,
    "check carotids": check_carotids,
    "clean clots": clean_clots,
    "keep thin vessels": keep_thin_vessels,
}
"""What a model's plan may list as post-processing. Each also takes the scan in its own voxels."""


@dataclass(frozen=True)
class Separation:
    """A scan taken apart, on its own grid.

    Attributes:
        arteries: With the findings on the scan.
        clot: The occluded stretches, by the labels of their arteries.
        tissues: Veins, bone and calcified plaque.
        angiogram: The scan without bone, and without what lies outside the patient.
        prediction: What these were made from.
    """

    arteries: Segmentation
    clot: Segmentation
    tissues: Segmentation
    angiogram: Volume
    prediction: Prediction
    model: Model


def postprocess(found: Prediction, volume: Volume, model: Model) -> Prediction:
    """The fine pass, if the model has one, and the steps of its plan."""
    if unknown := set(model.spec.postprocessing) - set(STEPS):
        raise InputError(f"The model {model.name} needs the step {min(unknown)!r}. Update VesselSeg.")
    if fine := model.stages.get("fine"):
        found = refine(found, fine.network)
    for step in model.spec.postprocessing:
        found = STEPS[step](found, volume)
    return found


def separate(
    volume: Volume,
    options: CtaOptions = DEFAULT_OPTIONS,
    *,
    corrected: Segmentation | None = None,
    progress: Progress = no_progress,
) -> Separation:
    """Run every stage. `corrected` arteries, on the scan's grid, stand in for those that are found."""
    check_scan(volume)
    check_hounsfield(volume)
    check_not_clipped(volume)
    seeds, exclusions = (
        checked_points(options.seeds, "seed"),
        checked_points(options.exclusions, "exclusion point"),
    )
    model = load_model("cta", options.model)
    found, device_findings = run_on_device(
        options.device, lambda device: predict_cta(volume, model, device, progress_within(progress, 0, 0.8))
    )
    check_enhanced(found)
    check_not_clipped(volume, found.lumen_hu)
    progress(0.8, "Naming the arteries")
    calcium_hu = calcium_from_hu(found, estimate_noise_hu(volume))
    found = postprocess(found, volume, model)
    outlined = outline(volume, found, calcium_hu, keep_plaque=options.keep_plaque)
    outlined, seed_findings = add_seeded(volume, outlined, seeds, exclusions)
    outlined = with_arteries(volume, outlined, corrected.array) if corrected else outlined
    arteries = artery_segmentation(volume.with_array(outlined.arteries))
    findings = (
        *scan_findings(volume, found),
        *communicating_findings(arteries),
        *seed_findings,
        *device_findings,
    )
    return Separation(
        replace(corrected or arteries, findings=findings),
        artery_segmentation(volume.with_array(outlined.clot)),
        Segmentation(outlined.tissues, volume.ijk_to_ras, TISSUE_NAMES),
        volume.with_array(outlined.angiogram),
        found,
        model,
    )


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
        volume: The scan in HU, stored in any order of its axes.
        seeds: RAS points in arteries that the network missed, from which they are grown.
        exclusions: RAS points that the growth from the seeds must not reach.
        model: A bundled model's name or a model file; None is the default model.
        device: ``auto``, ``cpu``, ``cuda`` or ``mps``.

    Raises:
        InputError: If the scan is not a CT in HU, has no contrast, or has a wrong orientation.
    """
    options = CtaOptions(seeds=seeds, exclusions=exclusions, model=model, device=device)
    return separate(volume, options, progress=progress).arteries
