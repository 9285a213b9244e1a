"""Which vessels cross a slice of the neck, where, and with what flow.

Positions are millimetres right and anterior of the spinal cord. Calibres, flows and pulsatilities are spread
around published values for adults.
"""

import math
from dataclasses import dataclass, field, replace

from numpy.random import Generator

from .chance import around, log_uniform
from .vessel import Vessel, flow_ml_min

GROUPS = {
    "healthy": 0.36,
    "moyamoya": 0.2,
    "medial_carotid": 0.09,
    "hypoplastic": 0.1,
    "absent_artery": 0.08,
    "common_carotid": 0.1,
    "steal": 0.07,
}
"""The kinds of neck, each with its share of random necks."""

WALL_MM = 0.7
"""The least distance between two lumens."""

Point = tuple[float, float]


@dataclass
class Layout:
    """Vessels being placed so that none overlaps another."""

    rng: Generator
    vessels: list[Vessel] = field(default_factory=list)

    def fits(self, vessel: Vessel) -> bool:
        """Whether a wall's thickness parts it from every vessel so far."""
        return all(_gap_mm(vessel, other) >= WALL_MM for other in reversed(self.vessels))

    def add_if_free(self, vessel: Vessel) -> None:
        """Add a vessel unless its place is taken."""
        if self.fits(vessel):
            self.vessels.append(vessel)

    def add_beyond(self, vessel: Vessel, direction: Point, gap_mm: float = 0.0) -> Vessel:
        """Slide a vessel along `direction` until it is free, then by `gap_mm` more, and add it."""
        while not self.fits(vessel):
            vessel = replace(vessel, centre_mm=moved(vessel.centre_mm, direction, 0.4))
        if gap_mm:
            return self.add_beyond(
                replace(vessel, centre_mm=moved(vessel.centre_mm, direction, gap_mm)), direction
            )
        self.vessels.append(vessel)
        return vessel

    def artery(
        self, centre: Point, diameter: float, flow: float, pulsatility: float, tilt_degrees: float = 11
    ) -> Vessel:
        """An artery with a random lean, of about `tilt_degrees`, and a random profile."""
        rng = self.rng
        return Vessel(
            centre,
            diameter,
            flow,
            flow * pulsatility * log_uniform(rng, 0.7, 1.4),
            tilt=math.radians(min(rng.rayleigh(tilt_degrees), 60)),
            heading=rng.uniform(0, 2 * math.pi),
            flattening=rng.uniform(1, 1.15),
            bluntness=log_uniform(rng, 2, 5),
            skew=(around(rng, 0, 0.2), around(rng, 0, 0.2)),
        )

    def vein(self, centre: Point, diameter: float, velocity_cm_s: float) -> Vessel:
        """A flattened, irregular vessel that flows towards the feet."""
        flow = -flow_ml_min(diameter, velocity_cm_s)
        return replace(
            self.artery(centre, diameter, flow, 0.6, 16),
            kind="vein",
            flattening=log_uniform(self.rng, 1, 2.3),
            lobes=self.rng.uniform(0, 0.16),
        )


def moved(point: Point, direction: Point, distance: float) -> Point:
    """The point `distance` further along a unit vector."""
    return point[0] + direction[0] * distance, point[1] + direction[1] * distance


def bearing(side: int, degrees: float) -> Point:
    """The unit vector that is `degrees` from anterior towards lateral; `side` is +1 on the right."""
    return side * math.sin(math.radians(degrees)), math.cos(math.radians(degrees))


def _gap_mm(one: Vessel, other: Vessel) -> float:
    x, y = one.centre_mm[0] - other.centre_mm[0], one.centre_mm[1] - other.centre_mm[1]
    direction = math.atan2(y, x)
    return math.hypot(x, y) - one.radius_towards(direction) - other.radius_towards(direction)


