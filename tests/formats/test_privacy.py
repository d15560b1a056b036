import io

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, PngImagePlugin

from spac.core.images import read_image
from spac.formats import read_dataset, write_dataset
from spac.formats.privacy import without_metadata
from spac.formats.writers import DATASET_FORMATS
from tests.formats.labelled import coco, save_json, save_photo

PLACE = b"the den by the river"
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def located_photo(path):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[ExifTags.Base.ImageDescription] = PLACE.decode()
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSMapDatum: PLACE.decode()}
    text.add_text("place", PLACE.decode())
    save_photo(path, exif=exif.tobytes(), xmp=PLACE, pnginfo=text, icc_profile=PROFILE)
    assert PLACE in path.read_bytes()
    return path


@pytest.mark.parametrize("suffix", ["jpg", "jfif", "png", "webp", "tif", "avif"])
def test_a_copy_has_the_pixels_and_their_profile_and_nothing_else(tmp_path, suffix):
    path = located_photo(tmp_path / f"a.{suffix}")
    content, size = without_metadata(path)
    copy = Image.open(io.BytesIO(content))
    assert PLACE not in content and not copy.getexif()
    assert (size, copy.info["icc_profile"]) == ((64, 48), PROFILE)
    assert np.abs(np.array(copy, int) - read_image(path)).mean() <= (3 if suffix == "avif" else 0)


@pytest.mark.parametrize("format", DATASET_FORMATS)
def test_no_export_holds_a_place(tmp_path, format):
    names = [located_photo(tmp_path / f"{suffix}.{suffix}").name for suffix in ("jpg", "png", "webp", "tif")]
    write_dataset(read_dataset(save_json(tmp_path / "labels.json", coco(names))), format, tmp_path / "out")
    assert not any(PLACE in path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file())
    assert [record.load().image.shape for record in read_dataset(tmp_path / "out").records] == [(48, 64, 3)] * 4


def test_a_copy_of_a_jpeg_that_was_cut_short_still_shows_it(tmp_path):
    path = save_photo(tmp_path / "a.jpg")
    path.write_bytes(path.read_bytes()[:-100])
    assert without_metadata(path)[0] == path.read_bytes()
