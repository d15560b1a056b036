import csv
import json
import re
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from gradio_client import handle_file
from gradio_client.exceptions import AppError

from spac.cli import _parse
from spac.core.images import encode_image, read_image, save_image
from spac.formats import read_dataset
from spac.formats.cards import Terms
from spac.formats.writers import DATASET_FORMATS
from spac.hub.uploads import dataset_files
from spac.inference.video import read_frames
from spac.ui import limits, scenes
from spac.ui.dataset_tab import AUTOMATIC, Order, full_size_command
from spac.ui.generate_tab import EXAMPLE
from tests.animals.gltf.toys import Toy, horse
from tests.blobs import picture, write_video


def predict(client, path, **options):
    photo, video, summary, numbers = client.predict(handle_file(path), api_name="/predict", **options)
    return photo["value"] or video["value"], summary, [Path(file) for file in numbers["value"] or ()]


def test_eight_visitors_at_once_each_get_their_own_answers(visitors, pool, tmp_path):
    def browse(n):
        photo = tmp_path / str(n) / "photo.png"  # one name for all
        save_image(picture((10 + 9 * n, 20, 30, 40)), photo)
        render = visitors[n].predict(azimuth=40 * n - 140, api_name="/render")[0]
        numbers = predict(visitors[n], photo)[2][0]
        painted = visitors[n].predict("plain", api_name="/finish")[3]
        return Path(render).read_bytes(), Path(painted).read_bytes(), json.loads(numbers.read_text())

    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(browse, range(8)))

    own = [replace(EXAMPLE, overrides=replace(EXAMPLE.overrides, azimuth=40 * n - 140)) for n in range(8)]
    expected = [encode_image(sample.image) for sample in pool.map(scenes.render, own)]
    assert len(set(expected)) == 8
    for n, (render, painted, coco) in enumerate(answers):
        assert render == painted == expected[n]
        assert [animal["bbox"] for animal in coco["annotations"]] == [[10 + 9 * n, 20, 30, 40]]


@pytest.mark.parametrize(
    "change",
    [
        {"behaviour": "grazing"}, {"number": 2}, {"elevation": 50}, {"sun_azimuth": -150}, {"sun_elevation": 8},
        {"night": True}, {"habitat": "snowfield"}, {"herd": 2}, {"occluders": True}, {"fill": 40}, {"lens": 60},
    ],
    ids=lambda change: next(iter(change)),
)  # fmt: skip
def test_each_control_changes_the_render(client, served_folder, change):
    [example] = served_folder.glob("example/*/render.jpg")
    assert Path(client.predict(**change, api_name="/render")[0]).read_bytes() != example.read_bytes()


def test_a_herd_is_all_in_view_and_plants_change_nothing_else(pool):
    def changed(number, **change):
        return replace(EXAMPLE, number=number, size=(128, 128), overrides=replace(EXAMPLE.overrides, **change))

    assert [len(one.keypoints) for one in pool.map(scenes.render, [changed(n, herd=4) for n in range(3)])] == [4] * 3
    clear, covered = pool.map(scenes.render, [changed(0), changed(0, occluders=True)])
    np.testing.assert_array_equal(clear.keypoints.xy, covered.keypoints.xy)
    assert 0.3 < (clear.image == covered.image).mean() < 1


def test_a_pose_that_the_animal_lacks_is_named(client):
    assert "no climbing pose" in client.predict(behaviour="climbing", api_name="/render")[1]


def test_an_uploaded_rig_is_rendered_and_shown_in_3d(client, tmp_path):
    rig = tmp_path / "toy.glb"
    client.predict(api_name="/render")
    zebra = trimesh.load_mesh(client.predict(api_name="/mesh"))
    Toy(horse()).save(rig)
    assert "Your animal, walking" in client.predict(rig=handle_file(rig), api_name="/render")[1]
    toy = trimesh.load_mesh(client.predict(api_name="/mesh"))
    assert len(toy.faces) < len(zebra.faces) and toy.extents.max() == pytest.approx(1)
    assert np.ptp(np.asarray(zebra.visual.material.baseColorTexture)) > 0 and toy.visual.uv is not None


def test_without_diffusion_its_styles_are_refused_with_the_reason(client):
    with pytest.raises(AppError, match="started without diffusion"):
        client.predict(api_name="/compare")


def test_a_photo_gives_an_overlay_and_the_same_numbers_in_each_file(client, tmp_path):
    photo = tmp_path / "two.png"
    save_image(picture((10, 20, 30, 40), (90, 30, 40, 40)), photo)
    overlay, summary, (coco, table, deeplabcut) = predict(client, photo)
    assert "2 animals" in summary
    assert np.ptp(read_image(Path(overlay)).astype(int), axis=-1).max() > 100  # colour, on a grey photo
    for file in (coco, table, deeplabcut):
        assert read_dataset(file).records[0].keypoints.xy[:, 0].tolist() == [[25, 40], [110, 50]]
        assert "spac-app-" not in file.read_text()


