from dataclasses import replace

import numpy as np
from PIL import Image

from spac.checking.pictures import inspect_all
from spac.evaluation.fingerprints import are_among, fingerprints, joined
from tests.tiny_models import dots


def of(records):
    return fingerprints(records, inspect_all(records))


def test_pictures_are_known_after_resizing_and_compression_and_strangers_are_not(tmp_path):
    records = dots(tmp_path, 40).records
    known = joined(of(records[:20]), of(records[:5]), None)
    smaller = []
    for one in records:
        Image.open(one.image).resize((72, 72)).save(path := one.image.with_suffix(".jpg"), quality=70)
        smaller.append(replace(one, image=path, keypoints=replace(one.keypoints, xy=0.75 * one.keypoints.xy)))
    assert known.shape == (20, 20) and known.dtype == np.uint8
    assert are_among(of(smaller), known).tolist() == [True] * 20 + [False] * 20


def test_a_fixed_camera_s_other_photo_is_not_known_but_a_relabelled_file_is(tmp_path):
    [one] = dots(tmp_path, 1).records
    moved = replace(one, keypoints=replace(one.keypoints, xy=one.keypoints.xy + 3))
    Image.open(one.image).save(later := tmp_path / "later.jpg")
    assert are_among(of([moved, replace(moved, image=later)]), of([one])).tolist() == [True, False]
