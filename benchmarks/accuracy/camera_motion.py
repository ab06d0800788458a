"""Camera estimation: its error on generated clips, its consistency on real ones, and its cost."""

import time
from dataclasses import replace

import cv2
import numpy as np

from benchmarks.support.common import create_data_parser, print_table
from tests.support.camera_scenes import HEIGHT, WIDTH, create_view, estimate_path, project_point, render_view
from tests.support.synthetic_tracks import create_project_from_tracks, create_track_from_centers
from tests.support.synthetic_videos import BLUE, compute_ball_box, draw_ball
from tracking import Tracker, open_video
from tracking.motion.camera import CameraEstimator
from tracking.motion.scene import SceneCoordinates
from tracking.project.camera_path import CameraPath

MAX_FRAME_COUNT = 90
REAL_CLIP_NAMES = "Crossing", "Biker", "Girl", "ball1", "Human3", "Jogging1", "Skiing", "bolt1", "zebrafish1"
GENERATED_VIEWS = {
    "Pan by 30 degrees": lambda phase: create_view(pan=30 * phase),
    "Roll by 45 degrees": lambda phase: create_view(roll=45 * phase),
    "Zoom to 1.8": lambda phase: create_view(zoom=1.8**phase),
    "Slide by 3 frame widths": lambda phase: create_view((-3 * WIDTH * phase, 0)),
    "Hand-held": lambda phase: create_view(
        (12 * np.sin(31 * phase), 9 * np.sin(43 * phase)),
        3 * np.sin(17 * phase),
        1 + phase / 9,
        np.sin(23 * phase),
    ),
}


def _create_scene(centers, path):
    project = create_project_from_tracks(create_track_from_centers(centers))
    return SceneCoordinates(replace(project, camera=path))


def measure_generated_errors():
    """Yield, for each motion, the largest error in pixels of the frame's center in the first frame."""
    center = WIDTH / 2, HEIGHT / 2
    for name, get_view in GENERATED_VIEWS.items():
        views = [get_view(phase) for phase in np.linspace(0, 1, MAX_FRAME_COUNT)]
        path = estimate_path([render_view(view, seed) for seed, view in enumerate(views)])
        scene = _create_scene(np.tile(center, (len(views), 1)), path)
        errors = scene.stabilize_positions(scene.project.tracks[0]) - project_point(
            np.linalg.inv(views), center
        )
        yield name, f"{np.hypot(*errors.T).max():.2f}"


def measure_clip(name, frames, box):
    """Return a table row: the camera's states, its travel, its error by a second pass, and the cost.

    Args:
        name: Of the clip.
        frames: (H, W, 3) uint8 RGB arrays.
        box: The target's x, y, width and height in the first frame, in pixels.
    """
    forward, backward = CameraEstimator(), CameraEstimator()
    Tracker(frames[0], box).update(frames[1])  # Loads the kernels.
    boxes = []
    tracker_seconds = camera_seconds = 0.0
    for index, frame in enumerate(frames):
        start = time.process_time()
        if index == 0:
            tracker = Tracker(frame, box)
        state = tracker.update(frame) if index else tracker.state
        middle = time.process_time()
        boxes.append([state.box] if state.box else [])
        forward.add_frame(index, frame, boxes[index])
        tracker_seconds += middle - start
        camera_seconds += time.process_time() - middle
    for index in reversed(range(len(frames))):
        backward.add_frame(index, frames[index], boxes[index])
    center = np.divide(frames[0].shape[1::-1], 2)
    paths = [item.merge_into(CameraPath.create_empty(len(frames))) for item in (forward, backward)]
    scenes = [_create_scene(np.tile(center, (len(frames), 1)), path) for path in paths]
    positions = np.array([scene.stabilize_positions(scene.project.tracks[0]) for scene in scenes])
    ends = positions[:, np.isfinite(positions).all(axis=(0, 2))][:, -1]
    states, counts = np.unique(scenes[0].describe_frames(), return_counts=True)
    return (
        name,
        ", ".join(f"{count} {state}" for state, count in zip(states, counts, strict=True)),
        f"{np.hypot(*ends[0] - center):.1f}",
        f"{np.hypot(*ends[0] - ends[1]):.1f}",
        f"{1000 * camera_seconds / len(frames):.2f}",
        f"{camera_seconds / tracker_seconds:.0%}",
    )


def iterate_clips(data_directory):
    """Yield the name, the frames and the first box of generated still clips, and of real clips."""
    for width, height in (640, 480), (1920, 1080):
        backgrounds = [cv2.resize(render_view(create_view(), seed), (width, height)) for seed in range(3)]
        frames = [
            draw_ball(backgrounds[index % 3], (60 + 5 * index, 200), 12, BLUE)
            for index in range(MAX_FRAME_COUNT)
        ]
        yield f"Still, {width} x {height}", frames, compute_ball_box((60, 200))
    for name in REAL_CLIP_NAMES:
        directory = data_directory / "tracks" / name
        with open_video(next(directory.glob("*.mp4"))) as video:
            frames = list(video.frames(range(min(len(video), MAX_FRAME_COUNT))))
        yield name, frames, np.loadtxt(directory / "groundtruth.txt", delimiter=",")[0]


def main():
    data_directory = create_data_parser(__doc__).parse_args().data
    cv2.setNumThreads(1)  # Idle worker threads would count as CPU time.
    print_table(["Generated motion", "Largest error (px)"], measure_generated_errors())
    print_table(
        ["Clip", "Frames", "Travel (px)", "Forward against backward (px)", "ms a frame", "Of tracking time"],
        (measure_clip(*clip) for clip in iterate_clips(data_directory)),
    )


if __name__ == "__main__":
    main()
