"""Other people's weights must give here what their own libraries make of them."""

import argparse
import json
import sys
import types

import numpy as np
import pytest
import timm
import torch
import transformers
from safetensors.torch import load_file, save_file

from spac.core.errors import SpacError
from spac.core.skeleton import AP10K
from spac.models import ModelConfig, load_model
from spac.models.backbones import new_network
from spac.models.saved_models import read_model
from spac.models.third_party import LOGIT_SCALE, Headless

SMALL = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 12}
HUMAN = ["Nose", *(f"{side}_{part}" for part in "Eye Ear Shoulder Elbow Wrist Hip Knee Ankle".split() for side in "LR")]  # noqa: SIM905
ORIGINAL_NAMES = {
    "embeddings.patch_embeddings.projection": "patch_embed.proj", "embeddings.position_embeddings": "pos_embed",
    "encoder.layer": "blocks", "layernorm_before": "norm1", "layernorm_after": "norm2", "layernorm": "last_norm",
    "attention.output.dense": "attn.proj", "attention.attention.query": "attn.qkv",
    "deconv1": "deconv_layers.0", "batchnorm1": "deconv_layers.1", "deconv2": "deconv_layers.3",
    "batchnorm2": "deconv_layers.4", "head.conv": "head.final_layer", "head.": "associate_keypoint_heads.2.",
}  # fmt: skip


def shaken(model):
    """Fresh models have zero biases and unit norms, which would hide a tensor that went astray."""
    generator = torch.Generator().manual_seed(0)
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            tensor += (0.01 if "running" in name else 0.05) * torch.randn(tensor.shape, generator=generator)
    return model.eval()


def compare(network, ours, theirs):
    width, height = network.config.crop_size
    crops = 255 * torch.rand(1, 3, height, width, generator=torch.Generator().manual_seed(0))
    network.eval()
    with torch.no_grad():
        expected = theirs((crops - network.mean) / network.deviation)
        torch.testing.assert_close(ours(crops), expected, atol=1e-4 * expected.abs().max().item(), rtol=0)


def vitpose(names, simple=False, last_read=2, **options):
    torch.manual_seed(0)
    backbone = transformers.VitPoseBackboneConfig(**SMALL, out_indices=[last_read], **options)
    config = transformers.VitPoseConfig(
        backbone_config=backbone, use_simple_decoder=simple, id2label=dict(enumerate(names))
    )
    return shaken(transformers.VitPoseForPoseEstimation(config))


@pytest.mark.parametrize("kind", ["dinov2", "vit", "mae"])
def test_backbones_equal_transformers(tmp_path, kind):
    if kind == "dinov2":
        theirs = whole = transformers.Dinov2Model(transformers.Dinov2Config(**SMALL, image_size=98, patch_size=14))
    elif kind == "vit":
        whole = transformers.ViTForImageClassification(
            transformers.ViTConfig(**SMALL, image_size=64, intermediate_size=80)
        )
        theirs = whole.vit
    else:
        decoder = {"decoder_hidden_size": 32, "decoder_num_hidden_layers": 3, "decoder_intermediate_size": 32}
        config = transformers.ViTMAEConfig(**SMALL, **decoder, image_size=64, intermediate_size=80, mask_ratio=0.0)
        whole = transformers.ViTMAEForPreTraining(config)
        theirs = whole.vit
    shaken(whole).save_pretrained(tmp_path)
    backbone, size = ("dinov2-small", 56) if kind == "dinov2" else ("vitpose-small", 64)
    network = new_network(ModelConfig(backbone, tmp_path, "simple", size), 3)
    options = {"noise": torch.arange(16.0)[None]} if kind == "mae" else {}
    compare(
        network, lambda x: network.features(x).flatten(2).mT, lambda x: theirs(x, **options).last_hidden_state[:, 1:]
    )


@pytest.mark.parametrize(("simple", "last_read"), [(False, 2), (True, 1)])
def test_vitpose_equals_transformers(tmp_path, simple, last_read):
    theirs = vitpose(AP10K.names, simple, last_read)
    theirs.save_pretrained(tmp_path)
    model = load_model(tmp_path, "cpu")
    assert (model.skeleton, model.config.crop_size, model.config.heatmap_size) == (AP10K, (192, 256), (48, 64))
    compare(model.network, model.network, lambda x: LOGIT_SCALE * theirs(x).heatmaps)


