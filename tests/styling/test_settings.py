import argparse
import json
from dataclasses import fields, replace

import numpy as np
import pytest

from spac.benchmarks.mock_renders import mock_render
from spac.cli.synthesis import add_style_arguments
from spac.core.errors import SpacError
from spac.core.keypoints import Keypoints
from spac.styling.presets import LICENCES, PRESETS
from spac.styling.prompts import write_prompt
from spac.styling.settings import StyleSettings


def test_every_setting_has_an_option():
    parser = argparse.ArgumentParser()
    add_style_arguments(parser)
    assert set(vars(parser.parse_args([]))) == {field.name for field in fields(StyleSettings)}


def test_the_paper_preset_is_the_papers():
    paper = StyleSettings("bi-controlnet", "paper").recipe
    assert (paper.resolution, paper.steps, paper.scheduler, paper.guidance) == (768, 40, "DDIMScheduler", 9)
    assert (paper.control_scale, paper.batch_size, paper.half_precision, paper.from_render) == (1, 1, False, None)


@pytest.mark.parametrize("preset", PRESETS)
def test_every_default_model_is_described_with_its_licence(preset):
    models = StyleSettings("controlnet", preset, depth=True).describe()["models"]
    assert {"diffusion_model", "controlnet", "hed", "depth_controlnet"} <= {model["role"] for model in models}
    assert all(model["licence"] == LICENCES[model["name"]] for model in models)


def test_local_models_are_described_by_content_and_never_by_path(tmp_path):
    def described(name, content, **options):
        (tmp_path / name).mkdir()
        (tmp_path / name / "weights").write_bytes(content)
        return StyleSettings("controlnet", controlnet=tmp_path / name, **options).describe()

    first = described("first", b"1")
    assert first == described("moved", b"1", batch_size=3, compile=True) != described("other", b"2")
    assert tmp_path.name not in json.dumps(first)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"style": "oil"}, "no style named 'oil'"),
        ({"preset": "slow"}, "no preset named 'slow'"),
        ({"style": "plain", "steps": 4}, "--steps has no effect"),
        ({"style": "harmonize", "guard": False}, "--no-guard has no effect"),
        ({"steps": 0}, "--steps must be from 1"),
        ({"guidance": float("nan")}, "--guidance must be"),
        ({"from_render": 0.01}, "leaves none of the 20 steps"),
        ({"preset": "fast", "negative_prompt": "toy"}, "no effect at guidance 1"),
        ({"preset": "fast", "steps": 60}, "at most 50 steps"),
        ({"lora": ""}, "--lora is empty"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(SpacError, match=message):
        StyleSettings(**{"style": "bi-controlnet"} | options)


def test_prompts_follow_the_render_and_leave_other_braces_alone():
    rng, one = np.random.default_rng(0), mock_render(0, (64, 64))
    herd = replace(
        one, keypoints=Keypoints.concatenate([one.keypoints] * 2), species=("white_rhino",) * 2, origin={"night": True}
    )
    assert write_prompt("{species}, {habitat} {0.x}", one, rng) == "a zebra, savanna {0.x}"
    assert write_prompt("{species}, {habitat}", herd, rng) == "a group of 2 white rhino animals, outdoors"
    nobody = replace(one, keypoints=one.keypoints.take([]), species=())
    assert write_prompt("{species}", nobody, rng) == "an empty landscape"
    by_day, by_night = ({write_prompt("{time}", sample, rng) for _ in range(40)} for sample in (one, herd))
    assert len(by_day) > 3
    assert "at night" in by_night - by_day
