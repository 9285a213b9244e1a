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
        added = [
            node for node in nodes_of(scene) if node.GetID() not in before and not node.GetSingletonTag()
        ]
        # A sequence browser would replace the nodes that it shows, so it goes first.
        for node in sorted(added, key=lambda node: not node.IsA("vtkMRMLSequenceBrowserNode")):
            if node.GetScene():
                scene.RemoveNode(node)
        raise
