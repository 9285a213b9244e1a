"""Scans as core types, kept between edits and freed with their scene."""

from typing import TYPE_CHECKING

from VesselSegLogic.core.volume import Volume
from VesselSegLogic.scene.volumes import Node
from VesselSegLogic.scene.warp import Warp

if TYPE_CHECKING:  # It would load SciPy while the module opens.
    from VesselSegLogic.flow.correction.correct import CorrectedScan

ct: dict[str, tuple[object, Volume | Warp, str]] = {}
"""The last CT and the last label map, by the class of their nodes, each with its version and its key."""

scans: dict[Node, tuple[object, "CorrectedScan"]] = {}
"""The version and the prepared scan of each recent Cine, by its sequence."""


def forget_all() -> None:
    """Free them all."""
    ct.clear()
    scans.clear()
