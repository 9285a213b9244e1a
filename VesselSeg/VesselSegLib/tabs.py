"""The module's panel: its tabs, each built when it is first shown, and the settings."""

import os
import pkgutil
from functools import partial
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from .logic import Logic
from .parameters import CTA_TAB, FLOW_TAB, Parameters
from .widgets.layouts import is_flow, is_reading
from .widgets.panel import Panel, set_silently
from .widgets.status import Status
from .worker.interpreter import PYTHON_VARIABLE, choose_python, chosen_python

# Loaded when they are first needed, these would make one pause of 0.5 s.
_LOADED_AHEAD = (
    *("scipy.special", "scipy.ndimage", "VesselSegLogic.flow.correction.correct"),
    *(f"VesselSegLogic.{name}" for name in ("io.pcmri.read", "flow.quantification.measure", "jobs.flow")),
)
_IDLE_MS = 200
_PANELS = (
    "cta.cta_panel:CtaPanel",
    "flow.flow_panel:FlowPanel",
    "metrics.metrics_panel:MetricsPanel",
    "batch.batch_panel:BatchPanel",
)


class Tabs(Panel):
    """Ties the panels to the life of the scene, and to the runner."""

    form = "VesselSeg"

    def __init__(self, logic: Logic) -> None:
        super().__init__(logic, Status(logic.runner))
        self._panels: dict[int, Any] = {}
        self.ui.statusSlot.layout().addWidget(self.status.widget)
        self.ui.tabs.setCornerWidget(qt.QLabel(_("For research; not a medical device"), self.ui.tabs))
        self._had_job = False
        self._scene_events = VTKObservationMixin()
        self.runner.on_change, self.runner.on_error = self._runner_changed, self.status.show_error
        self.ui.pythonEdit.currentPath = chosen_python()
        self.ui.pythonEdit.enabled = not os.environ.get(PYTHON_VARIABLE)
        self.on(self.ui.pythonEdit.currentPathChanged, self._choose_python)
        self.on(self.ui.tabs.currentChanged, self._tab_chosen)
        for turn, module in enumerate(_LOADED_AHEAD, start=1):
            qt.QTimer.singleShot(turn * _IDLE_MS, partial(pkgutil.resolve_name, module))

    def panel(self, tab: int) -> Any:
        """Show a tab, and return its panel."""
        self.enter()
        self.parameters.tab = tab
        self.refresh()
        return self._panels[tab]

    def enter(self) -> None:
        """Start to follow the scene. Until the module is first opened, only its console calls exist."""
        if self._scene_events.Observations:
            return
        scene = slicer.mrmlScene
        for event in (scene.StartCloseEvent, scene.StartImportEvent):
            self._scene_events.addObserver(scene, event, self._scene_goes)
        # Last of all observers, since the node selectors list the new scene's nodes only on this event.
        self._scene_events.addObserver(scene, scene.EndBatchProcessEvent, self._scene_is_there, priority=-100)
        self._scene_is_there()
        self.refresh()

    def close(self) -> None:
        """Let go of everything, when the module is unloaded."""
        self._scene_events.removeObservers()
        self._scene_goes()
        self.logic.close()

    def refresh(self) -> None:
        """Show the tab that the parameters name."""
        self.built(self.parameters.tab)
        if is_reading():
            self.built(CTA_TAB)  # It fills two of the views.
        if is_flow():
            self.built(FLOW_TAB)
        set_silently(self.ui.tabs, "currentIndex", self.parameters.tab)

    def built(self, tab: int) -> Any:
        """A tab's panel, whether it is shown or not. Each scrolls by itself, above the status."""
        if tab not in self._panels:
            panel = pkgutil.resolve_name(f"{__package__}.{_PANELS[tab]}")(self.logic, self.status)
            self._panels[tab] = self.add_part(
                self.ui.tabs.widget(tab).findChild("QScrollArea").widget(), panel
            )
            panel.attach(self.parameters)
        return self._panels[tab]

    def _scene_goes(self, *_event: Any) -> None:
        if self.is_attached:
            self.detach()
            self.status.clear()

    def _scene_is_there(self, *_event: Any) -> None:
        if not self.is_attached:
            self.attach(Parameters(self.logic.getParameterNode()))  # type: ignore[call-arg]

    def _runner_changed(self) -> None:
        self.status.show_progress()
        if self.runner.has_job != self._had_job:
            self._had_job = self.runner.has_job
            self.refresh_all()

    def _tab_chosen(self) -> None:
        self.leave()
        self.panel(self.ui.tabs.currentIndex).refresh_all()

    def _choose_python(self) -> None:
        choose_python(self.ui.pythonEdit.currentPath)
        self.status.check_packages()