@pytest.mark.parametrize(
    ("names", "options"),
    [(HUMAN, {}), ([f"LABEL_{i}" for i in range(17)], {}), (AP10K.names, {"num_experts": 6, "part_features": 8})],
)
def test_a_human_head_never_passes_as_an_animal_one(tmp_path, names, options):
    vitpose(names, True, **options).save_pretrained(tmp_path)
    with pytest.raises(SpacError, match=r"cannot predict animal keypoints.*human"):
        load_model(tmp_path)
    assert isinstance(read_model(tmp_path), Headless)


@pytest.fixture(scope="module")
def vitpose_plus(tmp_path_factory):
    """transformers' network with the AP-10K head, and all of it as the original names it."""
    tmp_path = tmp_path_factory.mktemp("vitpose")
    theirs = vitpose(AP10K.names, num_experts=6, part_features=8, layer_norm_eps=1e-6)
    theirs.save_pretrained(tmp_path)
    saved, original = load_file(tmp_path / "model.safetensors"), {}
    for name, tensor in saved.items():
        if ".query." in name:
            tensor = torch.cat([saved[name.replace("query", part)] for part in ("query", "key", "value")])
        for theirs_name, original_name in ORIGINAL_NAMES.items():
            name = name.replace(theirs_name, original_name)
        if "attention.attention" not in name:
            original[name] = tensor
        if name.startswith("associate"):
            for other in ("keypoint_head", *(f"associate_keypoint_heads.{index}" for index in (0, 1, 3, 4))):
                original[name.replace("associate_keypoint_heads.2", other)] = torch.ones_like(tensor)
    return theirs, original


def split(original, expert, keep_experts):
    """What ViTPose+'s splitting script leaves. Its later version drops the experts and the other heads."""
    state = dict(original)
    for name, tensor in original.items():
        if "mlp.fc2" in name:
            state[name] = torch.cat([tensor, original[name.replace("fc2", f"experts.{expert}")]])
        if name.startswith(head := f"associate_keypoint_heads.{expert - 1}"):
            state[name.replace(head, "keypoint_head")] = tensor
    return {name: t for name, t in state.items() if keep_experts or not ("expert" in name or "associate" in name)}


def test_a_human_split_of_vitpose_plus_is_refused(tmp_path, vitpose_plus):
    torch.save({"state_dict": split(vitpose_plus[1], 0, keep_experts=True)}, tmp_path / "coco.pth")
    assert isinstance(read_model(tmp_path / "coco.pth"), Headless)


@pytest.mark.parametrize(("name", "keep_experts"), [("whole.pth", None), ("renamed.pth", True), ("ap10k.pth", False)])
def test_the_original_vitpose_plus_gives_its_ap10k_expert_and_head(tmp_path, vitpose_plus, name, keep_experts):
    theirs, original = vitpose_plus
    state = original if keep_experts is None else split(original, 3, keep_experts)
    recipe = "dict(type='TopDownCocoDataset'), dict(type='AnimalAP10KDataset')"
    torch.save({"state_dict": state, "meta": {"config": recipe}}, tmp_path / name)
    model = load_model(tmp_path / name, "cpu")
    assert model.skeleton == AP10K
    compare(model.network, model.network, lambda x: LOGIT_SCALE * theirs(x, dataset_index=torch.tensor([3])).heatmaps)


@pytest.fixture(scope="module")
def hrnet():
    torch.manual_seed(0)
    body = timm.create_model("hrnet_w18", features_only=True, feature_location="", out_indices=(1,)).eval()
    head = shaken(torch.nn.Conv2d(18, 17, 1))
    unused = tuple(f"stage4.2.fuse_layers.{index}" for index in (1, 2, 3))
    state = {f"backbone.{name}": tensor for name, tensor in body.state_dict().items() if not name.startswith(unused)}
    return body, head, state


def save_mmpose(path, hrnet, prefix, meta, **rest):
    _, head, state = hrnet
    state = state | {f"{prefix}.final_layer.{name}": tensor for name, tensor in head.state_dict().items()}
    torch.save({"state_dict": state, "meta": meta, **rest}, path)
    return path


