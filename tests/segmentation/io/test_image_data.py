"""Stored values, axes, alpha, no-data and metadata."""

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image

from segmentation import InputError, read_image, read_image_data, write_labels
from segmentation.image.image_data import ColorModel, ImageData, PixelSize
from segmentation.io.image_export import write_stored_values
from segmentation.io.image_reading import read_image_metadata
from segmentation.io.image_writing import write_mask
from tests.support.scientific_images import (
    UTM_TAGS,
    create_disc_mask,
    create_disc_plane,
    create_time_series,
    write_hyperstack,
)

PLANE = create_disc_plane(25)
DISC = create_disc_mask(25)


def compute_disc_contrast(pixels, disc=DISC):
    fractions = pixels / (255 if pixels.dtype == np.uint8 else 1)
    return np.abs(fractions[disc].mean(axis=0) - np.median(fractions[~disc], axis=0)).max()


@pytest.mark.parametrize(("axes", "ome"), [("TZCYX", False), ("TZCYX", True), ("CTZYX", True)])
def test_pages_follow_axes(tmp_path, axes, ome):
    planes = np.random.default_rng(0).integers(0, 4096, (3, 2, 5, 6, 7), np.uint16)
    stored = planes.transpose(["TZCYX".index(axis) for axis in axes])
    path = write_hyperstack(tmp_path / "a.tif", stored, axes, ome=ome)
    for page, expected in enumerate(planes.reshape(6, 5, 6, 7)):
        image = read_image_data(path, page)
        assert image.metadata.page_count == 6
        np.testing.assert_array_equal(image.values, np.moveaxis(expected, 0, -1))
    with pytest.raises(InputError, match="there is no page 7; the file has 6"):
        read_image(path, page=6)


def test_declared_trailing_channel_axis(tmp_path):
    values = np.dstack([PLANE + index for index in range(5)])
    tifffile.imwrite(tmp_path / "a.tif", values, metadata={"axes": "YXC"})
    np.testing.assert_array_equal(read_image_data(tmp_path / "a.tif").values, values)


@pytest.mark.parametrize("byte_order", "<>")
def test_stack_with_one_directory(tmp_path, byte_order):
    planes = create_time_series(4, 2)
    path = tmp_path / "a.tif"
    tifffile.imwrite(
        path, planes, imagej=True, truncate=True, byteorder=byte_order, metadata={"axes": "TCYX"}
    )
    np.testing.assert_array_equal(read_image_data(path, 3).values, np.moveaxis(planes[3], 0, -1))


