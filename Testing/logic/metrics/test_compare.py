import numpy as np
import pytest
import torch
from monai import metrics as monai
from scipy import ndimage
from sklearn import metrics as sklearn
from support.label_maps import label_volume, winding_tubes

from VesselSegLogic import InputError, Segmentation, Volume, compare

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def blobs(rng, shape):
    return ndimage.gaussian_filter(rng.normal(size=shape), 1.5) > 0.06


def named(array, names):
    return Segmentation(array, np.eye(4), names)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("shape", [(18, 20, 22), (1, 40, 44)])
def test_every_score_agrees_with_monai_and_scikit_learn(seed, shape):
    rng = np.random.default_rng(seed)
    spacing = rng.uniform(0.3, 2.5, 3).tolist()
    predicted, true = blobs(rng, shape), blobs(rng, shape)
    scores = compare(label_volume(predicted, spacing), label_volume(true, spacing), tolerance_mm=1.5)["all"]

    masks = [torch.from_numpy(mask.squeeze())[None, None] for mask in (predicted, true)]
    options = {"include_background": True, "spacing": spacing[-masks[0].ndim + 2 :]}
    flat = (true.ravel(), predicted.ravel())
    pieces = [ndimage.label(mask, np.ones((3, 3, 3)))[1] for mask in (predicted, true)]
    expected = {
        "dice": sklearn.f1_score(*flat),
        "iou": sklearn.jaccard_score(*flat),
        "precision": sklearn.precision_score(*flat),
        "recall": sklearn.recall_score(*flat),
        "hd95_mm": monai.compute_hausdorff_distance(*masks, percentile=95, **options),
        "assd_mm": monai.compute_average_surface_distance(*masks, symmetric=True, **options),
        "surface_dice": monai.compute_surface_dice(*masks, [1.5], **options),
        "component_error": abs(pieces[0] - pieces[1]),
        "volume_difference_percent": 100 * (predicted.sum() / true.sum() - 1),
        "reference_volume_mm3": true.sum() * np.prod(spacing),
    }
    for name, value in expected.items():
        assert getattr(scores, name) == pytest.approx(float(value), rel=1e-5), name


def test_distances_on_a_tilted_grid_are_those_in_the_patient():
    predicted, true = np.zeros((2, 4, 4, 4), np.uint8)
    predicted[1, 1, 1] = true[2, 2, 1] = 1
    tilted = np.eye(4)
    tilted[1, 2] = -0.8
    assert compare(Volume(predicted, tilted), Volume(true, tilted))["all"].hd95_mm == pytest.approx(
        np.hypot(1, 0.2)
    )


def test_a_missed_or_invented_artery_scores_zero_and_stays_in_the_mean(two_bars):
    prediction = named(two_bars, {1: "RICA", 2: "RVA"})
    comparison = compare(prediction, named(two_bars, {1: "RICA", 2: "LVA"}), vessels=["RICA", "BA"])
    statuses = {name: scores.status for name, scores in comparison.items()}
    assert statuses == {"RICA": "found", "LVA": "missed", "RVA": "invented", "BA": "absent", "all": "found"}
    for scores in (comparison["LVA"], comparison["RVA"]):
        assert (scores.dice, scores.iou, scores.cldice, scores.surface_dice) == (0, 0, 0, 0)
        assert (scores.hd95_mm, scores.assd_mm, scores.component_error) == (None, None, 1)
    assert (comparison["LVA"].precision, comparison["LVA"].recall) == (None, 0)
    assert comparison["BA"].dice is None
    assert comparison.mean_dice == pytest.approx(1 / 3)


def test_two_empty_maps_have_no_scores():
    empty = label_volume(np.zeros((4, 4, 4), np.uint8))
    comparison = compare(empty, empty)
    assert list(comparison) == ["all"]
    assert (comparison["all"].status, comparison["all"].dice, comparison.mean_dice) == ("absent", None, None)


