import csv
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from support.artery_phantom import ArteryPhantom, PlaquePhantom, side_by_side

from VesselSegLogic import InputError, Segmentation, Volume, read_volume
from VesselSegLogic.cli import main
from VesselSegLogic.core.segmentation import artery_segmentation
from VesselSegLogic.cta.lumen.measure import measure_between, measure_lumen
from VesselSegLogic.cta.lumen.result import stenosis_at
from VesselSegLogic.io.segmentation import write_segmentation
from VesselSegLogic.io.volume import write_volume

scan_of = cache(ArteryPhantom.scan)
NORMAL, MODERATE = ArteryPhantom(), ArteryPhantom(percent=60)


def measured(phantom, mask="lumen"):
    return measure_lumen(*scan_of(phantom, mask=mask)).arteries[0]


def coordinates(phantom):
    volume = scan_of(phantom)[0]
    return phantom.coordinates(volume.ras_of(np.moveaxis(np.indices(volume.array.shape), 0, -1)))


def relabelled(phantom, start_mm, end_mm, label=0, name=None):
    volume, segmentation = scan_of(phantom)
    s = coordinates(phantom)[0]
    array = np.where((s > start_mm) & (s < end_mm) & (segmentation.array > 0), label, segmentation.array)
    return volume, replace(
        segmentation, array=array, names={**segmentation.names, **({label: name} if name else {})}
    )


@pytest.mark.parametrize("percent", [30, 55, 80])
@pytest.mark.parametrize(
    ("shape", "calcified"),
    [("concentric", 0), ("eccentric", 0), ("flat", 0), ("concentric", 1), ("eccentric", 1)],
)
def test_stenosis_is_within_5_points_and_diameters_within_a_fifth_of_a_millimetre(percent, shape, calcified):
    stenosis = measured(
        ArteryPhantom(percent=percent, shape=shape, calcified=calcified, seed=percent)
    ).stenosis
    assert stenosis.definition == "NASCET"
    assert stenosis.percent == pytest.approx(percent, abs=5)
    assert stenosis.reference_diameter_mm == pytest.approx(5, abs=0.2)
    if percent < 70:
        assert stenosis.min_diameter_mm == pytest.approx(5 - percent / 20, abs=0.2)


@pytest.mark.parametrize(
    "phantom",
    [
        ArteryPhantom(percent=15, calcified=1),
        ArteryPhantom(percent=25, calcified=1, plateau_mm=10),
        ArteryPhantom(percent=45, calcified=0.5),
        ArteryPhantom(percent=45, shape="eccentric", calcified=0.3),
        *(PlaquePhantom(percent=45, shape="eccentric", feature=it) for it in ("nodule", "cap", "vein")),
        PlaquePhantom(percent=45, feature="shell"),
    ],
)
def test_thin_or_partial_calcium_and_a_vein_are_not_lumen(phantom):
    stenosis = measured(phantom).stenosis
    assert stenosis.percent == pytest.approx(phantom.percent, abs=5)
    assert stenosis.min_diameter_mm == pytest.approx(5 - phantom.percent / 20, abs=0.2)


def test_a_long_calcified_wall_that_does_not_go_right_round_is_no_stent():
    phantom = PlaquePhantom(diameter_mm=4, percent=80, feature="shell", lesion_mm=22, calcium_hu=1200)
    assert measured(phantom).stenosis.percent == pytest.approx(80, abs=5)


def test_the_profile_follows_the_artery_and_gives_its_sections():
    artery = measured(MODERATE)
    profile, (s, u, v) = artery.profile, MODERATE.coordinates(artery.profile.points_ras)
    true_mm = MODERATE.min_diameter(s)
    assert np.hypot(u, v)[3:-3].max() < 0.2
    assert profile.distance_mm[-1] == pytest.approx(s[-1] - s[0], rel=0.01)
    for diameters in (profile.min_diameter_mm, profile.max_diameter_mm, profile.equivalent_diameter_mm):
        assert np.nanmax(np.abs(diameters - true_mm)) < 0.2
    assert s[artery.stenosis.narrowest] == pytest.approx(MODERATE.lesion_at_mm, abs=1)
    assert artery.stenosis.area_percent == pytest.approx(84, abs=2)


@pytest.mark.parametrize("calcified", [0, 1])
def test_sizes_come_from_the_scan_when_the_mask_takes_in_the_plaque(calcified):
    phantom = ArteryPhantom(percent=70, shape="eccentric", calcified=calcified)
    assert measured(phantom, "wall").stenosis.percent == pytest.approx(70, abs=5)


