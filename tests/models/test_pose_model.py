import json
import os
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from spac.core.errors import SpacError
from spac.core.skeleton import AP10K, SKELETONS, Skeleton
from spac.models import ModelConfig, PoseModel, load_model
from spac.models.backbones import continue_network
from spac.models.heatmaps import are_doubtful, cells_to_crop
from spac.models.transformer import AdaptedLinear, attend
from tests.tiny_models import TINY, answer_with, random_model

IMAGE = np.random.default_rng(0).integers(0, 256, (90, 120, 3), np.uint8)
BOXES = np.array([[10.0, 5, 70, 60], [40, 30, 50, 55], [0, 0, 120, 90]])


def logits(network):
    width, height = network.config.crop_size
    with torch.no_grad():
        return network.eval()(255 * torch.rand(2, 3, height, width, generator=torch.Generator().manual_seed(0)))


def test_adapters_have_the_gradients_of_the_plain_formula():
    torch.manual_seed(0)
    layer, x = AdaptedLinear(6, 5, rank=2), torch.randn(2, 3, 6, requires_grad=True)
    layer.up.data.normal_()
    plain = x @ (layer.weight + layer.up @ layer.down).T + layer.bias
    inputs = (x, layer.up, layer.down)
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), inputs) for y in (layer(x), plain)))
    torch.testing.assert_close(layer.eval()(x), plain)


@pytest.mark.parametrize("grid", ["centres", "corners", "origins"])
@pytest.mark.parametrize("flip_test", [False, True])
def test_a_perfect_network_gives_back_the_picture_s_coordinates(grid, flip_test, monkeypatch):
    monkeypatch.setattr("spac.models.heatmaps.DOUBTFUL_SCORE", 2)
    model = random_model(
        Skeleton.from_names(["left_eye", "right_eye"]), replace(TINY, size=112, aspect=0.75, grid=grid)
    )
    picture = np.zeros((300, 400, 3), np.uint8)
    picture[100:120, 150:170, 0] = picture[160:180, 230:250, 1] = 255

    def find_squares(crops):
        """Calls the square further left the left eye, so mirroring swaps them."""
        mass = crops[:, :2] * (crops[:, 2:] == 0)
        axes = [(mass.sum(2), crops.shape[3]), (mass.sum(3), crops.shape[2])]
        xy = torch.stack([(m * (torch.arange(n) + 0.5)).sum(-1) / m.sum(-1) for m, n in axes], -1)
        xy = xy.take_along_dim(xy[..., :1].argsort(1), 1)
        grid = torch.tensor(cells_to_crop(model.config))
        across, down = (torch.arange(n) * grid[i, i] + grid[i, 2] for i, n in enumerate(model.config.heatmap_size))
        return -((across - xy[..., :1, None]) ** 2 + (down[:, None] - xy[..., 1:, None]) ** 2) / 50

    answer_with(monkeypatch, model, find_squares)
    [found] = model.predict([picture], [np.array([[140, 90, 120, 100]])], flip_test=flip_test)
    assert found.xy[0] == pytest.approx(np.array([[160, 110], [240, 170]]), abs=0.25)


def test_only_doubtful_animals_are_seen_in_a_mirror(monkeypatch):
    model, shown = random_model(Skeleton.from_names(["left_eye", "right_eye"])), []

    def sure_of_the_first_animal(crops):
        shown.append(len(crops))
        found = torch.zeros(len(crops), 2, 16, 16)
        found[:, 0, 4, 4] = found[: len(shown) == 1, 1, 9, 9] = 30
        return found

    answer_with(monkeypatch, model, sure_of_the_first_animal)
    [found] = model.predict([IMAGE], [BOXES])
    assert shown == [3, 2]
    assert found.scores.max(axis=1) == pytest.approx([1, 0.5, 0.5], abs=0.05)


def test_a_network_finishes_what_it_began_at_any_depth():
    network = random_model(AP10K).network
    crops = 255 * torch.rand(2, 3, 56, 56)
    for depth in range(3):
        torch.testing.assert_close(network.finish(network.begin(crops, depth)), network(crops))


def test_batching_across_pictures_changes_nothing():
    model = random_model(AP10K)
    together = model.predict([IMAGE, IMAGE, IMAGE[::-1]], [BOXES, np.zeros((0, 4)), BOXES[:2]])
    [alone] = model.predict([IMAGE[::-1]], [BOXES[1:2]])
    assert [len(found) for found in together] == [3, 0, 2]
    assert together[2].xy[1] == pytest.approx(alone.xy[0], abs=1e-2)
    assert model.predict([], []) == []
    assert model.features([IMAGE], [BOXES]).shape == (3, 128)
    with pytest.raises(SpacError, match="finite boxes"):
        model.predict([IMAGE], [BOXES * np.nan])


def test_a_hub_backbone_is_named_and_not_copied(tmp_path):
    model = random_model(AP10K)
    model.save(tmp_path)
    saved = load_file(tmp_path / "model.safetensors")
    assert {tensor.dtype for tensor in saved.values()} == {torch.float16}
    assert "backbone.blocks.0.qkv.up" in saved and "backbone.blocks.0.qkv.weight" not in saved
    loaded = load_model(tmp_path, "cpu")
    assert loaded.skeleton == AP10K
    torch.testing.assert_close(logits(loaded.network), logits(model.network), atol=0.03, rtol=0)


