import contextlib
import shutil

import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid
from support.ct_study import write_ct_series

from VesselSegLogic import InputError, Volume, read_volume
from VesselSegLogic.io.ct import find_ct_stack, read_ct, thinnest_arterial_stack
from VesselSegLogic.io.dicom.stack import find_stacks
from VesselSegLogic.io.hounsfield import check_hounsfield

LOSSY = {"91": 15, "81": 15, "55": 40, "51": 40, "53": 40, "50": 40}


def scan(step_mm=1.0, shear_mm=0.0):
    matrix = np.diag([-0.5, -0.6, step_mm, 1])
    matrix[1, 2], matrix[:3, 3] = shear_mm, (10, 20, -30)
    return Volume(np.random.default_rng(0).normal(40, 60, (12, 16, 20)).astype(np.int16), matrix)


def assert_same(read, volume):
    assert read.same_grid(volume)
    assert np.array_equal(read.array, volume.array)


def test_shuffled_files_in_subfolders_beside_strays_copies_and_a_scout_read_as_the_plain_series(tmp_path):
    folder, series = tmp_path / "Jürgen 颈", {"SeriesInstanceUID": uid.generate_uid()}
    for name, slices in (("a", [7, 1, 11, 3]), ("b/c", [0, 2, 4, 5, 6, 8, 9, 10])):
        paths = write_ct_series(scan(), folder / name, slices=slices, **series)
    shutil.copy(paths[0], folder / "copy")
    coronal = {"ImageOrientationPatient": [1, 0, 0, 0, 0, -1]}
    write_ct_series(scan(), folder, slices=[0], **coronal, **series)
    write_ct_series(scan(), folder, slices=[0, 1], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    write_ct_series(scan(), folder, slices=[0, 1], PixelSpacing=None)
    write_ct_series(scan(), folder, Modality="MR")
    (folder / "README").write_text("notes")
    (folder / ".DS_Store").write_bytes(b"\x08\x00" + bytes(300))
    assert_same(read_ct(folder), scan())
    assert [file.header.InstanceNumber for file in find_ct_stack(folder).files] == list(range(1, 13))


def test_a_tilted_gantry_keeps_every_voxel_in_its_place(tmp_path):
    write_ct_series(scan(shear_mm=0.4), tmp_path)
    assert_same(read_ct(tmp_path), scan(shear_mm=0.4))


def test_the_real_tilted_series_with_uneven_slices_is_in_true_patient_geometry(real_data):
    volume = read_ct(real_data / "ct/dicom-tilted")
    for name, tolerance_hu in (("05", 1), ("20", 25), ("28", 1)):
        image = pydicom.dcmread(real_data / f"ct/dicom-tilted/{name}.dcm")
        along_row, along_column = np.reshape(image.ImageOrientationPatient, (2, 3)) * image.PixelSpacing[0]
        lps = np.array(image.ImagePositionPatient) + 300 * along_row + 200 * along_column
        k, j, i = volume.kji_of(lps * [-1, -1, 1])
        assert (j, i) == pytest.approx((200, 300), abs=0.01)
        assert np.abs(volume.array[round(k)] - image.pixel_array).mean() < tolerance_hu


def test_all_fifteen_encodings_give_the_plain_values(real_data):
    folder = real_data / "ct/dicom-transfer-syntaxes"
    plain, paths = pydicom.dcmread(folder / "CTImage.dcm").pixel_array - 1024, sorted(folder.glob("*_*"))
    assert len(paths) == 15
    for path in paths:
        error_hu = np.abs(read_ct(path).array[0] - plain).mean()
        assert error_hu <= LOSSY.get(path.stem.rsplit(".", 1)[1], 0), path.name


def test_an_encoding_that_cannot_be_decoded_is_named(tmp_path):
    (path,) = write_ct_series(scan(), tmp_path, slices=[0])
    image = pydicom.dcmread(path)
    image.PixelData, image.file_meta.TransferSyntaxUID = (
        pydicom.encaps.encapsulate([bytes(40)]),
        uid.MPEG2MPML,
    )
    image.save_as(path)
    with pytest.raises(InputError, match="MPEG2"):
        read_ct(path)


def test_a_multi_frame_file_with_its_frames_reversed_reads_as_the_plain_series(tmp_path):
    def group(source, **macros):
        item = Dataset()
        for sequence, keywords in macros.items():
            macro = Dataset()
            macro.update({keyword: source.pop(keyword).value for keyword in keywords})
            setattr(item, sequence, [macro])
        return item

    images = [pydicom.dcmread(path) for path in write_ct_series(scan(), tmp_path / "classic")][::-1]
    merged = images[0]
    merged.PixelData, merged.NumberOfFrames = b"".join(image.PixelData for image in images), len(images)
    merged.PerFrameFunctionalGroupsSequence = [
        group(one, PlanePositionSequence=["ImagePositionPatient"]) for one in images
    ]
    merged.SharedFunctionalGroupsSequence = [
        group(
            merged,
            PlaneOrientationSequence=["ImageOrientationPatient"],
            PixelMeasuresSequence=["PixelSpacing", "SliceThickness"],
            PixelValueTransformationSequence=["RescaleSlope", "RescaleIntercept"],
        )
    ]
    merged.save_as(tmp_path / "enhanced")
    assert_same(read_ct(tmp_path / "enhanced"), scan())


def test_several_series_are_listed_and_one_can_be_chosen(tmp_path):
    write_ct_series(scan(), tmp_path, SeriesNumber=2, SeriesDescription="Thin")
    write_ct_series(scan(3.0), tmp_path, SeriesNumber=3, SeriesDescription="Thick")
    with pytest.raises(InputError, match=r'2 "Thin" \(12 files\); 3 "Thick".*--series') as refusal:
        read_ct(tmp_path)
    assert "Phantöm" not in str(refusal.value)
    for key in ("3", "thick"):
        assert_same(read_ct(tmp_path, series=key), scan(3.0))
    with pytest.raises(InputError, match="no series '9'"):
        read_ct(tmp_path, series="9")


def test_the_thinnest_original_arterial_series_is_chosen_for_a_batch(tmp_path):
    derived = {"ImageType": ["DERIVED", "SECONDARY"]}
    for number, (description, step_mm, extra) in enumerate(
        [
            ("Head_native", 0.4, {}),
            ("CTA MPR", 0.5, derived),
            ("CTA", 3, {}),
            ("CTA", 0.6, {}),
            ("Venous", 0.5, {}),
        ]
    ):
        write_ct_series(scan(step_mm), tmp_path, SeriesNumber=number, SeriesDescription=description, **extra)
    assert thinnest_arterial_stack(find_stacks(tmp_path)).text("SeriesNumber") == "3"


def test_missing_slices_and_repeated_positions_are_refused(tmp_path):
    write_ct_series(scan(), tmp_path / "gap", slices=[0, 1, 2, 3, 6, 7, 8])
    with pytest.raises(InputError, match="gap of 3 mm after slice 4"):
        read_ct(tmp_path / "gap")
    write_ct_series(scan(), tmp_path / "phases", slices=[0, 1, 2, 0, 1, 2])
    with pytest.raises(InputError, match="several images at one position"):
        read_ct(tmp_path / "phases")


@pytest.mark.parametrize("kept", [500, -10])
def test_a_truncated_last_slice_is_refused_by_name(tmp_path, kept):
    path = write_ct_series(scan(), tmp_path)[-1]
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=f"{path.name} is cut short"):
        read_ct(tmp_path)