def test_thick_slices_through_an_oblique_artery_are_allowed_for():
    phantom = ArteryPhantom(percent=60, spacing_mm=(1.5, 0.5, 0.5), tilt_degrees=40)
    assert measured(phantom).stenosis.percent == pytest.approx(60, abs=5)


@pytest.mark.parametrize(
    "options", [{"noise_hu": 35}, {"calcified": 1}, {"plateau_mm": 5}, {"shape": "eccentric"}]
)
@pytest.mark.parametrize("percent", [90, 99])
def test_a_very_tight_stenosis_is_severe_and_not_occluded(percent, options):
    artery = measured(ArteryPhantom(percent=percent, **options))
    assert artery.status == "measured"
    assert artery.stenosis.percent > 85


@pytest.mark.parametrize("percent", [95, 100])
def test_a_long_throat_that_no_section_shows_reads_as_occluded_and_says_that_it_may_be_a_string_sign(percent):
    artery = measured(ArteryPhantom(percent=percent, plateau_mm=18, height_mm=65))
    assert artery.status == "occluded"
    assert "string sign" in artery.note


@pytest.mark.parametrize(
    "options", [{"in_fat": True}, {"bone_between_mm": (-10, 10), "spacing_mm": (1.5, 0.8, 0.8)}]
)
def test_a_normal_artery_in_fat_or_in_a_bony_canal_has_its_true_width(options):
    artery = measured(ArteryPhantom("RVA", 3.5, **options))
    assert artery.stenosis.percent < 15
    assert artery.stenosis.reference_diameter_mm == pytest.approx(3.5, abs=0.25)


def test_a_plexus_of_veins_around_an_artery_is_not_taken_for_its_lumen():
    phantom = ArteryPhantom("LVA", 3, spacing_mm=(1, 0.8, 0.8), height_mm=70)
    volume, segmentation = scan_of(phantom)
    s, u, v = coordinates(phantom)
    plexus = gaussian_filter(1.0 * (np.hypot(u, v) < 3.5) * (s > 0), 0.6)
    veins_hu = 0.45 * plexus * (phantom.lumen_hu - volume.array)
    artery = measure_lumen(volume.with_array(volume.array + veins_hu), segmentation).arteries[0]
    assert artery.stenosis.percent < 15


def test_an_artery_that_ends_in_a_twig_has_no_stenosis():
    assert measured(ArteryPhantom("RECA", distal_mm=0.9, lesion_at_mm=8)).stenosis.percent < 15


def test_an_artery_that_only_gets_thinner_has_no_stenosis():
    stenosis = measured(ArteryPhantom("RECA", distal_mm=3.2)).stenosis
    assert 0.85 * stenosis.reference_diameter_mm < stenosis.min_diameter_mm <= stenosis.reference_diameter_mm


def test_a_normal_bulb_is_no_stenosis_and_no_reference():
    assert measured(ArteryPhantom(bulb_mm=8.5, noise_hu=30)).stenosis.percent < 15
    assert measured(ArteryPhantom(bulb_mm=8.5, percent=60)).stenosis.percent == pytest.approx(60, abs=5)


def test_the_definition_follows_the_artery_and_the_skull():
    in_skull = ArteryPhantom(
        percent=60, height_mm=80, lesion_at_mm=22, bone_between_mm=(-10, 8), bend_radius_mm=200
    )
    for phantom, definition in (
        (in_skull, "WASID"),
        (replace(in_skull, lesion_at_mm=-28), "NASCET"),
        (ArteryPhantom("BA", 3.5, 60), "WASID"),
        (ArteryPhantom("LVA", 3.5, 60), "adjacent normal artery"),
    ):
        stenosis = measured(phantom).stenosis
        assert (stenosis.definition, stenosis.percent) == (definition, pytest.approx(60, abs=5))


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ({"percent": 100, "plateau_mm": 12}, "occluded", "string sign"),
        ({"percent": 100, "plateau_mm": 12, "diameter_mm": 3, "in_fat": True}, "occluded", "Occlusion"),
        (
            {"percent": 100, "plateau_mm": 60, "lesion_at_mm": 32, "height_mm": 60},
            "occluded",
            "beyond its end",
        ),
        ({"percent": 88, "distal_mm": 2.2}, "near-occlusion", "collapsed"),
        ({"percent": 80, "distal_mm": 1.2}, "near-occlusion", "collapsed"),
        ({"lumen_hu": 70}, "not assessed", "contrast"),
    ],
)
def test_what_has_no_percentage_says_why(options, status, words):
    artery = measured(ArteryPhantom(**options))
    assert (artery.status, artery.stenosis) == (status, None)
    assert words in artery.note


