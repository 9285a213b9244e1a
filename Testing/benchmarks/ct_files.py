"""Reading and writing a CT of 512 x 512 x 460, with SimpleITK beside it."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from support.benchmark import measure
from support.ct_study import write_ct_series

from VesselSegLogic import Segmentation, Volume
from VesselSegLogic.io.ct import read_ct
from VesselSegLogic.io.segmentation import write_segmentation
from VesselSegLogic.io.volume import write_volume


def read_with_itk(path):
    files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)) if path.is_dir() else str(path)
    return sitk.GetArrayFromImage(sitk.ReadImage(files))


def main(folder):
    noise = np.random.default_rng(0).normal(40, 25, (23, 512, 512)).astype(np.int16)
    volume = Volume(np.tile(noise, (20, 1, 1)), np.diag([-0.45, -0.45, 0.625, 1]))
    labels = np.zeros(volume.array.shape, np.uint8)
    labels[:, 200:220, 200:220] = 1
    arteries = Segmentation(labels, volume.ijk_to_ras, {1: "RICA"})
    measure("write .seg.nrrd", lambda: write_segmentation(arteries, folder / "arteries.seg.nrrd"), repeats=1)
    write_ct_series(volume, folder / "DICOM")
    for name in ("scan.nrrd", "scan.nii.gz"):
        measure(f"write {name}", partial(write_volume, volume, folder / name), repeats=1)
    for name in ("scan.nrrd", "scan.nii.gz", "DICOM"):
        for reader in (read_ct, read_with_itk):
            measure(f"{reader.__name__}, {name}", partial(reader, folder / name), repeats=1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
