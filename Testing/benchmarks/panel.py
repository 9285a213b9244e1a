"""How long the panel and the console take to answer, in the real Slicer. Run outside it, this starts one.

Each time runs from the user's action until the result is in the scene. Drawing is paused, since its cost is
the graphics card's. Opening is timed beside Slicer's Segment Editor. A stall is the main thread's CPU time
between two turns of the event loop.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

CT_SHAPE = (300, 512, 512)
CT_SPACING_MM = 0.45
LARGE_CT_SHAPE = (460, 512, 512)
REPEATS = 9
ROWS = {}


def report(name, action, is_done=lambda: True, *, repeats=1, target_ms=None):
    import slicer

    walls, cpus = [], []
    for repeat in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        action(repeat)
        while not is_done():
            slicer.app.processEvents()
            time.sleep(0.001)
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
        settle()
    target = f"  (target {target_ms} ms)" if target_ms else ""
    median_wall, median_cpu = (1000 * statistics.median(times) for times in (walls, cpus))
    print(f"{name:<48}{median_wall:7.0f} ms, of which Slicer's CPU {median_cpu:5.0f} ms{target}", flush=True)
    ROWS[name] = f"{median_wall:.0f} ms"


def report_stalls(name, action):
    import numpy as np
    import qt

    turns, heartbeat = [time.thread_time()], qt.QTimer()
    heartbeat.timeout.connect(lambda: turns.append(time.thread_time()))
    heartbeat.start(0)
    action()
    settle()
    heartbeat.stop()
    stalls_ms = 1000 * np.diff([*turns, time.thread_time()])
    in_order = ", ".join(f"{stall:.0f}" for stall in stalls_ms[stalls_ms > 100]) or "none"
    print(f"{name:<48}{stalls_ms.max():7.0f} ms longest stall (over 100 ms: {in_order})", flush=True)
    ROWS[f"{name}: the longest pause"] = f"{stalls_ms.max():.0f} ms"


def settle():
    import slicer

    for _ in range(4):
        slicer.app.processEvents()
        if "VesselSegLib.logic" in sys.modules:
            slicer.util.getModuleLogic("VesselSeg").runner.wait()


def until_changed(read):
    """A condition that holds once each time that `read()` has changed."""
    seen = [read()]

    def has_changed():
        seen.append(read())
        return seen[-1] != seen[-2]

    return has_changed


def time_flow(tabs):
    import numpy as np
    from VesselSegLib import parameters, sample_data

    sample_data.load_phase_contrast()
    panel = tabs.panel(parameters.FLOW_TAB)
    settle()
    panel.ui.findButton.click()
    settle()
    panel.table.select("RICA")
    handles = panel.editor.handles
    start = np.array(handles.GetNthControlPointPositionWorld(0))
    outwards = start - handles.GetNthControlPointPositionWorld(handles.GetNumberOfControlPoints() // 2)
    report(
        "ROI handle to table and plot",
        lambda repeat: handles.SetNthControlPointPositionWorld(0, *start + (0.4, 0)[repeat % 2] * outwards),
        until_changed(lambda: panel.result.vessels[0].area_mm2),
        repeats=REPEATS,
        target_ms=100,
    )


def time_flow_stalls(tabs, folder):
    """On a long, fine cine, and on its reserve."""
    import slicer
    from support.flow_phantom import flow_phantom
    from support.pcmri_files import write_siemens
    from VesselSegLib import parameters

    slicer.mrmlScene.Clear()
    panel, size, cines = tabs.panel(parameters.FLOW_TAB), "448 x 448 x 40", []
    for seed, name in enumerate(("after", "before")):
        scan, rois = flow_phantom(frames=40, size=448, pixel_mm=0.45, seed=seed)
        write_siemens(scan, folder / name)
        report_stalls(f"Open a cine, {size}, {name}", partial(panel.chooser.open_files, [folder / name]))
        cines.append(panel.chooser.cine)
    selector = panel.reserve.ui.secondSelector
    for name, action in {
        "Measure ROIs": lambda: cines[1].add_rois(rois),
        "Next frame": cines[1].browser.SelectNextItem,
        "Switch a correction": panel.chooser.ui.backgroundBox.click,
        "Type a VENC": lambda: panel.chooser.ui.vencBox.setValue(90),
        "Unfold Reserve": lambda: setattr(panel.ui.reserveBox, "collapsed", False),
        "Choose a second scan": lambda: (
            selector.setCurrentNode(cines[0].sequence),
            selector.nodeActivated(None),
        ),
        "Select a row beside it": lambda: panel.table.select("RICA"),
        "Delete an ROI beside it": panel.editor.ui.deleteButton.click,
        "Undo": panel.editor.ui.undoButton.click,
    }.items():
        report_stalls(f"{name}, {size}", action)
    assert panel.reserve.table.widget.rowCount == 7, panel.reserve.ui.reserveLabel.text


def time_cta(tabs):
    import numpy as np
    import slicer
    from VesselSegLib import parameters

    from VesselSegLogic import Volume
    from VesselSegLogic.scene.volumes import add_volume

    rows, columns = np.indices(CT_SHAPE[1:])
    plane = np.where(np.hypot(rows - 256, np.abs(columns - 256) - 50) < 6, 400, 50).astype(np.int16)
    noise = np.random.default_rng(0).integers(-30, 31, CT_SHAPE, dtype=np.int16)
    scan = Volume(plane + noise, np.diag([CT_SPACING_MM] * 3 + [1]))
    panel, size = tabs.panel(parameters.CTA_TAB), " x ".join(map(str, CT_SHAPE[::-1]))
    tabs.parameters.ctaVolume = add_volume(slicer.mrmlScene, scan, "CTA")
    slicer.util.setSliceViewerLayers(background=tabs.parameters.ctaVolume, foreground=None, fit=True)
    settle()

    smoothing = panel.smoothing
    panel.ui.smoothingBox.collapsed = False
    smoothing.ui.previewBox.click()
    settle()
    report(
        f"Smoothing slider to preview, {size}",
        lambda repeat: setattr(smoothing.ui.strengthSlider, "value", 50 + repeat),
        until_changed(lambda: smoothing.preview.GetImageData().GetMTime()),
        repeats=REPEATS,
        target_ms=100,
    )
    panel.ui.smoothingBox.collapsed = True

    growing, seeds = panel.growing, scan.ras_of([(150, 256, 306), (150, 256, 206)])
    growing.ui.seedButton.click()
    growing.leave()
    growing.seeds.node.AddControlPoint(*seeds[1])
    settle()
    report(
        f"Moved seed to grown region, {size}",
        lambda repeat: growing.seeds.node.SetNthControlPointPositionWorld(0, *seeds[repeat % 2]),
        until_changed(lambda: growing.region.GetAttribute("VesselSeg.Record")),
        repeats=REPEATS,
        target_ms=100,
    )

    panel.ui.segmentButton.click()
    while not tabs.runner.progress:
        slicer.app.processEvents()
        time.sleep(0.01)
    report("Cancel to a stopped worker", lambda _: tabs.status.ui.cancelButton.click(), target_ms=1000)


def load_large_cta():
    """The simulated CTA on a clinical scan's number of voxels."""
    import slicer
    from support.workloads import enlarged
    from VesselSegLib import sample_data

    from VesselSegLogic.scene.volumes import stored_volume, update_volume

    node = sample_data.load_cta()
    update_volume(node, enlarged(stored_volume(node), LARGE_CT_SHAPE))
    slicer.util.setSliceViewerLayers(background=node, foreground=None, fit=True)
    return node