def test_a_local_backbone_is_copied_and_not_named(tmp_path, monkeypatch):
    model = random_model(AP10K, replace(TINY, weights=f"{os.environ['SPAC_BACKBONES']}/tiny-dino"))
    model.save(tmp_path)
    monkeypatch.delenv("SPAC_BACKBONES")
    assert "tiny-dino" not in (tmp_path / "config.json").read_text()
    torch.testing.assert_close(logits(load_model(tmp_path, "cpu").network), logits(model.network), atol=0.05, rtol=0)


@pytest.mark.parametrize("rank", [4, 0, 8])
def test_continuing_keeps_keypoints_by_name(rank):
    start, wanted = random_model(AP10K), Skeleton.from_names(["withers", "Nose", "L_Eye"])
    network = continue_network(start.network, AP10K, replace(TINY, rank=rank), wanted)
    torch.testing.assert_close(logits(network)[:, 1:], logits(start.network)[:, [2, 0]], atol=1e-3, rtol=0)
    assert logits(network)[:, 0].abs().max() < 0.1


def test_a_model_continued_at_another_size_loads_as_it_was(tmp_path):
    network = continue_network(random_model(AP10K).network, AP10K, replace(TINY, size=84), AP10K)
    PoseModel(network, AP10K, True).save(tmp_path)
    torch.testing.assert_close(logits(load_model(tmp_path, "cpu").network), logits(network), atol=0.03, rtol=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "newer SPAC"),
        ({"model": {"colour": 1}}, "wrong entry"),
        ({"skeleton": {}}, "wrong entry"),
    ],
)
def test_a_bad_config_is_refused(tmp_path, change, message):
    random_model(AP10K).save(tmp_path)
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(SpacError, match=message):
        load_model(tmp_path)


def test_missing_and_damaged_models_are_named(tmp_path):
    for source, message in ((tmp_path / "absent", "no model at"), (tmp_path, "holds no model.safetensors")):
        with pytest.raises(SpacError, match=message):
            load_model(source)
    random_model(AP10K).save(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"half a file")
    with pytest.raises(SpacError, match="damaged"):
        load_model(tmp_path)


@pytest.mark.parametrize(
    "fields", [{"size": 256}, {"backbone": "resnet"}, {"backbone": "hrnet-w18", "decoder": "simple"}]
)
def test_impossible_networks_are_refused(fields):
    with pytest.raises(SpacError):
        ModelConfig(**fields)


def test_a_trimmed_crop_shows_the_box_with_a_margin_and_nothing_of_its_neighbours(monkeypatch):
    model, shapes = random_model(AP10K, replace(TINY, size=224, trimmed=True)), []
    features = model.network.features
    monkeypatch.setattr(model.network, "features", lambda crops: shapes.append(crops.shape[2:]) or features(crops))
    boxes = np.array([[10.0, 30, 100, 30], [40, 5, 20, 80], [20, 10, 70, 70], [5, 40, 100, 31]])
    [together] = model.predict([IMAGE], [boxes], flip_test=False)
    assert sorted(shapes) == [(84, 224), (224, 84), (224, 224)]
    assert abs(together.xy[0, :, 1] - 45).max() < 21
    monkeypatch.setattr("spac.models.pose_model.fastest_dtype", lambda device: torch.float32)
    [together] = model.predict([IMAGE], [boxes])
    alone = model.predict([IMAGE] * 4, list(boxes[::-1, None]))[::-1]
    assert together.xy == pytest.approx(np.concatenate([one.xy for one in alone]), abs=0.01)


def test_a_classifier_is_saved_and_follows_its_keypoints_into_a_new_skeleton(tmp_path):
    model = random_model(SKELETONS["both"], replace(TINY, classifier=True))
    model.network.classifier.keypoint_biases[2] = -8  # the nose
    model.network.classifier.primate_bias += 8
    model.save(tmp_path)
    [found] = load_model(tmp_path).predict([IMAGE], [BOXES])
    assert (~found.seen).nonzero()[1].tolist() == [2, 2, 2] and (found.primate > 0.99).all()
    own = Skeleton.from_names(["beak", "nose"])
    network = continue_network(model.network, model.skeleton, model.config, own)
    [found] = PoseModel(network, own, True).predict([IMAGE], [BOXES])
    assert found.seen.tolist() == [[True, False]] * 3 and found.primate is None
    assert continue_network(model.network, model.skeleton, replace(model.config, rank=0), own).classifier is None


def test_only_a_doubtful_point_in_view_asks_for_the_mirror():
    scores, chances = torch.tensor([[0.9, 0.85], [0.9, 0.2], [0.9, 0.2]]), torch.ones(3, 3)
    chances[2, 1] = 0.1
    assert are_doubtful(scores, chances).tolist() == [False, True, False]
    assert are_doubtful(scores, None).tolist() == [False, True, True]


def test_attention_in_half_precision_has_torch_s_answers_and_gradients():
    given = torch.randn(3, 2, 4, 30, 16, generator=torch.Generator().manual_seed(0), requires_grad=True)
    exact, ours = attend(*given), attend(*given.bfloat16()).float()
    torch.testing.assert_close(ours, exact, atol=0.03, rtol=0)
    slopes = (torch.autograd.grad(one.square().sum(), given)[0] for one in (ours, exact))
    torch.testing.assert_close(*slopes, atol=0.1, rtol=0.03)


def test_a_pass_in_half_precision_leaves_the_merged_adapter_exact():
    layer, x = AdaptedLinear(6, 5, rank=2).eval(), torch.randn(3, 6)
    exact = layer(x)
    with torch.autocast("cpu", torch.bfloat16):
        assert layer(x).dtype == torch.bfloat16
    assert torch.equal(layer(x), exact)
