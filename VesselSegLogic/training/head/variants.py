"""The common normal variants of the arteries, as changes to the template's centrelines."""

from dataclasses import replace

import numpy as np

from .centrelines import Centreline

Centrelines = dict[str, Centreline]

# Each is taught more often than it occurs.
_SHARED_ORIGIN, _VERTEBRAL_FROM_ARCH, _FETAL_PCA, _MISSING_A1, _CAROTID_LOOP = 0.25, 0.15, 0.2, 0.1, 0.15
_BIFURCATION_Z_MM = (8, 46)
_JUGULAR_DEGREES = (-30, 75)  # From lateral to the carotid, towards the front.
_SHEATH_SHARES = ((-45, -20, 20, 55), (0, 1, 1, 0))  # By height, how far the sheath may move.
_THYROID_SHIFT_MM = ((0, -1, -5, 0, 0), (0, 7, 22, 0, 0))
_FISSURE_MM = (1.3, 2.5, 2.5)
_FROM_THE_TRUNK: list[list[float]] = [[84, 151, -88, 4.6, 1], [79, 148, -79, 4, 1], [72, 141, -70, 3.7, 1.5]]
_FROM_THE_ARCH: list[list[float]] = [[68, 133, -90, 2.2, 1], [66, 134, -72, 1.9, 1], [66, 130, -55, 1.9, 1.5]]


def _with_start(line: Centreline, rows: list[list[float]], replaced: int) -> Centreline:
    return replace(line, points=np.r_[rows, line.points[replaced:]], parent=None)


def _with_radii(line: Centreline, radius_mm: float, count: int | None = None) -> Centreline:
    """With another radius at its first points. 0 leaves them out."""
    points = line.points.copy()
    points[:count, 3] = radius_mm
    return replace(line, points=points, chance=1)


def _looped(rng: np.random.Generator, carotid: Centreline) -> Centreline:
    """A coil or a kink in the cervical internal carotid."""
    at = int(np.searchsorted(carotid.points[:14, 2], 50))
    low, high = carotid.points[at], carotid.points[at + 2]
    angles, heading = np.linspace(0, 2 * np.pi, 8)[1:-1, None], rng.uniform(0, 2 * np.pi)
    out, aside = (
        np.array([np.cos(heading), np.sin(heading), 0]),
        np.array([-np.sin(heading), np.cos(heading), 0]),
    )
    rows = low + (high - low) * angles / (2 * np.pi)
    rows[:, :3] += rng.uniform(4, 7) * (1 - np.cos(angles)) * out + 4.5 * np.sin(angles) * aside
    rows[:, 2:3] += rng.uniform(2, 13) * np.sin(angles)
    rows[:, 4] = 0.7
    return replace(carotid, points=np.r_[carotid.points[: at + 1], rows, carotid.points[at + 2 :]])


def _carotid_sheath(rng: np.random.Generator, lines: Centrelines, side: str) -> Centrelines:
    """The common carotid shifted, with the jugular vein beside it, anywhere from behind to in front."""
    carotid, jugular = (lines[f"{side} {name}"].points.copy() for name in ("carotid", "internal jugular"))
    carotid[:, :2] += np.interp(carotid[:, 2], *_SHEATH_SHARES)[:, None] * rng.normal((0, -1), 2.5)
    angle, apart_mm = np.radians(rng.uniform(*_JUGULAR_DEGREES)), rng.uniform(7.5, 12)
    beside = np.column_stack([np.interp(jugular[:, 2], carotid[:8, 2], carotid[:8, axis]) for axis in (0, 1)])
    beside += apart_mm * np.array([np.cos(angle) * (1 if side == "right" else -1), np.sin(angle)])
    jugular[:, :2] += np.interp(jugular[:, 2], *_SHEATH_SHARES)[:, None] * (beside - jugular[:, :2])
    jugular[:, 4] /= 2
    moved = {f"{side} carotid": carotid, f"{side} internal jugular": jugular}
    return {name: replace(lines[name], points=points) for name, points in moved.items()}


