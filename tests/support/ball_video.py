"""The 30-frame video of the Video workspace's tests: a moving red ball and a static blue one."""

from tests.support.synthetic_videos import (
    BLUE,
    create_background,
    create_moving_ball_frames,
    draw_ball,
    write_test_video,
)

FRAMES, CENTERS = create_moving_ball_frames(30)
STATIC_CENTER = 250, 200
OCCLUDED_FRAMES = range(12, 15)


def write_ball_video(path):
    """Write the video to `path`, with the red ball absent in `OCCLUDED_FRAMES`, and return `path`."""
    frames = [
        draw_ball(create_background() if index in OCCLUDED_FRAMES else frame, STATIC_CENTER, color=BLUE)
        for index, frame in enumerate(FRAMES)
    ]
    return write_test_video(path, frames, crf="12", g="10")
