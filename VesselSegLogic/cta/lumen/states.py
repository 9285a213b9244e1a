"""From what was read along a route to its profile: which sections are measured, occluded or unseen."""

from collections import Counter
from dataclasses import replace

import numpy as np
from scipy.ndimage import binary_opening, gaussian_filter1d, minimum_filter1d

from ...core.volume import Volume
from .anatomy import CEREBRAL, COMMUNICATING, HYPOPLASTIC_BELOW_MM, kind_of
from .centreline import Source
from .curves import distances_along, is_inside, sample
from .grading import NARROWED_BELOW, NORMAL_FROM, Calibre
from .masks import Masks
from .rays import STATES
from .result import (
    DIM,
    EXTENT_ANGLES,
    GAP,
    MEASURED,
    MOTION,
    NOT_ASSESSED,
    NOT_TRACED,
    OCCLUDED,
    SCAN_EDGE,
    STENT,
    STREAKS,
    THIN,
    UNCLEAR,
    Profile,
)
from .seams import at_seams
from .sections import Sections
from .steps import grown, joined, runs, steps_in
from .strays import has_turned_off, is_bypassed, is_enhanced_mask

_ARTEFACTS = {"motion": MOTION, "streaks": STREAKS, "stent": STENT}
_WIDEST_INTERVAL = 0.4  # Of the artery's calibre.
_SHORTEST_CLOT_MM = 2.5
_LONGEST_THROAT_MM = 9.5  # Between tapering ends, a lumen can be too fine to see for this long.
_LONGEST_GUESS_MM = 40.0  # Further from any mask, a lumen may well be another vessel's.
_CLOSED_SHARE = 0.25  # Of a stretch without a mask, whose guessed course may touch other vessels.
_DARKEST_CLOT_HU = -20.0
_THINNEST_SOFT_MM = 1.0  # Blur hides the value of a thinner plaque.
_CALCIUM_FROM_MM2 = 0.08  # In a sector.


def profile_of(
    volume: Volume,
    name: str,
    sections: Sections,
    segments: np.ndarray,
    masks: Masks,
    *,
    has_contrast: bool,
) -> Profile:
    """The profile of a route, in which only a measured section has its sizes."""
    raw, sources = _raw_profile(volume, name, sections, segments), sections.line.sources
    offsets_mm = (np.maximum(sections.extents_mm, 0) * wave(EXTENT_ANGLES) for wave in (np.cos, np.sin))
    is_cut = ~is_inside(volume, sections.planes.ras(*offsets_mm)).all(axis=1) | (sources == Source.OUTSIDE)
    if is_cut.any():  # An artery that skims the edge is in and out of view.
        is_cut = joined(np.pad(is_cut, 1, constant_values=True), 2 * _SHORTEST_CLOT_MM)[1:-1]
    is_closed = (sections.states[:, STATES.index("no enhancement")] > 0.5) & ~is_cut & has_contrast
    is_guessed = _is_guessed(sources)
    calibre = Calibre(_hiding(raw, is_cut | is_closed | is_guessed))
    expected_mm = np.nan_to_num(calibre.expected_mm, nan=np.nanmax([1, *sections.line.radii_mm * 2]))
    is_seam = at_seams(volume, raw.points_ras, expected_mm / 2)
    hu = sample(volume, raw.points_ras)
    is_band = _is_dark_band(hu, is_closed, is_seam)
    is_closed &= ~is_band
    is_occluded = _is_occluded(raw, sources, is_closed, expected_mm)
    is_stray = is_bypassed(volume, raw, masks, expected_mm, is_occluded)
    is_stray |= is_enhanced_mask(hu, sources, is_closed, is_occluded)
    is_occluded &= ~is_stray
    is_lost = is_guessed | _is_lost(raw, sources, is_closed & ~is_occluded, expected_mm)
    is_lost |= is_stray | has_turned_off(raw, masks, expected_mm)
    unfound = np.select([is_cut, np.full_like(is_cut, not has_contrast), is_lost], [SCAN_EDGE, DIM, GAP], "")
    causes = np.where(unfound != "", unfound, _unseen_causes(raw, sections, expected_mm, is_seam, is_band))
    states = np.select(
        [is_occluded, causes == GAP, causes != ""], [OCCLUDED, NOT_TRACED, NOT_ASSESSED], MEASURED
    )
    causes = np.select([is_occluded, (unfound == "") & (sources == Source.GAP)], ["", GAP], causes)
    profile = replace(
        raw,
        states=tuple(states.tolist()),
        causes=tuple(causes.tolist()),
        low_mm=np.where((unfound != "") | is_occluded, 0, raw.low_mm),
        high_mm=np.where((unfound != "") & ~is_occluded, np.nan, raw.high_mm),
    )
    return _hiding(profile, states != MEASURED)


