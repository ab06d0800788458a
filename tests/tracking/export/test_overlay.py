"""The overlay video: its unchanged pixels, and its names."""

import av
import numpy as np
import pytest

from segmentation.base.bands import NULL_MONITOR
from segmentation.rendering.text import render_text
from tests.support.synthetic_videos import create_moving_ball_frames, write_test_video
from tracking import open_video
from tracking.export.overlay import write_overlay
from tracking.project.project import Project, VideoFingerprint
from tracking.project.track import FrameResult, Track


@pytest.mark.parametrize(("first", "second"), ["猫犬", "고개", "λπ", "жф", "قب", "कख", "แม", "ვა"])
def test_render_text_has_distinct_glyphs_in_any_script(first, second):
    coverages = [render_text(text, 16) for text in (first, second, "?")]
    assert all(coverage.any() for coverage in coverages)
    assert len({coverage.tobytes() for coverage in coverages}) == 3


@pytest.mark.parametrize(
    ("pixel_format", "rotation"), [("yuv420p", 0), ("yuv420p", 90), ("yuvj420p", 0), ("yuv444p10le", 180)]
)
@pytest.mark.parametrize("name", ["猫\n", " "])
def test_overlay_keeps_colors_and_orientation_and_draws_name(tmp_path, pixel_format, rotation, name):
    frames, _ = create_moving_ball_frames(2)
    path = write_test_video(
        tmp_path / "in.mp4",
        frames,
        pixel_format=pixel_format,
        configure_stream=lambda stream: stream.set_display_rotation(rotation),
    )
    track = Track.create_empty(1, 2, name).with_results([FrameResult.create_manual(1, (100, 150, 40, 40))])
    with open_video(path) as video:
        project = Project(VideoFingerprint.from_video(video), range(2), (track,))
        write_overlay(tmp_path / "out.mp4", video, project, NULL_MONITOR)
        with av.open(tmp_path / "out.mp4") as container:
            overlays = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
        differences = np.abs(np.array(overlays, int) - np.array(list(video)))
    assert differences[0].mean() < 3
    assert (differences[1, 128:147, 100:118].mean() > 15) == (name != " ")
