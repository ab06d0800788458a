"""`read_image` on the supported formats, and on invalid files."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageOps

from segmentation import InputError, read_image
from tests.support.synthetic_images import create_disc_mask, create_random_image

IMAGE = create_random_image(24, 40)


def save_image(directory, name, image=None, **options):
    (image or Image.fromarray(IMAGE)).save(directory / name, **options)
    return directory / name


@pytest.mark.parametrize("name", ["a.png", "a.TIF", "a.bmp", "фото 写真.PNG", "a.webp", "a.ppm"])
def test_read_image_round_trips_lossless_formats(tmp_path, name):
    image = read_image(save_image(tmp_path, name, lossless=True))
    assert image.dtype == np.uint8
    np.testing.assert_array_equal(image, IMAGE)


@pytest.mark.parametrize("name", ["a.jpg", "a.heic", "a.avif", "a.gif"])
def test_read_image_approximates_lossy_formats(tmp_path, name):
    assert np.abs(read_image(save_image(tmp_path, name, quality=95)) - IMAGE.astype(int)).mean() < 8


def test_read_image_detects_format_from_content(tmp_path):
    np.testing.assert_array_equal(read_image(save_image(tmp_path, "a.jpg", format="PNG")), IMAGE)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp", "16_bit.tif"])
def test_read_image_applies_orientation_once(tmp_path, name, orientation):
    stored = Image.fromarray(IMAGE)
    exif = stored.getexif()
    exif[ExifTags.Base.Orientation] = orientation
    if name == "16_bit.tif":
        tag = ExifTags.Base.Orientation, "H", 1, orientation
        tifffile.imwrite(tmp_path / name, IMAGE * np.uint16(257), extratags=[tag])
    else:
        save_image(tmp_path, name, exif=exif, lossless=True)
    np.testing.assert_array_equal(read_image(tmp_path / name), ImageOps.exif_transpose(stored))


def test_read_image_converts_icc_profile_to_srgb(tmp_path):
    adobe_rgb = imagecodecs.cms_profile("adobergb")
    srgb = imagecodecs.cms_profile("srgb")
    stored = imagecodecs.cms_transform(IMAGE, srgb, adobe_rgb, colorspace="rgb", outcolorspace="rgb")
    image = read_image(save_image(tmp_path, "a.png", Image.fromarray(stored), icc_profile=adobe_rgb))
    assert np.abs(image - IMAGE.astype(int)).mean() < 1 < np.abs(stored - IMAGE.astype(int)).mean()


def test_read_image_ignores_corrupt_icc_profile(tmp_path):
    np.testing.assert_array_equal(read_image(save_image(tmp_path, "a.png", icc_profile=b"junk")), IMAGE)


def test_read_image_converts_cmyk_without_profile(tmp_path):
    path = save_image(tmp_path, "a.tif", Image.fromarray(IMAGE).convert("CMYK"))
    np.testing.assert_array_equal(read_image(path), IMAGE)


@pytest.mark.parametrize(
    "convert", [lambda image: image * np.uint16(257), lambda image: image / np.float32(255)]
)
def test_read_image_does_not_stretch_8_bit_data_in_wider_dtype(tmp_path, convert):
    tifffile.imwrite(tmp_path / "a.tif", convert(IMAGE // 8), photometric="rgb")
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), IMAGE // 8)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_read_image_preserves_16_bit_precision(tmp_path, name):
    expected = np.random.default_rng(0).integers(0, 65536, (9, 9, 3), np.uint16)
    imagecodecs.imwrite(tmp_path / name, expected)
    image = read_image(tmp_path / name)
    assert image.dtype == np.float32
    np.testing.assert_allclose(image * 65535, expected, atol=0.01)


@pytest.mark.parametrize(
    ("dtype", "low", "high"), [("u2", 300, 700), ("i2", -900, 40), ("f4", -3, 3), ("f4", 0, 0.01)]
)
def test_read_image_stretches_narrow_range_despite_hot_pixel(tmp_path, dtype, low, high):
    ramp = np.linspace(low, high, 10_000).reshape(100, 100).astype(dtype)
    ramp[0, 0] = np.nan if dtype == "f4" else 30_000
    tifffile.imwrite(tmp_path / "a.tif", ramp)
    np.testing.assert_allclose(read_image(tmp_path / "a.tif")[[1, 50, 99], 0, 0], [0, 0.5, 1], atol=0.02)


@pytest.mark.parametrize(("foreground", "background"), [(30, 255), (255, 51)])
def test_read_image_composites_alpha_over_contrasting_background(tmp_path, foreground, background):
    inside = create_disc_mask(IMAGE.shape, 20, 12, 8)
    logo = np.dstack([np.where(inside[..., None], foreground, IMAGE), inside * 255]).astype(np.uint8)
    image = read_image(save_image(tmp_path, "a.png", Image.fromarray(logo)))
    np.testing.assert_array_equal(image[..., 1], np.where(inside, foreground, background))


def test_read_image_selects_tiff_page(tmp_path):
    path = save_image(tmp_path, "a.tif", save_all=True, append_images=[Image.fromarray(255 - IMAGE)])
    np.testing.assert_array_equal(read_image(path, page=1), 255 - IMAGE)
    with pytest.raises(InputError, match="no page 3; the file has 2"):
        read_image(path, page=2)


def create_png_with_header_size(width, height):
    stream = io.BytesIO()
    Image.new("L", (1, 1)).save(stream, "PNG")
    content = stream.getvalue()
    header = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"<html>not found</html>", "not an image"),
        (create_png_with_header_size(17_000, 17_000), "250 megapixels"),
        (create_png_with_header_size(900_000, 900_000), "250 megapixels"),
    ],
)
def test_read_image_reports_file_name_and_cause(tmp_path, content, cause):
    path = tmp_path / "holiday.png"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match=f"holiday.png.*{cause}"):
        read_image(path)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp", "a.heic", "a.avif", "a.bmp", "a.gif"])
def test_read_image_rejects_truncated_file(tmp_path, name):
    path = save_image(tmp_path, name, Image.fromarray(create_random_image(120, 160)))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match="damaged"):
        read_image(path)


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "jpeg2000"},
        {"compression": "jpeg"},
        {"bigtiff": True, "byteorder": ">"},
        {"planarconfig": "separate"},
    ],
)
def test_read_image_decodes_tiff_variants(tmp_path, options):
    stored = np.moveaxis(IMAGE, 2, 0) if "planarconfig" in options else IMAGE
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", **options)
    assert np.abs(read_image(tmp_path / "a.tif") - IMAGE.astype(int)).mean() < 8


@pytest.mark.parametrize("mode", ["1", "P", "LA", "YCbCr"])
def test_read_image_matches_pillow_for_other_tiff_modes(tmp_path, mode):
    image = Image.fromarray(IMAGE).convert(mode)
    path = save_image(tmp_path, "a.tif", image, compression="tiff_lzw")
    assert np.abs(read_image(path) - np.asarray(image.convert("RGB"), int)).max() <= 2


def test_read_image_excludes_no_data_from_intensity_range(tmp_path):
    heights = np.linspace(100, 200, 10_000, dtype=np.float32).reshape(100, 100)
    heights[:, 90:] = -9999
    tifffile.imwrite(tmp_path / "a.tif", heights, extratags=[(42113, "s", 0, "-9999")])
    np.testing.assert_allclose(read_image(tmp_path / "a.tif")[[0, 50, 99], 0, 0], [0, 0.5, 1], atol=0.02)