def _unseen_causes(
    raw: Profile, sections: Sections, expected_mm: np.ndarray, is_seam: np.ndarray, is_band: np.ndarray
) -> np.ndarray:
    """The artefact that lies over each section, or else why its interval is too wide; or ""."""
    low, share, high = (
        np.minimum(size / expected_mm, 1) for size in (raw.low_mm, raw.min_diameter_mm, raw.high_mm)
    )
    is_dip, is_wide = share < NARROWED_BELOW, high - low > _WIDEST_INTERVAL
    # A lumen that is halved even at the top of its interval was seen, unless a streak may pass for plaque.
    is_clear = sections.states[:, STATES.index("streaks")] < 0.5
    is_halved = (high < 0.5) & is_clear & ~is_seam & ~grown(is_band, is_dip)
    is_halved = grown(is_halved, (share < NORMAL_FROM) & is_clear)
    is_throat = share == minimum_filter1d(share, steps_in(2 * _SHORTEST_CLOT_MM))
    in_lesion = is_halved | grown(is_dip & is_throat & ~is_wide & (high < NORMAL_FROM), share < NORMAL_FROM)
    is_unclear = joined((is_dip | _lasting(is_wide)) & ~in_lesion, 2 * _SHORTEST_CLOT_MM) & ~in_lesion
    artefacts = gaussian_filter1d(sections.states[:, [*map(STATES.index, _ARTEFACTS)]], 2, axis=0)
    # The reader sizes a lumen through motion, and may take a sharp bend for it, so that blanks no lesion.
    artefacts[:, 0] *= ~in_lesion
    artefacts[:, :2] += np.column_stack([0.51 * is_seam, 2 * grown(is_band, is_dip)])
    has_artefact = _lasting(joined(artefacts.sum(axis=1) > 0.5, _SHORTEST_CLOT_MM)) & ~is_halved
    is_named = grown(has_artefact, is_unclear | (is_dip & ~is_halved))
    causes = np.where(is_unclear, np.where(expected_mm < HYPOPLASTIC_BELOW_MM, THIN, UNCLEAR), "").astype(
        object
    )
    for run in runs(is_named):
        causes[run] = [*_ARTEFACTS.values()][artefacts[run].sum(axis=0).argmax()]
    return causes.astype(str)


def _is_dark_band(hu: np.ndarray, is_closed: np.ndarray, is_seam: np.ndarray) -> np.ndarray:
    """Short unenhanced stretches that are darker than any clot, or that start and stop with the slices."""
    is_band = np.zeros_like(is_closed)
    for run in runs(joined(is_closed, 2)):
        is_short = run.stop - run.start < steps_in(_LONGEST_THROAT_MM)
        is_band[run] = is_short and (np.median(hu[run]) < _DARKEST_CLOT_HU or is_seam[run][[0, -1]].all())
    return is_band


def _is_throat(shares: np.ndarray, first: int, last: int) -> bool:
    """Whether the lumen tapers towards both ends of a closed stretch, as it does not towards a clot."""
    flanks = [first - steps_in(_SHORTEST_CLOT_MM), last + steps_in(_SHORTEST_CLOT_MM)]
    return bool(flanks[0] >= 0 and flanks[1] < len(shares) and np.all(shares[flanks] < 0.5))


def _lasting(flags: np.ndarray) -> np.ndarray:
    """The flags without the briefest stretches, whose intervals still count in their artery's range."""
    return binary_opening(flags, np.ones(steps_in(_SHORTEST_CLOT_MM) - 1))


def _raw_profile(volume: Volume, name: str, sections: Sections, segments: np.ndarray) -> Profile:
    line, planes = sections.line, sections.planes
    least_mm, most_mm, equivalent_mm = np.maximum(sections.diameters_mm, 0).T
    equivalent_mm = np.maximum(equivalent_mm, least_mm)
    has_calcium = sections.calcium_mm2 > _CALCIUM_FROM_MM2
    rows, thickest = np.arange(len(line)), sections.soft_mm.argmax(axis=1)
    soft_mm = np.maximum(sections.soft_mm[rows, thickest], 0)
    middle_mm = sections.extents_mm[rows, thickest] + soft_mm / 2
    soft_hu = sample(
        volume, planes.ras(*(middle_mm * wave(EXTENT_ANGLES[thickest]) for wave in (np.cos, np.sin)))
    )
    return Profile(
        line.points,
        distances_along(line.points),
        np.pi / 4 * equivalent_mm**2,
        least_mm,
        np.maximum(most_mm, equivalent_mm),
        (MEASURED,) * len(line),
        name,
        tuple(line.vessels.tolist()),
        tuple(map(str, segments)),
        is_own=line.is_own,
        low_mm=np.maximum(least_mm - sections.margins_mm[:, 0], 0),
        high_mm=least_mm + sections.margins_mm[:, 1],
        axes=np.stack([planes.u, planes.v], axis=1),
        extents_mm=sections.extents_mm,
        calcium_mm2=np.sum(sections.calcium_mm2 * has_calcium, axis=1),
        calcium_degrees=360 * has_calcium.mean(axis=1),
        soft_mm=soft_mm,
        soft_hu=np.where((soft_mm >= _THINNEST_SOFT_MM) & ~has_calcium.any(axis=1), soft_hu, np.nan),
    )


def _hiding(profile: Profile, flags: np.ndarray) -> Profile:
    area, least, most = np.where(
        flags, np.nan, [profile.area_mm2, profile.min_diameter_mm, profile.max_diameter_mm]
    )
    return replace(profile, area_mm2=area, min_diameter_mm=least, max_diameter_mm=most)


