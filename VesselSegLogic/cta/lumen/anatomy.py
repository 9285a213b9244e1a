"""The arterial tree that is expected, and the names of its parts."""

from collections.abc import Collection

from ...core.arteries import ARTERY_BY_NAME, mirrored
from .result import ADJACENT, NASCET, WASID

PARENTS: dict[str, tuple[str, ...]] = {
    "BCT": ("Aorta",),
    "RCCA": ("BCT", "Aorta"),
    "LCCA": ("Aorta", "BCT"),
    "RSA": ("BCT", "Aorta"),
    "LSA": ("Aorta",),
    "RVA": ("RSA",),
    "LVA": ("LSA", "Aorta"),
    "BA": ("RVA", "LVA"),
    "ACOM": ("RACA", "LACA"),
    **{
        side + child: tuple(parent if parent in ("BA", "ACOM") else side + parent for parent in parents)
        for side in "RL"
        for child, parents in {
            "ICA": ("CCA",),
            "ECA": ("CCA",),
            "MCA": ("ICA",),
            "ACA": ("ICA", "ACOM"),
            "PCOM": ("ICA",),
            "PCA": ("BA", "PCOM"),
        }.items()
    },
}
"""What each artery may arise from, the usual origin first."""

ROUTES: dict[str, tuple[str, ...]] = {
    "Right carotid": ("BCT", "RCCA", "RICA", "RMCA"),
    "Left carotid": ("LCCA", "LICA", "LMCA"),
    "Right vertebral": ("RVA", "BA", "RPCA"),
    "Left vertebral": ("LVA", "BA", "LPCA"),
}
"""The arteries that are measured in one go. Each other one is a route of its own, under its own name."""

CEREBRAL = ("MCA", "ACA", "PCA")
BRANCHING = ("SA", "ECA", *CEREBRAL)
"""These thin out as they give off branches, and end in unnamed ones."""

COMMUNICATING = ("PCOM", "ACOM")

HYPOPLASTIC_BELOW_MM = 2.0
"""The usual limit for a vertebral artery. An artery that is thinner may be lost from sight while open."""

ORIGIN, BIFURCATION, BULB, CERVICAL = "origin", "bifurcation", "bulb", "cervical"
PETROUS, CAVERNOUS, SUPRACLINOID = "petrous", "cavernous", "supraclinoid"
CAROTID_NECK = (BULB, CERVICAL)

_LARGE_VESSELS = ("CCA", "ICA", "MCA", "VA", "BA", "BCT")
INTRACRANIAL = ("BA", "MCA", "ACA", "PCA", "PCOM", "ACOM")


def kind_of(vessel: str) -> str:
    """A paired artery's name without its side, such as "ICA"; any other name as it is."""
    artery = ARTERY_BY_NAME.get(vessel)
    return vessel[1:] if artery and artery.side else vessel


def opposite_of(vessel: str) -> str:
    """The same artery on the other side."""
    return mirrored(ARTERY_BY_NAME[vessel]).name if vessel in ARTERY_BY_NAME else vessel


def children_of(vessel: str) -> list[str]:
    """The arteries that usually arise from it."""
    return [child for child in PARENTS if vessel in PARENTS[child][: 2 if child == "BA" else 1]]


def siblings_of(parent: str, child: str) -> list[str]:
    """The third limb of the fork at which one artery becomes another."""
    limbs = [opposite_of(parent)] if child == "BA" else children_of(parent)
    is_end = kind_of(parent) in ("BCT", "CCA", "ICA", "VA", "BA")
    return [limb for limb in limbs if is_end and limb != child and kind_of(limb) not in COMMUNICATING]


def route_name(vessel: str, taken: Collection[str]) -> str:
    """For a route that starts with an artery. A route that is broken has a name for each part."""
    names = () if kind_of(vessel) in ("BA", *CEREBRAL) else ROUTES
    return next((name for name in names if vessel in ROUTES[name] and name not in taken), vessel)


def is_upstream(vessel: str, other: str) -> bool:
    """Whether `other` is the same artery, or usually gets its blood through `vessel`."""
    return vessel == other or any(is_upstream(child, other) for child in children_of(vessel))


def is_large_vessel(vessel: str) -> bool:
    """Whether its occlusion is reported first. M2 counts."""
    return kind_of(vessel) in _LARGE_VESSELS


def definition_at(vessel: str, segment: str) -> str:
    """How a stenosis is graded in a part of an artery. WASID is not defined for the smaller branches."""
    is_stem = vessel == "BA" or (kind_of(vessel) == "MCA" and segment != "M2")
    if is_stem or segment in (PETROUS, CAVERNOUS, SUPRACLINOID, "V4"):
        return WASID
    return NASCET if kind_of(vessel) == "ICA" else ADJACENT
