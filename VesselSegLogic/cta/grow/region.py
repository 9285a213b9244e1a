"""From seeds in the patient to a segmentation."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from ...core.arteries import UNNAMED
from ...core.errors import InputError
from ...core.findings import Finding
from ...core.hounsfield import half_maximum_hu
from ...core.morphology import NEIGHBOURHOOD
from ...core.progress import Progress, no_progress
from ...core.resample import resample_like
from ...core.segmentation import Segmentation
from ...core.volume import Volume
from ...io.hounsfield import check_not_normalised
from ..follow import DIMMEST_LUMEN_HU, STEP_MM, Follower
from ..noise import slice_axis
from ..points import checked_points, point_text, voxel_at
from .advance import BARRIER, EXCLUDED, Rule
from .fronts import Growth
from .lattice import closed_and_filled
from .surroundings import centred

NOT_ENHANCED = "seed_not_enhanced"
_AIR_BELOW_HU = -500
_BONE_BEYOND_TOLERANCE_HU = 100.0
_LONGEST_RAY_MM = 20.0
_STALLED_BELOW_VOXELS = 10
_STALLED_WITHIN_MM, _FOLLOWED_FROM_MM, _EXCLUDED_MM = 60.0, 5.0, 4.0
_JUMP_TOLERANCES = 1.5


def grow_region(
    volume: Volume,
    seeds: ArrayLike,
    *,
    tolerance_hu: float = 50,
    stop_at_leak: bool = True,
    close_and_fill: bool = True,
    per_slice: bool = False,
    exclusions: ArrayLike = (),
    box_ras: ArrayLike | None = None,
    bone_hu: float | None = None,
    barriers: Volume | None = None,
    progress: Progress = no_progress,
) -> Segmentation:
    """Grow a region from each seed, taking neighbours with ``|value - mean| <= tolerance_hu``.

    Each seed has its own running mean, which is updated after each layer of neighbours.

    Args:
        volume: The scan, best after `denoise`.
        seeds: RAS points in the middle of the lumen.
        tolerance_hu: The paper's T.
        stop_at_leak: Cut off growth into bone and veins, and say where; and follow the artery on
            where the region stalls. False gives the bare rule.
        close_and_fill: Close with a cube of 3 voxels, and fill enclosed holes.
        per_slice: Stay in each seed's axial slice, 8-connected, instead of growing 26-connected in 3D.
        exclusions: RAS points that are not artery. The branch that reaches one is cut at its narrowest.
        box_ras: Two opposite corners of a box, along the patient's axes, that the region stays in.
        bone_hu: Voxels from this value up are removed beforehand, as in the paper.
        barriers: Nonzero where the region must not go, such as a CTA result's `tissues`. A seed
            overrules the label that it lies on.
        progress: Told of each finished seed.

    Returns:
        The union of the regions, as the value 1 with the name "Artery", and findings.

    Example:
        >>> mask = grow_region(denoise(scan), [(12.0, -3.5, 40.0)], tolerance_hu=50)
    """
    excluded = _excluded_voxels(volume, exclusions)
    rule = _rule(volume, tolerance_hu, stop_at_leak, per_slice, box_ras, bone_hu)
    rule = rule._replace(tracks_fronts=stop_at_leak or len(excluded) > 0)
    starts = [_seed_voxel(volume, seed, rule, excluded) for seed in checked_points(seeds, "seed")]
    if not starts:
        raise InputError("There is no seed. Place one in the middle of an artery.")
    values = _flat_values(volume)
    marks, findings, regions = np.zeros(values.size, np.uint8), [], []
    is_barred = None if barriers is None else _barred(resample_like(barriers, volume, nearest=True), starts)
    if is_barred is not None:
        np.multiply(is_barred, np.uint8(BARRIER), out=marks)
    marks[excluded] = EXCLUDED
    for done, start in enumerate(starts, start=1):
        if stop_at_leak:
            at = centred(volume, tuple(map(int, np.unravel_index(start, rule.shape))), rule)
            centre = int(np.ravel_multi_index(at, rule.shape))
            start = start if marks[centre] else centre
        growth = Growth(values, marks, rule, _calibre_mm(volume, start, rule) if stop_at_leak else None)
        region = growth.run(start)
        beyond = _followed(volume, start, region, rule, marks, excluded) if stop_at_leak else region[:0]
        region = np.union1d(region, beyond) if len(beyond) else region
        findings += _findings(volume, start, len(region), growth)
        regions.append(region)
        progress(done / len(starts), "Growing")
    voxels = regions[0] if len(regions) == 1 else np.unique(np.concatenate(regions))
    if close_and_fill:
        voxels = closed_and_filled(voxels, rule.shape, rule.reach)
        voxels = voxels[values[voxels] < rule.bone_hu]
    if is_barred is not None:
        voxels = voxels[~is_barred[voxels]]
        marks.fill(0)
    # The wiped marks become the mask, because clearing a second array takes as long as growing.
    marks[voxels], marks[excluded] = 1, 0
    return Segmentation(marks.reshape(rule.shape), volume.ijk_to_ras, {1: UNNAMED.name}, tuple(findings))


def _ras_of(volume: Volume, flat: np.ndarray | int) -> np.ndarray:
    return volume.ras_of(np.transpose(np.unravel_index(flat, volume.array.shape)))


def _followed(
    volume: Volume, seed: int, region: np.ndarray, rule: Rule, marks: np.ndarray, excluded: np.ndarray
) -> np.ndarray:
    """The lumen beyond a region that has stalled, as where partial volume or streaks dim an artery."""
    ends = _ras_of(volume, region[:: len(region) // 64 + 1])
    point, lumen_hu = _ras_of(volume, seed), float(volume.array.flat[seed])
    if not min(rule.reach) or np.ptp(ends, axis=0).max() > _STALLED_WITHIN_MM or lumen_hu < DIMMEST_LUMEN_HU:
        return region[:0]
    cube = marks.reshape(rule.shape)
    avoided = _ras_of(volume, excluded)
    follower = Follower(volume, lumen_hu)
    path = follower.centreline(
        point,
        ends_at=lambda at: bool((np.linalg.norm(avoided - volume.ras_of(at), axis=1) < _EXCLUDED_MM).any()),
        is_barred=lambda at: bool(cube[at] == BARRIER),
        largest_jump_hu=_JUMP_TOLERANCES * rule.tolerance_hu,
    )
    on_path = np.ravel_multi_index(tuple(np.rint(volume.kji_of(path)).astype(int).T), rule.shape)
    is_new = ~np.isin(on_path, region)
    if STEP_MM * is_new.sum() < _FOLLOWED_FROM_MM:
        return region[:0]
    tube = np.unique(np.concatenate(follower.tube(path)))
    ras = _ras_of(volume, tube)
    is_in_box = ((ras >= rule.box_ras[0]) & (ras <= rule.box_ras[1])).all(axis=1)
    return tube[is_in_box & (marks[tube] == 0) & (volume.array.flat[tube] < rule.bone_hu)]


def _rule(
    volume: Volume,
    tolerance_hu: float,
    stop_at_leak: bool,
    per_slice: bool,
    box_ras: ArrayLike | None,
    bone_hu: float | None,
) -> Rule:
    if not 0 <= tolerance_hu < np.inf:
        raise InputError(f"The tolerance is {tolerance_hu} HU. Give 0 or more, such as 50.")
    check_not_normalised(volume, tolerance_hu)
    if bone_hu is not None and np.isnan(bone_hu):
        raise InputError("The bone threshold is not a number. Give it in HU, or leave it out.")
    box = np.array([[-np.inf] * 3, [np.inf] * 3]) if box_ras is None else checked_points(box_ras, "corner")
    if len(box) != 2:
        raise InputError(f"The box has {len(box)} corners. Give two opposite ones.")
    across = slice_axis(volume) if per_slice or 1 in volume.array.shape else None
    return Rule(
        shape=(volume.array.shape[0], volume.array.shape[1], volume.array.shape[2]),
        reach=(int(across != 0), int(across != 1), int(across != 2)),
        kji_to_ras=np.ascontiguousarray(volume.ijk_to_ras[:3, [2, 1, 0, 3]]),
        box_ras=np.sort(box, axis=0),
        tolerance_hu=float(tolerance_hu),
        bone_hu=np.inf if bone_hu is None else float(bone_hu),
        bright_hu=tolerance_hu + _BONE_BEYOND_TOLERANCE_HU if stop_at_leak else np.inf,
    )


def _flat_values(volume: Volume) -> np.ndarray:
    """The scan in one of the two forms that the loops are compiled for; usually not a copy."""
    dtype = np.int16 if volume.array.dtype == np.int16 else np.float32
    values = np.ascontiguousarray(volume.array, dtype).reshape(-1)
    values.flags.writeable = False
    return values


def _barred(barriers: Volume, seeds: list[int]) -> np.ndarray:
    labels = barriers.array.reshape(-1)
    is_barred = labels != 0
    for overruled in set(labels[seeds].tolist()) - {0}:
        is_barred &= labels != overruled
    return is_barred


def _excluded_voxels(volume: Volume, exclusions: ArrayLike) -> np.ndarray:
    """The cube around each point, whose own voxel may be a speck of noise that growth would pass by."""
    centres = [
        voxel_at(volume, point, "exclusion point") for point in checked_points(exclusions, "exclusion")
    ]
    cubes = np.array(centres, int).reshape(-1, 1, 3) + NEIGHBOURHOOD
    return np.ravel_multi_index(tuple(cubes.reshape(-1, 3).T), volume.array.shape, mode="clip")


def _seed_voxel(volume: Volume, seed: np.ndarray, rule: Rule, excluded: np.ndarray) -> int:
    at = voxel_at(volume, seed, "seed")
    voxel, value = int(np.ravel_multi_index(at, rule.shape)), float(volume.array[at])
    for is_wrong, cause in (
        (not np.isfinite(value), "on a voxel that is NaN or infinite"),
        (value < _AIR_BELOW_HU, f"in air ({value:.0f} HU)"),
        (value >= rule.bone_hu, f"at {value:.0f} HU, which is over the bone threshold"),
        (np.any((seed < rule.box_ras[0]) | (seed > rule.box_ras[1])), "outside the box"),
        (voxel in excluded, "on an exclusion point"),
    ):
        if is_wrong:
            raise InputError(f"The seed at {point_text(seed)} is {cause}. Move it into an artery.")
    return voxel


def _calibre_mm(volume: Volume, seed: int, rule: Rule) -> float:
    """The median length of the chords through the seed, which is about the lumen's diameter."""
    at = np.array(np.unravel_index(seed, rule.shape))
    steps = np.array([step for step in product(*(range(-r, r + 1) for r in rule.reach)) if any(step)])
    lengths_mm = np.linalg.norm(steps @ rule.kji_to_ras[:, :3].T, axis=1)
    rays = at + steps[:, None] * np.arange(1, int(_LONGEST_RAY_MM / lengths_mm.min()) + 2)[:, None]
    values = volume.array[tuple(np.moveaxis(np.clip(rays, 0, np.array(rule.shape) - 1), -1, 0))]
    seed_hu = float(volume.array[tuple(at)])
    is_lumen = (values >= half_maximum_hu(seed_hu)) & (values <= seed_hu + rule.bright_hu)
    is_lumen &= ((rays >= 0) & (rays < rule.shape)).all(axis=-1)
    radii_mm = np.minimum((np.cumprod(is_lumen, axis=1).sum(axis=1) + 0.5) * lengths_mm, _LONGEST_RAY_MM)
    return float(np.median(radii_mm + radii_mm[::-1]))


