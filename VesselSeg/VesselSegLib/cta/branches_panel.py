"""Corrections of the mask by clicks: trace an artery, bridge a gap, and name or remove a branch."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from VesselSegLogic.core.arteries import ARTERIES
from VesselSegLogic.core.errors import InputError
from VesselSegLogic.core.segmentation import Segmentation
from VesselSegLogic.core.volume import Point
from VesselSegLogic.cta.lumen.result import Lesion, LumenResult
from VesselSegLogic.cta.reading.gaps import points_across
from VesselSegLogic.cta.reading.reading import Reading
from VesselSegLogic.io.labels import standard_name
from VesselSegLogic.scene.markups import add_aid, points_of, remove
from VesselSegLogic.scene.segmentations import segmentation_for_worker
from VesselSegLogic.scene.volumes import Node
from VesselSegLogic.worker import cta_steps
from VesselSegLogic.worker.messages import Call

from ..logic import Logic
from ..widgets.panel import Panel
from ..widgets.status import Status
from ..worker.runner import Task
from .case import Case
from .cta_tasks import add_arteries, displayed_ct, tissues_of


class BranchesPanel(Panel):
    """Each tool takes its clicks in a slice view, on the surfaces in 3D, or in the projection.

    Args:
        scan: Gives the result's scan.

    Attributes:
        points: The clicks of the tool that is in use, or None.
    """

    form = "Branches"

    def __init__(self, logic: Logic, status: Status, case: Case, scan: Callable[[], Node]) -> None:
        super().__init__(logic, status)
        self.points: Node | None = None
        self._case, self._scan = case, scan
        self._tool: Any = None
        ui = self.ui
        ui.nameBox.addItems([_("Path"), *(artery.name for artery in ARTERIES)])
        self._hints = {
            "traceButton": _(
                "Click once in the artery, or at several points along it from the heart's end. "
                "Then press Trace again, or right-click."
            ),
            "nameButton": _("Click the branch to name."),
            "removeButton": _("Click the branch to remove."),
        }
        for name in self._hints:
            self.on(getattr(ui, name).clicked, partial(self._toggle, name))

    def refresh(self) -> None:
        """Offer the tools while the figures are those of the mask. Tracing needs no result."""
        case, is_free = self._case, bool(self.parameters.ctaVolume) and not self.runner.has_job
        self.ui.nameButton.enabled = self.ui.removeButton.enabled = is_free and bool(case.reading)
        self.ui.traceButton.enabled = is_free and bool(case.reading or not case.arteries)
        if self.watch("result", case.arteries or self.parameters.ctaVolume, (), self.refresh):
            self.leave()

    def leave(self) -> None:
        """Put the tool down, and drop its clicks."""
        for key in ("points", "mode"):
            self.watch(key, None, (), self.refresh)
        if self.points and _interaction():
            _interaction().SwitchToViewTransformMode()
            _interaction().SetPlaceModePersistence(False)
        remove(self.points)
        self.points = self._tool = None
        for name in self._hints:
            getattr(self.ui, name).checked = False

    def detach(self) -> None:
        """Drop the clicks before their scene goes."""
        self.leave()
        super().detach()

    def bridge(self, gap: Lesion) -> None:
        """Trace the artery across a gap, or on from a loose end."""
        assert self._case.reading
        points = points_across(self._case.reading.lumen, gap).tolist()
        self._trace(points, gap.vessel, is_gap=gap.length_mm is not None)

    def _toggle(self, tool: str) -> None:
        if tool == self._tool:
            self._finish()
            return
        self.leave()
        self._tool, getattr(self.ui, tool).checked = tool, True
        self.points = points = add_aid(slicer.mrmlScene, "vtkMRMLMarkupsFiducialNode", _("Clicks"))
        points.GetDisplayNode().SetPointLabelsVisibility(False)
        slicer.modules.markups.logic().SetActiveList(points)
        _interaction().SwitchToPersistentPlaceMode()
        self.watch("points", points, [points.PointPositionDefinedEvent], self._clicked)
        self.watch("mode", _interaction(), [_interaction().InteractionModeChangedEvent], self._mode_changed)
        self.status.show_note(self._hints[tool])

    def _clicked(self) -> None:
        if self._tool != "traceButton":
            self._finish()

    def _mode_changed(self) -> None:
        if _interaction().GetCurrentInteractionMode() != _interaction().Place:
            self._finish()

    def _finish(self) -> None:
        tool, points, name = self._tool, points_of(self.points), standard_name(self.ui.nameBox.currentText)
        self.leave()
        self.status.clear()
        if not points:
            return
        if tool != "removeButton" and not name:
            raise InputError(_("The name is empty. Choose an artery, or type a name."))
        if tool == "traceButton":
            self._trace(points, name)
            return
        new = name if tool == "nameButton" else None
        call = Call.of(
            cta_steps.rename_branch, displayed_ct(self._scan())[0], *self._result(), points[0], new
        )
        self._correct(_("Changing the branch"), call, new)

    def _result(self) -> tuple[Segmentation, LumenResult]:
        if reading := self._case.reading:
            return segmentation_for_worker(self._case.arteries), reading.lumen
        return Segmentation(np.zeros((1, 1, 1), np.uint8), np.eye(4)), LumenResult(())

    def _trace(self, points: list[Point], name: str, *, is_gap: bool = False) -> None:
        scan, tissues = displayed_ct(self._scan())[0], tissues_of(self._case.arteries)
        call = Call.of(cta_steps.trace, scan, *self._result(), points, name, tissues, is_gap=is_gap)
        self._correct(_("Tracing the artery"), call, name, points[0] if is_gap else None)

    def _correct(self, title: str, call: Call, selected: str | None, at: Point | None = None) -> None:
        case, scan, arteries, reading = self._case, self._scan(), self._case.arteries, self._case.reading

        def take(corrected: cta_steps.Corrected) -> None:
            if case.arteries is not arteries or case.reading is not reading or self._scan() is not scan:
                raise InputError(
                    _("The result was changed meanwhile, so the correction was dropped. Make it again.")
                )
            if not arteries:
                empty = corrected.before
                self.parameters.arteries = add_arteries(scan, empty, Reading(LumenResult(())), made="MANUAL")
                case.follow(self.parameters.arteries)
            assert case.reading
            edited = case.reading.corrected(corrected.lessened, corrected.correction)
            case.change(edited.remeasured(corrected.lumen), masks=(corrected.before, corrected.after))
            if selected:
                case.select(selected)
            if at and (focus := case.focus) and focus.route:
                case.move_cursor(focus.route.nearest(np.array(at)))
            self.status.show_note(corrected.correction)

        self.runner.submit(Task(title, call, take, (scan, *filter(None, [arteries]))))


def _interaction() -> Node:
    return slicer.app.applicationLogic().GetInteractionNode()
