"""Changing a scene wholly or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager

from .volumes import Node, Scene


def nodes_of(scene: Scene, class_name: str = "vtkMRMLNode") -> list[Node]:
    """The scene's nodes of a class, oldest first."""
    return [node for node in scene.GetNodes() if node.IsA(class_name)]


@contextmanager
def all_or_nothing(scene: Scene) -> Iterator[None]:
    """Remove the nodes that the block added, if it fails."""
    before = {node.GetID() for node in nodes_of(scene)}
    try:
        yield
    except BaseException:
        for node in reversed(nodes_of(scene)):
            if node.GetScene() and node.GetID() not in before and not node.GetSingletonTag():
                scene.RemoveNode(node)
        raise
