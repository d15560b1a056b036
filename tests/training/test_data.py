from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from spac.core.errors import SpacError
from spac.core.keypoints import Keypoints
from spac.core.skeleton import Skeleton
from spac.training import Augmentation, Recipe
from spac.training.augmentation import random_look
from spac.training.batches import CropMaker, batches, draw_weights
from spac.training.splits import records_of, split_data
from spac.training.validation import Validation
from tests.tiny_models import TINY, dots

EFFECTS = ("color", "grey", "blur", "low_resolution", "noise", "jpeg", "occlusion")
PLAIN = Augmentation(**dict.fromkeys(EFFECTS, 0))


def maker(parts, augmentation=PLAIN, **recipe):
    recipe = Recipe(augmentation=augmentation, **recipe)
    return CropMaker(parts, split_data(parts, recipe, 0).skeleton, replace(TINY, size=112), recipe, 0, "test")


def colors_under_points(crops):
    """For each keypoint, the channels that are lit where its label lies."""
    found = [Counter() for _ in crops.skeleton.names]
    for number in range(40):
        crop, cells, supervised = crops.make(number)
        for point in np.flatnonzero(supervised):
            x, y = np.clip((cells[point] + 0.5) * 3.5, 0, 111).astype(int)
            found[point][int(crop[y, x].argmax()) if crop[y, x].max() > 250 else None] += 1
    return [set(counts) for counts in found]


def test_labels_follow_their_pixels_and_mirroring_swaps_pairs(tmp_path):
    data = dots(tmp_path, 3, {"left_eye": "red", "right_eye": "lime", "nose": "blue"})
    assert colors_under_points(maker([data])) == [{0, 1}, {0, 1}, {2}]


def test_an_unpaired_side_stops_mirroring(tmp_path):
    data = dots(tmp_path, 3, {"left_eye": "red", "right_eye": "lime", "left_paw": "blue"})
    assert colors_under_points(maker([data])) == [{0}, {1}, {2}]


def test_hidden_points_are_supervised_but_not_absent_or_distant_ones(tmp_path):
    [record] = dots(tmp_path, 1).records
    xy = np.array([[[48, 48], [np.nan, np.nan], [900, 48]]])
    record = replace(record, keypoints=replace(record.keypoints, xy=xy, visibility=np.array([[1, 0, 2]])))
    batch = maker([replace(dots(tmp_path, 1), records=(record,))]).batch(range(5))
    assert batch.supervised.tolist() == [[True, False, False]] * 5
    assert batch.points.isfinite().all()


@pytest.mark.parametrize("effect", EFFECTS)
def test_each_effect_changes_a_copy(effect):
    crop = np.random.default_rng(0).integers(0, 256, (56, 42, 3), np.uint8)
    kept = crop.copy()
    changed = random_look(crop, replace(PLAIN, **{effect: 1}), np.random.default_rng(0))
    assert (changed.shape, changed.dtype) == (crop.shape, np.uint8)
    assert (changed != kept).any() and (crop == kept).all()


def test_workers_do_not_change_the_crops(tmp_path):
    crops = maker([dots(tmp_path, 4)], Augmentation(), batch_size=3)
    torch.testing.assert_close(
        next(batches(crops, [5], workers=2)), next(batches(crops, [5], workers=0)), rtol=0, atol=0
    )


def test_a_worker_s_refusal_arrives_as_one_line(tmp_path):
    data = dots(tmp_path, 1)
    data.records[0].image.unlink()
    with pytest.raises(SpacError, match=r"^The picture .* is missing\.$"):
        next(batches(maker([data]), [0], workers=1))


def test_renders_get_their_share_and_photos_are_drawn_evenly(tmp_path):
    crops = maker([dots(tmp_path, 3), dots(tmp_path, 40, seed=1, synthetic=True)], synthetic_share=0.25)
    drawn = Counter(crops.place(number)[:2] for number in range(200))
    assert [drawn[0, photo] for photo in range(3)] == pytest.approx([50] * 3, abs=2)
    assert len(drawn) > 35


def test_tiny_and_hidden_animals_are_drawn_less_but_not_never():
    visibility = np.array([[2] * 5, [2] * 5, [2] * 5, [1] * 5, [0] * 5])
    xy = np.where(visibility[..., None] > 0, np.ones((5, 5, 2)), np.nan)
    boxes = np.array([[0, 0, side, side] for side in (300, 200, 20, 300, 300)])
    weights = draw_weights(Keypoints(Skeleton.from_names("abcde"), xy, visibility, boxes))
    assert weights[0] == weights[1] > 3 * weights[2] > weights[3] > weights[4] == 0


