import csv
import json

import numpy as np
import pytest
from scipy import ndimage
from support.aneurysms import sites_beside_bone, with_aneurysm
from support.real_points import verdicts

from VesselSegLogic import read_segmentation, read_volume
from VesselSegLogic.cli import main
from VesselSegLogic.cta.lumen.anatomy import definition_at
from VesselSegLogic.cta.segmentation.network_input import to_network_grid
from VesselSegLogic.cta.segmentation.pipeline import STEPS, separate
from VesselSegLogic.networks.model import load_model
from VesselSegLogic.training.head.real_anatomy import outside_of

# Model-labelled points of the real circle of Willis, in RAS.
ARTERY_POINTS = {
    "left carotid siphon": (-14.28, 162.47, -111.0),
    "right carotid siphon": (9.45, 163.34, -111.0),
    "left carotid": (-11.65, 160.27, -106.8),
    "right carotid": (5.93, 159.83, -105.4),
    "left middle cerebral": (-20.0, 152.8, -101.2),
    "right middle cerebral": (13.84, 153.68, -99.79),
    "left anterior cerebral": (-4.61, 168.62, -97.69),
    "right anterior cerebral": (-1.54, 163.78, -97.69),
    "basilar tip": (-0.22, 141.81, -111.0),
    "left posterior cerebral": (-10.33, 141.37, -106.8),
    "right posterior cerebral": (6.37, 145.77, -106.8),
    "left posterior communicating": (-7.69, 147.96, -107.5),
}
BONE_POINTS = {
    "dorsum sellae": (-2.86, 150.6, -111.0),
    "wall of the right posterior clinoid": (5.49, 155.87, -108.9),
    "left posterior clinoid": (-11.21, 152.8, -108.9),
    "wall of the sphenoid sinus": (0.66, 164.22, -106.8),
    "floor of the sella": (-9.01, 162.03, -112.4),
    "left anterior clinoid": (-17.36, 161.15, -106.8),
    "right anterior clinoid": (12.52, 161.59, -105.4),
}


@pytest.fixture(scope="module")
def circle(real_data, tmp_path_factory):
    scan, folder = real_data / "ct" / "circle-of-willis-cta.nii.gz", tmp_path_factory.mktemp("Kopf 颈")
    assert main(["cta", str(scan), "-o", str(folder)]) == 0
    return read_volume(scan), read_segmentation(folder / "arteries.seg.nrrd"), folder


def at(volume, ras):
    return tuple(volume.kji_of(ras).round().astype(int))


@pytest.mark.parametrize("name", ARTERY_POINTS)
def test_the_real_circle_of_willis_has_its_arteries(circle, name):
    _, arteries, _ = circle
    assert arteries.array[at(arteries, ARTERY_POINTS[name])] > 0


@pytest.mark.parametrize("side", ["right", "left"])
def test_each_real_carotid_is_connected_to_its_cerebral_arteries(circle, side):
    _, arteries, _ = circle
    pieces, _ = ndimage.label(arteries.array, np.ones((3, 3, 3)))
    parts = ("carotid siphon", "middle cerebral", "anterior cerebral")
    (piece,) = {pieces[at(arteries, ARTERY_POINTS[f"{side} {part}"])] for part in parts}
    assert piece > 0


@pytest.mark.parametrize("name", BONE_POINTS)
def test_real_bone_is_no_artery_even_where_it_is_as_dim(circle, name):
    scan, arteries, _ = circle
    assert scan.array[at(scan, BONE_POINTS[name])] > 150
    assert arteries.array[at(arteries, BONE_POINTS[name])] == 0


def test_the_real_carotids_are_named_by_side_and_measured_as_inside_the_skull(circle):
    _, arteries, folder = circle
    labels = [arteries.array[at(arteries, ARTERY_POINTS[f"{side} carotid"])] for side in ("right", "left")]
    assert [arteries.names[label] for label in labels] == ["RICA", "LICA"]
    with (folder / "lumen.csv").open(encoding="utf-8-sig") as table:
        rows = {row["vessel"]: row for row in csv.DictReader(table) if "ICA" in row["vessel"]}
    assert {definition_at(name, row["segment"]) for name, row in rows.items()} == {"WASID"}
    assert rows["RICA"]["definition"] == "WASID"
    # The left one tapers evenly from 4.3 to 2.7 mm, which is no stenosis.
    assert {row["grade"] for row in rows.values()} == {"under 30%"}


