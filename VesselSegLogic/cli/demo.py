"""``vesselseg demo`` and ``vesselseg simulate``, which need no scans."""

import argparse
from pathlib import Path

from ..networks.catalogue import MODALITIES
from .options import Commands, add_output_folder, progress_bar


def add_commands(commands: Commands) -> None:
    """Add the subcommands."""
    demo = commands.add_parser("demo", help="run both jobs on simulated scans")
    demo.add_argument("-o", "--output", type=Path, default="demo", metavar="DIR", help="default: demo")
    demo.set_defaults(run=_demo)
    simulate = commands.add_parser("simulate", help="write simulated scans with their true arteries")
    simulate.add_argument("modality", choices=MODALITIES)
    add_output_folder(simulate)
    simulate.add_argument("--count", type=int, default=1, help="how many (default: 1)")
    simulate.add_argument("--seed", type=int, default=0, help="of the first (default: 0)")
    simulate.set_defaults(run=_simulate)


def _demo(arguments: argparse.Namespace) -> None:
    from ..jobs.demo import run_demo

    with progress_bar() as progress:
        reports = run_demo(arguments.output, progress=progress)
    print("Both scans are simulated. Open the reports:", *reports, sep="\n  ")


def _simulate(arguments: argparse.Namespace) -> None:
    from ..jobs.simulate import run_simulate

    with progress_bar() as progress:
        cases = run_simulate(
            arguments.modality,
            arguments.output,
            count=arguments.count,
            seed=arguments.seed,
            progress=progress,
        )
    print(f"Wrote {len(cases)} simulated case(s) to {arguments.output}")