def test_overviews_are_not_pages(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(PLANE, metadata=None)
        writer.write(PLANE[::2, ::2], metadata=None, subfiletype=1)
        writer.write(PLANE + 1, metadata=None)
    assert read_image_metadata(tmp_path / "a.tif").page_count == 2
    np.testing.assert_array_equal(read_image_data(tmp_path / "a.tif", 1).values[..., 0], PLANE + 1)


def test_imagej_lookup_table_is_not_applied_to_values(tmp_path):
    values = (PLANE // 20).astype(np.uint8)
    colormap = np.outer([0, 257, 0], np.arange(256)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", values, imagej=True, colormap=colormap)
    np.testing.assert_array_equal(read_image_data(tmp_path / "a.tif").values, values[..., None])


@pytest.mark.parametrize("channel_count", [2, 3, 4, 7])
def test_dim_last_channel_is_visible(tmp_path, channel_count):
    bright = [create_disc_plane(60, 50_000)] * (channel_count - 1)
    photometric = "rgb" if channel_count == 3 else "minisblack"
    values = np.dstack([*bright, create_disc_plane(25, 300, 100)])
    tifffile.imwrite(tmp_path / "a.tif", values, photometric=photometric, planarconfig="contig")
    assert compute_disc_contrast(read_image(tmp_path / "a.tif")) > 0.2
    np.testing.assert_array_equal(read_image_data(tmp_path / "a.tif").values, values)


@pytest.mark.parametrize(
    ("dtype", "no_data_value"), [("u2", 65535), ("i2", -9999), ("f4", -3.4028234663852886e38)]
)
def test_no_data_is_masked_and_left_out_of_contrast(tmp_path, dtype, no_data_value):
    values = create_disc_plane(25, 900).astype(dtype)
    values[:, 60:] = no_data_value
    tifffile.imwrite(tmp_path / "a.tif", values, extratags=[(42113, "s", 0, str(no_data_value))])
    np.testing.assert_array_equal(
        read_image_data(tmp_path / "a.tif").no_data[..., 0], values == no_data_value
    )
    pixels = read_image(tmp_path / "a.tif")
    assert compute_disc_contrast(pixels) > 0.9
    assert not pixels[:, 60:].any()


def write_heif(path, values):
    heif = pillow_heif.from_bytes("I;16", values.shape[::-1], (values << 6).tobytes())
    heif.save(path, quality=-1)


@pytest.mark.parametrize(
    ("name", "write_file"),
    [
        ("a.png", lambda path, values: path.write_bytes(imagecodecs.png_encode(values))),
        ("a.jp2", lambda path, values: path.write_bytes(imagecodecs.jpeg2k_encode(values))),
        ("b.jp2", lambda path, values: path.write_bytes(imagecodecs.jpeg2k_encode(values, bitspersample=12))),
        ("a.jxl", lambda path, values: path.write_bytes(imagecodecs.jpegxl_encode(values, lossless=True))),
        (
            "b.jxl",
            lambda path, values: path.write_bytes(
                imagecodecs.jpegxl_encode(values, lossless=True, bitspersample=12, usecontainer=True)
            ),
        ),
        ("a.pgm", lambda path, values: path.write_bytes(b"P5 80 60 4095\n" + values.astype(">u2").tobytes())),
        (
            "a.avif",
            lambda path, values: path.write_bytes(imagecodecs.avif_encode(values, 100, bitspersample=12)),
        ),
        ("a.heic", write_heif),
        (
            "a.jpg",
            lambda path, values: path.write_bytes(
                imagecodecs.jpeg8_encode(values, lossless=True, bitspersample=12)
            ),
        ),
    ],
)
def test_deep_gray_keeps_values_and_is_visible(tmp_path, name, write_file):
    values = create_disc_plane(25, 200, 20)
    write_file(tmp_path / name, values)
    np.testing.assert_array_equal(read_image_data(tmp_path / name).values, values[..., None])
    assert compute_disc_contrast(read_image(tmp_path / name)) > 0.9


@pytest.mark.parametrize("suffix", [".jp2", ".jxl", ".ppm"])
def test_deep_color_keeps_values(tmp_path, suffix):
    values = np.dstack([PLANE, PLANE * 2, PLANE * 3])
    content = {
        ".jp2": imagecodecs.jpeg2k_encode(values),
        ".jxl": imagecodecs.jpegxl_encode(values, lossless=True),
        ".ppm": b"P6 80 60 65535\n" + values.astype(">u2").tobytes(),
    }[suffix]
    (tmp_path / f"a{suffix}").write_bytes(content)
    np.testing.assert_array_equal(read_image_data(tmp_path / f"a{suffix}").values, values)


@pytest.mark.parametrize("shape", [(64, 96), (601, 35), (30, 40)])
@pytest.mark.parametrize("has_container", [False, True])
def test_jpeg_xl_size_is_checked_before_decoding(tmp_path, monkeypatch, shape, has_container):
    content = imagecodecs.jpegxl_encode(np.zeros(shape, np.uint8), usecontainer=has_container)
    (tmp_path / "a.jxl").write_bytes(content)
    monkeypatch.setattr("segmentation.image.conversion.MAX_PIXEL_COUNT", 100)
    with pytest.raises(InputError, match=f"the image is {shape[1]} x {shape[0]} pixels"):
        read_image_data(tmp_path / "a.jxl")


def test_premultiplied_alpha_equals_straight_alpha(tmp_path):
    generator = np.random.default_rng(0)
    straight = generator.integers(0, 256, (20, 30, 4), np.uint8)
    premultiplied = straight.copy()
    premultiplied[..., :3] = np.rint(straight[..., :3] * (straight[..., 3:] / 255))
    tifffile.imwrite(tmp_path / "a.tif", straight, photometric="rgb", extrasamples=[2])
    tifffile.imwrite(tmp_path / "b.tif", premultiplied, photometric="rgb", extrasamples=[1])
    np.testing.assert_allclose(
        read_image(tmp_path / "b.tif"), read_image(tmp_path / "a.tif").astype(int), atol=1
    )


def test_alpha_is_the_tagged_sample(tmp_path):
    values = np.random.default_rng(0).integers(1, 256, (20, 30, 5), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="rgb", extrasamples=[2, 0])
    image = read_image_data(tmp_path / "a.tif")
    np.testing.assert_array_equal(image.alpha, values[..., 3])
    np.testing.assert_array_equal(image.values, values[..., [0, 1, 2, 4]])


@pytest.mark.parametrize("name", ["a.nef", "renamed.tif"])
def test_raw_file_with_thumbnail_is_refused(tmp_path, name):
    with tifffile.TiffWriter(tmp_path / name) as writer:
        writer.write(np.zeros((6, 8, 3), np.uint8), subifds=1, subfiletype=1, metadata=None)
        writer.write(PLANE, photometric="cfa", metadata=None)
    with pytest.raises(InputError, match="develop it first"):
        read_image(tmp_path / name)


@pytest.mark.parametrize("header", [b"FUJIFILMCCD-RAW ", b"\0\0\0\x18ftypcrx ", b"II*\0\x10\0\0\0CR\x02\0"])
def test_raw_signature_is_refused(tmp_path, header):
    (tmp_path / "a.jpg").write_bytes(header + bytes(100))
    with pytest.raises(InputError, match="develop it first"):
        read_image(tmp_path / "a.jpg")


def create_geokeys(*key_values):
    entries = [number for key, value in key_values for number in (key, 0, 1, value)]
    return [*UTM_TAGS[:2], (34735, "H", 4 + len(entries), (1, 1, 0, len(key_values), *entries))]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"imagej": True, "resolution": (4, 2), "metadata": {"unit": "micron"}}, PixelSize(0.25, 0.5, "um")),
        (
            {"imagej": True, "resolution": (4, 4), "metadata": {"unit": "\\u00B5m"}},
            PixelSize(0.25, 0.25, "um"),
        ),
        ({"imagej": True, "resolution": (72, 72), "metadata": {"unit": "inch"}}, None),
        ({"imagej": True, "resolution": (1, 1), "metadata": {"unit": "pixel"}}, None),
        (
            {"ome": True, "metadata": {"PhysicalSizeX": 0.65, "PhysicalSizeY": 0.65}},
            PixelSize(0.65, 0.65, "um"),
        ),
        (
            {"ome": True, "metadata": {"PhysicalSizeX": 80, "PhysicalSizeXUnit": "nm"}},
            PixelSize(80, 80, "nm"),
        ),
        ({"resolution": (20_000, 20_000), "resolutionunit": "CENTIMETER"}, PixelSize(0.5, 0.5, "um")),
        ({"resolution": (118.11, 118.11), "resolutionunit": "CENTIMETER"}, None),
        ({"resolution": (300, 300), "resolutionunit": "INCH"}, None),
        ({"resolution": (326, 326), "resolutionunit": "INCH"}, None),
        ({}, None),
        ({"extratags": UTM_TAGS}, PixelSize(2.5, 2.5, "m")),
        ({"extratags": create_geokeys((1024, 1), (3072, 2263), (3076, 9002))}, PixelSize(2.5, 2.5, "ft")),
        ({"extratags": create_geokeys((1024, 1), (3072, 2263))}, None),
        ({"extratags": create_geokeys((1024, 1), (3072, 3857), (3076, 9001))}, None),
        ({"extratags": create_geokeys((1024, 2), (2048, 4326))}, None),
    ],
)
def test_pixel_size_is_read_and_kept_in_label_maps(tmp_path, options, expected):
    tifffile.imwrite(tmp_path / "a.tif", PLANE, **options)
    metadata = read_image_metadata(tmp_path / "a.tif")
    assert metadata.pixel_size == expected
    write_labels(tmp_path / "labels.tif", DISC, metadata=metadata, wide=True)
    write_mask(tmp_path / "mask.tif", DISC, metadata)
    for name in "labels.tif", "mask.tif":
        written = read_image_metadata(tmp_path / name)
        assert (written.pixel_size, written.geotiff_tags) == (expected, metadata.geotiff_tags)


