"""How long the panel takes to open and to answer, in the real Slicer. Run outside it, this starts Slicer.

Each time runs from the user's action until the result is in the scene. Drawing is paused, since its cost is
the graphics card's. Opening is timed beside Slicer's Segment Editor. A stall is the main thread's CPU time
between two turns of the event loop.
"""

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

CT_SHAPE = (300, 512, 512)
CT_SPACING_MM = 0.45
LARGE_CT_SHAPE = (460, 512, 512)
REPEATS = 9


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
    import numpy as np
    import slicer
    from VesselSegLib import sample_data

    from VesselSegLogic import Volume
    from VesselSegLogic.scene.volumes import stored_volume, update_volume

    node = sample_data.load_cta()
    small = stored_volume(node)
    array, steps = small.array, np.divide(small.array.shape, LARGE_CT_SHAPE)
    for axis in (2, 1, 0):
        array = array.take((np.arange(LARGE_CT_SHAPE[axis]) * steps[axis]).astype(int), axis)
    update_volume(node, Volume(array, small.ijk_to_ras @ np.diag([*steps[::-1], 1])))
    slicer.util.setSliceViewerLayers(background=node, foreground=None, fit=True)
    return node


def time_stalls(tabs):
    import slicer
    from VesselSegLib import parameters

    slicer.mrmlScene.Clear()
    panel, size = tabs.panel(parameters.CTA_TAB), " x ".join(map(str, LARGE_CT_SHAPE[::-1]))
    tabs.parameters.ctaVolume = load_large_cta()
    settle()
    report_stalls(f"Segment, {size}", panel.ui.segmentButton.click)
    assert tabs.parameters.arteries, tabs.status.ui.messageLabel.text


def inside_slicer():
    import slicer

    slicer.app.pauseRender()
    report("Open VesselSeg", lambda _: slicer.util.selectModule("VesselSeg"), target_ms=300)
    report("Open the Segment Editor", lambda _: slicer.util.selectModule("SegmentEditor"))
    slicer.util.selectModule("VesselSeg")
    tabs = slicer.util.getModuleWidget("VesselSeg").tabs
    time_flow(tabs)
    time_cta(tabs)
    time_stalls(tabs)


def start_slicer():
    if not shutil.which("Slicer"):
        sys.exit("3D Slicer is not on PATH as Slicer.")
    script = Path(__file__).resolve()
    module = ["--additional-module-paths", script.parents[2] / "VesselSeg"]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = ["Slicer", "--no-splash", "--testing", *module, "--python-script", script]
    sys.exit(subprocess.run(command, env=environment | {"VESSELSEG_PYTHON": sys.executable}).returncode)


if "slicer" in sys.modules:
    inside_slicer()
else:
    start_slicer()
