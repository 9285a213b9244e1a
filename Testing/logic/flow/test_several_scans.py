from dataclasses import replace
from datetime import datetime

import pytest
from support.flow_phantom import NECK, flow_phantom

from VesselSegLogic import InputError, measure_flow
from VesselSegLogic.core.phase_contrast import ScanOrigin
from VesselSegLogic.flow.quantification.combine import combine_flows
from VesselSegLogic.flow.quantification.reserve import measure_reserve
from VesselSegLogic.flow.quantification.result import PARTIAL_VOLUME, PLAIN_SUM

TOTAL = sum(tube.flow_ml_min for tube in NECK if "ECA" not in tube.name)


def measured(tubes=NECK, *, gain=1.0, patient="a", minute=0, **options):
    scan, rois = flow_phantom([replace(tube, peak_cm_s=gain * tube.peak_cm_s) for tube in tubes], frames=1)
    acquired = None if minute is None else datetime(2024, 1, 2, 10, minute)
    return measure_flow(replace(scan, origin=ScanOrigin(patient, None, acquired)), rois, **options)


def codes(result):
    return {finding.code for finding in result.findings}


def test_repeats_give_a_mean_and_a_spread():
    combined = combine_flows([measured(gain=gain) for gain in (0.9, 1.0, 1.1)])
    rica = combined.vessels[0]
    assert (rica.flow_ml_min, 10 * rica.sd_ml_min) == pytest.approx([NECK[0].flow_ml_min] * 2, rel=0.02)
    assert (combined.totals.total_cbf_ml_min, 10 * combined.total_sd_ml_min) == pytest.approx(
        [TOTAL] * 2, rel=0.02
    )
    assert rica.scans == 3
    assert combined.to_dataframe().set_index("vessel").flow_ml_min["total_cbf"] == pytest.approx(
        TOTAL, rel=0.02
    )


def test_one_slice_for_each_artery_gives_one_total_once_all_four_are_there():
    results = [measured([tube]) for tube in NECK if "ECA" not in tube.name]
    combined = combine_flows(results)
    assert combined.totals.total_cbf_ml_min == pytest.approx(TOTAL, rel=0.01)
    assert combined.total_sd_ml_min is None
    assert {f.vessel for f in combined.findings if f.code == "artery_not_found"} == {"RECA", "LECA"}
    assert combine_flows(results[:3]).totals.total_cbf_ml_min is None


def test_repeats_of_opposite_sign_are_reported():
    sinus = [replace(NECK[0], name="Sinus")]
    assert "signs_disagree" in codes(combine_flows([measured(sinus), measured(sinus, gain=-1)]))


def test_a_reserve_between_scans_of_opposite_sign_is_reported():
    sinus = [replace(NECK[0], name="Sinus")]
    assert codes(measure_reserve(measured(sinus), measured(sinus, gain=-1.4, minute=15))) == {
        "signs_disagree"
    }


def test_the_reserve_is_the_rise_in_percent():
    reserve = measure_reserve(measured(), measured(gain=1.4, minute=15))
    assert [row.reserve_percent for row in (*reserve.vessels, reserve.total)] == pytest.approx(
        [40] * 7, abs=1
    )
    assert (reserve.interval_min, reserve.findings) == (15, ())


def test_a_reserve_gives_its_table_in_pandas():
    table = measure_reserve(measured(), measured(gain=1.2, minute=15)).to_dataframe().set_index("vessel")
    assert table.reserve_percent["total_cbf"] == pytest.approx(20, abs=1)


def test_an_artery_missing_from_one_scan_leaves_its_reserve_and_the_total_empty():
    reserve = measure_reserve(measured(), measured(NECK[:5], gain=1.4, minute=15))
    assert (reserve.vessels[5].reserve_percent, reserve.total.reserve_percent) == (None, None)


@pytest.mark.parametrize(
    ("after", "cause"),
    [({"patient": "b", "minute": 30}, "different patients"), ({"minute": 5}, "10 minutes earlier")],
)
def test_another_patient_or_the_wrong_order_is_refused_unless_the_user_insists(after, cause):
    scans = measured(minute=15), measured(gain=1.4, **after)
    with pytest.raises(InputError, match=cause):
        measure_reserve(*scans)
    assert measure_reserve(*scans, check=False).total.reserve_percent == pytest.approx(40, abs=1)


def test_what_cannot_be_checked_is_reported():
    reserve = measure_reserve(measured(patient=None, minute=None), measured(gain=1.4))
    assert codes(reserve) == {"patient_unchecked", "order_unchecked"}


