"""Where the real scans are: VESSELSEG_DATA, or shared/data beside the checkout."""

import os
from pathlib import Path

REAL_DATA = Path(os.environ.get("VESSELSEG_DATA", Path(__file__).resolve().parents[3] / "shared" / "data"))
