"""A second opinion on the names, from a table of the slice's vessels.

The image networks see neither the pulse nor the flow in mL/min, and have met too few necks to know where each
artery lies among its veins and branches. A table is cheap to simulate, so the layout network has met many.
"""

from typing import NamedTuple

import numpy as np
import torch

from ...networks.layout import LayoutNetwork
from .network_output import MIRRORED_NAMES, NAMED

INPUTS = 12
CAROTID_CHANNELS = [index for index, artery in enumerate(NAMED) if not artery.name.endswith("VA")]
UNIT_MM = 20.0
LEAST_PULSE = 0.08
"""The standard deviation over the frames, as a share of the mean, from which they show the beat."""
NEAR_VENC, LEAST_NET_SHARE = 0.8, 0.7
IMAGE_FLOOR, LAYOUT_FLOOR = 1e-4, 1e-3
"""Neither opinion is believed to be surer. The image's may have been taught on the user's own patients."""


class VesselTable(NamedTuple):
    """Each field is indexed ``[..., vessel]``. Flows are in mL/min towards the head.

    Attributes:
        right_mm, anterior_mm: From the middle of the arteries.
        area_mm2: 0 for no vessel.
        flow: The mean over the beat.
        swing: What the flow would be if it pulsed like the carotids together; 0 where no pulse shows.
        noise: The standard deviation of the mean flow.
    """

    right_mm: np.ndarray
    anterior_mm: np.ndarray
    area_mm2: np.ndarray
    flow: np.ndarray
    swing: np.ndarray
    noise: np.ndarray

    def inputs(self) -> torch.Tensor:
        """For the network, ``[..., vessel, input]``; each is of about unit size."""
        right, anterior, area, flow, swing, noise = self
        some_area = np.maximum(area, 0.3)
        inputs = (
            *(mm / UNIT_MM for mm in (right, anterior, np.sqrt(area / np.pi), abs(right))),
            np.log(some_area / 8),
            flow / 200,
            *(np.arcsinh(each / 30) / 2 for each in (flow, swing, 10 * flow / some_area)),
            swing != 0,
            np.clip(swing * flow / (flow**2 + noise**2 + 25), -3, 3),
            np.log(noise / np.sqrt(some_area) + 0.1),
        )
        return torch.tensor(np.stack(inputs, -1), dtype=torch.float32)


def swings(names: np.ndarray, waveforms: np.ndarray) -> np.ndarray:
    """`VesselTable.swing`, from ``[vessel, name channel]`` and the flows, ``[frame, vessel]``."""
    pulse = waveforms @ names[:, CAROTID_CHANNELS].sum(axis=1)
    if pulse.std() <= LEAST_PULSE * abs(pulse.mean()):
        return np.zeros(len(names))
    return (pulse - pulse.mean()) @ waveforms * pulse.mean() / (len(pulse) * pulse.var())


def may_be_aliased(velocity: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Which vessels are fast but do not plainly run towards the head. By its flow, such a jet is a vein.

    Args:
        velocity: ``[frame, pixel]``, in VENC.
        areas: ``[pixel, vessel]``, the area that each pixel gives to each vessel.
    """
    is_fast = (abs(velocity) > NEAR_VENC).any(axis=0) @ areas > 0
    return is_fast & (velocity.mean(0) @ areas < LEAST_NET_SHARE * abs(velocity).mean(0) @ areas)


@torch.inference_mode()
def weighed_by_layout(names: np.ndarray, table: VesselTable, network: LayoutNetwork) -> np.ndarray:
    """The geometric mean of `names`, ``[vessel, name channel]``, and the network's probabilities."""
    views = torch.stack([table.inputs(), table._replace(right_mm=-table.right_mm).inputs()])
    plain, mirrored = network(views).softmax(-1).numpy()
    second = np.where(table.area_mm2[:, None] > 0, (plain + mirrored[:, MIRRORED_NAMES]) / 2, names)
    both = np.sqrt((names + IMAGE_FLOOR) * (second + LAYOUT_FLOOR))
    return both / both.sum(axis=1, keepdims=True)
