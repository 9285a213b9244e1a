"""Options that place points in the patient."""

import argparse

from .options import take_negative_lists


def add_points(parser: argparse.ArgumentParser, flag: str, meaning: str, *, required: bool = False) -> None:
    """Add an option, such as ``--seed=R,A,S``, that collects a list of points."""
    take_negative_lists(parser)
    parser.add_argument(
        flag, type=_point, action="append", default=[], required=required, metavar="R,A,S", help=meaning
    )


def _point(text: str) -> tuple[float, float, float]:
    try:
        right, anterior, superior = (float(number) for number in text.strip("()[] ").split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a point. Give three numbers in mm, such as 12.0,-3.5,40"
        ) from None
    return right, anterior, superior
