import numpy as np
import pytest
import SimpleITK as sitk

from VesselSegLogic import InputError, Segmentation, Volume, read_segmentation
from VesselSegLogic.io.labels import parse_labels, standard_name
from VesselSegLogic.io.segmentation import write_segmentation
from VesselSegLogic.io.volume import write_volume

LABELS = np.arange(4, dtype=np.uint8).repeat(6).reshape(4, 2, 3)


def save_layers(path, layers, segments):
    image = sitk.GetImageFromArray(np.stack(layers, axis=-1).astype(np.uint8), isVector=True)
    for number, fields in enumerate(segments):
        for key, value in fields.items():
            image.SetMetaData(f"Segment{number}_{key}", str(value))
    sitk.WriteImage(image, str(path))
    return path


def test_names_colours_and_terminology_are_written_as_slicer_reads_them(tmp_path):
    path = tmp_path / "a.seg.nrrd"
    write_segmentation(Segmentation(LABELS, np.diag([1.0, 2, 3, 1]), {1: "RICA", 2: "Sinüs:= 窦"}), path)
    read, image = read_segmentation(path), sitk.ReadImage(str(path))
    assert np.array_equal(read.array, LABELS)
    assert read.names == {1: "RICA", 2: "Sinüs:= 窦", 3: "roi_3"}
    assert image.GetMetaData("Segment0_Color") == "0.9 0.2 0.15"
    assert "SCT^86117002^Internal carotid artery~SCT^24028007^Right" in image.GetMetaData("Segment0_Tags")


def test_bare_values_name_no_artery_until_labels_are_given(tmp_path):
    write_volume(Volume(LABELS.astype(np.float32), np.eye(4)), tmp_path / "a.nii.gz")
    assert read_segmentation(tmp_path / "a.nii.gz").names == {}
    named = read_segmentation(tmp_path / "a.nii.gz", labels=parse_labels("1=lica, 3 = Sinus"))
    assert named.names == {1: "LICA", 3: "Sinus"}
    assert np.array_equal(named.array, LABELS)


@pytest.mark.parametrize("values", [LABELS / 2, LABELS - 1.0, np.where(LABELS, 1, np.nan)])
def test_a_scan_or_a_probability_map_is_no_label_map(tmp_path, values):
    write_volume(Volume(values, np.eye(4)), tmp_path / "a.nrrd")
    with pytest.raises(InputError, match="not a label map"):
        read_segmentation(tmp_path / "a.nrrd")


@pytest.mark.parametrize("is_old", [False, True])
def test_layers_that_share_a_value_become_separate_regions(tmp_path, is_old):
    segments = [{"Name": name, "Layer": layer, "LabelValue": 1} for layer, name in enumerate(("RVA", "LVA"))]
    segments = [{"Name": segment["Name"]} for segment in segments] if is_old else segments
    read = read_segmentation(save_layers(tmp_path / "a.seg.nrrd", [LABELS == 1, LABELS == 3], segments))
    assert {name: read.array[:, 0, 0].tolist().index(value) for value, name in read.names.items()} == {
        "RVA": 1,
        "LVA": 3,
    }


def test_overlapping_segments_are_refused_by_name(tmp_path):
    path = save_layers(
        tmp_path / "a.seg.nrrd", [LABELS > 0, LABELS == 3], [{"Name": "RVA"}, {"Name": "Bone"}]
    )
    with pytest.raises(InputError, match=r"'RVA' and 'Bone'.* overlap"):
        read_segmentation(path)


@pytest.mark.parametrize("fields", [{"Layer": 7}, {"LabelValue": "x"}, {"LabelValue": -1}])
def test_a_damaged_list_of_segments_is_refused(tmp_path, fields):
    with pytest.raises(InputError, match="damaged"):
        read_segmentation(save_layers(tmp_path / "a.seg.nrrd", [LABELS, LABELS], [{"Name": "BA", **fields}]))


def test_two_segments_of_one_name_are_one_region(tmp_path):
    write_segmentation(
        Segmentation(LABELS, np.eye(4), {1: "BA", 2: "RVA", 3: "Basilar artery"}), tmp_path / "a.nrrd"
    )
    read = read_segmentation(tmp_path / "a.nrrd")
    assert read.names == {1: "BA", 2: "RVA"}
    assert read.array[:, 0, 0].tolist() == [0, 1, 2, 1]


def test_slicers_own_spelling_of_an_artery_is_understood():
    assert standard_name("Internal carotid artery, Left") == "LICA"
    assert standard_name("right_vertebral_artery") == "RVA"
    assert standard_name(" Internal carotid artery ") == "Internal carotid artery"


def test_a_side_and_an_abbreviation_name_an_artery_in_either_order():
    spellings = ["R-ICA", "ica_r", "Right ICA", "Rt. ICA", "R\N{EN DASH}ICA", "right internal carotid"]
    assert {standard_name(name) for name in spellings} == {"RICA"}
    assert [standard_name(name) for name in ("L VA", "ICA", "R-ICA 2")] == ["LVA", "ICA", "R-ICA 2"]


@pytest.mark.parametrize("text", ["", "RICA", "1=RICA,1=LICA", "0=RICA", "1=", "1.5=RICA"])
def test_unclear_labels_are_refused(text):
    with pytest.raises(InputError, match="1=RICA,2=LICA"):
        parse_labels(text)
