"""The whole CTA job on the frozen test: lesions and artefacts painted into real and simulated scans."""

from collections import Counter

import numpy as np
from support.data import REAL_DATA
from support.painted_patients import DISEASED, NORMAL, REAL, case

from VesselSegLogic import InputError, read_volume
from VesselSegLogic.cta.lumen.result import LumenResult
from VesselSegLogic.jobs.cta import analyse_cta

LARGE = ("CCA", "ICA", "VA", "BA", "M1")
NEAR_MM = 8
UNPAINTED = (
    "chest-contrast-sharp",
    "neck-contrast-venous",
    "circle-of-willis-cta",
    "arch-contrast",
    "chest-contrast",
)
TRUNKS = ("BCT", *(side + kind for side in "RL" for kind in ("CCA", "ICA", "VA", "SA")))


def kind_of(painted):
    name = painted.course.name
    return painted.site if name.endswith("MCA") else name if name in ("BA", "BCT") else name[1:]


def is_at(result, lesion, points):
    if not lesion.route:
        return False
    covered = result.route(lesion.route).points_ras[lesion.start : lesion.stop]
    return np.linalg.norm(covered[:, None] - points, axis=-1).min() < NEAR_MM


def outcome(result, painted):
    """What became of a painted lesion. A stenosis counts only in an artery of the right name."""
    row = next((artery for artery in result.arteries if artery.vessel == painted.course.name), None)
    facts = {"kind": kind_of(painted), "site": painted.site, "true": painted.percent}
    if painted.percent == 100:
        is_normal = row is None or (row.stenosis is not None and (row.stenosis.high_percent or 0) < 50)
        return facts | {"found": row is not None and row.status == "occluded", "silent": is_normal}
    middle = painted.points[len(painted.points) // 2]
    there = [
        one for one in result.lesions if one.vessel == painted.course.name and is_at(result, one, middle)
    ]
    seen = [one for one in there if one.kind != "unseen"]
    facts |= {"found": bool(seen), "silent": not there}
    if figures := [one.stenosis for one in seen if one.stenosis]:
        worst = max(figures, key=lambda figure: figure.percent)
        facts |= {"percent": worst.percent, "low": worst.low_percent, "high": worst.high_percent}
    return facts


def false_alarms(result, painted):
    """The occlusions, and stenoses of 50% or more, away from all that was painted."""
    return [
        lesion
        for lesion in result.lesions
        if lesion.grade in ("occluded", "near-occlusion", "severe", "moderate")
        and not any(is_at(result, lesion, one.points) or one.course.name == lesion.vessel for one in painted)
    ]


def share(flags):
    flags = list(flags)
    return f"{sum(flags)} of {len(flags)} ({np.mean(flags):.0%})" if flags else "none"


def report(title, scored):
    """`scored` has a case's lesions, its artefacts and its result."""
    outcomes = [outcome(result, one) for lesions, _, result in scored for one in lesions]
    clots = [one for one in outcomes if one["true"] == 100]
    large = [one for one in clots if one["kind"] in LARGE]
    tight = [one for one in outcomes if 50 <= one["true"] < 100]
    found = [one for one in tight if one["found"]]
    graded = [one for one in found if "percent" in one]
    extra = Counter(
        one.kind == "occlusion"
        for lesions, _, result in scored
        if lesions
        for one in false_alarms(result, lesions)
    )
    widths = [one["high"] - one["low"] for one in graded]
    alarms = [false_alarms(result, []) for lesions, _, result in scored if not lesions]
    causes = Counter(
        (kind, any(one.kind == "unseen" and is_at(result, one, ras) for one in result.lesions))
        for _, artefacts, result in scored
        for kind, ras in artefacts
    )
    rows = {
        "Scans refused": share(not result.arteries for _, _, result in scored),
        "Lesions and artefacts": f"{len(outcomes)} and {causes.total()}",
        "Carotid, vertebral, basilar and M1 occlusions reported": share(one["found"] for one in large),
        "... called normal, or without a row": share(one["silent"] for one in large),
        "Other occlusions reported": share(one["found"] for one in clots if one not in large),
        "Stenoses of 50% or more found": share(one["found"] for one in tight),
        "... found, or listed as unseen": share(not one["silent"] for one in tight),
        "Of those found, within 10 points": share(
            abs(one.get("percent", np.inf) - one["true"]) <= 10 for one in found
        ),
        "... with the truth in the range": share(one["low"] <= one["true"] <= one["high"] for one in graded),
        "... median width of the range": f"{np.median(widths or np.nan):.1f}",
        "False occlusions, and stenoses of 50% or more, beside lesions": " and ".join(
            str(extra[is_clot]) for is_clot in (True, False)
        ),
        "Normal patients with an occlusion": share(
            any(one.kind == "occlusion" for one in own) for own in alarms
        ),
        "... with a stenosis of 50% or more": share(
            any(one.kind != "occlusion" for one in own) for own in alarms
        ),
        "Artefacts listed as unseen": ", ".join(
            f"{kind} {causes[kind, True]} of {causes[kind, True] + causes[kind, False]}"
            for kind in sorted({kind for kind, _ in causes})
        ),
    }
    print(f"\n| {title} | |", *(f"| {name} | {value} |" for name, value in rows.items()), sep="\n")


def lumen_of(scan):
    """A scan that the job refuses has no row for any of its lesions."""
    try:
        return analyse_cta(scan).lumen
    except InputError:
        return LumenResult(())


def report_unpainted():
    """The carotids, vertebrals and arch branches of the real contrast scans as they are."""
    results = [lumen_of(read_volume(REAL_DATA / "ct" / f"{name}.nii.gz")) for name in UNPAINTED]
    figures = [row.stenosis for result in results for row in result.arteries if row.vessel in TRUNKS]
    print("Unpainted trunks with a figure:", share(map(bool, figures)))
    print(
        "... and a range under 30:",
        share(bool(one) and one.high_percent - one.low_percent < 30 for one in figures),
    )
    print("... the highest figure:", round(max(one.percent for one in figures if one)))
    print("False alarms:", [one.title for result in results for one in false_alarms(result, [])])


def main():
    report_unpainted()
    for title, numbers in (("Real scans", REAL), ("Simulated patients", (*DISEASED, *NORMAL))):
        report(title, [(one.lesions, one.artefacts, lumen_of(one.scan)) for one in map(case, numbers)])


if __name__ == "__main__":
    main()
