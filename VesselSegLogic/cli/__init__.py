"""The `vesselseg` command. Each module adds its subcommands, and imports its job only when that runs."""

import argparse
import logging
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from ..core.errors import InputError, resource_failure
from ..core.process import set_up_process
from ..version import __version__

_log = logging.getLogger(__name__)
_INTERRUPTED = 130  # What a shell reports after Ctrl+C.
_COMMAND_MODULES = (  # In the order of the help text.
    "demo",
    "cta",
    "flow",
    "denoise",
    "grow",
    "subtract",
    "lumen",
    "compare",
    "batch",
    "export",
    "train",
    "evaluate",
    "study",
)


class _Parser(argparse.ArgumentParser):
    """Subcommands inherit the class, so ``--verbose`` may stand anywhere."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # Before Python 3.14, argparse takes a value such as -4096,4094 for an option.
        self._negative_number_matcher = re.compile(r"-\.?\d")
        self.add_argument(
            "-v",
            "--verbose",
            action="store_true",
            default=argparse.SUPPRESS,
            help="log what is done, and when",
        )


def command_parser() -> argparse.ArgumentParser:
    """The parser of all subcommands, each of which sets ``run``."""
    parser = _Parser(
        prog="vesselseg",
        description="Arteries of the head and neck from CTA, and their flow from phase-contrast MRI. "
        "For research; not a medical device.",
    )
    parser.add_argument("--version", action="version", version=f"vesselseg {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in _COMMAND_MODULES:
        import_module(f".{name}", __name__).add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand, and return 0 when it is done or 2 when its input is refused.

    Without `argv` it takes the process's own arguments, and sets the process up for that one job.
    """
    if argv is None:
        set_up_process()
    arguments = command_parser().parse_args(argv)
    if "verbose" in arguments:
        logging.basicConfig(format="{relativeCreated:7.0f} ms {name}: {message}", style="{")
        logging.getLogger("VesselSegLogic").setLevel(logging.DEBUG)
    _log.info("VesselSeg %s runs %s in Python %s", __version__, arguments.command, sys.version)
    try:
        return arguments.run(arguments) or 0
    except InputError as error:
        _log.debug("The input was refused", exc_info=True)
        status, message = 2, str(error)
    except KeyboardInterrupt:
        status, message = _INTERRUPTED, "Stopped before it was done."
    except Exception as error:
        if not (reason := resource_failure(error)):
            raise
        status, message = 1, reason
    print(f"vesselseg {arguments.command}: {message}", file=sys.stderr)
    return status
