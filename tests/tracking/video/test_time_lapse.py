"""TIFF stacks, per-channel frame files, deep grey video and sources without timing."""

import av
import numpy as np
import pytest
import tifffile

from segmentation import DisplaySettings, InputError
from segmentation.image.image_data import PixelSize
from segmentation.io.tiff_decoding import TiffDecoder
from tests.support.scientific_images import (
    IMAGE_SHAPE,
    create_disc_mask,
    create_disc_plane,
    create_time_series,
    write_hyperstack,
)
from tracking import open_video
from tracking.project.calibration import Calibration

SERIES = create_time_series(6, 2)


def assert_frames_show_disc(video, frame_count=6):
    assert len(video) == frame_count
    for frame_index, frame in enumerate(video):
        np.testing.assert_array_equal(frame[..., 1] > 128, create_disc_mask(15 + 4 * frame_index))


@pytest.mark.parametrize(
    ("ome", "metadata", "expected_times"),
    [
        (False, {"finterval": 1.5}, np.arange(6) * 1.5),
        (False, {"finterval": 5, "tunit": "min"}, np.arange(6) * 300),
        (False, {"fps": 7}, None),
        (True, {"TimeIncrement": 20, "TimeIncrementUnit": "ms"}, np.arange(6) * 0.02),
        (True, {"Plane": {"DeltaT": np.repeat([1, 2, 4, 5, 6, 9.5], 2).tolist()}}, [0, 1, 3, 4, 5, 8.5]),
        (True, {}, None),
    ],
)
def test_stack_times(tmp_path, ome, metadata, expected_times):
    with open_video(write_hyperstack(tmp_path / "a.tif", SERIES, "TCYX", ome=ome, **metadata)) as video:
        assert_frames_show_disc(video)
        assert video.has_timing == (expected_times is not None)
        if video.has_timing:
            np.testing.assert_allclose(video.times, expected_times)
        assert video.playback_times[-1] < 1


def test_stack_is_read_lazily(tmp_path, monkeypatch):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.tile(SERIES[:, 1], (10, 1, 1)))
    pages = []
    decode_page = TiffDecoder.decode_page
    monkeypatch.setattr(
        TiffDecoder, "decode_page", lambda self, page: pages.append(page) or decode_page(self, page)
    )
    with open_video(path) as video:
        assert video[41].shape == (*IMAGE_SHAPE, 3)
    assert pages == [0, 30, 41]


def test_slices_are_projected(tmp_path):
    planes = np.stack([np.zeros_like(SERIES[:, 1]), SERIES[:, 1]], axis=1)
    with open_video(write_hyperstack(tmp_path / "a.tif", planes, "TZYX")) as video:
        assert_frames_show_disc(video)
        assert "maximum projection of 2 slices" in video.warning


def test_stack_channel_choice(tmp_path):
    path = write_hyperstack(tmp_path / "a.tif", SERIES, "TCYX")
    with open_video(path, display=DisplaySettings(channels=(0,))) as video:
        np.testing.assert_array_equal(video[3][..., 1] > 128, create_disc_mask(68, 11))
    with pytest.raises(InputError, match="there is no channel 3; the image has 2"):
        open_video(path, display=DisplaySettings(channels=(2,)))


def test_stack_that_is_cut_short_says_so(tmp_path):
    path = write_hyperstack(tmp_path / "a.tif", SERIES, "TCYX")
    path.write_bytes(path.read_bytes()[:50_000])
    with pytest.raises(InputError, match="cut short: it lacks some of its 12 images"):
        open_video(path)


def test_single_image_is_no_video(tmp_path):
    with pytest.raises(InputError, match="only one frame"):
        open_video(write_hyperstack(tmp_path / "a.tif", SERIES[0], "CYX"))


@pytest.mark.parametrize(
    "name",
    [
        "a_t{t:03}_ch{c:02}",
        "C{c}-cells{t:04}",
        "x_t{t}c{c}",
        "p_w{c}{dye}_s1_t{t}",
        "t{t}_{dye}",
        "i_{t:03}_{c}",
    ],
)
def test_channel_files_are_combined(tmp_path, name):
    for time_index, channel in np.ndindex(6, 2):
        stem = name.format(t=time_index, c=channel + 1, dye=("DAPI", "GFP")[channel])
        tifffile.imwrite(tmp_path / f"{stem}.tif", SERIES[time_index, channel])
    video = open_video(tmp_path)
    assert_frames_show_disc(video)
    assert video.warning is None
    (tmp_path / f"{stem}.tif").unlink()
    assert_frames_show_disc(open_video(tmp_path), 5)
    assert "left out 1 picture without a file for every channel" in open_video(tmp_path).warning


@pytest.mark.parametrize("name", ["c{t:03}", "cam1_ch1_{t}", "clip_2_{t}"])
def test_frame_numbers_are_not_channels(tmp_path, name):
    for time_index in range(6):
        tifffile.imwrite(tmp_path / f"{name.format(t=time_index)}.tif", SERIES[time_index, 1])
    assert_frames_show_disc(open_video(tmp_path))


@pytest.mark.parametrize(
    ("codec", "pixel_format"), [("ffv1", "gray16le"), ("ffv1", "gray12le"), ("h264", "gray10le")]
)
def test_deep_gray_video_is_stretched(tmp_path, codec, pixel_format):
    with av.open(tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream(
            codec, 10, {"qp": "0"} if codec == "h264" else {}, width=80, height=60, pix_fmt=pixel_format
        )
        for frame_index in range(6):
            plane = create_disc_plane(15 + 4 * frame_index)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(plane, "gray16le")))
        container.mux(stream.encode())
    with open_video(tmp_path / "a.mkv") as video:
        assert_frames_show_disc(video)


@pytest.mark.parametrize(
    ("format_name", "codec", "expected"), [("mjpeg", "mjpeg", False), ("h264", "h264", True)]
)
def test_bitstream_has_timing_only_if_it_states_a_rate(tmp_path, format_name, codec, expected):
    path = tmp_path / f"a.{format_name}"
    with av.open(path, "w", format_name) as container:
        stream = container.add_stream(codec, 90, width=80, height=60, pix_fmt="yuvj420p")
        for plane in SERIES[:, 1]:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(plane * 10, "gray16le")))
        container.mux(stream.encode())
    with open_video(path) as video:
        assert video.has_timing == expected
        if expected:
            np.testing.assert_allclose(np.diff(video.times), 1 / 90, rtol=1e-3)


def test_line_replaces_pixel_size_and_keeps_its_aspect_ratio():
    positions = np.array([[10.0, 90.0]])
    pixel_size = PixelSize(0.5, 2, "um")
    np.testing.assert_allclose(
        Calibration(pixel_size=pixel_size).convert_positions(positions, 100), [[5, 20]]
    )
    calibration = Calibration(((0, 0), (10, 0)), 1, pixel_size=pixel_size)
    np.testing.assert_allclose(calibration.convert_positions(positions, 100), [[1, 4]])
