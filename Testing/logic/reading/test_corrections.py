from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from support.artery_tree import tree
from support.neck_phantom import MISSED, TUBES, along, neck, true_reading

from VesselSegLogic import InputError, Segmentation, read_volume
from VesselSegLogic.core.arteries import VEIN
from VesselSegLogic.cta.lumen import edits
from VesselSegLogic.cta.lumen.lesions import lesion_over
from VesselSegLogic.cta.lumen.record import from_record, to_record
from VesselSegLogic.cta.lumen.result import GAP, OCCLUSION, UNSEEN, LumenResult
from VesselSegLogic.cta.reading.branches import branch_at, with_corrected, with_name
from VesselSegLogic.cta.reading.gaps import clot_of, points_across
from VesselSegLogic.cta.reading.reading import Reading
from VesselSegLogic.cta.reading.tracing import trace_artery
from VesselSegLogic.jobs.export_folder import Exportable, _with_reading
from VesselSegLogic.worker import cta_steps


def name_at(arteries, ras):
    return arteries.names.get(arteries.array[tuple(arteries.kji_of(ras).round().astype(int))])


def voxels_of(arteries, name):
    (value,) = (value for value, other in arteries.names.items() if other == name)
    return np.flatnonzero(arteries.array == value)


def volume_mm3(arteries, name):
    return len(voxels_of(arteries, name)) * arteries.voxel_volume_mm3


@pytest.mark.parametrize("shares", [[0.5], [0.06, 0.3, 0.7, 0.94]], ids=["one click", "four clicks"])
def test_a_missed_artery_is_traced_at_its_own_width_and_nothing_else_changes(shares):
    scan, arteries, tissues = neck()
    points = [along(MISSED, share) + np.array([0.4, 0, 0]) for share in shares]
    traced, length_mm = trace_artery(scan, arteries, points, "right vertebral", tissues)
    assert length_mm == pytest.approx(80, rel=0.1)
    assert volume_mm3(traced, "RVA") == pytest.approx(np.pi * 1.5**2 * 80, rel=0.2)
    np.testing.assert_array_equal(np.where(traced.array == 5, 0, traced.array), arteries.array)


@pytest.mark.parametrize("heights_mm", [[55], [48, 62]], ids=["from inside", "from both ends"])
def test_a_gap_is_closed(heights_mm):
    scan, arteries, _ = neck()
    cut = arteries.array.copy()
    cut[100:120][cut[100:120] == 1] = 0
    bridged, _ = trace_artery(scan, replace(arteries, array=cut), [(15, 0, s) for s in heights_mm], "RICA")
    assert ndimage.label(bridged.array == 1)[1] == 1
    assert volume_mm3(bridged, "RICA") == pytest.approx(volume_mm3(arteries, "RICA"), rel=0.03)


def test_a_gap_that_stays_open_is_not_called_bridged(monkeypatch):
    scan, arteries, tissues = neck()
    cut = arteries.array.copy()
    cut[100:120][cut[100:120] == 2] = 0
    lumen = true_reading().lumen
    route = lumen.route("LICA")
    gap = replace(
        lesion_over(route, UNSEEN, slice(*(route.nearest((-15, 0, s)) for s in (50, 60)))), cause=GAP
    )
    lumen = replace(lumen, lesions=(gap,))
    monkeypatch.setattr(cta_steps, "measure", lambda *_arguments, **_options: lumen)
    with pytest.raises(InputError, match="No lumen was found across the gap"):
        cta_steps.trace(
            scan, replace(arteries, array=cut), lumen, points_across(lumen, gap), "LICA", tissues, is_gap=True
        )


def test_an_artery_is_extended_from_the_end_of_its_mask_and_keeps_out_of_a_vein_that_touches_it():
    scan, arteries, tissues = neck()
    cut, is_vein = arteries.array.copy(), np.roll(arteries.array == 2, 9, axis=1) & (arteries.array == 0)
    cut[100:][cut[100:] == 2] = 0
    scan = scan.with_array(np.where(is_vein, scan.array[arteries.array == 2].max(), scan.array))
    tissues = tissues.with_array(np.where(is_vein, VEIN, tissues.array))
    extended, length_mm = trace_artery(scan, replace(arteries, array=cut), [(-15, 0, 48)], "LICA", tissues)
    assert length_mm == pytest.approx(30, abs=2)
    assert volume_mm3(extended, "LICA") == pytest.approx(volume_mm3(arteries, "LICA"), rel=0.05)
    assert not extended.array[is_vein].any()


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        ([(5, 0, 40)], "not enhanced"),
        ([(15, 0, 60)], "already in RICA"),
        ([(15, 0, 25), (15, 0, 60)], "already measured as RICA"),
        ([(-15, 0, 10), (-15, 0, 99)], "outside the scan"),
        ([], "no point"),
    ],
)
def test_a_click_that_adds_nothing_says_why(points, cause):
    with pytest.raises(InputError, match=cause):
        trace_artery(*neck()[:2], points, "Path")