@pytest.mark.parametrize(("photos", "held", "rejoins"), [(3, 0, False), (10, 2, True), (70, 7, True), (220, 22, False)])
def test_validation_suits_the_number_of_photos(tmp_path, photos, held, rejoins):
    split = split_data([dots(tmp_path, 6, seed=1, synthetic=True), dots(tmp_path, photos)], Recipe(), 0)
    training, validation = (
        {r.name for part in side for r in part.records} for side in (split.training, split.validation)
    )
    assert (len(validation), len(training), split.rejoins) == (held, photos + 6 - held, rejoins)
    assert training.isdisjoint(validation) and not any(part.synthetic for part in split.validation)


def test_given_splits_are_kept_and_the_test_split_is_untouched(tmp_path):
    parts = [dots(tmp_path, 6, seed=seed, split=name) for seed, name in enumerate(("train", "dev", "test"))]
    split = split_data([replace(parts[0], records=sum((part.records for part in parts), ()))], Recipe(), 0)
    assert (split.training[0].splits, split.validation[0].splits, split.rejoins) == (("train",), ("dev",), False)


def renamed(data, name):
    return replace(data, records=tuple(replace(one, name=name(one.id)) for one in data.records))


@pytest.mark.parametrize(
    "pattern", ["site{}/{}.png", "clip{}.mp4/{}", "clip{}_mp4-{}_jpg.rf.1a.jpg", "clip{}_frame_{}.png"]
)
def test_whole_videos_and_folders_are_held_out(tmp_path, pattern):
    split = split_data([renamed(dots(tmp_path, 12), lambda n: pattern.format(n % 3, n))], Recipe(), 0)
    [held] = split.validation
    assert (len(held), len({one.id % 3 for one in held.records}), split.related) == (4, 1, set())


def test_labels_may_state_each_frame_s_video(tmp_path):
    data = dots(tmp_path, 12)
    data = replace(data, records=tuple(replace(one, video=f"clip{one.id % 3}.mp4") for one in data.records))
    [held] = split_data([data], Recipe(), 0).validation
    assert (len(held), len({one.video for one in held.records})) == (4, 1)


def test_frames_of_the_only_video_are_said_not_to_be_held_out(tmp_path):
    split = split_data([renamed(dots(tmp_path, 12), "labeled-data/clip/img{}.png".format)], Recipe(), 0)
    assert len(split.related) == len(split.validation[0]) == 2


def copied(data, folder, suffix):
    """The same pictures in other files. A JPEG differs in its bytes."""
    folder.mkdir()
    records = [replace(one, name=f"{99 - one.id}", image=folder / f"{one.id}{suffix}") for one in data.records]
    for one, copy in zip(data.records, records, strict=True):
        Image.open(one.image).save(copy.image, quality=90)
    return replace(data, records=tuple(records))


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_copies_in_another_dataset_stay_on_one_side(tmp_path, suffix):
    data = dots(tmp_path, 10)
    twins = copied(data, tmp_path / "twins", suffix)
    for seed in range(3):
        split = split_data([data, twins], Recipe(), seed)
        training, held = ({one.id for one in records_of(side)} for side in (split.training, split.validation))
        assert held and training.isdisjoint(held) and not split.related
    test = replace(twins, records=tuple(replace(one, split="test") for one in twins.records[:3]))
    split = split_data([data, test], Recipe(validation_share=0), 0)
    assert ([one.id for one in records_of(split.training)], split.copies) == (list(range(3, 10)), 3)


def test_renders_are_never_the_validation_set_beside_photos(tmp_path):
    renders = dots(tmp_path, 6, seed=1, synthetic=True, split="validation")
    photos = dots(tmp_path, 6)
    [held] = split_data([replace(photos, records=renders.records + photos.records)], Recipe(), 0).validation
    assert len(held) == 2 and not held.synthetic


def test_only_a_clear_lead_keeps_an_earlier_checkpoint():
    later = Validation(2, {}, [80, 60, 90, 70])
    assert Validation(1, {}, [90, 70, 95, 85]).clearly_beats(later)
    assert not Validation(1, {}, [100, 45, 95, 65]).clearly_beats(later)


def test_every_other_batch_is_shrunk_with_its_labels(tmp_path):
    crops = maker([dots(tmp_path, 3)])
    crops.recipe = replace(crops.recipe, shrink=0.75)
    small, large = batches(crops, [0, 1], workers=0)
    assert (small.crops.shape[1:3], large.crops.shape[1:3]) == ((84, 84), (112, 112))
    whole = crops.batch(range(len(small.crops)))
    assert (small.points + 0.5).numpy() == pytest.approx(0.75 * (whole.points + 0.5).numpy(), abs=1e-4)
    for crop, cells, supervised in zip(*small, strict=True):
        x, y = ((cells[supervised] + 0.5) * 3.5).int().clamp(0, 83).T
        assert (crop[y, x].amax(1) > 200).all()
