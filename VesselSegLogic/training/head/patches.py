"""Training patches, cut from simulated patients and from labelled scans."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from ...core.arteries import AORTA, ARTERIES, LSA, UNNAMED
from ...core.hounsfield import SOFT_TISSUE_HU
from ...core.segmentation import Segmentation, artery_labels
from ...core.volume import Volume
from ...cta.segmentation.network_input import SPACING_MM, UNENHANCED_HU, to_network_grid
from .anatomy import Anatomy
from .augmentation import cropped_field, with_bony_cells, with_dense_bone, with_hardware, with_slab_step
from .fields import blur, log_uniform, ramp
from .patient import with_trees
from .scanner import Protocol, random_protocol, scan
from .scene import AS_IT_LOOKS, CALCIUM, CLOT, OUTSIDE, UNKNOWN, VEIN, Scene
from .trees import additions, head_trees
from .tubes import Tube, joined
from .variants import Centrelines
from .view import View, mirrored_scene

_CHANCES = {
    "no contrast": 0.07,
    "dense bone": 0.25,
    "bony cells": 0.15,
    "slab step": 0.1,
    "hardware": 0.7,
    "cropped": 0.17,
    "brightness unknown": 0.03,
}
_SITE_WEIGHTS = {
    "named": 10,
    "artery": 2,
    "clot": 3.5,
    "calcium": 0.6,
    "vein": 1,
    "inflow": 0.8,
    "thyroid": 1,
}
_SITE_WEIGHTS |= {"bone": 1.6, "tissue": 0.3, "outside": 0.6}
_NAME_WEIGHTS = {
    "Internal carotid": 3,
    "Vertebral": 2.5,
    "Middle": 2.5,
    "Anterior": 3,
    "Posterior": 2,
    "Basilar": 2,
    "Common": 3,
    "Aorta": 0.5,
    "Innominate": 0.5,
}
_VISIBLE_HU = 50


@dataclass(frozen=True)
class Patch:
    """An image with its truth.

    Attributes:
        hu: The image.
        lumen_hu: The arteries' brightness.
        told_hu: The same as roughly as a first look tells it, or None.
        targets: The share of each tissue, by the name of its output, and the artery's ``label``.
            -1 is unknown, as is the label 0.
    """

    hu: Tensor
    lumen_hu: float
    told_hu: float | None
    targets: dict[str, Tensor]


@lru_cache(maxsize=16)
def _smoothed(anatomy: Anatomy, voxel_mm: float) -> Scene:
    """The anatomy as voxels of that size average it."""
    sigma = (0.35 * (voxel_mm**2 - 1) ** 0.5,) * 3
    return replace(anatomy.scene, plain=blur(anatomy.scene.plain, sigma))


def _targets(scene: Scene, protocol: Protocol, voxel_mm: float) -> dict[str, Tensor]:
    """A coarse voxel counts as a vessel if it holds a fair part of one. Bone counts with its blurred rim."""
    tissues, is_vein = scene.tissues, scene.tissues == VEIN
    artery = ramp(scene.artery, 0.2 / voxel_mm**2, 0.8 / voxel_mm)
    is_bone = (tissues == AS_IT_LOOKS) | (tissues == CALCIUM) | (tissues == OUTSIDE)
    bone = ramp(blur(ramp(scene.plain, 110, 220).mul_(is_bone), (0.8 / voxel_mm,) * 3), 0.03, 0.2)
    vein_hu = scene.plain - SOFT_TISSUE_HU + scene.late * protocol.late_share * protocol.enhancement_hu
    others = {
        "bone": bone.mul_(1 - artery).mul_(~is_vein),
        "vein": (is_vein * (1 - artery)).masked_fill_(is_vein & (vein_hu < _VISIBLE_HU), -1),
        "calcium": (tissues == CALCIUM).float(),
        "clot": (tissues == CLOT).float(),
        "outside": (tissues == OUTSIDE).float(),
    }
    is_unlabelled = scene.labels == UNKNOWN
    is_unknown = is_unlabelled | ((tissues == UNKNOWN) & (artery < 0.5))
    return {
        "artery": artery.masked_fill(is_unlabelled, -1),
        **{name: share.masked_fill_(is_unknown, -1) for name, share in others.items()},
        "label": scene.labels * (((artery > 0.3) | (tissues == CLOT)) & ~is_unlabelled).float(),
    }


@dataclass(frozen=True)
class Patient:
    """An anatomy, and the spheres of each kind that are drawn into it."""

    anatomy: Anatomy
    trees: dict[str, Tube]

    @classmethod
    def drawn_into(
        cls,
        rng: np.random.Generator,
        anatomy: Anatomy,
        *,
        disease: bool = True,
        template: Centrelines | None = None,
    ) -> "Patient":
        """With a whole tree in a plain anatomy, and with `additions` in a contrast scan."""
        trees = (
            additions(rng, anatomy)
            if anatomy.enhancement_hu
            else head_trees(rng, anatomy, disease=disease, template=template)
        )
        return cls(anatomy, {kind: joined(tubes) for kind, tubes in trees.items()})

    @cached_property
    def _sites(self) -> tuple[list[np.ndarray], np.ndarray]:
        """Points worth looking at, with their chances: above all named arteries and their look-alikes."""
        sites = self.anatomy.sites | {kind: spheres.points for kind, spheres in self.trees.items()}
        if arteries := self.trees.get("artery"):
            sites |= {f"artery {a.label}": arteries.points[arteries.values == a.label] for a in ARTERIES}
        named = {
            f"artery {a.label}": next(
                (weight for kind, weight in _NAME_WEIGHTS.items() if a.kind.startswith(kind)), 1
            )
            for a in ARTERIES
            if len(sites.get(f"artery {a.label}", ()))
        }
        weights = {
            name: _SITE_WEIGHTS["named"] * weight / sum(named.values()) for name, weight in named.items()
        }
        weights |= {name: weight for name, weight in _SITE_WEIGHTS.items() if len(sites.get(name, ()))}
        if not weights:
            return [np.zeros((1, 3))], np.ones(1)
        return [sites[name] for name in weights], np.array([*weights.values()]) / sum(weights.values())

    def _centre(self, rng: np.random.Generator, size_mm: np.ndarray) -> np.ndarray:
        points = self._sites[0][rng.choice(len(self._sites[1]), p=self._sites[1])]
        whole = np.array(self.anatomy.scene.plain.shape[::-1])
        margin = np.minimum(0.35 * size_mm, whole / 2)
        return np.clip(rng.choice(points) + rng.uniform(-0.3, 0.3, 3) * size_mm, margin, whole - margin)

    def _scanned(self, rng: np.random.Generator, seen: Scene, protocol: Protocol) -> tuple[Tensor, float]:
        """The image and its arteries' enhancement. A contrast scan shows its own, perhaps made brighter."""
        if (own_hu := self.anatomy.enhancement_hu) is None:
            return scan(rng, seen, protocol), protocol.enhancement_hu
        added = max(0, rng.uniform(-0.5, 0.6))
        return scan(rng, replace(seen, artery=added * seen.artery), protocol), (
            1 + added
        ) * own_hu * protocol.bone_gain

    def _protocol(self, rng: np.random.Generator, has_contrast: bool, voxel_mm: float) -> Protocol:
        protocol = random_protocol(rng)
        if own_hu := self.anatomy.enhancement_hu:
            gain = log_uniform(rng, 0.6, 1.4)
            noise_hu = min(protocol.noise_hu * rng.random(), gain * own_hu / 3)
            protocol = replace(protocol, enhancement_hu=gain * own_hu, bone_gain=gain, noise_hu=noise_hu)
            protocol = replace(protocol, blur_mm=0, sharpening=rng.uniform(0, 1))
        elif not has_contrast:  # Thick slices make a skull as smooth as an aorta.
            protocol = replace(protocol, enhancement_hu=0, slice_mm=log_uniform(rng, 1, 9))
        sizes = ("blur_mm", "slice_mm", "noise_hu", "noise_correlation_mm", "swallow_mm")
        return replace(protocol, **{name: getattr(protocol, name) / voxel_mm for name in sizes})

    def patch(self, rng: np.random.Generator, shape: tuple[int, ...], voxel_mm: float = 1.0) -> Patch:
        """A random view, scanned with a random protocol."""
        has = {name: rng.random() < chance for name, chance in _CHANCES.items()}
        is_plain = self.anatomy.enhancement_hu is None
        has_contrast = not (is_plain and has["no contrast"])
        centre = self._centre(rng, voxel_mm * np.array(shape[::-1]))
        view = View(rng, centre, shape, voxel_mm=voxel_mm, strength=1 if is_plain else 0.8)
        seen, within = view.of_scene(
            self.anatomy.scene if voxel_mm == 1 else _smoothed(self.anatomy, voxel_mm)
        )
        if is_plain and voxel_mm == 1:
            seen = with_dense_bone(rng, seen) if has["dense bone"] else seen
            seen = with_bony_cells(rng, seen) if has["bony cells"] else seen
        seen = with_hardware(rng, seen, voxel_mm) if has["hardware"] else seen
        kinds = self.trees if has_contrast else ("thyroid", "calcium", "fat")
        seen = with_trees(
            rng, seen, view.of_trees({kind: self.trees[kind] for kind in kinds if kind in self.trees})
        )
        seen = with_slab_step(rng, seen) if has["slab step"] else seen
        # The arch has no mirror image among patients, so a mirrored one teaches no names.
        shows_arch = bool(((seen.labels >= AORTA.label) & (seen.labels <= LSA.label)).any())
        if is_mirrored := rng.random() < (0.15 if shows_arch else 0.5):
            seen, within = mirrored_scene(seen), within.flip(2)
        protocol = self._protocol(rng, has_contrast, voxel_mm)
        hu, enhancement_hu = self._scanned(rng, seen, protocol)
        within &= cropped_field(rng, within, voxel_mm) if has["cropped"] else True
        targets = {name: image * within for name, image in _targets(seen, protocol, voxel_mm).items()}
        targets["label"] *= not (is_mirrored and shows_arch)
        rough_hu = SOFT_TISSUE_HU + (enhancement_hu or log_uniform(rng, 100, 800)) * np.exp(
            rng.normal(-0.03, 0.13)
        )
        rough_hu *= max(1, protocol.late_share) ** rng.random()  # A first look may take veins for arteries.
        told_hu = None if has["brightness unknown"] else float(rough_hu)
        return Patch(
            torch.where(within, hu, SOFT_TISSUE_HU), SOFT_TISSUE_HU + enhancement_hu, told_hu, targets
        )


def labelled_anatomy(volume: Volume, regions: Segmentation, device: torch.device) -> Anatomy:
    """A user's scan, in which every region is artery.

    ``Artery`` teaches a name only beside one of the later labels, since it may otherwise stand for those.
    """
    labels = artery_labels(regions)

    def gridded(array: np.ndarray, fill: float) -> Tensor:
        return torch.from_numpy(to_network_grid(volume.with_array(array), SPACING_MM, fill=fill).array).to(
            device
        )

    artery, present = gridded(labels > 0, 0), np.unique(labels[labels > 0]).tolist()
    names = torch.zeros_like(artery, dtype=torch.uint8)
    for label in present:
        if label != UNNAMED.label or present[-1] > label:
            names[gridded(labels == label, 0) > artery / 2] = label
    hu = gridded(volume.array, SOFT_TISSUE_HU).clamp_(min=-1024)
    blood = hu[artery > 0.5].cpu().numpy()
    lumen_hu = max(float(np.percentile(blood, 80)) if len(blood) else 0, UNENHANCED_HU)
    scene = Scene(hu, artery, torch.zeros_like(artery), names, torch.full_like(names, UNKNOWN))
    return Anatomy(scene, enhancement_hu=lumen_hu - SOFT_TISSUE_HU)
