"""``vesselseg denoise``."""

import argparse
from pathlib import Path

from .options import Commands, add_scan, progress_bar


def add_commands(commands: Commands) -> None:
    """Add the subcommand."""
    parser = commands.add_parser("denoise", help="smooth a CT with non-local means")
    add_scan(parser)
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="a .nrrd, .nii, .nii.gz or .mha file"
    )
    add_strength(parser)
    parser.add_argument("--patch", type=int, default=3, metavar="VOXELS", help="patch width (default: 3)")
    parser.add_argument("--window", type=int, default=7, metavar="VOXELS", help="search width (default: 7)")
    parser.add_argument("--3d", dest="in_3d", action="store_true", help="search across slices too")
    parser.set_defaults(run=_run)


def add_strength(parser: argparse.ArgumentParser) -> None:
    """Add ``--strength``."""
    parser.add_argument(
        "--strength",
        type=float,
        metavar="HU",
        help="of denoising; 0 for none (default: twice the scan's noise)",
    )


def _run(arguments: argparse.Namespace) -> None:
    from ..jobs.denoise import run_denoise

    with progress_bar() as progress:
        strength_hu = run_denoise(
            arguments.scan,
            arguments.output,
            series=arguments.series,
            strength_hu=arguments.strength,
            patch=arguments.patch,
            window=arguments.window,
            in_3d=arguments.in_3d,
            progress=progress,
        )
    print(f"Denoised with a strength of {strength_hu:.1f} HU: {arguments.output}")
