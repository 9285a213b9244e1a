"""Cutting a volume into overlapping tiles."""

from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

Box = tuple[slice, ...]


@dataclass(frozen=True)
class Tile:
    """`core` is answered for, and `seen` adds its margin; both index the volume."""

    core: Box
    seen: Box

    @property
    def core_in_seen(self) -> Box:
        """The core as an index into the seen part."""
        return tuple(
            slice(core.start - seen.start, core.stop - seen.start)
            for core, seen in zip(self.core, self.seen, strict=True)
        )

    def shrunk_to(self, box: Box, *, spare: int, multiple: int) -> "Tile":
        """The tile that answers for little more than `box`, and sees at least `spare` voxels around it."""
        seen = tuple(
            slice(
                max(old.start, (new.start - spare) // multiple * multiple),
                min(old.stop, -(-(new.stop + spare) // multiple) * multiple),
            )
            for old, new in zip(self.seen, box, strict=True)
        )
        core = tuple(
            slice(max(old.start, new.start), min(old.stop, new.stop))
            for old, new in zip(self.core, seen, strict=True)
        )
        return Tile(core, seen)


def tiles(shape: tuple[int, ...], *, most_voxels: int, margin: int, multiple: int) -> list[Tile]:
    """Few tiles whose cores cover `shape` once.

    Every tile starts at a multiple of `multiple`, so that a network pools the same voxels however it is cut.
    """
    blocks, counts = -(-np.array(shape) // multiple), np.ones(len(shape), int)
    margin = -(-margin // multiple) * multiple
    while (counts < blocks).any():
        sides = -(-blocks // counts) * multiple
        if np.prod(sides + margin * np.minimum(counts - 1, 2)) <= most_voxels:
            break
        counts[np.argmax(blocks / counts)] += 1
    axes = []
    for side, whole, count in zip(shape, blocks.tolist(), counts.tolist(), strict=True):
        cuts = [min(side, multiple * (whole * n // count)) for n in range(count + 1)]
        axes.append(
            [(slice(a, b), slice(max(0, a - margin), min(side, b + margin))) for a, b in pairwise(cuts)]
        )
    return [Tile(*zip(*pairs, strict=True)) for pairs in product(*axes)]