def test_a_stent_is_listed_as_unseen():
    (stent,) = measure_lumen(*scan_of(ArteryPhantom(stented=True))).lesions
    assert (stent.kind, stent.cause) == ("unseen", "a stent")
    assert np.linalg.norm(stent.ras - NORMAL.point(NORMAL.lesion_at_mm)) < 6


def test_a_scan_that_was_clipped_to_a_window_is_refused():
    volume, segmentation = scan_of(ArteryPhantom(percent=60, calcified=1))
    with pytest.raises(InputError, match="clipped at 400"):
        measure_lumen(volume.with_array(volume.array.clip(max=400)), segmentation)


def test_the_centreline_passes_a_lumen_one_voxel_wide():
    phantom = ArteryPhantom(percent=88, plateau_mm=10)
    s, u, v = phantom.coordinates(measured(phantom).profile.points_ras)
    assert s[0] < -22 < 22 < s[-1]
    assert np.hypot(u, v)[3:-3].max() < 0.5


def test_hypoplasia_is_not_stenosis():
    artery = measured(ArteryPhantom("RVA", 1.9))
    assert artery.stenosis.percent < 15
    assert "hypoplasia" in artery.note


def test_a_thin_carotid_beyond_a_tight_stenosis_has_not_collapsed_if_the_other_is_as_thin():
    right = ArteryPhantom(percent=80, distal_mm=3.2)
    for left_mm, status in ((3.2, "measured"), (5.0, "near-occlusion")):
        both = side_by_side([right, ArteryPhantom("LICA", left_mm)], (90, 160, 200))
        assert measure_lumen(*both).arteries[0].status == status


@pytest.mark.parametrize("phantom", [NORMAL, MODERATE])
def test_a_gap_in_the_mask_is_measured_in_the_scan_and_noted(phantom):
    artery = measure_lumen(*relabelled(phantom, -10, 0)).arteries[0]
    assert artery.stenosis.percent == pytest.approx(phantom.percent, abs=5)
    assert "Its mask is broken for" in artery.note


def test_an_unnamed_stretch_is_measured_with_the_artery_that_it_interrupts():
    result = measure_lumen(*relabelled(MODERATE, -10, 0, 10, "Artery"))
    assert result.artery("RICA").stenosis.percent == pytest.approx(60, abs=5)
    assert result.artery("Artery").status == "not assessed"


def test_a_piece_that_the_user_has_named_is_measured_with_its_artery():
    (artery,) = measure_lumen(*relabelled(MODERATE, -10, 0, 12, "RICA")).arteries
    assert artery.stenosis.percent == pytest.approx(60, abs=5)


def test_the_slivers_of_a_fork_are_no_stenosis():
    s, a, r = np.indices((150, 40, 70)) * 0.5
    apart = 0.4 * np.maximum(s - 30, 0)
    internal, external = np.hypot(r - 12, a - 10) < 3.5, (np.hypot(r - 12 - apart, a - 10) < 2) & (s > 30)
    labels = np.select([internal & (s < 36), internal, external], [7, 1, 3]).astype(np.uint8)
    volume = Volume(gaussian_filter(np.where(labels, 400.0, 45.0), 0.8), np.diag([0.5, 0.5, 0.5, 1]))
    arteries = measure_lumen(volume, artery_segmentation(volume.with_array(labels))).arteries
    assert [artery.stenosis.percent < 15 for artery in arteries] == [True] * 3


def test_a_dark_streak_across_the_artery_is_not_a_stenosis():
    volume, segmentation = scan_of(NORMAL)
    s, u, _ = coordinates(NORMAL)
    streak = -400 * np.exp(-((u / 2) ** 2)) * (np.abs(s) < 3)
    artery = measure_lumen(volume.with_array(volume.array + streak), segmentation).arteries[0]
    assert artery.stenosis.percent < 15
    assert "not seen (streaks)" in artery.note


