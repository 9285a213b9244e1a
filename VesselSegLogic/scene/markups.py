"""Markups as points, and passing aids such as handles."""

from .volumes import Node, Scene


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


def add_aid(scene: Scene, class_name: str, name: str) -> Node:
    """A displayed node that only helps for a moment: it is in no list, and is not saved with the scene."""
    node = scene.CreateNodeByClass(class_name)
    node.UnRegister(None)
    node.SetName(name)
    node.HideFromEditorsOn()
    node.SaveWithSceneOff()
    scene.AddNode(node)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SaveWithSceneOff()
    return node


def remove(node: Node | None) -> None:
    """Take a node out of its scene, if it is still in one."""
    if node and node.GetScene():
        node.GetScene().RemoveNode(node)
