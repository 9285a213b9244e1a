"""The routes through a segmentation, and what the scan shows around them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ...core.arteries import UNNAMED
from ...core.hounsfield import AIR_HU
from ...core.volume import Volume
from .centreline import Centreline
from .curves import DIMMEST_LUMEN_HU, heading, is_inside, sample, unit
from .masks import Masks
from .route import enhanced_near
from .steps import STEP_MM, steps_in

LEAD_MM = 6.0
"""How far a route starts inside the artery that it leaves, so that its origin is read like any place."""

PROBE_MM = 10.0
NEAR_MM = 2.5
_EDGE_MM, _AXES = NEAR_MM + 1, np.vstack([np.eye(3), -np.eye(3)])
DIRECTIONS = unit(np.indices((5, 5, 5)).reshape(3, -1).T - 2.0)


@dataclass(frozen=True, eq=False)
class Tree:
    """The routes through a segmentation.

    Attributes:
        lines: By the route's name.
        lumen_hu: The value in the middle of the widest arteries.
        off_route: The vessel, the place and the length of each part of a mask that no route takes in.
        variants: The artery that each one arises from, where that is not the usual one.
    """

    masks: Masks
    lumen_hu: float
    lines: dict[str, Centreline] = field(default_factory=dict)
    off_route: list[tuple[str, np.ndarray, float]] = field(default_factory=list)
    variants: dict[str, str] = field(default_factory=dict)

    def line_of(self, vessel: str) -> Centreline | None:
        """The part of the first route that answers for an artery."""
        parts = (line[line.is_own & (line.vessels == vessel)] for line in self.lines.values())
        return next((part for part in parts if len(part) > 1), None)


def lumen_near(
    volume: Volume,
    tree: Tree,
    guide: np.ndarray,
    names: Sequence[str] | None,
    free_ends: Sequence[bool] = (False, False),
) -> np.ndarray:
    """`enhanced_near`, through no named artery but those of `names`; or through any, if that is None."""

    def is_taken(ras: np.ndarray) -> np.ndarray:
        return (
            np.zeros(ras.shape[:-1], bool)
            if names is None
            else tree.masks.is_artery(ras, (*names, UNNAMED.name))
        )

    return enhanced_near(volume, guide, max(tree.lumen_hu, DIMMEST_LUMEN_HU), is_taken, free_ends=free_ends)


def runs_into_artery(masks: Masks, line: Centreline) -> bool:
    """Whether the mask of some artery lies ahead of a line's end."""
    ways = DIRECTIONS[DIRECTIONS @ heading(line.points) >= 0.5]
    distances_mm = np.nan_to_num(line.radii_mm[-1]) / 2 + NEAR_MM + np.arange(2)
    return bool(masks.is_artery(line.points[-1] + ways[:, None] * distances_mm[:, None]).all(axis=1).any())


def is_in_view(volume: Volume, ras: np.ndarray) -> np.ndarray:
    """Whether RAS points lie in the scan, and not in the padding around what was reconstructed.

    The air in a sinus is as dark as that, but does not reach the end of its row.
    """
    is_seen = is_inside(volume, ras)
    for row in np.flatnonzero(is_seen & (sample(volume, ras, nearest=True) <= AIR_HU)):
        k, j, i = np.rint(volume.kji_of(ras[row])).astype(int).clip(0, np.array(volume.array.shape) - 1)
        is_seen[row] = min(volume.array[k, j, : i + 1].max(), volume.array[k, j, i:].max()) > AIR_HU
    return is_seen


def is_at_edge(volume: Volume, ras: np.ndarray, margin_mm: float = _EDGE_MM) -> bool:
    """Whether the field of view ends within a distance of a point."""
    return not is_in_view(volume, ras + margin_mm * _AXES).all()


def probe_from(volume: Volume, start: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Straight on, up to the scan's edge; or no points, if that leaves too little to tell anything."""
    guide = start + np.outer(STEP_MM * np.arange(steps_in(PROBE_MM) + 1), direction)
    aside = _EDGE_MM * (_AXES - np.outer(_AXES @ direction, direction))
    is_seen = is_in_view(volume, (guide[:, None] + aside).reshape(-1, 3)).reshape(len(guide), -1).all(axis=1)
    count = np.logical_and.accumulate(is_seen).sum()
    return guide[: count * bool(count > steps_in(LEAD_MM) and direction.any())]
