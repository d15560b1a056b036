from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from PIL import Image

from spac.benchmarks.mock_renders import mock_render
from spac.core.errors import SpacError
from spac.styling import controls
from spac.styling.diffusion import DiffusionStylizer, Request
from spac.styling.networks import load_networks
from tests.styling.tiny_models import tiny_folders, tiny_settings

RENDER = mock_render(0, (64, 64))
REQUEST = Request(RENDER, "a zebra", 7)


def build(**options):
    settings = tiny_settings(**options)
    networks = load_networks(settings.recipe, torch.device("cpu"))
    return DiffusionStylizer(settings, networks), networks


@cache
def shared_networks(starts_from_render, **models):
    return build(from_render=1 if starts_from_render else None, **models)[1]


@cache
def painted(**options):
    models = {name: value for name, value in options.items() if name in ("depth", "lora", "decoder")}
    networks = shared_networks("from_render" in options, **models)
    return DiffusionStylizer(tiny_settings(**options), networks).paint([REQUEST])[0]


def difference(first, second):
    return np.abs(first.astype(int) - second).mean()


def record(module, name):
    """The keyword argument `name` of each call."""
    seen = []
    module.register_forward_pre_hook(lambda _, __, keywords: seen.append(keywords[name]), with_kwargs=True)
    return seen


def grey(control):
    return (control[0, 0] * 255).round().numpy()


@pytest.mark.parametrize("options", [{}, {"style": "controlnet"}, {"from_render": 0.5, "depth": True}], ids=str)
def test_the_controlnets_are_given_the_right_pictures(options):
    stylizer, networks = build(**options)
    nets = getattr(networks.pipeline.controlnet, "nets", [networks.pipeline.controlnet])
    seen = [record(net, "controlnet_cond") for net in nets]
    stylizer.paint([REQUEST])
    maps = stylizer.edge_maps(RENDER)
    assert difference(maps.merged, maps.plain) > 1
    assert (grey(seen[0][0]) == (maps.plain if "style" in options else maps.merged)).all()
    if "depth" in options:
        assert (grey(seen[1][0]) == controls.depth_control(RENDER, (64, 64))).all()


def test_batches_and_caches_paint_what_stock_diffusers_paints():
    stylizer, networks = build(batch_size=2)
    requests = [Request(mock_render(index, (64, 64)), f"zebra {index % 2}", index) for index in range(3)]
    recipe = tiny_settings().recipe
    stock = load_networks(recipe, torch.device("cpu")).pipeline
    for request, picture in zip(requests, stylizer.paint(requests), strict=True):
        (expected,) = stock(
            request.prompt,
            Image.fromarray(controls.merged_edges([request.sample], (64, 64), networks.edges)[0]),
            negative_prompt=recipe.negative_prompt,
            num_inference_steps=2,
            generator=torch.Generator().manual_seed(request.seed),
        ).images
        assert difference(picture, np.array(expected)) < 0.05


@pytest.mark.parametrize("scale", [0, 1])
def test_the_render_reaches_the_picture_through_the_control_alone(scale):
    other = replace(REQUEST, sample=mock_render(1, (64, 64)))
    change = difference(*build(control_scale=scale)[0].paint([REQUEST, other]))
    assert change > 0.2 if scale else change == 0


@pytest.mark.parametrize(
    ("base", "change"),
    [
        ({}, {"style": "controlnet"}),
        ({}, {"steps": 3}),
        ({}, {"guidance": 20}),
        ({}, {"negative_prompt": "toy"}),
        ({}, {"resolution": 128}),
        ({}, {"depth": True}),
        ({"depth": True}, {"depth_scale": 2}),
        ({}, {"from_render": 0.5}),
        ({"from_render": 0.5}, {"from_render": 1}),
    ],
    ids=str,
)
def test_each_option_changes_the_picture(base, change):
    assert difference(painted(**base), painted(**base | change)) > 0.2


@pytest.mark.parametrize("role", ["lora", "decoder"])
def test_each_extra_model_changes_the_picture(role):
    assert difference(painted(), painted(**{role: tiny_folders()[role]})) > 0.2


def test_the_prompt_and_the_seed_change_the_picture():
    same, *others = build()[0].paint([REQUEST, replace(REQUEST, prompt="an old rhino"), replace(REQUEST, seed=8)])
    assert (same == painted()).all()
    assert all(difference(same, other) > 0.2 for other in others)


@pytest.mark.parametrize(
    ("preset", "scheduler", "passes"),
    [
        ("default", "UniPCMultistepScheduler", [2] * 20),
        ("paper", "DDIMScheduler", [2] * 40),
        ("fast", "LCMScheduler", [1] * 4),
    ],
)
def test_each_preset_reaches_the_pipeline(preset, scheduler, passes):
    stylizer, networks = build(preset=preset, steps=None)
    seen = record(networks.pipeline.unet, "encoder_hidden_states")
    stylizer.paint([REQUEST])
    assert type(networks.pipeline.scheduler).__name__ == scheduler
    assert [len(prompts) for prompts in seen] == passes


def test_pictures_of_any_size_come_back_aligned():
    """The decoder is made to show its ControlNet's picture, which takes the control the whole way there and back."""
    _, networks = build()
    seen = record(networks.pipeline.controlnet, "controlnet_cond")
    networks.pipeline.vae.decoder.register_forward_hook(lambda *_: seen[-1][:1] * 2 - 1)
    brightness = replace(networks, edges=lambda pictures: [picture[..., 0] for picture in pictures])
    stylizer = DiffusionStylizer(tiny_settings(style="controlnet", resolution=192, steps=1), brightness)
    renders = [mock_render(0, size) for size in ((203, 117), (90, 331))]
    requests = [replace(REQUEST, sample=replace(r, image=np.dstack([r.mask * 255] * 3))) for r in renders]
    for render, picture in zip(renders, stylizer.paint(requests), strict=True):
        assert ((picture[..., 0] > 127) != render.mask).mean() < 0.002


def test_blanked_and_overflowed_pictures_are_withheld():
    stylizer, networks = build()
    hook = networks.pipeline.vae.decoder.register_forward_hook(lambda _, __, picture: picture * torch.nan)
    with np.errstate(invalid="ignore"):
        assert stylizer.paint([REQUEST]) == [None]
    hook.remove()
    networks.pipeline.safety_checker.concept_embeds_weights.data.fill_(-1)
    assert stylizer.paint([REQUEST]) == [None]


def test_running_out_of_memory_halves_the_batch():
    stylizer, networks = build(batch_size=4, steps=1)
    room = [2]

    def allocate(_, inputs):
        if len(inputs[0]) > 2 * room[0]:
            raise torch.OutOfMemoryError

    networks.pipeline.unet.register_forward_pre_hook(allocate)
    assert len(stylizer.paint([REQUEST] * 5)) == 5
    assert stylizer.batch_size == 2
    room[0] = 0
    with pytest.raises(SpacError, match="too little memory"):
        stylizer.paint([REQUEST])


def test_compiled_blocks_always_see_a_full_batch(monkeypatch):
    compiled = []
    monkeypatch.setattr(torch.nn.Module, "compile", lambda block, **options: compiled.append(block))
    stylizer, _ = build(compile=True, batch_size=3)
    batches = set()
    for block in compiled:
        block.register_forward_pre_hook(lambda _, inputs: batches.add(len(inputs[0])))
    (picture,) = stylizer.paint([REQUEST])
    assert batches == {6}
    assert difference(picture, painted()) < 0.05
