"""A whole batch: find the cases, measure those that need it, and sum up."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from os.path import realpath
from pathlib import Path
from typing import TypeVar

from ..core.errors import InputError
from ..core.phase_contrast import check_venc
from ..core.progress import Progress, no_progress, progress_within
from ..cta.options import CtaOptions
from ..flow.options import FlowOptions
from ..io.case_list import ListedCase
from ..io.output import RESULT_FILE, remove_stages
from ..networks.catalogue import model_path
from ..worker.messages import Call
from .case import DEFAULT_TIME_LIMIT_MIN, BatchCase, BatchSettings, Plan
from .cohort import Cohort, find_pairs
from .discover import FileIndex, discover, medium_of, rows_of
from .freshness import case_fingerprint, is_fresh, pair_fingerprint
from .measure import case_stages, measure_case, measure_pair
from .pool import Pool, StagedCall, open_pool
from .refile import refile_reviews
from .store import (
    RESULT_FOLDERS,
    STATE_FOLDER,
    SUMMARY_FILES,
    Outcome,
    Store,
    read_outcome,
    retire,
    write_outcome,
)
from .summary import write_summary

Options = TypeVar("Options", CtaOptions, FlowOptions)
Work = dict[Path, Call]
"""What to call for each folder of results."""


def run_batch(
    source: str | PathLike[str],
    output: str | PathLike[str],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    time_limit_min: float = DEFAULT_TIME_LIMIT_MIN,
    cta_model: str | Path | None = None,
    flow_model: str | Path | None = None,
    device: str = "auto",
    cta_options: CtaOptions | None = None,
    flow_options: FlowOptions | None = None,
    venc_cm_s: float | None = None,
    labels: Mapping[int, str] | None = None,
    progress: Progress = no_progress,
) -> Cohort:
    """Measure every case, leaving alone those that an earlier run finished with the same input and settings.

    A case that fails is reported in the result, and never raised.

    Args:
        source: A folder of files, of DICOM studies or in BIDS layout, a zip, or a .csv or .xlsx list.
        output: The folder for cohort.csv, report.html and the cases' own results.
        workers: How many local processes run cases side by side.
        scheduler: A Dask scheduler's address. Its workers must see both folders under the same paths.
        time_limit_min: A case that takes longer fails, so that one hung file cannot stall the rest.
        cta_options: For every CTA, as `flow_options` are for every flow scan. Given a model or a device
            above, that holds.
        venc_cm_s: For the scans whose VENC is neither in their files nor in the list.
        labels: Names for the values of the list's ROIs.
    """
    source, store = medium_of(Path(source)).resolve(), Store(Path(output).resolve())
    if venc_cm_s is not None:
        check_venc(venc_cm_s)
    settings = BatchSettings(
        cta=_filled("cta", cta_options or CtaOptions(), cta_model, device),
        flow=_filled("flow", flow_options or FlowOptions(), flow_model, device),
        venc_cm_s=venc_cm_s,
        labels=labels,
    )
    rows = rows_of(source)
    _check_output(source, rows, store.folder)
    with open_pool(workers=workers, scheduler=scheduler, time_limit_min=time_limit_min) as pool:
        progress(0.0, "Finding the cases")
        index = FileIndex(pool, store)
        cases, skipped = discover(source, rows, index, store)
        if not cases:
            raise InputError(
                f"{source} holds no CT angiogram and no phase-contrast MRI. "
                "Give a folder with DICOM, NIfTI, NRRD, MetaImage or PAR/REC files, at any depth."
            )
        for name in SUMMARY_FILES:
            (store.folder / name).unlink(missing_ok=True)
        plan = Plan(settings, tuple(cases), tuple(skipped), tuple(_take_over(cases, store, index)))
        work = _stale_cases(plan, store)
        remove_stages(store.folder)
        store.write_plan(plan)
        _do(work, pool, progress_within(progress, 0.02, 0.95), "cases")
        _do(stale_pairs(plan, store), pool, progress_within(progress, 0.95, 0.99), "pairs")
    return write_summary(plan, store)


def _filled(modality: str, options: Options, model: str | Path | None, device: str) -> Options:
    model = model or options.model
    path = None if model is None else str(model_path(modality, model).resolve())
    return replace(options, model=path, device=options.device if device == "auto" else device)


def _take_over(cases: Sequence[BatchCase], store: Store, index: FileIndex) -> list[str]:
    """Sort what earlier runs left into this run's and the rest, and name the corrections without a case."""
    keys = {case.key for case in cases if not case.refusal}
    store.bring_back()
    store.keep_edits()
    unmatched = refile_reviews(cases, store, index.digests)
    store.set_aside(cases=keys, pairs={after.key for _, after in find_pairs(cases)})
    return unmatched


