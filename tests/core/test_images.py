import io

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from spac.core import images
from spac.core.errors import SpacError
from spac.core.images import (
    encode_image,
    find_images,
    read_header,
    read_image,
    read_reduced,
    read_thumbnail,
    save_image,
)


def corner_picture():
    pixels = np.zeros((32, 48, 3), np.uint8)
    pixels[:16, :16] = 255
    return Image.fromarray(pixels)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tiff", ".webp", ".heic"])
def test_exif_rotation_is_undone_once(tmp_path, orientation, suffix):
    pillow_heif.register_heif_opener()
    picture = corner_picture()
    picture.getexif()[0x0112] = orientation
    path = tmp_path / f"photo{suffix}"
    corner_picture().save(path, exif=picture.getexif().tobytes())
    expected = np.array(ImageOps.exif_transpose(picture))
    assert read_header(path).size == expected.shape[1::-1]
    assert abs(read_image(path).astype(int) - expected).mean() < 4


@pytest.mark.parametrize(
    ("picture", "name", "color"),
    [
        (Image.new("L", (16, 16), 100), "grey.jpg", (100, 100, 100)),
        (Image.new("I;16", (16, 16), 40000), "deep.png", (156, 156, 156)),
        (Image.new("I;16", (16, 16), 3000), "twelve-bit.tif", (187, 187, 187)),
        (Image.new("F", (16, 16), 0.5), "float.tif", (128, 128, 128)),
        (Image.new("RGBA", (16, 16), (200, 10, 10, 255)), "opaque.png", (200, 10, 10)),
        (Image.new("RGBA", (16, 16), (200, 10, 10, 0)), "clear.png", (255, 255, 255)),
        (Image.new("CMYK", (16, 16), (0, 255, 255, 0)), "print.jpg", (255, 0, 0)),
        (Image.new("RGB", (16, 16), (0, 0, 255)).convert("P"), "palette.png", (0, 0, 255)),
    ],
)
def test_every_kind_of_pixel_becomes_rgb(tmp_path, picture, name, color):
    picture.save(tmp_path / name)
    for image in (read_image(tmp_path / name), read_thumbnail(tmp_path / name, (16, 16))):
        assert (image.shape, image.dtype) == ((16, 16, 3), np.uint8)
        np.testing.assert_allclose(image[8, 8], color, atol=2)


def test_heic_is_known_by_its_content(tmp_path):
    pillow_heif.from_pillow(corner_picture()).save(tmp_path / "from-a-phone.jpg")
    assert read_image(tmp_path / "from-a-phone.jpg").shape == (32, 48, 3)


def test_bad_files_are_named(tmp_path):
    noise = encode_image(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8))
    for name, content in {"empty.jpg": b"", "text.jpg": b"hello", "cut.jpg": noise[: len(noise) // 2]}.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(SpacError, match=f"Cannot read the picture .*{name}"):
            read_image(tmp_path / name)
    with pytest.raises(SpacError, match="is missing"):
        read_image(tmp_path / "absent.jpg")


def test_too_many_pixels_are_refused(tmp_path, monkeypatch):
    corner_picture().save(tmp_path / "large.png")
    monkeypatch.setattr(images, "MAX_PIXELS", 1000)
    with pytest.raises(SpacError, match="over 1,000 pixels"):
        read_header(tmp_path / "large.png")


def test_encoding_keeps_pixels_and_adds_no_metadata(tmp_path):
    pixels = np.array(corner_picture())
    save_image(pixels, tmp_path / "new" / "picture.png")
    np.testing.assert_array_equal(read_image(tmp_path / "new" / "picture.png"), pixels)
    assert not Image.open(io.BytesIO(encode_image(pixels, "JPEG"))).getexif()
    with pytest.raises(SpacError, match="End the name"):
        save_image(pixels, tmp_path / "picture.txt")


def test_finding_is_natural_and_skips_hidden_files(tmp_path):
    for name in ("img10.JPG", "img2.png", "._img2.png", "notes.txt", "sub/a.heic", ".cache/b.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [path.name for path in find_images(tmp_path)] == ["img2.png", "img10.JPG", "a.heic"]


def test_a_large_jpeg_is_reduced_upright_and_no_further_than_asked(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    corner_picture().resize((960, 640)).save(tmp_path / "large.jpg", exif=exif)
    assert [read_reduced(tmp_path / "large.jpg", side).size for side in (160, 161)] == [(160, 240), (320, 480)]


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_that_lacks_only_its_end_marker_reads(tmp_path, progressive):
    path = tmp_path / "a.jfif"
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)).save(
        path, progressive=progressive
    )
    content, whole = path.read_bytes(), read_image(path)
    for lost in (1, 2):
        path.write_bytes(content[:-lost])
        np.testing.assert_array_equal(read_image(find_images(tmp_path)[0]), whole)
    path.write_bytes(content[:-40])
    with pytest.raises(SpacError, match="truncated"):
        read_image(path)
