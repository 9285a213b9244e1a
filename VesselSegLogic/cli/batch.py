"""``vesselseg batch``."""

import argparse
import sys
from pathlib import Path

from ..batch.case import DEFAULT_TIME_LIMIT_MIN
from ..cta.options import CtaOptions
from ..flow.options import FlowOptions
from .options import (
    Commands,
    add_device,
    add_flow_corrections,
    add_labels,
    add_output_folder,
    flow_corrections_of,
    labels_of,
)


def add_commands(commands: Commands) -> None:
    """Add the subcommand."""
    parser = commands.add_parser("batch", help="every CTA and phase-contrast scan of a folder or a list")
    parser.add_argument(
        "source", type=Path, metavar="FOLDER|LIST", help="the scans, a zip, or a .csv or .xlsx list"
    )
    add_output_folder(parser)
    parser.add_argument(
        "--workers", type=int, metavar="N", help="local processes that run cases side by side"
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run the cases on this Dask cluster instead")
    parser.add_argument(
        "--time-limit",
        type=float,
        default=DEFAULT_TIME_LIMIT_MIN,
        metavar="MIN",
        help="for one case (default: %(default)g)",
    )
    parser.add_argument("--venc", type=float, metavar="CM_S", help="the VENC of the scans that state none")
    add_labels(parser, "names for the values of the list's ROIs")
    parser.add_argument("--cta-model", metavar="NAME|FILE", help="a bundled model's name, or a model file")
    parser.add_argument("--flow-model", metavar="NAME|FILE", help="the same for phase contrast")
    parser.add_argument("--keep-plaque", action="store_true", help="leave calcified plaque in the angiograms")
    add_flow_corrections(parser)
    add_device(parser)
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> int:
    from ..batch.run import run_batch

    cohort = run_batch(
        arguments.source,
        arguments.output,
        workers=arguments.workers,
        scheduler=arguments.scheduler,
        time_limit_min=arguments.time_limit,
        cta_model=arguments.cta_model,
        flow_model=arguments.flow_model,
        device=arguments.device,
        cta_options=CtaOptions(keep_plaque=arguments.keep_plaque),
        flow_options=FlowOptions(**flow_corrections_of(arguments)),
        venc_cm_s=arguments.venc,
        labels=labels_of(arguments.labels),
        # Lines and not a bar, because a long batch is mostly followed in a log.
        progress=lambda _, step: print(step, file=sys.stderr),
    )
    for record in cohort.records:
        if (case := record.source).passed_over:
            print(f"{case.name}: took series {case.series_number}, not {case.passed_over}", file=sys.stderr)
    for name in cohort.unmatched_corrections:
        print(f"corrections/{name} matches no case, and was not used.", file=sys.stderr)
    for record in cohort.failed:
        print(f"{record.case}: {record.message}", file=sys.stderr)
    doubtful = sum(record.is_doubtful for record in cohort.records)
    counts = f"{len(cohort.records)} cases, {len(cohort.failed)} failed, {doubtful} with findings to review"
    print(f"{counts}: {cohort.page}", file=sys.stderr)
    return 1 if cohort.failed else 0
