"""Reading, correcting and signing off a CTA, with the mouse."""

import csv
import html
from dataclasses import replace
from typing import ClassVar

import numpy as np
import qt
import slicer
from driving import Workflow, cells, unfold
from support.neck_phantom import MISSED, STENOSIS, TISSUES, TUBES, along, neck
from VesselSegLib import sample_data
from VesselSegLib.cta.cta_tasks import add_arteries, add_images
from VesselSegLib.cta.route_view import AT_NARROWEST, AT_REFERENCE
from VesselSegLib.parameters import CTA_TAB
from VesselSegLib.widgets import views

from VesselSegLogic import Volume
from VesselSegLogic.core.arteries import VEIN
from VesselSegLogic.core.findings import Finding
from VesselSegLogic.cta.lumen.lesions import lesion_over
from VesselSegLogic.cta.lumen.result import GAP, UNSEEN
from VesselSegLogic.cta.lumen.summary import with_lesions
from VesselSegLogic.scene.records import linked, set_findings
from VesselSegLogic.scene.regions import set_region
from VesselSegLogic.scene.segmentations import segmentation_from_node
from VesselSegLogic.scene.tables import rows_of
from VesselSegLogic.scene.volumes import add_volume

COMMENT = 'Weiß; 50% <b>"sure"</b> & 血管'


class ReadingWorkflow(Workflow):
    def setUp(self):
        super().setUp()
        self.tab = self.open_tab(CTA_TAB)
        self.panel = self.tab.arteries
        self.case, self.findings, self.route = self.panel.case, self.panel.findings, self.panel.route
        self.branches = self.panel.branches.ui

    def percent(self, name="RICA"):
        return float(cells(self.panel.table)[name][2])

    def name_at(self, ras):
        labels = segmentation_from_node(self.parameters.arteries)
        return labels.names.get(labels.array[tuple(labels.kji_of(ras).round().astype(int))])

    def cut(self, name, ras, half_mm):
        """Erase a stretch of an artery, as in the Segment Editor, and measure again."""
        labels = segmentation_from_node(self.parameters.arteries, crop=True)
        mask = labels.array == next(value for value, other in labels.names.items() if other == name)
        kji = np.argwhere(mask)
        mask[tuple(kji[np.abs(labels.ras_of(kji)[:, 2] - ras[2]) < half_mm].T)] = False
        set_region(self.parameters.arteries, name, Volume(mask, labels.ijk_to_ras))
        self.settle()
        self.assertEqual(cells(self.panel.table), {})
        self.press(self.panel.ui.measureButton)

    def bridge_button(self, vessel, text="Bridge"):
        table = self.findings.ui.findingsTable
        buttons = (
            table.cellWidget(row, 2) for row in range(table.rowCount) if vessel in table.item(row, 1).text()
        )
        return next((button for button in buttons if button and button.text == text), None)

    def report(self):
        self.browse(lambda: self.tap(self.panel.export.ui.reportButton), "out")
        return html.unescape((self.folder / "out/report.html").read_text(encoding="utf-8"))


class PhantomWorkflow(ReadingWorkflow):
    measured: ClassVar[list] = []

    def setUp(self):
        super().setUp()
        volume, labels, tissues = neck()
        self.scan = add_volume(slicer.mrmlScene, volume, "CTA")
        self.choose(self.tab.ui.ctaSelector, self.scan)
        arteries = add_arteries(self.scan, labels, *self.measured, made="AUTOMATIC")
        add_images(arteries, None, tissues.with_array(tissues.array.copy()))
        self.choose(self.panel.ui.arteriesSelector, arteries)
        if not self.measured:
            self.press(self.panel.ui.measureButton)
            self.measured.append(self.case.reading)
        self.stenosis = self.case.reading.lumen.lesions[0].id

    def in_strip(self, ras, height=0.1):
        route = self.case.focus.route
        figure = self.route.figure(route)
        self.route.strip.grab()
        return figure.x_of(route.distance_mm[route.nearest(ras)]), height * figure.image_height

    def in_projection(self, ras):
        self.panel.angiogram.view.grab()
        canvas = self.panel.angiogram.canvas()
        return np.array([canvas.right, canvas.down]) @ (ras - canvas.origin_ras) / canvas.pixel_mm

    def projected(self, ras):
        x, y = self.in_projection(ras).round().astype(int)
        return self.panel.angiogram.view.drawing.grey[y, x]

    def drag_narrowest(self, ras):
        focus = self.case.focus
        self.mouse(self.route.strip, self.in_strip(focus.route.points_ras[focus.section]), self.in_strip(ras))

    def choose_kind(self, text):
        box = self.findings.ui.kindBox
        box.currentText = text
        box.activated(box.currentIndex)
        self.settle()

    def texts(self, view):
        view.grab()
        return [text.text for text in view.drawing.texts]


