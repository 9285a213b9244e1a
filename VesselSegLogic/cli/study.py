"""``vesselseg study``."""

import argparse
from collections.abc import Iterable
from dataclasses import fields, replace
from pathlib import Path

from ..training.studies.settings import CLICKS, INPUTS, PAPER_SIZES, SMALL_SIZES
from .options import (
    Commands,
    add_device,
    add_labels,
    add_output_folder,
    labels_of,
    print_findings,
    progress_bar,
)
from .train import widths

_RECIPE_OPTIONS = ("widths", "steps", "batch_size", "seed")


def window(text: str) -> tuple[float, float]:
    """Two numbers with a comma between them."""
    low, high = map(float, text.split(","))
    return low, high


def add_commands(commands: Commands) -> None:
    """Add the subcommand, with one of its own for each paper."""
    parser = commands.add_parser(
        "study",
        help="rerun a paper's study on your cases, or on simulated ones",
        epilog="See docs/studies.md for the defaults.",
    )
    studies = parser.add_subparsers(dest="modality", required=True)
    cta = studies.add_parser("cta", help="smoothing, and a U-Net on seven inputs (Kang et al. 2025)")
    flow = studies.add_parser("flow", help="the three networks, by group (Campbell et al. 2023)")
    for study in (cta, flow):
        _add_common_options(study)
    cta.add_argument(
        "--window", dest="window_hu", type=window, metavar="LOW,HIGH", help="the paper's 0 and 1, in HU"
    )
    cta.add_argument("--bone-hu", type=float, metavar="HU", help="region growing stays below it")
    cta.add_argument("--clicks", choices=CLICKS, help="what seeds are placed from; labels leaks the truth")
    cta.add_argument("--inputs", type=lambda text: tuple(text.split(",")), help=f"some of {','.join(INPUTS)}")
    cta.add_argument("--slices", type=int, help="the most to take from one scan")
    parser.set_defaults(run=_study)


def _add_common_options(parser: argparse.ArgumentParser) -> None:
    add_output_folder(parser)
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--data", type=Path, metavar="DIR", help="labelled cases; without it, all is simulated"
    )
    source.add_argument("--patients", type=int, help="how many to simulate")
    add_labels(parser, "names for the values of the label maps")
    parser.add_argument("--test-share", type=float, metavar="SHARE", help="of the patients, for scoring")
    parser.add_argument("--paper", action="store_true", help="the paper's sizes and recipe; needs a GPU")
    parser.add_argument("--widths", type=widths, metavar="N,N,...", help="channels of each level")
    parser.add_argument("--steps", type=int, help="for each network")
    parser.add_argument("--batch-size", type=int)
    parser.add_argument("--seed", type=int)
    add_device(parser)


def _study(arguments: argparse.Namespace) -> None:
    from ..jobs.study import run_study
    from ..report.page import REPORT_FILE

    def given(names: Iterable[str]) -> dict:
        return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}

    size = (PAPER_SIZES if arguments.paper else SMALL_SIZES)[arguments.modality]
    recipe = replace(size.recipe, **given(_RECIPE_OPTIONS))
    with progress_bar() as progress:
        result = run_study(
            arguments.output,
            replace(size, recipe=recipe, **given(field.name for field in fields(size))),
            data=arguments.data,
            labels=labels_of(arguments.labels),
            device=arguments.device,
            progress=progress,
        )
    print_findings(result.findings)
    print(f"Wrote {arguments.output / REPORT_FILE}")
