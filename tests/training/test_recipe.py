import pytest

from spac.core.errors import SpacError
from spac.models import ModelConfig
from spac.training.recipe import Recipe, default_pace, default_shrink, default_steps


def test_few_photos_get_a_short_gentle_run():
    assert [default_steps(photos, 0, True) for photos in (1, 10, 50, 1000)] == [80, 130, 280, 1260]
    assert [default_steps(0, renders, True) for renders in (2625, 100_000)] == [260, 1580]
    assert 0 < default_pace(0) <= default_pace(10) < default_pace(99) < default_pace(500) == 1


@pytest.mark.parametrize("name", ["batch_size", "repeats", "readout_crops"])
def test_absurd_numbers_are_refused(name):
    with pytest.raises(SpacError, match="at most"):
        Recipe(**{name: 100_000})


@pytest.mark.parametrize("progress", [0.01, 0.5, 1.0])
def test_pace_scales_the_whole_schedule(progress):
    assert Recipe(pace=0.25).rate_at(progress) == pytest.approx(Recipe().rate_at(progress) / 4)


def test_only_large_dinov2_crops_are_shrunk():
    configs = [ModelConfig(size=280), ModelConfig(size=224), ModelConfig("hrnet-w18", size=384)]
    assert [one.shrunk(default_shrink(one)).size for one in configs] == [210, 224, 384]
    with pytest.raises(SpacError, match="shrink"):
        Recipe(shrink=1.5)