def test_regions_pair_by_name_whatever_their_values_and_letter_case(two_bars):
    swapped = np.array([0, 2, 1], np.uint8)[two_bars]
    comparison = compare(named(swapped, {2: "rica", 1: "Sinus"}), named(two_bars, {1: "RICA", 2: "Sinus"}))
    assert {name: scores.dice for name, scores in comparison.items()} == {"RICA": 1, "Sinus": 1, "all": 1}
    assert not comparison.findings


def test_bare_values_pair_by_value_and_name_no_artery(two_bars):
    assert list(compare(label_volume(two_bars), label_volume(two_bars.astype(float)))) == [
        "roi_1",
        "roi_2",
        "all",
    ]


def test_a_named_map_pairs_with_a_bare_one_by_value_and_says_so(two_bars):
    comparison = compare(named(two_bars, {1: "RICA", 2: "LICA"}), label_volume(two_bars))
    assert comparison["LICA"].dice == 1
    assert [finding.code for finding in comparison.findings] == ["paired_by_value"]


def test_a_left_carotid_is_no_right_one_for_having_its_value(two_bars):
    bar = (two_bars == 1).astype(np.uint8)
    assert compare(named(bar, {1: "LICA"}), named(bar, {1: "RICA"})).mean_dice == 0


def restored(volume, order, flip):
    """The same map stored with permuted axes, one of them flipped."""
    steps = volume.ijk_to_ras[:3, 2::-1][:, order]
    array = np.flip(volume.array.transpose(order), flip)
    matrix = np.eye(4)
    matrix[:3, 3] = volume.ijk_to_ras[:3, 3] + steps[:, flip] * (array.shape[flip] - 1)
    steps[:, flip] *= -1
    matrix[:3, :3] = steps[:, ::-1]
    return Volume(array, matrix)


@pytest.mark.parametrize(("order", "flip"), [([0, 1, 2], 2), ([2, 0, 1], 0), ([1, 0, 2], 1)])
def test_no_score_depends_on_how_the_axes_are_stored(order, flip):
    prediction, reference = (
        label_volume(winding_tubes((30, 32, 34), (3, 2), seed=1, jitter=jitter), (1.0, 0.5, 0.75))
        for jitter in (2, 0)
    )
    expected = compare(prediction, reference)
    for other in (
        compare(restored(prediction, order, flip), reference),
        compare(prediction, restored(reference, order, flip)),
    ):
        assert not other.findings
        for name, scores in expected.items():
            assert vars(other[name]) == pytest.approx(vars(scores))


def test_what_is_predicted_outside_a_cropped_reference_still_counts(two_bars):
    matrix = np.eye(4)
    matrix[:3, 3] = (2, 2, 1)
    scores = compare(label_volume(two_bars), Volume(two_bars[1:11, 2:5, 2:5], matrix))["all"]
    assert (scores.precision, scores.recall) == (0.5, 1)


def test_a_finer_prediction_is_resampled_and_the_result_says_so(two_bars):
    matrix = np.diag([0.5, 0.5, 0.5, 1])
    matrix[:3, 3] = -0.25
    comparison = compare(
        Volume(np.kron(two_bars, np.ones((2, 2, 2), np.uint8)), matrix), label_volume(two_bars)
    )
    assert comparison.mean_dice == 1
    assert [finding.code for finding in comparison.findings] == ["resampled"]


def test_slices_that_differ_only_in_thickness_are_the_same(two_bars):
    assert compare(label_volume(two_bars[5:6], (6, 1, 1)), label_volume(two_bars[5:6]))["all"].dice == 1


def test_maps_of_different_places_are_refused(two_bars):
    elsewhere = np.eye(4)
    elsewhere[0, 3] = 100
    with pytest.raises(InputError, match="different places"):
        compare(Volume(two_bars, elsewhere), label_volume(two_bars))


@pytest.mark.parametrize("value", [0.5, np.nan, np.inf, -1000])
def test_an_image_is_not_taken_for_a_label_map(two_bars, value):
    with pytest.raises(InputError, match="prediction is not a label map"):
        compare(label_volume(np.where(two_bars, value, 0)), label_volume(two_bars))