class Checking(PhantomWorkflow):
    def test_a_click_on_the_worst_finding_goes_there_and_one_cursor_links_the_views(self):
        self.assertNotIn("Artery", cells(self.panel.table))
        self.tap_row(self.findings.table, self.stenosis)
        self.assertAlmostEqual(self.percent(), 70, delta=6)
        self.assertIn("NASCET", self.findings.ui.noteBox.plainText)
        self.assertEqual(self.panel.table.selected, "RICA")
        red, crosshair = views.slice_logic(), slicer.util.getNode("Crosshair")
        self.assertAlmostEqual(red.GetSliceOffset(), STENOSIS[2], delta=1.5)
        self.assertEqual(views.window_of(self.scan)[0], -100)
        self.assertGreater(self.panel.cursor.line.GetPolyData().GetBounds()[5], 70)
        self.assertIn("Reference", self.texts(self.route.strip))
        for at, true_mm in ((AT_NARROWEST, 1.5), (AT_REFERENCE, 5)):
            self.assertAlmostEqual(float(self.texts(self.route.sections[at])[-1][:-3]), true_mm, delta=0.35)

        def cursor_mm():
            self.settle()
            return self.case.focus.route.points_ras[self.case.cursor][2]

        self.mouse(self.route.strip, self.in_strip((15, 0, 45)))
        np.testing.assert_allclose(
            [cursor_mm(), red.GetSliceOffset(), crosshair.GetCrosshairRAS()[2]], 45, atol=1
        )
        crosshair.SetCrosshairRAS(16, 1, 55)
        self.assertAlmostEqual(cursor_mm(), 55, delta=1)
        red.SetSliceOffset(60)
        self.assertAlmostEqual(cursor_mm(), 60, delta=1)
        self.mouse(self.panel.angiogram.view, self.in_projection((-15, 0, 25)))
        self.assertEqual(self.panel.table.selected, "LICA")
        self.assertAlmostEqual(cursor_mm(), 25, delta=2)

    def test_the_projection_has_live_switches_and_slabs(self):
        ui, vein = self.panel.angiogram.ui, along(TISSUES[VEIN], 0.5) - (1, 0, 0)
        self.assertEqual((self.projected(vein), self.projected((-15, 0, 20)) > 150), (0, True))
        self.tap(ui.veinsBox)
        self.assertGreater(self.projected(vein), 60)
        self.tap(ui.veinsBox)
        ui.sideBox.currentText = "Right"
        self.assertEqual(self.projected((-15, 0, 20)), 0)
        ui.slabBox.currentText = "Right bifurcation"
        self.assertGreater(self.projected(along(TUBES["RECA"], 0.7)), 150)
        self.assertEqual(self.texts(self.panel.angiogram.view), ["P", "A", "S", f"{self.percent():.0f}%"])

    def test_a_reopened_scene_shows_the_worst_finding_and_a_note_leaves_it_in_view_but_not_to_edit(self):
        set_findings(self.parameters.arteries, [Finding("high_noise", "The scan is noisy.")])
        self.tap_row(self.panel.table, "LICA")
        views.slice_logic().SetSliceOffset(10)
        self.save_and_reopen()
        self.assertEqual(self.findings.table.selected, self.stenosis)
        self.assertAlmostEqual(views.slice_logic().GetSliceOffset(), STENOSIS[2], delta=1.5)
        self.tap_row(self.findings.table, "remark 0")
        self.assertEqual(self.findings.ui.noteBox.plainText, "The scan is noisy.")
        self.assertIn("Narrowest", self.texts(self.route.strip))
        self.assertFalse(self.findings.ui.commentEdit.enabled or self.findings.ui.dismissButton.enabled)
        self.tap_row(self.panel.table, "RICA")
        self.assertEqual(self.findings.table.selected, self.stenosis)

    def test_an_arterys_unseen_stretches_share_a_row_and_each_is_reached_by_its_bar(self):
        reading = self.case.reading
        route = reading.lumen.artery("LICA").profile
        low, high = (
            replace(lesion_over(route, UNSEEN, slice(at, at + 8)), id=str(at), cause="streaks")
            for at in (20, 90)
        )
        self.case.change(reading.with_lumen(with_lesions(reading.lumen, [low, high], ["LICA"])))
        self.settle()
        self.assertEqual(cells(self.findings.table), {"2 not seen": [low.title, ""]})
        self.tap_row(self.findings.table, low.id)
        self.mouse(self.route.strip, self.in_strip(high.ras, 1.02))
        self.assertEqual(self.findings.table.selected, high.id)
        self.tap(self.findings.ui.dismissButton)
        self.assertEqual(self.findings.table.names, [low.id, high.id])

    def test_the_window_fits_the_screen(self):
        self.tap_row(self.findings.table, self.stenosis)
        needed, screen = slicer.util.mainWindow().minimumSizeHint, slicer.app.screens()[0].geometry
        self.assertLessEqual(needed.width(), screen.width())

    def test_no_button_moves_while_a_finding_is_worked_on(self):
        buttons = (
            self.findings.ui.dismissButton,
            self.panel.export.ui.reportButton,
            self.branches.traceButton,
        )

        def places():
            self.settle()
            return [button.mapToGlobal(qt.QPoint(0, 0)).y() for button in buttons]

        before = places()
        self.tap_row(self.findings.table, self.stenosis)
        self.tap(self.findings.ui.dismissButton)
        self.tabs.status.show_note("A long message. " * 20)
        self.assertEqual(places(), before)

    def test_another_scan_in_the_views_takes_the_result_out_of_them(self):
        self.tap_row(self.findings.table, self.stenosis)
        arteries, other = self.parameters.arteries, add_volume(slicer.mrmlScene, neck()[0], "Other patient")
        slicer.util.setSliceViewerLayers(background=other)
        self.settle()
        self.assertFalse(
            arteries.GetDisplayVisibility() or self.panel.cursor.line or self.panel.angiogram.part
        )
        self.choose(self.tab.ui.ctaSelector, self.scan)
        self.assertTrue(arteries.GetDisplayVisibility() and self.panel.angiogram.part)


