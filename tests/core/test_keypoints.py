import numpy as np
import pytest

from spac.core.errors import SpacError
from spac.core.keypoints import Keypoints
from spac.core.skeleton import AP10K, OPENMONKEY


def test_skeletons_of_equal_length_meet_by_name():
    xy = np.arange(34.0).reshape(1, 17, 2)
    moved = Keypoints(AP10K, xy, np.full((1, 17), 2), np.zeros((1, 4))).on(OPENMONKEY)
    assert moved.xy[0, OPENMONKEY.names.index("left_eye")].tolist() == [0, 1]
    assert not moved.labelled[0, OPENMONKEY.names.index("tail")]
    assert moved.labelled.sum() == 10


def test_a_labelled_point_needs_coordinates():
    with pytest.raises(SpacError, match="finite"):
        Keypoints(AP10K, np.full((1, 17, 2), np.nan), np.ones((1, 17), int), np.zeros((1, 4)))
