"""``vesselseg compare``."""

import argparse
from pathlib import Path

from .options import Commands, add_labels, add_output_folder, add_tolerance_mm, labels_of, print_findings


def add_commands(commands: Commands) -> None:
    """Add the subcommand."""
    parser = commands.add_parser("compare", help="score a segmentation against a reference")
    parser.add_argument("prediction", type=Path, help="the label map to score")
    parser.add_argument("reference", type=Path, help="the label map that is taken as true")
    add_output_folder(parser)
    add_labels(parser, "names for the reference's values, and a bare prediction's")
    add_labels(parser, "other names for the prediction's", "--prediction-labels")
    add_tolerance_mm(parser)
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    from ..jobs.compare import run_compare

    comparison = run_compare(
        arguments.prediction,
        arguments.reference,
        arguments.output,
        labels=labels_of(arguments.labels),
        prediction_labels=labels_of(arguments.prediction_labels),
        tolerance_mm=arguments.tolerance,
    )
    print_findings(comparison.findings)
    for scores in comparison.rows:
        dice = "" if scores.dice is None else f"Dice {scores.dice:.3f}"
        distance = scores.status if scores.hd95_mm is None else f"HD95 {scores.hd95_mm:.2f} mm"
        print(f"{scores.vessel:<10} {dice:<11} {distance}")