class Editing(PhantomWorkflow):
    def test_points_and_calipers_are_dragged_and_each_drag_is_one_undo(self):
        self.tap_row(self.findings.table, self.stenosis)
        found = self.percent()
        self.drag_narrowest((15, 0, 39))
        self.assertLess(self.percent(), 45)
        self.tap(self.findings.ui.undoButton)
        self.assertEqual(self.percent(), found)
        self.assertFalse(self.findings.ui.undoButton.enabled)
        view, figure = self.route.sections[AT_NARROWEST], self.route.section(AT_NARROWEST)
        view.grab()
        fixed, held = self.route.caliper_mm(AT_NARROWEST)
        wanted = fixed + (held - fixed) * 2.5 / np.linalg.norm(held - fixed)
        self.mouse(view, *figure.pixels_of(np.array([held, wanted])) + view.corner)
        drawn = self.percent()
        self.assertAlmostEqual(drawn, 50, delta=5)
        self.tap(self.findings.ui.undoButton)
        self.tap(self.findings.ui.redoButton)
        self.assertEqual(self.percent(), drawn)

    def test_a_normal_artery_has_points_to_drag_and_takes_a_new_finding(self):
        self.tap_row(self.panel.table, "LICA")
        self.drag_narrowest((-15, 0, 28))
        self.assertAlmostEqual(self.case.focus.lesion.ras[2], 28, delta=1)
        self.mouse(self.route.strip, self.in_strip((-15, 0, 18)))
        self.tap(self.findings.ui.addButton)
        self.choose_kind("Occlusion")
        self.assertEqual(cells(self.panel.table)["LICA"][-1], "occluded")

    def test_another_kind_and_back_is_no_change_and_a_dismissed_finding_cannot_be_dragged(self):
        found = self.percent()
        for kind in ("Occlusion", "Not seen", "Stenosis"):
            self.choose_kind(kind)
        self.assertEqual((self.percent(), self.case.reading.changes), (found, []))
        self.tap(self.findings.ui.dismissButton)
        self.drag_narrowest((15, 0, 39))
        self.assertEqual(self.case.focus.lesion.review, "dismissed")
        self.assertIn("Confirm it to bring it back", self.message)

    def test_a_caliper_makes_a_stenosis_of_a_stretch_that_was_not_seen(self):
        self.choose_kind("Not seen")
        self.assertEqual(cells(self.panel.table)["RICA"][-1], "partly seen")
        view, figure = self.route.sections[AT_NARROWEST], self.route.section(AT_NARROWEST)
        view.grab()
        self.mouse(view, *figure.pixels_of(np.array([(-1, 0), (1, 0)])) + view.corner)
        self.assertAlmostEqual(self.percent(), 60, delta=5)

    def test_the_edits_are_in_the_tables_a_reopened_scene_a_new_measurement_and_the_report(self):
        self.tap_row(self.findings.table, self.stenosis)
        self.tap(self.findings.ui.confirmButton)
        self.assertEqual(self.case.focus.lesion.review, "confirmed")
        self.tap(self.findings.ui.dismissButton)
        self.type(self.findings.ui.commentEdit, COMMENT)
        self.type(self.panel.ui.labelEdit, "Case 7")
        self.save_and_reopen()
        self.cut("LICA", (-15, 0, 80), 4)
        self.assertLess(self.percent(), 30)
        lesions = rows_of(linked(linked(self.parameters.arteries, "lumen"), "lesions"))
        self.assertIn(("dismissed", COMMENT), [(row["review"], row["comment"]) for row in lesions])
        page = self.report()
        for words in (
            "Case 7",
            f"as an artefact. Comment: {COMMENT}",
            "outline of the left internal carotid",
        ):
            self.assertIn(words, page)
        with (self.folder / "out/lumen.csv").open(encoding="utf-8-sig") as stream:
            (row,) = (row for row in csv.DictReader(stream) if row["vessel"] == "RICA")
        self.assertAlmostEqual(float(row["stenosis_percent"]), self.percent(), delta=0.6)


