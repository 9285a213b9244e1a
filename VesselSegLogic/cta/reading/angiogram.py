"""The voxels of the arteries, veins and calcium, and their maximum intensity projections.

Vessels fill a hundredth of a scan, so a list of their voxels is projected at interactive speed with no GPU.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy  # Its ndimage loads on first use, which keeps that out of opening the module in Slicer.

from ...core.arteries import ARTERIES, ARTERY_BY_NAME, BCT, CALCIUM, LVA, RVA, UNNAMED, VEIN, mirrored
from ...core.segmentation import Segmentation
from ...core.volume import Volume
from ...io.export.projection import Canvas, angiogram_window, shear_along, turned_view

RIGHT, BOTH, LEFT = 1, 0, -1
WHOLE, WILLIS = "All arteries", "Circle of Willis"
BIFURCATIONS = {RIGHT: "Right bifurcation", LEFT: "Left bifurcation"}

_ARTERY = 0
_MARGIN_MM = 6.0
_WILLIS_MM, _BIFURCATION_MM = np.array([110.0, 100.0, 32.0]), np.array([60.0, 80.0, 30.0])
_FORK_MM = 20.0
_PICKED_WITHIN_MM = 1.5
_SAMPLED_VOXELS, _LANDMARK_VOXELS = 20_000, 100_000


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """A box in the patient, and the side from which it is first seen.

    Attributes:
        axes: The picture's right and down, ``(2, 3)``.
        size_mm: The box's width, height and thickness. With an infinite thickness, nothing is cut off.
        side: RIGHT or LEFT to show only that side, less its vertebral artery.
    """

    centre_ras: np.ndarray
    axes: np.ndarray
    size_mm: np.ndarray
    side: int = BOTH

    def canvas(self, shape: tuple[int, int], zoom: float = 1.0) -> Canvas:
        """The canvas of so many rows and columns that the box fills."""
        pixel_mm = float(np.max(self.size_mm[:2] / shape[::-1])) / zoom
        origin = self.centre_ras - (np.array(shape[::-1]) - 1) / 2 * pixel_mm @ self.axes
        return Canvas(origin, self.axes[0], self.axes[1], pixel_mm, shape)


@dataclass(frozen=True, eq=False)
class Angiogram:
    """A list of voxels.

    Attributes:
        kji: Their indices on the scan's grid, ``(3, n)``.
        kinds: 0 for artery, or VEIN or CALCIUM.
        sides: RIGHT, LEFT, or BOTH for an artery in the midline. Doubled for a vertebral artery.
        lumen_hu: The arteries' median.
        window_hu: The values to show as black and as white.
        viewpoints: WHOLE, and each slab whose arteries are named.
    """

    ijk_to_ras: np.ndarray
    kji: np.ndarray
    hu: np.ndarray
    kinds: np.ndarray
    sides: np.ndarray
    lumen_hu: float
    window_hu: tuple[float, float]
    viewpoints: dict[str, Viewpoint]

    def part(
        self, viewpoint: Viewpoint, *, side: int = BOTH, veins: bool = False, calcium: bool = False
    ) -> "Angiogram":
        """The arteries in a viewpoint's box and on one side, with or without the other tissues.

        With the veins, WHOLE widens to hold them.
        """
        keep = (self.kinds == _ARTERY) | (veins & (self.kinds == VEIN)) | (calcium & (self.kinds == CALCIUM))
        keep &= self.sides == viewpoint.side if viewpoint.side else self.sides * side >= 0
        kept = np.flatnonzero(keep)
        if np.isfinite(viewpoint.size_mm[2]):
            axes = np.array([*viewpoint.axes, np.cross(*viewpoint.axes)])
            offsets = _along(self.ijk_to_ras, axes, viewpoint.centre_ras, self.kji.take(kept, axis=1))
            kept = kept[(np.abs(offsets) <= viewpoint.size_mm[:, None] / 2).all(axis=0)]
        kji = self.kji.take(kept, axis=1)
        part = replace(self, kji=kji, hu=self.hu[kept], kinds=self.kinds[kept], sides=self.sides[kept])
        if not (veins and len(kept)):
            return part
        ras = _along(self.ijk_to_ras, np.eye(3), np.zeros(3), self._sampled_kji()).T
        return replace(part, viewpoints=self.viewpoints | {WHOLE: _whole(ras)})

    def project(self, canvas: Canvas) -> np.ndarray:
        """The highest HU along the ray through each pixel, or 0."""
        if not len(self.hu):
            return np.zeros(canvas.shape, np.int16)
        _, shear, per_pixel, origin = shear_along(self.ijk_to_ras, canvas)
        crossings = np.floor(shear.astype(np.float32) @ self.kji + np.float32(0.501)).astype(np.int32)
        first = crossings.min(axis=1)
        crossings -= first[:, None]
        plane = np.zeros(crossings.max(axis=1) + 1, np.int16)
        np.maximum.at(plane.reshape(-1), crossings[0] * plane.shape[1] + crossings[1], self.hu)
        return scipy.ndimage.affine_transform(
            plane, per_pixel, origin - first, canvas.shape, order=1, mode="grid-constant"
        )

    def point_at(self, canvas: Canvas, x: float, y: float) -> np.ndarray | None:
        """The RAS point that a position in a projection shows, or None where it shows nothing."""
        axes = np.array([canvas.right, canvas.down])
        offsets = _along(
            self.ijk_to_ras, axes, canvas.origin_ras + canvas.pixel_mm * np.array([x, y]) @ axes, self.kji
        )
        distances_mm = np.hypot(*offsets)
        if not len(near := np.flatnonzero(distances_mm <= max(_PICKED_WITHIN_MM, 2 * canvas.pixel_mm))):
            return None
        best = near[np.argmax(self.hu[near] / (1 + distances_mm[near] / _PICKED_WITHIN_MM / 4))]
        return (self.ijk_to_ras @ [*self.kji[::-1, best], 1])[:3]

    def width_mm(self, direction: np.ndarray) -> float:
        """How wide a picture of the voxels must be along a direction, with a margin."""
        places = _along(self.ijk_to_ras, direction[None], np.zeros(3), self.kji)
        return float(np.ptp(places) if places.size else 0) + 2 * _MARGIN_MM

    def shows(self, ras: np.ndarray) -> bool:
        """Whether a point lies among the voxels, and so is not cut off with a slab or a side."""
        kji = np.linalg.solve(self.ijk_to_ras, [*ras, 1])[2::-1]
        reach = _MARGIN_MM / np.linalg.norm(self.ijk_to_ras[:3, 2::-1], axis=0)
        return bool((np.abs(self._sampled_kji() - kji[:, None]) <= reach[:, None]).all(axis=0).any())

    def _sampled_kji(self) -> np.ndarray:
        return self.kji[:, :: len(self.hu) // _SAMPLED_VOXELS + 1]


def angiogram_of(scan: Volume, arteries: Segmentation, tissues: Volume | None = None) -> Angiogram:
    """The voxels to project, from label maps on the scan's grid."""
    labels = arteries.array.reshape(-1)
    inner = _flat_indices(arteries.array, lambda plane: plane != 0)
    kji, values = _kji_of(inner, scan.array.shape), labels[inner]
    some = slice(None, None, len(inner) // _LANDMARK_VOXELS + 1)
    ras = scan.ras_of(kji.T[some])
    points = {name: own for value, name in arteries.names.items() if len(own := ras[values[some] == value])}
    lumen = scan.array.reshape(-1)[inner[some]]
    lumen_hu = float(np.median(lumen)) if len(lumen) else 0.0
    flat, kinds = inner, np.full(len(inner), _ARTERY, np.uint8)
    if tissues is not None:
        rim, rim_values = _rim(inner, kji, arteries, tissues)
        is_soft = scan.array.reshape(-1)[rim] < lumen_hu  # Anything brighter is the blur of bone.
        rim, rim_values = rim[is_soft], rim_values[is_soft]
        others = _flat_indices(tissues.array, lambda plane: (plane == VEIN) | (plane == CALCIUM))
        others = others[labels[others] == 0]
        flat, values = np.concatenate([inner, rim, others]), np.append(values, rim_values)
        kinds = np.append(np.full(len(values), _ARTERY, np.uint8), tissues.array.reshape(-1)[others])
        kji = np.hstack([kji, _kji_of(flat[len(inner) :], scan.array.shape)])
    hu = scan.array.reshape(-1)[flat].astype(np.int16)
    shown = ras if len(ras) else scan.corners_ras()
    middle, rightwards = _midline(points, shown)
    is_right = _along(scan.ijk_to_ras, rightwards[None], middle, kji)[0] > 0
    sides = np.where(is_right, np.int8(RIGHT), np.int8(LEFT))
    for value, name in arteries.names.items():
        if (artery := ARTERY_BY_NAME.get(name, UNNAMED)) is not UNNAMED:
            side = {"Right": RIGHT, "Left": LEFT}.get(artery.side or "", RIGHT if artery is BCT else BOTH)
            sides[: len(values)][values == value] = side * (2 if artery in (RVA, LVA) else 1)
    viewpoints = (
        {WHOLE: _whole(shown)} | _willis(points) | _bifurcation(points, RIGHT) | _bifurcation(points, LEFT)
    )
    return Angiogram(scan.ijk_to_ras, kji, hu, kinds, sides, lumen_hu, angiogram_window(lumen), viewpoints)


def _flat_indices(array: np.ndarray, is_wanted: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Slice by slice, nothing of the scan's size is allocated."""
    return np.concatenate(
        [np.flatnonzero(is_wanted(plane)) + k * plane.size for k, plane in enumerate(array)]
    )


def _kji_of(flat: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """`np.unravel_index` takes several times as long."""
    rows = flat // shape[2]
    slices = rows // shape[1]
    return np.array([slices, rows - slices * shape[1], flat - rows * shape[2]], np.int16)


def _along(ijk_to_ras: np.ndarray, axes: np.ndarray, origin_ras: np.ndarray, kji: np.ndarray) -> np.ndarray:
    """How far voxels lie from a point along each of some axes."""
    matrix, shift = axes @ ijk_to_ras[:3, 2::-1], axes @ (ijk_to_ras[:3, 3] - origin_ras)
    return matrix.astype(np.float32) @ kji.astype(np.float32) + shift.astype(np.float32)[:, None]


def _rim(
    flat: np.ndarray, kji: np.ndarray, arteries: Volume, tissues: Volume
) -> tuple[np.ndarray, np.ndarray]:
    """The soft tissue beside the arteries, with their values: a lumen has its own edge, not the mask's."""
    shape, labels = arteries.array.shape, arteries.array.reshape(-1)
    rims, values = [], []
    for indices, size, stride in zip(kji, shape, (shape[1] * shape[2], shape[2], 1), strict=True):
        for has_neighbour, step in ((indices > 0, -stride), (indices < size - 1, stride)):
            beside = flat[has_neighbour] + step
            beside = beside[labels[beside] == 0]
            rims.append(beside[tissues.array.reshape(-1)[beside] == 0])
            values.append(labels[rims[-1] - step])
    rim, firsts = np.unique(np.concatenate(rims), return_index=True)
    return rim, np.concatenate(values)[firsts]


def _midline(points: dict[str, np.ndarray], everything: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A point between the paired arteries, and the level direction from the left ones to the right ones."""
    names = [(artery.name, mirrored(artery).name) for artery in ARTERIES if artery.side == "Right"]
    pairs = [[points[name].mean(axis=0) for name in pair] for pair in names if {*pair} <= points.keys()]
    if not pairs:
        return everything.mean(axis=0), np.array([1.0, 0.0, 0.0])
    rights, lefts = np.swapaxes(pairs, 0, 1)
    return np.median(rights + lefts, axis=0) / 2, np.median(rights - lefts, axis=0) * (1, 1, 0)


def _whole(ras: np.ndarray) -> Viewpoint:
    low, high = ras.min(axis=0), ras.max(axis=0)
    size_mm = high - low + 2 * _MARGIN_MM
    return Viewpoint(
        (low + high) / 2, np.array(turned_view(0)), np.array([max(size_mm[:2]), size_mm[2], np.inf])
    )


def _willis(points: dict[str, np.ndarray]) -> dict[str, Viewpoint]:
    """An axial slab through the ends of the basilar and the carotids, if the scan reaches them."""
    if not any(name[-3:] in ("MCA", "ACA", "PCA") or name == "BA" for name in points):
        return {}
    ends = [points[name][points[name][:, 2].argmax()] for name in ("BA", "RICA", "LICA") if name in points]
    top_mm = max((end[2] for end in ends), default=0)
    ends = [end for end in ends if end[2] > top_mm - _WILLIS_MM[2]]  # An occluded artery ends lower.
    ends = ends or [own.mean(axis=0) for name, own in points.items() if name != UNNAMED.name]
    return {WILLIS: Viewpoint(np.mean(ends, axis=0), np.array([(-1.0, 0, 0), (0, -1.0, 0)]), _WILLIS_MM)}


def _bifurcation(points: dict[str, np.ndarray], side: int) -> dict[str, Viewpoint]:
    """A slab through both branches of a common carotid, seen from its own side."""
    common, internal, external = (points.get(f"{'R' if side == RIGHT else 'L'}{kind}CA") for kind in "CIE")
    if common is None or (internal is None and external is None):
        return {}
    fork = common[common[:, 2] > common[:, 2].max() - 2].mean(axis=0)
    branches = [
        near.mean(axis=0)
        for own in (internal, external)
        if own is not None and len(near := own[np.linalg.norm(own - fork, axis=1) < _FORK_MM])
    ]
    apart = (branches[1] - branches[0]) * (1, 1, 0) if len(branches) == 2 else np.zeros(3)
    right, down = turned_view(-90 * side)
    if np.linalg.norm(apart) > 1:
        right = apart / np.linalg.norm(apart) * (1 if apart @ right >= 0 else -1)
    return {BIFURCATIONS[side]: Viewpoint(fork, np.array([right, down]), _BIFURCATION_MM, side)}
