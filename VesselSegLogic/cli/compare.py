"""``vesselseg compare``."""

import argparse
from pathlib import Path

from .options import Commands, add_output_folder, print_findings


def add_commands(commands: Commands) -> None:
    """Add the subcommand."""
    parser = commands.add_parser("compare", help="score a segmentation against a reference")
    parser.add_argument("prediction", type=Path, help="the label map to score")
    parser.add_argument("reference", type=Path, help="the label map that is taken as true")
    add_output_folder(parser)
    parser.add_argument(
        "--labels", metavar="1=RICA,...", help="names for the reference's values, and a bare prediction's"
    )
    parser.add_argument("--prediction-labels", metavar="1=RICA,...", help="other names for the prediction's")
    parser.add_argument(
        "--tolerance", type=float, default=1.0, metavar="MM", help="the distance that surface Dice accepts"
    )
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    from ..io.segmentation import parse_labels
    from ..jobs.compare import run_compare

    comparison = run_compare(
        arguments.prediction,
        arguments.reference,
        arguments.output,
        labels=parse_labels(arguments.labels) if arguments.labels else None,
        prediction_labels=parse_labels(arguments.prediction_labels) if arguments.prediction_labels else None,
        tolerance_mm=arguments.tolerance,
    )
    print_findings(comparison.findings)
    for scores in comparison.rows:
        dice = "" if scores.dice is None else f"Dice {scores.dice:.3f}"
        distance = scores.status if scores.hd95_mm is None else f"HD95 {scores.hd95_mm:.2f} mm"
        print(f"{scores.vessel:<10} {dice:<11} {distance}")
