"""The radiologist's name for the part of its artery that each section lies in.

Forks and the carotid canal are found in the scan. The other borders are at their usual distances from
those, so they may be some millimetres out.
"""

import numpy as np

from ...core.volume import Volume
from .anatomy import (
    BIFURCATION,
    BULB,
    CAVERNOUS,
    CEREBRAL,
    CERVICAL,
    ORIGIN,
    PETROUS,
    SUPRACLINOID,
    children_of,
    kind_of,
)
from .centreline import Source
from .sections import Sections
from .steps import STEP_MM, runs
from .tree import LEAD_MM, Tree, runs_into_artery

_USUAL_MM = {
    **{ORIGIN: 10, BIFURCATION: 10, BULB: 20, PETROUS: 30, CAVERNOUS: 35, SUPRACLINOID: 15},
    **{"V1": 45, "V3": 45, "V4": 28, "M1": 20, "A1": 14, "P1": 8},
}
_SKULL_FROM_HU = 500
_CANAL_SHARE, _SHORTEST_CANAL_MM = 0.55, 3.0


def segments_along(volume: Volume, tree: Tree, name: str, sections: Sections) -> np.ndarray:
    """For each section of the route of that name; "" where nothing in view tells."""
    line, segments = sections.line, np.full(len(sections.line), "", object)
    for vessel in {*line.vessels.tolist()}:
        rows = np.flatnonzero(line.vessels == vessel)
        along_mm = STEP_MM * (rows - rows[0])
        has_origin = rows[0] > 0 or any(len(tree.masks.contact(vessel, other)) for other in ("RECA", "LECA"))
        meets_child = any(
            len(tree.masks.contact(vessel, child))
            for child in children_of(vessel)
            if kind_of(child) != "PCOM"
        )
        has_end = rows[-1] < len(line) - 1 or (meets_child and line.is_own[rows].any())
        # Distances from a landmark that is not in view are infinite.
        from_origin = along_mm + (0 if has_origin else np.inf)
        to_end = along_mm[::-1] + (0 if has_end else np.inf)
        kind = kind_of(vessel)
        if kind == "ICA":
            choices = _carotid(volume, tree, sections, rows, from_origin, to_end)
        elif kind == "VA":
            v4_mm, v3_mm = _USUAL_MM["V4"], _USUAL_MM["V4"] + _USUAL_MM["V3"]
            choices = {"V4": to_end < v4_mm, "V3": to_end < v3_mm, "V1": from_origin < _USUAL_MM["V1"]}
            choices["V2"] = np.isfinite(np.minimum(from_origin, to_end))
        elif kind == "BA":
            third = 3 * along_mm / (along_mm[-1] + STEP_MM) + (0 if has_origin and has_end else np.inf)
            choices = {
                "proximal": third < 1,
                "middle": third < 2,
                "distal": (third < 3) | (to_end < _USUAL_MM[ORIGIN]),
            }
        elif kind in CEREBRAL:
            is_first = along_mm < _first_fork_mm(tree, name, vessel, line.points[rows])
            choices = {kind[0] + "1": is_first, kind[0] + "2": ~is_first}
        else:
            choices = {ORIGIN: from_origin < _USUAL_MM[ORIGIN]}
            choices[BIFURCATION] = (to_end < _USUAL_MM[BIFURCATION]) & (kind == "CCA")
        segments[rows] = np.select(list(choices.values()), list(choices), "")
    return segments


def _first_fork_mm(tree: Tree, route: str, vessel: str, points: np.ndarray) -> float:
    """How far it is to the communicating artery, or to the first branch that the masks name MCA."""
    kind, masks = kind_of(vessel), tree.masks
    if kind == "MCA":
        branches = (line for name, line in tree.lines.items() if name.startswith(route.split(",")[0] + ","))
        forks = np.array([line.points[np.argmax(line.is_own)] for line in branches]).reshape(-1, 3)
    else:
        forks = masks.points_ras[masks.contact(vessel, "ACOM" if kind == "ACA" else vessel[0] + "PCOM")]
    if not len(forks):
        return 0 if "," in route else _USUAL_MM[kind[0] + "1"]
    return STEP_MM * float(np.linalg.norm(points[:, None] - forks, axis=-1).argmin(axis=0).min())


def _carotid(
    volume: Volume,
    tree: Tree,
    sections: Sections,
    rows: np.ndarray,
    from_origin: np.ndarray,
    to_end: np.ndarray,
) -> dict[str, np.ndarray]:
    line, along_mm = sections.line[rows], STEP_MM * np.arange(len(rows))
    radii_mm = np.percentile(sections.diameters_mm[rows, 2], 75) / 2 + np.linspace(2.5, 7.5, 6)
    bone_hu = np.maximum(1.2 * sections.lumen_hu[rows], _SKULL_FROM_HU)[:, None]
    in_bone = np.mean(sections.planes[rows].sample_rays(volume, radii_mm, 16).max(axis=2) > bone_hu, axis=1)
    # Where the cerebral arteries have no names, a carotid ends in unnamed ones, just above bone.
    is_by_skull = in_bone[along_mm[::-1] < _USUAL_MM[CAVERNOUS]].any() and line.sources[-1] == Source.MASK
    if np.isinf(to_end[0]) and is_by_skull and runs_into_artery(tree.masks, line):
        to_end = along_mm[::-1]
    beyond_mm = _USUAL_MM[CAVERNOUS] + _USUAL_MM[SUPRACLINOID]
    canals = runs(
        (in_bone >= _CANAL_SHARE) & (from_origin > _USUAL_MM[BULB]) & (to_end > beyond_mm), _SHORTEST_CANAL_MM
    )
    if canals:
        in_skull = along_mm - along_mm[canals[0].start] + LEAD_MM / 2
    else:
        in_skull = np.where(from_origin > _USUAL_MM[BULB], beyond_mm + _USUAL_MM[PETROUS] - to_end, -np.inf)
    is_last = (
        to_end < _USUAL_MM[SUPRACLINOID]
        if np.isfinite(to_end[0])
        else in_skull > _USUAL_MM[PETROUS] + _USUAL_MM[CAVERNOUS]
    )
    return {
        SUPRACLINOID: is_last,
        CAVERNOUS: in_skull > _USUAL_MM[PETROUS],
        PETROUS: in_skull >= 0,
        BULB: from_origin < _USUAL_MM[BULB],
        CERVICAL: np.isfinite(np.minimum(from_origin, np.abs(in_skull))),
    }