def _anterior_cerebrals(rng: np.random.Generator, lines: Centrelines) -> Centrelines:
    """Both A2 on one course in the fissure, where they may touch, and one may pass in front of the other."""
    names = [f"{side} anterior cerebral" for side in ("right", "left")]
    right, left = (lines[name].points.copy() for name in names)
    middle, count = (right[2:, :3] + left[2:, :3]) / 2, len(right) - 2
    middle[1:] += rng.normal(size=(count - 1, 3)) * _FISSURE_MM
    middle[:2] += rng.normal(size=3) * _FISSURE_MM
    angles = np.r_[rng.normal(0, 0.4), rng.normal(0, 0.7) + rng.normal(0, 0.35, count - 1)][:, None]
    behind = np.cross((1, 0, 0), np.gradient(middle, axis=0))
    across = np.cos(angles) * (1, 0, 0) + np.sin(angles) * behind / np.linalg.norm(behind, axis=1)[:, None]
    half_mm = np.r_[rng.uniform(1.3, 3), rng.uniform(1.1, 2) + rng.exponential(0.4, count - 1)][:, None]
    for points, sign in ((right, 1), (left, -1)):
        points[2:, :3], points[2:, 4] = middle + sign * half_mm * across, 0.25
    joint = lines["anterior communicating"].points.copy()
    joint[:, :3] = np.linspace(right[2, :3], left[2, :3], len(joint))
    moved = dict(zip(names, (right, left), strict=True)) | {"anterior communicating": joint}
    return {name: replace(lines[name], points=points) for name, points in moved.items()}


def other_template(rng: np.random.Generator, template: Centrelines) -> Centrelines:
    """As if it had been traced in someone else. Only training uses this, so that test patients stay fixed."""
    lines = template | _anterior_cerebrals(rng, template)
    for name, outwards in (("right carotid", 1), ("left carotid", -1)):
        points = lines[name].points.copy()
        points[:, 0] += np.interp(points[:, 2], *_SHEATH_SHARES) * outwards * rng.normal(1.5, 3.5)
        lines[name] = replace(lines[name], points=points)
    return lines


def with_variants(rng: np.random.Generator, template: Centrelines) -> Centrelines:
    """One person's centrelines."""
    lines = dict(template)
    if rng.random() < _SHARED_ORIGIN:
        lines["left carotid"] = _with_start(lines["left carotid"], _FROM_THE_TRUNK, 3)
    if rng.random() < _VERTEBRAL_FROM_ARCH:
        lines["left vertebral"] = _with_start(lines["left vertebral"], _FROM_THE_ARCH, 1)
    missing_a1 = rng.choice(["right", "left", ""], p=[_MISSING_A1, _MISSING_A1, 1 - 2 * _MISSING_A1])
    thyroid_shift = rng.uniform(*_THYROID_SHIFT_MM)
    for side in ("right", "left"):
        lines |= _carotid_sheath(rng, lines, side)
        thyroid = lines[f"{side} thyroid"]
        lines[f"{side} thyroid"] = replace(thyroid, points=thyroid.points + thyroid_shift)
        points = lines[f"{side} external carotid"].points.copy()
        points[:4, 2] = np.linspace(rng.uniform(*_BIFURCATION_Z_MM), points[4, 2], 5)[:4]
        lines[f"{side} external carotid"] = replace(lines[f"{side} external carotid"], points=points)
        if rng.random() < _CAROTID_LOOP:
            lines[f"{side} carotid"] = _looped(rng, lines[f"{side} carotid"])
        for is_present, thin, wide in (
            (rng.random() < _FETAL_PCA, f"{side} posterior cerebral", f"{side} posterior communicating"),
            (side == missing_a1, f"{side} anterior cerebral", "anterior communicating"),
        ):
            if is_present:
                lines[thin] = _with_radii(lines[thin], rng.choice([0, 0.4, 0.55]), 2)
                lines[wide] = _with_radii(lines[wide], 1.1)
    return {name: line for name, line in lines.items() if rng.random() < line.chance}
