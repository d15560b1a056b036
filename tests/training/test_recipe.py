import pytest

from spac.training.recipe import Recipe, default_pace, default_steps


def test_few_photos_get_a_short_gentle_run():
    assert default_steps(10, 0, True, True) < default_steps(99, 0, True, True)
    assert default_steps(99, 0, True, False) < default_steps(99, 0, True, True)
    assert 0 < default_pace(0) <= default_pace(10) < default_pace(99) < default_pace(500) == 1


@pytest.mark.parametrize("progress", [0.01, 0.5, 1.0])
def test_pace_scales_the_whole_schedule(progress):
    assert Recipe(pace=0.25).rate_at(progress) == pytest.approx(Recipe().rate_at(progress) / 4)
