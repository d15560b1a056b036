import subprocess
import sys

from pycocotools.coco import COCO

import spac
from spac.cli import main
from tests.formats.labelled import coco, save_json, save_photo


def test_the_command_says_what_is_lost_and_refuses_to_overwrite(tmp_path, capsys):
    labels = save_json(tmp_path / "labels.json", coco())
    command = ["convert", str(labels), "--to", "deeplabcut", "--out", str(tmp_path / "out")]
    assert main(command) == 0
    assert "Hidden points, which DeepLabCut cannot tell from visible ones: 1" in capsys.readouterr().err
    assert main(command) == 1
    assert capsys.readouterr().err.count("\n") == 1


def test_pycocotools_and_datasets_read_our_exports(tmp_path):
    import datasets

    save_photo(tmp_path / "a.jpg")
    hub = spac.convert(save_json(tmp_path / "labels.json", coco()), to="hub", out=tmp_path / "hub")
    assert datasets.load_dataset(str(hub), cache_dir=tmp_path / "cache")["train"][0]["image"].size == (64, 48)
    back = COCO(spac.convert(hub, to="coco", out=tmp_path / "coco") / "annotations.json")
    assert back.anns[100]["keypoints"] == coco()["annotations"][0]["keypoints"]
    assert (tmp_path / "coco" / back.imgs[10]["file_name"]).is_file()


def test_converting_and_checking_never_import_torch(tmp_path):
    save_photo(tmp_path / "a.jpg")
    save_json(tmp_path / "labels.json", coco())
    script = (
        "import spac, sys; spac.check(spac.convert('labels.json', to='hub', out='hub')); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "False\n"


def test_predictions_become_labels_only_when_asked(tmp_path):
    guesses = save_json(tmp_path / "guesses.json", coco(keypoint_scores=[0.9] * 3))
    assert main(["convert", str(guesses), "--to", "coco", "--out", str(tmp_path / "out"), "--accept-predictions"]) == 0
    assert len(spac.read_dataset(tmp_path / "out").without_predictions()) == 1
