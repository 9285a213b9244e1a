"""Registers the module with Slicer. Most of VesselSegLib loads only when the module opens."""

from typing import Any

import qt
import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleWidget
from VesselSegLib import self_test
from VesselSegLib.flow.dicom_plugin import register_dicom_plugin
from VesselSegLib.sample_data import register_sample_data
from VesselSegLib.widgets.layouts import is_tall_screen, register_layouts

from VesselSegLogic.core.resources import resource_path

_DATA_PROBE = "DataProbeCollapsibleWidget"


class VesselSeg(ScriptedLoadableModule):
    """The module's entry in Slicer's lists."""

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("VesselSeg")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Segmentation")]
        parent.dependencies = [
            "Markups",
            "Plots",
            "SampleData",
            "Segmentations",
            "Sequences",
            "VolumeRendering",
        ]
        parent.contributors = ["The VesselSeg contributors"]
        parent.icon = qt.QIcon(str(resource_path("Icons", "VesselSeg.png")))
        parent.helpText = _(
            "Finds the arteries of the head and neck in a CT angiogram, and measures their flow in a "
            "phase-contrast MRI. To try it, load a simulated scan from the Sample Data module. "
            "For research; not a medical device."
        )
        parent.acknowledgementText = _(
            "The card beside each model credits the public data that it learned from."
        )
        register_dicom_plugin()
        register_sample_data()
        slicer.app.connect("startupCompleted()", register_layouts)


class VesselSegWidget(ScriptedLoadableModuleWidget):
    """Passes Slicer's calls on to the tabs."""

    _folded: Any = None

    def setup(self) -> None:
        from VesselSegLib.logic import Logic
        from VesselSegLib.tabs import Tabs

        super().setup()
        self.logic = Logic()
        self.tabs = Tabs(self.logic)
        self.layout.addWidget(self.tabs.widget)

    def enter(self) -> None:
        self.tabs.enter()
        # On a small screen, Slicer's Data Probe would take a third of the panel.
        probe = slicer.util.mainWindow() and slicer.util.mainWindow().findChild("QWidget", _DATA_PROBE)
        self._folded = probe if probe and not (probe.collapsed or is_tall_screen()) else None
        if self._folded:
            self._folded.collapsed = True

    def exit(self) -> None:
        self.tabs.leave()
        if self._folded:
            self._folded.collapsed = False

    def cleanup(self) -> None:
        self.tabs.close()


class VesselSegTest(self_test.SelfTest):
    """Both jobs from the console, on the sample data."""
