"""Stenosis and occlusion of the arteries in a CT angiogram."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ...core.errors import InputError
from ...core.progress import Progress, no_progress, progress_within
from ...core.resample import resample_like
from ...core.segmentation import Segmentation
from ...core.volume import Volume
from ...io.hounsfield import check_hounsfield
from ...networks.model import Model, load_model
from ..clipping import check_not_clipped
from ..points import checked_points, point_text, voxel_at
from .centreline import Centreline, Source
from .curves import DIMMEST_LUMEN_HU, sample
from .detection import lesions_on, remarks_on, route_of_each
from .expected import Expectation, with_absent, with_probes
from .masks import Masks
from .missing import Missing, missing_from, without_probes
from .result import NOT_TRACED, ArteryLumen, Lesion, LumenResult, Profile
from .route import enhanced_route
from .sections import read_sections
from .segments import segments_along
from .states import profile_of
from .summary import with_lesions
from .tracing import trace
from .tree import Tree

_SHORTEST_PATH_MM = 10.0


def measure_lumen(
    volume: Volume,
    segmentation: Segmentation,
    clot: Segmentation | None = None,
    *,
    is_whole_tree: bool = False,
    model: str | Path | None = None,
    progress: Progress = no_progress,
) -> LumenResult:
    """Measure the routes through the named segments. Masks give only the course; the scan gives every size.

    Args:
        volume: The CT angiogram in HU, not smoothed.
        segmentation: The arteries, on any grid. Bare values and the segment "Artery" are not assessed.
        clot: Stretches that may be occluded, named as their arteries are. Each is checked in the scan.
        is_whole_tree: Count an absent artery as a finding. A `clot` or a segment "Artery" implies it.
        model: A file made by ``vesselseg train lumen``, in place of the bundled one.

    Example:
        >>> for lesion in measure_lumen(scan, segment_cta(scan)).lesions:
        ...     print(lesion.title)
    """
    check_hounsfield(volume)
    progress(0, "Tracing centrelines")
    masks = Masks.of(resample_like(segmentation, volume), clot and resample_like(clot, volume))
    if not masks.labels and segmentation.array.any():
        raise InputError("The segmentation lies outside the scan. Give the scan that it was drawn on.")
    tree = trace(volume, masks)
    expectation = Expectation.of(tree, is_whole_tree=is_whole_tree or clot is not None)
    tree, absent = with_absent(volume, with_probes(volume, tree, expectation), expectation)
    reader = load_model("lumen", model)
    routes, loose_ends = _read_routes(volume, tree, reader, progress_within(progress, 0.25, 1))
    result = _result(routes, missing_from(tree, routes, absent, loose_ends, expectation), reader)
    return replace(result, is_whole_tree=expectation.is_whole_tree)


def measure_between(
    volume: Volume, start_ras: ArrayLike, end_ras: ArrayLike, *, name: str = "Path"
) -> LumenResult:
    """Measure the artery between two points in its lumen, the first nearer the heart, with no mask.

    The name of an artery, such as "RICA", selects its definition of stenosis.
    """
    check_hounsfield(volume)
    start, end = points = checked_points([start_ras, end_ras], "point")
    for point in points:
        if (value := volume.array[voxel_at(volume, point, "point")]) < DIMMEST_LUMEN_HU:
            raise InputError(
                f"The point at {point_text(point)} is at {value:.0f} HU. Move it into the lumen."
            )
    if np.linalg.norm(end - start) < _SHORTEST_PATH_MM:
        raise InputError(
            f"The points are under {_SHORTEST_PATH_MM:g} mm apart. Take in normal artery on both sides."
        )
    lumen_hu = max(float(sample(volume, points).mean()), DIMMEST_LUMEN_HU)
    line = Centreline.through(enhanced_route(volume, start, end, lumen_hu), name, Source.MASK).smooth()
    nothing = Segmentation(np.zeros((1, 1, 1), np.uint8), volume.ijk_to_ras)
    reader = load_model("lumen")
    routes, _ = _read_routes(
        volume, Tree(Masks.of(nothing, None), lumen_hu, {name: line}), reader, no_progress
    )
    return _result(routes, Missing({name: ArteryLumen(name, NOT_TRACED)}, []), reader)


def _read_routes(
    volume: Volume, tree: Tree, reader: Model, progress: Progress
) -> tuple[list[Profile], list[Lesion]]:
    """The profiles, and the places where they end too soon."""
    check_not_clipped(volume, tree.lumen_hu)
    lines, has_contrast = list(tree.lines.values()), tree.lumen_hu >= DIMMEST_LUMEN_HU
    read = read_sections(volume, lines, tree.lumen_hu, reader.network, progress) if lines else []
    routes, loose_ends = [], []
    for name, sections in zip(tree.lines, read, strict=True):
        segments = segments_along(volume, tree, name, sections)
        whole = profile_of(volume, name, sections, segments, tree.masks, has_contrast=has_contrast)
        route, ends = without_probes(whole, sections.line.sources)
        routes += [route] if route else []
        loose_ends += ends
    return routes, loose_ends


def _result(routes: list[Profile], missing: Missing, reader: Model) -> LumenResult:
    route_of = route_of_each(routes)
    result = LumenResult(tuple(_rows(missing.rows, route_of)), routes=tuple(routes), model=reader.identity)
    return with_lesions(result, [*lesions_on(routes), *missing.lesions], missing.rows)


def _rows(rows: Mapping[str, ArteryLumen], route_of: Mapping[str, Profile]) -> Iterator[ArteryLumen]:
    for vessel, row in rows.items():
        remarks = remarks_on(route_of[vessel], vessel) if vessel in route_of else ()
        yield replace(row, profile=route_of.get(vessel), remark=" ".join([*remarks, row.remark]).strip())
