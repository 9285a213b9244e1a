"""The Flow tab. Its table, findings, images and waveforms follow every change to the scan and its ROIs."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import qt
import slicer
import vtk
from slicer.i18n import tr as _

from VesselSegLogic.flow.quantification.result import FlowResult
from VesselSegLogic.flow.quantification.tables import flow_table
from VesselSegLogic.flow.quantification.totals import TOTAL_ROW
from VesselSegLogic.scene.records import linked, linked_or_new, record_of, update_record
from VesselSegLogic.scene.regions import colors_of
from VesselSegLogic.scene.tables import update_table
from VesselSegLogic.worker.flow_export import ExportedScan, export_flow, export_reserve
from VesselSegLogic.worker.messages import Call

from ..logic import Logic
from ..parameters import FLOW_TAB
from ..widgets import views
from ..widgets.export_panel import ExportPanel, how_made
from ..widgets.layouts import is_flow, prepare_flow_views
from ..widgets.network_choice import NetworkChoice
from ..widgets.panel import SEGMENT_EVENTS, Panel, set_silently
from ..widgets.result_table import Column, ResultTable, show_findings
from ..widgets.status import Status
from .flow_tasks import find_arteries_task, flow_options, measured_when_ready
from .flow_views import FlowViews, ShownScan, arrange
from .reserve_panel import ReservePanel
from .roi_editor import RoiEditor
from .scan_chooser import ScanChooser
from .waveforms import curve_titles, plot_waveforms

_FLOW_COLUMNS = ("volume_per_beat_ml", "forward_ml_min", "backward_ml_min", "flow_plain_ml_min")
_VELOCITY_COLUMNS = ("mean_velocity_cm_s", "peak_velocity_cm_s", "pulsatility_index", "resistivity_index")


class FlowPanel(Panel):
    """Finds the arteries, and measures whatever ROIs the chosen scan has.

    Attributes:
        shown: The chosen scan, or None unless it is open.
    """

    form = "Flow"

    def __init__(self, logic: Logic, status: Status) -> None:
        super().__init__(logic, status)
        self.shown: ShownScan | None = None
        self.views = FlowViews()
        self._wants_views = self._wants_zoom = self._is_current = False
        self.table = ResultTable(self.ui.flowTable, _columns())
        self.chooser = self.add_part(self.ui.scanSlot, ScanChooser(logic, status, self._bring_into_view))
        self.editor = self.add_part(self.ui.editorSlot, RoiEditor(logic, status, self.table, self._arrange))
        self.reserve = self.add_part(self.ui.reserveSlot, ReservePanel(logic, status, self._second_changed))
        self.network = self.add_part(self.ui.networkSlot, NetworkChoice(logic, status, "flow"))
        self.export = self.add_part(self.ui.exportSlot, ExportPanel(logic, status, self._export_call))
        for curve, title in curve_titles().items():
            self.ui.curveBox.addItem(title.split(" (")[0], curve)
        self._choose_curve()
        self.on(self.ui.findButton.clicked, self._find)
        self.on(self.ui.roisSelector.nodeActivated, self._choose_rois)
        self.on(self.ui.curveBox.currentIndexChanged, self._choose_curve)
        self.on(self.ui.occludedBox.clicked, self._confirm_occlusion)
        self.on(self.ui.massBox.valueChanged, self._mass_changed)
        self.on(self.ui.flowTable.itemSelectionChanged, self._row_selected)
        self.on(self.reserve.table.widget.itemSelectionChanged, self._reserve_row_selected)
        self.on(self.ui.reserveBox.contentsCollapsed, partial(prepare_flow_views, 1))
        qt.QTimer.singleShot(1, partial(prepare_flow_views, 0))

    @property
    def result(self) -> FlowResult | None:
        """What the table shows."""
        return self.shown.result if self.shown else None

    def refresh(self) -> None:
        """Follow the chosen scan and its ROIs."""
        cine, modified = self.chooser.cine, vtk.vtkCommand.ModifiedEvent
        rois = cine and cine.rois
        self.ui.findButton.enabled = self.chooser.has_scan and not self.runner.has_job
        self.ui.roisBox.visible = self.ui.massBox.enabled = bool(cine)
        self.ui.roisSelector.setCurrentNode(rois)
        was_current, self._is_current = self._is_current, self.parameters.tab == FLOW_TAB
        if cine and self._is_current and not was_current:
            self._bring_into_view()
        manager = slicer.app.layoutManager()
        self.watch("layout", manager and manager.layoutLogic().GetLayoutNode(), [modified], self._draw)
        self.watch("frame", cine and cine.browser, [modified], self._show_frame)
        scan_events = [modified, slicer.vtkMRMLNode.ReferenceRemovedEvent]
        moved = [slicer.vtkMRMLTransformableNode.TransformModifiedEvent]
        changes = [
            self.watch("scan", cine and cine.sequence, scan_events, self._measure),
            self.watch("place", cine and cine.velocity, moved, self._measure),
            self.watch("rois", rois, SEGMENT_EVENTS, self._measure),
        ]
        if any(changes):
            self._show(None)
            self.later(self._measure)

    def detach(self) -> None:
        """Drop the result with its scene."""
        self._show(None)
        self.views.clear()
        self._wants_views = self._wants_zoom = self._is_current = False
        super().detach()

    @property
    def _scans(self) -> list[ShownScan]:
        """Those in view. One may have been deleted a moment ago."""
        scans = [scan for scan in (self.shown, self.reserve.after) if scan and scan.cine.is_in_scene]
        return scans if scans and scans[0] is self.shown else []

    def _find(self) -> None:
        task = find_arteries_task(self.chooser.scan(), flow_options(self.parameters))
        self.runner.submit(self.chooser.showing(task))

    def _measure(self) -> None:
        self.refresh()
        cine = self.chooser.cine
        shown = cine and ShownScan(cine, cine.options)
        try:
            shown = shown and measured_when_ready(
                shown, self.shown, self.runner, lambda: self.later(self._measure)
            )
        finally:
            self._show(shown)

    def _show(self, shown: ShownScan | None) -> None:
        """With no result, the last one goes from the panel and the scene, so that no stale figure stays."""
        had_result, self.shown = bool(self.result), shown
        cine, result = shown and shown.cine, self.result
        self.ui.exportSlot.visible = self.ui.curveBox.visible = bool(result)
        columns, rows = flow_table(result) if result else ((), [])
        self.table.show(rows, colors=colors_of(cine.rois) if cine and result else None, total=TOTAL_ROW)
        self.table.rename_row(TOTAL_ROW, _("Total CBF"))
        if result and not had_result:
            self.table.scroll_into_view()
        show_findings(self.ui.findingsLabel, result.findings if result else ())
        self._show_totals(result)
        self.chooser.advise(result and result.advised_venc_cm_s)
        self.editor.follow(cine)
        if cine and (result or linked(cine.sequence, "table")):
            table = linked_or_new(cine.sequence, "table", "vtkMRMLTableNode", f"{cine.name} table")
            update_table(table, columns, rows)
        self.reserve.follow(shown)
        self._redraw()

    def _show_totals(self, result: FlowResult | None) -> None:
        totals, absent = result and result.totals, self._absent()
        self.ui.occludedBox.visible = bool(absent)
        self.ui.occludedBox.text = _("{names}: occluded, so count as zero in the total").format(
            names=", ".join(absent)
        )
        set_silently(self.ui.occludedBox, "checked", bool(totals and set(absent) <= set(totals.occluded)))
        set_silently(self.ui.massBox, "value", (self.shown and self.shown.options.brain_mass_g) or 0)
        perfusion = totals and totals.perfusion_ml_100g_min
        self.ui.perfusionLabel.text = _("{flow:.1f} mL/100 g/min").format(flow=perfusion) if perfusion else ""

    def _absent(self) -> list[str]:
        """The arteries of the total that have no region."""
        if not (self.result and (totals := self.result.totals)):
            return []
        return [
            name
            for name in (*totals.missing, *totals.occluded)
            if name not in self.result.rois.names.values()
        ]

    def _bring_into_view(self) -> None:
        self._wants_views = self._wants_zoom = True
        self._redraw()

    def _arrange(self) -> None:
        self._wants_views = True
        self._redraw()

    def _second_changed(self, *, is_new: bool) -> None:
        self._wants_zoom |= is_new
        self._redraw()

    def _redraw(self) -> None:
        self.later(self._draw)

    def _draw(self) -> None:
        if self.chooser.cine != (self.shown and self.shown.cine):
            self._measure()
        if self._wants_views or is_flow():
            self._wants_views, self._wants_zoom = False, self._wants_zoom or not is_flow()
            arrange(len(self._scans))
        scans = self._scans
        self.views.show(scans)
        self._show_frame()
        if self._wants_zoom and scans and scans[0].corrected:
            self._wants_zoom = False
            self.views.zoom(self.table.selected)

    def _show_frame(self) -> None:
        scans = self._scans
        chart = plot_waveforms(scans, self.ui.curveBox.currentData, self.table.selected) if scans else None
        if is_flow():
            views.show_chart(chart)
            self.views.show_frame()

    def _row_selected(self) -> None:
        self.editor.follow(self.shown and self.shown.cine)
        self._wants_views |= bool(self.table.selected)
        self._wants_zoom = True
        self._redraw()

    def _reserve_row_selected(self) -> None:
        self.table.select(self.reserve.table.selected)

    def _choose_curve(self) -> None:
        hidden = _FLOW_COLUMNS if self.ui.curveBox.currentIndex else _VELOCITY_COLUMNS
        for index, column in enumerate(_columns()):
            self.ui.flowTable.setColumnHidden(index, column.key in hidden)
        self.later(self._show_frame)

    def _export_call(self, formats: tuple[str, ...], output: Path) -> Call:
        scans = [_exported(scan, scan.result) for scan in self._scans if scan.result]
        if len(scans) == 1:
            return Call.of(export_flow, scans[0], formats, output)
        return Call.of(export_reserve, scans[0], scans[1], formats, output, check=self.parameters.checkPair)

    def _choose_rois(self) -> None:
        self.chooser.cine.use_rois(self.ui.roisSelector.currentNode())
        self.later(self._measure)

    def _confirm_occlusion(self) -> None:
        confirmed = self._absent() if self.ui.occludedBox.checked else []
        update_record(self.chooser.cine.rois, {"occluded": confirmed})
        self.later(self._measure)

    def _mass_changed(self) -> None:
        cine = self.chooser.cine
        cine.set_options(replace(cine.options, brain_mass_g=self.ui.massBox.value or None))


def _exported(scan: ShownScan, result: FlowResult) -> ExportedScan:
    read_from = record_of(scan.cine.sequence).get("read_from", {})
    return ExportedScan(scan.cine.scan(), result, how_made(scan.cine.rois), **read_from)


def _columns() -> list[Column]:
    return [
        Column("vessel", _("Vessel"), _("Total CBF is both internal carotids and both vertebrals.")),
        Column("flow_ml_min", _("Flow\nmL/min"), _("Net flow over the beat, positive towards the head."), 0),
        Column("uncertainty_ml_min", _("±\nmL/min"), _("Half the width of the flow's 90% interval."), 0),
        Column("area_mm2", _("Area\nmm²"), _("The ROI's area."), 1),
        Column(
            "volume_per_beat_ml", _("Beat\nmL"), _("Volume per beat: the flow times the R-R interval."), 1
        ),
        Column("forward_ml_min", _("Forw.\nmL/min"), _("Forward flow: that of the positive frames."), 0),
        Column("backward_ml_min", _("Backw.\nmL/min"), _("Backward flow. Net is forward minus backward."), 0),
        Column(
            "flow_plain_ml_min", _("Plain\nmL/min"), _("The plain sum, not corrected for partial volume."), 0
        ),
        Column("mean_velocity_cm_s", _("Mean\ncm/s"), _("Mean velocity: the flow divided by the area."), 1),
        Column("peak_velocity_cm_s", _("Peak\ncm/s"), _("Peak velocity in any frame."), 0),
        Column("pulsatility_index", _("PI"), _("Pulsatility index of the flow: (max - min) / mean."), 2),
        Column("resistivity_index", _("RI"), _("Resistivity index of the flow: (max - min) / max."), 2),
    ]
