"""``vesselseg grow``."""

import argparse

from .denoise import add_strength
from .options import Commands, add_output_folder, add_points, add_scan, print_findings, progress_bar


def add_commands(commands: Commands) -> None:
    """Add the subcommand."""
    parser = commands.add_parser("grow", help="denoise a CTA and grow arteries from seeds, with no network")
    add_scan(parser)
    add_output_folder(parser)
    add_points(parser, "--seed", "a point in an artery, as --seed=R,A,S in mm; repeatable", required=True)
    add_points(parser, "--exclude", "a point that is not artery; repeatable")
    add_points(parser, "--corner", "given twice, opposite corners of a box to stay in")
    add_strength(parser)
    parser.add_argument(
        "--tolerance", type=float, default=50, metavar="HU", help="from the region's mean (default: 50)"
    )
    parser.add_argument("--bone", type=float, metavar="HU", help="first remove all from this value up")
    parser.add_argument("--per-slice", action="store_true", help="stay in each seed's axial slice")
    parser.add_argument("--no-leak-stop", action="store_true", help="the bare rule, which runs into bone")
    parser.add_argument("--no-fill", action="store_true", help="leave out closing and hole filling")
    parser.add_argument("--enhanced", action="store_true", help="also write the smoothed scan plus the mask")
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    from ..io.output import SEGMENTATION_FILE
    from ..jobs.grow import GrowSettings, run_grow

    settings = GrowSettings(
        seeds=arguments.seed,
        tolerance_hu=arguments.tolerance,
        stop_at_leak=not arguments.no_leak_stop,
        close_and_fill=not arguments.no_fill,
        per_slice=arguments.per_slice,
        exclusions=arguments.exclude,
        box_ras=arguments.corner or None,
        bone_hu=arguments.bone,
    )
    with progress_bar() as progress:
        arteries = run_grow(
            arguments.scan,
            arguments.output,
            settings,
            series=arguments.series,
            strength_hu=arguments.strength,
            write_enhanced=arguments.enhanced,
            progress=progress,
        )
    print_findings(arteries.findings)
    print(f"Wrote {arguments.output / SEGMENTATION_FILE}")
