"""A result as JSON for scenes and folders, and the results of release 0.3.0, which had no lesions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np

from ...core.findings import Finding
from .grading import Calibre
from .lesions import lesion_over, stenosis_lesion
from .result import (
    MILD_FROM_PERCENT,
    NEAR_OCCLUSION,
    OCCLUDED,
    OCCLUSION,
    ArteryLumen,
    Lesion,
    LumenResult,
    Plaque,
    Profile,
    Stenosis,
)
from .summary import with_lesions
from .tables import PLACE_COLUMNS

Record = Mapping[str, Any]

_WORDS = ("states", "vessels", "segments", "causes")


def to_record(result: LumenResult) -> dict[str, Any]:
    """The whole result in JSON's types, to a ten-thousandth of a millimetre."""
    return {
        "arteries": [
            vars(artery)
            | {
                "profile": artery.profile and artery.profile.name,
                "stenosis": artery.stenosis and asdict(artery.stenosis),
            }
            for artery in result.arteries
        ],
        "routes": [{name: _plain(value) for name, value in vars(route).items()} for route in result.routes],
        "lesions": [asdict(lesion) for lesion in result.lesions],
        "findings": [asdict(finding) for finding in result.findings],
        "model": result.model,
        "is_whole_tree": result.is_whole_tree,
    }


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray):
        return np.where(np.isfinite(value), value.astype(float).round(4), np.array(None)).tolist()
    return value


def from_record(record: Record) -> LumenResult:
    """The result in a record. In one of 0.3.0, each artery holds its own profile."""
    if "routes" not in record:
        return from_arteries(
            _artery(one, one["profile"] and _route({"name": one["vessel"], **one["profile"]}))
            for one in record["arteries"]
        )
    routes = {one["name"]: _route(one) for one in record["routes"]}
    return LumenResult(
        tuple(_artery(one, routes.get(one["profile"])) for one in record["arteries"]),
        tuple(Finding(**one) for one in record["findings"]),
        tuple(routes.values()),
        tuple(map(_lesion, record["lesions"])),
        dict(record["model"]),
        record["is_whole_tree"],
    )


def _route(record: Record) -> Profile:
    values: dict[str, Any] = {
        name: tuple(value) if name in _WORDS else np.array(value, bool if name == "is_own" else float)
        for name, value in record.items()
        if name != "name"
    }
    return Profile(name=record["name"], **values)


def _artery(record: Record, route: Profile | None) -> ArteryLumen:
    stenosis = record["stenosis"] and Stenosis(**record["stenosis"])
    return replace(ArteryLumen(**record), profile=route, stenosis=stenosis)


def _lesion(record: Record) -> Lesion:
    return replace(
        Lesion(**record),
        ras=record["ras"] and tuple(record["ras"]),
        found_at=record["found_at"] and tuple(record["found_at"]),
        stenosis=record["stenosis"] and Stenosis(**record["stenosis"]),
        plaque=record["plaque"] and Plaque(**record["plaque"]),
    )


def from_tables(rows: Iterable[Record], sections: Sequence[Record]) -> LumenResult:
    """The result in the cells of 0.3.0's lumen.csv and lumen_profiles.csv."""

    def numbers(own: list[Record], *columns: str) -> np.ndarray:
        return np.array([[float(one[column] or "nan") for column in columns] for one in own])

    arteries = []
    for row in rows:
        route = stenosis = None
        if own := [one for one in sections if one["vessel"] == row["vessel"]]:
            distance, area, least, most = numbers(own, *(field.name for field in fields(Profile)[1:5])).T
            states = tuple(one["status"] for one in own)
            route = Profile(numbers(own, *PLACE_COLUMNS), distance, area, least, most, states, row["vessel"])
            if row["stenosis_percent"]:
                at_mm = numbers([row], "narrowest_at_mm", "reference_at_mm")[0]
                sizes = (
                    "min_diameter_mm",
                    "reference_diameter_mm",
                    "stenosis_percent",
                    "area_stenosis_percent",
                )
                indices = np.abs(distance[:, None] - at_mm).argmin(axis=0).tolist()
                stenosis = Stenosis(row["definition"], *indices, *numbers([row], *sizes)[0].tolist())
        arteries.append(ArteryLumen(row["vessel"], row["status"], row["note"], route, stenosis))
    return from_arteries(arteries)


def from_arteries(rows: Iterable[ArteryLumen]) -> LumenResult:
    """The result of rows that each have their own profile, with the lesion that each row tells of."""
    arteries = tuple(rows)
    lesions = [lesion for artery in arteries if (lesion := _lesion_of(artery))]
    routes = tuple(artery.profile for artery in arteries if artery.profile)
    return with_lesions(LumenResult(arteries, routes=routes), lesions, ())


def _lesion_of(artery: ArteryLumen) -> Lesion | None:
    route, stenosis = artery.profile, artery.stenosis
    if route and stenosis and stenosis.percent >= MILD_FROM_PERCENT:
        return stenosis_lesion(Calibre(route), stenosis, artery.note)
    if not route or artery.status not in (OCCLUDED, NEAR_OCCLUSION):
        return None
    if artery.status == NEAR_OCCLUSION:
        at = int(np.nanargmin(route.min_diameter_mm))
    else:
        at = route.states.index(OCCLUDED) if OCCLUDED in route.states else len(route.states) - 1
    lesion = lesion_over(route, OCCLUSION if artery.status == OCCLUDED else NEAR_OCCLUSION, slice(at, at + 1))
    return replace(lesion, length_mm=None, remark=artery.note)
