"""Reading a scan that must be a CT in Hounsfield units."""

import re
from os import PathLike
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..volume import Volume
from .dicom.series import listed, matching_series
from .dicom.stack import Stack, choose_stack, find_stacks, read_stack
from .volume import check_finite, image_format, read_volume

_SAMPLE_VOXELS = 200_000
_SMALLEST_RANGE_HU = 40
_SOFT_TISSUE_HU = (-200, 150)
_BODY_FROM_HU = -500
_CLEARLY_NEGATIVE_HU = -3
_SMALLEST_TISSUE_SHARE = 0.1
_EVEN_SHARE_OF_PHANTOM = 0.9  # A phantom without noise may have any background.
_ARTERIAL = re.compile(r"cta|angio|arter|\bart\b|carot|willis|\bcow\b", re.IGNORECASE)
_NOT_ARTERIAL = re.compile(
    r"nati[vf]|plain|non.?con|without|\bw/?o\b|\bpre\b|pre.?con|ncct|ven(o|ö)|\bctv\b|delay|late\b|perf|monitor"
    r"|bolus|\bmip\b|\bvnc\b|subtr",
    re.IGNORECASE,
)
_FEWEST_ANGIOGRAM_SLICES = 10


def read_ct(path: str | PathLike[str], *, series: str | None = None) -> Volume:
    """Read a scan like `read_volume`, passing over other modalities and refusing what is not in HU."""
    path = Path(path)
    is_dicom = path.is_dir() or image_format(path) is None
    volume = read_stack(find_ct_stack(path, series=series)) if is_dicom else read_volume(path)
    check_hounsfield(volume)
    return volume


def find_ct_stack(path: str | PathLike[str], *, series: str | None = None) -> Stack:
    """The DICOM slices that `read_ct` reads; its ``files`` are the scan's source, in slice order."""
    path = Path(path)
    stacks = find_stacks(path)
    if stacks and series is not None:
        stacks = matching_series(stacks, series)
    fitting = [stack for stack in stacks if _why_not_ct(stack) is None]
    if stacks and not fitting:
        reasons = "; ".join(f"{stack.label} {_why_not_ct(stack)}" for stack in stacks)
        raise InputError(f"Series {reasons}. Give a CT angiogram in Hounsfield units.")
    return choose_stack(fitting, path, series)


def _why_not_ct(stack: Stack) -> str | None:
    if (modality := stack.text("Modality")) not in ("CT", ""):
        return f"is {modality}, not CT"
    unit = str(stack.frames[0].get("RescaleType", "HU"))
    # Some scanners call the HU of an ordinary image US, for unspecified.
    if not unit.upper().startswith("H") and (unit != "US" or "ORIGINAL" not in stack.image_type):
        return f"is a derived map (rescale type {unit}), not in HU"
    return None


def thinnest_arterial_stack(stacks: list[Stack]) -> Stack | None:
    """The CT series to use with nobody to ask, or None if there is none; pass its UID on as `series`.

    Series described as plain, venous or projections are left out. Of the rest, it prefers original images,
    then those described as arterial, then those with a contrast agent, then thin slices, then many.
    """
    fitting = [
        stack
        for stack in stacks
        if _why_not_ct(stack) is None
        and len(stack.frames) >= _FEWEST_ANGIOGRAM_SLICES
        and np.all(np.diff(stack.heights_mm) > 0)
    ]
    if len(fitting) <= 1:
        return next(iter(fitting), None)
    arterial = [stack for stack in fitting if not _NOT_ARTERIAL.search(_description(stack))]
    if not arterial:
        raise InputError(f"None of the CT series is arterial: {listed(fitting)}. Add the angiogram.")
    return min(arterial, key=_preference)


def _description(stack: Stack) -> str:
    return stack.text("SeriesDescription").replace("_", " ")


def _preference(stack: Stack) -> tuple[float, ...]:
    step_mm = float(np.median(np.diff(stack.heights_mm)))
    return (
        "DERIVED" in stack.image_type,
        not _ARTERIAL.search(_description(stack)),
        not stack.text("ContrastBolusAgent"),
        round(max(step_mm, float(np.linalg.norm(stack.frames[0].ijk_to_ras[:3, 2]))), 2),
        -len(stack.frames),
    )


def check_not_rescaled(volume: Volume) -> None:
    """Refuse values that are not finite, or that span too little to be Hounsfield units."""
    check_finite(volume)
    low, high = float(volume.array.min()), float(volume.array.max())
    if high - low < _SMALLEST_RANGE_HU:
        raise InputError(
            f"The scan's values run from {low:.3g} to {high:.3g}, so it is scaled, blank or a label map, and "
            "not in Hounsfield units. Give the CT with its original HU."
        )


def check_hounsfield(volume: Volume) -> None:
    """Refuse a scan whose values cannot be a CT's: scaled to 0..1, windowed, offset by 1024, or MR."""
    check_not_rescaled(volume)
    stride = max(1, round((volume.array.size / _SAMPLE_VOXELS) ** (1 / 3)))
    if not _could_be_hounsfield(volume.array[::stride, ::stride, ::stride].ravel()):
        raise InputError(
            f"The scan's values, from {volume.array.min():g} to {volume.array.max():g}, are not Hounsfield "
            "units: it looks like MR, or a CT that was windowed or offset. Give the CT with its original HU."
        )


def _could_be_hounsfield(sample: np.ndarray) -> bool:
    if np.mean(sample[1:] == sample[:-1]) > _EVEN_SHARE_OF_PHANTOM:
        return True
    body = sample[sample > _BODY_FROM_HU]
    is_tissue = (body >= _SOFT_TISSUE_HU[0]) & (body <= _SOFT_TISSUE_HU[1])
    if is_tissue.sum() <= _SMALLEST_TISSUE_SHARE * body.size:
        return False
    # Fat, air or noise take a CT below zero, unless it is cropped to even soft tissue. The background of
    # an MR or of a windowed picture piles up against zero instead.
    lowest, low, median = np.percentile(sample.astype(np.float32), (0.1, 3, 50))
    return bool(lowest < _CLEARLY_NEGATIVE_HU or low > median / 4)