class Correcting(PhantomWorkflow):
    def click_at(self, ras):
        views.jump_to(ras)
        self.click(ras)

    def test_one_click_bridges_a_gap_and_undo_opens_it_again(self):
        self.cut("LICA", (-15, 0, 25), 5)
        self.tap(self.bridge_button("LICA"))
        self.assertEqual(self.name_at((-15, 0, 25)), "LICA")
        self.assertIsNone(self.bridge_button("LICA"))
        self.assertTrue(self.parameters.arteries.GetSegmentation().ContainsRepresentation("Closed surface"))
        self.tap(self.findings.ui.undoButton)
        self.assertIsNone(self.name_at((-15, 0, 25)))
        self.assertTrue(self.bridge_button("LICA"))

    def test_one_click_extends_an_artery_whose_mask_ends_too_soon(self):
        self.cut("LICA", (-15, 0, 80), 20)
        self.tap(self.bridge_button("LICA", "Extend"))
        self.assertEqual(self.name_at((-15, 0, 75)), "LICA")
        self.assertIsNone(self.bridge_button("LICA", "Extend"))

    def test_an_edit_in_the_segment_editor_is_one_more_step_to_undo(self):
        self.tap(self.findings.ui.confirmButton)
        self.cut("LICA", (-15, 0, 25), 5)
        self.assertEqual(self.findings.table.selected, self.stenosis)
        self.tap(self.findings.ui.undoButton)
        self.assertEqual((self.name_at((-15, 0, 25)), len(self.case.reading.changes)), ("LICA", 1))
        self.tap(self.findings.ui.undoButton)
        self.assertEqual(self.case.reading.changes, [])
        for _ in range(2):
            self.tap(self.findings.ui.redoButton)
        self.assertEqual((self.name_at((-15, 0, 25)), len(self.case.reading.changes)), (None, 2))

    def test_a_branch_is_named_in_a_slice_and_removed_in_the_projection(self):
        point = along(TUBES["Artery"], 0.6)
        self.branches.nameBox.currentText = "LECA"
        self.tap(self.branches.nameButton)
        self.click_at(point)
        self.assertEqual(self.name_at(point), "LECA")
        self.assertIn("LECA", cells(self.panel.table))
        self.tap(self.branches.removeButton)
        self.mouse(self.panel.angiogram.view, self.in_projection(point))
        self.assertEqual((self.name_at(point), self.projected(point)), (None, 0))
        self.assertEqual(len(self.case.reading.corrections), 2)

    def test_a_missed_artery_is_traced_from_one_click_or_without_a_result_through_three(self):
        self.branches.nameBox.currentText = "RVA"
        self.tap(self.branches.traceButton)
        self.click_at(along(MISSED, 0.5))
        self.tap(self.branches.traceButton)
        self.assertEqual([self.name_at(along(MISSED, share)) for share in (0.1, 0.9)], ["RVA"] * 2)
        self.assertAlmostEqual(float(cells(self.panel.table)["RVA"][1]), 3, delta=0.3)

        self.choose(self.tab.ui.ctaSelector, add_volume(slicer.mrmlScene, neck()[0], "Unsegmented"))
        self.branches.nameBox.currentText = "Path"
        self.tap(self.branches.traceButton)
        for height_mm in (24, 45, 70):
            self.click_at(np.array([15, 0, height_mm]))
        self.tap(self.branches.traceButton)
        self.assertAlmostEqual(self.percent("Path"), 70, delta=6)

    def test_erasing_a_whole_artery_takes_its_figures_away_and_the_readers_too(self):
        self.drag_narrowest((15, 0, 37))
        self.cut("RICA", STENOSIS, 100)
        self.assertFalse(self.case.reading.lumen.artery("RICA").stenosis)
        self.assertIn("went with the part that was removed", self.case.reading.changes[-1])

    def test_region_growing_keeps_out_of_the_results_veins(self):
        tissues = neck()[2]
        barrier = tissues.array.copy()
        barrier[110:] = VEIN
        add_images(self.parameters.arteries, None, replace(tissues, array=barrier))
        unfold(self.tab.ui.growingBox)
        self.press(self.tab.growing.ui.seedButton)
        self.click_at(along(MISSED, 0.3))
        grown = segmentation_from_node(self.tab.growing.region)
        self.assertAlmostEqual(grown.ras_of(np.argwhere(grown.array))[:, 2].max(), 54.5, delta=1)


