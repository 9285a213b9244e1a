from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation

from VesselSegLogic import InputError, Volume, compare, segment_cta
from VesselSegLogic.core.arteries import BONE, CALCIUM, VEIN
from VesselSegLogic.core.resample import resample_like
from VesselSegLogic.cta.options import CtaOptions
from VesselSegLogic.cta.segmentation import fine_pass, predict
from VesselSegLogic.cta.segmentation.locate import Located
from VesselSegLogic.cta.segmentation.outline import Outlined
from VesselSegLogic.cta.segmentation.pipeline import separate
from VesselSegLogic.cta.segmentation.seeds import add_seeded
from VesselSegLogic.jobs.cta import analyse_cta
from VesselSegLogic.networks.model import load_model, model_bytes
from VesselSegLogic.training.head import scene
from VesselSegLogic.training.head.disease import calcified
from VesselSegLogic.training.head.patient import with_trees
from VesselSegLogic.training.head.procedural_anatomy import procedural_head
from VesselSegLogic.training.head.scanner import Protocol, scan
from VesselSegLogic.training.head.scene import Scene
from VesselSegLogic.training.head.trees import head_trees

NECK = np.s_[:95, 80:175, 30:141]


@pytest.fixture(scope="module")
def neck():
    rng = np.random.default_rng(1)
    anatomy = procedural_head(rng)
    whole = with_trees(rng, anatomy.scene, head_trees(rng, anatomy, disease=False))
    return Scene(*(image[NECK].clone() for image in vars(whole).values()))


def scanned(neck, **protocol):
    return Volume(scan(np.random.default_rng(0), neck, Protocol(**protocol)).short().numpy(), np.eye(4))


@pytest.fixture(scope="module")
def volume(neck):
    return scanned(neck)


@pytest.fixture(scope="module")
def result(volume):
    return analyse_cta(volume)


def test_the_arteries_are_found_and_the_veins_and_the_bone_are_not(neck, volume, result):
    found = result.arteries.array > 0
    truth = volume.with_array((neck.artery > 0.5).byte().numpy())
    assert compare(volume.with_array(found.view(np.uint8)), truth).overall.dice > 0.92
    assert found[neck.plain > 300].mean() < 0.005
    assert found[neck.late > 0.7].mean() < 0.05


@pytest.mark.parametrize("label", [1, 2, 5, 6, 7, 8])
def test_carotids_and_vertebrals_get_their_own_names(neck, result, label):
    given = result.arteries.array[(neck.labels == label) & (neck.artery > 0.9)]
    assert np.mean(given == label) > 0.6


def test_the_angiogram_loses_the_bone_and_nothing_else(neck, volume, result):
    is_air = result.angiogram.array == -1000
    changed = (result.angiogram.array != volume.array) & ~is_air
    assert np.mean(is_air[neck.plain > -50]) < 0.001
    assert changed[neck.plain > 300].mean() > 0.98
    assert changed[neck.artery > 0.9].mean() < 0.02
    assert changed[ndimage.maximum_filter(neck.plain, 5) < 100].mean() < 0.001
    assert not result.angiogram.array[changed].any()


def test_a_scan_stored_flipped_and_permuted_gives_the_same_arteries_on_the_same_side(volume, result):
    last = np.array(volume.array.shape) - 1
    ijk_to_ras = np.array([[0, 0, -1, last[2]], [-1, 0, 0, last[1]], [0, 1, 0, 0], [0, 0, 0, 1]])
    stored = Volume(volume.array[:, ::-1, ::-1].transpose(2, 0, 1), ijk_to_ras)
    assert np.array_equal(resample_like(segment_cta(stored), volume).array, result.arteries.array)


def test_a_sheared_scan_with_finer_voxels_gives_arteries_in_the_same_place(volume, result):
    ijk_to_ras = np.array([[0.5, 0, 0, 0], [0, 0.48, 0, 0], [0, -0.12, 0.8, 24], [0, 0, 0, 1]])
    tilted = resample_like(volume, Volume(np.zeros((85, 196, 220)), ijk_to_ras))
    assert compare(segment_cta(tilted), resample_like(result.arteries, tilted)).overall.dice > 0.8


def test_a_turned_head_keeps_its_names(volume, result):
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("z", 30, degrees=True).as_matrix()
    turned = segment_cta(replace(volume, ijk_to_ras=turn)).array
    named = (result.arteries.array > 0) & (result.arteries.array < 10) & (turned > 0)
    assert np.mean(turned[named] == result.arteries.array[named]) > 0.9


