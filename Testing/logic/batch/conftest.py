import pkgutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from support.flow_phantom import flow_phantom

from VesselSegLogic import InputError
from VesselSegLogic.batch import run
from VesselSegLogic.batch.pool import Pool, Reply
from VesselSegLogic.io.export.phase_contrast import write_phase_contrast
from VesselSegLogic.io.segmentation import write_segmentation


@pytest.fixture
def calls(monkeypatch):
    """Runs a batch's calls in this process, which saves starting children, and lists them."""
    made = []

    def call_here(call):
        made.append(call)
        try:
            return Reply(pkgutil.resolve_name(call.function)(*call.arguments))
        except InputError as error:
            return Reply(error=str(error))

    @contextmanager
    def pool_here(**_):
        with ThreadPoolExecutor(1) as executor:
            yield Pool(executor, call_here)

    monkeypatch.setattr(run, "open_pool", pool_here)
    return made


@pytest.fixture
def neck_list(tmp_path):
    """Writes a phantom with its ROIs for each name, and gives the list of them."""

    def write(*names, columns="", cells=None):
        lines = [f"case,scan,rois{columns}"]
        for seed, name in enumerate(names):
            folder = tmp_path / "scans" / str(seed)
            folder.mkdir(parents=True, exist_ok=True)
            scan, rois = flow_phantom(frames=3, size=96, seed=seed)
            write_phase_contrast(scan, folder)
            write_segmentation(rois, folder / "drawn.nrrd")
            lines.append(f"{name},scans/{seed},scans/{seed}/drawn.nrrd{cells[seed] if cells else ''}")
        (tmp_path / "list.csv").write_text("\n".join(lines), encoding="utf-8")
        return tmp_path / "list.csv"

    return write
