import logging
import subprocess
import sys
import threading
from collections import Counter
from itertools import count, islice
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from spac.benchmarks.mock_renders import mock_render
from spac.core.skeleton import AP10K
from spac.models import ModelConfig, PoseModel
from spac.models.backbones import new_network
from spac.styling.guard import LabelGuard
from spac.styling.settings import StyleSettings
from spac.synthesis.painter import Painter
from tests.styling.tiny_models import tiny_settings


def renders(indices):
    return (mock_render(index, (96, 80)) for index in indices)


class Scripted:
    """Paints sample n faithfully but for its first `failures[n]` attempts, which lose the animal or are blank."""

    device = SimpleNamespace(type="cuda")

    def __init__(self, failures=(), batch_size=3):
        self.failures, self.batch_size, self.requests = Counter(failures), batch_size, []

    def paint(self, requests):
        assert len(requests) <= self.batch_size
        self.requests += requests
        return [self._picture(request.sample) for request in requests]

    def _picture(self, render):
        index = render.origin["index"]
        self.failures[index] -= 1
        return 255 - render.image if self.failures[index] < 0 else None if index % 2 else render.background

    def interrupt(self):
        pass


def guarded(stylizer, **options):
    guard = LabelGuard(lambda images, boxes: [mock_render(0).keypoints] * len(images))
    return Painter(StyleSettings("bi-controlnet", **options), stylizer=stylizer, guard=guard)


@pytest.mark.parametrize("batch_size", [1, 3, 16])
def test_failures_are_repainted_with_new_seeds_or_dropped_and_order_is_kept(batch_size):
    stylizer = Scripted({0: 1, 1: 2, 2: 3, 6: 9}, batch_size)
    painter = guarded(stylizer)
    results = list(painter.paint(renders(range(7))))
    assert [sample and sample.origin["index"] for sample in results] == [0, 1, None, 3, 4, 5, None]
    kept = [sample for sample in results if sample]
    assert [sample.origin["rejections"] for sample in kept] == [["outline"], ["blank", "blank"], [], [], []]
    assert [sample.origin["attempts"] for sample in kept] == [2, 3, 1, 1, 1]
    assert all(sample.origin["guarded"] for sample in kept)
    assert (kept[0].image == 255 - next(renders([0])).image).all()
    assert painter.rejections == {"outline": 7, "blank": 2}
    assert len({request.seed for request in stylizer.requests}) == len(stylizer.requests) == 14


def test_a_run_that_loses_most_paintings_says_so_early_and_once(caplog):
    list(guarded(Scripted(dict.fromkeys(range(1, 20, 2), 3))).paint(renders(range(1, 20, 2))))
    assert caplog.text.count("20 of the first 20 paintings were rejected (blank: 20)") == 1


def test_a_sample_records_the_prompt_and_seed_that_painted_it_whatever_its_neighbours():
    stylizer = Scripted({4: 1})
    *_, sample = guarded(stylizer, prompt="{species} in snow").paint(renders(range(5)))
    (alone,) = guarded(Scripted({4: 1}), prompt="{species} in snow").paint(renders([4]))
    assert sample.origin["prompt"] == stylizer.requests[-1].prompt == "a zebra in snow"
    assert sample.origin["paint_seed"] == stylizer.requests[-1].seed
    assert sample.origin == alone.origin


def test_painting_overlaps_with_the_reader_and_keeps_only_two_batches_ahead():
    stylizer, fetched, second_batch = Scripted(), count(), threading.Event()
    paint = stylizer.paint
    stylizer.paint = lambda requests: (requests[0].sample.origin["index"] and second_batch.set(), paint(requests))[1]
    results = guarded(stylizer).paint(renders(fetched))
    assert len(list(islice(results, 1))) == 1
    assert second_batch.wait(30)
    assert next(fetched) == 6


def test_the_guard_is_on_by_default_and_drops_noise(tmp_path):
    config = ModelConfig(weights="none", size=28, blocks=1, taps=(0,), decoder_width=32)
    PoseModel(new_network(config, len(AP10K)), AP10K, True).save(tmp_path)
    assert StyleSettings("controlnet").guard
    painter = Painter(tiny_settings(guard=True, guard_model=tmp_path, attempts=2))
    assert list(painter.paint([mock_render(0)])) == [None]
    assert painter.rejections == {"outline": 2}


@pytest.mark.parametrize("options", [{}, {"from_render": 0.5, "depth": True}], ids=str)
def test_on_a_cpu_the_time_is_stated_first(options, caplog, monkeypatch):
    monkeypatch.setattr("spac.models.devices.choose_device", lambda name=None: torch.device("cpu"))
    with caplog.at_level(logging.WARNING, "spac"):
        Painter(tiny_settings(**options), count=500)
    assert "for all 500" in caplog.text


def test_harmonizing_is_seeded_and_plain_changes_nothing():
    (render,) = renders([0])
    first, second = Painter(StyleSettings("harmonize")).paint([render, render])
    assert np.array_equal(first.image, second.image)
    assert not np.array_equal(first.image, render.image)
    assert list(Painter(StyleSettings()).paint([render])) == [render]


def test_styles_without_diffusion_need_no_torch():
    script = "import sys, spac.synthesis.generation; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
