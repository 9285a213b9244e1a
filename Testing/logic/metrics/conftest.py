import numpy as np
import pytest


@pytest.fixture
def two_bars():
    array = np.zeros((12, 12, 12), np.uint8)
    array[1:11, 2:5, 2:5] = 1
    array[1:11, 7:10, 7:10] = 2
    return array
