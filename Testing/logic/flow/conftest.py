import pytest
from support.flow_phantom import NECK, VEIN, flow_phantom


@pytest.fixture(scope="session")
def scan():
    """A short cine of six arteries and a vein."""
    return flow_phantom((*NECK, VEIN), frames=4)[0]


@pytest.fixture(scope="session")
def rois():
    return flow_phantom(frames=1)[1]
