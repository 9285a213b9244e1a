"""One model on one labelled scan."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..core.arteries import UNNAMED
from ..core.errors import InputError
from ..core.phase_contrast import PhaseContrast
from ..core.segmentation import Segmentation, artery_segmentation
from ..core.volume import Volume
from ..cta.options import CtaOptions
from ..flow.quantification.measure import measure_flow
from ..flow.quantification.totals import TOTAL_ROW
from ..metrics.compare import compare
from ..metrics.curves import Curves, probability_curves
from ..metrics.scores import DEFAULT_TOLERANCE_MM, Comparison
from ..networks.device import choose_device
from ..networks.model import load_model


@dataclass(frozen=True)
class CaseScore:
    """How a model did.

    Attributes:
        comparison: Of its segmentation with the reference. If it refused the scan, every artery is missed.
        curves: Of its probability that a voxel is in any artery.
        refusal: Why it refused the scan, or empty.
        flows_ml_min: For phase contrast, the flow in its regions and in the reference's, by artery and as
            ``total_cbf``, where both have one.
    """

    comparison: Comparison
    curves: Curves
    refusal: str = ""
    flows_ml_min: Mapping[str, tuple[float, float]] = field(default_factory=dict)


def score_case(
    scan: Volume | PhaseContrast,
    truth: Segmentation,
    model: str | Path | None,
    *,
    device: str = "auto",
    tolerance_mm: float = DEFAULT_TOLERANCE_MM,
) -> CaseScore:
    """Segment the scan as the product does, and score that against `truth`, which is on the scan's grid.

    Where the truth names no artery, or none after "Artery" in our table, the model's names for those are not
    held against it.
    """
    # A fault of the model file or the device must not be scored as a refusal of the scan.
    load_model("flow" if isinstance(scan, PhaseContrast) else "cta", model)
    choose_device(device)
    found, probability, refusal = _predict(scan, truth, model, device)
    if set(truth.names.values()) == {UNNAMED.name}:
        found = artery_segmentation(found.with_array((found.array != 0) * np.uint8(UNNAMED.label)))
    elif max(truth.names, default=0) <= UNNAMED.label:
        found = artery_segmentation(found.with_array(np.minimum(found.array, UNNAMED.label)))
    score = CaseScore(
        compare(found, truth, tolerance_mm=tolerance_mm),
        # Half precision bounds the number of thresholds, and so the memory that a cohort's curves take.
        probability_curves(probability.astype(np.float16).astype(np.float32), truth.array),
        refusal,
    )
    if isinstance(scan, PhaseContrast) and found.names and truth.names:
        ours, theirs = _flows(scan, found), _flows(scan, truth)
        return replace(
            score, flows_ml_min={name: (ours[name], theirs[name]) for name in theirs if name in ours}
        )
    return score


def _predict(
    scan: Volume | PhaseContrast, truth: Segmentation, model: str | Path | None, device: str
) -> tuple[Segmentation, np.ndarray, str]:
    from ..cta.segmentation import pipeline as cta
    from ..flow.segmentation import pipeline as flow

    probability = np.zeros(truth.array.shape, np.float16)
    try:
        if isinstance(scan, PhaseContrast):
            probability = flow.artery_probability(scan, model=model, device=device).array
            return flow.segment_neck(scan, model=model, device=device), probability, ""
        found = cta.separate(scan, CtaOptions(model=model, device=device))
        return found.arteries, found.prediction.probability_on(scan).array, ""
    except InputError as error:
        return artery_segmentation(truth.with_array(np.zeros_like(truth.array))), probability, str(error)


def _flows(scan: PhaseContrast, regions: Segmentation) -> dict[str, float]:
    result = measure_flow(scan, regions)
    total = result.total_cbf_ml_min
    return result.flows_ml_min | ({} if total is None else {TOTAL_ROW: total})
