"""Results as table nodes."""

from collections.abc import Mapping, Sequence
from typing import Any

import slicer
import vtk

from .volumes import Node

Row = Mapping[str, Any]


def update_table(node: Node, columns: Sequence[str], rows: Sequence[Row]) -> None:
    """Replace a table node's content. A column with a gap holds text, as VTK has no empty number."""
    with slicer.util.NodeModify(node):
        node.SetLocked(True)
        node.SetUseColumnTitleAsColumnHeader(True)
        node.RemoveAllColumns()
        for name in columns:
            node.AddColumn(_column(name, [row.get(name) for row in rows]))


def rows_of(node: Node) -> list[dict[str, str]]:
    """A table node's cells as text, by column name."""
    names = [node.GetColumnName(index) for index in range(node.GetNumberOfColumns())]
    return [
        {name: node.GetCellText(row, column) for column, name in enumerate(names)}
        for row in range(node.GetNumberOfRows())
    ]


def _column(name: str, values: Sequence[Any]) -> vtk.vtkAbstractArray:
    if any(value is None or isinstance(value, str | bool) for value in values):
        column, values = vtk.vtkStringArray(), [_text(value) for value in values]
    else:
        column = vtk.vtkDoubleArray()
    column.SetName(name)
    for value in values:
        column.InsertNextValue(value)
    return column


def _text(value: Any) -> str:
    if value is None:
        return ""
    return f"{value:.6g}" if isinstance(value, float) else str(value)
