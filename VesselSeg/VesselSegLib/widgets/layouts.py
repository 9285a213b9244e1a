"""The arrangements of views that go with the results."""

from functools import cache, partial
from typing import Any

import qt
import slicer

FLOW_LAYOUT, RESERVE_LAYOUT = 7341, 7349
FLOW_VIEWS = (("VesselSegMagnitude", "VesselSegVelocity"), ("VesselSegMagnitude2", "VesselSegVelocity2"))
READING_LAYOUT, ANGIOGRAM_LAYOUT = 7342, 7343
ROUTE_PANE, ANGIOGRAM_PANE = "VesselSegRoute", "VesselSegAngiogram"
_THREE_SLICES_FROM_PIXELS = 1800  # They would push the window off a smaller screen.
_TALL_FROM_PIXELS = 1000


def _view(kind: str, tag: str, label: str, extra: str = "") -> str:
    name = f'<property name="viewlabel" action="default">{label}</property>'
    return f'<view class="vtkMRML{kind}Node" singletontag="{tag}">{name}{extra}</view>'


def _slice(tag: str, label: str, orientation: str) -> str:
    return _view(
        "Slice", tag, label, f'<property name="orientation" action="default">{orientation}</property>'
    )


def _split(direction: str, *parts: tuple[int, str]) -> str:
    items = "".join(f'<item splitSize="{size}">{part}</item>' for size, part in parts)
    return f'<layout type="{direction}" split="true">{items}</layout>'


def _reading_layouts(red: str) -> dict[int, str]:
    route, angiogram = (f"<{tag}></{tag}>" for tag in (ROUTE_PANE, ANGIOGRAM_PANE))
    green, yellow = _slice("Green", "G", "Coronal"), _slice("Yellow", "Y", "Sagittal")
    width = max(screen.geometry.width() for screen in slicer.app.screens())
    three_d = _view("View", "1", "1")
    above, right = [red, three_d], angiogram
    if width >= _THREE_SLICES_FROM_PIXELS:
        above, right = [red, green, yellow], _split("vertical", (600, angiogram), (400, three_d))
    left = _split("vertical", (370, _split("horizontal", *((300, view) for view in above))), (630, route))
    return {
        READING_LAYOUT: _split("horizontal", (700, left), (300, right)),
        ANGIOGRAM_LAYOUT: _split(
            "horizontal", (300, _split("vertical", (500, red), (500, green))), (700, angiogram)
        ),
    }


@cache
def _pane(tag: str) -> tuple[Any, Any]:
    """An empty widget that layouts place by its tag, and its factory, which Slicer does not keep alive."""
    pane, factory = qt.QWidget(), slicer.qSlicerSingletonViewFactory()
    qt.QVBoxLayout(pane).setContentsMargins(0, 0, 0, 0)
    factory.setTagName(tag)
    factory.setWidget(pane)
    if manager := slicer.app.layoutManager():
        manager.registerViewFactory(factory)
    return pane, factory


def fill_pane(tag: str) -> Any:
    """One of the panes among Slicer's views, emptied for a new widget."""
    pane = _pane(tag)[0]
    while item := pane.layout().takeAt(0):
        item.widget().hide()
    return pane


def is_reading() -> bool:
    """Whether the views are arranged for reading a CTA."""
    manager = slicer.app.layoutManager()
    return bool(manager) and manager.layout in (READING_LAYOUT, ANGIOGRAM_LAYOUT)


def is_tall_screen() -> bool:
    """Whether the panel has room for long tables."""
    return max(screen.geometry.height() for screen in slicer.app.screens()) >= _TALL_FROM_PIXELS


def is_flow() -> bool:
    """Whether the views are arranged for phase-contrast scans."""
    manager = slicer.app.layoutManager()
    return bool(manager) and manager.layout in (FLOW_LAYOUT, RESERVE_LAYOUT)


def _flow_labels(row: int) -> dict[str, str]:
    return dict(zip(FLOW_VIEWS[row], (f"M{row + 1}", f"V{row + 1}"), strict=True))


def _flow_row(row: int) -> str:
    return _split("horizontal", *((500, _slice(*view, "Axial")) for view in _flow_labels(row).items()))


def prepare_flow_views(row: int) -> None:
    """Make a scan's views ahead of their layout, one to a turn of the event loop: each takes Slicer 0.1 s."""
    missing = {
        tag: label
        for tag, label in _flow_labels(row).items()
        if not slicer.mrmlScene.GetSingletonNode(tag, "vtkMRMLSliceNode")
    }
    if missing and slicer.app.layoutManager():
        tag, label = missing.popitem()
        view = slicer.mrmlScene.CreateNodeByClass("vtkMRMLSliceNode")
        view.UnRegister(None)
        view.SetName(tag)
        view.SetLayoutName(tag)
        view.SetLayoutLabel(label)
        slicer.mrmlScene.AddNode(view)
        qt.QTimer.singleShot(1, partial(prepare_flow_views, row))


def register_layouts() -> None:
    """Make our layouts known, before any scene that was saved with one is opened."""
    red = _slice("Red", "R", "Axial")
    plot = _view("PlotView", "PlotView1", "P")
    layouts = {
        FLOW_LAYOUT: _split("vertical", (580, _flow_row(0)), (420, plot)),
        RESERVE_LAYOUT: _split("vertical", (340, _flow_row(0)), (340, _flow_row(1)), (320, plot)),
        **_reading_layouts(red),
    }
    if manager := slicer.app.layoutManager():
        for tag in (ROUTE_PANE, ANGIOGRAM_PANE):
            _pane(tag)
        for number, description in layouts.items():
            if not (node := manager.layoutLogic().GetLayoutNode()).IsLayoutDescription(number):
                node.AddLayoutDescription(number, description)


def use_layout(layout: int) -> bool:
    """Arrange the views, and return whether there are any."""
    manager = slicer.app.layoutManager()
    if manager and manager.layout != layout:
        register_layouts()
        manager.setLayout(layout)
        # The views take their size, and a new one resets its slice, only once they are on the screen.
        slicer.app.processEvents(qt.QEventLoop.ExcludeUserInputEvents)
    return bool(manager)
