import pytest
from support.data import REAL_DATA


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA.is_dir():
        pytest.skip(f"no real scans at {REAL_DATA}; set VESSELSEG_DATA")
    return REAL_DATA
