"""Training the network that names the arteries around the circle of Willis, and finds their clots."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ...core.arteries import ARTERIES, BA, LICA, RICA, RMCA
from .centrelines import Centreline, centrelines
from .disease import Sites
from .fields import log_uniform
from .patches import Patient
from .task import CtaTask
from .tortuosity import Waves
from .trees import head_trees
from .tubes import joined
from .variants import Centrelines, other_template

_FLOOR_Z_MM = 98
_LONGEST_CLOT_MM = 30
_LESION_WEIGHTS = {"carotid": 1.6, "vertebral": 0.8, "basilar": 2.5, "middle cerebral": 3}
_LESION_WEIGHTS |= {"anterior cerebral": 1.2, "posterior cerebral": 1.2}
_VIEWED = [artery.label for artery in ARTERIES if artery in (RICA, LICA, BA) or artery.label >= RMCA.label]
_CLOT_VIEWS = 0.3

_MIDLINE_X_MM, _FREE_Z_MM = 82.5, (124, 137)
_SIDES = {"right": 1, "left": -1}
# Thin arteries that pass for communicating ones: the parent, its point, and from there x, y, z and radius.
_LOOK_ALIKES: dict[str, tuple[str, int, list[tuple[float, ...]]]] = {
    "anterior choroidal": ("carotid", -2, [(1.5, -5, 0.5, 0.5), (6, -12, 0, 0.5), (12, -20, 1, 0.5)]),
    "recurrent": ("anterior cerebral", 2, [(5, 1, 2, 0.5), (12, -2, 3, 0.5), (19, -3, 7, 0.5)]),
    "frontopolar": ("anterior cerebral", 3, [(1, 7, -1, 0.6), (1, 17, 0, 0.55), (2, 28, 4, 0.5)]),
}


def _other_circle(rng: np.random.Generator, template: Centrelines) -> Centrelines:
    """With more small branches, other calibres, and all that lies above the skull base bent as one."""
    lines = dict(template)
    for side, outwards in _SIDES.items():
        for name, (parent, at, rows) in _LOOK_ALIKES.items():
            origin = lines[f"{side} {parent}"].points[at] * (1, 1, 1, 0, 0)
            points = np.pad(np.array([(0, 0, 0, rows[0][3]), *rows]), ((0, 0), (0, 1))) * (
                outwards,
                1,
                1,
                1,
                1,
            )
            points[1:, 4] = 1.3
            lines[f"{side} {name}"] = Centreline(
                "artery", origin + points, parent=f"{side} {parent}", chance=0.5
            )
    for name in [name for name in lines if "communicating" in name]:
        lines[name] = replace(
            lines[name], points=lines[name].points * (1, 1, 1, log_uniform(rng, 0.65, 1.3), 1)
        )
    bend, shift = Waves(rng, rng.uniform(0.5, 3.5), rng.uniform(30, 60)), rng.normal(size=3) * 1.5
    for name, line in lines.items():
        points = line.points.copy()
        moved = (bend(points[:, :3]) + shift) * np.interp(points[:, 2:3], _FREE_Z_MM, (0, 1))
        moved[:, 0] *= np.interp(np.abs(points[:, 0] - _MIDLINE_X_MM), (0, 15), (0.5, 1))
        points[:, :3] += moved * (line.kind == "artery")
        lines[name] = replace(line, points=points)
    return lines


class _IntracranialPatient(Patient):
    @cached_property
    def _sites(self) -> tuple[list[np.ndarray], np.ndarray]:
        arteries, floor_mm = self.trees["artery"], self.anatomy.height(_FLOOR_Z_MM)
        above = arteries.part(arteries.points[:, 2] > floor_mm)
        named = [above.points[above.values == label] for label in _VIEWED if label in above.values]
        clots = [self.trees["clot"].points] if "clot" in self.trees else []
        weights = np.r_[np.full(len(named), (1 - _CLOT_VIEWS) / len(named)), [_CLOT_VIEWS] * len(clots)]
        return named + clots, weights / weights.sum()


class IntracranialTask(CtaTask):
    """Patches around the circle of Willis only, of patients who have all their disease there."""

    outputs = ("artery", "vein", "clot")
    postprocessing = ()
    name_weight = 2.0
    pool = ("female", "male", "holder") * 4
    steps_per_patient = 2
    shapes = ((48, 64, 64), (48, 64, 96), (64, 64, 64), (48, 80, 80))

    def _new_patient(self, rng: np.random.Generator, kind: str) -> Patient:
        anatomy = self._real.get(kind) or self._procedural
        sites = Sites(_LESION_WEIGHTS, anatomy.height(_FLOOR_Z_MM), _LONGEST_CLOT_MM)
        template = _other_circle(rng, other_template(rng, centrelines()))
        trees = head_trees(rng, anatomy, template=template, sites=sites)
        return _IntracranialPatient(anatomy, {kind: joined(tubes) for kind, tubes in trees.items()})
