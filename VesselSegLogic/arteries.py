"""The arteries that have a label, the same for CT and MR."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Artery:
    """One label of our segmentations.

    Attributes:
        label: Its voxel value.
        name: Its segment name and its row in tables.
        kind: SNOMED CT's name for the artery, without the side.
        snomed_code: SNOMED CT's code for `kind`.
        side: The patient's side, or None for an unpaired artery.
        color: Red, green and blue from 0 to 1.
    """

    label: int
    name: str
    kind: str
    snomed_code: str
    side: Literal["Right", "Left"] | None
    color: tuple[float, float, float]


RICA = Artery(1, "RICA", "Internal carotid artery", "86117002", "Right", (0.90, 0.20, 0.15))
LICA = Artery(2, "LICA", "Internal carotid artery", "86117002", "Left", (1.00, 0.55, 0.10))
RECA = Artery(3, "RECA", "External carotid artery", "22286001", "Right", (0.20, 0.65, 0.30))
LECA = Artery(4, "LECA", "External carotid artery", "22286001", "Left", (0.65, 0.85, 0.25))
RVA = Artery(5, "RVA", "Vertebral artery", "85234005", "Right", (0.20, 0.45, 0.90))
LVA = Artery(6, "LVA", "Vertebral artery", "85234005", "Left", (0.25, 0.80, 0.90))
RCCA = Artery(7, "RCCA", "Common carotid artery", "32062004", "Right", (0.60, 0.30, 0.80))
LCCA = Artery(8, "LCCA", "Common carotid artery", "32062004", "Left", (0.95, 0.50, 0.80))
BA = Artery(9, "BA", "Basilar artery", "59011009", None, (0.95, 0.85, 0.20))
UNNAMED = Artery(10, "Artery", "Artery", "51114001", None, (0.85, 0.40, 0.31))

ARTERIES = (RICA, LICA, RECA, LECA, RVA, LVA, RCCA, LCCA, BA, UNNAMED)
ARTERY_BY_NAME = {artery.name: artery for artery in ARTERIES}

SIDE_SNOMED_CODES = {"Right": "24028007", "Left": "7771000"}
CATEGORY_SNOMED_CODE = "123037004"


def mirrored(artery: Artery) -> Artery:
    """The same artery on the other side; an unpaired one is its own mirror image."""
    return next((other for other in ARTERIES if other.kind == artery.kind and other != artery), artery)