def test_a_click_in_a_real_carotid_follows_it_to_the_arch_and_no_further(real_data):
    scan = read_volume(real_data / "ct/arch-contrast.nii.gz")
    empty = Segmentation(np.zeros(scan.array.shape, np.uint8), scan.ijk_to_ras)
    traced, length_mm = trace_artery(scan, empty, [scan.ras_of((66, 109, 228))], "LCCA")
    assert 45 < length_mm < 70
    assert 5.5 < 2 * np.sqrt(volume_mm3(traced, "LCCA") / length_mm / np.pi) < 7.5


def test_a_click_takes_a_side_branch_without_its_trunk_and_a_trunk_with_its_twigs():
    arteries = neck()[1]
    joined = with_name(arteries, np.flatnonzero(arteries.array == 10), "LICA")
    assert "Artery" not in joined.names.values()
    branch, name = branch_at(joined, along(TUBES["Artery"], 0.8))
    pruned = with_name(joined, branch, None)
    assert name == "LICA"
    assert name_at(pruned, along(TUBES["Artery"], 0.6)) is None
    assert (pruned.array[arteries.array == 2] == 2).all()
    trunk, _ = branch_at(joined, (-15, 0, 70))
    assert len(trunk) == np.count_nonzero(joined.array == 2)


def test_a_named_branch_takes_any_name_and_a_miss_is_refused():
    arteries = neck()[1]
    branch, _ = branch_at(arteries, along(TUBES["Artery"], 0.5) + np.array([0, 2.5, 0]))
    for typed, name in (("l-eca", "LECA"), (" Ast ä ", "Ast ä")):
        assert volume_mm3(with_name(arteries, branch, typed), name) == volume_mm3(arteries, "Artery")
    with pytest.raises(InputError, match="no artery at"):
        branch_at(arteries, (0, 0, 40))


def test_a_rerun_keeps_the_segments_that_the_reader_changed_and_renews_the_others():
    found = neck()[1]
    corrected = with_name(found, np.flatnonzero(found.array == 10), "LECA")
    corrected = with_name(corrected, np.flatnonzero(found.array == 1)[:50], None)
    kept = with_corrected(found, corrected, {"Artery", "LECA"})
    assert set(kept.names.values()) == {"RCCA", "RICA", "RECA", "LICA", "LECA"}
    assert volume_mm3(kept, "RICA") == volume_mm3(found, "RICA")
    assert volume_mm3(kept, "LECA") == volume_mm3(found, "Artery")


def test_measuring_again_is_told_where_an_occlusion_was_found_but_not_of_one_that_the_reader_added():
    scan, lumen = neck()[0], true_reading().lumen
    lumen, _ = edits.add_lesion(lumen, "LICA", 60, OCCLUSION)
    assert clot_of(lumen, scan) is None
    found = replace(lumen, lesions=tuple(replace(one, review="") for one in lumen.lesions))
    assert [name_at(clot_of(found, scan), (-15, 0, s)) for s in (32, 36)] == ["LICA", None]


def test_removing_an_open_artery_makes_no_occlusion_then_or_at_the_next_measurement():
    far_from_its_twin = ((-28, -3, 26, 1.7), (-36, -24, 55, 1.7), (-36, -24, 100, 1.7), (0, -14, 122, 1.6))
    scan, arteries, _ = tree(LVA=far_from_its_twin, Artery=((22, 8, 58, 1), (35, 15, 62, 1)))
    before = cta_steps.measure(scan, arteries, LumenResult(()))
    removed = cta_steps.rename_branch(scan, arteries, before, (-36, -24, 80), None)
    again = cta_steps.measure(scan, removed.after.unpacked(), removed.lumen)
    edited = Exportable(segmentation=removed.after.unpacked(), made="SEMIAUTOMATIC", scan=scan)
    exported = _with_reading(edited, Reading(removed.lumen), is_current=False)
    for lumen in (removed.lumen, again, exported.measured):
        assert OCCLUSION not in [one.kind for one in lumen.lesions]
        assert "Its mask was removed" in lumen.artery("LVA").note


def test_an_absent_artery_stays_a_finding_without_the_unnamed_ones_and_a_removed_one_says_so():
    scan, arteries, _ = tree(LECA=(), Artery=((22, 8, 58, 1), (35, 15, 62, 1)))
    lumen = cta_steps.measure(scan, arteries, LumenResult(()))
    for name in ("Artery", "LACA"):
        arteries = with_name(arteries, voxels_of(arteries, name), None)
        lumen = cta_steps.measure(scan, arteries, from_record(to_record(lumen)), after_removal=True)
    for result in (lumen, cta_steps.measure(scan, arteries, lumen)):
        assert "absent, missed or occluded" in result.artery("LECA").note
        assert "Its mask was removed" in result.artery("LACA").note
