"""Narrowings that are none, because the route has strayed from its artery there."""

import numpy as np
from scipy.spatial import KDTree

from ...core.arteries import UNNAMED
from ...core.volume import Volume
from .anatomy import BRANCHING, kind_of
from .centreline import Source
from .curves import DIMMEST_LUMEN_HU, TISSUE_HU, heading, sample, unit
from .grading import NARROWED_BELOW, PLAINLY_NARROWED
from .masks import Masks
from .result import Profile
from .steps import runs, steps_in
from .tree import LEAD_MM

_TURN_STEPS, _SWERVE_COSINE = 4, 0.6
_ONWARD_COSINE, _FILLED_SHARE = 0.65, 0.8
_WAYS = np.unique(unit(np.indices((9, 9, 9)).reshape(3, -1).T - 4.0).round(3), axis=0)


def has_turned_off(raw: Profile, masks: Masks, expected_mm: np.ndarray) -> np.ndarray:
    """Narrowings in which the line doubles back, or swerves into a twig.

    In a trunk, a swerve is more often the way round an eccentric plaque.
    """
    ways, is_off = unit(np.gradient(raw.points_ras, axis=0)), np.zeros(len(expected_mm), bool)
    for run in runs(raw.min_diameter_mm < NARROWED_BELOW * expected_mm):
        around = ways[max(0, run.start - _TURN_STEPS) : run.stop + _TURN_STEPS]
        sharp, wide = (
            np.sum(around[:-steps] * around[steps:], axis=1).min(initial=1)
            for steps in (_TURN_STEPS, 2 * _TURN_STEPS)
        )
        is_swerve = wide < _SWERVE_COSINE and not masks.is_in(raw.points_ras[run], {*raw.vessels}).all()
        is_off[run] = sharp < 0 or (is_swerve and kind_of(raw.vessels[run.start]) in BRANCHING)
    return is_off


def is_bypassed(
    volume: Volume, raw: Profile, masks: Masks, expected_mm: np.ndarray, is_occluded: np.ndarray
) -> np.ndarray:
    """Narrowings from whose end the full lumen leads on another way, as it does from no plaque or clot.

    A clot often ends at a fork, so it counts only if the lumen leads on from each of its ends.
    """
    share, is_off = raw.min_diameter_mm / expected_mm, np.zeros(len(expected_mm), bool)
    for run in runs((share < NARROWED_BELOW) | is_occluded):
        if len(plain := run.start + np.flatnonzero(share[run] < PLAINLY_NARROWED)):
            ends = np.arange(plain[0]), np.arange(len(share) - 1, plain[-1], -1)
            lead_on = [_leads_on(volume, raw, masks, rows) for rows in ends if len(rows) > steps_in(LEAD_MM)]
            is_off[run] = any(lead_on) and (all(lead_on) or not is_occluded[run].any())
    return is_off


def is_enhanced_mask(
    hu: np.ndarray, sources: np.ndarray, is_closed: np.ndarray, is_occluded: np.ndarray
) -> np.ndarray:
    """Occlusions that neither the masks nor the values bear out, as on the edge between two vessels."""
    is_off = np.zeros_like(is_occluded)
    for run in runs(is_occluded):
        closed = run.start + np.flatnonzero(is_closed[run])
        is_off[run] = np.all(sources[closed] == Source.MASK) and np.median(hu[closed]) > DIMMEST_LUMEN_HU
    return is_off


def _leads_on(volume: Volume, raw: Profile, masks: Masks, rows: np.ndarray) -> bool:
    """Whether a straight lumen as wide as some sections, and in no other named artery, follows their last."""
    last = rows[-steps_in(LEAD_MM) :]
    radius_mm = np.median(raw.min_diameter_mm[last]) / 2
    lumen_hu = np.median(sample(volume, raw.points_ras[last]))
    along_mm = np.linspace(0, max(LEAD_MM, 3.5 * radius_mm), 9)[1:, None]
    for stop in len(rows) - np.arange(0, 8, 2):
        line = raw.points_ras[rows[:stop]]
        ways = _WAYS[_WAYS @ heading(line) > _ONWARD_COSINE]
        u = unit(np.cross(ways, np.eye(3)[np.abs(ways).argmin(axis=1)]))
        core = radius_mm / 2 * np.stack([0 * u, u, -u, np.cross(ways, u), np.cross(u, ways)], axis=1)
        axes = line[-1] + ways[:, None] * along_mm
        errors_hu = np.abs(sample(volume, axes[:, :, None] + core[:, None]) - lumen_hu).mean(axis=2)
        is_filled = errors_hu.max(axis=1) < (1 - _FILLED_SHARE) * (lumen_hu - TISSUE_HU)
        is_taken = masks.is_artery(axes[:, -3:], (raw.vessels[rows[-1]], UNNAMED.name)).any(axis=1)
        is_aside = KDTree(raw.points_ras).query(axes)[0].max(axis=1) > radius_mm
        if np.any(is_filled & is_aside & ~is_taken):
            return True
    return False
