"""The images of a NIfTI, NRRD or MetaImage file, with what a dcm2niix sidecar adds."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...core.phase_contrast import UNDATED, ScanOrigin
from ..file_names import read_sidecar
from ..image import Image
from ..volume import read_image
from .content import has_both_signs, is_mixed
from .conventions import (
    CM_S_PER_UNIT,
    PHASE_TYPES,
    is_vendor,
    joined,
    rescale_encoding,
    siemens_encoding,
    siemens_rr_ms,
)
from .frame_files import FrameFile, frame_file
from .images import (
    RR_LIMITS_MS,
    Details,
    Encoding,
    Kind,
    Series,
    SliceImage,
    as_number,
    heartbeat_ms,
    identity_key,
)
from .scale import listed_range

Sidecar = Mapping[str, Any]
_IS_IN_PLANE = {"through": False, "inplane": True}
MIN_REACH, MAX_REACH = 0.05, 5.0  # The fastest pixel in VENC; beyond these, the values are not cm/s.


def nifti_images(path: Path) -> list[SliceImage]:
    """The file's frames. A stack of slices gives the first frame of each, which is enough to refuse it."""
    image, sidecar = read_image(path), read_sidecar(path)
    if sum(int(length) > 1 for length in image.metadata.get("dim", "").split()[4:6]) == 2:
        raise InputError(
            f"{path.name} holds several values for each pixel and frame, as in 4D flow. "
            "Give the through-plane velocity as a file of its own."
        )
    array, ijk_to_ras = slice_first(image.array, image.ijk_to_ras)
    part = frame_file(path)
    series = _series(part.cine if part else path, sidecar, is_3d=array.shape[1] > 1)
    frames = array[:1, 0] if array.shape[1] > 1 else array[:, 0]
    encoding = _encoding(image, sidecar, ijk_to_ras)
    kinds = _kinds(frames, path, sidecar, encoding)
    details = _details(image, sidecar, part)
    triggers = (
        [part.trigger_ms] * len(frames)
        if part
        else _trigger_times_ms(sidecar, len(frames), details.rr_interval_ms)
    )
    return [
        SliceImage(
            series,
            path,
            kind,
            frame.shape,
            ijk_to_ras,
            trigger,
            encoding,
            partial(np.asarray, frame),
            lambda: details,
            number=(0, 0) if sidecar.get("UnorderedFrames") is True else None,
        )
        for frame, kind, trigger in zip(frames, kinds, triggers, strict=True)
        if kind
    ]


