import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.pictures import xy_of

from VesselSegLogic import Volume
from VesselSegLogic.io.export.projection import Projector, canvas_around, letter_of, turned_view


@pytest.mark.parametrize("seed", range(12))
def test_a_bright_spot_appears_where_it_lies_in_the_patient_on_any_grid_and_from_any_side(seed):
    rng = np.random.default_rng(seed)
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.random(random_state=seed).as_matrix() * rng.uniform(0.5, 1.2, 3)
    matrix[:3, 3] = rng.uniform(-200, 200, 3)
    array = np.full((40, 50, 60), -1000, np.int16)
    k, j, i = rng.integers(5, 35, 3)
    array[k - 1 : k + 2, j - 1 : j + 2, i - 1 : i + 2] = 500
    volume = Volume(array, matrix)
    corners = volume.corners_ras(margin=0.499)
    canvas = canvas_around(corners, *turned_view(rng.uniform(0, 360)), pixels=200)
    image = Projector(volume, 0).project(canvas)
    seen_xy = np.argwhere(image > 250).mean(axis=0)[::-1] + 0.5
    assert image.max() == 500
    assert np.abs(seen_xy - xy_of(canvas, volume.ras_of((k, j, i)))).max() * canvas.pixel_mm < 0.6


def test_the_patients_left_is_on_the_right_from_the_front_and_the_back_is_from_the_left():
    assert [letter_of(turned_view(degrees)[0]) for degrees in (0, 90, 180)] == ["L", "P", "R"]
    assert letter_of(turned_view(0)[1]) == "I"
