"""What a patient is made of, before any contrast is given or a scanner looks."""

from dataclasses import dataclass

from torch import Tensor

UNKNOWN = 255
"""The label of voxels that may or may not be artery."""

BLOOD_HU = 45.0


@dataclass(frozen=True)
class Scene:
    """Four images on one grid.

    Attributes:
        plain: HU without contrast. Whatever is bright in it is bone, calcium or metal.
        artery: The share of each voxel that is arterial lumen.
        late: The enhancement of veins and organs, as a share of the arteries'.
        labels: The artery's label in and beside a lumen, `UNKNOWN`, or 0.
    """

    plain: Tensor
    artery: Tensor
    late: Tensor
    labels: Tensor
