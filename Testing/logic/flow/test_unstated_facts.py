"""What a scan's files leave unsaid is neither invented nor passed over."""

from dataclasses import replace

import numpy as np
import pytest
from support.flow_phantom import Tube, flow_phantom
from support.pcmri_files import rewrite, write_ge, write_nifti, write_philips, write_siemens

from VesselSegLogic import InputError, measure_flow, read_phase_contrast
from VesselSegLogic.io.export.phase_contrast import write_phase_contrast

TUBE = Tube("Tube", 0, 0, 4, 70, swing=0.9)  # It aliases in systole.
CINE, ROIS = flow_phantom([TUBE], frames=20, size=64)
PHILIPS = {"Manufacturer": "Philips", "PhilipsRescaleSlope": 160 / 4095, "PhilipsRescaleIntercept": -80}


def codes(scan):
    return {finding.code for finding in scan.findings}


def shuffled(paths, *keywords):
    """Take attributes out of the files, and give them names that say nothing."""
    rewrite(paths, lambda dataset: [delattr(dataset, keyword) for keyword in keywords])
    for path, number in zip(paths, np.random.default_rng(0).permutation(len(paths)), strict=True):
        path.rename(path.with_name(f"{number:03}"))
    return paths[0].parent


def test_frames_of_unknown_order_get_no_times_and_keep_the_figures_that_need_none(tmp_path):
    scan = read_phase_contrast(shuffled(write_siemens(CINE, tmp_path / "a"), "TriggerTime", "InstanceNumber"))
    write_phase_contrast(scan, tmp_path)
    for read in (scan, read_phase_contrast(tmp_path / "phase.nii.gz")):
        result = measure_flow(read, ROIS)
        assert (result.frame_times_ms, codes(read)) == (None, {"frames_unordered"})
        assert result.vessels[0].flow_ml_min == pytest.approx(TUBE.flow_ml_min, rel=0.02)
        assert result.vessels[0].pulsatility_index == pytest.approx(2 * TUBE.swing, abs=0.03)


@pytest.mark.parametrize("lost", ["TriggerTime", "InstanceNumber"])
def test_either_attribute_orders_the_frames(lost, tmp_path):
    scan = read_phase_contrast(shuffled(write_siemens(CINE, tmp_path), lost))
    np.testing.assert_allclose(scan.velocity_cm_s, CINE.velocity_cm_s, atol=0.05)
    assert (scan.is_ordered, codes(scan)) == (True, set())


def test_philipss_own_frame_number_orders_them_too(tmp_path):
    paths = write_philips(CINE, tmp_path)
    rewrite(paths, lambda dataset: dataset.add_new(0x20011008, "IS", (dataset.InstanceNumber - 1) % 20 + 1))
    scan = read_phase_contrast(shuffled(paths, "TriggerTime", "InstanceNumber"))
    np.testing.assert_allclose(scan.velocity_cm_s, CINE.velocity_cm_s, atol=0.05)
    assert codes(scan) == {"beat_unchecked"}


def test_weighted_phase_of_unknown_order_is_refused(tmp_path):
    folder = shuffled(write_ge(CINE, tmp_path, weighted=True), "TriggerTime", "InstanceNumber")
    with pytest.raises(InputError, match="no frame can be paired"):
        read_phase_contrast(folder)


def test_philips_nifti_says_which_checks_it_lacks_until_the_sidecar_allows_them(tmp_path):
    early = replace(CINE, velocity_cm_s=CINE.velocity_cm_s[:12], magnitude=None, frame_times_ms=None)

    def read(**stated):
        for frame, time_ms in zip(early.velocity_cm_s, CINE.frame_times_ms, strict=False):
            name = f"a_ph_t{time_ms:.0f}.nii" if time_ms else "a_ph.nii"
            write_nifti([frame], CINE.ijk_to_ras, tmp_path / name, **PHILIPS, **stated)
        return read_phase_contrast(tmp_path)

    assert codes(read()) == {"beat_unchecked", "direction_unchecked"}
    checked = read(RRInterval=900, EncodingDirection="Through ")
    assert not codes(checked)
    assert "beat_incomplete" in codes(measure_flow(checked, ROIS))
    with pytest.raises(InputError, match="in-plane"):
        read(EncodingDirection="inplane")
    with pytest.raises(InputError, match="through or inplane"):
        read(EncodingDirection=[0, 0, 1])


@pytest.mark.parametrize(("types", "unchecked"), [(["P"], {"beat_unchecked"}), (["P", "RETRO"], set())])
def test_one_file_covers_the_beat_if_it_was_gated_retrospectively(types, unchecked, tmp_path):
    sidecar = PHILIPS | {"ImageType": ["ORIGINAL", "PRIMARY", *types]}
    path = write_nifti(CINE.velocity_cm_s, CINE.ijk_to_ras, tmp_path / "a.nii", **sidecar)
    assert codes(read_phase_contrast(path)) == {"direction_unchecked", *unchecked}


@pytest.mark.parametrize(("typed", "count"), [(80, 6), (800, 0)])
def test_a_venc_in_the_wrong_unit_is_noticed_in_a_sidecar_too(tmp_path, typed, count):
    scan, rois = flow_phantom(frames=1)
    radians = scan.velocity_cm_s * (np.pi / scan.venc_cm_s)
    path = write_nifti(radians, scan.ijk_to_ras, tmp_path / "a.nii", VelocityEncoding=typed)
    result = measure_flow(read_phase_contrast(path), rois)
    assert (len(result.flows_ml_min), "venc_implausible" in codes(result)) == (count, not count)
