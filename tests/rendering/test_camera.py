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


@given(st.integers(0, 2**32 - 1), st.floats(0, 90), st.floats(0.05, 0.6), st.floats(5, 60))
def test_any_two_of_distance_fill_and_lens_give_the_third(seed, elevation, fill, lens):
    subject = np.random.default_rng(seed).uniform((-1, 0, -0.3), (1, 1.5, 0.3), (50, 3))

    def aim(**framing):
        return aim_camera(subject, subject[0], elevation, (300, 200), np.random.default_rng(0), whole=False, **framing)

    camera = aim(fill=fill, lens=lens)
    distance = np.linalg.norm(camera.position - (subject.min(axis=0) + subject.max(axis=0)) / 2)
    for one in (camera, aim(distance=distance, lens=lens), aim(distance=distance, fill=fill)):
        assert np.isclose((np.ptp(one.project(subject)[0], axis=0) / one.size).max(), fill, rtol=0.01)
        assert np.isclose(np.degrees(2 * np.arctan(150 / one.focal)), lens, rtol=0.01)
