"""Running the main CTA network where a scan has vessels."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch

from ...core.arteries import CALCIUM, VEIN
from ...core.errors import InputError
from ...core.progress import Progress, no_progress, progress_within
from ...core.volume import Volume
from ...networks.inference import Features
from ...networks.model import Model
from ...networks.tiles import covering_tiles
from .intracranial import look_at_circle
from .locate import Located, locate
from .network_input import (
    BRIGHT_HU,
    IN_CHANNELS,
    NAMES,
    TISSUES,
    UNENHANCED_HU,
    network_channels,
    to_network_grid,
)
from .orientation import check_orientation
from .prediction import (
    MAYBE_CLOT_LOGIT,
    NEAR_ARTERY_LOGIT,
    OUTSIDE,
    SURE_LOGIT,
    Prediction,
    Voxels,
    measured_lumen_hu,
)

_NOTHING_LOGIT = -20.0
_MARGIN = 16
_TILE_VOXELS = 6_000_000  # Smaller tiles put seams beside the carotids, where the network lacks context.
_SMALL_TILE_VOXELS = 700_000
_PROBE_SLICES = 48
_PROBE_HEIGHT = 0.3  # The neck of a whole scan, and the circle of Willis of a head.
_BRIGHTNESS_TOLERANCE = 0.2
_FEWEST_LIKELY_VOXELS = 50
_LOCATOR_NAME_WEIGHT = 0.5


@dataclass(frozen=True)
class Runner:
    """A model on a device that takes tiles of up to `most_voxels`."""

    model: Model
    device: torch.device
    most_voxels: int

    def _voxels(
        self,
        features: Features,
        logits: np.ndarray,
        least: float,
        corners: np.ndarray,
        located: Located | None,
    ) -> Voxels:
        """Those of a tile's core above a logit. `corners` are the core's in the tile and in the scan."""
        kji = np.argwhere(logits > least)
        own = self.model.spec.labels
        names = torch.full((len(kji), len(NAMES)), -torch.inf)
        count = sum(name in NAMES for name in own)
        names[:, :count] = features.at(kji + corners[0])[:, -count:]
        if located:
            names += _LOCATOR_NAME_WEIGHT * located.name_logits(kji + corners[1])
        return Voxels(kji + corners[1], logits[tuple(kji.T)], names.softmax(dim=1).numpy())

    def one_pass(
        self,
        scan: Volume,
        lumen_hu: float | None,
        located: Located | None = None,
        progress: Progress = no_progress,
    ) -> Prediction:
        """Tile by tile, over the locator's vessels, or without one over all that is bright."""
        hu, architecture = scan.array, self.model.spec.architecture
        outputs = [name for name in self.model.spec.labels if name in TISSUES]
        artery = np.full(hu.shape, _NOTHING_LOGIT, np.float32)
        if located:
            images = (located.vessels(), located.bone(), located.tissues())
            wanted, bone, tissues = (located.finer(image, hu.shape) for image in images)
        else:
            wanted, bone, tissues = hu > BRIGHT_HU, artery.copy(), np.zeros(hu.shape, np.uint8)
        nothing = Voxels(
            np.empty((0, 3), int), np.empty(0, np.float32), np.empty((0, len(NAMES)), np.float32)
        )
        near, clot = [nothing], [nothing]
        parts = covering_tiles(
            wanted, most_voxels=self.most_voxels, margin=_MARGIN, multiple=architecture.size_multiple
        )
        for done, tile in enumerate(parts):
            progress(done / len(parts), "Finding arteries, veins and bone")
            channels = network_channels(torch.from_numpy(hu[tile.seen]).to(self.device), lumen_hu)
            features = Features(self.model.network, channels[None, : architecture.in_channels])
            logits = dict(zip(outputs, features.first(len(outputs))[:, *tile.core_in_seen], strict=True))
            corners = np.array([[side.start for side in box] for box in (tile.core_in_seen, tile.core)])
            is_outside = tissues[tile.core] == OUTSIDE
            for name in outputs if is_outside.any() else ():
                logits[name][is_outside] = _NOTHING_LOGIT
            artery[tile.core], bone[tile.core] = logits["artery"], logits["bone"]
            near.append(self._voxels(features, logits["artery"], NEAR_ARTERY_LOGIT, corners, located))
            if "clot" in logits:
                clot.append(self._voxels(features, logits["clot"], MAYBE_CLOT_LOGIT, corners, located))
                is_vein = logits["vein"] > logits["bone"].clip(0)
                kinds = is_outside * np.uint8(OUTSIDE) + is_vein * np.uint8(VEIN)
                tissues[tile.core] = np.where(logits["calcium"] > 0, np.uint8(CALCIUM), kinds)
            del channels, features, logits  # Before the next tile takes as much again.
        return Prediction(
            scan, artery, bone, tissues, Voxels.joining(near), Voxels.joining(clot), lumen_hu or math.nan
        )

    def _probed_lumen_hu(self, scan: Volume) -> float | None:
        first = round(_PROBE_HEIGHT * max(0, len(scan.array) - _PROBE_SLICES))
        return _lumen_hu(
            self.one_pass(Volume(scan.array[first : first + _PROBE_SLICES], scan.ijk_to_ras), None)
        )

    def passes(self, scan: Volume, progress: Progress) -> Prediction:
        """The locator tells how bright the arteries are, or else a slab does.

        The main network runs again if it finds them otherwise. ``lumen_hu`` is NaN if it finds next to none.
        """
        progress(0, "Locating the vessels")
        if orientation := self.model.stages.get("orientation"):
            check_orientation(scan, orientation, self.device)
        locator = self.model.stages.get("locator")
        located = locate(scan, locator, self.device) if locator else None
        told_hu = located.lumen_hu() if located else self._probed_lumen_hu(scan)
        found = self.one_pass(scan, told_hu, located, progress_within(progress, 0.2, 0.85))
        lumen_hu = _lumen_hu(found) or (_likely_lumen_hu(found) if located and told_hu else None)
        if lumen_hu and not math.isclose(told_hu or 0, lumen_hu, rel_tol=_BRIGHTNESS_TOLERANCE):
            found = self.one_pass(scan, lumen_hu, located, progress_within(progress, 0.85, 1))
        found = replace(found, lumen_hu=_lumen_hu(found) or math.nan)
        if (intracranial := self.model.stages.get("intracranial")) and not math.isnan(found.lumen_hu):
            return look_at_circle(found, intracranial, self.device)
        return found