def test_one_scan_given_twice_is_refused():
    with pytest.raises(InputError, match="given twice"):
        measure_reserve(measured(), measured())
    with pytest.raises(InputError, match="given twice"):
        combine_flows([measured(), measured()])


def test_scans_of_two_patients_are_not_combined():
    with pytest.raises(InputError, match="different patients"):
        combine_flows([measured(), measured(gain=1.1, patient="b")])


def test_bare_regions_count_as_one_vessel_only_in_one_place():
    right, left = (replace(tube, name="roi_1") for tube in NECK[:2])
    assert measure_reserve(measured([right]), measured([right], gain=1.4)).vessels[0].reserve_percent == (
        pytest.approx(40, abs=1)
    )
    with pytest.raises(InputError, match="roi_1 lies 40 mm apart"):
        measure_reserve(measured([right]), measured([left]))
    with pytest.raises(InputError, match="roi_1 lies 40 mm apart"):
        combine_flows([measured([right]), measured([left])])


def renamed(result, **names):
    vessels = tuple(replace(vessel, name=names.get(vessel.name, vessel.name)) for vessel in result.vessels)
    rois = replace(result.rois, names={value: names.get(n, n) for value, n in result.rois.names.items()})
    return replace(result, vessels=vessels, rois=rois)


def test_a_name_on_different_vessels_has_no_reserve_and_no_mean():
    scans = measured(), renamed(measured(gain=1.4, minute=15), RICA="RECA", RECA="RICA")
    reserve, combined = measure_reserve(*scans), combine_flows(scans)
    percent = {row.name: row.reserve_percent for row in (*reserve.vessels, reserve.total)}
    assert [name for name, value in percent.items() if value is None] == ["RICA", "RECA", "total_cbf"]
    assert percent["LICA"] == pytest.approx(40, abs=1)
    assert (reserve.findings[0].code, reserve.findings[0].vessel) == ("different_vessels", "RECA")
    assert "called RICA" in reserve.findings[0].message
    assert [vessel.name for vessel in combined.vessels if vessel.flow_ml_min is None] == ["RICA", "RECA"]
    assert combined.totals.total_cbf_ml_min is None


def test_corrected_flows_are_never_compared_with_plain_sums():
    plain, after = (measured(gain=gain, correct_partial_volume=False) for gain in (1, 1.4))
    vessels = [replace(v, flow_ml_min=0.8 * v.flow_ml_min, method=PARTIAL_VOLUME) for v in plain.vessels]
    totals = replace(plain.totals, total_cbf_ml_min=0.8 * plain.total_cbf_ml_min)
    before = replace(plain, vessels=tuple(vessels), totals=totals)
    reserve, combined = measure_reserve(before, after), combine_flows([before, after])
    rows = (*reserve.vessels, reserve.total)
    assert [row.reserve_percent for row in rows] == pytest.approx([40] * 7, abs=1)
    assert combined.totals.total_cbf_ml_min == pytest.approx(1.2 * TOTAL, rel=0.02)
    assert {row.method for row in (*rows, *combined.vessels)} == {PLAIN_SUM}
    assert "plain_sums_compared" in codes(reserve) & codes(combined)


def test_a_flow_that_cannot_be_told_from_zero_has_no_reserve():
    before = measured()
    unsure = replace(before.vessels[4], flow_ml_min=2.0, uncertainty_ml_min=3.0)
    before = replace(before, vessels=(*before.vessels[:4], unsure, before.vessels[5]))
    assert measure_reserve(before, measured(gain=1.4)).vessels[4].reserve_percent is None


def test_a_part_of_the_lumen_names_the_vessel_but_is_no_plain_sum_of_it():
    (scan, rois), (later, _) = (flow_phantom(frames=1, seed=seed) for seed in (0, 1))
    lumen = rois.array[0] == 2
    part = replace(rois, array=rois.array * ~(lumen & (lumen.cumsum(axis=1) > 3)))
    for is_corrected, expected in ((True, pytest.approx(0, abs=5)), (False, None)):
        pair = (
            measure_flow(*one, correct_partial_volume=is_corrected) for one in ((scan, rois), (later, part))
        )
        assert measure_reserve(*pair).vessels[1].reserve_percent == expected


def test_an_artery_that_has_a_region_but_no_flow_counts_as_occluded_in_no_combined_total():
    rois = flow_phantom(frames=1)[1]
    results = [measure_flow(flow_phantom(NECK[:5], frames=1, seed=seed)[0], rois) for seed in (0, 1)]
    combined = combine_flows(results, occluded=["LVA"])
    assert combined.totals.total_cbf_ml_min is None
    assert "occlusion_contradicted" in {finding.code for finding in combined.findings}
