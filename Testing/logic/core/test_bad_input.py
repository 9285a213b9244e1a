"""Each kind of bad input through each command that could meet it, and through a batch."""

import errno
import resource
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.artery_phantom import ArteryPhantom
from support.flow_phantom import flow_phantom

from VesselSegLogic import InputError, denoise, grow_region
from VesselSegLogic.batch.run import run_batch
from VesselSegLogic.cli import main
from VesselSegLogic.io.export.phase_contrast import write_phase_contrast
from VesselSegLogic.io.segmentation import write_segmentation
from VesselSegLogic.io.volume import write_volume
from VesselSegLogic.jobs import compare

CT_COMMANDS = ("cta {}", "grow {} --seed 0,0,1", "lumen {} arteries.seg.nrrd", "subtract {} ct.nrrd")
ANY_SCAN_COMMANDS = (*CT_COMMANDS, "subtract ct.nrrd {}", "denoise {}")
LABEL_COMMANDS = ("lumen ct.nrrd {}", "compare {} arteries.seg.nrrd", "flow neck --rois {}")
UNREADABLE = {
    "empty.nii.gz": "is empty",
    "cut.nii.gz": "cut short",
    "mislabelled.nii": "not a NIfTI file",
    "absent.nrrd": "does not exist",
}
NO_CT = {"nan.nrrd": "NaN", "unit.nrrd": "not in Hounsfield units", "huge.nrrd": "fits in no scanner"}
REFUSALS = [
    *(
        (command.format(name), cause)
        for commands, files in (
            ((*ANY_SCAN_COMMANDS, *LABEL_COMMANDS, "flow {} --venc 80"), UNREADABLE),
            (ANY_SCAN_COMMANDS[:-1], NO_CT),
        )
        for command in commands
        for name, cause in files.items()
    ),
    *((command.format("ct.nrrd"), "not a label map") for command in LABEL_COMMANDS),
    ("denoise nan.nrrd", "NaN"),
    ("denoise unit.nrrd --strength 45", "not in Hounsfield units"),
    ("denoise ct.nrrd --strength 1e300", "The strength is"),
    ("cta slice.nrrd", "only 1 slice"),
    ("subtract ct.nrrd slice.nrrd", "Give whole scans"),
    ("flow ct.nrrd --venc 80 --phase-range -4096,4096", "several slices"),
    ("flow huge-neck --rois huge-rois.seg.nrrd", "pixel spacing"),
    ("flow neck --rois far.seg.nrrd", "No region lies in"),
    ("lumen ct.nrrd far.seg.nrrd", "outside the scan"),
    ("compare arteries.seg.nrrd far.seg.nrrd", "different places"),
    ("grow ct.nrrd --seed -900,0,0", "outside the scan"),
    ("grow air.nrrd --seed 0,0,1", "in air"),
    ("grow plain.nrrd --seed 0,0,1", "without contrast"),
    ("grow ct.nrrd --seed 0,0,1 --bone nan", "not a number"),
]
WRITERS = ("grow ct.nrrd --seed 0,0,1", "denoise ct.nrrd", "flow neck --rois rois.seg.nrrd")


def placed(image, *, scale=1, shift_mm=0):
    matrix = np.diag([scale, scale, scale, 1]) @ image.ijk_to_ras
    matrix[:3, 3] += shift_mm
    return replace(image, ijk_to_ras=matrix)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("Gefäße 血管")
    (ct, arteries), (neck, rois) = ArteryPhantom().scan(), flow_phantom(frames=2, size=96)
    hu = ct.array
    arrays = {"ct": hu, "nan": np.where(hu > 300, np.nan, hu), "unit": (hu + 1000) / 3000, "slice": hu[:1]}
    arrays |= {"air": np.where(hu > 200, -1000, hu), "plain": np.minimum(hu, 60)}
    for name, array in arrays.items():
        write_volume(ct.with_array(array), folder / f"{name}.nrrd")
    write_volume(placed(ct, scale=100), folder / "huge.nrrd")
    write_volume(ct, folder / "cut.nii.gz")
    (folder / "cut.nii.gz").write_bytes((folder / "cut.nii.gz").read_bytes()[:-999])
    (folder / "empty.nii.gz").touch()
    (folder / "mislabelled.nii").write_bytes((folder / "ct.nrrd").read_bytes())
    regions = {"arteries": arteries, "far": placed(arteries, shift_mm=500), "rois": rois}
    for name, labels in (regions | {"huge-rois": placed(rois, scale=15)}).items():
        write_segmentation(labels, folder / f"{name}.seg.nrrd")
    for name, scan in {"neck": neck, "huge-neck": placed(neck, scale=15)}.items():
        (folder / name).mkdir()
        write_phase_contrast(scan, folder / name)
    return folder


