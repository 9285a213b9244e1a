"""Show by a pip dry run that the install button's packages resolve for Windows and for macOS.

Run it with Slicer's own Python, whose packages must stay as they are; it needs the package index::

    PythonSlicer Testing/support/resolve_packages.py windows|macos
"""

import importlib.metadata
import sys
import tempfile
from pathlib import Path
from unittest import mock

from pip._internal.cli.main import main as pip
from pip._vendor.packaging import markers

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from VesselSegLogic.worker.requirements import INTEL_MAC_PINS, requirements

# pip's --platform picks the wheels, but conditions such as platform_system are still those of this computer.
PLATFORMS = {
    "windows": ("win_amd64", ("nt", "win32", "Windows", "AMD64")),
    "macos": ("macosx_14_0_x86_64", ("posix", "darwin", "Darwin", "x86_64")),
}
CONDITIONS = ("os_name", "sys_platform", "platform_system", "platform_machine")


def resolve(platform):
    tag, values = PLATFORMS[platform]
    conditions = markers.default_environment() | dict(zip(CONDITIONS, values, strict=True))
    slicers = [f"{package.name}=={package.version}" for package in importlib.metadata.distributions()]
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(markers, "default_environment", conditions.copy),
    ):
        Path(folder, "pins").write_text("\n".join(INTEL_MAC_PINS if platform == "macos" else slicers))
        options = ["--dry-run", "--only-binary", ":all:", "--platform", tag, "--target", folder]
        return pip(["install", *options, "--constraint", str(Path(folder, "pins")), *requirements()])


if __name__ == "__main__":
    sys.exit(resolve(sys.argv[1]))
