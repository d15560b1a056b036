from dataclasses import replace

import numpy as np
import pytest

from spac.benchmarks.mock_renders import mock_render
from spac.benchmarks.restylings import FAITHFUL, FAULTY, restyle
from spac.core.keypoints import HIDDEN, Keypoints
from spac.core.skeleton import AP10K, Skeleton
from spac.styling.guard import KEYPOINTS, OUTLINE, LabelGuard

RENDER = mock_render(0, (300, 230))
LABELS = RENDER.keypoints


def verdict(picture=RENDER.image, *, render=RENDER, before=LABELS, after=LABELS):
    return LabelGuard(lambda images, boxes: [before, after]).faults([render], [picture])[0]


def face_on_rump(keypoints):
    xy = keypoints.xy.copy()
    xy[:, :3] = xy[:, [AP10K.keys.index("root_of_tail")]]
    return replace(keypoints, xy=xy)


@pytest.mark.parametrize("stylizer", FAULTY + FAITHFUL)
def test_the_outline_alone_tells_faulty_paintings_from_faithful_ones(stylizer):
    pictures = [restyle(RENDER, stylizer, np.random.default_rng(seed)) for seed in range(3)]
    assert {verdict(picture) for picture in pictures} == {OUTLINE if stylizer in FAULTY else None}


def test_a_face_on_the_rump_is_caught_inside_an_intact_outline():
    assert verdict(after=face_on_rump(LABELS)) == KEYPOINTS


def test_the_models_own_mistakes_are_not_held_against_a_painting():
    wrong = face_on_rump(LABELS)
    hidden = replace(RENDER, keypoints=replace(LABELS, visibility=np.full_like(LABELS.visibility, HIDDEN)))
    assert verdict(before=wrong, after=wrong) is None
    assert verdict(after=replace(LABELS, xy=LABELS.xy[:, AP10K.mirror_order])) is None
    assert verdict(render=hidden, after=wrong) is None


def test_keypoints_meet_by_name():
    backwards = Skeleton.from_names(AP10K.names[::-1])
    assert verdict(before=LABELS.on(backwards), after=LABELS.on(backwards)) is None
    assert verdict(before=LABELS.on(backwards), after=face_on_rump(LABELS).on(backwards)) == KEYPOINTS


def test_each_animal_of_a_herd_is_checked():
    herd = replace(RENDER, keypoints=Keypoints.concatenate([LABELS] * 2), species=("zebra",) * 2, mask=RENDER.mask * 2)
    assert verdict(render=herd, before=herd.keypoints, after=herd.keypoints) is None
    assert verdict(RENDER.background, render=herd) == OUTLINE
