import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real scans: VESSELSEG_DATA, or shared/data beside the checkout."""
    folder = Path(os.environ.get("VESSELSEG_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no real scans at {folder}; set VESSELSEG_DATA")
    return folder