def time_stalls(tabs):
    import slicer
    from VesselSegLib import parameters

    slicer.mrmlScene.Clear()
    panel, size = tabs.panel(parameters.CTA_TAB), " x ".join(map(str, LARGE_CT_SHAPE[::-1]))
    tabs.parameters.ctaVolume = load_large_cta()
    settle()
    start = time.perf_counter()
    report_stalls(f"Segment, {size}", panel.ui.segmentButton.click)
    ROWS[f"Segment, until all is shown, {size}"] = f"{1000 * (time.perf_counter() - start):.0f} ms"
    arteries = tabs.parameters.arteries
    assert arteries, tabs.status.ui.messageLabel.text
    time_reading(panel.arteries, size)
    with tempfile.TemporaryDirectory() as folder, mock.patch("qt.QFileDialog") as dialog:
        dialog.getExistingDirectory.return_value = folder
        report_stalls(f"Writing the report, {size}", panel.arteries.export.ui.reportButton.click)
    metrics = tabs.panel(parameters.METRICS_TAB)
    tabs.parameters.prediction = tabs.parameters.reference = arteries
    settle()
    report_stalls(f"Compare, {size}", metrics.ui.compareButton.click)
    assert tabs.parameters.metrics


def time_reading(panel, size):
    """Until the panel and its own views are painted."""
    import numpy as np
    import slicer

    case, route, angiogram = panel.case, panel.route, panel.angiogram
    carotids = [case.reading.lumen.artery(name) for name in ("RICA", "LICA")]

    def answer(name, action):
        def painted(repeat):
            action(repeat)
            for _ in range(2):
                slicer.app.processEvents()

        report(f"{name}, {size}", painted, repeats=REPEATS, target_ms=100)

    answer("Selecting an artery", lambda repeat: case.select(carotids[repeat % 2].vessel))
    answer("Moving the cursor", lambda _: route.strip.on_wheel(4))
    focus = case.focus
    held = np.array([route.figure(focus.route).x_of(focus.route.distance_mm[focus.section]), 0])
    route.strip.on_press(held)
    answer("Dragging a point", lambda repeat: route.strip.on_drag(held + 3 * repeat))
    answer("Switching the veins", lambda _: angiogram.ui.veinsBox.toggle())
    answer("Turning the angiogram", lambda repeat: angiogram.view.on_drag(np.array([10.0 * repeat, 0])))
    panel.branches.ui.removeButton.click()
    branch = carotids[1].profile.points_ras[carotids[1].profile.sections_of("LICA")[-20]]
    report_stalls(f"Removing a branch, {size}", lambda: angiogram.on_pick(branch))
    report_stalls(f"Undoing that, {size}", panel.findings.ui.undoButton.click)


