"""The case's cursor as Slicer's crosshair, in the slice views and in 3D, and its route as a line in 3D."""

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from VesselSegLogic.cta.lumen.result import Profile
from VesselSegLogic.report.cta_drawings import CURSOR
from VesselSegLogic.scene.markups import add_aid, remove
from VesselSegLogic.scene.volumes import Node, points_from

from ..widgets import views
from ..widgets.panel import Panel
from .case import Case

_ON_THE_ROUTE_MM = 8.0
_LINE_RADIUS_MM, _BALL_RADIUS_MM = 0.5, 1.8
_SURFACE_OPACITY = 0.4


class Cursor:
    """Moving the crosshair along the route, or scrolling the red view, moves the cursor in turn.

    Attributes:
        line: The route's model, or None.
    """

    def __init__(self, panel: Panel, case: Case) -> None:
        self.line: Node | None = None
        self._ball: Node | None = None
        self._panel, self._case = panel, case
        self._route: Profile | None = None
        self._surfaces: Node | None = None
        self._is_led = False
        self._seen: tuple[object, float] = (None, 0.0)

    def show(self, *, follow: bool) -> None:
        """Draw the cursor where it is; with `follow`, bring the slice views there."""
        focus, red = self._case.focus, views.slice_logic()
        if not (focus and focus.route and red):
            self.hide()
            if follow and focus and focus.lesion and focus.lesion.ras:
                views.jump_to(focus.lesion.ras)
            return
        if focus.route is not self._route:
            self._draw(focus.route)
        point = focus.route.points_ras[self._case.cursor]
        ball = vtk.vtkSphereSource(
            center=tuple(point), radius=_BALL_RADIUS_MM, phi_resolution=12, theta_resolution=12
        )
        ball.Update()
        assert self._ball
        self._ball.SetAndObservePolyData(ball.GetOutput())
        if follow:
            views.jump_to(point)
        if not self._is_led:
            _crosshair().SetCrosshairRAS(*point)
        self._panel.watch("crosshair", _crosshair(), ["ModifiedEvent"], self._crosshair_moved)
        self._panel.watch("red", red.GetSliceNode(), ["ModifiedEvent"], self._slice_moved)
        self._seen = _crosshair().GetCrosshairRAS(), red.GetSliceOffset()

    def hide(self) -> None:
        """Take the cursor and the route out of the views."""
        if self._route is None:
            return
        for key in ("crosshair", "red"):
            self._panel.watch(key, None, (), self.hide)
        remove(self.line)
        remove(self._ball)
        if self._surfaces:
            self._surfaces.SetOpacity3D(1)
        _crosshair().SetCrosshairMode(slicer.vtkMRMLCrosshairNode.NoCrosshair)
        self.line = self._ball = self._route = self._surfaces = None

    def _draw(self, route: Profile) -> None:
        self._route = route
        self.line, self._ball = self.line or _model(_("Route")), self._ball or _model(_("Cursor"))
        curve = vtk.vtkLineSource(points=points_from(route.points_ras), resolution=1)
        tube = vtk.vtkTubeFilter(
            input_connection=curve.GetOutputPort(), radius=_LINE_RADIUS_MM, number_of_sides=6
        )
        tube.Update()
        self.line.SetAndObservePolyData(tube.GetOutput())
        self._surfaces = self._case.arteries and self._case.arteries.GetDisplayNode()
        if self._surfaces:
            self._surfaces.SetOpacity3D(_SURFACE_OPACITY)
        _crosshair().SetCrosshairMode(slicer.vtkMRMLCrosshairNode.ShowSmallBasic)

    def _crosshair_moved(self) -> None:
        if self._route and (ras := _crosshair().GetCrosshairRAS()) != self._seen[0]:
            section = self._route.nearest(np.array(ras))
            if np.linalg.norm(self._route.points_ras[section] - ras) <= _ON_THE_ROUTE_MM:
                self._is_led = True
                self._case.move_cursor(section, follow=False)
                self._is_led = False

    def _slice_moved(self) -> None:
        red = views.slice_logic()
        if not self._route or abs(red.GetSliceOffset() - self._seen[1]) < 1e-3:
            return
        plane = slicer.util.arrayFromVTKMatrix(red.GetSliceNode().GetSliceToRAS())
        heights_mm = (self._route.points_ras - plane[:3, 3]) @ plane[:3, 2]
        if (
            len(crossings := np.flatnonzero(np.diff(heights_mm > 0)))
            and abs(heights_mm[self._case.cursor]) > 0.3
        ):
            self._case.move_cursor(
                int(crossings[np.abs(crossings - self._case.cursor).argmin()]), follow=False
            )


def _crosshair() -> Node:
    return slicer.mrmlScene.GetSingletonNode("default", "vtkMRMLCrosshairNode")


def _model(name: str) -> Node:
    model = add_aid(slicer.mrmlScene, "vtkMRMLModelNode", name)
    model.SetSelectable(False)
    model.GetDisplayNode().SetColor(*np.divide(CURSOR, 255))
    model.GetDisplayNode().SetAmbient(0.6)
    return model
