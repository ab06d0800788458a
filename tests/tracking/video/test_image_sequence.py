"""Reading a directory of numbered images as a video."""

import numpy as np
import pytest
from PIL import Image

from segmentation import InputError
from tests.support.synthetic_videos import create_background, create_moving_ball_frames
from tracking import open_video

FRAMES = create_moving_ball_frames(11)[0]


def write_images(directory, file_names):
    for file_name in file_names:
        Image.fromarray(FRAMES[0]).save(directory / file_name)


def test_sequence_uses_natural_order_and_rejects_size_change(tmp_path):
    for frame_number in 10, 2, 1:
        Image.fromarray(FRAMES[frame_number]).save(tmp_path / f"frame{frame_number}.png")
    assert np.array_equal(list(open_video(tmp_path)), [FRAMES[1], FRAMES[2], FRAMES[10]])
    Image.fromarray(create_background(50, 40)).save(tmp_path / "frame11.png")
    expected_message = r"frame11\.png: this frame is 50 x 40, but the first one was 320 x 240"
    with pytest.raises(InputError, match=expected_message):
        list(open_video(tmp_path))


def test_sequence_keeps_time_gaps_and_excludes_masks(tmp_path):
    file_names = [f"{number}{suffix}.png" for number in (10, 12, 14, 20) for suffix in ("", "_mask")]
    write_images(tmp_path, ["thumb.jpg", *file_names])
    video = open_video(tmp_path)
    assert video.frame_names == ["10", "12", "14", "20"]
    assert video.times * 30 == pytest.approx([0, 1, 2, 5])
    assert "left out 5 pictures" in video.warning
    assert "skip 2 frames" in video.warning


@pytest.mark.parametrize("stems", [["0840", "0850", "0900", "0910"], ["a", "a (2)", "a (3)", "b1"]])
def test_sequence_spaces_clock_times_and_irregular_names_uniformly(tmp_path, stems):
    write_images(tmp_path, [f"{stem}.png" for stem in stems])
    assert open_video(tmp_path).times * 30 == pytest.approx(range(4))


def test_sequence_rejects_directory_with_two_sequences(tmp_path):
    write_images(tmp_path, [f"{side}{number}.png" for side in ("left", "right") for number in range(3)])
    with pytest.raises(InputError, match=r"two sequences, leftN\.png and rightN\.png"):
        open_video(tmp_path)


def test_sequence_shares_intensity_range_of_16_bit_frames(tmp_path):
    ramp = np.tile(np.arange(1000, 1064, dtype=np.uint16), (32, 1))
    for frame_index in range(4):
        pixels = np.vstack([ramp, ramp * (9 if frame_index == 3 else 1)])
        Image.fromarray(pixels).save(tmp_path / f"{frame_index}.png")
    frames = np.array(list(open_video(tmp_path)))
    assert frames[0, 0, :, 0] == pytest.approx(np.linspace(0, 255, 64), abs=1.5)
    assert (frames[:, 0] == frames[0, 0]).all()
