"""Slicer's sequences and their browsers."""

import slicer

from .transaction import nodes_of
from .volumes import Node


def playing(node: Node | None) -> tuple[Node | None, Node | None]:
    """The sequence that a node is or shows, and its browser; None for what there is not."""
    is_sequence = isinstance(node, slicer.vtkMRMLSequenceNode)
    if isinstance(node, slicer.vtkMRMLNode) and node.GetScene():
        for browser in nodes_of(node.GetScene(), "vtkMRMLSequenceBrowserNode"):
            if is_sequence and browser.IsSynchronizedSequenceNode(node, True):
                return node, browser
            if sequence := browser.GetSequenceNode(node):
                return sequence, browser
    return (node if is_sequence else None), None


def frames_of(sequence: Node) -> list[Node]:
    """A sequence's nodes, in order."""
    return [sequence.GetNthDataNode(index) for index in range(sequence.GetNumberOfDataNodes())]
