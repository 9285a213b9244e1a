"""The settings of a simulated scan."""

from dataclasses import dataclass

from numpy.random import Generator

from .chance import around, log_uniform

COARSEST_ACQUIRED_MM = 1.2


@dataclass(frozen=True)
class Protocol:
    """How the neck lies and is scanned. The defaults are an ordinary cine.

    Attributes:
        pixel_mm: The size of the stored pixels.
        zero_filling: The acquired pixel over the stored one.
        apodisation: How strongly the edge of k-space is damped, from 0 (most ringing) to 1.
        field_of_view_mm: From back to front, and from side to side.
        thickness_mm: Of the slice.
        frames: Over one heartbeat; 1 is an ungated scan.
        venc_cm_s: The velocity at which the phase wraps.
        symmetric_encoding: Whether the two echoes are encoded by -1/2 and +1/2 rather than by 0 and 1.
        snr: Muscle's signal over the noise, in one frame.
        inflow_gain: How much brighter than still blood fast blood is.
        refreshing: A factor on the speed at which blood grows bright. Near 0, all of a lumen is as bright.
        ghosting: The strength of the copies of vessels along the phase-encoding direction.
        offset_cm_s: The typical size of the background offset.
        masked_air: Whether the scanner sets the phase to zero where there is no signal.
        has_magnitude: Whether the magnitude image is kept.
        sign: +1 if flow towards the head is stored as positive, else -1.
        rotation_degrees: Of the head in the slice.
        off_centre_mm: Where the arteries lie, right and anterior of the middle of the image.
        tilt_degrees: Of the slice about the left-right axis.
        storage: The order of pixels, 0 to 7: bit 0 flips the columns, bit 1 the rows, and bit 2 transposes.
    """

    pixel_mm: float = 0.6
    zero_filling: float = 1.0
    apodisation: float = 0.3
    field_of_view_mm: tuple[float, float] = (154.0, 154.0)
    thickness_mm: float = 5.0
    frames: int = 12
    venc_cm_s: float = 80.0
    symmetric_encoding: bool = False
    snr: float = 20.0
    inflow_gain: float = 1.5
    refreshing: float = 1.0
    ghosting: float = 0.01
    offset_cm_s: float = 0.5
    masked_air: bool = False
    has_magnitude: bool = True
    sign: int = 1
    rotation_degrees: float = 0.0
    off_centre_mm: tuple[float, float] = (0.0, 10.0)
    tilt_degrees: float = 0.0
    storage: int = 3


def random_protocol(rng: Generator) -> Protocol:
    """Any of the ways in which sites scan the neck."""
    pixel_mm = log_uniform(rng, 0.3, 1.2)
    zero_filling = rng.uniform(1, 2) if rng.random() < 0.6 else 1.0
    frames = 1 if rng.random() < 0.2 else round(log_uniform(rng, 2, 40))
    width_mm = rng.uniform(140, min(300, 512 * pixel_mm))
    venc_cm_s = rng.uniform(60, 130) if rng.random() < 0.75 else rng.uniform(25, 60)
    return Protocol(
        pixel_mm=pixel_mm,
        zero_filling=min(zero_filling, COARSEST_ACQUIRED_MM / pixel_mm),
        apodisation=rng.uniform(0, 0.7),
        field_of_view_mm=(max(140, width_mm * rng.uniform(0.75, 1)), width_mm),
        thickness_mm=rng.uniform(3, 6),
        frames=frames,
        venc_cm_s=venc_cm_s,
        symmetric_encoding=rng.random() < 0.5,
        snr=log_uniform(rng, 6, 30) * (2 if frames == 1 else 1),
        inflow_gain=log_uniform(rng, 0.5, 5),
        ghosting=rng.uniform(0, 0.06 if frames == 1 else 0.025),
        offset_cm_s=rng.uniform(0, 0.02) * venc_cm_s,
        masked_air=rng.random() < 0.2,
        has_magnitude=rng.random() < 0.7,
        sign=int(rng.choice([1, -1])),
        rotation_degrees=around(rng, 0, 8),
        off_centre_mm=(around(rng, 0, 0.045 * width_mm), around(rng, 5, 0.06 * width_mm)),
        tilt_degrees=around(rng, 0, 8),
        storage=int(rng.integers(8)),
    )