def _findings(volume: Volume, seed: int, size: int, growth: Growth) -> list[Finding]:
    def place(voxel: int) -> str:
        return point_text(_ras_of(volume, voxel))

    region, findings = f"The region from the seed at {place(seed)}", []
    if growth.leaks:
        more = {1: "", 2: " and at one more"}.get(len(growth.leaks), f" and at {len(growth.leaks) - 1} more")
        advice = "If part of the artery is missing there, add a seed in it."
        message = f"{region} was stopped at a leak at {place(growth.leaks[0])}{more}. {advice}"
        findings.append(Finding("leak_stopped", message))
    if len(left := growth.stops_at_bone):
        message = f"{region} was kept from leaking along bone or something as bright, at {place(left[0])}."
        findings.append(Finding("stopped_at_bone", message))
    if (value := volume.array.flat[seed]) < DIMMEST_LUMEN_HU:
        message = f"{region} starts at {value:.0f} HU, too dim for an enhanced artery. Check the seed."
        findings.append(Finding(NOT_ENHANCED, message))
    if size < _STALLED_BELOW_VOXELS:
        advice = "Move the seed to the middle of the lumen, denoise first, or raise the tolerance."
        findings.append(Finding("seed_stalled", f"{region} stopped at once. {advice}"))
    return findings
