"""Each format's header claims gigabytes, and is read by a process that may take only a little more memory."""

import gzip
import subprocess
import sys

import nibabel
import numpy as np
from support.ct_study import write_ct_series
from support.flow_phantom import flow_phantom
from support.pcmri_files import rewrite, write_enhanced, write_parrec, write_siemens

from VesselSegLogic import Volume

READ_UNDER_A_CAP = """
import pathlib, resource, sys
import nibabel, psutil
from VesselSegLogic import InputError, read_phase_contrast, read_volume
from VesselSegLogic.io import itk, nifti
cap = psutil.Process().memory_info().data + 2**28
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
for path in map(pathlib.Path, sys.argv[1:]):
    try:
        (read_phase_contrast if path.name.startswith("flow") else read_volume)(path)
    except InputError as error:
        print(path.name, error)
"""
DATA = np.random.default_rng(0).bytes(2_000_000)


def image_files(folder, length):
    header = nibabel.Nifti1Image(np.zeros((1, 1, 1)), np.eye(4)).header
    header.set_data_shape([length] * 3)
    header["vox_offset"] = 352
    sizes = f"{length} {length} {length}"
    nrrd = (
        f"NRRD0004\ntype: double\ndimension: 3\nsizes: {sizes}\nspace: RAS\n"
        "space directions: (1,0,0) (0,1,0) (0,0,1)\nendian: little\nencoding: "
    )
    meta = (
        f"NDims = 3\nDimSize = {sizes}\nElementSpacing = 1 1 1\nAnatomicalOrientation = RAI\n"
        "ElementType = MET_DOUBLE\nElementDataFile = "
    )
    contents = {
        ".nii": header.binaryblock + DATA,
        ".nii.gz": gzip.compress(header.binaryblock + DATA, 0),
        ".nrrd": f"{nrrd}raw\n\n".encode() + DATA,
        ".gzip.nrrd": f"{nrrd}gzip\n\n".encode() + gzip.compress(DATA, 0),
        ".nhdr": f"{nrrd}raw\ndata file: data.raw\n".encode(),
        ".mha": f"{meta}LOCAL\n".encode() + DATA,
        ".mhd": f"{meta}data.raw\n".encode(),
        ".lost.mhd": f"{meta}lost.raw\n".encode(),
    }
    (folder / "data.raw").write_bytes(DATA)
    for suffix, content in contents.items():
        (folder / f"{length}{suffix}").write_bytes(content)
        yield folder / f"{length}{suffix}"


def claiming(paths, **attributes):
    rewrite(paths, lambda dataset: dataset.update(attributes))
    return paths[0].parent


def scanner_files(folder):
    ct, scan = Volume(np.zeros((16, 8, 8)), np.eye(4)), flow_phantom(frames=2, size=16)[0]
    for side in (8000, 60000):
        yield claiming(write_ct_series(ct, folder / f"ct {side}"), Rows=side, Columns=side)
        yield claiming(write_siemens(scan, folder / f"flow {side}"), Rows=side, Columns=side)
    yield claiming(write_enhanced(scan, folder / "flow frames"), NumberOfFrames=10**9)
    far = write_ct_series(ct, folder / "ct far")
    for step, path in enumerate(far[-3:], start=1):
        claiming([path], ImagePositionPatient=[0, 0, step * 1e9])
    yield far[0].parent
    (par,) = write_parrec(scan, folder / "flow.PAR")
    par.write_text(par.read_text().replace(" 100 16 16 ", " 100 16000 16000 "))
    yield par


def test_a_header_that_claims_too_much_is_refused_before_memory_is_taken(tmp_path):
    paths = [*image_files(tmp_path, 1200), *image_files(tmp_path, 30000), *scanner_files(tmp_path)]
    lines = subprocess.check_output([sys.executable, "-c", READ_UNDER_A_CAP, *paths], text=True).splitlines()
    assert len(lines) == len(paths)
    assert [line for line in lines if "claims" not in line and "damaged" not in line] == []
