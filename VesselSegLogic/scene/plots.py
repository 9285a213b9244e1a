"""Line charts that are redrawn in place."""

from collections.abc import Sequence
from dataclasses import dataclass

import slicer

from .records import linked_or_new
from .tables import update_table
from .volumes import Node, add_node


@dataclass(frozen=True)
class Line:
    """One named curve. Its colour is red, green and blue from 0 to 1."""

    name: str
    values: Sequence[float]
    color: tuple[float, float, float]
    is_bold: bool = False


def update_chart(
    owner: Node, name: str, x: Sequence[float], lines: Sequence[Line], *, x_title: str, y_title: str
) -> Node:
    """Draw the chart that `owner` has under this name, and return its node."""
    scene = owner.GetScene()
    chart = linked_or_new(owner, name, "vtkMRMLPlotChartNode", f"{owner.GetName()} {name}")
    table = linked_or_new(chart, "values", "vtkMRMLTableNode", f"{chart.GetName()} values")
    with slicer.util.NodeModify(chart):
        chart.SetXAxisTitle(x_title)
        chart.SetYAxisTitle(y_title)
        chart.SetLegendFontSize(12)
        while chart.GetNumberOfPlotSeriesNodes() > len(lines):
            scene.RemoveNode(chart.GetNthPlotSeriesNode(len(lines)))
        columns = {x_title: x} | {line.name: line.values for line in lines}
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        update_table(table, list(columns), rows)
        for index, line in enumerate(lines):
            series = chart.GetNthPlotSeriesNode(index) or add_node(scene, "vtkMRMLPlotSeriesNode", line.name)
            _draw(series, line, table, x_title)
            if not chart.HasPlotSeriesNodeID(series.GetID()):
                chart.AddAndObservePlotSeriesNodeID(series.GetID())
    return chart


def _draw(series: Node, line: Line, table: Node, x_column: str) -> None:
    with slicer.util.NodeModify(series):
        series.SetName(line.name)
        series.SetPlotType(series.PlotTypeScatter)
        series.SetMarkerStyle(series.MarkerStyleCircle if len(line.values) == 1 else series.MarkerStyleNone)
        series.SetLineWidth(5 if line.is_bold else 2)
        series.SetColor(*line.color)
        series.SetXColumnName(x_column)
        series.SetYColumnName(line.name)
        series.SetAndObserveTableNodeID(table.GetID())
