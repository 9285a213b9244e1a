"""All the lesions on the routes, and what else is to be said of each artery."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from .anatomy import CAROTID_NECK, COMMUNICATING, HYPOPLASTIC_BELOW_MM, SUPRACLINOID, kind_of
from .grading import NARROWED_BELOW, NORMAL_FROM, Calibre
from .lesions import lesion_over, stenosis_lesion, unseen_lesion
from .near_occlusion import near_occlusion
from .result import (
    GAP,
    MEASURED,
    MILD_FROM_PERCENT,
    MODERATE_FROM_PERCENT,
    NOT_ASSESSED,
    NOT_TRACED,
    OCCLUDED,
    OCCLUSION,
    UNCLEAR,
    Lesion,
    Profile,
)
from .steps import STEP_MM, runs, steps_in

_STRING_SIGN = "The lumen tapers into it, so a string sign too fine for the scan cannot be ruled out."
_PSEUDO_OCCLUSION = (
    "The carotid does not fill up to its end. The neck may be open but stagnant below a clot there "
    "(pseudo-occlusion): a later phase tells."
)
_TAPER_MM = 2.5
_SURE_FROM_PERCENT = 40
"""A figure of 50% or more whose range starts lower may well be a fork or a bend."""


def route_of_each(routes: Sequence[Profile]) -> dict[str, Profile]:
    """The first route that answers for each artery."""
    return {vessel: route for route in reversed(routes) for vessel in _own_vessels(route)}


def lesions_on(routes: Sequence[Profile]) -> list[Lesion]:
    """Occlusions, near-occlusions, stenoses from 30% and unseen stretches."""
    route_of = route_of_each(routes)
    lesions = [lesion for route in routes for lesion in _lesions(Calibre(route))]
    for vessel in route_of:
        if kind_of(vessel) == "ICA" and (found := near_occlusion(vessel, route_of)):
            # Beyond it the artery is narrow for lack of flow, so no percentage holds in the neck.
            lesions = [
                one
                for one in lesions
                if not (one.stenosis and one.vessel == vessel and one.segment in (*CAROTID_NECK, ""))
            ]
            lesions.append(found)
    return lesions


def remarks_on(route: Profile, vessel: str) -> Iterator[str]:
    """Hypoplasia, and gaps in the mask that were measured through."""
    calibre, own = Calibre(route), route.sections_of(vessel)
    diameters_mm = route.min_diameter_mm[own][calibre.is_known[own]]
    if (
        kind_of(vessel) == "VA"
        and len(diameters_mm)
        and (usual_mm := np.median(diameters_mm)) < HYPOPLASTIC_BELOW_MM
    ):
        yield f"It is {usual_mm:.1f} mm wide, which suggests hypoplasia, and is held against its own calibre."
    else:
        yield from (
            f"{segment} is thin throughout, which suggests hypoplasia."
            for name, segment in calibre.hypoplastic
            if name == vessel
        )
    bridged = sum(route.causes[index] == GAP and route.states[index] == MEASURED for index in own)
    if bridged >= steps_in(_TAPER_MM):
        yield f"Its mask is broken for {bridged * STEP_MM:.0f} mm, where the lumen was measured in the scan."


def _own_vessels(route: Profile) -> list[str]:
    return list(dict.fromkeys(np.array(route.vessels)[route.is_own].tolist()))


def _lesions(calibre: Calibre) -> Iterator[Lesion]:
    route, states = calibre.route, np.array(calibre.route.states)
    for vessel in _own_vessels(route):
        is_own = route.is_own & (calibre.vessels == vessel)
        for run in runs(is_own & (states == OCCLUDED)):
            # The tip of another artery's clot is none of its own.
            is_long = run.stop - run.start >= steps_in(_TAPER_MM)
            yield _occlusion(calibre, run) if is_long else replace(unseen_lesion(calibre, run), cause=GAP)
        yield from (
            unseen_lesion(calibre, run) for run in runs(is_own & np.isin(states, (NOT_ASSESSED, NOT_TRACED)))
        )
        for run in runs(is_own & (calibre.share < NORMAL_FROM)):
            # Of two throats, the one that is certain counts.
            narrowest = run.start + int(
                np.argmin(((route.min_diameter_mm + route.high_mm) / calibre.expected_mm)[run])
            )
            found = calibre.stenosis(narrowest) if calibre.share[narrowest] < NARROWED_BELOW else None
            if not found or round(found[0].percent) < MILD_FROM_PERCENT:
                continue
            low, high = found[0].low_percent or 0, found[0].high_percent or 0
            is_mild = round(found[0].percent) < MODERATE_FROM_PERCENT
            is_sure = low >= _SURE_FROM_PERCENT or (is_mild and high - low < MODERATE_FROM_PERCENT)
            is_hypoplastic = (vessel, route.segments[narrowest]) in calibre.hypoplastic
            is_hypoplastic &= calibre.expected_mm[narrowest] < HYPOPLASTIC_BELOW_MM
            is_sure &= not is_hypoplastic and kind_of(vessel) not in COMMUNICATING
            extent = calibre.extent_of(narrowest)
            shoulders = np.pad(calibre.is_known, 1)[[extent.start, extent.stop + 1]]
            is_isolated = shoulders.sum() < (2 if extent.stop - extent.start < steps_in(_TAPER_MM) else 1)
            is_isolated |= run.stop - run.start < min(steps_in(_TAPER_MM), extent.stop - extent.start)
            if is_sure and not is_isolated:
                yield stenosis_lesion(calibre, *found)
            else:  # A few sections between unseen stretches, or a range from normal to moderate.
                yield replace(unseen_lesion(calibre, run), cause=UNCLEAR)


def _occlusion(calibre: Calibre, span: slice) -> Lesion:
    route, lesion = calibre.route, lesion_over(calibre.route, OCCLUSION, span)
    segments = list(dict.fromkeys(filter(None, route.segments[span])))
    is_open_ended = span.stop == len(route.states) or span.start == 0
    remarks = [f"It runs from {segments[0]} to {segments[-1]}."] if len(segments) > 1 else []
    if span.stop == len(route.states):
        remarks.append("No enhancement was found beyond its end, so its length is unknown.")
    elif route.high_mm[span][: steps_in(_TAPER_MM)].min() > calibre.expected_mm[span.start] / 4:
        remarks.append(_STRING_SIGN)
    in_neck = lesion.segment in (*CAROTID_NECK, "")
    if kind_of(lesion.vessel) == "ICA" and in_neck and (is_open_ended or SUPRACLINOID in segments):
        remarks.append(_PSEUDO_OCCLUSION)
    return replace(lesion, length_mm=None if is_open_ended else lesion.length_mm, remark=" ".join(remarks))
