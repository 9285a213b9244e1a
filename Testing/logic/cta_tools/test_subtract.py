import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from VesselSegLogic import InputError, Volume, read_segmentation, read_volume
from VesselSegLogic.cli import main
from VesselSegLogic.cta.register import register_rigidly
from VesselSegLogic.cta.subtract import subtract
from VesselSegLogic.io.volume import write_volume

GRID = np.array([[1, 0, 0, -32], [0, 1, 0, -32], [0, 0, 1, -24], [0, 0, 0, 1.0]])
RAS = Volume(np.zeros((48, 64, 64)), GRID).ras_of(np.moveaxis(np.indices((48, 64, 64)), 0, -1))


def parts(ras, jaw_mm=0):
    r, a, s = np.moveaxis(ras, -1, 0)
    body = (r / 28) ** 2 + (a / 24) ** 2 + (s / 40) ** 2 < 1
    spine = (np.hypot(r, a + 10) < 9) & (np.sin(s / 2.5) > -0.3) & (np.hypot(r - 3, a + 10) > 3.5)
    jaw = (np.abs(a - 13 - jaw_mm) < 2) & (np.abs(r + 4) < 9) & (np.abs(s) < 8)
    artery = (np.hypot(r - 3, a + 10) < 2.5) | (np.hypot(r - 15 - s / 10, a - 3) < 3)
    return body, spine | jaw, artery, np.hypot(r + 17, a) < 3


def scan(*, enhanced, moved=False, jaw_mm=0, table_mm=0):
    ras = Rotation.from_euler("xyz", [3, -2, 5], degrees=True).apply(RAS.reshape(-1, 3)).reshape(
        RAS.shape
    ) + np.array([2, -1, 1.5])
    body, bone, artery, vein = parts(ras if moved else RAS, jaw_mm)
    values = np.select([~body, bone, artery & enhanced, vein & enhanced], [-1000, 900, 400, 160], 40.0)
    matrix = GRID.copy()
    matrix[2, 3] += table_mm
    return Volume(
        gaussian_filter(values, 0.7) + np.random.default_rng(int(enhanced)).normal(0, 12, body.shape), matrix
    )


def test_the_command_registers_subtracts_and_labels_the_arteries_but_not_the_vein_or_bone(tmp_path):
    write_volume(scan(enhanced=True), tmp_path / "cta.nrrd")
    write_volume(scan(enhanced=False, moved=True, table_mm=400), tmp_path / "plain.nrrd")
    assert (
        main(["subtract", str(tmp_path / "cta.nrrd"), str(tmp_path / "plain.nrrd"), "-o", str(tmp_path)]) == 0
    )
    _, bone, artery, vein = (part[6:-6] for part in parts(RAS))
    labels = read_segmentation(tmp_path / "arteries.seg.nrrd").array[6:-6] > 0
    angiogram = read_volume(tmp_path / "angiogram.nrrd").array[6:-6]
    assert 2 * (labels & artery).sum() / (labels.sum() + artery.sum()) > 0.88
    assert not labels[bone | vein].any()
    assert abs(angiogram[bone].mean()) < 40
    assert angiogram[artery].max() > 340


def test_a_jaw_that_moved_is_reported_and_not_labelled():
    labels = subtract(scan(enhanced=True), scan(enhanced=False, jaw_mm=3)).labels
    assert "patient_moved" in {finding.code for finding in labels.findings}
    assert not labels.array[parts(RAS)[1]].any()


def test_scans_in_the_wrong_order_are_refused():
    with pytest.raises(InputError, match="contrast first"):
        subtract(scan(enhanced=False), scan(enhanced=True))


def test_a_real_head_turned_by_ten_degrees_is_put_back_within_a_third_of_a_millimetre(real_data):
    head = read_volume(real_data / "ct" / "head-neck-plain-1mm.nii.gz")
    moved = np.eye(4)
    moved[:3] = np.column_stack([Rotation.from_rotvec([6, -6, 6], degrees=True).as_matrix(), (40, -20, 50)])
    found = register_rigidly(Volume(head.array[:-20], moved @ head.ijk_to_ras), head)
    kji = np.array([[0.2] * 3, [0.8] * 3, [0.2, 0.8, 0.5]]) * head.array.shape
    assert np.linalg.norm(found.ras_of(kji) - head.ras_of(kji), axis=1).max() < 0.33
