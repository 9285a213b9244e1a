from dataclasses import replace
from itertools import permutations

import nibabel
import numpy as np
import pytest
from support.flow_phantom import RR_MS, flow_phantom
from support.pcmri_files import complex_difference, write_nifti, write_parrec

from VesselSegLogic import InputError, measure_flow, read_phase_contrast
from VesselSegLogic.core.phase_contrast import MissingVencError, UnknownPhaseRangeError, with_venc
from VesselSegLogic.io.pcmri.arrays import phase_contrast_from_arrays
from VesselSegLogic.io.pcmri.read import list_acquisitions

SIEMENS = {
    "Manufacturer": "Siemens",
    "SequenceName": "*fl2d1_v080in",
    "ProtocolName": "flow_150",
    "ImageType": ["DERIVED", "PRIMARY", "P", "RETRO", "DIS2D", "PHASE"],
    "ImageComments": "RR 900 +/- 15; 21 heartbeats",
    "RepetitionTime": 0.2,
}
PHILIPS = {"PhilipsRescaleSlope": 160 / 4095, "PhilipsRescaleIntercept": -80}


@pytest.fixture
def phase(scan):
    """From -4096 to 4094."""
    return np.clip(2 * np.rint(2048 * scan.velocity_cm_s / 80), -4096, 4094).astype(np.int16)


@pytest.fixture
def phase_file(phase, scan, tmp_path):
    return write_nifti(phase, scan.ijk_to_ras, tmp_path / "b.nii")


def codes(scan):
    return [finding.code for finding in scan.findings]


def test_the_venc_is_asked_for_and_never_guessed(phase_file):
    with pytest.raises(MissingVencError, match="--venc"):
        read_phase_contrast(phase_file)


@pytest.mark.parametrize(
    ("low", "high"),
    [
        (-4096, 4096),
        (0, 4096),
        (-np.pi, np.pi),
        (0, 2 * np.pi),
        (-3142, 3142),
        (-80, 80),
        (-800, 800),
        (-0.8, 0.8),
    ],
)
def test_each_listed_range_gives_the_velocity(low, high, scan, tmp_path):
    values = low + (scan.velocity_cm_s / 80 + 1) / 2 * (high - low)
    read = read_phase_contrast(write_nifti(values, scan.ijk_to_ras, tmp_path / "a.nii"), venc_cm_s=80)
    np.testing.assert_allclose(read.velocity_cm_s, scan.velocity_cm_s, atol=0.02)


@pytest.mark.parametrize(
    ("low", "high"), [(-1000, 1000), (-180, 180), (-1, 1), (-2048, 2047), (0, 255), (-60, 60)]
)
def test_any_other_range_is_asked_for(low, high, scan, tmp_path):
    values = low + (scan.velocity_cm_s / 80 + 1) / 2 * (high - low)
    path = write_nifti(values, scan.ijk_to_ras, tmp_path / "a.nii")
    with pytest.raises(InputError, match="--phase-range"):
        read_phase_contrast(path, venc_cm_s=80)
    read = read_phase_contrast(path, venc_cm_s=80, phase_range=(low, high))
    np.testing.assert_allclose(read.velocity_cm_s, scan.velocity_cm_s, atol=0.01)


def test_values_that_do_not_fill_a_range_are_not_taken_for_radians(scan):
    slow = scan.velocity_cm_s * (scan.magnitude > 100) / 20
    with pytest.raises(UnknownPhaseRangeError):
        phase_contrast_from_arrays(slow, scan.ijk_to_ras, venc_cm_s=80)


def test_even_numbers_tell_the_siemens_range_where_nothing_fills_it(phase, scan):
    tissue = scan.magnitude > 100
    read = phase_contrast_from_arrays(phase * tissue, scan.ijk_to_ras, venc_cm_s=80)
    np.testing.assert_allclose(read.velocity_cm_s, scan.velocity_cm_s * tissue, atol=0.02)


@pytest.mark.parametrize("phase_range", [(-np.pi, np.pi), (0, 4095), (1, 1), (np.nan, 1)])
def test_a_range_that_does_not_fit_is_refused(phase_range, phase_file):
    with pytest.raises(InputError, match="range"):
        read_phase_contrast(phase_file, venc_cm_s=80, phase_range=phase_range)