def test_mmpose_hrnet_equals_timm_and_needs_no_mmengine(tmp_path, hrnet, monkeypatch):
    engine = types.ModuleType("mmengine.logging")
    engine.HistoryBuffer = type("HistoryBuffer", (), {"__module__": "mmengine.logging"})
    history = engine.HistoryBuffer()
    history.values = np.arange(3.0)
    names = {"keypoint_id2name": dict(enumerate(AP10K.names)), "sigmas": np.ones(17, np.float32)}
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "mmengine", engine)
        patch.setitem(sys.modules, "mmengine.logging", engine)
        path = save_mmpose(tmp_path / "a.pth", hrnet, "head", {"dataset_meta": names}, message_hub={"loss": history})
    model = load_model(path, "cpu")
    assert (model.skeleton, model.config.backbone, model.config.grid) == (AP10K, "hrnet-w18", "origins")
    compare(model.network, model.network, lambda x: LOGIT_SCALE * hrnet[1](hrnet[0](x)[0]))


def test_older_mmpose_files_need_their_config_or_a_list_of_names(tmp_path, hrnet):
    path = save_mmpose(tmp_path / "a.pth", hrnet, "keypoint_head", {"config": "type='AnimalAP10KDataset'"})
    assert load_model(path).skeleton == AP10K
    path = save_mmpose(tmp_path / "ap10k.pth", hrnet, "keypoint_head", {"config": "type='TopDownCocoDataset'"})
    with pytest.raises(SpacError, match=r"ap10k\.keypoints\.txt"):
        load_model(path)
    (tmp_path / "ap10k.keypoints.txt").write_text("\ufeff" + "\r\n\r\n".join(f"p{i}" for i in range(17)), "utf-8")
    model = load_model(path)
    assert model.skeleton.names[:2] == ("p0", "p1") and not model.mirrorable


@pytest.mark.parametrize(
    ("name", "meta", "third", "crop"),
    [
        ("hrnet_w32_macaque_256x192-f7e9e04f_20210407", {}, "right_eye", (192, 256)),
        ("a", {"config": "dict(image_size=[192, 256]), dict(type='AnimalMacaqueDataset')"}, "right_eye", (192, 256)),
        ("a", {"config": "type='AnimalPoseDataset'"}, "L_EarBase", (256, 256)),
        ("a", {"config": "type='AnimalHorse10Dataset'"}, "Nearknee", (256, 256)),
        ("a", {"cfg": "input_size=(\n 128,\n 128,\n), type='ATRWDataset'"}, "nose", (128, 128)),
    ],
)
def test_mmpose_s_animal_heads_are_known_in_the_format_it_publishes(tmp_path, hrnet, name, meta, third, crop):
    count = {"right_eye": 17, "L_EarBase": 20, "Nearknee": 22, "nose": 15}[third]
    head = torch.nn.Conv2d(18, count, 1).state_dict(prefix="head.final_layer.")
    meta = meta | {"dataset_meta": {"sigmas": np.ones(count), "none": np.zeros(0)}, "seed": np.int64(1)}
    path = tmp_path / f"{name}.pth"
    torch.save({"state_dict": hrnet[2] | head, "meta": meta}, path, _use_new_zipfile_serialization=False)
    model = load_model(path, "cpu")
    assert (len(model.skeleton), model.skeleton.names[2], model.config.crop_size) == (count, third, crop)
    assert {index for edge in model.skeleton.edges for index in edge} == set(range(count))
    assert model.mirrorable == (third != "Nearknee")


def test_timm_weights_start_an_hrnet(tmp_path, hrnet):
    save_file(hrnet[0].state_dict(), tmp_path / "model.safetensors")
    network = new_network(ModelConfig("hrnet-w18", tmp_path, size=64), 3)
    compare(network, network.features, lambda x: hrnet[0](x)[0])
    with pytest.raises(SpacError, match="does not hold a plain"):
        new_network(ModelConfig("vitpose-base", tmp_path), 3)


def test_a_vit_keeps_its_own_pixel_range(tmp_path):
    transformers.ViTModel(transformers.ViTConfig(**SMALL, image_size=64)).save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({"image_std": [0.5, 0.5, 0.5]}))
    assert new_network(ModelConfig("vitpose-small", tmp_path), 3).deviation.flatten().tolist() == [127.5] * 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (argparse.Namespace(), "cannot be loaded safely"),
        ([1], "not a checkpoint"),
        ({"a": torch.ones(1)}, "is not a SPAC"),
    ],
)
@pytest.mark.parametrize("zipped", [True, False])
def test_other_pickles_are_refused(tmp_path, content, message, zipped):
    torch.save(content, tmp_path / "a.pth", _use_new_zipfile_serialization=zipped)
    with pytest.raises(SpacError, match=message):
        load_model(tmp_path / "a.pth")
