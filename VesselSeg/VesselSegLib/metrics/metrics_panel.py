"""The Metrics tab."""

from dataclasses import replace

import slicer
from slicer.i18n import tr as _

from VesselSegLogic.metrics.scores import ALL
from VesselSegLogic.scene.records import findings_of, linked
from VesselSegLogic.scene.tables import rows_of
from VesselSegLogic.scene.volumes import Node

from ..logic import Logic
from ..widgets import views
from ..widgets.layouts import use_layout
from ..widgets.panel import Panel
from ..widgets.result_table import Column, ResultTable, show_findings
from ..widgets.status import Status
from ..worker.runner import Steps
from .metrics_tasks import compare_task


class MetricsPanel(Panel):
    """Scores one segmentation against another, and shows where they differ."""

    form = "Metrics"

    def __init__(self, logic: Logic, status: Status) -> None:
        super().__init__(logic, status)
        columns = [
            Column("vessel", _("Region"), _("Regions are paired by name, or else by value.")),
            Column("dice", _("Dice"), _("Overlap, from 0 to 1."), 3),
            Column(
                "precision", _("Precision"), _("The share of the segmentation that is in the reference."), 3
            ),
            Column("recall", _("Recall"), _("The share of the reference that was found."), 3),
            Column(
                "hd95_mm", _("HD95\nmm"), _("The 95th percentile of the distance between the surfaces."), 2
            ),
            Column("cldice", _("clDice"), _("Overlap of the centrelines, from 0 to 1."), 3),
        ]
        self.table = ResultTable(self.ui.metricsTable, columns)
        self.on(self.ui.compareButton.clicked, self._compare)

    def refresh(self) -> None:
        """Show the last comparison."""
        parameters, table = self.parameters, self.parameters.metrics
        self.ui.compareButton.enabled = (
            bool(parameters.prediction and parameters.reference) and not self.runner.has_job
        )
        self.ui.resultBox.visible = bool(table)
        if table:
            self.ui.titleLabel.text = table.GetName()
            self.table.show(rows_of(table), total=ALL)
            show_findings(self.ui.findingsLabel, findings_of(table))

    def _compare(self) -> None:
        task = compare_task(self.parameters.prediction, self.parameters.reference)
        self.runner.submit(replace(task, show=self._show))

    def _show(self, table: Node) -> Steps:
        parameters = self.parameters
        parameters.metrics = table
        yield
        for node in filter(None, (parameters.prediction, parameters.reference)):
            node.SetDisplayVisibility(False)
        differences = linked(table, "differences")
        use_layout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
        yield
        views.show_scan(_scan_of(parameters.reference) or _scan_of(parameters.prediction), differences)
        yield from views.steps_to_show_in_3d(differences)
        views.face_the_front(differences)
        if keys := differences.GetSegmentation().GetSegmentIDs():
            views.jump_to(differences.GetSegmentCenterRAS(keys[0]))


def _scan_of(labels: Node) -> Node | None:
    """The volume that a segmentation or a label map was drawn on, if the scene says which."""
    if labels.IsA("vtkMRMLSegmentationNode"):
        return labels.GetNodeReference(labels.GetReferenceImageGeometryReferenceRole())
    return labels.GetNodeReference("AssociatedNodeID")