@pytest.mark.parametrize("venc", [0, -80, np.nan, 1500])
def test_an_absurd_venc_is_refused(venc, phase_file):
    with pytest.raises(InputError, match="VENC"):
        read_phase_contrast(phase_file, venc_cm_s=venc)


def test_a_siemens_sidecar_gives_the_venc_and_the_timing_ignores_the_tr(phase, scan, rois, tmp_path):
    read = read_phase_contrast(write_nifti(phase, scan.ijk_to_ras, tmp_path / "a_ph.nii.gz", **SIEMENS))
    assert read.venc_cm_s == 80
    assert measure_flow(read, rois).frame_times_ms == pytest.approx(scan.frame_times_ms)


def test_the_tr_is_the_frame_step_of_a_prospective_siemens_scan(phase, scan, tmp_path):
    sidecar = SIEMENS | {"ImageType": ["DERIVED", "PRIMARY", "P"], "RepetitionTime": 0.15}
    read = read_phase_contrast(write_nifti(phase, scan.ijk_to_ras, tmp_path / "a.nii", **sidecar))
    assert read.frame_times_ms == pytest.approx((0, 150, 300, 450))


def test_the_heartbeat_survives_in_the_header_without_a_sidecar(phase, scan, tmp_path):
    image = nibabel.Nifti1Image(phase[:, None].T, scan.ijk_to_ras)
    image.header["aux_file"] = "RR 897 +/- 82; 180 hear"
    nibabel.save(image, tmp_path / "a.nii")
    assert read_phase_contrast(tmp_path, venc_cm_s=80).rr_interval_ms == 897


def test_a_sidecar_may_state_the_unit_the_venc_and_the_times(scan, tmp_path):
    sidecar = {"Units": "m/s", "VelocityEncoding": 80, "RRInterval": RR_MS, "TriggerTimes": [30, 20, 10, 0]}
    read = read_phase_contrast(
        write_nifti(scan.velocity_cm_s / 100, scan.ijk_to_ras, tmp_path / "a.nii", **sidecar)
    )
    np.testing.assert_allclose(read.velocity_cm_s, scan.velocity_cm_s[::-1], atol=1e-4)
    assert (read.frame_times_ms, read.rr_interval_ms) == ((0, 10, 20, 30), RR_MS)


@pytest.mark.parametrize("times", [{"TriggerTimes": [0, 0.225, 0.45, 0.675]}, {"RRInterval": 0.9}])
def test_times_in_seconds_are_refused(scan, tmp_path, times):
    path = write_nifti(scan.velocity_cm_s, scan.ijk_to_ras, tmp_path / "a.nii", Units="cm/s", **times)
    with pytest.raises(InputError, match="in milliseconds"):
        read_phase_contrast(path, venc_cm_s=80)


def test_a_blank_frame_is_refused(scan, tmp_path):
    velocity = scan.velocity_cm_s * np.float32([1, 1, 0, 1])[:, None, None]
    with pytest.raises(InputError, match="Frame 3 of the phase is blank"):
        read_phase_contrast(write_nifti(velocity, scan.ijk_to_ras, tmp_path / "a.nii"), venc_cm_s=80)


def test_a_philips_cine_with_a_file_for_each_frame_is_joined_in_order_and_never_read_in_part(scan, tmp_path):
    suffixes = ("", "_t90", "_t180", "_t270")
    for frame, suffix in enumerate(suffixes):
        magnitudes = [complex_difference(scan)[frame], scan.magnitude[frame]]
        write_nifti(magnitudes, scan.ijk_to_ras, tmp_path / f"a{suffix}.nii")
        write_nifti([scan.velocity_cm_s[frame]], scan.ijk_to_ras, tmp_path / f"a_ph{suffix}.nii", **PHILIPS)
    read = read_phase_contrast(tmp_path)
    np.testing.assert_allclose(read.velocity_cm_s, scan.velocity_cm_s, atol=1e-4)
    np.testing.assert_array_equal(read.magnitude, scan.magnitude)
    assert read.frame_times_ms == (0, 90, 180, 270)
    with pytest.raises(InputError, match="Only 1 of the scan's 4 frames"):
        read_phase_contrast(tmp_path / "a_ph.nii")


