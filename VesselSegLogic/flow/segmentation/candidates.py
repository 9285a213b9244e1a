"""The vessels that a network sees around the arteries, each with the probability of every name."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from skimage.morphology import h_maxima
from skimage.segmentation import watershed
from torch.nn import functional

from ...networks.inference import predict
from ...networks.unet import UNet
from .network_input import PIXEL_MM, WINDOW_SHAPE
from .network_output import MIRRORED_NAMES, OTHER, probabilities
from .plane import Grid

SEARCH_BLOCK = 4
ARTERIES_SPAN_MM = (56, 90)
"""From back to front and across, the box that holds all the arteries of a neck."""
CLEAR_LEAD = 2.5
"""With this many more arteries under one sign in the whole slice, the other gets no closer look."""
SHIFTS = ((0, 0), (0, 1), (1, 0), (1, 1))
FINE = 2
"""Vessels are told apart on a grid this much finer than the network's."""
WAIST_MM = 0.4
"""By how much a lumen must narrow between two wider parts to be two vessels that touch."""
LEAST_NAMED = 0.01
RIM_MM = 1.0


@dataclass(frozen=True, eq=False)
class Candidates:
    """The vessels around the arteries.

    Attributes:
        grid: Where `lumen` and `territories` lie.
        lumen: Above one half inside any vessel.
        territories: The number, from 1, of the candidate that a pixel lies in or beside; 0 for none.
        names: ``[candidate, name channel]``, the probability of each name.
        sign: That of flow towards the head, as it is stored.
    """

    grid: Grid
    lumen: np.ndarray
    territories: np.ndarray
    names: np.ndarray
    sign: int

    def at(self, points: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
        """`lumen` and `territories` at other points of the plane."""
        images = torch.from_numpy(np.stack([self.lumen, self.territories]).astype(np.float32))
        territories = self.grid.sample(images[1:], points, "nearest")[0].numpy().astype(int)
        return self.grid.sample(images[:1], points, "bilinear")[0].numpy(), territories


def find_candidates(network: UNet, inputs: torch.Tensor, grid: Grid) -> list[Candidates]:
    """Find the arteries in the whole slice, then look at them as the network was trained to.

    It knows only arteries that flow positively, so there is a reading for each sign that may be right.
    """
    signed = {sign: inputs * inputs.new_tensor([1, sign]).view(2, 1, 1) for sign in (1, -1)}
    centres, counts = zip(
        *(_middle_of_arteries(network, each, grid) for each in signed.values()), strict=True
    )
    return [
        _candidates(network, signed[sign], grid, centre, sign)
        for sign, centre, count in zip(signed, centres, counts, strict=True)
        if count > max(counts) - CLEAR_LEAD
    ]


def _candidates(
    network: UNet, inputs: torch.Tensor, grid: Grid, centre: tuple[float, float], sign: int
) -> Candidates:
    lumen, names = _look_closely(network, inputs, grid, centre)
    fine = functional.interpolate(lumen[None, None], scale_factor=FINE, mode="bicubic")[0, 0].numpy()
    named = np.kron(1 - names[OTHER].numpy(), np.ones((FINE, FINE), np.float32))
    vessels = _separate(fine > 0.5, named)
    j, i = np.nonzero(vessels)
    votes = np.zeros((vessels.max() + 1, len(names)))
    np.add.at(votes, vessels[j, i], (names.numpy()[:, j // FINE, i // FINE] * (fine[j, i] - 0.45)).T)
    rim = 2 * round(RIM_MM * FINE / PIXEL_MM) + 1
    territories = np.where(fine > 0.5, vessels, ndimage.maximum_filter(vessels, rim))
    fine_grid = Grid.upright(fine.shape, PIXEL_MM / FINE, centre)
    return Candidates(fine_grid, fine, territories, votes[1:] / votes[1:].sum(1, keepdims=True), sign)


def _middle_of_arteries(network: UNet, inputs: torch.Tensor, grid: Grid) -> tuple[tuple[float, float], float]:
    """The centre of the best places for each name, in the box where they are best in sum; and that sum."""
    lumen, names = probabilities(predict(network, inputs[None]))
    evidence = functional.max_pool2d(lumen * names[0, :OTHER], SEARCH_BLOCK).cpu().numpy()
    box = [round(mm / PIXEL_MM / SEARCH_BLOCK) for mm in ARTERIES_SPAN_MM]
    in_box = ndimage.maximum_filter(evidence, box, axes=(1, 2), mode="constant")
    best = in_box[:, *np.unravel_index(in_box.sum(0).argmax(), in_box.shape[1:])]
    places = Grid.upright(evidence.shape[1:], PIXEL_MM * SEARCH_BLOCK).points().flatten(0, 1).numpy()
    peaks = places[(evidence == best[:, None, None]).reshape(OTHER, -1).argmax(1)]
    x, y = np.round(np.average(peaks, axis=0, weights=best**2 + 1e-9) / PIXEL_MM) * PIXEL_MM
    return (float(x), float(y)), float(best.sum())


def _look_closely(
    network: UNet, inputs: torch.Tensor, grid: Grid, centre: tuple[float, float]
) -> tuple[torch.Tensor, torch.Tensor]:
    """The lumen and the names in a window, averaged over its mirror image and shifts of one pixel."""
    rows, columns = WINDOW_SHAPE
    around = grid.sample(inputs, Grid.upright((rows + 2, columns + 2), PIXEL_MM, centre).points(), "nearest")
    views = torch.stack([around[:, 1 + j : 1 + j + rows, 1 + i : 1 + i + columns] for j, i in SHIFTS])
    lumen, names = probabilities(predict(network, torch.cat([views, views.flip(-1)])))
    plain, mirrored = torch.cat([lumen[:, None], names], 1).cpu().chunk(2)
    answers = (plain + mirrored[:, [0, *(1 + index for index in MIRRORED_NAMES)]].flip(-1)) / 2
    # What rolls in at the window's border is far from the arteries.
    mean = torch.stack([each.roll(shift, (1, 2)) for each, shift in zip(answers, SHIFTS, strict=True)]).mean(
        0
    )
    return mean[0], mean[1:]


def _separate(inside: np.ndarray, named: np.ndarray) -> np.ndarray:
    """Number the lumens, the likeliest arteries last. Those that touch are split at their waist."""
    parts, _ = ndimage.label(inside)
    vessels, boxes = np.zeros_like(parts), dict(enumerate(ndimage.find_objects(parts), 1))
    chances = {number: named[box][parts[box] == number].max() for number, box in boxes.items()}
    for number in sorted(boxes, key=chances.__getitem__):
        box = boxes[number]
        part = parts[box] == number
        if chances[number] < LEAST_NAMED:
            vessels[box][part] = vessels.max() + 1
            continue
        padded = np.pad(part, 1)
        depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(padded, PIXEL_MM / FINE), 0.7)
        cores, count = ndimage.label(h_maxima(depth, WAIST_MM), np.ones((3, 3)))
        pieces = watershed(-depth, cores * padded, mask=padded)[1:-1, 1:-1] if count > 1 else part
        vessels[box][part] = vessels.max() + np.unique(pieces[part], return_inverse=True)[1] + 1
    return vessels
