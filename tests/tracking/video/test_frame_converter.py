"""Orientation, pixel aspect ratio and tone mapping of decoded frames."""

import numpy as np
import pytest

from tests.support.synthetic_videos import create_moving_ball_frames, decode_sequentially, write_test_video
from tracking import open_video

FRAMES = create_moving_ball_frames(2)[0]


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("quarter_turns", range(4))
def test_converter_applies_display_matrix(tmp_path, quarter_turns, is_mirrored):
    def set_rotation(stream):
        stream.set_display_rotation(90 * quarter_turns, hflip=is_mirrored)

    path = write_test_video(tmp_path / "phone.mp4", FRAMES, configure_stream=set_rotation)
    rotated = np.rot90(decode_sequentially(path)[0][0], quarter_turns)
    assert np.array_equal(open_video(path)[0], rotated[:, ::-1] if is_mirrored else rotated)


def test_converter_resamples_to_square_pixels(tmp_path):
    def set_aspect_ratio(stream):
        stream.cctx.sample_aspect_ratio = 2

    path = write_test_video(tmp_path / "anamorphic.mp4", FRAMES, configure_stream=set_aspect_ratio)
    assert open_video(path)[1].shape == (240, 640, 3)


@pytest.mark.parametrize(("transfer_function", "reference_white"), [(18, 191), (16, 148)], ids=["HLG", "PQ"])
def test_tone_mapping_preserves_black_and_reference_white(tmp_path, transfer_function, reference_white):
    def set_hdr_metadata(stream):
        stream.cctx.color_trc = transfer_function
        stream.cctx.color_primaries = 9  # BT.2020

    image = np.zeros((64, 64, 3), np.uint8)
    image[32:] = reference_white
    path = write_test_video(
        tmp_path / "hdr.mp4", [image] * 2, pixel_format="yuv420p10le", configure_stream=set_hdr_metadata
    )
    frame = open_video(path)[0]
    assert frame[:24].max() < 4
    assert frame[40:].min() > 215
