"""Simulated scans of any size, for the benchmarks of all features. Nothing was tuned on these seeds."""

from dataclasses import replace

import numpy as np
from support.pcmri_files import write_siemens

from VesselSegLogic.io.segmentation import write_segmentation

HEAD_SEED, NECK_SEED = 4711, 4712


def simulated_head():
    """A CTA at 1 mm, and its arteries."""
    from VesselSegLogic.training.head.simulate import simulate_cta

    return simulate_cta(HEAD_SEED, disease=True)


def enlarged(volume, shape):
    """The same field with more voxels, each a copy of the nearest."""
    array, steps = volume.array, np.divide(volume.array.shape, shape)
    for axis in (2, 1, 0):
        array = array.take((np.arange(shape[axis]) * steps[axis]).astype(int), axis)
    return replace(volume, array=array, ijk_to_ras=volume.ijk_to_ras @ np.diag([*steps[::-1], 1]))


def with_noise(scan):
    """Fresh noise for each voxel, so that files compress no better than real ones."""
    array, rng = scan.array.astype(np.int16), np.random.default_rng(0)
    for image in array:
        image += rng.integers(-15, 16, image.shape, dtype=np.int16)
    return scan.with_array(array)


def seeds_in(scan, arteries, count):
    """Points on the axes of the carotids, spread along them."""
    from scipy import ndimage

    inner = np.argwhere(ndimage.binary_erosion(np.isin(arteries.array, (1, 2, 7, 8))) & (scan.array > 150))
    return arteries.ras_of(inner[np.linspace(0, len(inner) - 1, count + 2, dtype=int)[1:-1]])


def write_neck(folder, *, pixels, frames):
    """A Siemens cine in `before`, a faster one in `after`, and rois.seg.nrrd."""
    from VesselSegLogic.training.neck import Protocol, simulate_neck

    protocol = Protocol(pixel_mm=200 / pixels, field_of_view_mm=(200, 200), frames=frames)
    neck = simulate_neck(NECK_SEED, protocol=protocol)
    write_siemens(neck.scan, folder / "before")
    faster = replace(
        neck.scan, venc_cm_s=1.25 * neck.scan.venc_cm_s, velocity_cm_s=1.25 * neck.scan.velocity_cm_s
    )
    write_siemens(faster, folder / "after", AcquisitionTime="102000")
    write_segmentation(neck.truth, folder / "rois.seg.nrrd")
    return neck
