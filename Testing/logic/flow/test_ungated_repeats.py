from dataclasses import replace

import numpy as np
import pytest
from support.flow_phantom import Tube, flow_phantom
from support.pcmri_files import (
    rewrite,
    write_enhanced,
    write_ge,
    write_nifti,
    write_philips,
    write_siemens,
)

from VesselSegLogic import measure_flow, read_phase_contrast
from VesselSegLogic.io.export.phase_contrast import write_phase_contrast

TUBE = Tube("Tube", 0, 0, 4, 40, swing=0.1)
CINE, ROIS = flow_phantom([TUBE], frames=8, size=64)
UNTIMED = replace(CINE, rr_interval_ms=None, frame_times_ms=None)


def assert_mean_and_spread(path):
    result = measure_flow(read_phase_contrast(path), ROIS)
    (vessel,) = result.vessels
    assert vessel.flow_ml_min == pytest.approx(TUBE.flow_ml_min, rel=0.02)
    assert (vessel.pulsatility_index, vessel.resistivity_index, vessel.volume_per_beat_ml) == (None,) * 3
    (message,) = [finding.message for finding in result.findings if finding.code == "ungated_repeats"]
    assert f"{np.std(vessel.waveform_ml_min, ddof=1):.1f} mL/min" in message


@pytest.mark.parametrize("write", [write_siemens, write_philips, write_ge])
@pytest.mark.parametrize("attributes", [{}, {"HeartRate": 60}, {"TriggerTime": 0, "HeartRate": 60}])
def test_repeats_in_one_series_give_a_mean_and_a_spread_but_no_pulse(write, attributes, tmp_path):
    write(UNTIMED, tmp_path, **attributes)
    assert_mean_and_spread(tmp_path)


def test_repeats_in_one_enhanced_file_are_no_cine(tmp_path):
    def ungate(dataset):
        for group in dataset.PerFrameFunctionalGroupsSequence:
            del group.CardiacSynchronizationSequence

    rewrite(write_enhanced(CINE, tmp_path), ungate)
    assert_mean_and_spread(tmp_path)


def test_trigger_times_that_count_the_seconds_between_repeats_are_no_heartbeat(tmp_path):
    paths = write_philips(UNTIMED, tmp_path, HeartRate=60)
    rewrite(
        paths, lambda dataset: setattr(dataset, "TriggerTime", 15_000 * ((dataset.InstanceNumber - 1) % 8))
    )
    assert_mean_and_spread(tmp_path)


def test_nifti_frames_that_are_seconds_apart_are_repeats_and_stay_so_when_exported(tmp_path):
    sidecar = {"Units": "cm/s", "VelocityEncoding": 80, "RepetitionTime": 15}
    path = write_nifti(CINE.velocity_cm_s, CINE.ijk_to_ras, tmp_path / "a.nii", **sidecar)
    assert_mean_and_spread(path)
    write_phase_contrast(read_phase_contrast(path), tmp_path)
    assert_mean_and_spread(tmp_path / "phase.nii.gz")


def test_a_cine_that_has_lost_its_trigger_times_keeps_its_pulse(tmp_path):
    rewrite(write_siemens(CINE, tmp_path), lambda dataset: delattr(dataset, "TriggerTime"))
    (vessel,) = measure_flow(read_phase_contrast(tmp_path), ROIS).vessels
    assert vessel.pulsatility_index == pytest.approx(2 * TUBE.swing, abs=0.01)
