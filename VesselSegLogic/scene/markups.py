"""Markups as points."""

from .volumes import Node


def points_of(node: Node | None) -> list[tuple[float, float, float]]:
    """Where a markups node's placed points are displayed. One that still follows the mouse is left out."""
    if node is None:
        return []
    placed = [
        index
        for index in range(node.GetNumberOfControlPoints())
        if node.GetNthControlPointPositionStatus(index) == node.PositionDefined
    ]
    return [tuple(node.GetNthControlPointPositionWorld(index)) for index in placed]
