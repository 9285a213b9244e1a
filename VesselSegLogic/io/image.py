"""What the image formats have in common."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..core.errors import InputError


@dataclass(frozen=True, eq=False)
class Image:
    """The contents of a NIfTI, NRRD or MetaImage file.

    Attributes:
        array: The values, scaled as the header says, indexed ``[layer, k, j, i]``. Layers are a file's
            time frames, components or layers of segments.
        ijk_to_ras: As for a Volume.
        metadata: Header fields as text; of NIfTI, aux_file, descrip, dim, scl_slope and scl_inter.
    """

    array: np.ndarray
    ijk_to_ras: np.ndarray
    metadata: Mapping[str, str] = field(default_factory=dict)


def damaged(path: Path, kind: str) -> InputError:
    """The refusal of a file that cannot be read as what its name or header says."""
    return InputError(f"{path.name} is cut short, damaged or not a {kind} file. Copy or export it again.")


def unplaced(path: Path) -> InputError:
    """The refusal of a file that does not say where the patient's right side is."""
    return InputError(
        f"{path.name} states no patient orientation, so left and right are unknown. "
        "Convert it from the DICOM files again, or give those."
    )


def library_path(path: Path) -> str:
    """The path for ITK and VTK, which end the process on a name that is not UTF-8."""
    text = str(path).encode(errors="replace").decode()
    if text != str(path):
        raise InputError(
            f"The path {text} is not in UTF-8. Rename the part that is shown with a question mark."
        )
    return text


def rescaled(stored: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    """``stored * slope + intercept``, as 16-bit integers where that is exact, and otherwise as floats."""
    if slope == 1 and intercept == 0:
        return stored
    if stored.dtype.kind in "iu" and slope == 1 and intercept % 1 == 0:
        limits = np.iinfo(np.int16)
        if limits.min <= int(stored.min()) + intercept and int(stored.max()) + intercept <= limits.max:
            return np.add(stored, np.int64(intercept).astype(np.int16), dtype=np.int16, casting="unsafe")
    values = np.multiply(stored, slope, dtype=np.float32)
    values += intercept
    return values