def _lumen_hu(found: Prediction) -> float | None:
    return measured_lumen_hu(found.scan, found.near.kji[found.near.logits > SURE_LOGIT])


def _likely_lumen_hu(found: Prediction) -> float | None:
    """The brightness of what little is likely artery. A network that was told a wrong one is sure of none."""
    hu = found.scan.array[tuple(found.lumen.kji.T)]
    return max(float(np.median(hu)), UNENHANCED_HU) if len(hu) >= _FEWEST_LIKELY_VOXELS else None


def predict_cta(
    volume: Volume, model: Model, device: torch.device, progress: Progress = no_progress
) -> Prediction:
    """Run `model`. A GPU that runs out of memory gets smaller tiles, and then the CPU takes over."""
    spec = model.spec
    tissues = TISSUES if "clot" in spec.labels else TISSUES[:2]
    expected = (*tissues, *NAMES[: max(1, len(spec.labels) - len(tissues))])
    if spec.labels != expected or spec.architecture.in_channels > IN_CHANNELS:
        raise InputError(
            f"The model {model.name} has other inputs or outputs. Give one made by `vesselseg train cta`."
        )
    scan = to_network_grid(volume, spec.preprocessing["spacing_mm"])
    for most_voxels in (_TILE_VOXELS, _SMALL_TILE_VOXELS) if device.type != "cpu" else ():
        try:
            return Runner(model, device, most_voxels).passes(scan, progress)
        except RuntimeError as error:
            if "out of memory" not in str(error):  # MPS has no exception class for it.
                raise
    return Runner(model, torch.device("cpu"), _TILE_VOXELS).passes(scan, progress)