def slice_first(array: np.ndarray, ijk_to_ras: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Reorder ``[frame, k, j, i]`` so that k is the axis of length 1, wherever a slice was stored along."""
    thin = array.shape.index(1, 1) if 1 in array.shape[1:] else 1
    order = [thin, *(axis for axis in (1, 2, 3) if axis != thin)]
    return array.transpose(0, *order), ijk_to_ras[:, [*(3 - axis for axis in order[::-1]), 3]]


def _series(path: Path, sidecar: Sidecar, *, is_3d: bool) -> Series:
    number = as_number(sidecar.get("SeriesNumber"))
    return Series(
        str(path),
        path.name,
        str(sidecar.get("SeriesDescription", "")),
        None if number is None else int(number),
        is_3d or sidecar.get("MRAcquisitionType") == "3D",
    )


def _image_types(sidecar: Sidecar) -> set[str]:
    types = sidecar.get("ImageType")
    return set(map(str, types[2:])) if isinstance(types, list) else set()


def _is_from(sidecar: Sidecar, vendor: str) -> bool:
    return is_vendor(sidecar.get("Manufacturer"), vendor)


def _kinds(frames: np.ndarray, path: Path, sidecar: Sidecar, encoding: Encoding) -> list[Kind | None]:
    """Some versions of dcm2niix call every image PHASE, so that word is not believed."""
    types = _image_types(sidecar)
    if is_mixed(frames):
        return [Kind.PHASE if has_both_signs(frame) else Kind.MAGNITUDE for frame in frames]
    if types & {"M", "MAG", "MSUM"}:
        is_difference = "MAG" in types and _is_from(sidecar, "Siemens")
        return [None if is_difference else Kind.MAGNITUDE] * len(frames)
    is_called_phase = (types & PHASE_TYPES and "MAGNITUDE" not in types) or re.search(r"_ph[_.]", path.name)
    is_phase = is_called_phase or encoding.half_range or has_both_signs(frames) or listed_range(frames, None)
    return [Kind.PHASE if is_phase else Kind.UNKNOWN] * len(frames)


def _encoding(image: Image, sidecar: Sidecar, ijk_to_ras: np.ndarray) -> Encoding:
    stated = siemens_encoding(
        f"{sidecar.get('SequenceName')}\0{sidecar.get('PulseSequenceName')}", ijk_to_ras
    )
    if venc_cm_s := as_number(sidecar.get("VelocityEncoding")):
        stated = replace(stated or Encoding(), venc_cm_s=venc_cm_s, venc_source="sidecar")
    if (direction := sidecar.get("EncodingDirection")) is not None:
        if _word(direction) not in _IS_IN_PLANE:
            raise InputError(f"The sidecar's EncodingDirection is {direction!r}. Give through or inplane.")
        stated = replace(stated or Encoding(), is_in_plane=_IS_IN_PLANE[_word(direction)])
    if per_unit := CM_S_PER_UNIT.get(_word(sidecar.get("Units"))):
        return joined(stated, Encoding(cm_s_per_unit=per_unit))
    if _is_from(sidecar, "GE"):
        return joined(stated, Encoding(may_be_weighted=True))
    slope, intercept = (as_number(image.metadata.get(name)) or 0.0 for name in ("scl_slope", "scl_inter"))
    is_public = _is_from(sidecar, "Philips") and "PhilipsScaleSlope" not in sidecar
    own = rescale_encoding(slope, intercept, is_philips=is_public)
    return joined(stated, _philips_scale(image, sidecar) or own)


def _philips_scale(image: Image, sidecar: Sidecar) -> Encoding | None:
    slope, intercept, private_slope = (
        as_number(sidecar.get(f"Philips{name}")) or 0.0
        for name in ("RescaleSlope", "RescaleIntercept", "ScaleSlope")
    )
    scale = rescale_encoding(slope, intercept, is_philips=True)
    if scale.venc_cm_s is None:
        return None
    # dcm2niix may apply the private scale instead of the public one, and a later tool may have changed the
    # unit and kept the sidecar.
    is_public = not sidecar.get("UsePhilipsFloatNotDisplayScaling") or np.isclose(
        slope * private_slope, 1, atol=0.01
    )
    reaches_venc = MIN_REACH < np.abs(image.array).max() / scale.venc_cm_s < MAX_REACH
    is_radians = _word(sidecar.get("Units")) == "rad" or listed_range(image.array, None)
    return scale if is_public and reaches_venc and not is_radians else replace(scale, cm_s_per_unit=None)


def _word(value: object) -> str:
    return str(value).strip().lower()


def _repeats_frame_count(sidecar: Sidecar) -> int | None:
    """1 where the frames are repeats. For those, dcm2niix gives the time between them as the TR."""
    step_ms = 1000 * (as_number(sidecar.get("RepetitionTime")) or 0)
    return 1 if sidecar.get("UngatedRepeats") is True or step_ms > RR_LIMITS_MS[1] else None


def _details(image: Image, sidecar: Sidecar, part: FrameFile | None) -> Details:
    if heartbeat_ms(1000 * (as_number(sidecar.get("RRInterval")) or 0)):
        raise InputError("The sidecar's RRInterval seems to be in seconds. Give it in milliseconds.")
    rr_interval_ms = heartbeat_ms(
        sidecar.get("RRInterval"),
        siemens_rr_ms(sidecar.get("ImageComments")),
        siemens_rr_ms(image.metadata.get("aux_file")),
    )
    columns = as_number(sidecar.get("FrequencyEncodingSteps") or sidecar.get("BaseResolution"))
    rows = as_number(sidecar.get("AcquisitionMatrixPE"))
    origin = ScanOrigin(
        identity_key(sidecar.get("PatientID"), sidecar.get("PatientName")),
        identity_key(sidecar.get("StudyInstanceUID")),
        _acquired(sidecar),
    )
    return Details(
        rr_interval_ms,
        part.frame_count if part else _repeats_frame_count(sidecar),
        columns * rows if columns and rows else None,
        origin,
        # Nothing shows that the last of a folder's frame files is the beat's last.
        is_whole_beat="RETRO" in _image_types(sidecar) and not part,
        is_scanners=bool(part) or any(key.startswith(("Manufacturer", "Philips")) for key in sidecar),
    )


def _acquired(sidecar: Sidecar) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(str(sidecar.get("AcquisitionDateTime"))).replace(tzinfo=None)
    with suppress(ValueError, OverflowError):
        hours, minutes, seconds = (
            int(float(part)) for part in str(sidecar.get("AcquisitionTime")).split(":")
        )
        return datetime.combine(UNDATED, time(hours, minutes, seconds))
    return None


def _trigger_times_ms(sidecar: Sidecar, count: int, rr_interval_ms: float | None) -> list[float | None]:
    """The header's time step is the TR, which is the frame step only where Siemens gates prospectively."""
    if "TriggerTimes" in sidecar:
        times = [as_number(time) for time in np.atleast_1d(np.array(sidecar["TriggerTimes"], object))]
        if len(times) != count or None in times:
            raise InputError(f"The sidecar's TriggerTimes are not {count} numbers. Give one for each frame.")
        if len(set(times)) > 1 and max(filter(None, times)) <= RR_LIMITS_MS[1] / 1000:
            raise InputError("The sidecar's TriggerTimes seem to be in seconds. Give them in milliseconds.")
        return times
    if count == 1:
        return [as_number(sidecar.get("TriggerDelayTime"))]
    step_ms = 1000 * (as_number(sidecar.get("RepetitionTime")) or 0)
    types = _image_types(sidecar)
    is_prospective = _is_from(sidecar, "Siemens") and "P" in types and "RETRO" not in types
    if is_prospective and rr_interval_ms and rr_interval_ms / 2 < count * step_ms < rr_interval_ms:
        return [index * step_ms for index in range(count)]
    return [None] * count
