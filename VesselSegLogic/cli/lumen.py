"""``vesselseg lumen``."""

import argparse
from pathlib import Path

from .options import (
    Commands,
    add_labels,
    add_output_folder,
    add_scan,
    labels_of,
    print_findings,
    progress_bar,
)


def add_commands(commands: Commands) -> None:
    """Add the subcommand."""
    parser = commands.add_parser("lumen", help="measure diameters and stenosis of named arteries in a CTA")
    add_scan(parser)
    parser.add_argument("segmentation", type=Path, help="a .seg.nrrd or another label map")
    add_output_folder(parser)
    add_labels(parser, "names for the label map's values")
    parser.add_argument("--model", type=Path, metavar="FILE", help="made by `vesselseg train lumen`")
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    from ..jobs.lumen import run_lumen

    with progress_bar() as progress:
        result = run_lumen(
            arguments.scan,
            arguments.segmentation,
            arguments.output,
            series=arguments.series,
            labels=labels_of(arguments.labels),
            model=arguments.model,
            progress=progress,
        )
    print_findings(result.findings)
    worst_first = [lesion.vessel for lesion in result.lesions if lesion.kind != "unseen"]
    for artery in map(result.artery, dict.fromkeys([*worst_first, *(row.vessel for row in result.arteries)])):
        print(f"{artery.vessel:<10}", artery.stenosis.summary if artery.stenosis else artery.status)