def test_a_stenosis_at_the_origin_of_the_internal_carotid_is_found():
    internal, common = measure_lumen(*relabelled(MODERATE, -99, -6, 7, "RCCA")).arteries
    assert internal.stenosis.percent == pytest.approx(60, abs=5)
    assert common.vessel == "RCCA"


def test_an_artery_that_ends_in_a_fork_is_not_occluded():
    s, a, r = np.indices((120, 40, 80)) * 0.5
    stem, bar = (np.hypot(r - 20, a - 10) < 1.8) & (s < 30), np.hypot(s - 30, a - 10) < 1.2
    volume = Volume(np.where(stem | bar, 400.0, 45.0), np.diag([0.5, 0.5, 0.5, 1]))
    artery = measure_lumen(
        volume, Segmentation(stem.astype(np.uint8), volume.ijk_to_ras, {1: "BA"})
    ).arteries[0]
    assert artery.stenosis.percent < 15


def test_the_result_is_the_same_when_the_scan_is_stored_another_way_than_the_mask():
    volume, segmentation = scan_of(MODERATE)
    flip = np.diag([-1.0, 1, 1, 1])
    flip[0, 3] = len(volume.array) - 1
    stored = Volume(volume.array[::-1].transpose(1, 2, 0), volume.ijk_to_ras[:, [2, 0, 1, 3]] @ flip)
    found = measure_lumen(stored, segmentation).arteries[0].stenosis
    assert found.percent == pytest.approx(measured(MODERATE).stenosis.percent, abs=1)


def test_a_mask_of_another_scan_is_refused():
    volume, segmentation = scan_of(NORMAL)
    elsewhere = segmentation.ijk_to_ras.copy()
    elsewhere[2, 3] += 500
    with pytest.raises(InputError, match="outside the scan"):
        measure_lumen(volume, replace(segmentation, ijk_to_ras=elsewhere))


def test_two_points_are_enough_and_the_figure_follows_moved_points():
    phantom = ArteryPhantom(percent=70, shape="eccentric", calcified=1)
    volume = scan_of(phantom)[0]
    artery = measure_between(volume, phantom.point(-22) + 0.5, phantom.point(22)).arteries[0]
    assert artery.stenosis.percent == pytest.approx(70, abs=5)
    moved = stenosis_at(
        artery.profile, *(artery.profile.nearest(phantom.point(s)) for s in (10, 18)), "NASCET"
    )
    assert moved.percent < 5
    with pytest.raises(InputError, match="into the lumen"):
        measure_between(volume, phantom.point(-15) + np.array([6, 0, 0]), phantom.point(22))


def test_a_real_normal_common_carotid_has_no_stenosis(real_data):
    volume = read_volume(real_data / "ct/arch-contrast.nii.gz")
    stenosis = measure_between(volume, *volume.ras_of([(26, 129, 220), (69, 107, 229)])).arteries[0].stenosis
    assert stenosis.percent < 15
    assert 5 < stenosis.reference_diameter_mm < 7.5


def test_the_command_writes_a_row_an_artery_and_the_profiles(tmp_path):
    volume, segmentation = relabelled(MODERATE, 20, 99, 10, "Artery")
    write_volume(volume, tmp_path / "scan.nii.gz")
    write_segmentation(segmentation, tmp_path / "arteries.seg.nrrd")
    assert (
        main(
            ["lumen", str(tmp_path / "scan.nii.gz"), str(tmp_path / "arteries.seg.nrrd"), "-o", str(tmp_path)]
        )
        == 0
    )
    carotid, unnamed, *_ = csv.DictReader((tmp_path / "lumen.csv").read_text("utf-8-sig").splitlines())
    lesion = next(csv.DictReader((tmp_path / "lesions.csv").read_text("utf-8-sig").splitlines()))
    assert (lesion["vessel"], lesion["kind"]) == ("RICA", "stenosis")
    assert float(lesion["stenosis_low_percent"]) < 60 < float(lesion["stenosis_high_percent"])
    assert (carotid["vessel"], carotid["definition"], carotid["grade"]) == ("RICA", "NASCET", "moderate")
    assert float(carotid["stenosis_percent"]) == pytest.approx(60, abs=5)
    assert (unnamed["status"], unnamed["stenosis_percent"]) == ("not assessed", "")
    sections = list(csv.DictReader((tmp_path / "lumen_profiles.csv").read_text().splitlines()))
    assert min(float(row["min_diameter_mm"] or "inf") for row in sections) == pytest.approx(2, abs=0.2)
