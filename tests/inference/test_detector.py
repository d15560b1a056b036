import numpy as np
import pytest
import torch
import transformers

from spac.core.errors import SpacError
from spac.inference.detector import DETECTOR, Detector, _scaled, animal_classes, without_duplicates
from spac.models.detectors import DefaultDetector, TransformersDetector

LABELS = dict(enumerate(["person", "chair", "cow", "elephant"]))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    backbone = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], out_features=["stage1"])
    config = transformers.DetrConfig(
        backbone_config=backbone, d_model=16, encoder_layers=1, decoder_layers=1, encoder_ffn_dim=16,
        decoder_ffn_dim=16, encoder_attention_heads=1, decoder_attention_heads=1, num_queries=4, id2label=LABELS,
    )  # fmt: skip
    path = tmp_path_factory.mktemp("detector")
    transformers.DetrForObjectDetection(config).save_pretrained(path)
    transformers.DetrImageProcessor().save_pretrained(path)
    return path


def answering(detector, chances, boxes):
    """Make the network give these answers, and note the sizes that it is shown."""
    shown = []

    def answer(module, arguments, options, outputs):
        shown.append(tuple(options["pixel_values"].shape[2:]))
        outputs.logits, outputs.pred_boxes = torch.tensor([chances]).log(), torch.tensor([boxes])

    detector._network.network.register_forward_hook(answer, with_kwargs=True)
    return shown


def test_animal_classes_pool_their_scores_and_boxes(folder):
    detector = Detector(folder, sizes=[64, 96])
    chances = [[0, 0, 0.4, 0.4, 0.2], [0, 0, 0, 0.75, 0.25], [0.9, 0, 0.05, 0, 0.05], [0, 0, 0.9, 0, 0.1]]
    boxes = [[0.25, 0.5, 0.3, 0.6], [0.26, 0.5, 0.3, 0.6], [0.5, 0.5, 0.2, 0.2], [0.9, 0.5, 0.4, 0.2]]
    shown = answering(detector, chances, boxes)
    [found] = detector([np.zeros((200, 300, 3), np.uint8)])
    assert found == pytest.approx(np.array([[210, 80, 90, 40], [30, 40, 90, 120]]), abs=1e-3)
    assert shown == [(64, 96)]


@pytest.mark.parametrize("chance", [0.1, 0.9])
def test_a_picture_with_no_near_animal_is_seen_again_larger(folder, chance):
    detector = Detector(folder, sizes=[64, 96])
    shown = answering(detector, [[0, 0, chance, 0, 1 - chance]], [[0.5, 0.5, 0.1, 0.1]])
    assert len(detector([np.zeros((200, 200, 3), np.uint8)])[0]) == (chance > 0.5)
    assert shown == [(64, 64), (96, 96)]


def test_a_small_empty_picture_is_not_enlarged_without_end(folder):
    detector = Detector(folder, sizes=[64, 96, 200])
    shown = answering(detector, [[0, 0, 0.1, 0, 0.9]], [[0.5, 0.5, 0.1, 0.1]])
    detector([np.zeros((60, 60, 3), np.uint8)])
    assert shown == [(64, 64), (96, 96)]


@pytest.mark.parametrize(
    ("sides", "chance", "thorough", "sizes"),
    [
        ((0.5, 0.35), 0.9, True, [64]),
        ((0.5, 0.1), 0.9, True, [64, 80, 96]),
        ((0.5, 0.1), 0.9, False, [64, 80]),
        ((0.5, 0.1), 0.02, True, [64, 80]),
        ((0.5, 0.1), 0.02, False, [64]),
        ((0.1, 0.1), 0.9, True, [64, 96]),
    ],
    ids=str,
)
def test_the_animals_in_sight_decide_the_next_size(folder, sides, chance, thorough, sizes):
    detector = Detector(folder, sizes=[64, 80, 96])
    boxes = [[x, 0.5, side, side] for x, side in zip((0.25, 0.75), sides, strict=True)]
    shown = answering(detector, [[0, 0, 0.95, 0, 0.05], [0, 0, chance, 0, 1 - chance]], boxes)
    [found] = detector.scored([np.zeros((200, 200, 3), np.uint8)], thorough)
    assert found[:, 4] == pytest.approx([0.95, 0.9][: 1 + (chance > 0.5)])
    assert shown == [(size, size) for size in sizes]


def test_pictures_in_a_batch_get_their_own_boxes(folder):
    detector, rng = Detector(folder, sizes=[64], min_score=0.01), np.random.default_rng(0)

    def by_brightness(module, arguments, options, outputs):
        outputs.logits[:] = torch.tensor([0, 0, 9, 0, 0])
        outputs.pred_boxes[:] = options["pixel_values"].mean((1, 2, 3)).sigmoid()[:, None, None]

    detector._network.network.register_forward_hook(by_brightness, with_kwargs=True)
    images = [np.full((80, width, 3), rng.integers(256), np.uint8) for width in (80, 80, 120, 80, 80, 80)]
    together = np.concatenate(detector(images))
    assert len(np.unique(together, axis=0)) == 6
    assert together == pytest.approx(np.concatenate([detector([image])[0] for image in images]), abs=1e-3)


def test_our_own_detr_answers_as_transformers_does(monkeypatch):
    monkeypatch.setattr("spac.models.detr.fastest_dtype", lambda device: torch.float32)
    pictures = list(np.random.default_rng(0).integers(256, size=(2, 96, 160, 3), dtype=np.uint8))
    everything = list(range(91))
    ours, theirs = (
        kind(DETECTOR, "cpu").detect(pictures, everything) for kind in (DefaultDetector, TransformersDetector)
    )
    for our_parts, their_parts in zip(ours, theirs, strict=True):
        assert np.column_stack(our_parts) == pytest.approx(np.column_stack(their_parts), abs=2e-4)


@pytest.mark.parametrize(("shape", "scaled"), [((2000, 3000), (64, 96)), ((2, 30000), (32, 107))])
def test_a_large_picture_is_scaled_without_moving(shape, scaled):
    picture = np.zeros((*shape, 3), np.uint8)
    picture[:, shape[1] // 2 :] = 200
    small = _scaled(picture, 64)
    assert small.shape[:2] == scaled and small.mean() == pytest.approx(100, abs=1)


def test_which_classes_count():
    assert animal_classes(LABELS) == [2, 3]
    assert animal_classes(LABELS, ["Person"]) == [0]
    assert animal_classes({0: "okapi", 1: "person", 2: "vehicle"}) == [0]
    with pytest.raises(SpacError, match=r"no class named okapi\. It has: chair, cow"):
        animal_classes(LABELS, ["okapi"])


def test_a_foal_in_front_of_its_mother_is_no_duplicate():
    assert len(without_duplicates(np.array([[0, 0, 100, 80], [20, 30, 60, 50]]), np.array([0.9, 0.8]))) == 2


def test_a_folder_that_holds_no_detector_is_refused(tmp_path):
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1])
    transformers.ResNetModel(config).save_pretrained(tmp_path)
    with pytest.raises(SpacError, match="cannot be loaded as a transformers object detector"):
        Detector(tmp_path)
