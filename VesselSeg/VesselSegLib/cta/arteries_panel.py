"""The result of the CTA job: its findings, its table of arteries, their views, and signing off."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from slicer.i18n import tr as _

from VesselSegLogic.core.errors import InputError
from VesselSegLogic.cta.lumen.result import ArteryLumen, LumenResult
from VesselSegLogic.cta.lumen.summary import NEVER_GRADED, own_figure, verdict_of
from VesselSegLogic.cta.reading.angiogram import Angiogram
from VesselSegLogic.cta.reading.reformat import CTA_WINDOW_HU, cta_window
from VesselSegLogic.scene.corrections import segments_version
from VesselSegLogic.scene.cropping import Packed
from VesselSegLogic.scene.records import linked, record_of
from VesselSegLogic.scene.regions import colors_of, mark_edits
from VesselSegLogic.scene.segmentations import segmentation_for_worker
from VesselSegLogic.scene.volumes import Node, displayed_corners, volume_from_node
from VesselSegLogic.worker import cta_steps
from VesselSegLogic.worker.cta_export import CtaInScene, export_cta
from VesselSegLogic.worker.messages import Call

from ..logic import Logic
from ..widgets import views
from ..widgets.export_panel import ExportPanel, how_made
from ..widgets.layouts import ANGIOGRAM_PANE, ROUTE_PANE, fill_pane, is_reading, is_tall_screen
from ..widgets.panel import SEGMENT_EVENTS, Panel
from ..widgets.result_table import Column, ResultTable
from ..widgets.status import Status
from ..worker.runner import Steps, Task
from .angiogram_view import AngiogramView
from .branches_panel import BranchesPanel
from .case import Case
from .cta_tasks import ARTERIES, displayed_ct, lumen_task, tissues_of
from .cursor import Cursor
from .findings_panel import FindingsPanel
from .route_view import RouteView

_ROWS = (3, 8)
_PICKED_WITHIN_MM = 6.0
_SLICE_FIELD_MM = 70.0


class ArteriesPanel(Panel):
    """Opens the chosen segmentation as the case. Figures are shown only while it is as it was measured."""

    form = "Arteries"

    def __init__(self, logic: Logic, status: Status) -> None:
        super().__init__(logic, status)
        ui = self.ui
        self.case = case = Case()
        self.table = ResultTable(ui.lumenTable, _columns(), wide="verdict", rows=_ROWS[is_tall_screen()])
        self.branches = self.add_part(ui.branchesSlot, BranchesPanel(logic, status, case, self._scan))
        self.findings = self.add_part(
            ui.findingsSlot, FindingsPanel(logic, status, case, self.branches.bridge)
        )
        self.export = self.add_part(ui.exportSlot, ExportPanel(logic, status, self._export_call))
        self.route = self.add_part(fill_pane(ROUTE_PANE), RouteView(logic, status, case))
        self.angiogram = self.add_part(fill_pane(ANGIOGRAM_PANE), AngiogramView(logic, status, case))
        self.cursor = Cursor(self, case)
        self._projected: tuple[object, ...] | None = None
        self._listed: object = None
        self._is_unvisited = False
        self._rows: dict[ArteryLumen, dict[str, object]] = {}
        case.on_change, case.on_select, case.on_cursor = self.refresh_all, self._selected, self._cursor_moved
        self.angiogram.on_pick = self._picked
        self.on(
            ui.editorButton.clicked, lambda: views.open_segment_editor(self.parameters.arteries, self._scan())
        )
        self.on(ui.arteriesSelector.nodeActivated, self.show_all)
        self.on(ui.overviewButton.clicked, self.show_all)
        self.on(ui.measureButton.clicked, self._measure)
        for signal in (ui.lumenTable.itemSelectionChanged, ui.lumenTable.clicked):
            self.on(signal, lambda: case.select(self.table.selected))
        for name, edit in (("case_label", ui.labelEdit), ("comment", ui.conclusionEdit)):
            self.on(edit.textEdited, partial(self._typed, name, edit))

    def refresh(self) -> None:
        """Show the chosen result."""
        self._follow_the_scene()
        ui, arteries, reading, focus = self.ui, self.case.arteries, self.case.reading, self.case.focus
        lumen = reading.lumen if reading else LumenResult(())
        if lumen.arteries is not self._listed:
            self._listed = lumen.arteries
            graded = (artery for artery in lumen.arteries if artery.vessel not in NEVER_GRADED)
            self._rows = {artery: self._rows.get(artery) or _row(lumen, artery) for artery in graded}
            self.table.show([*self._rows.values()], colors=arteries and colors_of(arteries))
        self.table.select(focus.vessel if focus else None, silently=True)
        if focus and not self.cursor.line and self.widget.visible and is_reading():
            self.cursor.show(follow=self._is_unvisited)
            self._is_unvisited = False
        ui.findingsSlot.visible = ui.resultBox.visible = bool(reading)
        ui.signOffBox.enabled = not self.runner.has_job
        ui.overviewButton.enabled = ui.editorButton.enabled = bool(arteries)
        ui.measureButton.visible = bool(arteries) and not reading
        ui.measureButton.enabled = bool(self.parameters.ctaVolume) and not self.runner.has_job
        is_edited = arteries and linked(arteries, "lumen")
        ui.measureButton.text = _("Measure the edited arteries") if is_edited else _("Measure the lumens")
        for edit, text in (
            (ui.labelEdit, reading and reading.case_label),
            (ui.conclusionEdit, reading and reading.comment),
        ):
            if edit.text != (text or ""):
                edit.text = text or ""

    def leave(self) -> None:
        """Take the cursor out of the views, and stop placing."""
        self.cursor.hide()
        super().leave()

    def detach(self) -> None:
        """Let go of the result."""
        self.cursor.hide()
        self._projected = None
        self.case.follow(None)
        super().detach()

    def show_all(self) -> None:
        """Fit the views around the chosen result."""
        self._follow_the_scene()
        if arteries := self.parameters.arteries:
            self._is_unvisited = False
            self.cursor.hide()
            views.show_arteries(self._scan(), arteries)
            self._widen_the_window()
            self.later(self.refresh)

    def show_worst(self, *, go: bool = True) -> None:
        """Select the first finding, or else the first artery that was measured."""
        self._follow_the_scene()
        if reading := self.case.reading:
            lesion = next((one for one in reading.lumen.lesions if one.route), None)
            vessel = next((artery.vessel for artery in reading.lumen.arteries if artery.profile), None)
            self.case.select(*(lesion.vessel, lesion.id) if lesion else (vessel,), go=go)

    def _follow_the_scene(self) -> None:
        case, arteries = self.case, self.parameters.arteries
        self.watch("arteries", arteries, SEGMENT_EVENTS, self.refresh)
        if is_new := case.follow(arteries):
            self.cursor.hide()
            self.angiogram.show(None)
            self._projected = None
            if arteries and not case.reading:
                mark_edits(arteries)
        scan = self.parameters.ctaVolume
        is_shown = case.reading and scan and linked(arteries, ARTERIES) in (None, scan)
        if is_new and is_shown:
            if not case.focus:
                self.show_worst(go=False)
                self._is_unvisited = True
            self.route.face_the_focus()
        if (
            is_shown
            and not self.runner.has_job
            and self._projected != (wanted := (scan, segments_version(arteries)))
        ):
            self._projected = wanted
            self._project(scan, arteries)

    def _project(self, scan: Node, arteries: Node) -> None:
        wanted, state = self._projected, self.case.mask

        def show(voxels: tuple[Angiogram, Packed]) -> Steps:
            angiogram, state.voxels = voxels
            if wanted is self._projected:
                self.angiogram.show(angiogram)
                self._widen_the_window()
                if is_reading():
                    yield
                    yield from views.steps_to_show_in_3d(arteries)

        mask = segmentation_for_worker(arteries)
        call = Call.of(cta_steps.vessel_voxels, displayed_ct(scan)[0], mask, tissues_of(arteries))
        self.runner.submit(
            Task(_("Projecting the arteries"), call, lambda voxels: voxels, stream="projection", show=show)
        )

    def _widen_the_window(self) -> None:
        """For a very bright lumen, unless the user has chosen a window."""
        if (angiogram := self.angiogram.angiogram) and views.window_of(self._scan()) == CTA_WINDOW_HU:
            views.set_window(self._scan(), *cta_window(angiogram.lumen_hu))

    def _scan(self) -> Node:
        arteries, scan = self.parameters.arteries, self.parameters.ctaVolume
        if scan is None or (arteries and linked(arteries, ARTERIES) not in (None, scan)):
            raise InputError(_("These arteries are not of the scan chosen above. Choose their CT angiogram."))
        return scan

    def _selected(self) -> None:
        if focus := self.case.focus:
            try:
                scan = self._scan()
            except InputError:
                self.case.select(None)
                raise
            if not (is_reading() and views.shows(scan, self.case.arteries)):
                views.show_arteries(scan, self.case.arteries)
                self._widen_the_window()
            self.route.face_the_focus()
            if focus.route or (focus.lesion and focus.lesion.ras):
                views.close_in(_SLICE_FIELD_MM)

    def _cursor_moved(self, follow: bool) -> None:
        if self.is_attached:
            self.cursor.show(follow=follow)
            self.route.refresh()
            self.angiogram.refresh()

    def _picked(self, ras: np.ndarray) -> None:
        """A click in the projection serves the tool that is in use, or else goes to the artery."""
        case, focus = self.case, self.case.focus
        if self.branches.points:
            self.branches.points.AddControlPointWorld(*ras)
            return
        routes = sorted(
            case.reading.lumen.routes if case.reading else (),
            key=lambda one: one is not (focus and focus.route),
        )
        gaps_mm = [np.linalg.norm(route.points_ras[route.nearest(ras)] - ras) for route in routes]
        if min(gaps_mm, default=np.inf) <= _PICKED_WITHIN_MM:
            route = routes[int(np.argmin(gaps_mm))]
            if not (focus and focus.route is route):
                case.select(route.vessels[route.nearest(ras)])
            if (focus := case.focus) and focus.route:
                case.move_cursor(focus.route.nearest(ras), follow=False)
        views.jump_to(ras)

    def _typed(self, name: str, edit: Node) -> None:
        if reading := self.case.reading:
            self.case.change(replace(reading, **{name: edit.text}), gesture=name)

    def _measure(self) -> None:
        self.runner.submit(lumen_task(self._scan(), self.parameters.arteries))

    def _export_call(self, formats: tuple[str, ...], output: Path) -> Call:
        # Imported on first use, which keeps SimpleITK out of the time to open the module.
        from VesselSegLogic.scene.loaded_images import dicom_files_behind

        from ..flow.dicom_plugin import file_of_instance

        arteries, scan, reading = self.parameters.arteries, self._scan(), self.case.reading
        assert reading
        angiogram = linked(arteries, "angiogram")
        shown = CtaInScene(
            scan=displayed_ct(scan)[0],
            arteries=segmentation_for_worker(arteries),
            angiogram=angiogram and volume_from_node(angiogram),
            tissues=tissues_of(arteries),
            reading=reading,
            made=how_made(arteries),
            files=dicom_files_behind(scan, file_of_instance),
            corners_ras=displayed_corners(scan),
            record=record_of(arteries),
        )
        return Call.of(export_cta, shown, formats, output)


def _row(lumen: LumenResult, artery: ArteryLumen) -> dict[str, object]:
    figures = {"range": figure.span, **vars(figure)} if (figure := own_figure(lumen, artery)) else {}
    return {"vessel": artery.vessel, "verdict": verdict_of(lumen, artery), **figures}


def _columns() -> list[Column]:
    return [
        Column("vessel", _("Artery"), _("Select one to see it straightened, with its diameters.")),
        Column("min_diameter_mm", _("Min. mm"), _("The minimum diameter at the worst narrowing."), 1),
        Column(
            "reference_diameter_mm", _("Ref. mm"), _("The reference diameter, which it is held against."), 1
        ),
        Column("percent", _("Stenosis %"), _("By diameter. Select the row for its definition."), 0),
        Column(
            "range",
            _("Range %"),
            _("Allows for the error of measuring, but not for unseen stretches."),
            is_centred=True,
        ),
        Column("verdict", _("Result"), _("The grade, or why there is no figure.")),
    ]
