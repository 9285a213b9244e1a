"""``vesselseg flow``, and ``combine`` and ``reserve``, which take several scans."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError
from .options import (
    Commands,
    add_flow_corrections,
    add_labels,
    add_model,
    add_output_folder,
    flow_corrections_of,
    labels_of,
    print_findings,
    progress_bar,
)

if TYPE_CHECKING:
    from ..flow.quantification.tables import Table
    from ..jobs.flow import FlowRequest

_PER_SCAN_OPTIONS: dict[str, dict[str, Any]] = {
    "--series": {"dest": "series", "help": "the acquisition to use, where there are several"},
    "--venc": {
        "dest": "venc_cm_s",
        "type": float,
        "metavar": "CM_S",
        "help": "the VENC, if the files lack it",
    },
    "--rois": {"dest": "rois", "type": Path, "metavar": "LABELMAP", "help": "measure these regions instead"},
    "--sign": {
        "dest": "sign",
        "type": int,
        "choices": (1, -1),
        "metavar": "+1|-1",
        "help": "keep or reverse the stored sign",
    },
}


def add_commands(commands: Commands) -> None:
    """Add the three subcommands."""
    flow = commands.add_parser("flow", help="blood flow in each artery of a phase-contrast MRI")
    flow.add_argument("scans", type=Path, nargs="+", metavar="SCAN", help="phase and magnitude, in any order")
    combine = commands.add_parser("combine", help="one flow table from repeats, or from a slice per artery")
    combine.add_argument("scans", type=Path, nargs="+", metavar="SCAN", help="a file or folder for each scan")
    reserve = commands.add_parser("reserve", help="cerebrovascular reserve from scans around acetazolamide")
    reserve.add_argument("scans", type=Path, nargs="+", metavar="SCAN", help="before, then after")
    for parser, run in ((flow, _run_flow), (combine, _run_combine), (reserve, _run_reserve)):
        _add_options(parser, is_single=parser is flow)
        parser.set_defaults(run=run)


def _add_options(parser: argparse.ArgumentParser, *, is_single: bool) -> None:
    add_output_folder(parser)
    title = "the scan" if is_single else "given once for all scans, or once for each in their order"
    group = parser.add_argument_group(title)
    for flag, options in _PER_SCAN_OPTIONS.items():
        group.add_argument(flag, action="store" if is_single else "append", **options)
    parser.add_argument("--phase-range", metavar="LOW,HIGH", help="the values that stand for -VENC and +VENC")
    add_labels(parser, "names for the values of --rois")
    parser.add_argument(
        "--occluded", action="append", default=[], metavar="RICA,...", help="arteries that count as zero"
    )
    parser.add_argument("--brain-mass", type=float, metavar="GRAMS", help="for the total in mL/100 g/min")
    add_flow_corrections(parser)
    if not is_single:
        parser.add_argument("--no-check", action="store_true", help="do not check the patient and the order")
    add_model(parser)


def _shared_options(arguments: argparse.Namespace) -> dict[str, Any]:
    from ..io.labels import split_artery_names

    if arguments.labels and not arguments.rois:
        raise InputError("--labels names the values of a label map. Give that with --rois.")
    return {
        "phase_range": _phase_range(arguments.phase_range) if arguments.phase_range else None,
        "labels": labels_of(arguments.labels),
        "occluded": [name for text in arguments.occluded for name in split_artery_names(text)],
        "brain_mass_g": arguments.brain_mass,
        **flow_corrections_of(arguments),
        "model": arguments.model,
        "device": arguments.device,
    }


def _phase_range(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise InputError(f"The phase range {text!r} is not two numbers. Write it as -4096,4094.") from None
    return low, high


def _requests(arguments: argparse.Namespace) -> list["FlowRequest"]:
    """One for each scan. A single folder stands for as many scans as there are ``--series``."""
    from ..jobs.flow import FlowRequest

    count = max(len(arguments.scans), len(arguments.series or ()))
    given = {"SCAN": ("paths", arguments.scans)} | {
        flag: (options["dest"], getattr(arguments, options["dest"]) or [None])
        for flag, options in _PER_SCAN_OPTIONS.items()
    }
    for flag, (_, values) in given.items():
        if len(values) not in (1, count):
            raise InputError(
                f"{flag} is given {len(values)} times for {count} scans. Give it once, or for each."
            )
    shared = _shared_options(arguments)
    return [
        FlowRequest(**shared, **{name: values[index % len(values)] for name, values in given.values()})
        for index in range(count)
    ]


def _run_flow(arguments: argparse.Namespace) -> None:
    from ..flow.quantification.tables import flow_table
    from ..jobs.flow import FlowRequest, run_flow

    own = {options["dest"]: getattr(arguments, options["dest"]) for options in _PER_SCAN_OPTIONS.values()}
    request = FlowRequest(paths=arguments.scans, **own, **_shared_options(arguments))
    with progress_bar() as progress:
        result = run_flow(request, arguments.output, progress=progress)
    print_findings(result.findings)
    _print_table(flow_table(result), "flow_ml_min", "uncertainty_ml_min", "area_mm2", "peak_velocity_cm_s")


def _run_combine(arguments: argparse.Namespace) -> None:
    from ..flow.quantification.tables import combined_table
    from ..jobs.flow_scans import run_combine

    requests = _requests(arguments)
    with progress_bar() as progress:
        combined = run_combine(
            requests,
            arguments.output,
            occluded=requests[0].occluded,
            brain_mass_g=arguments.brain_mass,
            check=not arguments.no_check,
            progress=progress,
        )
    print_findings(combined.findings)
    _print_table(combined_table(combined), "flow_ml_min", "sd_ml_min")


def _run_reserve(arguments: argparse.Namespace) -> None:
    from ..flow.quantification.tables import reserve_table
    from ..jobs.flow_scans import run_reserve

    requests = _requests(arguments)
    if len(requests) != 2:
        raise InputError(
            "The reserve takes two scans. Give BEFORE and AFTER, or one folder and --series twice."
        )
    before, after = requests
    with progress_bar() as progress:
        reserve = run_reserve(
            before, after, arguments.output, check=not arguments.no_check, progress=progress
        )
    print_findings(reserve.findings)
    _print_table(reserve_table(reserve), "before_ml_min", "after_ml_min", "reserve_percent")


def _print_table(table: "Table", *columns: str) -> None:
    width = max(len(str(row["vessel"])) for row in table.rows)
    print(" " * width, *columns, sep="  ")
    for row in table.rows:
        cells = (("" if row[name] is None else f"{row[name]:.1f}").rjust(len(name)) for name in columns)
        print(str(row["vessel"]).ljust(width), *cells, sep="  ")