def _is_guessed(sources: np.ndarray) -> np.ndarray:
    is_guessed = sources == Source.MIRROR
    for run in runs(sources == Source.GAP, _LONGEST_GUESS_MM):
        is_guessed[run] = True
    return is_guessed


def _is_occluded(
    raw: Profile, sources: np.ndarray, is_closed: np.ndarray, expected_mm: np.ndarray
) -> np.ndarray:
    """Each unenhanced stretch that is long enough, in an artery that would be seen if it were open."""
    is_occluded = np.zeros(len(sources), bool)
    for run in runs(joined(is_closed, 2) | ~np.isin(sources, (Source.MASK, Source.LINK))):
        closed = run.start + np.flatnonzero(is_closed[run] & (sources[run] != Source.LINK))
        # Between two closed places, the way may have run in a vein beside the clot.
        if len(closed) < steps_in(_SHORTEST_CLOT_MM) or np.ptp(closed) + 1 < _CLOSED_SHARE * len(
            sources[run]
        ):
            continue
        is_throat = _is_throat(raw.min_diameter_mm / expected_mm, closed[0], closed[-1])
        has_clot = Source.CLOT in sources[run]
        if is_throat and not has_clot and len(closed) < steps_in(_LONGEST_THROAT_MM):
            continue
        if _would_be_seen(raw, run, closed, has_clot):
            is_occluded[run] = _between_open_ends(raw, run, closed, expected_mm)
    return grown(is_occluded, raw.min_diameter_mm < NARROWED_BELOW * expected_mm)


def _between_open_ends(raw: Profile, run: slice, closed: np.ndarray, expected_mm: np.ndarray) -> np.ndarray:
    """A stretch without the lumen that leads into it and out of it."""
    is_shut = raw.min_diameter_mm[run] < NARROWED_BELOW * expected_mm[run]
    is_shut[closed - run.start] = True
    return np.logical_or.accumulate(is_shut) & np.logical_or.accumulate(is_shut[::-1])[::-1]


def _would_be_seen(raw: Profile, run: slice, closed: np.ndarray, has_clot: bool) -> bool:
    """A carotid or a basilar is never too thin. Another artery must show its width, or its clot."""
    own = run.start + np.flatnonzero(raw.is_own[run])
    if len(own) and not raw.is_own[closed].any():
        closed = own  # The gap at a branch's origin is the branch's, whichever name it bears.
    counts = Counter(raw.vessels[index] for index in closed)
    vessels = {
        name
        for name, count in counts.items()
        if count >= min(steps_in(_SHORTEST_CLOT_MM), max(counts.values()))
    }
    segments = {raw.segments[index] for index in closed}
    if all(kind_of(vessel) in COMMUNICATING for vessel in vessels):
        return False
    if has_clot or "M1" in segments or any(kind_of(one) in ("BCT", "CCA", "ICA", "BA") for one in vessels):
        return True
    if all(kind_of(vessel) in ("ECA", "ACA", "PCA") for vessel in vessels):
        return False  # Their names jump between branches, so a gap in the mask may never have held an artery.
    place, near = np.arange(len(raw.states)), steps_in(_LONGEST_GUESS_MM / 4)
    is_before = (place < run.start) & (place >= run.start - near)
    is_beyond = (place >= run.stop) & (place < run.stop + near) & (not segments & {"A1", "P1"})
    sides = [raw.min_diameter_mm[side & np.isin(raw.vessels, [*vessels])] for side in (is_before, is_beyond)]
    are_wide = [len(side) > 2 and np.median(side) >= HYPOPLASTIC_BELOW_MM for side in sides]
    is_whole, is_long = (
        run.stop - run.start == len(place),
        run.stop - run.start >= steps_in(_LONGEST_THROAT_MM),
    )
    return is_whole or sum(are_wide) >= (1 if is_long else 2)


def _is_lost(raw: Profile, sources: np.ndarray, is_closed: np.ndarray, expected_mm: np.ndarray) -> np.ndarray:
    """Where the line shows no lumen, and that is neither an occlusion nor the throat of a wide artery."""
    is_lost, is_narrow = np.zeros(len(sources), bool), raw.min_diameter_mm < NARROWED_BELOW * expected_mm
    for run in runs(grown(is_closed, is_narrow)):
        is_off_artery = np.any(sources[run] == Source.LINK) or run.start == 0 or run.stop == len(sources)
        is_long = is_closed[run].sum() >= steps_in(_LONGEST_THROAT_MM)
        is_lost[run] = is_off_artery or is_long or expected_mm[run].min() < HYPOPLASTIC_BELOW_MM
    # Among branches, a thin way to a loose part of the mask is a twig.
    is_twig = (sources == Source.LINK) | (
        is_closed & (sources == Source.GAP) & np.not_equal(raw.segments, "M1")
    )
    is_twig &= np.isin([*map(kind_of, raw.vessels)], ("ECA", *CEREBRAL))
    return is_lost | grown(is_twig & is_narrow, is_narrow)
