"""Metrics of how well a vessel tree is connected."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from .regions import NEIGHBOURHOOD, Region
from .skeleton import skeleton


@dataclass(frozen=True)
class Topology:
    """How a prediction's connections differ from its reference's.

    Attributes:
        cldice: The harmonic mean of the share of each region's skeleton that lies inside the other region.
        component_error: The absolute difference between their numbers of 26-connected pieces.
    """

    cldice: float
    component_error: int


def compare_topology(prediction: Region, reference: Region) -> Topology:
    """Score two regions, of which one may be empty."""
    predicted_lines, reference_lines = skeleton(prediction), skeleton(reference)
    precision = predicted_lines.count_inside(reference) / max(1, len(predicted_lines.voxels))
    recall = reference_lines.count_inside(prediction) / max(1, len(reference_lines.voxels))
    return Topology(
        cldice=2 * precision * recall / (precision + recall) if precision + recall else 0.0,
        # A skeleton has as many pieces as its region, and far fewer voxels.
        component_error=abs(_count_pieces(predicted_lines) - _count_pieces(reference_lines)),
    )


def _count_pieces(region: Region) -> int:
    return int(pieces_of(region).max(initial=-1)) + 1


def pieces_of(region: Region) -> np.ndarray:
    """For each of its voxels, the number of its 26-connected piece."""
    voxels = region.voxels
    neighbours = voxels + (NEIGHBOURHOOD[:13] @ region.strides)[:, None]
    places = np.searchsorted(voxels, neighbours)
    touching = voxels[places] == neighbours
    edges = (np.nonzero(touching)[1], places[touching])
    graph = coo_array((np.ones(len(edges[0])), edges), shape=(len(voxels), len(voxels)))
    return connected_components(graph, directed=False)[1]
