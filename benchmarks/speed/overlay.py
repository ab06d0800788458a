"""The overlay video against a plain re-encode with the same FFmpeg libraries and encoder settings."""

import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import av
import numpy as np

from benchmarks.speed.video_decoding import BALL_RADIUS, FRAME_RATE, write_looping_video
from benchmarks.support.common import create_data_parser, print_table
from segmentation import read_image
from segmentation.base.bands import NULL_MONITOR
from segmentation.geometry.mask_patch import MaskPatch
from tracking import open_video
from tracking.export.overlay import write_overlay
from tracking.project.boxes import box_to_rectangle
from tracking.project.project import Project, VideoFingerprint
from tracking.project.track import FrameResult, Track
from tracking.video.encoding import H264

FRAME_COUNT = 90
REPEAT_COUNT = 3


def reencode_video(input_path, output_path):
    """Pass the decoded frames to the encoder unchanged, as the `ffmpeg` command does."""
    with av.open(str(input_path)) as source, av.open(str(output_path), "w") as destination:
        input_stream = source.streams.video[0]
        stream = destination.add_stream(H264.codec, FRAME_RATE, dict(H264.options))
        stream.cctx.width, stream.cctx.height = input_stream.cctx.width, input_stream.cctx.height
        input_stream.cctx.thread_type = stream.cctx.thread_type = "AUTO"
        for frame in source.decode(input_stream):
            frame.pict_type = av.video.frame.PictureType.NONE
            destination.mux(stream.encode(frame))
        destination.mux(stream.encode())


def create_circling_track(track_id, radius):
    """Return a track with a disc mask of `radius` pixels in every frame."""
    disc = np.hypot(*np.ogrid[-radius:radius, -radius:radius]) < radius
    results = []
    for index, angle in enumerate(
        np.linspace(0, 2 * np.pi, FRAME_COUNT, endpoint=False) + 2 * (track_id - 1)
    ):
        patch = MaskPatch.from_mask(
            disc, int(960 + 300 * np.sin(angle)) - radius, int(540 + 300 * np.cos(angle)) - radius
        )
        results.append(FrameResult.create_manual(index, box_to_rectangle(patch.box), patch))
    return Track.create_empty(track_id, FRAME_COUNT, wants_masks=True).with_results(results)


def measure_seconds(function, *arguments):
    """Return the elapsed time and the CPU time of a call."""
    start = np.array([time.perf_counter(), time.process_time()])
    function(*arguments)
    return [time.perf_counter(), time.process_time()] - start


def generate_rows(directory, image):
    path = write_looping_video(directory / "phone.mp4", image, FRAME_COUNT, FRAME_RATE)
    output_path = directory / "output.mp4"
    with open_video(path) as video:
        empty_project = Project.create_empty(VideoFingerprint.from_video(video))
        for title, radii in ("One small mask", [BALL_RADIUS]), ("Three masks, 400 px wide", [200] * 3):
            project = replace(empty_project, tracks=tuple(map(create_circling_track, (1, 2, 3), radii)))
            write_overlay(output_path, video, replace(project, frames=range(2)), NULL_MONITOR)  # Compiles.
            ratios = [
                measure_seconds(write_overlay, output_path, video, project, NULL_MONITOR)
                / measure_seconds(reencode_video, path, output_path)
                for _ in range(REPEAT_COUNT)
            ]
            yield title, *(f"{statistics.median(column):.2f}x" for column in np.transpose(ratios))


def main():
    image = read_image(min((create_data_parser(__doc__).parse_args().data / "large").iterdir()))
    with tempfile.TemporaryDirectory() as directory:
        print_table(
            ["Overlay of 1080p, against a re-encode", "Time", "CPU"], generate_rows(Path(directory), image)
        )


if __name__ == "__main__":
    main()