def place_arteries(layout: Layout, group: str, level: float, size: float) -> dict[int, list[Vessel]]:
    """Add the named arteries, and return each side's carotids with the internal or common one first.

    `level` runs from 0 at the carotid bifurcation to 1 at the atlas, and `size` scales the neck. An absent
    artery is returned too, since its neighbours lie where they would have lain.
    """
    rng = layout.rng
    one_side = int(rng.choice([1, -1]))
    affected = {one_side}
    if rng.random() < {"moyamoya": 0.75, "common_carotid": 0.6, "medial_carotid": 0.3}.get(group, 0):
        affected.add(-one_side)
    foramen = (around(rng, 15, 1.4) * size, around(rng, 13, 1.4) * size)
    sheath = (around(rng, 27, 3) * size, foramen[1] + around(rng, 14 - 3 * level, 2.8))
    twist = around(rng, 0, 1.8)
    carotids = {}
    for side in (1, -1):
        variant = group if side in affected else "healthy"
        _place_vertebral(layout, side, "moyamoya" if group == "moyamoya" else variant, level, foramen)
        centre = (side * around(rng, sheath[0], 2), around(rng, sheath[1] + side * twist, 1.5))
        carotids[side] = _place_carotids(layout, side, variant, level, centre)
    if group == "absent_artery":
        absent = _named(one_side, str(rng.choice(["VA", "ICA", "ECA"], p=[0.5, 0.4, 0.1])))
        layout.vessels = [vessel for vessel in layout.vessels if vessel.name != absent]
    return carotids


def _named(side: int, kind: str) -> str:
    return ("R" if side > 0 else "L") + kind


def _place_vertebral(layout: Layout, side: int, variant: str, level: float, foramen: Point) -> None:
    rng = layout.rng
    diameter, velocity, pulsatility = around(rng, 3.5 - 0.15 * side, 0.45), around(rng, 17, 3.5), 1.2
    if variant == "hypoplastic":
        diameter, velocity, pulsatility = rng.uniform(1.6, 2.4), rng.uniform(7, 16), 1.8
    elif variant == "moyamoya":
        diameter, velocity, pulsatility = around(rng, 4.1, 0.5), around(rng, 25, 5), 0.9
    # Above the axis the artery swings outwards and runs obliquely.
    loop = rng.random() if level > 0.7 else 0.0
    centre = (side * around(rng, foramen[0] + 11 * loop, 0.8), around(rng, foramen[1] - 3 * loop, 0.9))
    vessel = layout.artery(centre, diameter, flow_ml_min(diameter, velocity), pulsatility, 7 + 14 * loop)
    if variant == "steal":
        flow = vessel.flow_ml_min
        share = rng.uniform(-1, -0.4) if rng.random() < 0.6 else rng.uniform(-0.4, 0.4)
        vessel = replace(vessel, flow_ml_min=share * flow, swing_ml_min=-rng.uniform(1.5, 2.5) * flow)
    layout.add_beyond(replace(vessel, name=_named(side, "VA")), bearing(side, 90))


def _place_carotids(layout: Layout, side: int, variant: str, level: float, centre: Point) -> list[Vessel]:
    rng = layout.rng
    if variant == "common_carotid":
        common = layout.artery(centre, around(rng, 6.7, 0.7), around(rng, 400, 75), 1.7, 7)
        return [layout.add_beyond(replace(common, name=_named(side, "CCA")), bearing(side, 30))]
    towards_external = around(rng, -22 + 62 * level, 25)
    if variant == "medial_carotid":
        centre = (centre[0] * rng.uniform(0.5, 0.9), centre[1] + rng.uniform(0, 3))
        towards_external = rng.uniform(55, 105)
    internal = replace(_internal_carotid(layout, variant, level, centre), name=_named(side, "ICA"))
    internal = layout.add_beyond(internal, bearing(side, 20))
    diameter, velocity, pulsatility = around(rng, 4.1 - 0.8 * level, 0.5), around(rng, 17, 4), 2.2
    if variant == "moyamoya":
        diameter, velocity, pulsatility = diameter + 0.6, velocity + 5, 1.6
    external = layout.artery(internal.centre_mm, diameter, flow_ml_min(diameter, velocity), pulsatility, 13)
    gap = rng.uniform(5 * level**2, 3 + 11 * level)
    external = replace(external, name=_named(side, "ECA"))
    return [internal, layout.add_beyond(external, bearing(side, towards_external), gap)]


def _internal_carotid(layout: Layout, variant: str, level: float, centre: Point) -> Vessel:
    rng = layout.rng
    if variant == "moyamoya":
        diameter = rng.uniform(2.2, 3.9)
        return layout.artery(centre, diameter, flow_ml_min(diameter, rng.uniform(8, 20)), 1.3)
    if level < 0.3 and rng.random() < 0.4:
        bulb = layout.artery(centre, rng.uniform(5.5, 8), around(rng, 255, 50), 1.0)
        return replace(bulb, skew=(around(rng, 0, 0.55), around(rng, 0, 0.55)))
    diameter = around(rng, 4.8, 0.55)
    return layout.artery(centre, diameter, around(rng, 255, 45) * diameter / 4.8, 1.0)
