"""Options and terminal output that several subcommands share."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from ..core.findings import Finding
from ..core.progress import Progress

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_output_folder(parser: argparse.ArgumentParser) -> None:
    """Add ``-o DIR``."""
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="folder for the results"
    )


def add_scan(parser: argparse.ArgumentParser, name: str = "scan", meaning: str = "the CT") -> None:
    """Add a CT's path, with ``--series``."""
    parser.add_argument(name, type=Path, help=f"{meaning}: a file, or a folder of DICOM files")
    parser.add_argument("--series", help="the series to use, where a folder holds several that fit")


def add_points(parser: argparse.ArgumentParser, flag: str, meaning: str, *, required: bool = False) -> None:
    """Add an option, such as ``--seed=R,A,S``, that collects a list of points."""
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


def add_flow_corrections(parser: argparse.ArgumentParser) -> None:
    """Add the switches that `flow_corrections_of` reads."""
    parser.add_argument("--no-unwrap", action="store_true", help="leave aliasing as it is")
    parser.add_argument("--no-background", action="store_true", help="leave the background offset in")
    parser.add_argument("--plain-sum", action="store_true", help="do not correct flow for partial volume")


def flow_corrections_of(arguments: argparse.Namespace) -> dict[str, Any]:
    """Those fields of `FlowOptions`."""
    return {
        "unwrap": not arguments.no_unwrap,
        "remove_background": not arguments.no_background,
        "correct_partial_volume": not arguments.plain_sum,
    }


def add_labels(parser: argparse.ArgumentParser, meaning: str, flag: str = "--labels") -> None:
    """Add an option that `labels_of` reads."""
    parser.add_argument(flag, metavar="1=RICA,...", help=meaning)


def labels_of(text: str | None) -> dict[int, str] | None:
    """The mapping that such an option gives, or None where it was left out."""
    from ..io.labels import parse_labels

    return parse_labels(text) if text else None


def add_tolerance_mm(parser: argparse.ArgumentParser) -> None:
    """Add surface Dice's ``--tolerance``."""
    parser.add_argument(
        "--tolerance", type=float, default=1.0, metavar="MM", help="the distance that surface Dice accepts"
    )


def add_device(parser: argparse.ArgumentParser) -> None:
    """Add ``--device``."""
    parser.add_argument(
        "--device", choices=("auto", "cpu", "cuda", "mps"), default="auto", help="where the network runs"
    )


def add_model(parser: argparse.ArgumentParser) -> None:
    """Add ``--model`` and ``--device``."""
    parser.add_argument("--model", metavar="NAME|FILE", help="a bundled model's name, or a model file")
    add_device(parser)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A progress bar on standard error, shown only in a terminal."""
    from tqdm import tqdm

    with tqdm(total=1.0, disable=None, leave=False, bar_format="{l_bar}{bar}| {remaining} left") as bar:

        def show(fraction: float, step: str) -> None:
            bar.set_description(step, refresh=False)
            bar.update(fraction - bar.n)

        yield show


def print_findings(findings: Iterable[Finding]) -> None:
    """Show quality findings on standard error."""
    for finding in findings:
        print(f"{finding.vessel or 'Note'}: {finding.message}", file=sys.stderr)
