"""A PhaseContrast from images that are in memory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...core.errors import InputError
from ...core.findings import Finding
from ...core.phase_contrast import PhaseContrast, checked_frames, with_venc
from ...core.resample import resample_like
from ...core.volume import Volume
from .acquisitions import in_one_plane
from .content import MAX_ANATOMY_ROUGHNESS, roughness
from .images import Encoding
from .scale import chosen_scale, chosen_venc

FIELD_OF_VIEW_LIMITS_MM = (8, 800)
MAX_DRAWN_SHARE = 0.1  # of the pixels; in a scan, noise fills more
MAGNITUDE_UNUSED = Finding(
    "magnitude_unused",
    "No other image is the anatomy of this slice, so the phase was used alone. "
    "Give the anatomical magnitude of the same acquisition, not the complex difference.",
)


def phase_contrast_from_arrays(
    phase: np.ndarray,
    ijk_to_ras: np.ndarray,
    *,
    magnitude: np.ndarray | None = None,
    magnitude_ijk_to_ras: np.ndarray | None = None,
    venc_cm_s: float | None = None,
    phase_range: tuple[float, float] | None = None,
    rr_interval_ms: float | None = None,
    frame_times_ms: Sequence[float] | None = None,
) -> PhaseContrast:
    """Read bare arrays by the rules for a NIfTI file without a sidecar.

    Args:
        phase: Indexed ``[frame, j, i]``, in whatever unit it was stored.
        ijk_to_ras: The slice's place, as for a Volume of shape ``(1, rows, columns)``.
        magnitude: Indexed ``[frame, j, i]``. If it is not this slice's anatomy, a finding says so.
        magnitude_ijk_to_ras: The magnitude's place, if it differs.
        venc_cm_s: Without it, MissingVencError is raised.
        phase_range: The values for -VENC and +VENC. UnknownPhaseRangeError says where they are needed.
        rr_interval_ms: The length of the heartbeat.
        frame_times_ms: Each frame's rising delay after the trigger.
    """
    scan = scan_from_phase(phase, ijk_to_ras, Encoding(), venc_cm_s, phase_range)
    times = None if frame_times_ms is None else tuple(frame_times_ms)
    scan = replace(scan, rr_interval_ms=rr_interval_ms, frame_times_ms=times)
    if magnitude is None:
        return scan
    place = scan.ijk_to_ras if magnitude_ijk_to_ras is None else magnitude_ijk_to_ras
    return with_magnitude(scan, magnitude, place) or replace(scan, findings=(MAGNITUDE_UNUSED,))


def scan_from_phase(
    values: np.ndarray,
    ijk_to_ras: np.ndarray,
    encoding: Encoding,
    venc_cm_s: float | None,
    phase_range: tuple[float, float] | None,
) -> PhaseContrast:
    """Velocity from what the header says and what the user gave."""
    values = checked_frames(values, "The phase")
    _check_not_blank(values)
    venc = chosen_venc(encoding, venc_cm_s)
    scale = chosen_scale(values, encoding, venc, phase_range)
    unused = Finding("phase_range_unused", "The files hold velocity itself, so the phase range was not used.")
    scan = PhaseContrast(
        scale.velocity_cm_s(values, venc),
        ijk_to_ras,
        venc,
        findings=(unused,) if phase_range and scale.is_calibrated else (),
        venc_source=encoding.venc_source if encoding.venc_cm_s else "given",
        stated_venc_cm_s=encoding.venc_cm_s,
        is_calibrated=scale.is_calibrated,
    )
    _check_field_of_view(scan)
    return with_venc(scan, venc_cm_s) if encoding.venc_cm_s and venc_cm_s is not None else scan


def _check_not_blank(values: np.ndarray) -> None:
    """A lost frame would count as one without flow. Only a drawn phantom's frame is flat for that reason."""
    is_blank = np.ptp(values, axis=(1, 2)) == 0
    if is_blank.all():
        raise InputError("The phase image is blank. Export the scan again.")
    frame = is_blank.argmax()
    if is_blank[frame] and (values[is_blank.argmin()] != values[frame]).mean() > MAX_DRAWN_SHARE:
        raise InputError(f"Frame {frame + 1} of the phase is blank. Export the scan again.")


def _check_field_of_view(scan: PhaseContrast) -> None:
    """Flow grows with the square of the spacing, so one in the wrong unit must not be measured."""
    height, width = np.multiply(scan.grid.array.shape, scan.grid.spacing_mm)[1:]
    low, high = FIELD_OF_VIEW_LIMITS_MM
    if not low <= max(height, width) <= high:
        raise InputError(
            f"The slice measures {width:.0f} x {height:.0f} mm, and a scan has {low} to {high}. "
            "Correct the pixel spacing in its header."
        )


def with_magnitude(
    scan: PhaseContrast, frames: np.ndarray, ijk_to_ras: np.ndarray, *, is_anatomy: bool = False
) -> PhaseContrast | None:
    """The scan with this magnitude on its grid and frames, or None unless it is the anatomy of its slice."""
    frames = checked_frames(frames, "The magnitude")
    place = Volume(frames[:1], ijk_to_ras)
    if not in_one_plane(scan.ijk_to_ras, place.ijk_to_ras):
        return None
    findings = scan.findings
    if not place.same_grid(scan.grid):
        frames = _on_grid(frames, place, scan)
        if np.isnan(frames[0]).mean() > 0.1:
            return None
        frames = np.nan_to_num(frames)
        if not np.allclose(np.sort(place.spacing_mm[1:]), np.sort(scan.grid.spacing_mm[1:]), rtol=0.01):
            findings += (
                Finding("magnitude_resampled", "The magnitude was resampled to the phase's pixels."),
            )
    if not is_anatomy:
        anatomy = _anatomy_among(frames, scan)
        if anatomy is None:
            return None
        frames = anatomy
    if len(frames) != scan.frame_count:
        message = (
            f"The magnitude has {len(frames)} frames and the phase {scan.frame_count}, so its mean stands "
            "for every frame. Check that no images are missing."
        )
        findings += (Finding("magnitude_frames_differ", message),)
        frames = np.broadcast_to(frames.mean(axis=0), scan.velocity_cm_s.shape)
    return replace(scan, magnitude=frames, findings=findings)


def _on_grid(frames: np.ndarray, place: Volume, scan: PhaseContrast) -> np.ndarray:
    """NaN marks what the frames do not cover."""
    matrix = place.ijk_to_ras.copy()
    matrix[:3, 2] = scan.ijk_to_ras[:3, 2] * 2  # Its own thickness may be missing from its header.
    return np.concatenate(
        [resample_like(Volume(frame[None], matrix), scan.grid, fill=np.nan).array for frame in frames]
    )


def _anatomy_among(frames: np.ndarray, scan: PhaseContrast) -> np.ndarray | None:
    """The frames that are no complex difference; dcm2niix stacks Philips's two magnitudes in one file."""
    phase = scan.velocity_cm_s[0] / scan.venc_cm_s
    is_anatomy = [roughness(frame, phase) < MAX_ANATOMY_ROUGHNESS for frame in frames]
    if len(frames) == 2 * scan.frame_count == 2 * sum(is_anatomy):
        return frames[is_anatomy]
    return frames if np.mean(is_anatomy) > 0.5 else None
