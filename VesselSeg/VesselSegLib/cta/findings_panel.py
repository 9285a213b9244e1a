"""The list of findings, the selected one's notes, and what the reader does with it."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import qt
from slicer.i18n import tr as _

from VesselSegLogic.core.findings import Finding
from VesselSegLogic.cta.lumen import edits
from VesselSegLogic.cta.lumen.result import (
    DISMISSED,
    GAP,
    NEAR_OCCLUSION,
    OCCLUSION,
    STENOSIS,
    UNSEEN,
    Lesion,
    LumenResult,
)
from VesselSegLogic.cta.lumen.summary import in_first_order, is_side_stretch, own_figure, verdict_of
from VesselSegLogic.cta.reading.gaps import measured_gaps
from VesselSegLogic.report.cta_drawings import grade_color
from VesselSegLogic.report.cta_summary import further_notes, lesion_details
from VesselSegLogic.scene.records import findings_of

from ..logic import Logic
from ..widgets.layouts import is_tall_screen
from ..widgets.panel import Panel, set_silently
from ..widgets.result_table import Column, ResultTable
from ..widgets.status import Status, for_the_panel
from .case import Case, Focus

_KINDS = (STENOSIS, NEAR_OCCLUSION, OCCLUSION, UNSEEN)
_ROWS, _NOTE_LINES = (5, 8), 4
_BUTTON_COLUMN = 2


class FindingsPanel(Panel):
    """Lesions, worst first, and then the remarks on the scan. Nothing here changes its size or its place.

    Args:
        bridge: Joins the mask across a finding.
    """

    form = "Findings"

    def __init__(self, logic: Logic, status: Status, case: Case, bridge: Callable[[Lesion], None]) -> None:
        super().__init__(logic, status)
        self._case, self._bridge = case, bridge
        self._remarks: dict[str, Finding] = {}
        self._gaps: dict[str, Lesion] = {}
        self._listed: tuple[object, ...] = ()
        self._aside: tuple[str | None, object] = None, None
        ui = self.ui
        columns = [
            Column("grade", _("Grade"), _("Mild from 30%, moderate from 50%, and severe from 70%.")),
            Column("title", _("Finding"), _("Worst first. Click one to go there.")),
            Column("review", _("Review"), _("What you have done with it.")),
        ]
        self.table = ResultTable(
            ui.findingsTable, columns, key="id", wide="title", rows=_ROWS[is_tall_screen()]
        )
        ui.findingsTable.setAttribute(qt.Qt.WA_NoMousePropagation)  # Or the wheel would move the buttons.
        ui.noteBox.setFixedHeight(_NOTE_LINES * ui.noteBox.fontMetrics().lineSpacing() + 12)
        ui.kindBox.addItems([_("Stenosis"), _("Near-occlusion"), _("Occlusion"), _("Not seen")])
        self.on(ui.findingsTable.itemSelectionChanged, self._row_chosen)
        self.on(ui.findingsTable.clicked, self._row_chosen)
        self.on(ui.confirmButton.clicked, partial(self._edit, edits.confirm))
        self.on(ui.dismissButton.clicked, partial(self._edit, edits.dismiss))
        self.on(ui.kindBox.activated, self._set_kind)
        self.on(ui.commentEdit.textEdited, self._comment)
        self.on(ui.addButton.clicked, self._add)
        self.on(ui.undoButton.clicked, case.undo)
        self.on(ui.redoButton.clicked, case.redo)

    def refresh(self) -> None:
        """Follow the case."""
        ui, case, focus, is_free = self.ui, self._case, self._case.focus, not self.runner.has_job
        self._list(is_free)
        # A remark or a gap is no lesion, and stays chosen until the case's selection changes.
        key = self._aside[0] if self._aside[1] is case.selected else None
        aside = self._note_aside(key or "")
        lesion = None if aside else focus and focus.lesion
        self.table.select(key if aside else lesion.id if lesion else None, silently=True)
        ui.noteBox.plainText = aside or self._note(focus)
        is_editable = is_free and not aside and bool(lesion or (focus and focus.stenosis))
        ui.confirmButton.enabled = ui.commentEdit.enabled = is_editable
        ui.kindBox.enabled = is_editable and not (lesion and lesion.review == DISMISSED)
        ui.dismissButton.enabled = is_free and bool(lesion and lesion.review != DISMISSED)
        ui.addButton.enabled = is_free and bool(focus and focus.route)
        ui.undoButton.enabled, ui.redoButton.enabled = is_free and case.can_undo, is_free and case.can_redo
        set_silently(ui.kindBox, "currentIndex", _KINDS.index(lesion.kind) if lesion else 0)
        if ui.commentEdit.text != (comment := lesion.comment if lesion else ""):
            ui.commentEdit.text = comment

    def _list(self, is_free: bool) -> None:
        lumen = self._case.reading.lumen if self._case.reading else LumenResult(())
        remarks = further_notes(findings_of(self._case.arteries)) if self._case.reading else []
        focus = self._case.focus
        shown = _short_list(in_first_order(lumen.lesions), focus.lesion if focus else None)
        if self._listed == (listed := (shown, lumen.routes, remarks, is_free)):
            return
        if not self._listed or self._listed[1] is not lumen.routes:
            self._gaps = {gap.id: gap for gap in measured_gaps(lumen)}
        self._listed, self._remarks = listed, {f"remark {number}": one for number, one in enumerate(remarks)}
        lesions = [one for one, _more in shown]
        count = sum(one.kind != UNSEEN for one in lesions)
        rows = [_row(*one) for one in shown]
        lesions[count:count], rows[count:count] = self._gaps.values(), map(_gap_row, self._gaps.values())
        rows += [
            {"id": key, "grade": _("note"), "title": for_the_panel(one.message)}
            for key, one in self._remarks.items()
        ]
        self.table.show(rows, colors={one.id: np.divide(grade_color(one), 255).tolist() for one in lesions})
        if selected := self.ui.findingsTable.selectedItems():
            self.ui.findingsTable.scrollToItem(selected[0])
        for row in range(len(rows)):
            self.ui.findingsTable.removeCellWidget(row, _BUTTON_COLUMN)
        for row, lesion in enumerate(lesions):
            if lesion.cause == GAP and lesion.route and not lesion.review:
                button = qt.QPushButton(_("Bridge") if lesion.length_mm else _("Extend"))
                button.toolTip, button.enabled = _("Trace the artery here, and measure it again."), is_free
                self.on(button.clicked, partial(self._bridge, lesion))
                self.ui.findingsTable.setCellWidget(row, _BUTTON_COLUMN, button)

    def _note_aside(self, key: str) -> str:
        if key in self._gaps:
            return _("The mask is broken here. The lumen was measured in the scan. Bridge mends it.")
        return for_the_panel(self._remarks[key].message) if key in self._remarks else ""

    def _note(self, focus: Focus | None) -> str:
        if not (reading := self._case.reading):
            return ""
        if not focus:
            if reading.lumen.routes or reading.lumen.lesions:
                return _("Select a finding or an artery.")
            return _("No artery of the neck or head was named, so none was measured. Name or trace one.")
        artery = reading.lumen.artery(focus.vessel)
        if lesion := focus.lesion:
            can_be_drawn = (
                lesion.kind == UNSEEN
                and lesion.route
                and lesion.length_mm is not None
                and lesion.review != DISMISSED
            )
            hint = _("To measure it yourself, drag across its lumen in the first cross-section.")
            parts = f"{lesion.title}.", lesion_details(lesion), artery.remark, hint * bool(can_be_drawn)
            return " ".join(filter(None, (_("Dismissed.") * (lesion.review == DISMISSED), *parts)))
        figure = own_figure(reading.lumen, artery)
        verdict = figure.summary if figure else verdict_of(reading.lumen, artery)
        note = artery.note.removeprefix(f"{verdict.capitalize()}.").strip()
        return f"{artery.vessel}: {verdict}. {note}".strip()

    def _row_chosen(self) -> None:
        case, key = self._case, self.table.selected
        if gap := self._gaps.get(key or ""):
            case.select(gap.vessel, gap.id)
            if (focus := case.focus) and focus.route:
                case.move_cursor(focus.route.nearest(np.array(gap.ras)))
        elif key and key not in self._remarks and case.reading:
            case.select(case.reading.lumen.lesion(key).vessel, key)
        self._aside = key, case.selected
        self.later(self.refresh)

    def _edit(self, edit: Callable[[LumenResult, str], LumenResult], gesture: object = None) -> None:
        reading, lesion_id = self._case.editable()
        edited = reading.with_lumen(edit(reading.lumen, lesion_id))
        self._case.change(edited, lesion_id, gesture=gesture and (gesture, lesion_id))

    def _set_kind(self) -> None:
        kind, focus = _KINDS[self.ui.kindBox.currentIndex], self._case.focus
        self.later(self.refresh)  # The box goes back if the change is refused.
        if not focus or kind == (focus.lesion.kind if focus.lesion else STENOSIS):
            return
        earlier = focus.lesion and self._case.as_it_was(focus.lesion.id, kind)
        self._edit(
            lambda lumen, key: edits.restore(lumen, earlier) if earlier else edits.set_kind(lumen, key, kind)
        )

    def _comment(self) -> None:
        self._edit(partial(edits.comment, text=self.ui.commentEdit.text), "comment")

    def _add(self) -> None:
        case, focus = self._case, self._case.focus
        if case.reading and focus and focus.route:
            is_measured = focus.route.min_diameter_mm[case.cursor] > 0
            kind = STENOSIS if is_measured else UNSEEN
            lumen, lesion_id = edits.add_lesion(case.reading.lumen, focus.route.name, case.cursor, kind)
            case.change(case.reading.with_lumen(lumen), lesion_id)


def _short_list(lesions: Iterable[Lesion], selected: Lesion | None) -> list[tuple[Lesion, int]]:
    """Each row's finding, and how many more it stands for.

    Until they are reviewed, a main artery's unseen stretches share a row, and so do all the others. It shows
    the selected or the worst one.
    """
    groups: dict[object, list[Lesion]] = {}
    for one in lesions:
        is_shared = one.kind == UNSEEN and one.route and one.cause != GAP and not (one.review or one.comment)
        key = () if is_side_stretch(one) else (one.vessel,)
        groups.setdefault(key if is_shared else one.id, []).append(one)
    return [(selected if selected and selected in own else own[0], len(own) - 1) for own in groups.values()]


def _row(lesion: Lesion, more: int) -> dict[str, str]:
    grade = _("not seen") if lesion.kind == UNSEEN else lesion.grade
    group = _("Branches. ") if more and is_side_stretch(lesion) else _("Tandem. ") if lesion.tandem else ""
    count = f"{more + 1} " if more else ""
    return {"id": lesion.id, "grade": count + grade, "title": group + lesion.title, "review": lesion.review}


def _gap_row(gap: Lesion) -> dict[str, str]:
    title = _("{vessel}: a gap of {length:.0f} mm in the mask").format(
        vessel=gap.vessel, length=gap.length_mm
    )
    return {"id": gap.id, "grade": _("gap"), "title": title}
