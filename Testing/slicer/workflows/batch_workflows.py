"""The Batch tab."""

import csv
import shutil

import slicer
from driving import Workflow, cells
from VesselSegLib import sample_data
from VesselSegLib.parameters import BATCH_TAB, FLOW_TAB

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
        self.press(panel.ui.acceptButton)
        self.assertEqual(self.cohort()["good"]["LECA_flow_ml_min"], before["LICA_flow_ml_min"])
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
