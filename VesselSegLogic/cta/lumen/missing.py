"""What the routes leave out, so that no artery and no stretch is passed over in silence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core.arteries import AORTA, UNNAMED
from .anatomy import BRANCHING, COMMUNICATING, HYPOPLASTIC_BELOW_MM, kind_of
from .centreline import Source
from .detection import route_of_each
from .expected import STUMP_MM, Expectation, has_no_p1
from .grading import NARROWED_BELOW, Calibre
from .lesions import lesion_over
from .paths import SPECK_MM
from .result import GAP, NOT_ASSESSED, NOT_TRACED, OCCLUDED, SCAN_EDGE, UNSEEN, ArteryLumen, Lesion, Profile
from .steps import runs, steps_in
from .tree import Tree


@dataclass(frozen=True)
class Missing:
    """A row for each artery with what the masks say of it, and the unseen stretches that no section is in."""

    rows: dict[str, ArteryLumen]
    lesions: list[Lesion]


def without_probes(route: Profile, sources: np.ndarray) -> tuple[Profile | None, list[Lesion]]:
    """What is in view of a route, less the probes or the search that showed no lesion; and its loose ends."""
    is_occluded, share = np.array(route.states) == OCCLUDED, Calibre(route).share
    if np.all(sources == Source.MIRROR) and not is_occluded.any():
        return None, []
    is_kept, loose = np.array(route.causes) != SCAN_EDGE, []
    for run in runs(sources == Source.PROBE):
        if is_occluded[run].any():
            continue
        # A mask that breaks off in a stenosis needs the lumen beyond it.
        opens_again = share[0 if run.start == 0 else -1] >= NARROWED_BELOW
        is_kept[run] &= opens_again and np.any(share[run] < NARROWED_BELOW)
        loose.append(run.start == 0)
    if kind_of(route.vessels[-1]) in BRANCHING and len(kept := np.flatnonzero(is_kept)):
        # The tip of a mask lies in a fork, or strays from the lumen.
        tip = kept[-min(steps_in(SPECK_MM), 1 + len(kept) // 4) :]
        is_kept[tip] = is_occluded[tip].any()
    if len(kept := np.flatnonzero(is_kept)) > 1:
        route = route.part(slice(kept[0], kept[-1] + 1))
    return route, [_loose_end(route, is_start) for is_start in loose]


def _loose_end(route: Profile, is_start: bool) -> Lesion:
    at = 0 if is_start else len(route.states) - 1
    remark = f"It was not traced {'before' if is_start else 'beyond'} this point."
    lesion = lesion_over(route, UNSEEN, slice(at, at + 1))
    return replace(lesion, length_mm=None, cause=GAP, high_percent=100.0, remark=remark)


def missing_from(
    tree: Tree,
    routes: Sequence[Profile],
    absent: Sequence[str],
    loose_ends: Sequence[Lesion],
    expectation: Expectation,
) -> Missing:
    """The rows in the order of the segments, and then of the absent arteries."""
    masks, route_of = tree.masks, route_of_each(routes)
    segments = masks.arteries.names
    names = [segments.get(label, f"roi_{label}") for label in sorted({*masks.labels, *segments})]
    rows = {name: _row(tree, name, name in route_of) for name in (*names, *route_of)}
    lesions = []
    probed = {vessel for line in tree.lines.values() for vessel in line.vessels[line.is_own].tolist()}
    for vessel in (*absent, *sorted(probed - {*rows, *absent})):
        if vessel in route_of:
            remark = "No part of it was found; its place is that of the other side's, mirrored."
            remark += " It may also be aplastic, or too thin to see." * (kind_of(vessel) == "VA")
        elif kind_of(vessel) in COMMUNICATING and len(masks.cells_of(vessel)):
            continue
        elif kind_of(vessel) in COMMUNICATING:
            remark = "Not found. It is often absent, or too thin to see."
        else:
            remark = ""
            lesions.append(_unseen(vessel, "It should be in view, so it is absent, missed or occluded."))
        rows[vessel] = ArteryLumen(vessel, NOT_TRACED, remark=remark)
    for end in loose_ends:
        if _ends_in_pica(tree, end):
            remark = "It ends before the basilar, as one does that supplies only the cerebellum (PICA)."
        elif not expectation.is_whole_tree:
            remark = "The segment ends inside the scan, and the artery was measured no further."
        else:
            remark = ""
            lesions.append(end)
        if remark not in (row := rows.setdefault(end.vessel, ArteryLumen(end.vessel, NOT_TRACED))).remark:
            rows[end.vessel] = replace(row, remark=f"{row.remark} {remark}".strip())
    if has_no_p1(tree) and (basilar := tree.line_of("BA")):
        tip = _unseen("BA", "No P1 leaves it, as with two fetal PCAs. A clot at its tip cannot be ruled out.")
        lesions.append(replace(tip, ras=tuple(basilar.points[-1].round(2).tolist())))
    for vessel, ras, length_mm in tree.off_route:
        stray = _unseen(vessel, "This part of its mask lies off the course that was measured.")
        lesions.append(replace(stray, ras=tuple(ras.round(2).tolist()), length_mm=round(length_mm, 1)))
    return Missing(rows, lesions)


def _row(tree: Tree, name: str, has_route: bool) -> ArteryLumen:
    if name == UNNAMED.name or not (has_route or name in tree.masks.arteries.names.values()):
        return ArteryLumen(name, NOT_ASSESSED, remark="Unnamed. Name an artery to have it measured.")
    if name == AORTA.name:
        return ArteryLumen(name, NOT_ASSESSED, remark="It is followed only to the origins of its branches.")
    if name in tree.masks.oversized:
        return ArteryLumen(name, NOT_ASSESSED, remark="The segment is too large to be one artery.")
    if not has_route and kind_of(name) in COMMUNICATING and len(tree.masks.cells_of(name)):
        return ArteryLumen(name, NOT_ASSESSED, remark="Too short a part of it was found to measure.")
    if not has_route:
        return ArteryLumen(name, NOT_TRACED, remark="The segment is empty, or only specks.")
    parent = tree.variants.get(name) if kind_of(name) not in COMMUNICATING else None
    return ArteryLumen(name, NOT_TRACED, remark=f"It arises from {parent}, a variant." if parent else "")


def _unseen(vessel: str, remark: str) -> Lesion:
    return Lesion("", UNSEEN, vessel, high_percent=100.0, remark=remark)


def _ends_in_pica(tree: Tree, end: Lesion) -> bool:
    basilar = tree.line_of("BA")
    is_near = basilar is not None and np.linalg.norm(basilar.points[0] - end.ras) < 1.5 * STUMP_MM
    own = tree.line_of(end.vessel)
    is_thin = own is not None and np.nanmedian(own.radii_mm) < HYPOPLASTIC_BELOW_MM / 2
    return kind_of(end.vessel) == "VA" and end.start > 0 and bool(is_near and is_thin)