@pytest.mark.parametrize("name", ["a_t{}_ph.nii", "a_ph_t{}.nii"])
def test_visits_named_like_trigger_times_stay_apart(name, scan, tmp_path):
    for visit in (1, 2, 15):
        path = tmp_path / name.format(visit)
        write_nifti(scan.velocity_cm_s, scan.ijk_to_ras, path, TriggerDelayTime=78, **PHILIPS)
    assert [len(found.phase) for found in list_acquisitions(tmp_path)] == [4, 4, 4]


@pytest.mark.parametrize(("venc", "per_venc"), [(80, 80), (80, np.pi), (10, np.pi), (80, 0.8), (80, 800)])
def test_philips_velocity_converted_under_its_old_sidecar_is_not_taken_for_cm_s(
    venc, per_venc, scan, tmp_path
):
    sidecar = {"PhilipsRescaleSlope": 2 * venc / 4095, "PhilipsRescaleIntercept": -venc}
    path = write_nifti(scan.velocity_cm_s / 80 * per_venc, scan.ijk_to_ras, tmp_path / "a.nii", **sidecar)
    np.testing.assert_allclose(
        read_phase_contrast(path).velocity_cm_s, scan.velocity_cm_s / 80 * venc, atol=0.01
    )


def test_unsigned_phase_beside_its_magnitude_is_read_with_the_users_range(scan, tmp_path):
    write_nifti(scan.magnitude, scan.ijk_to_ras, tmp_path / "phase_contrast_mag.nii")
    path = write_nifti((scan.velocity_cm_s / 80 + 1) * 127.5, scan.ijk_to_ras, tmp_path / "phase.nii")
    with pytest.raises(InputError, match=r"phase\.nii has no negative .*--phase-range"):
        read_phase_contrast(tmp_path, venc_cm_s=80)
    read = read_phase_contrast(tmp_path, venc_cm_s=80, phase_range=(0, 255))
    np.testing.assert_allclose(read.velocity_cm_s, scan.velocity_cm_s, atol=0.01)
    np.testing.assert_array_equal(read.magnitude, scan.magnitude)
    path.rename(tmp_path / "b.nii")
    with pytest.raises(InputError, match="give it alone"):
        read_phase_contrast(tmp_path, venc_cm_s=80, phase_range=(0, 255))


def test_a_magnitude_that_an_old_sidecar_calls_phase_is_a_magnitude(phase_file, scan, tmp_path):
    write_nifti(scan.magnitude, scan.ijk_to_ras, tmp_path / "a.nii", ImageType=["", "", "M", "PHASE"])
    np.testing.assert_array_equal(read_phase_contrast(tmp_path, venc_cm_s=80).magnitude, scan.magnitude)


def test_a_magnitude_from_a_velocity_series_is_a_magnitude(phase_file, scan, tmp_path):
    write_nifti(
        scan.magnitude, scan.ijk_to_ras, tmp_path / "a.nii", ImageType=["", "", "VELOCITY", "MAGNITUDE"]
    )
    np.testing.assert_array_equal(read_phase_contrast(tmp_path, venc_cm_s=80).magnitude, scan.magnitude)


def test_ge_phase_that_may_be_weighted_is_not_taken_for_another_range(phase, scan, tmp_path):
    path = write_nifti(phase, scan.ijk_to_ras, tmp_path / "a.nii", Manufacturer="GE")
    with pytest.raises(UnknownPhaseRangeError, match="magnitude-weighted"):
        read_phase_contrast(path, venc_cm_s=80)


def test_anatomy_and_phase_are_picked_from_bare_files_in_any_order(phase_file, scan, rois, tmp_path):
    others = {"a.nii": scan.magnitude, "b_1.nii": complex_difference(scan), "b_2.nii": rois.array}
    paths = [write_nifti(frames, scan.ijk_to_ras, tmp_path / name) for name, frames in others.items()]
    for order in ([phase_file, *paths], [*paths, phase_file], tmp_path):
        np.testing.assert_array_equal(read_phase_contrast(order, venc_cm_s=80).magnitude, scan.magnitude)
    without_anatomy = read_phase_contrast([phase_file, *paths[1:]], venc_cm_s=80)
    assert (without_anatomy.magnitude, codes(without_anatomy)) == (None, ["magnitude_unused"])


