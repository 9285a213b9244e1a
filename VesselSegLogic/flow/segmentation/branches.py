"""Names that an occluded external carotid leads astray.

Its largest branch then lies in its place, and the lone internal carotid looks like a common one. Only their
size gives them away.
"""

from dataclasses import replace

import numpy as np

from ...core.findings import Finding
from .naming import Naming

BRANCH_AREA_MM2 = 7.1  # 3 mm across
BRANCH_FLOW_ML_MIN, DOUBTFUL_FLOW_ML_MIN = 35.0, 60.0
NARROW_COMMON_MM2 = 25.0  # 5.6 mm across
MATCHING_SHARE = 0.6
"""With this share of the other side's flow it is no branch: both are small, as in a child."""


def checked_by_size(
    naming: Naming, areas_mm2: np.ndarray, flows_ml_min: np.ndarray, *, only_doubt: bool = False
) -> Naming:
    """Take the name from an external carotid that is as narrow and as weak as a branch.

    One that is either is doubted, and so is a narrow common carotid. The areas and flows are those of all
    candidates. With `only_doubt`, as where the naming has weighed the sizes already, every name stays.
    """
    flows = {name: abs(flows_ml_min[index]) for name, index in naming.chosen.items()}
    for name, other in (("RECA", "LECA"), ("LECA", "RECA")):
        # One that may be the internal carotid keeps its region, and the range that goes with the doubt.
        may_be_swapped = any(finding.vessel == f"{name[0]}ICA/{name}" for finding in naming.findings)
        if name not in flows or may_be_swapped or flows[name] > MATCHING_SHARE * flows.get(other, np.inf):
            continue
        is_narrow = areas_mm2[naming.chosen[name]] < BRANCH_AREA_MM2
        if is_narrow and flows[name] < BRANCH_FLOW_ML_MIN and not only_doubt:
            naming = _unnamed(naming, name)
        elif is_narrow or flows[name] < DOUBTFUL_FLOW_ML_MIN:
            naming = _doubted(naming, name, "a branch")
    for name in ("RCCA", "LCCA"):
        if name in flows and areas_mm2[naming.chosen[name]] < NARROW_COMMON_MM2:
            naming = _doubted(naming, name, f"the {name[0]}ICA")
    return naming


def _unnamed(naming: Naming, name: str) -> Naming:
    message = (
        f"The vessel in the place of the {name} is as small as a branch, so it was not named. "
        "The artery may be occluded; if it is only small, draw it."
    )
    others = [finding for finding in naming.findings if finding.vessel != name]
    chosen = {each: index for each, index in naming.chosen.items() if each != name}
    return replace(naming, chosen=chosen, findings=(*others, Finding("branch_not_named", message, name)))


def _doubted(naming: Naming, name: str, instead: str) -> Naming:
    if any(finding.vessel == name for finding in naming.findings):
        return naming
    message = (
        f"The vessel named {name} is small, and may be {instead} if the external carotid is occluded. "
        "Check it, and rename it if need be."
    )
    return replace(naming, findings=(*naming.findings, Finding("doubtful_artery", message, name)))