@pytest.fixture
def run(folder, tmp_path, monkeypatch, capsys):
    """Runs a command among the files, into the test's folder, and gives its status and message."""
    monkeypatch.chdir(folder)

    def run(command):
        output = tmp_path / "out" / "a.nrrd" if command.startswith("denoise") else tmp_path / "out"
        capsys.readouterr()
        return main([*command.split(), "-o", str(output)]), capsys.readouterr().err

    return run


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(("command", "cause"), REFUSALS)
def test_a_command_names_the_cause_and_a_remedy_and_writes_nothing(run, tmp_path, command, cause):
    status, message = run(command)
    assert (status, message.count("\n")) == (2, 1)
    assert cause in message
    assert ". " in message
    assert not contents(tmp_path)


@pytest.mark.parametrize("command", WRITERS)
def test_a_full_disk_is_named_and_leaves_the_earlier_results(run, tmp_path, command):
    assert run(command)[0] == 0
    earlier, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    largest = max(len(content or "") for content in earlier.values())
    for room in (50, largest - 50):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            status, message = run(command)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert status == 2
        assert "free space" in message
        assert contents(tmp_path) == earlier


@pytest.mark.parametrize(
    "command", [*WRITERS, "cta ct.nrrd", "subtract ct.nrrd plain.nrrd", "batch neck", "demo"]
)
def test_a_read_only_folder_is_refused(run, tmp_path, monkeypatch, command):
    make_folder = tempfile.mkdtemp

    def refuse_in_output(*arguments, **options):
        if Path(options.get("dir", "")).is_relative_to(tmp_path):
            raise PermissionError(errno.EROFS, "Read-only file system")
        return make_folder(*arguments, **options)

    monkeypatch.setattr(tempfile, "mkdtemp", refuse_in_output)
    status, message = run(command)
    assert status == 2
    assert "Read-only file system. Choose a folder that is writable" in message


@pytest.mark.parametrize(
    ("error", "status", "words"),
    [
        (MemoryError(), 1, "ran out of memory"),
        (PermissionError(errno.EACCES, "Permission denied", "/scans/a.nrrd"), 1, "a.nrrd cannot be used"),
        (KeyboardInterrupt(), 130, "Stopped"),
    ],
)
def test_a_failure_of_the_computer_is_a_message_too(run, tmp_path, monkeypatch, error, status, words):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(compare, "read_segmentation", fail)
    ended, message = run("compare arteries.seg.nrrd arteries.seg.nrrd")
    assert (ended, words in message, contents(tmp_path)) == (status, True, {})


def test_a_batch_gives_each_bad_case_its_cause_and_finishes_the_good_one(folder, tmp_path):
    causes = UNREADABLE | NO_CT
    rows = [f"{folder / name}," for name in causes] + [f"{folder / 'neck'},{folder / 'rois.seg.nrrd'}"]
    (tmp_path / "list.csv").write_text("\n".join(["scan,rois", *rows]), encoding="utf-8")
    *bad, good = run_batch(tmp_path / "list.csv", tmp_path / "out").records
    assert good.status == "ok"
    for record, cause in zip(bad, causes.values(), strict=True):
        assert cause in record.message


def test_settings_in_hu_are_refused_for_an_array_scaled_to_0_to_1():
    ct, _ = ArteryPhantom().scan()
    scaled = ct.with_array((ct.array + 1000) / 3000)
    for call in (lambda: denoise(scaled, 45), lambda: grow_region(scaled, [(0, 0, 1)])):
        with pytest.raises(InputError, match="not in Hounsfield units"):
            call()
    assert denoise(scaled).array.std() < scaled.array.std()
