import re
from pathlib import Path

import numpy as np

import spac

GUIDE = Path(__file__).parents[1] / "docs" / "python.md"


def test_the_examples_run_in_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.S):
        exec(example, names)
    assert isinstance(names["found"], spac.Keypoints) and isinstance(names["dataset"], spac.Dataset)
    assert np.nanmedian(np.abs(names["errors"])) < 0.05 * names["sample"].keypoints.boxes[0, 2]
    assert len(names["wide"]) == 1 and len(names["long"]) == len(names["model"].skeleton)
    assert names["long"].set_index("keypoint").x["nose"] == names["wide"].nose_x[0]
