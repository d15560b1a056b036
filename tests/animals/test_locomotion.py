from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spac.animals.gaits import draw_gait
from spac.animals.locomotion import STRIDE_RATES, Course, Locomotion
from spac.core.skinning import skin
from spac.synthesis.scenes import SceneSettings, posed_actor


@cache
def animal_of(species):
    return posed_actor(SceneSettings((species,)), 0).animal


@given(st.floats(-50, 50), st.floats(0, 5), st.floats(0.5, 3), st.booleans())
def test_a_course_is_unbroken_and_leads_where_it_points(travelled, straight, radius, left):
    course = Course(1 - 2j, np.exp(0.7j), straight, radius, left)
    (place, direction), (further, _) = course.at(travelled), course.at(travelled + 1e-4)
    assert (further - place) / 1e-4 == pytest.approx(direction, abs=1e-3)


@settings(max_examples=12)
@given(st.sampled_from(["rhino", "macaque"]), st.sampled_from(list(STRIDE_RATES)), st.integers(0, 1000))
def test_a_paw_stays_on_its_footprint_and_leaves_the_ground_between_them(species, gait, seed):
    animal, rng = animal_of(species), np.random.default_rng(seed)
    stride = Locomotion(animal, draw_gait(animal.plan, gait, rng), STRIDE_RATES[gait], rng)
    size = float(np.ptp(animal.vertices[:, 0]))
    course, anchors = Course(0, 1, size, 0.8 * max(size, stride.speed / stride.frequency), True), animal.anchors
    for foot, (touchdown, liftoff, end) in stride.footfalls(2 / stride.frequency)[::3]:
        times, paw = (*np.linspace(touchdown, liftoff, 4), (liftoff + end) / 2, end), anchors.names.index(foot)
        *planted, swinging, landed = (
            skin(anchors.points, anchors.weights, stride.posed(course, 0, time)[1])[paw] for time in times
        )
        assert np.ptp(planted, axis=0).max() < 0.002 * size
        assert planted[0][1] == pytest.approx(anchors.points[paw, 1], abs=0.002 * size)
        assert swinging[1] > planted[0][1] + 0.01 * size and np.linalg.norm(landed - planted[0]) > 0.1 * size
