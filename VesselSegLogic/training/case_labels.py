"""From the names that a data set gives its labels to our arteries."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..core.arteries import ARTERY_BY_NAME, UNNAMED
from ..core.errors import InputError
from ..core.segmentation import Segmentation, artery_labels, artery_segmentation
from ..io.labels import standard_name

_TOPCOW_NAMES = (
    "BA",
    "RPCA",
    "LPCA",
    "RICA",
    "RMCA",
    "LICA",
    "LMCA",
    "RPCOM",
    "LPCOM",
    "ACOM",
    "RACA",
    "LACA",
)
TOPCOW_LABELS = dict(enumerate(_TOPCOW_NAMES, start=1))
"""Its only other value is a third A2, for which we have no name."""

_MAPPING_FILES = ("labels.json", "dataset.json")
# The second line holds TopBrain's veins and sinuses.
_NOT_AN_ARTERY = re.compile(
    r"background|ignore|vein|venous|vena|sinus|jugular|ijv|bone|skull|plaque|calci|thromb|stent"
    r"|^(vog|sts|icvs|[rl]-bvr|sss)$",
    re.IGNORECASE,
)


def read_label_names(folder: Path) -> dict[int, str]:
    """The names in the folder's labels.json, or in nnU-Net's dataset.json of either version."""
    for path in (folder / name for name in _MAPPING_FILES):
        if path.is_file():
            try:
                content = json.loads(path.read_bytes())
                pairs = content.get("labels", content).items()
                # nnU-Net's regions, which are lists of values, name no single value.
                return dict(_value_and_name(*pair) for pair in pairs if not isinstance(pair[1], list))
            except (ValueError, TypeError, AttributeError, RecursionError) as error:
                raise InputError(
                    f'{path} does not name the labels. Write them as {{"labels": {{"RICA": 1, "LICA": 2}}}}.'
                ) from error
    return {}


def _value_and_name(key: str, value: int | str) -> tuple[int, str]:
    text, name = (key, str(value)) if key.isdigit() else (str(value), key)
    number = float(text)
    if not (number.is_integer() and 0 <= number <= np.iinfo(np.uint32).max):
        raise ValueError(f"{text} is no label")
    return int(number), name


def artery_names(names: Mapping[int, str]) -> dict[int, str]:
    """Each name as one of our arteries', so "R-ICA" is RICA. Veins, bone and the like keep theirs."""
    return {value: _artery_name(name) for value, name in names.items() if value}


def _artery_name(name: str) -> str:
    if _NOT_AN_ARTERY.search(name):
        return name
    letters = re.sub(r"[\W_]", "", name.upper()).replace("RIGHT", "R").replace("LEFT", "L")
    letters = re.sub(r"([MAP])[12](\1[12])?", r"\1CA", letters)  # Such as TopBrain's R-M1 and L-A1A2.
    spellings = (standard_name(name), letters, letters[-1:] + letters[:-1])
    return next((spelling for spelling in spellings if spelling in ARTERY_BY_NAME), UNNAMED.name)


def as_arteries(regions: Segmentation) -> Segmentation:
    """The regions with our labels as values. What is named as no artery becomes background."""
    names = artery_names(regions.names)
    labels = artery_labels(Segmentation(regions.array, regions.ijk_to_ras, names))
    if others := [value for value, name in names.items() if name not in ARTERY_BY_NAME]:
        labels[np.isin(regions.array, others)] = 0
    return artery_segmentation(regions.with_array(labels))
