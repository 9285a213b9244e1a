"""The CTA tab."""

from dataclasses import replace
from typing import Any

import slicer

from VesselSegLogic.scene.records import linked, newest_linked_to
from VesselSegLogic.scene.volumes import Node
from VesselSegLogic.worker import cta_steps
from VesselSegLogic.worker.messages import Call

from ..logic import Logic
from ..widgets import views
from ..widgets.network_choice import NetworkChoice
from ..widgets.panel import Panel
from ..widgets.status import Status
from ..worker.runner import Steps
from .arteries_panel import ArteriesPanel
from .cta_tasks import ARTERIES, EXCLUSIONS, SEEDS, cta_options, placed_points, remove_result, segment_task
from .growing_panel import GrowingPanel
from .smoothing_panel import SMOOTHED, SmoothingPanel


class CtaPanel(Panel):
    """The scan, the main button, and the sections below them."""

    form = "Cta"

    def __init__(self, logic: Logic, status: Status) -> None:
        super().__init__(logic, status)
        self.arteries = self.add_part(self.ui.arteriesSlot, ArteriesPanel(logic, status))
        self.smoothing = self.add_part(self.ui.smoothingSlot, SmoothingPanel(logic, status))
        self.growing = self.add_part(self.ui.growingSlot, GrowingPanel(logic, status, self.smoothing))
        self.network = self.add_part(self.ui.networkSlot, NetworkChoice(logic, status, "cta"))
        self._in_view: Node | None = None
        self.on(self.ui.segmentButton.clicked, self._segment)
        self.on(self.ui.ctaSelector.nodeActivated, self._show_scan)
        self.on(self.ui.smoothingBox.contentsCollapsed, self._fold_smoothing)

    def attach(self, parameters: Any) -> None:
        """Offer the scan that was loaded last and its result, if there are none chosen."""
        super().attach(parameters)
        self._shown = parameters.ctaVolume
        self.watch("scene", slicer.mrmlScene, [slicer.mrmlScene.NodeAddedEvent], self._suggest)
        self.later(self._suggest)
        self._in_view, red = views.shown_volume(), views.slice_logic()
        self.watch("view", red and red.GetSliceCompositeNode(), ["ModifiedEvent"], self._follow_the_view)

    def detach(self) -> None:
        """Let go of the scan."""
        self._shown = self._in_view = None
        super().detach()

    def refresh(self) -> None:
        """Show the result that belongs to the chosen scan."""
        scan = self.parameters.ctaVolume
        self.ui.segmentButton.enabled = bool(scan) and not self.runner.has_job
        self.ui.smoothingSlot.enabled = self.ui.growingSlot.enabled = bool(scan)
        self._warm_up()
        if scan is not self._shown:
            self._shown = scan
            if not (scan and self.parameters.arteries and linked(self.parameters.arteries, ARTERIES) is scan):
                self.parameters.arteries = newest_linked_to(scan, ARTERIES)

    def _suggest(self) -> None:
        if not self.parameters.ctaVolume:
            volumes = reversed(slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"))
            self.parameters.ctaVolume = next(filter(_may_be_a_ct, volumes), None)
        if not (self.parameters.arteries or self.runner.has_job):  # A run shows its result step by step.
            self.parameters.arteries = newest_linked_to(self.parameters.ctaVolume, ARTERIES)

    def _fold_smoothing(self) -> None:
        self.smoothing.leave()
        self.smoothing.refresh_all()

    def _show_scan(self) -> None:
        self.refresh()
        if self.parameters.arteries:
            self.arteries.show_all()
        elif self.parameters.ctaVolume:
            views.show_scan(self.parameters.ctaVolume)

    def _follow_the_view(self) -> None:
        """A CT that comes into the views is the chosen one, so that no result lies over another patient."""
        shown, scan = views.shown_volume(), self.parameters.ctaVolume
        if shown is not self._in_view and shown not in (None, scan) and _may_be_a_ct(shown):
            self.parameters.ctaVolume = shown
            self.refresh()
            views.show_overlays(shown, self.parameters.arteries)
        self._in_view = shown

    def _segment(self) -> None:
        parameters, scan = self.parameters, self.parameters.ctaVolume
        options = replace(
            cta_options(parameters),
            seeds=placed_points(scan, SEEDS),
            exclusions=placed_points(scan, EXCLUSIONS),
        )
        self.runner.submit(replace(segment_task(scan, options, parameters.arteries), show=self._show))

    def _show(self, arteries: Node) -> Steps:
        scan, earlier = linked(arteries, ARTERIES), self.parameters.arteries
        try:
            yield
            self.leave()
            for _step in views.steps_to_show_arteries(scan, arteries):
                yield
                if not (scan.GetScene() and arteries.GetScene()):
                    return
        except GeneratorExit:
            remove_result(arteries)
            views.show_only(earlier)
            raise
        self.parameters.ctaVolume = self._shown = scan
        self.parameters.arteries = arteries
        self.later(self.arteries.show_worst)

    def _warm_up(self) -> None:
        if self.widget.visible and not self.status.lacks_packages:
            self.runner.warm_up(Call.of(cta_steps.warm_up))


def _may_be_a_ct(node: Node) -> bool:
    is_plain = node.GetClassName() == "vtkMRMLScalarVolumeNode" and not node.GetHideFromEditors()
    is_result = newest_linked_to(node, "angiogram") or linked(node, SMOOTHED)
    return (
        is_plain
        and not is_result
        and bool(node.GetImageData())
        and 1 not in node.GetImageData().GetDimensions()
    )
