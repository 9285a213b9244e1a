"""The few lines that answer the surgeon's questions, for the report and the DICOM report."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ..core.findings import Finding
from ..core.volume import Volume
from ..cta.lumen.anatomy import BRANCHING, COMMUNICATING, definition_at, is_upstream, kind_of, opposite_of
from ..cta.lumen.result import (
    EDITED,
    HIGHEST_PERCENT,
    NASCET,
    NEAR_OCCLUSION,
    NOT_ASSESSED,
    NOT_EVALUATED,
    NOT_FOUND,
    NOT_TRACED,
    OCCLUSION,
    UNSEEN,
    Lesion,
    LumenResult,
    capitalized,
    full_name,
)
from ..cta.lumen.summary import (
    NEVER_GRADED,
    figure_elsewhere,
    is_side_stretch,
    may_hide_more,
    standing_lesions,
    verdict_of,
    where_in,
)
from ..cta.reading.reading import Reading

_CAROTIDS = {"RICA": "Right internal carotid", "LICA": "Left internal carotid"}
_MAIN_ARTERIES = ("RCCA", "LCCA", "RICA", "LICA", "RVA", "LVA", "BA", "RMCA", "LMCA")
_OUTSIDE = "outside the scan"
_AT_THE_EDGE_MM = 10.0


def summary_lines(lumen: LumenResult, scan: Volume | None = None) -> dict[str, str]:
    """Both NASCET figures, the occlusions, the other lesions and what was not evaluated, by heading.

    With the `scan`, an artery that lies outside it is told from one that was not found.
    """
    standing = standing_lesions(lumen)
    carotids = {vessel: _carotid(lumen, vessel, scan) for vessel in _CAROTIDS}
    occlusions = [one.place for one in standing if one.kind == OCCLUSION]
    others = [
        f"{one.place}: {_graded(one)}"
        for one in standing
        if one.kind not in (OCCLUSION, UNSEEN)
        and one.is_abnormal
        and one.summary not in carotids.get(one.vessel, "")
    ]
    return {
        **{_CAROTIDS[vessel]: _sentence([text]) for vessel, text in carotids.items()},
        "Occlusion": _sentence(occlusions or ["none in the arteries that were assessed"]),
        "Other stenoses": _sentence(others or ["none of 30% or more in the arteries that were assessed"]),
        "Not evaluated": " ".join([*_left_out(lumen, standing, scan), NOT_EVALUATED]),
    }


def summary_text(reading: Reading, scan: Volume | None = None) -> list[str]:
    """The summary and the reader's review, a line each."""
    summary = summary_lines(reading.lumen, scan)
    lines = {"Case": reading.case_label, **summary, "Reader's comment": reading.comment}
    review = [f"Reader's review: {change}" for change in reading.changes]
    return [*(f"{heading}: {text}" for heading, text in lines.items() if text), *review]


def further_notes(findings: Iterable[Finding]) -> list[Finding]:
    """Without those that the summary and the arteries' rows repeat, and keep true through corrections."""
    return [one for one in findings if one.code not in ("lumen_scope", "communicating_arteries")]


def listed_lesions(lumen: LumenResult) -> list[Lesion]:
    """All of them, but an artery's unseen stretches as one unless the reader has worked on them."""
    plain = [one for one in lumen.lesions if one.kind == UNSEEN and not (one.review or one.comment)]
    return [*(one for one in lumen.lesions if one not in plain), *_merged(plain)]


def lesion_heading(lesion: Lesion) -> str:
    """Such as "Basilar artery: occlusion, confirmed by the reader"."""
    review = lesion.review and f", {lesion.review} by the reader"
    return f"{capitalized(lesion.place)}: {lesion.summary}{review}"


def lesion_details(lesion: Lesion) -> str:
    """What is known of a lesion beyond its title, in sentences."""
    parts = []
    if stenosis := lesion.stenosis:
        parts.append(f"{stenosis.min_diameter_mm:.1f} mm against {stenosis.reference_diameter_mm:.1f} mm")
    if lesion.length_mm and lesion.length_mm >= 1 and lesion.kind != UNSEEN:
        parts.append(f"{lesion.length_mm:.0f} mm long")
    if lesion.kind == UNSEEN and lesion.ras and lesion.high_percent is not None:
        is_any = lesion.high_percent >= HIGHEST_PERCENT
        parts.append(
            "it could hide " + ("any stenosis" if is_any else f"up to {lesion.high_percent:.0f}% stenosis")
        )
    wall = []
    if (plaque := lesion.plaque) and plaque.calcium_mm3 >= 1:
        wall.append(f"{plaque.calcium_mm3:.0f} mm³ of calcium over {plaque.calcium_arc_degrees:.0f}°")
    if plaque and plaque.soft_thickness_mm and plaque.soft_hu is not None:
        wall.append(f"soft plaque {plaque.soft_thickness_mm:.1f} mm thick, at {plaque.soft_hu:.0f} HU")
    before = f"Before the reader's change: {lesion.found_as}." if lesion.review == EDITED else ""
    return " ".join(filter(None, (_sentence(parts), lesion.note, _sentence(wall), before)))


def _graded(lesion: Lesion, where: str = "") -> str:
    return lesion.summary + where + (f", {lesion.grade}" if lesion.stenosis and lesion.is_abnormal else "")