def test_any_damage_to_a_header_gives_a_refusal_or_a_scan_but_no_other_error(tmp_path):
    path = write_ct_series(scan(), tmp_path, slices=[0, 1, 2])[0]
    original, random, refusals = path.read_bytes(), np.random.default_rng(0), 150
    for _ in range(refusals):
        data = np.frombuffer(original, np.uint8).copy()
        data[random.integers(132, len(data) - 640, 2)] = random.integers(0, 256, 2)
        path.write_bytes(data.tobytes())
        with contextlib.suppress(InputError):
            read_ct(tmp_path)
            refusals -= 1
    assert 0 < refusals < 150


def test_mr_and_a_perfusion_map_are_refused_by_name(real_data):
    with pytest.raises(InputError, match="is MR, not CT"):
        read_ct(real_data / "pcmri/sinus-philips")
    with pytest.raises(InputError, match="looks like MR"):
        read_ct(real_data / "pcmri/neck-anatomy/person-a_mgh.nii.gz")
    with pytest.raises(InputError, match=r"derived map.*not in HU"):
        read_ct(real_data / "ct/dicom-enhanced.dcm")
    assert read_volume(real_data / "ct/dicom-enhanced.dcm").array.shape == (2, 512, 512)


@pytest.mark.parametrize("name", ["circle-of-willis-cta", "aorta-calcified"])
@pytest.mark.parametrize(
    "convert",
    [
        lambda hu: (hu - hu.min()) / np.ptp(hu),
        lambda hu: (hu - hu.mean()) / hu.std(),
        lambda hu: hu + 1024,
        lambda hu: np.clip(hu, 0, 600) * 255 / 600,
    ],
    ids=["0..1", "standardised", "offset", "windowed"],
)
def test_a_real_ct_that_is_not_in_hounsfield_units_is_refused(real_data, name, convert):
    volume = read_ct(real_data / f"ct/{name}.nii.gz")
    with pytest.raises(InputError, match="Hounsfield"):
        check_hounsfield(volume.with_array(convert(volume.array.astype(float))))