def test_a_whole_frame_is_an_animal_only_if_the_model_sees_one(client, tmp_path):
    photo = tmp_path / "empty.png"
    save_image(picture(), photo)
    _, summary, files = predict(client, photo)
    assert "No animal" in summary and not files
    assert "No animal" in predict(client, photo, whole_frame=True)[1]
    save_image(picture((0, 0, 160, 96)) // 4, photo)  # too dark for the detector
    assert "1 animal." in predict(client, photo, whole_frame=True)[1]


def test_a_crowd_is_cut_to_the_limit_and_says_so(client, tmp_path):
    save_image(picture(*((10 * n, 10, 6, 6) for n in range(15))), tmp_path / "crowd.png")
    _, summary, files = predict(client, tmp_path / "crowd.png")
    assert f"at most {limits.ANIMALS}" in summary
    assert len(json.loads(files[0].read_text())["annotations"]) == limits.ANIMALS


def test_a_long_video_is_cut_and_says_so(client, tmp_path):
    video = write_video(tmp_path / "walk.mp4", (picture((n, 20, 40, 40)) for n in range(110)))
    overlay, summary, files = predict(client, video)
    assert "stops after 10 s" in summary and "One frame in 2" in summary
    assert len(list(read_frames(Path(overlay)))) == limits.VIDEO_FRAMES
    assert len(list(csv.DictReader(files[1].read_text().splitlines()))) == limits.VIDEO_FRAMES


def test_a_video_s_summary_counts_only_frames_with_an_animal(client, tmp_path):
    frames = [picture((20, 20, 40, 40))] * 24 + [picture()] * 72
    summary = predict(client, write_video(tmp_path / "leaves.mp4", frames))[1]
    assert 6 <= int(re.search(r"1 animal in (\d+) of 48 frames", summary)[1]) <= 18


@pytest.mark.parametrize("name", ["broken.jpg", "broken.mp4", "broken.glb"])
def test_a_damaged_file_is_named_without_the_servers_folders(client, tmp_path, name):
    (file := tmp_path / name).write_bytes(b"not what it seems")
    call = {"rig": handle_file(file), "api_name": "/render"}
    with pytest.raises(AppError, match=name) as refusal:
        client.predict(**call) if name.endswith("glb") else predict(client, file)
    assert "/" not in str(refusal.value)


def test_a_photo_past_the_limit_is_refused(client, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PHOTO_PIXELS", 1000)
    save_image(picture(), tmp_path / "large.png")
    with pytest.raises(AppError, match="megapixels"):
        predict(client, tmp_path / "large.png")


def test_a_set_is_downloaded_in_every_format(client, tmp_path):
    for format in DATASET_FORMATS:
        archive = client.predict(["zebra"], 256, "ap10k", "harmonize", 3, format, 2, api_name="/dataset")
        shutil.unpack_archive(archive, tmp_path)
        records = read_dataset(tmp_path / f"spac-animals-{format}").records
        assert [record.load().image.shape for record in records] == [(256, 256, 3)] * 2


@pytest.mark.parametrize("format", ["hub", "coco"])
def test_a_set_on_own_photos_is_not_published_as_all_our_own(client, tmp_path, format):
    save_image(np.full((60, 80, 3), (200, 0, 200), np.uint8), tmp_path / "rhino-valley.png")
    Toy(horse()).save(tmp_path / "toy.glb")
    own = {"animal": handle_file(tmp_path / "toy.glb"), "backgrounds": [handle_file(tmp_path / "rhino-valley.png")]}
    archive = client.predict([], 256, AUTOMATIC, "plain", 0, format, 1, "drone", **own, api_name="/dataset")
    shutil.unpack_archive(archive, tmp_path)
    [record] = read_dataset(folder := tmp_path / f"spac-animals-{format}").records
    red, green, _ = np.median(record.load().image, axis=(0, 1))
    assert set(record.species) == {"toy"} and red > 100 > 10 * green
    card = dataset_files(folder, "owner/name", Terms(), tmp_path / "scratch")["README.md"].decode()
    assert "license: other" in card and "SPAC's own" not in card and "rhino-valley" not in card
    assert ("Background photos" in card and "3D animals" in card) == (format == "hub")


def parsed_commands(*settings):
    return [_parse(shlex.split(part)[1:]) for part in full_size_command(Order(*settings)).split(" && ")]


def test_the_full_size_command_is_one_that_spac_takes():
    made, converted = parsed_commands(["zebra", "big-cat"], 384, "both", "harmonize", 7, "yolo")
    assert (made.species, made.count, made.size, made.seed) == (["zebra", "big-cat"], 6000, "384", 7)
    assert (converted.source, converted.to) == (made.out, "yolo")
    assert parsed_commands(["zebra", "big-cat"], 384, "both", "harmonize", 8, "yolo")[0].out != made.out


@pytest.mark.parametrize(
    ("species", "format", "skeleton"),
    [
        (["zebra"], "coco", "ap10k"),
        (["macaque"], "coco", "openmonkey"),
        (["zebra", "macaque"], "coco", "both"),
        (["zebra", "macaque"], "openmonkey", "openmonkey"),
    ],
)
def test_the_skeleton_suits_the_species_and_the_format(species, format, skeleton):
    assert parsed_commands(species, 256, AUTOMATIC, "plain", 0, format)[0].skeleton == skeleton


@pytest.mark.parametrize(
    ("endpoint", "values", "message"),
    [
        ("/dataset", {"count": limits.DATASET_PICTURES + 1}, "greater than maximum"),
        ("/dataset", {"size": 4096}, "not in the list"),
        ("/dataset", {"species": ["own.toml"]}, "not in the list"),
        ("/dataset", {"species": []}, "Choose a species"),
        ("/dataset", {"skeleton": "own.json"}, "not in the list"),
        ("/dataset", {"count": 1}, "cannot show 2 species"),
        ("/render", {"species": "own.toml"}, "not in the list"),
        ("/render", {"herd": limits.HERD + 1}, "greater than maximum"),
        ("/predict", {"file": None, "model": "runs/other"}, "not in the list"),
        ("/predict", {"file": None}, "Drop a photo"),
    ],
)
def test_only_what_the_page_offers_is_taken(client, endpoint, values, message):
    with pytest.raises(AppError, match=message):
        client.predict(**values, api_name=endpoint)