def test_camera_dpi_is_no_pixel_size(tmp_path):
    Image.new("RGB", (8, 6)).save(tmp_path / "a.jpg", dpi=(350, 350))
    assert read_image_metadata(tmp_path / "a.jpg").pixel_size is None


def test_orientation_rotates_values_and_pixel_size(tmp_path):
    options = {"imagej": True, "resolution": (4, 2), "metadata": {"unit": "um"}}
    tifffile.imwrite(tmp_path / "a.tif", PLANE, extratags=[(274, "H", 1, 6)], **options)
    image = read_image_data(tmp_path / "a.tif")
    np.testing.assert_array_equal(image.values[..., 0], np.rot90(PLANE, -1))
    assert image.metadata.pixel_size == PixelSize(0.5, 0.25, "um")


@pytest.mark.parametrize(
    ("dtype", "channel_count", "color_model", "suffix"),
    [
        ("u2", 1, ColorModel.INDEPENDENT, ".png"),
        ("u2", 3, ColorModel.RGB, ".png"),
        ("u2", 3, ColorModel.INDEPENDENT, ".tif"),
        ("u1", 4, ColorModel.RGB, ".tif"),
        ("i2", 2, ColorModel.INDEPENDENT, ".tif"),
        ("f4", 1, ColorModel.INVERTED_GRAY, ".tif"),
    ],
)
def test_copy_keeps_values_except_transparent_ones(tmp_path, dtype, channel_count, color_model, suffix):
    values = np.dstack([PLANE + channel for channel in range(channel_count)]).astype(dtype)
    image = ImageData(values, color_model=color_model, alpha=DISC * np.uint8(255))
    assert write_stored_values(tmp_path, "a.b", image) == f"a.b{suffix}"
    copy = read_image_data(tmp_path / f"a.b{suffix}")
    np.testing.assert_array_equal(copy.values, values * DISC[..., None], strict=True)
    assert copy.color_model is color_model
