"""The rows of lumen.csv and lumen_profiles.csv."""

from collections.abc import Iterator

import numpy as np

from .result import MEASURED, ArteryLumen, LumenResult

_PLACE_COLUMNS = ("r_mm", "a_mm", "s_mm")
_SIZE_COLUMNS = ("area_mm2", "min_diameter_mm", "max_diameter_mm", "equivalent_diameter_mm")
LUMEN_COLUMNS = (
    "vessel",
    "length_mm",
    "min_diameter_mm",
    "reference_diameter_mm",
    "stenosis_percent",
    "area_stenosis_percent",
    "definition",
    "grade",
    "status",
    "measured_length_mm",
    "narrowest_at_mm",
    "reference_at_mm",
    *_PLACE_COLUMNS,
    "note",
)
PROFILE_COLUMNS = ("vessel", "distance_mm", *_SIZE_COLUMNS, "status", *_PLACE_COLUMNS)


def lumen_rows(result: LumenResult) -> list[dict[str, object]]:
    """A row for each artery, with None for what was not measured."""
    return [dict.fromkeys(LUMEN_COLUMNS) | _row(artery) for artery in result.arteries]


def _row(artery: ArteryLumen) -> dict[str, object]:
    row: dict[str, object] = {"vessel": artery.vessel, "status": artery.status, "note": artery.note}
    profile, stenosis = artery.profile, artery.stenosis
    if profile is None:
        return row
    length_mm = float(profile.distance_mm[-1])
    measured_share = float(np.mean([state == MEASURED for state in profile.states]))
    row |= {"length_mm": round(length_mm, 1), "measured_length_mm": round(length_mm * measured_share, 1)}
    if stenosis is None:
        return row
    return row | {
        "min_diameter_mm": round(stenosis.min_diameter_mm, 2),
        "reference_diameter_mm": round(stenosis.reference_diameter_mm, 2),
        "stenosis_percent": round(stenosis.percent, 1),
        "area_stenosis_percent": round(stenosis.area_percent, 1),
        "definition": stenosis.definition,
        "grade": stenosis.grade,
        "narrowest_at_mm": round(float(profile.distance_mm[stenosis.narrowest]), 1),
        "reference_at_mm": round(float(profile.distance_mm[stenosis.reference]), 1),
        **dict(zip(_PLACE_COLUMNS, profile.points_ras[stenosis.narrowest].round(2).tolist(), strict=True)),
    }


def profile_rows(result: LumenResult) -> Iterator[dict[str, object]]:
    """A row for each cross-section."""
    numeric = ("distance_mm", *_SIZE_COLUMNS)
    for artery in result.arteries:
        if (profile := artery.profile) is not None:
            numbers = np.column_stack([*(getattr(profile, name) for name in numeric), profile.points_ras])
            for values, state in zip(numbers.round(3).tolist(), profile.states, strict=True):
                row = dict(zip((*numeric, *_PLACE_COLUMNS), values, strict=True))
                yield {"vessel": artery.vessel, "status": state, **row}
