"""Videos as cameras write them. A frame's brightness is its true number."""

import subprocess
from contextlib import closing
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from spac.core.errors import SpacError
from spac.inference.video import VideoWriter, is_video, read_frames, read_timed_frames, read_video_header
from tests.blobs import find_blobs, picture, write_video


def numbered(numbers):
    return [np.full((48, 64, 3), 20 + 8 * number, np.uint8) for number in numbers]


def read(path, **options):
    """Each frame's number, time, and the number that it shows."""
    frames = read_timed_frames(path, **options)
    return [(one.number, round(one.time, 3), round((one.image.mean() - 20) / 8)) for one in frames]


def truly(numbers, rate=10):
    return [(number, round(number / rate, 3), number) for number in numbers]


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.avi", "mjpeg"), ("a.avi", "mpeg4"), ("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.mts", "libx264")],
)
def test_frames_keep_their_numbers_and_times_after_dropped_ones(tmp_path, name, codec):
    kept = [0, 1, 2, 3, 8, 9, 10, 12, 13]
    video = write_video(tmp_path / name, numbered(kept), codec=codec, ticks=kept)
    assert read(video) == truly(kept)
    assert read(video, every=2, first=3) == truly([8, 10, 12])


def test_a_slower_rate_drops_no_frames(tmp_path):
    ticks = [0, 1, 2, 3, 6, 9, 12, 13, 14]
    video = write_video(tmp_path / "a.mp4", numbered(range(9)), ticks=ticks)
    assert read(video) == [(number, tick / 10, number) for number, tick in enumerate(ticks)]


@pytest.mark.parametrize(
    ("name", "codec", "rate"),
    [("a.h264", "libx264", 10), ("a.avi", "libx264", 10), ("a.wmv", "wmv2", 1), ("a.mpg", "mpeg2video", 25)],
)
def test_sound_videos_are_read_whole(tmp_path, name, codec, rate):
    video = write_video(tmp_path / name, numbered(range(12)), codec=codec, rate=rate)
    assert is_video(video) and read(video) == truly(range(12), rate)


def test_time_runs_on_through_joined_recordings(tmp_path):
    parts = [write_video(tmp_path / "part.mts", numbered(range(n, n + 5))).read_bytes() for n in (0, 5)]
    (tmp_path / "joined.mts").write_bytes(b"".join(parts))
    assert read(tmp_path / "joined.mts") == truly(range(10))


@pytest.mark.parametrize("name", ["a.avi", "a.mov"])
@pytest.mark.parametrize("bad", [[0], [1], [5, 7], [11]], ids=str)
def test_a_bad_frame_is_named_and_costs_no_other(tmp_path, name, bad):
    video = write_video(tmp_path / name, numbered(range(12)), codec="mjpeg")
    with av.open(video) as opened:
        packets = [bytes(packet) for packet in opened.demux()]
    for number in bad:
        video.write_bytes(video.read_bytes().replace(packets[number], bytes(len(packets[number]))))
    told = []
    assert read(video, on_damage=told.append) == truly(number for number in range(12) if number not in bad)
    assert f"number {', '.join(map(str, bad))})" in told[0]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
def test_frames_are_turned_and_mirrored_as_ffmpeg_shows_them(tmp_path, rotation, mirrored):
    ffmpeg = pytest.importorskip("imageio_ffmpeg").get_ffmpeg_exe()
    video = write_video(tmp_path / "phone.mp4", [picture((8, 4, 24, 16))], rotation, mirrored=mirrored)
    subprocess.run([ffmpeg, "-v", "error", "-i", video, tmp_path / "shown.png"], check=True)
    ours, theirs = find_blobs([next(read_frames(video)), np.array(Image.open(tmp_path / "shown.png"))])
    assert ours.tolist() == theirs.tolist()
    assert (ours.tolist() != [[8, 4, 24, 16]]) == bool(rotation or mirrored)


def test_pixels_are_made_square(tmp_path):
    video = write_video(tmp_path / "a.mts", [picture((30, 8, 30, 16), size=(120, 96))] * 2, aspect=Fraction(4, 3))
    image = next(read_frames(video))
    assert (image.shape, find_blobs([image])[0].tolist()) == ((96, 160, 3), [[40, 8, 40, 16]])


@pytest.mark.parametrize(("description", "rate"), [("", 25), ("ImageJ=1.54\nfinterval=0.5\n", 2), ("finterval=0", 25)])
def test_a_tiff_stack_is_a_video(tmp_path, description, rate):
    first, *others = map(Image.fromarray, numbered(range(3)))
    first.save(stack := tmp_path / "a.tif", append_images=others, description=description)
    assert is_video(stack) and read(stack) == truly(range(3), rate)
    assert read_video_header(stack).timed == (rate == 2)
    first.save(photo := tmp_path / "b.tif", append_images=[first.resize((8, 6))])
    assert not is_video(photo)


def test_written_frames_keep_their_times(tmp_path):
    times = [0, 0.1, 0.2, 0.5, 0.8]
    with closing(VideoWriter(tmp_path / "a.mp4", Fraction(10))) as writer:
        for image, time in zip(numbered(range(5)), times, strict=True):
            writer.write(image, time)
    assert [frame.time for frame in read_timed_frames(tmp_path / "a.mp4")] == pytest.approx(times)


def test_a_playlist_is_not_followed(tmp_path):
    write_video(tmp_path / "other.mp4", numbered(range(2)))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(SpacError, match="not a video"):
        next(read_frames(tmp_path / "list.mp4"))
