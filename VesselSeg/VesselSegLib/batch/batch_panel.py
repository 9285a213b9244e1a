"""The Batch tab: run a cohort, and step through its cases."""

from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from VesselSegLogic.batch.cohort import OK, CaseRecord, Cohort, read_cohort
from VesselSegLogic.core.errors import InputError
from VesselSegLogic.core.findings import Finding
from VesselSegLogic.report.cta_summary import summary_text
from VesselSegLogic.scene.cine import cine_of
from VesselSegLogic.scene.lumen import reading_in
from VesselSegLogic.scene.records import linked, record_of
from VesselSegLogic.scene.volumes import Node

from ..cta.cta_tasks import ARTERIES, cta_options
from ..flow.flow_tasks import flow_options
from ..logic import Logic
from ..parameters import CTA_TAB, FLOW_TAB
from ..widgets.panel import Panel
from ..widgets.result_table import Column, ResultTable, findings_text
from ..widgets.status import Status
from .batch_tasks import accept_task, batch_task, case_being_edited, close_case, edited_result, open_case_task


class BatchPanel(Panel):
    """Shows whatever cohort the output folder holds, so a review can go on another day.

    Attributes:
        cohort: What is shown, or None.
    """

    form = "Batch"

    def __init__(self, logic: Logic, status: Status) -> None:
        super().__init__(logic, status)
        self.cohort: Cohort | None = None
        self._read_for: object = None
        columns = [
            Column("case", _("Case"), _("Failed and doubtful cases come first.")),
            Column("status", _("Result"), _("Select a case to see why it failed.")),
            Column("findings", _("Findings"), _("The number of quality findings."), 0),
            Column("review", _("Review"), _("Whether the case was accepted or corrected.")),
        ]
        ui = self.ui
        self.table = ResultTable(ui.caseTable, columns)
        self.on(ui.inputFolderButton.clicked, lambda: self._browse("batchInput"))
        self.on(ui.outputFolderButton.clicked, lambda: self._browse("batchOutput"))
        self.on(ui.inputListButton.clicked, self._browse_list)
        self.on(ui.runButton.clicked, self._run)
        self.on(ui.caseTable.itemSelectionChanged, self.refresh)
        self.on(ui.caseTable.doubleClicked, self._open)
        self.on(ui.openButton.clicked, self._open)
        self.on(ui.correctButton.clicked, self._correct)
        self.on(ui.acceptButton.clicked, self._accept)
        self.on(ui.pageButton.clicked, self._show_page)

    def refresh(self) -> None:
        """Show the cohort, which a job that has ended or was cancelled may have changed."""
        ui, parameters, is_free = self.ui, self.parameters, not self.runner.has_job
        if self._read_for != (parameters.batchOutput, is_free):
            self._read_for = parameters.batchOutput, is_free
            self._read_cohort()
        ui.runButton.enabled = bool(parameters.batchInput and parameters.batchOutput) and is_free
        ui.reviewBox.visible, ui.reviewBox.enabled = bool(self.cohort), is_free
        selected, case = self._selected(), parameters.openCase and record_of(parameters.openCase)["case"]
        ui.openButton.enabled = bool(selected)
        ui.correctButton.enabled = ui.acceptButton.enabled = bool(case)
        ui.openLabel.text = _("Open: {case}").format(case=case) if case else _("No case is open.")
        ui.noteBox.plainText = self._notes(selected, case)

    @property
    def _cta(self) -> Any:
        """The CTA tab's result, which fills the views while this tab is shown too."""
        return slicer.util.getModuleWidget("VesselSeg").tabs.built(CTA_TAB).arteries

    def _notes(self, selected: CaseRecord | None, open_case: str | None) -> str:
        if not selected:
            lost = self.cohort.unmatched_corrections if self.cohort else ()
            return (
                _("These corrections match no case: {files}.").format(files=", ".join(lost)) if lost else ""
            )
        table = selected.case == open_case and linked(self.parameters.openCase, "lumen")
        summary = summary_text(reading_in(table)) if table else []
        failure = [Finding("failed", selected.message)] if selected.message else []
        remarks = [one for one in selected.findings if not (summary and one.code.startswith("lumen_"))]
        return "\n".join([*summary, findings_text([*failure, *remarks])])

    def _read_cohort(self) -> None:
        try:
            self.cohort = read_cohort(self.parameters.batchOutput) if self.parameters.batchOutput else None
        except InputError:  # Nothing has been run into this folder.
            self.cohort = None
        cases = self.cohort.cases if self.cohort else []
        self.table.show([vars(record) | {"findings": record.doubts} for record in cases])

    def _selected(self) -> CaseRecord | None:
        records = self.cohort.records if self.cohort else ()
        return next((record for record in records if record.case == self.table.selected), None)

    def _browse(self, parameter: str) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.widget, _("Choose a folder")):
            self.parameters.setValue(parameter, folder)

    def _browse_list(self) -> None:
        if file := qt.QFileDialog.getOpenFileName(
            self.widget, _("Choose a list of cases"), "", "*.csv *.xlsx *.zip DICOMDIR"
        ):
            self.parameters.batchInput = file

    def _run(self) -> None:
        parameters = self.parameters
        task = batch_task(
            Path(parameters.batchInput),
            Path(parameters.batchOutput),
            workers=parameters.batchWorkers or None,
            venc_cm_s=parameters.batchVencCmS or None,
            cta_options=cta_options(parameters),
            flow_options=flow_options(parameters),
        )
        self.runner.submit(task.then(self._finished))

    def _finished(self, cohort: Cohort) -> None:
        counts = {"done": len(cohort.records) - len(cohort.failed), "failed": len(cohort.failed)}
        self.status.show_note(
            _("Measured: {done}. Failed: {failed}. The figures are in cohort.csv.").format(**counts)
        )

    def _open(self) -> None:
        if not (self.cohort and (selected := self._selected())):
            return
        if node := case_being_edited(self.cohort.folder, selected.case):
            self._show_case(node)
            self.status.show_note(_("This case has edits that you have not accepted yet."))
        else:
            self.runner.submit(open_case_task(self.cohort.folder, selected).then(self._show_case))

    def _show_case(self, node: Node) -> None:
        parameters, earlier = self.parameters, self.parameters.openCase
        parameters.openCase = node
        if cine := cine_of(node):
            slicer.util.getModuleWidget("VesselSeg").tabs.built(FLOW_TAB).chooser.choose(cine)
        else:
            parameters.ctaVolume, parameters.arteries = linked(node, ARTERIES), edited_result(node) or node
            self._cta.show_all()
            self._cta.show_worst()
        if earlier and earlier is not node:
            close_case(earlier)

    def _correct(self) -> None:
        node = self.parameters.openCase
        if cine := cine_of(node):
            self.parameters.phase, self.parameters.tab = cine.velocity, FLOW_TAB
        else:
            if self.parameters.ctaVolume is not linked(node, ARTERIES):
                self.parameters.ctaVolume, self.parameters.arteries = linked(node, ARTERIES), node
            self.parameters.tab = CTA_TAB

    def _accept(self) -> None:
        self.runner.submit(
            accept_task(self.parameters.openCase, self.parameters.arteries).then(self._open_next)
        )

    def _open_next(self, cohort: Cohort) -> None:
        self._read_cohort()
        waiting = [record.case for record in cohort.cases if record.status == OK and not record.review]
        self.table.select(waiting[0] if waiting else None)
        self._open()
        if not waiting:
            self.status.show_note(_("Every measured case has been reviewed."))

    def _show_page(self) -> None:
        if self.cohort:
            qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(self.cohort.page)))
