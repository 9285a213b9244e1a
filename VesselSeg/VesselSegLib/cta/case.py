"""The result that is being read: its reading, what is selected in it, and the steps to undo."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from slicer.i18n import tr as _

from VesselSegLogic.core.errors import InputError
from VesselSegLogic.cta.lumen.edits import lesion_for
from VesselSegLogic.cta.lumen.lesions import shown_section
from VesselSegLogic.cta.lumen.result import DISMISSED, UNSEEN, Lesion, Profile, Stenosis
from VesselSegLogic.cta.reading.reading import Reading
from VesselSegLogic.scene.corrections import is_as_measured, replace_arteries, segments_version
from VesselSegLogic.scene.cropping import Packed
from VesselSegLogic.scene.lumen import reading_in, update_reading
from VesselSegLogic.scene.records import linked
from VesselSegLogic.scene.volumes import Node

_MOST_STEPS = 100


@dataclass(frozen=True, eq=False)
class Focus:
    """A selected finding, or an artery's figure.

    Attributes:
        route: None for an artery without a centreline.
        section: The narrowest one, or else the finding's or the artery's middle.
    """

    vessel: str
    lesion: Lesion | None
    route: Profile | None
    stenosis: Stenosis | None
    section: int


@dataclass(eq=False)
class Mask:
    """One state of the arteries. The worker lists their voxels a moment after they are shown."""

    voxels: Packed | None = None


@dataclass(frozen=True, eq=False)
class _Step:
    """A state to return to."""

    reading: Reading
    mask: Mask


class Case:
    """Shared by the parts of the CTA tab. Every change of the reading goes into the scene at once.

    Attributes:
        reading: None without a result, and while the segments are not as they were measured.
        mask: The arteries that the reading is of.
        selected: The artery and the finding's id. Another object after each choice.
        cursor: A section of the focus's route.
        on_change: Called after anything here has changed.
        on_select: Called after the user has gone to a finding or an artery.
        on_cursor: Called after the cursor has been set, with whether the slice views should follow it.
    """

    def __init__(self) -> None:
        self.arteries: Node | None = None
        self.reading: Reading | None = None
        self.mask = Mask()
        self.cursor = 0
        self.on_change: Callable[[], None] = lambda: None
        self.on_select: Callable[[], None] = lambda: None
        self.on_cursor: Callable[[bool], None] = lambda follow: None
        self.selected: tuple[str, str] | None = None
        self._past: deque[_Step] = deque(maxlen=_MOST_STEPS)
        self._future: deque[_Step] = deque()
        self._measured: _Step | None = None
        self._gesture: object = None
        self._table: Node | None = None
        self._version: object = None

    def follow(self, arteries: Node | None) -> bool:
        """Turn to a segmentation node as it is now. Returns whether it is to be shown anew.

        Edits in the Segment Editor become one step to undo, once they have been measured.
        """
        table = arteries and linked(arteries, "lumen")
        version, is_same = (
            arteries and segments_version(arteries),
            (arteries, table) == (self.arteries, self._table),
        )
        if is_same and version == self._version:
            return False
        self._version, is_measured = version, bool(arteries) and is_as_measured(arteries)
        if is_same and is_measured and self.reading:
            return False
        last = _Step(self.reading, self.mask) if self.reading else self._measured
        if arteries is not self.arteries or not (last and last.mask.voxels):
            last = self.selected = None
            self._past.clear()
            self._future.clear()
        elif is_measured and not is_same:
            self._past.append(last)
            self._future.clear()
        self.mask = last.mask if last and is_same else Mask()
        self.arteries, self._table, self._measured, self._gesture = arteries, table, last, None
        self.reading = reading_in(table) if is_measured else None
        self.cursor = focus.section if (focus := self.focus) else 0
        self.on_change()
        return True

    @property
    def focus(self) -> Focus | None:
        """What is selected. A finding that an undo or a correction has removed gives way to its artery."""
        if not (self.reading and self.selected):
            return None
        lumen, (vessel, lesion_id) = self.reading.lumen, self.selected
        if lesion := next((one for one in lumen.lesions if one.id == lesion_id), None):
            route = lumen.route(lesion.route) if lesion.route else None
            at = shown_section(route, lesion) if route and lesion.ras else 0
            return Focus(lesion.vessel, lesion, route, lesion.stenosis, at)
        if not (artery := next((one for one in lumen.arteries if one.vessel == vessel), None)):
            return None
        own = artery.profile.sections_of(vessel) if artery.profile else ()
        at = artery.stenosis.narrowest if artery.stenosis else int(own[len(own) // 2]) if len(own) else 0
        return Focus(vessel, None, artery.profile, artery.stenosis, at)

    def select(self, vessel: str | None, lesion_id: str = "", *, go: bool = True) -> None:
        """Select a finding; without one, an artery's worst lesion or else its figure; or nothing.

        Args:
            go: Whether Slicer's own views go there too.
        """
        lesions = self.reading.lumen.lesions if self.reading else ()
        own = (
            one.id
            for one in lesions
            if one.vessel == vessel and one.kind != UNSEEN and one.review != DISMISSED
        )
        self.selected = (vessel, lesion_id or next(own, "")) if vessel else None
        self._gesture = None
        self.cursor = focus.section if (focus := self.focus) else 0
        if go:
            self.on_select()
            self.move_cursor(self.cursor)
        self.on_change()

    def move_cursor(self, section: int, *, follow: bool = True) -> None:
        """Put the cursor on a section of the focus's route, or on its nearer end."""
        route = focus.route if (focus := self.focus) else None
        self.cursor = min(max(section, 0), len(route.states) - 1) if route else 0
        self.on_cursor(follow)

    def editable(self) -> tuple[Reading, str]:
        """The reading and the id of the selected finding. A normal artery's figure becomes a finding."""
        focus = self.focus
        assert self.reading and focus
        if focus.lesion:
            return self.reading, focus.lesion.id
        lumen, lesion_id = lesion_for(self.reading.lumen, focus.vessel)
        return self.reading.with_lumen(lumen), lesion_id

    def as_it_was(self, lesion_id: str, kind: str) -> Lesion | None:
        """A finding as it last stood while it was of a kind, if the arteries were the same."""
        steps = (step for step in reversed(self._past) if step.mask is self.mask)
        lesions = (one for step in steps for one in step.reading.lumen.lesions)
        return next((one for one in lesions if (one.id, one.kind) == (lesion_id, kind)), None)

    def change(
        self,
        reading: Reading,
        lesion_id: str = "",
        *,
        gesture: object = None,
        masks: tuple[Packed, Packed] | None = None,
    ) -> None:
        """Make an edit.

        Args:
            lesion_id: The finding to keep selected.
            gesture: Edits in a row with the same one, as of a drag or of typing, are undone together.
            masks: The arteries before and after, if they change too.
        """
        assert self.reading
        if gesture is None or gesture != self._gesture:
            self._past.append(_Step(self.reading, self.mask))
        self._gesture = gesture
        self._future.clear()
        if masks:
            self.mask.voxels = masks[0]
        self._store(reading, Mask(masks[1]) if masks else self.mask, lesion_id)

    @property
    def can_undo(self) -> bool:
        """Whether there is an edit to take back."""
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        """Whether an edit was taken back last."""
        return bool(self._future)

    def undo(self) -> None:
        """Take the last edit back."""
        self._step(self._past, self._future)

    def redo(self) -> None:
        """Make the edit again that was taken back last."""
        self._step(self._future, self._past)

    def _step(self, source: deque[_Step], target: deque[_Step]) -> None:
        if not (source and self.reading):
            return
        if source[-1].mask is not self.mask and not self.mask.voxels:
            raise InputError(_("The arteries are still being projected. Try again in a moment."))
        step, self._gesture = source.pop(), None
        target.append(_Step(self.reading, self.mask))
        self._store(step.reading, step.mask)

    def _store(self, reading: Reading, mask: Mask, lesion_id: str = "") -> None:
        before = self.focus
        route = before.route if before else None
        at = route.points_ras[min(self.cursor, len(route.states) - 1)] if route else None
        if mask is not self.mask and mask.voxels:
            replace_arteries(self.arteries, mask.voxels)
            self._version = segments_version(self.arteries)
        update_reading(self._table, reading, self.reading)
        self.reading, self.mask = reading, mask
        if lesion_id:
            self.selected = reading.lumen.lesion(lesion_id).vessel, lesion_id
        if not (focus := self.focus):
            self.move_cursor(0)
        elif focus.route is not route:
            self.move_cursor(
                focus.route.nearest(at) if focus.route and at is not None else focus.section, follow=False
            )
        self.on_change()