def test_one_side_of_a_part_of_the_neck_gets_no_name_of_the_other_side(volume):
    names = segment_cta(replace(volume, array=volume.array[:50, :, 58:])).names.values()
    assert "RCCA" in names
    assert not [name for name in names if name.startswith("L")]


@pytest.mark.parametrize("part", [np.s_[:45], np.s_[30:75]])
def test_arteries_that_the_scans_ends_cut_are_measured_and_not_called_occluded(volume, result, part):
    whole = {artery.vessel: artery.stenosis for artery in result.lumen.arteries}
    arteries = analyse_cta(replace(volume, array=volume.array[part])).lumen.arteries
    measured = [artery for artery in arteries if artery.stenosis and whole.get(artery.vessel)]
    assert len(measured) >= 4
    assert all(artery.stenosis.percent < 25 for artery in measured)
    assert all(artery.stenosis.low_percent < whole[artery.vessel].percent + 5 for artery in measured)
    assert not [artery for artery in arteries if "occlu" in artery.status]


def test_arteries_of_1100_hu_are_not_taken_for_bone(neck):
    result = separate(scanned(neck, enhancement_hu=1060, late_share=0.3, bone_gain=1.3))
    assert np.mean(result.arteries.array[neck.artery > 0.99] > 0) > 0.9
    assert np.mean(result.tissues.array[neck.plain > 300] == BONE) > 0.95


def test_tiles_give_the_answer_of_the_whole(volume, result, monkeypatch):
    monkeypatch.setattr(predict, "_TILE_VOXELS", 400_000)
    assert compare(segment_cta(volume), result.arteries).overall.dice > 0.97


def test_slabs_of_the_fine_pass_give_the_answer_of_the_whole(volume, result, monkeypatch):
    monkeypatch.setattr(fine_pass, "_SLAB_VOXELS", 8000)
    assert compare(segment_cta(volume), result.arteries).overall.dice > 0.99


def test_the_fine_pass_betters_the_edges(neck, volume, result, tmp_path):
    model, path = load_model("cta"), tmp_path / "ours.safetensors"
    path.write_bytes(model_bytes(model.network, model.spec, {"locator": model.stages["locator"]}))
    truth = neck.artery.numpy() > 0.5
    wrong, refined = (
        np.sum((one.array > 0) != truth) for one in (segment_cta(volume, model=path), result.arteries)
    )
    assert refined < 0.8 * wrong


def test_a_gpu_without_memory_gets_smaller_tiles_and_then_the_cpu(volume, monkeypatch):
    tried = []

    def attempt(runner, scan, progress):
        tried.append((runner.device.type, runner.most_voxels))
        if runner.device.type == "cuda":
            raise torch.cuda.OutOfMemoryError("CUDA out of memory")
        return "answer"

    monkeypatch.setattr(predict.Runner, "passes", attempt)
    assert predict.predict_cta(volume, load_model("cta"), torch.device("cuda")) == "answer"
    assert [kind for kind, _ in tried] == ["cuda", "cuda", "cpu"]
    assert tried[1][1] < tried[0][1]


def test_a_poor_bolus_gives_arteries_and_a_finding(neck, result):
    arteries = segment_cta(scanned(neck, enhancement_hu=130, noise_hu=8))
    assert [finding.code for finding in arteries.findings] == ["poor_bolus"]
    assert np.mean(arteries.array[neck.artery > 0.99] > 0) > 0.7
    assert not result.arteries.findings


def test_much_noise_gives_the_same_trunks_and_a_finding(neck):
    arteries = segment_cta(scanned(neck, noise_hu=60, noise_correlation_mm=0.7))
    assert [finding.code for finding in arteries.findings] == ["high_noise"]
    is_trunk = (neck.artery > 0.99) & (neck.labels < 10)
    assert np.mean(arteries.array[is_trunk] == neck.labels[is_trunk].numpy()) > 0.85


def test_a_clip_at_1500_hu_changes_no_artery(volume, result):
    clipped = segment_cta(replace(volume, array=volume.array.clip(max=1500)))
    assert compare(clipped, result.arteries).overall.dice > 0.99


def test_the_tissues_are_the_veins_and_the_bone(neck, volume, result):
    tissues = result.tissues.array
    assert np.mean(tissues[(neck.late > 0.8) & (neck.tissues == scene.VEIN)] == VEIN) > 0.85
    assert np.mean(tissues[neck.plain > 300] == BONE) > 0.95
    assert np.array_equal(result.angiogram.array[tissues == VEIN], volume.array[tissues == VEIN])


