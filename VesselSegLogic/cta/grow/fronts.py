"""Growth from one seed as a tree of fronts, in which a leak is a branch that can be cut off.

A front is a connected part of one layer of growth. In an artery it stays about as wide as the lumen. Where
it swells, the branch is cut at the opening that it came through, and the other branches grow on.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from ...core.hounsfield import half_maximum_hu
from .advance import FREE, TAKEN, Rule, advance
from .surroundings import line_ends

_WIDEST_ARTERY_MM = 42.0
_LEAK_FACTOR, _LEAK_FLOOR_MM = 2.0, 12.0  # A bulb, a fork or a small aneurysm stays within these.
_SUSPECT_FACTOR, _SUSPECT_FLOOR_MM = 1.3, 5.0  # Enough where it is also dimmer or came through a neck.
_NECK_FACTOR = 0.5
_USUAL_FACTOR = 1.1
_CALIBRE_LENGTH_MM = 15.0
_LOOK_BACK_MM = 25.0
_DRIFT_TOLERANCES = 2.0  # As far as the rule follows a gradual change along an even tube.
_FEWEST_FOR_A_MEAN = 8
_LEAST_DARK_SHARE = 1 / 3  # Of the lines across a front. A free artery has all of them dark, marrow none.


@dataclass(slots=True, eq=False)
class Front:
    """A connected part of a layer. `calibre_mm` follows the width slowly upwards along the branch."""

    parent: "Front | None"
    voxels: np.ndarray
    width_mm: float
    calibre_mm: float
    sum_hu: float
    is_early: bool
    children: list["Front"] = field(default_factory=list)
    is_cut: bool = False

    def lineage(self) -> Iterator["Front"]:
        """Itself and its ancestors, back to where the growth had first filled the lumen."""
        front: Front | None = self
        while front is not None and not front.is_early:
            yield front
            front = front.parent

    def subtree(self) -> Iterator["Front"]:
        """Itself and the descendants that have not been cut off."""
        stack = [self]
        while stack:
            front = stack.pop()
            if not front.is_cut:
                yield front
                stack += front.children


class Growth:
    """The region of one seed.

    Attributes:
        leaks: A voxel of each opening at which a leak was cut off.
        stops_at_bone: The voxels within tolerance that were left out because only bone's edge leads there.
    """

    def __init__(self, values: np.ndarray, marks: np.ndarray, rule: Rule, calibre_mm: float | None) -> None:
        """`calibre_mm` is the lumen's diameter at the seed, or None to let the region leak."""
        self.leaks: list[int] = []
        self.stops_at_bone = np.empty(0, np.int64)
        self._values, self._marks, self._rule = values, marks, rule
        self._stops_at_leaks = calibre_mm is not None
        spacing = np.linalg.norm(rule.kji_to_ras[:, :3], axis=0)
        self._step_mm = float(spacing[np.flatnonzero(rule.reach)].min())
        self._root = Front(None, np.empty(0, np.int64), 0.0, calibre_mm or 0.0, 0.0, is_early=True)
        self._sum_hu, self._count, self._settled_hu = 0.0, 0, 0.0

    def run(self, seed: int) -> np.ndarray:
        """Grow, and return the region's voxels. The marks are left as they were found."""
        layer, parents, fronts = np.array([seed]), np.zeros(1, np.int64), [self._root]
        self._marks[seed] = TAKEN
        distance_mm, taken, left_at_bone = 0.0, [layer], []
        while len(layer):
            self._sum_hu += float(self._values[layer].sum(dtype=float))
            self._count += len(layer)
            mean_hu = self._sum_hu / self._count
            is_early = distance_mm <= self._root.calibre_mm / 2
            if is_early:
                self._settled_hu = mean_hu
            widths = np.array([front.width_mm for front in fronts])
            edge_hu = half_maximum_hu(self._settled_hu) if self._stops_at_leaks else -np.inf
            ordered, rows, layer, parents, left = advance(
                self._values, self._marks, self._rule, mean_hu, edge_hu, layer, parents, widths
            )
            taken.append(layer)
            left_at_bone.append(left)
            fronts = self._new_fronts(fronts, ordered, rows, is_early)
            if self._cut_back(fronts, rows[:, 4], mean_hu):
                goes_on = ~np.array([front.is_cut for front in fronts])[parents]
                layer, parents = layer[goes_on], parents[goes_on]
            distance_mm += self._step_mm
        if self._stops_at_leaks and min(self._rule.reach):
            self._cut_off_bone()
        left = np.concatenate(left_at_bone)
        self.stops_at_bone = left[self._marks[left] != TAKEN]
        self._marks[np.concatenate(taken)] = FREE
        return np.concatenate([front.voxels for front in self._root.subtree()])

    def _new_fronts(
        self, old: list[Front], ordered: np.ndarray, rows: np.ndarray, early: bool
    ) -> list[Front]:
        fronts, start = [], 0
        rate = self._step_mm / _CALIBRE_LENGTH_MM
        for end, parent_number, width_mm, sum_hu, _ in rows.tolist():
            parent = old[int(parent_number)]
            calibre_mm = parent.calibre_mm + min(rate, 1) * max(width_mm - parent.calibre_mm, 0)
            fronts.append(Front(parent, ordered[start : int(end)], width_mm, calibre_mm, sum_hu, early))
            parent.children.append(fronts[-1])
            start = int(end)
        return fronts

    def _cut_back(self, fronts: list[Front], met_exclusion: np.ndarray, mean_hu: float) -> bool:
        """Cut off each branch that leaks or is excluded, and say whether there was one."""
        count = self._count
        for front, is_excluded in zip(fronts, met_exclusion.tolist(), strict=True):
            if front.is_cut or front.is_early:
                continue
            if is_excluded:
                self._cut(_neck(list(front.lineage())) or front)
            elif self._stops_at_leaks and (opening := self._opening_of_leak(front, mean_hu)):
                self.leaks.append(int(opening.voxels[len(opening.voxels) // 2]))
                self._cut(opening)
        return self._count < count

    def _cut_off_bone(self) -> None:
        """Cut off the branches that lie, on balance, in bone. One that leaves its canal again is kept."""
        fronts = list(self._root.subtree())[1:]
        widths_mm = np.array([front.width_mm for front in fronts])
        ends = line_ends(self._rule, [front.voxels for front in fronts], widths_mm)
        values = self._values[ends]
        is_dark = (values < half_maximum_hu(self._settled_hu)).all(axis=0)
        # A line that ends in the lumen, as along an artery or inside the aorta, says nothing.
        is_outside = (np.abs(values - self._settled_hu) > self._rule.tolerance_hu).all(axis=0)
        evidence = (is_dark - _LEAST_DARK_SHARE * is_outside).mean(axis=1)
        balance = dict(zip(fronts, evidence.tolist(), strict=True))
        for front in reversed(fronts):
            beyond = sum(max(balance.get(child, 0), 0) for child in front.children)
            balance[front] = balance[front] * len(front.voxels) + beyond
        for front in fronts:
            if balance[front] < 0 and not (front.is_cut or front.is_early):
                if balance[front] < -_FEWEST_FOR_A_MEAN:
                    self.leaks.append(int(front.voxels[0]))
                self._cut(front)

    def _opening_of_leak(self, front: Front, mean_hu: float) -> Front | None:
        tolerance_hu = self._rule.tolerance_hu
        front_hu = front.sum_hu / len(front.voxels)
        is_large = len(front.voxels) >= _FEWEST_FOR_A_MEAN
        has_drifted = is_large and abs(front_hu - self._settled_hu) > _DRIFT_TOLERANCES * tolerance_hu
        suspect_mm = min(max(_SUSPECT_FACTOR * front.calibre_mm, _SUSPECT_FLOOR_MM), _WIDEST_ARTERY_MM)
        if front.width_mm <= suspect_mm:
            return front if has_drifted else None
        recent = list(islice(front.lineage(), round(_LOOK_BACK_MM / self._step_mm) + 1))
        if neck := _neck(recent):
            return neck
        leak_mm = min(max(_LEAK_FACTOR * front.calibre_mm, _LEAK_FLOOR_MM), _WIDEST_ARTERY_MM)
        # Partial volume dims thin arteries, never wide ones: wider and dimmer is a vein or marrow.
        if not (has_drifted or front.width_mm > leak_mm or front_hu < mean_hu - tolerance_hu / 2):
            return None
        opening = front
        for earlier in recent:
            if earlier.width_mm <= _USUAL_FACTOR * earlier.calibre_mm:
                break
            opening = earlier
        return opening

    def _cut(self, branch: Front) -> None:
        for front in list(branch.subtree()):
            front.is_cut = True
            self._sum_hu -= front.sum_hu
            self._count -= len(front.voxels)


def _neck(lineage: list[Front]) -> Front | None:
    """The narrowest of the fronts, if it is much narrower than the branch had been."""
    narrowest = min(lineage, key=lambda front: front.width_mm / max(front.calibre_mm, 1e-9))
    return narrowest if narrowest.width_mm < _NECK_FACTOR * narrowest.calibre_mm else None