class TheSample(ReadingWorkflow):
    def test_it_is_read_corrected_and_reported_in_ten_clicks_and_a_rerun_keeps_the_edits(self):
        sample_data.load_cta()
        self.settle()
        self.assertTrue(self.logic.runner.worker.is_alive)  # Warmed while the scan was chosen.
        self.tap(self.tab.ui.segmentButton)
        route = self.case.reading.lumen.artery("LVA").profile
        gap_ras = route.points_ras[route.sections_of("LVA")[len(route.sections_of("LVA")) // 2]]
        self.cut("LVA", gap_ras, 4)

        found = [one for one in self.case.reading.lumen.lesions if one.cause != GAP]
        stenosis = next(one for one in found if one.stenosis and one.vessel == "RICA")
        self.assertAlmostEqual(stenosis.stenosis.percent, 70, delta=10)
        self.tap_row(self.findings.table, stenosis.id)
        self.tap(self.findings.ui.confirmButton)
        swallow = next(one for one in found if one.vessel.endswith("CCA") and one.kind == UNSEEN)
        self.tap_row(self.findings.table, swallow.id)
        self.tap(self.findings.ui.dismissButton)
        self.tap(self.bridge_button("LVA"))
        page = self.report()
        self.assertLessEqual(self.clicks + 1, 10)  # One more in the folder dialog.
        for words in (
            f"confirmed {stenosis.summary}",
            f'dismissed the finding "{swallow.summary}"',
            "Bridged a gap in the left vertebral artery",
        ):
            self.assertIn(words, page)

        self.tap(self.branches.removeButton)
        self.panel.angiogram.on_pick(gap_ras)
        self.settle()
        changes = self.case.reading.corrections
        self.tap(self.tab.ui.segmentButton)
        self.assertEqual(len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")), 2)
        self.assertIsNone(self.name_at(gap_ras))
        self.assertEqual(self.case.reading.corrections, changes)
        self.assertTrue(self.case.reading.lumen.lesion(stenosis.id).review)
