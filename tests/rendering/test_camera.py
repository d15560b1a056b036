import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spac.rendering.camera import aim_camera

sides = st.integers(32, 2000)


@given(st.integers(0, 2**32 - 1), st.floats(-20, 89), sides, sides)
def test_an_aimed_camera_stays_above_ground_and_frames_its_subject(seed, elevation, width, height):
    rng = np.random.default_rng(seed)
    subject = rng.uniform((-1, 0, -0.3), (1, 1.5, 0.3), (50, 3))
    camera = aim_camera(subject, subject[0], elevation, (width, height), rng, whole=True)
    pixels, depths = camera.project(subject)
    assert camera.position[1] > 0 and (depths > 0).all()
    assert (pixels >= 0).all() and (pixels <= (width, height)).all()

    ground = subject[:, [0, 2, 1]] * (1, 1, 0) + (0, 0, 1)
    mapped = ground @ camera.ground_to_pixels.T
    assert np.allclose(mapped[:, :2] / mapped[:, 2:], camera.project(subject * (1, 0, 1))[0])