def test_two_magnitudes_stacked_in_one_file_are_parted(phase_file, scan, tmp_path):
    write_nifti(
        np.concatenate([complex_difference(scan), scan.magnitude]), scan.ijk_to_ras, tmp_path / "a.nii"
    )
    np.testing.assert_array_equal(read_phase_contrast(tmp_path, venc_cm_s=80).magnitude, scan.magnitude)


def test_phase_and_magnitude_stacked_in_one_file_are_parted(phase, scan, tmp_path):
    write_nifti(np.concatenate([phase, scan.magnitude]), scan.ijk_to_ras, tmp_path / "a.nii")
    read = read_phase_contrast(tmp_path, venc_cm_s=80)
    np.testing.assert_allclose(read.velocity_cm_s, scan.velocity_cm_s, atol=0.05)
    np.testing.assert_array_equal(read.magnitude, scan.magnitude)


def test_a_magnitude_stored_flipped_is_laid_on_the_phase(phase_file, scan, tmp_path):
    flip = np.array([[-1, 0, 0, 127], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    write_nifti(scan.magnitude[:, :, ::-1], scan.ijk_to_ras @ flip, tmp_path / "a.nii")
    read = read_phase_contrast(tmp_path, venc_cm_s=80)
    np.testing.assert_allclose(read.magnitude, scan.magnitude, atol=0.01)
    assert codes(read) == []


def test_a_coarser_magnitude_with_other_frames_is_resolved_and_named(phase_file, scan, tmp_path):
    coarse, _ = flow_phantom(frames=3, size=64, pixel_mm=1.25)
    write_nifti(coarse.magnitude, coarse.ijk_to_ras, tmp_path / "a.nii")
    read = read_phase_contrast(tmp_path, venc_cm_s=80)
    assert np.corrcoef(read.magnitude.ravel(), scan.magnitude.ravel())[0, 1] > 0.95
    assert codes(read) == ["magnitude_resampled", "magnitude_frames_differ"]


def test_a_magnitude_of_another_slice_is_left_out_and_named(phase, scan):
    higher = scan.ijk_to_ras + np.outer([0, 0, 20, 0], [0, 0, 0, 1])
    read = phase_contrast_from_arrays(
        phase, scan.ijk_to_ras, magnitude=scan.magnitude, magnitude_ijk_to_ras=higher, venc_cm_s=80
    )
    assert (read.magnitude, codes(read)) == (None, ["magnitude_unused"])


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_permuted_axes_give_the_same_flows(order, phase, scan, rois, tmp_path):
    image = nibabel.Nifti1Image(phase[:, None].T.transpose(*order, 3), scan.ijk_to_ras[:, [*order, 3]])
    nibabel.save(image, tmp_path / "a.nii")
    flows = measure_flow(read_phase_contrast(tmp_path, venc_cm_s=80), rois).flows_ml_min
    assert flows == pytest.approx(measure_flow(replace(scan, magnitude=None), rois).flows_ml_min, rel=0.002)


@pytest.mark.parametrize("shape", [(128, 128, 2, 2), (128, 128, 4), (128, 128, 1, 2, 2)])
def test_volumes_and_vector_fields_are_refused_as_4d_flow(shape, phase, scan, tmp_path):
    nibabel.save(nibabel.Nifti1Image(phase.T.reshape(shape), scan.ijk_to_ras), tmp_path / "a.nii")
    with pytest.raises(InputError, match="4D flow"):
        read_phase_contrast(tmp_path, venc_cm_s=80)


def test_a_speed_image_is_refused(scan, tmp_path):
    path = write_nifti(complex_difference(scan), scan.ijk_to_ras, tmp_path / "a.nii")
    with pytest.raises(InputError, match="without direction"):
        read_phase_contrast(path, venc_cm_s=80)


def test_nan_is_refused(scan, tmp_path):
    values = np.where(scan.magnitude > 400, np.nan, scan.velocity_cm_s)
    with pytest.raises(InputError, match="NaN"):
        read_phase_contrast(write_nifti(values, scan.ijk_to_ras, tmp_path / "a.nii"), venc_cm_s=80)


@pytest.mark.parametrize(("length", "cause"), [(0, "empty"), (200, "cut short"), (9000, "cut short")])
def test_empty_and_truncated_files_are_named(length, cause, phase_file):
    phase_file.write_bytes(phase_file.read_bytes()[:length])
    with pytest.raises(InputError, match=f"b.nii is {cause}"):
        read_phase_contrast(phase_file, venc_cm_s=80)


@pytest.mark.parametrize("text", ["", "[1]", '{"a":'])
def test_a_damaged_sidecar_is_named(text, phase_file):
    phase_file.with_suffix(".json").write_text(text)
    with pytest.raises(InputError, match=r"b\.json is damaged"):
        read_phase_contrast(phase_file, venc_cm_s=80)


@pytest.mark.parametrize("value", [None, "x", -1, 1e400, [], [[1], 2], {"a": 1}, True])
def test_nonsense_in_a_sidecar_is_passed_over(value, phase, scan, tmp_path):
    keys = (*SIEMENS, "SeriesNumber", "AcquisitionTime", "BaseResolution", "AcquisitionMatrixPE", "Units")
    keys += ("PhilipsRescaleSlope", "PhilipsRescaleIntercept", "PatientID", "RRInterval", "TriggerDelayTime")
    path = write_nifti(phase, scan.ijk_to_ras, tmp_path / "a.nii", **dict.fromkeys(keys, value))
    read = read_phase_contrast(path, venc_cm_s=80)
    np.testing.assert_allclose(read.velocity_cm_s, scan.velocity_cm_s, atol=0.05)
    assert read.acquired_pixel_area_mm2 is None


def test_another_venc_rescales_phase_but_not_velocity(phase, scan):
    from_phase = with_venc(phase_contrast_from_arrays(phase, scan.ijk_to_ras, venc_cm_s=40), 80)
    from_velocity = with_venc(
        phase_contrast_from_arrays(scan.velocity_cm_s, scan.ijk_to_ras, venc_cm_s=80), 40
    )
    for read in (from_phase, from_velocity):
        np.testing.assert_allclose(read.velocity_cm_s, scan.velocity_cm_s, atol=0.05)


def test_going_back_to_the_stated_venc_ends_the_conflict(scan):
    overruled = with_venc(replace(scan, stated_venc_cm_s=80), 40)
    assert (codes(overruled), codes(with_venc(overruled, 80))) == (["venc_conflict"], [])


def test_a_parrec_cine_is_read_from_either_of_its_files(scan, tmp_path):
    write_parrec(scan, tmp_path / "a.PAR")
    for path in (tmp_path, tmp_path / "a.PAR", tmp_path / "a.REC"):
        read = read_phase_contrast(path)
        np.testing.assert_allclose(read.velocity_cm_s, scan.velocity_cm_s, atol=0.04)
        np.testing.assert_allclose(read.magnitude, scan.magnitude, atol=0.51)
        np.testing.assert_allclose(read.ijk_to_ras, scan.ijk_to_ras, atol=1e-3)
        assert read.frame_times_ms == scan.frame_times_ms


def test_faulty_parrec_is_refused_by_cause(scan, tmp_path):
    (path,) = write_parrec(scan, tmp_path / "a.PAR", vencs=(0, 80, 0))
    with pytest.raises(InputError, match="in-plane"):
        read_phase_contrast(path)
    path.with_suffix(".REC").write_bytes(b"short")
    with pytest.raises(InputError, match=r"a\.REC is cut short"):
        read_phase_contrast(path)
    path.with_suffix(".REC").unlink()
    with pytest.raises(InputError, match=r"no \.REC file"):
        read_phase_contrast(path)
    path.write_text("not a header")
    with pytest.raises(InputError, match=r"a\.PAR is cut short"):
        read_phase_contrast(path)


def test_siemens_scaling_in_the_header_marks_a_phase_without_negative_values(scan, tmp_path):
    velocity = np.abs(scan.velocity_cm_s) / 2
    image = nibabel.Nifti1Image(
        np.rint(2048 * (velocity / 80 + 1)).astype(np.int16)[:, None].T, scan.ijk_to_ras
    )
    image.header.set_slope_inter(2, -4096)
    nibabel.save(image, tmp_path / "a.nii")
    np.testing.assert_allclose(read_phase_contrast(tmp_path, venc_cm_s=80).velocity_cm_s, velocity, atol=0.03)
