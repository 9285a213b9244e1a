"""The rows of lumen.csv, lesions.csv and lumen_profiles.csv. None stands for what was not measured."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict

import numpy as np

from .result import MEASURED, ArteryLumen, Lesion, LumenResult, Stenosis
from .summary import verdict_of

Row = dict[str, object]

PLACE_COLUMNS = ("r_mm", "a_mm", "s_mm")
_SIZE_COLUMNS = ("area_mm2", "min_diameter_mm", "max_diameter_mm", "equivalent_diameter_mm")
_RANGE_COLUMNS = ("stenosis_low_percent", "stenosis_high_percent")
LUMEN_COLUMNS = (
    *("vessel", "length_mm", "min_diameter_mm", "reference_diameter_mm", "stenosis_percent"),
    *("area_stenosis_percent", "definition", "grade", "status", "measured_length_mm", "narrowest_at_mm"),
    *("reference_at_mm", *PLACE_COLUMNS, "note", *_RANGE_COLUMNS, "segment"),
)
LESION_COLUMNS = (
    *("vessel", "segment", "kind", "stenosis_percent", *_RANGE_COLUMNS, "length_mm", "calcium_mm3"),
    *(*PLACE_COLUMNS, "review", "comment", "grade", "definition", "min_diameter_mm", "reference_diameter_mm"),
    *("calcium_arc_degrees", "soft_thickness_mm", "soft_hu", "cause", "note", "found_as", "id"),
)
PROFILE_COLUMNS = (
    *("vessel", "distance_mm", *_SIZE_COLUMNS, "status", *PLACE_COLUMNS),
    *("min_diameter_low_mm", "min_diameter_high_mm", "segment", "cause"),
)


def lumen_rows(result: LumenResult) -> list[Row]:
    """A row for each artery. Distances run from the artery's own start."""
    return [dict.fromkeys(LUMEN_COLUMNS) | _artery_row(result, artery) for artery in result.arteries]


def _artery_row(result: LumenResult, artery: ArteryLumen) -> Row:
    row: Row = {"vessel": artery.vessel, "status": artery.status, "note": artery.note}
    route, stenosis = artery.profile, artery.stenosis
    if route is None or not len(own := route.sections_of(artery.vessel)):
        return row
    distances_mm = route.distance_mm - route.distance_mm[own[0]]
    length_mm = float(distances_mm[own[-1]])
    measured_share = float(np.mean([route.states[index] == MEASURED for index in own]))
    row |= {"length_mm": round(length_mm, 1), "measured_length_mm": round(length_mm * measured_share, 1)}
    if stenosis is None:
        return row
    return row | {
        **_figures(stenosis),
        "area_stenosis_percent": round(stenosis.area_percent, 1),
        "grade": verdict_of(result, artery),
        "segment": route.segments[stenosis.narrowest],
        "narrowest_at_mm": round(float(distances_mm[stenosis.narrowest]), 1),
        "reference_at_mm": round(float(distances_mm[stenosis.reference]), 1),
        **dict(zip(PLACE_COLUMNS, route.points_ras[stenosis.narrowest].round(2).tolist(), strict=True)),
    }


def _figures(stenosis: Stenosis) -> Row:
    return {
        "min_diameter_mm": round(stenosis.min_diameter_mm, 2),
        "reference_diameter_mm": round(stenosis.reference_diameter_mm, 2),
        "stenosis_percent": round(stenosis.percent, 1),
        "stenosis_low_percent": stenosis.low_percent and round(stenosis.low_percent, 1),
        "stenosis_high_percent": stenosis.high_percent and round(stenosis.high_percent, 1),
        "definition": stenosis.definition,
    }


def lesion_rows(result: LumenResult) -> list[Row]:
    """A row for each lesion and unseen stretch, worst first."""
    return [dict.fromkeys(LESION_COLUMNS) | _lesion_row(lesion) for lesion in result.lesions]


def _lesion_row(lesion: Lesion) -> Row:
    return {
        **{name: getattr(lesion, name) for name in LESION_COLUMNS if hasattr(lesion, name)},
        **dict(zip(PLACE_COLUMNS, lesion.ras or (), strict=False)),
        "stenosis_high_percent": lesion.high_percent and round(lesion.high_percent, 1),
        **(_figures(lesion.stenosis) if lesion.stenosis else {}),
        **(asdict(lesion.plaque) if lesion.plaque else {}),
    }


def profile_rows(result: LumenResult) -> Iterator[Row]:
    """A row for each cross-section of each artery."""
    numeric = ("distance_mm", *_SIZE_COLUMNS, "min_diameter_low_mm", "min_diameter_high_mm", *PLACE_COLUMNS)
    for artery in result.arteries:
        if (route := artery.profile) is not None and len(own := route.sections_of(artery.vessel)):
            sizes = (getattr(route, name) for name in (*_SIZE_COLUMNS, "low_mm", "high_mm"))
            distances_mm = route.distance_mm - route.distance_mm[own[0]]
            numbers = np.column_stack([distances_mm, *sizes, route.points_ras]).round(3).tolist()
            for at in own:
                words = {"status": route.states[at], "segment": route.segments[at], "cause": route.causes[at]}
                yield {"vessel": artery.vessel, **words, **dict(zip(numeric, numbers[at], strict=True))}


TABLES: dict[str, tuple[tuple[str, ...], Callable[[LumenResult], Iterable[Row]]]] = {
    "lumen": (LUMEN_COLUMNS, lumen_rows),
    "lesions": (LESION_COLUMNS, lesion_rows),
    "lumen_profiles": (PROFILE_COLUMNS, profile_rows),
}
"""The columns and the rows of each file, by its name."""
