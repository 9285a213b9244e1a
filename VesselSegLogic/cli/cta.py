"""``vesselseg cta``."""

import argparse

from ..cta.options import CtaOptions
from .options import (
    Commands,
    add_model,
    add_output_folder,
    add_points,
    add_scan,
    print_findings,
    progress_bar,
)


def add_commands(commands: Commands) -> None:
    """Add the subcommand."""
    parser = commands.add_parser(
        "cta", help="find and name the arteries in a CT angiogram, and remove the bone"
    )
    add_scan(parser)
    add_output_folder(parser)
    add_points(parser, "--seed", "a point in a missed artery, as --seed=R,A,S in mm; repeatable")
    add_points(parser, "--exclude", "a point that growth from the seeds must not reach; repeatable")
    parser.add_argument("--keep-plaque", action="store_true", help="leave calcified plaque in the angiogram")
    add_model(parser)
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    from ..jobs.cta import run_cta

    options = CtaOptions(
        seeds=arguments.seed,
        exclusions=arguments.exclude,
        keep_plaque=arguments.keep_plaque,
        model=arguments.model,
        device=arguments.device,
    )
    with progress_bar() as progress:
        result = run_cta(
            arguments.scan, arguments.output, options, series=arguments.series, progress=progress
        )
    print_findings(result.findings)
    print(f"Found {', '.join(result.arteries.names.values())}. See {arguments.output / 'report.html'}")
