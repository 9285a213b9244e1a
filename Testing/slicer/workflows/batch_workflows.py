"""The Batch tab."""

import csv
import shutil

import slicer
from driving import Workflow, cells
from support.neck_phantom import neck
from VesselSegLib import sample_data
from VesselSegLib.parameters import BATCH_TAB, CTA_TAB, FLOW_TAB
from VesselSegLib.widgets import views

from VesselSegLogic.io.segmentation import write_segmentation
from VesselSegLogic.io.volume import write_volume
from VesselSegLogic.scene.tables import rows_of


class Reviewing(Workflow):
    def cohort(self):
        with (self.folder / "out" / "cohort.csv").open(encoding="utf-8-sig") as stream:
            return {row["case"]: row for row in csv.DictReader(stream)}

    def test_a_corrected_case_changes_cohort_csv_and_survives_a_rerun_from_the_console(self):
        scans = self.folder / "scans"
        scans.mkdir()
        shutil.copy(sample_data.PHASE_FILE, scans / "phase.nii.gz")
        (scans / "broken.nii.gz").write_bytes(b"not a scan")
        (scans / "cases.csv").write_text("case,scan,venc\ngood,phase.nii.gz,80\nbad,broken.nii.gz,80\n")
        panel = self.open_tab(BATCH_TAB)
        panel.ui.inputEdit.text, panel.ui.outputEdit.text = str(scans / "cases.csv"), str(self.folder / "out")
        self.press(panel.ui.runButton)
        self.assertEqual(
            [(case, row[0]) for case, row in cells(panel.table).items()], [("bad", "failed"), ("good", "ok")]
        )
        before = self.cohort()["good"]

        self.select_row(panel.table, "good")
        self.press(panel.ui.openButton)
        self.press(panel.ui.correctButton)
        self.assertEqual(self.tabs.ui.tabs.currentIndex, FLOW_TAB)
        flow = self.tabs.panel(FLOW_TAB)
        self.select_row(flow.table, "LICA")
        flow.editor.ui.nameBox.setEditText("LECA")
        flow.editor.ui.nameBox.lineEdit().editingFinished()
        self.open_tab(BATCH_TAB)
        self.press(panel.ui.openButton)
        self.press(panel.ui.acceptButton)
        renamed = float(self.cohort()["good"]["LECA_flow_ml_min"])
        self.assertAlmostEqual(renamed, float(before["LICA_flow_ml_min"]), delta=0.1)
        self.assertEqual(cells(panel.table)["good"][-1], "corrected")

        rows = rows_of(self.logic.runBatch(scans / "cases.csv", self.folder / "out"))
        self.assertEqual([(row["case"], row["review"]) for row in rows], [("good", "corrected"), ("bad", "")])
        self.select_row(panel.table, "good")
        self.press(panel.ui.openButton)
        self.assertEqual(len(slicer.util.getNodesByClass("vtkMRMLSequenceNode")), 1)

        self.press(panel.ui.correctButton)
        self.select_row(flow.table, "RVA")
        self.press(flow.editor.ui.deleteButton)
        self.press(flow.ui.occludedBox)
        total = flow.result.total_cbf_ml_min
        self.open_tab(BATCH_TAB)
        self.press(panel.ui.acceptButton)
        self.assertAlmostEqual(float(self.cohort()["good"]["total_cbf_ml_min"]), total, delta=0.1)

    def test_a_cta_opens_upright_with_its_figures_and_a_corrected_stenosis_reaches_cohort_csv(self):
        scan, labels, _ = neck()
        write_volume(scan, self.folder / "cta.nrrd")
        write_segmentation(labels, self.folder / "arteries.seg.nrrd")
        cases = self.folder / "cases.csv"
        cases.write_text(
            "case,scan,rois\nneck,cta.nrrd,arteries.seg.nrrd\nother,cta.nrrd,arteries.seg.nrrd\n"
        )
        panel, red = self.open_tab(BATCH_TAB), views.slice_logic().GetSliceNode()
        panel.ui.inputEdit.text, panel.ui.outputEdit.text = str(cases), str(self.folder / "out")
        self.press(panel.ui.runButton)
        red.SetSliceToRASByNTP(0, 0.6, 0.8, 1, 0, 0, 0, 0, 0, 0)
        self.select_row(panel.table, "neck")
        self.press(panel.ui.openButton)
        cta = self.tabs.built(CTA_TAB).arteries
        self.assertEqual(red.GetOrientation(), "Axial")
        self.assertIn("NASCET", panel.ui.noteBox.plainText)
        self.assertTrue(cta.angiogram.part and cta.route.strip.visible)

        self.press(panel.ui.correctButton)
        section = cta.route.sections[0]
        self.mouse(
            section,
            (section.width / 2 - 20, section.height / 4),
            (section.width / 2 + 20, section.height / 4),
        )
        drawn = cta.case.focus.stenosis.percent
        self.assertGreater(abs(drawn - float(self.cohort()["neck"]["RICA_stenosis_percent"])), 5)
        self.open_tab(BATCH_TAB)
        for case in ("neck", "other", "neck"):
            self.select_row(panel.table, case)
            self.press(panel.ui.openButton)
        self.assertEqual(cta.case.focus.stenosis.percent, drawn)
        self.assertTrue(self.parameters.arteries.GetDisplayVisibility())
        self.press(panel.ui.acceptButton)
        self.assertAlmostEqual(float(self.cohort()["neck"]["RICA_stenosis_percent"]), drawn, delta=0.1)
        self.assertEqual(self.cohort()["neck"]["review"], "corrected")