def _carotid(lumen: LumenResult, vessel: str, scan: Volume | None) -> str:
    """The figure of the neck, which no lesion inside the skull must stand in for."""
    if vessel not in {artery.vessel for artery in lumen.arteries}:
        return _why_absent(lumen, vessel, scan)
    artery, own = lumen.artery(vessel), [one for one in standing_lesions(lumen) if one.vessel == vessel]
    neck = [one for one in own if one.kind == NEAR_OCCLUSION or definition_at(vessel, one.segment) == NASCET]
    if closed := next((one for one in neck if one.kind in (OCCLUSION, NEAR_OCCLUSION)), None):
        return f"{closed.grade}, so there is no NASCET figure"
    beyond = "".join(f"; occluded{where_in(one.segment)}" for one in own if one.kind == OCCLUSION)
    worst = max(
        (one for one in neck if one.stenosis),
        key=lambda one: one.stenosis.percent if one.stenosis else 0,
        default=None,
    )
    if not (figure := worst.stenosis if worst else figure_elsewhere(lumen, artery)):
        why = (
            verdict_of(lumen, artery)
            if artery.status in (NOT_TRACED, NOT_ASSESSED)
            else "not measured in the neck"
        )
        return f"{why}, so there is no NASCET figure{beyond}"
    if (
        not worst
        and artery.profile
        and definition_at(vessel, artery.profile.segments[figure.narrowest]) != NASCET
    ):
        return f"no NASCET figure, as only its part in the skull was measured{beyond}"
    text = _graded(worst, where_in(worst.segment)) if worst else figure.summary
    if figure.definition != NASCET:
        text = f"no NASCET figure, as its reference was not measured; {text}"
    return text + "; a part that was not seen could hide more" * may_hide_more(neck, figure) + beyond


def _why_absent(lumen: LumenResult, vessel: str, scan: Volume | None) -> str:
    """Of an artery without a row: the scan ends before it if it ends in an artery on the same way."""
    if scan is None:
        return f"{_OUTSIDE}, or {NOT_FOUND}"
    trunks = [route for route in lumen.routes if kind_of(route.vessels[-1]) not in BRANCHING]
    ends = [route.points_ras[-1] for route in trunks if is_upstream(route.vessels[-1], vessel)]
    ends += [route.points_ras[0] for route in lumen.routes if is_upstream(vessel, route.vessels[0])]
    kji = scan.kji_of(np.reshape(ends, (-1, 3)))
    inside_mm = np.minimum(kji, np.subtract(scan.array.shape, 1) - kji) * scan.spacing_mm
    return _OUTSIDE if (inside_mm < _AT_THE_EDGE_MM).any() else f"{_OUTSIDE}, or {NOT_FOUND}"


def _left_out(lumen: LumenResult, standing: list[Lesion], scan: Volume | None) -> Iterator[str]:
    rows = {one.vessel: verdict_of(lumen, one) for one in lumen.arteries if one.vessel not in NEVER_GRADED}
    rows |= {name: _why_absent(lumen, name, scan) for name in _MAIN_ARTERIES if name not in rows}
    reasons = (NOT_ASSESSED, NOT_FOUND, f"{_OUTSIDE}, or {NOT_FOUND}", _OUTSIDE)
    unseen = [one for one in standing if one.kind == UNSEEN and rows.get(one.vessel) not in reasons]
    parts = [_stretch(one) for one in _merged(one for one in unseen if not is_side_stretch(one))]
    parts.append(_listed([one.vessel for one in unseen if is_side_stretch(one)]))
    for reason in reasons:
        if names := [name for name in rows if rows[name] == reason and kind_of(name) not in COMMUNICATING]:
            yield f"{capitalized(reason)}: {_listed(names)}."
    if unseen:
        yield f"Parts not seen: {'; '.join(filter(None, parts))}."


def _listed(vessels: list[str]) -> str:
    """Such as "both vertebral arteries, basilar artery"."""
    names = (
        f"both {full_name(one).split(' ', 1)[1].replace('artery', 'arteries')}"
        if opposite_of(one) != one and opposite_of(one) in vessels
        else full_name(one)
        for one in vessels
    )
    return ", ".join(dict.fromkeys(names))


def _merged(stretches: Iterable[Lesion]) -> list[Lesion]:
    """One unseen stretch for all those of each artery."""
    by_vessel: dict[str, list[Lesion]] = {}
    for one in stretches:
        by_vessel.setdefault(one.vessel, []).append(one)
    return [
        replace(
            own[0],
            segment=" and ".join(dict.fromkeys(one.segment for one in own if one.segment)),
            cause=", ".join(dict.fromkeys(one.cause for one in own if one.cause)),
            remark=" ".join(dict.fromkeys(one.remark for one in own if one.remark)),
            length_mm=sum(one.length_mm or 0 for one in own) if all(one.length_mm for one in own) else None,
            high_percent=max(one.high_percent or 0 for one in own),
        )
        for own in by_vessel.values()
    ]


def _stretch(one: Lesion) -> str:
    facts = ", ".join(filter(None, (f"{max(one.length_mm, 1):.0f} mm" if one.length_mm else "", one.cause)))
    return full_name(one.vessel) + (f" ({facts})" if facts else "")


def _sentence(parts: list[str]) -> str:
    return f"{capitalized('; '.join(parts))}." if parts else ""