def _check_output(source: Path, rows: Sequence[ListedCase], folder: Path) -> None:
    if source == folder or any(
        source.is_relative_to(folder / name) for name in (*SUMMARY_FILES, *RESULT_FOLDERS)
    ):
        raise InputError(
            f"The results would be written over or among the input {source}. Choose another output."
        )
    for path in (path for row in rows for path in (*row.paths, row.rois) if path):
        # A case that is redone loses its earlier results first.
        if any(read_outcome(up) for up in Path(realpath(path)).parents if up.is_relative_to(folder)):
            raise InputError(
                f"The input {path} is a result of this batch, which a run replaces. Copy it elsewhere, "
                "or choose another output."
            )
    if not (folder / STATE_FOLDER).is_dir() and any((folder / name).exists() for name in SUMMARY_FILES):
        raise InputError(f"{folder} holds other results, which would be overwritten. Choose another output.")


def _stale_cases(plan: Plan, store: Store) -> Work:
    """The earlier results of these cases are removed."""
    work = {}
    for case in plan.cases:
        folder = store.case_folder(case)
        if not case.refusal and not is_fresh(folder, case_fingerprint(case, plan.settings, store)):
            call = Call.of(measure_case, case, plan.settings, store)
            stages = Call.of(case_stages, case, plan.settings, store).function
            # A flow scan is read and written in less time than another child takes to start.
            work[folder] = StagedCall(**vars(call), stages=stages) if case.job == "cta" else call
    return _retired(work)


def stale_pairs(plan: Plan, store: Store) -> Work:
    """The pairs whose reserve is to be measured. Their earlier results are removed."""
    work = {}
    for before, after in find_pairs(plan.cases):
        folder = store.reserve_folder(after)
        outcomes = {case.name: read_outcome(store.case_folder(case)) for case in (before, after)}
        if failed := [name for name, outcome in outcomes.items() if outcome is None or outcome.error]:
            record_failure(folder, f"The case {failed[0]} failed.")
        elif not is_fresh(folder, pair_fingerprint(before, after, store)):
            work[folder] = Call.of(measure_pair, before, after, plan.settings, store)
    return _retired(work)


def _retired(work: Work) -> Work:
    for folder in work:
        retire(folder)
    return work


def record_failure(folder: Path, error: str) -> None:
    """Leave nothing in the folder that could pass for a result."""
    retire(folder)
    (folder / RESULT_FILE).unlink(missing_ok=True)
    remove_stages(folder)
    write_outcome(folder, Outcome(error=error))


def _do(work: Work, pool: Pool, progress: Progress, noun: str) -> None:
    folders, start, failed = list(work), time.monotonic(), 0
    if work:
        progress(0.0, f"0 of {len(work)} {noun} done")
    for done, (index, reply) in enumerate(pool.run(list(work.values())), start=1):
        if reply.error:
            record_failure(folders[index], reply.error)
            failed += 1
        left_s = (time.monotonic() - start) / done * (len(work) - done)
        parts = [f"{done} of {len(work)} {noun} done", f"{failed} failed" * (failed > 0), _time_left(left_s)]
        progress(done / len(work), ", ".join(filter(None, parts)))


def _time_left(seconds: float) -> str:
    if not seconds:
        return ""
    return f"about {seconds:.0f} s left" if seconds < 100 else f"about {seconds / 60:.0f} min left"
