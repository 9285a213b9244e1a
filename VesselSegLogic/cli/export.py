"""``vesselseg export``."""

import argparse
import re
from pathlib import Path

from .options import Commands, add_output_folder, progress_bar


def add_commands(commands: Commands) -> None:
    """Add the subcommand."""
    parser = commands.add_parser("export", help="a result as DICOM for PACS, surfaces and centrelines")
    parser.add_argument("scans", type=Path, nargs="+", metavar="SCAN", help="what the job was given")
    parser.add_argument(
        "results", type=Path, metavar="RESULTS", help="the output folder of cta, flow or reserve"
    )
    add_output_folder(parser)
    parser.add_argument("--series", action="append", help="as the job was given it")
    parser.add_argument("--only", metavar="FORMAT,...", help="some of dicom, stl and centrelines")
    parser.add_argument(
        "--made",
        choices=("semiautomatic", "manual"),
        help="how the regions were made (default: automatic unless seeded, given or edited)",
    )
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    from ..jobs.export import FORMATS
    from ..jobs.export_folder import run_export

    with progress_bar() as progress:
        written = run_export(
            arguments.scans,
            arguments.results,
            arguments.output,
            series=arguments.series,
            formats=re.findall(r"[^,\s]+", arguments.only.lower()) if arguments.only else FORMATS,
            made=arguments.made,
            progress=progress,
        )
    print(f"Written: {', '.join(written) or 'nothing, since this result has no centrelines'}")
