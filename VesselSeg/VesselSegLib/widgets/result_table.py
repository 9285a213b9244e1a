"""A few columns of a result, rounded for reading."""

import html
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import qt

from VesselSegLogic.core.findings import Finding

from .status import for_the_panel

_MOST_ROWS_SHOWN = 12


@dataclass(frozen=True)
class Column:
    """A column of the full table, with its heading. Numbers get `decimals` places; None is for text."""

    key: str
    heading: str
    tooltip: str
    decimals: int | None = None
    is_centred: bool = False


class ResultTable:
    """Fills a QTableWidget, as tall as its rows and hidden without any.

    Args:
        key: The cell that names a row; by default the first column's.
        wide: The column that takes all the room that is left; by default they share it.
        rows: Keeps the table this tall, and shown, so that nothing below it moves.
    """

    def __init__(
        self, widget: Any, columns: Sequence[Column], *, key: str = "", wide: str = "", rows: int = 0
    ) -> None:
        self.widget, self._columns, self._key, self._rows = widget, columns, key or columns[0].key, rows
        self._wide = next((index for index, column in enumerate(columns) if column.key == wide), 0)
        self.names: list[str] = []
        self._shown: dict[int, object] = {}
        widget.setColumnCount(len(columns))
        for index, column in enumerate(columns):
            heading = qt.QTableWidgetItem(column.heading)
            heading.setToolTip(column.tooltip)
            widget.setHorizontalHeaderItem(index, heading)
            is_wide = column.key == wide if wide else index > 0
            widget.horizontalHeader().setSectionResizeMode(
                index, qt.QHeaderView.Stretch if is_wide else qt.QHeaderView.ResizeToContents
            )
        widget.verticalHeader().setMinimumSectionSize(0)
        widget.verticalHeader().setDefaultSectionSize(round(1.3 * widget.fontMetrics().height()))
        widget.verticalHeader().hide()
        self.show([])

    @property
    def selected(self) -> str | None:
        """The name of the selected row."""
        rows = self.widget.selectionModel().selectedRows()
        return self.names[rows[0].row()] if rows else None

    def select(self, name: str | None, *, silently: bool = False) -> None:
        """Select the row of a name, or none; `silently` where that must not pass for the user's doing."""
        was_blocked = self.widget.blockSignals(silently or self.widget.signalsBlocked())
        if name not in self.names:
            self.widget.clearSelection()
        elif name != self.selected:
            self.widget.selectRow(self.names.index(name))
        self.widget.blockSignals(was_blocked)

    def show(
        self,
        rows: Sequence[Mapping[str, Any]],
        *,
        colors: Mapping[str, Sequence[float]] | None = None,
        total: str | None = None,
    ) -> None:
        """Replace the rows and keep the selection and the scrolling. `total` names a row to set in bold."""
        widget, selected, scrolled = self.widget, self.selected, self.widget.verticalScrollBar().value
        was_blocked = widget.blockSignals(True)
        widget.clearSelection()
        self.names = [str(row[self._key]) for row in rows]
        widget.setRowCount(len(rows))
        earlier, self._shown = self._shown, {}
        for number, (name, row) in enumerate(zip(self.names, rows, strict=True)):
            self._shown[number] = (
                [row.get(c.key) for c in self._columns],
                name == total,
                colors and colors.get(name),
            )
            if self._shown[number] == earlier.get(number):  # A drag changes one row, many times a second.
                continue
            for index, column in enumerate(self._columns):
                widget.setItem(number, index, _cell(row.get(column.key), column, is_bold=name == total))
            if self._wide:  # Its text may be cut short.
                cell = widget.item(number, self._wide)
                cell.setToolTip(f"<p>{html.escape(cell.text())}</p>")
            if colors and name in colors:
                widget.item(number, 0).setData(qt.Qt.DecorationRole, qt.QColor.fromRgbF(*colors[name]))
        self.select(selected)
        widget.verticalScrollBar().value = scrolled
        widget.blockSignals(was_blocked)
        body = (self._rows or min(len(rows), _MOST_ROWS_SHOWN)) * widget.verticalHeader().defaultSectionSize
        widget.setFixedHeight(widget.horizontalHeader().sizeHint.height() + body + 2 * widget.frameWidth)
        widget.visible = bool(rows or self._rows)

    def scroll_into_view(self) -> None:
        """Scroll the panel as little as shows the last row, once the layouts have made room for it."""
        qt.QTimer.singleShot(0, self._scroll)

    def _scroll(self) -> None:
        parent, area = self.widget, None
        while parent := parent.parentWidget():
            qt.QCoreApplication.sendPostedEvents(None, qt.QEvent.LayoutRequest)  # Each goes one level up.
            if not area and parent.inherits("QScrollArea"):
                area = parent
        if area and self.widget.visible:
            bottom = self.widget.mapTo(area.widget(), qt.QPoint(0, self.widget.height))
            area.ensureVisible(0, bottom.y(), 0, 2)

    def rename_row(self, name: str, text: str) -> None:
        """Show a row under a friendlier name."""
        if name in self.names:
            self.widget.item(self.names.index(name), 0).setText(text)


def show_findings(label: Any, findings: Iterable[Finding]) -> None:
    """List findings in a plain-text label, which is hidden without any."""
    label.text = findings_text(findings)
    label.visible = bool(label.text)


def findings_text(findings: Iterable[Finding]) -> str:
    """A list, in which like findings share a line."""
    vessels: dict[str, list[str]] = {}
    for finding in findings:
        vessels.setdefault(finding.message, []).extend([finding.vessel] if finding.vessel else [])
    lines = [f"{', '.join(names)}: {message}" if names else message for message, names in vessels.items()]
    return "\n".join(f"• {for_the_panel(line)}" for line in lines)


def _cell(value: Any, column: Column, *, is_bold: bool) -> Any:
    cell = qt.QTableWidgetItem()
    if value not in (None, ""):
        cell.setText(str(value) if column.decimals is None else f"{float(value):.{column.decimals}f}")
    if column.decimals is not None:
        cell.setTextAlignment(qt.Qt.AlignRight | qt.Qt.AlignVCenter)
    if column.is_centred:
        cell.setTextAlignment(qt.Qt.AlignCenter)
    if is_bold:
        font = cell.font()
        font.setBold(True)
        cell.setFont(font)
    return cell
