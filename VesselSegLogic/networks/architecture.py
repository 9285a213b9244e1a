"""What a U-Net is built from."""

from dataclasses import dataclass

from ..core.errors import InputError

KINDS = ("unet", "attention", "nested")
_STAGE_KINDS = ("sparse", "grouped", "layout", "rays")


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """The shape of a U-Net.

    Attributes:
        kind: ``unet``; ``attention``, whose skip connections are gated; or ``nested``, which is UNet++.
            A model's other stages may be ``sparse``, ``grouped`` or ``layout``, and the lumen model is
            ``rays``, as in the modules of those names.
        dimensions: 2 or 3.
        in_channels: The number of input images.
        out_channels: The number of logits for each voxel.
        widths: The channels of each level, finest first. The papers' are 64, 128, 256, 512, 1024.
        fold: The finest level treats blocks of this many voxels a side as one, and still answers for each
            voxel. 2 takes an eighth of the work in 3D; the papers' is 1.
        shortcut: Adds a weighted sum of each voxel's own inputs to its logits, which keeps edges sharp
            when folding.
    """

    kind: str
    dimensions: int
    in_channels: int
    out_channels: int
    widths: tuple[int, ...]
    fold: int = 1
    shortcut: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "widths", tuple(self.widths))
        if self.kind not in KINDS + _STAGE_KINDS:
            raise InputError(f"There is no network called {self.kind!r}. Choose from {', '.join(KINDS)}.")
        if self.dimensions not in (2, 3):
            raise InputError(f"dimensions is {self.dimensions}. Give 2 or 3.")
        if (
            not 2 <= len(self.widths) <= 8
            or min(*self.widths, self.in_channels, self.out_channels, self.fold) < 1
        ):
            raise InputError("A U-Net needs 2 to 8 levels and positive sizes. Give widths such as 16,32,64.")

    @property
    def size_multiple(self) -> int:
        """The number that each side of the input must be a multiple of."""
        return self.fold * 2 ** (len(self.widths) - 1)