def test_a_clot_is_no_artery_and_plaque_is_removed_unless_it_is_kept():
    rng = np.random.default_rng(77)
    anatomy = procedural_head(rng)
    trees = head_trees(rng, anatomy, disease=False)
    right, left = (next(n for n, t in enumerate(trees["artery"]) if label in t.values) for label in (1, 2))
    carotid = trees["artery"][right]
    is_clot = (carotid.values == 1) & (np.abs(carotid.points[:, 2] - 66) < 14)
    trees["artery"][right], trees["clot"] = carotid.part(~is_clot), [carotid.part(is_clot)]
    carotid = trees["artery"][left]
    trees["calcium"] = [calcified(rng, carotid, int(np.argmax(carotid.values == 2)), 1.5) for _ in range(3)]
    ill = Scene(*(image[NECK].clone() for image in vars(with_trees(rng, anatomy.scene, trees)).values()))
    volume, is_plaque = scanned(ill), ((ill.tissues == scene.CALCIUM) & (ill.plain > 500)).numpy()
    found, kept = separate(volume), separate(volume, CtaOptions(keep_plaque=True))
    assert np.mean(found.arteries.array[ill.tissues == scene.CLOT] > 0) < 0.1
    assert np.mean(found.clot.array[ill.tissues == scene.CLOT] == 1) > 0.5
    assert np.mean(ndimage.maximum_filter(ill.tissues == scene.CLOT, 5)[found.clot.array > 0]) > 0.6
    assert np.mean(found.tissues.array[is_plaque] == CALCIUM) > 0.7
    assert np.mean(found.angiogram.array[is_plaque] == 0) > 0.9
    assert np.mean(kept.angiogram.array[is_plaque] == volume.array[is_plaque]) > 0.7


def test_a_scan_without_contrast_is_refused(neck):
    with pytest.raises(InputError, match="without contrast"):
        segment_cta(scanned(neck, enhancement_hu=0))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda hu: (hu + 1024) / 4096, "Hounsfield"),
        (lambda hu: np.abs(hu) * 3.0, "MR"),
        (lambda hu: np.where(hu > 900, np.nan, hu), "NaN"),
        (lambda hu: hu[40:41], "slice"),
        (lambda hu: hu.clip(-160, 240), "clipped at 240 HU"),
        (lambda hu: hu.clip(max=900), "clipped at 900 HU"),
        (lambda hu: np.where(hu > 250, hu, 0), "MR angiogram"),
        (lambda hu: hu.T, "sideways"),
        (lambda hu: hu[::-1], "upside down"),
        (lambda hu: hu[:, ::-1, ::-1], "face down"),
    ],
)
def test_what_is_no_ct_volume_is_refused_by_name(volume, spoil, cause):
    with pytest.raises(InputError, match=cause):
        segment_cta(replace(volume, array=spoil(volume.array)))


def test_a_seed_brings_back_a_missed_artery_even_from_the_bone(neck, volume):
    carotid = ((neck.labels == 7) & (neck.artery > 0.99)).numpy()
    nothing = np.zeros(carotid.shape, np.uint8)
    missed = Outlined(nothing, nothing, carotid * np.uint8(BONE), volume.array * ~carotid)
    seeds = volume.ras_of([np.add((8, 0, 0), (0, *ndimage.center_of_mass(carotid[8])))])
    seeded, _ = add_seeded(volume, missed, seeds, ())
    assert np.mean(seeded.arteries[carotid] == 10) > 0.5
    assert not seeded.tissues[seeded.arteries > 0].any()
    assert np.array_equal(seeded.angiogram[seeded.arteries > 0], volume.array[seeded.arteries > 0])


def test_a_seed_outside_the_scan_is_refused(volume):
    with pytest.raises(InputError, match="outside the scan"):
        segment_cta(volume, seeds=[(-50, 0, 0)])


def test_a_dim_scan_is_not_refused_because_the_locator_misjudged_its_arteries(neck, monkeypatch):
    monkeypatch.setattr(Located, "lumen_hu", lambda _: 450.0)
    found = separate(scanned(neck, enhancement_hu=130, late_share=1.0, noise_hu=8))
    assert found.prediction.lumen_hu == pytest.approx(175, abs=25)