@pytest.mark.parametrize("voxel_mm", [None, 1.0])
def test_simulated_aneurysms_of_3_mm_between_the_real_carotids_and_the_clinoids_stay_in_the_angiogram(
    circle, voxel_mm
):
    scan, arteries, folder = circle
    bone = (read_volume(folder / "angiogram.nrrd").array != scan.array) & (scan.array > 300)
    sites = sites_beside_bone(scan, np.isin(arteries.array, (1, 2)), bone, 10)
    assert len(sites) == 10
    for site in sites:
        painted, sac = with_aneurysm(scan, site, 360)
        if voxel_mm:
            painted = to_network_grid(painted, voxel_mm)
            sac = to_network_grid(scan.with_array(sac), voxel_mm, fill=0).array > 0.5
        assert np.mean(separate(painted).angiogram.array[sac] != painted.array[sac]) < 0.2


def test_little_of_the_real_clinoids_thin_plates_is_spared_as_an_aneurysm(circle, monkeypatch):
    scan, _, folder = circle
    monkeypatch.setitem(STEPS, "keep aneurysms", lambda found, _: found)
    spared = (separate(scan).angiogram.array == 0) & (read_volume(folder / "angiogram.nrrd").array > 200)
    assert spared.sum() * scan.voxel_volume_mm3 < 200


def test_the_real_calcified_aorta_is_lumen_without_plaque_or_spine(real_data):
    scan = read_volume(real_data / "ct" / "aorta-calcified.nii.gz")
    found = separate(scan)
    assert set(found.arteries.names.values()) == {"Aorta", "Artery"}
    assert 25 < np.count_nonzero(found.arteries.array) * scan.voxel_volume_mm3 / 1000 < 35
    assert np.mean(scan.array[found.arteries.array > 0] > 600) < 0.002
    assert np.mean(found.angiogram.array[scan.array > 700] == 0) > 0.99


def test_no_artery_of_a_real_pelvis_takes_a_name_from_the_neck(real_data):
    found = separate(read_volume(real_data / "ct" / "pelvis-arterial.nii.gz"))
    assert set(found.arteries.names.values()) == {"Aorta", "Artery"}


def test_a_real_chest_is_named_and_its_angiogram_has_no_table(real_data):
    scan = read_volume(real_data / "ct" / "chest-contrast-sharp.nii.gz")
    found = separate(scan)
    assert {verdict for *_, verdict in verdicts("chest-contrast-sharp", found.arteries)} == {"right", "left"}
    grid, angiogram = (to_network_grid(volume, 1.0, fill=-1000).array for volume in (scan, found.angiogram))
    table = outside_of(grid) & (grid > 0)
    assert table.sum() > 1000
    assert np.mean(angiogram[table] > 0) < 0.01


def test_the_results_lie_on_the_scan_and_name_their_model(circle):
    scan, arteries, folder = circle
    angiogram = read_volume(folder / "angiogram.nrrd")
    assert arteries.same_grid(scan) and angiogram.same_grid(scan)
    assert np.array_equal(angiogram.array[arteries.array > 0], scan.array[arteries.array > 0])
    tissues = read_segmentation(folder / "tissues.seg.nrrd")
    assert tissues.names[tissues.array[at(scan, BONE_POINTS["left anterior clinoid"])]] == "Bone"
    result = json.loads((folder / "result.json").read_text())
    assert "communicating_arteries" in [finding["code"] for finding in result["findings"]]
    assert result["model"].keys() >= {"fine_sha256", "locator_sha256", "lumen_sha256"}
    assert (result["format_version"], result["model"]["sha256"]) == (1, load_model("cta").sha256)


@pytest.mark.parametrize("scan", ["head-neck-plain-3mm.nii.gz", "dicom-tilted", "chest-plain-table.nii.gz"])
def test_a_real_scan_without_contrast_is_refused_and_leaves_no_files(real_data, tmp_path, capsys, scan):
    assert main(["cta", str(real_data / "ct" / scan), "-o", str(tmp_path / "out")]) == 2
    assert "without contrast" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_demo_runs_both_jobs(tmp_path):
    assert main(["demo", "-o", str(tmp_path)]) == 0
    names = set(read_segmentation(tmp_path / "cta" / "arteries.seg.nrrd").names.values())
    assert names >= {"RICA", "LICA", "RVA", "LVA"}
    with (tmp_path / "flow" / "flow.csv").open(encoding="utf-8-sig") as table:
        flows = {row["vessel"]: float(row["flow_ml_min"]) for row in csv.DictReader(table)}
    assert flows["total_cbf"] == pytest.approx(
        sum(flows[name] for name in ("RICA", "LICA", "RVA", "LVA")), abs=0.1
    )
    assert all((tmp_path / job / "report.html").stat().st_size > 10_000 for job in ("cta", "flow"))
