"""The rise in flow from the chosen scan to a second one."""

from collections.abc import Callable
from dataclasses import replace

import vtk
from slicer.i18n import tr as _

from VesselSegLogic.core.errors import InputError
from VesselSegLogic.flow.quantification.reserve import Reserve, measure_reserve
from VesselSegLogic.flow.quantification.result import FlowResult
from VesselSegLogic.flow.quantification.tables import reserve_table
from VesselSegLogic.flow.quantification.totals import TOTAL_ROW
from VesselSegLogic.scene.cine import Cine, cine_of
from VesselSegLogic.scene.records import RECORD_ATTRIBUTE, linked_or_new, record_of, update_record
from VesselSegLogic.scene.tables import update_table
from VesselSegLogic.scene.volumes import Node
from VesselSegLogic.worker.messages import Call

from ..logic import Logic
from ..widgets.export_panel import how_made
from ..widgets.panel import SEGMENT_EVENTS, Panel
from ..widgets.result_table import Column, ResultTable, show_findings
from ..widgets.status import Status, for_the_panel
from ..worker.runner import Task
from .flow_tasks import carry_task, find_arteries_task, flow_options, measured_when_ready
from .flow_views import ShownScan

_STREAM = "reserve"


class ReservePanel(Panel):
    """The second scan has its own ROIs and sign, and takes the first one's corrections.

    Args:
        on_change: Called when `after` changes; `is_new` says that it is another scan or has other ROIs.

    Attributes:
        after: The second scan, or None.
    """

    form = "Reserve"

    def __init__(self, logic: Logic, status: Status, on_change: Callable[..., None]) -> None:
        super().__init__(logic, status)
        self.after: ShownScan | None = None
        self._before: ShownScan | None = None
        self._on_change = on_change
        self._compared: object = None
        self._table_node: Node | None = None
        self._first: Node | None = None
        self._second_of: dict[Node, Node] = {}
        columns = [
            Column("vessel", _("Vessel"), _("Vessels are paired by name, and checked by their place.")),
            Column("before_ml_min", _("Before\nmL/min"), _("Flow in the scan chosen at the top."), 0),
            Column("after_ml_min", _("After\nmL/min"), _("Flow in the second scan."), 0),
            Column("reserve_percent", _("Reserve\n%"), _("100 x (after - before) / before."), 0),
        ]
        self.table = ResultTable(self.ui.reserveTable, columns)
        self.ui.secondSelector.addAttribute("vtkMRMLSequenceNode", RECORD_ATTRIBUTE)
        self.on(self.ui.secondSelector.nodeActivated, self._outline_if_needed)
        self.on(self.ui.carryButton.clicked, self._carry)

    def follow(self, before: ShownScan | None) -> None:
        """Take the chosen scan. Each keeps its own second one, so another patient's is never left there."""
        was, now = (scan and (scan.cine, scan.options) for scan in (self._before, before))
        self._before = before
        if before and before.cine.sequence is not self._first:
            if self._first:
                self._second_of[self._first] = self.parameters.secondScan
                second = cine_of(self._second_of.get(before.cine.sequence))
                self.parameters.secondScan = second and second.sequence
            self._first = before.cine.sequence
        self.later(self.refresh if was == now else self._measure)

    def refresh(self) -> None:
        """Follow the second scan and its ROIs."""
        second = cine_of(self.parameters.secondScan)
        changes = [
            self.watch("scan", second and second.sequence, [vtk.vtkCommand.ModifiedEvent], self._measure),
            self.watch("rois", second and second.rois, SEGMENT_EVENTS, self._measure),
        ]
        self.ui.reserveHint.visible = not second
        self.ui.carryButton.enabled = bool(second and self._first_result) and not self.runner.has_job
        self.later(self._measure if any(changes) else self._compare)

    def detach(self) -> None:
        """Forget both scans."""
        self.after = self._before = self._first = self._compared = self._table_node = None
        self._second_of.clear()
        self.table.show([])
        super().detach()

    @property
    def _first_result(self) -> FlowResult | None:
        return self._before.result if self._before else None

    def _measure(self) -> None:
        second, before, earlier = cine_of(self.parameters.secondScan), self._before, self.after
        self.after = None
        try:
            if second and before:
                self.after = ShownScan(second, replace(before.options, sign=second.options.sign))
                self.after = measured_when_ready(
                    self.after, earlier, self.runner, lambda: self.later(self._measure)
                )
        finally:
            was, now = ((scan and scan.cine, bool(scan and scan.result)) for scan in (earlier, self.after))
            self._on_change(is_new=was != now)
            self.refresh()

    def _compare(self) -> None:
        """Registering the scans is left to the worker. Until it answers, the last figures are greyed out."""
        before, after = self._first_result, self.after and self.after.result
        asked = (before, after, self.parameters.checkPair)
        if not (before and after):
            self._compared = None
            lacks_rois = before and self.after and self.after.corrected and not self.runner.has_job
            self._show(InputError(_("The second scan has no ROIs. Carry them over.")) if lacks_rois else None)
        elif asked != self._compared:
            self.table.widget.enabled = False

            def answered(answer: Reserve | Exception) -> None:
                if self.is_attached and (before, after) == (
                    self._first_result,
                    self.after and self.after.result,
                ):
                    self._compared = asked
                    self._show(answer)
                self.later(self._compare)

            if not self.runner.is_running(_STREAM):
                # The first scan's findings stand above.
                call = Call.of(measure_reserve, replace(before, findings=()), after, check=asked[2])
                task = Task(_("Comparing the scans"), call, answered, stream=_STREAM, shows_error=False)
                self.runner.submit(task.or_else(answered))

    def _show(self, answer: Reserve | Exception | None) -> None:
        reserve = answer if isinstance(answer, Reserve) else None
        columns, rows = reserve_table(reserve) if reserve else ((), [])
        self.table.widget.enabled = True
        if rows and not self.table.widget.rowCount:
            self.table.scroll_into_view()
        self.table.show(rows, total=TOTAL_ROW)
        self.table.rename_row(TOTAL_ROW, _("Total CBF"))
        show_findings(self.ui.reserveLabel, reserve.findings if reserve else ())
        if isinstance(answer, Exception):
            self.ui.reserveLabel.text = for_the_panel(str(answer))
            self.ui.reserveLabel.show()
        if self._table_node:
            update_table(self._table_node, (), [])
        if reserve and self.after:
            cine = self.after.cine
            self._table_node = linked_or_new(
                cine.sequence, "reserve", "vtkMRMLTableNode", f"{cine.name} reserve"
            )
            update_table(self._table_node, columns, rows)

    def _outline_if_needed(self) -> None:
        """As the command does: ROIs that the user has drawn or changed are carried over."""
        second = cine_of(self.ui.secondSelector.currentNode())
        if not second or second.rois:
            return
        if self._before and self._before.result and how_made(self._before.cine.rois) != "automatic":
            self._carry()
        else:
            self.runner.submit(find_arteries_task(second, flow_options(self.parameters)))

    def _carry(self) -> None:
        second = cine_of(self.ui.secondSelector.currentNode())
        if not (second and self._before and self._before.result):
            return
        occluded = record_of(self._before.cine.rois).get("occluded", [])

        def confirm(cine: Cine) -> None:
            update_record(cine.rois, {"occluded": occluded})

        self.runner.submit(carry_task(self._before.result, second).then(confirm))
