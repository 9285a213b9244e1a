"""What to install so that Slicer's Python can be the worker's."""

import re
import tomllib
from pathlib import Path

# Slicer on macOS is x86_64. These are the last releases for it, and they need NumPy 1.
INTEL_MAC_PINS = ("torch==2.2.2", "numba==0.62.1", "numpy<2")

# Slicer builds these against its own libraries, so a second copy would clash with them.
_ALWAYS_SLICERS = ("vtk", "SimpleITK")
_PROJECT_FILE = Path(__file__).resolve().parents[2] / "pyproject.toml"


def requirements() -> list[str]:
    """The project's dependencies, less those that can only be Slicer's own."""
    dependencies = tomllib.loads(_PROJECT_FILE.read_text(encoding="utf-8"))["project"]["dependencies"]
    return [line for line in dependencies if package_name(line) not in _ALWAYS_SLICERS]


def package_name(requirement: str) -> str:
    """A requirement without its versions."""
    return re.split(r"[^\w.-]", requirement)[0]
