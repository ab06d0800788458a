"""Reading 1080p H.264: opening a long video, seeking, memory, and `modeseek track` against a plain loop."""

import tempfile
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.support.common import create_data_parser, print_table, run_python, time_call
from segmentation import read_image
from tracking import Tracker, open_video
from tracking.video.sample_video import draw_ball

FRAME_RATE = 30
BALL_RADIUS = 40
INITIAL_BOX = 920, 800, 2 * BALL_RADIUS, 2 * BALL_RADIUS
BASELINE_SCRIPT = f"""
import sys, av
from tracking import Tracker
tracker = None
for frame in av.open(sys.argv[1]).decode(video=0):
    pixels = frame.to_ndarray(format="rgb24")
    tracker.update(pixels) if tracker else (tracker := Tracker(pixels, {INITIAL_BOX}))
"""


def write_looping_video(path, image, frame_count, keyframe_interval):
    """Encode a ball that circles once over a moving, noisy background, at a phone's bit rate.

    Args:
        path: The output file, which is also returned.
        image: (H, W, 3) uint8 RGB background.
        frame_count: Number of frames. The last one is continuous with the first.
        keyframe_interval: Maximum number of frames between keyframes.
    """
    background = cv2.resize(image, (2120, 1280))
    noise = np.random.default_rng(0).normal(0, 3, (1144, 1920, 3)).astype(np.int8)
    with av.open(str(path), "w") as container:
        codec_options = {"preset": "veryfast", "g": str(keyframe_interval)}
        stream = container.add_stream("libx264", rate=FRAME_RATE, options=codec_options)
        stream.cctx.height, stream.cctx.width = 1080, 1920
        stream.cctx.bit_rate = 15_000_000
        stream.cctx.thread_type = "AUTO"
        for frame_index, angle in enumerate(np.linspace(0, 2 * np.pi, frame_count, endpoint=False)):
            direction = np.array([np.sin(angle), np.cos(angle)])
            pixels = cv2.getRectSubPix(background, (1920, 1080), (1060, 640) + 90 * direction)
            pixels = draw_ball(pixels, (960, 540) + 300 * direction, BALL_RADIUS, (40, 80, 240))
            pixels = cv2.add(pixels, noise[frame_index * 7 % 64 :][:1080], dtype=cv2.CV_8U)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    return path


def repeat_video(source_path, repeat_count):
    """Remux `source_path` `repeat_count` times into a new file and return its path. Faster than encoding."""
    output_path = source_path.with_stem(f"{source_path.stem}-{repeat_count}")
    with av.open(str(output_path), "w") as container:
        for repetition in range(repeat_count):
            with av.open(str(source_path)) as source:
                source_stream = source.streams.video[0]
                stream = (
                    container.streams[0] if repetition else container.add_stream_from_template(source_stream)
                )
                for packet in source.demux(source_stream):
                    if packet.size:
                        packet.pts += repetition * source_stream.duration
                        packet.dts += repetition * source_stream.duration
                        packet.stream = stream
                        container.mux(packet)
    return output_path


def run_track_command(video_path):
    """Run `modeseek track` on `video_path`. Return its seconds and its peak memory in MiB."""
    options = "--box", ",".join(map(str, INITIAL_BOX)), "-o", video_path.with_suffix(".csv"), "--overwrite"
    return run_python("-m", "main", "track", video_path, *options)


def measure_seeking(video_path):
    """Return the median and maximum latency of 20 random reads from `video_path`, as text."""
    with open_video(video_path) as video:
        frame_indices = np.random.default_rng(0).integers(100, len(video) - 100, 20).tolist()
        latencies = [time_call(video.__getitem__, frame_index)[1] for frame_index in frame_indices]
        return f"{1000 * np.median(latencies):.0f} ms, slowest {1000 * max(latencies):.0f} ms"


def generate_rows(temporary_directory, image):
    """Yield the table's rows, from videos of the RGB `image` that are written to `temporary_directory`."""
    loop_path = write_looping_video(temporary_directory / "phone.mp4", image, 300, FRAME_RATE)
    one_minute_path = repeat_video(loop_path, 6)
    ten_minute_path = repeat_video(loop_path, 60)
    first_frame = open_video(loop_path)[0]
    Tracker(first_frame, INITIAL_BOX).update(first_frame)  # Compile the kernels before timing.
    video, open_seconds = time_call(open_video, ten_minute_path)
    yield (
        f"First frame of ten minutes ({ten_minute_path.stat().st_size / 1e9:.1f} GB)",
        f"{open_seconds + time_call(video.__getitem__, 0)[1]:.2f} s",
    )
    yield "Finding all its frames and times", f"{time_call(len, video)[1]:.2f} s"
    yield "Jump, with a key frame each second", measure_seeking(one_minute_path)
    long_gop_path = write_looping_video(temporary_directory / "sparse.mp4", image, 250, 250)
    yield "Jump, with one in 250 frames", measure_seeking(repeat_video(long_gop_path, 6))
    seconds, peak_mebibytes = run_track_command(one_minute_path)
    baseline_seconds, _ = run_python("-c", BASELINE_SCRIPT, one_minute_path)
    yield (
        "`modeseek track` on a minute",
        f"{seconds:.1f} s, {baseline_seconds / seconds:.2f}x the plain loop, {peak_mebibytes:.0f} MiB",
    )
    yield (
        "`modeseek track` on ten minutes",
        "{:.0f} s, {:.0f} MiB".format(*run_track_command(ten_minute_path)),
    )


def main():
    data_directory = create_data_parser(__doc__).parse_args().data
    image = read_image(min((data_directory / "large").iterdir()))
    with tempfile.TemporaryDirectory() as temporary_directory:
        print_table(["1080p H.264 at 15 Mbit/s", ""], generate_rows(Path(temporary_directory), image))


if __name__ == "__main__":
    main()
