"""``vesselseg subtract``."""

import argparse
from pathlib import Path

from .options import Commands, add_output_folder, add_scan, print_findings, progress_bar


def add_commands(commands: Commands) -> None:
    """Add the subcommand."""
    parser = commands.add_parser("subtract", help="make an angiogram and training labels from a pair of CTs")
    add_scan(parser, "contrast", "the CT angiogram")
    parser.add_argument("plain", type=Path, help="the same patient without contrast")
    add_output_folder(parser)
    parser.add_argument("--plain-series", metavar="SERIES", help="the same for the plain scan")
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    from ..jobs.subtract import run_subtract

    with progress_bar() as progress:
        result = run_subtract(
            arguments.contrast,
            arguments.plain,
            arguments.output,
            series=arguments.series,
            plain_series=arguments.plain_series,
            progress=progress,
        )
    print_findings(result.labels.findings)
    print(f"Wrote the angiogram and the labels to {arguments.output}")