def time_console(logic, folder):
    """The worker is warm. The panel's buttons run the same tasks."""
    import slicer
    from support.flow_phantom import flow_phantom
    from support.pcmri_files import write_siemens
    from VesselSegLib import sample_data

    from VesselSegLogic.scene.segmentations import add_segmentation

    slicer.mrmlScene.Clear()
    scan, phases = sample_data.load_cta(), []
    files = sample_data.PHASE_FILE, sample_data.MAGNITUDE_FILE
    report("segmentCta, the sample", lambda _: logic.segmentCta(scan))
    report("openPhaseContrast, the sample", lambda _: phases.append(logic.openPhaseContrast(*files)))
    report("measureFlow, the sample", lambda _: logic.measureFlow(phases[0]))
    cine, rois = flow_phantom(frames=40, size=448, pixel_mm=0.45)
    write_siemens(cine, folder / "cine")
    regions = add_segmentation(slicer.mrmlScene, rois, "ROIs", made="MANUAL")
    report(
        "openPhaseContrast, 448 x 448 x 40", lambda _: phases.append(logic.openPhaseContrast(folder / "cine"))
    )
    report("measureFlow in given ROIs, 448 x 448 x 40", lambda _: logic.measureFlow(phases[1], rois=regions))
    (folder / "list.csv").write_text("scan,magnitude\n{},{}\n".format(*files))
    report("runBatch, the sample neck", lambda _: logic.runBatch(folder / "list.csv", folder / "cohort"))


def inside_slicer():
    import slicer

    sys.path.append(str(Path(__file__).resolve().parents[1]))
    slicer.app.pauseRender()
    report("Open VesselSeg", lambda _: slicer.util.selectModule("VesselSeg"), target_ms=300)
    report("Open the Segment Editor", lambda _: slicer.util.selectModule("SegmentEditor"))
    slicer.util.selectModule("VesselSeg")
    tabs = slicer.util.getModuleWidget("VesselSeg").tabs
    time_flow(tabs)
    time_cta(tabs)
    time_stalls(tabs)
    with tempfile.TemporaryDirectory() as folder:
        time_flow_stalls(tabs, Path(folder))
        time_console(tabs.logic, Path(folder))
    print(
        "\n| In Slicer | Time |\n| --- | --- |",
        *(f"| {name} | {text} |" for name, text in ROWS.items()),
        sep="\n",
    )


def start_slicer():
    if not shutil.which("Slicer"):
        sys.exit("3D Slicer is not on PATH as Slicer.")
    script = Path(__file__).resolve()
    module = ["--additional-module-paths", script.parents[2] / "VesselSeg"]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = ["Slicer", "--no-splash", "--testing", *module, "--python-script", script]
    with tempfile.TemporaryDirectory() as folder:  # In testing mode, Slicer leaves a DICOM database there.
        run = subprocess.run(command, env=environment | {"VESSELSEG_PYTHON": sys.executable}, cwd=folder)
    sys.exit(run.returncode)


if "slicer" in sys.modules:
    inside_slicer()
else:
    start_slicer()
