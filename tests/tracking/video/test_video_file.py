"""Decoding of video files, compared with a sequential decode by PyAV."""

import threading

import av
import numpy as np
import pytest
from PIL import Image

from segmentation import InputError
from tests.support.synthetic_videos import create_moving_ball_frames, decode_sequentially, write_test_video
from tracking import open_video
from tracking.pipeline import track_targets
from tracking.project.track import FrameResult, Track, TrackStatus
from tracking.video import video_file

FRAMES = create_moving_ball_frames(50)[0]
ENCODER_OPTIONS_BY_FILE_NAME = {
    "b-frames.mp4": {"g": "12", "bf": "3"},
    "open-gop.mp4": {"x264-params": "keyint=12:open-gop=1:scenecut=0:b-adapt=0"},
    "refresh.mp4": {"x264-params": "keyint=12:intra-refresh=1"},
    "fragments.mp4": {"g": "12", "muxer_options": {"movflags": "frag_keyframe+empty_moov"}},
    "interlaced.ts": {"g": "12", "x264-params": "interlaced=1"},
    "h264.mkv": {"g": "12"},
    "h264.avi": {"g": "12", "bf": "3"},
    "raw.h264": {"g": "12"},
    "hevc.mov": {"codec": "libx265", "x265-params": "keyint=12:log-level=0", "preset": "ultrafast"},
    "mpeg2.mpg": {"codec": "mpeg2video", "g": "12", "bf": "2"},
    "mpeg4.avi": {"codec": "mpeg4", "g": "12", "bf": "2"},
    "vp8.webm": {"codec": "libvpx", "g": "12", "deadline": "realtime"},
    "vp9.webm": {"codec": "libvpx-vp9", "g": "12", "deadline": "realtime"},
    "mjpeg.avi": {"codec": "mjpeg", "pixel_format": "yuvj420p"},
    "rgb.mov": {"codec": "qtrle", "pixel_format": "rgb24", "g": "12"},
}
TRANSPORT_STREAM_PACKET_SIZE = 188


def assert_frames_equal(path, expected_frames):
    """Check forward, backward and random access. Return the video's times and warning."""
    with open_video(path) as video:
        assert len(video) == len(expected_frames)
        assert video.times[0] == 0
        assert (np.diff(video.times) > 0).all()
        assert np.array_equal(list(video), expected_frames)
        assert np.array_equal(list(reversed(video)), expected_frames[::-1])
        indices = range(len(video))
        for frame_index in *np.random.default_rng(0).permutation(indices), *indices[::-1], *indices[::2]:
            assert np.array_equal(video[frame_index], expected_frames[frame_index]), frame_index
        return video.times, video.warning


@pytest.fixture(autouse=True)
def limit_cache_capacity(monkeypatch):
    monkeypatch.setattr(video_file, "MAX_CACHED_FRAME_COUNT", 6)


@pytest.mark.parametrize("file_name", ENCODER_OPTIONS_BY_FILE_NAME)
def test_random_access_matches_sequential_decode(tmp_path, file_name):
    path = write_test_video(tmp_path / file_name, FRAMES, **ENCODER_OPTIONS_BY_FILE_NAME[file_name])
    times, warning = assert_frames_equal(path, decode_sequentially(path)[0])
    assert times == pytest.approx(np.arange(50) / 25)
    assert warning is None


def test_times_follow_variable_frame_rate(tmp_path):
    times = np.cumsum([0, *np.random.default_rng(1).integers(50, 500, 49)]) / 6000
    path = write_test_video(tmp_path / "phone.mp4", FRAMES, times + 2)
    assert open_video(path).times == pytest.approx(times)


def test_index_handles_stream_starting_between_keyframes(tmp_path):
    path = write_test_video(tmp_path / "capture.ts", FRAMES, codec="mpeg2video", g="12", bf="2")
    content = path.read_bytes()
    skipped_packet_count = len(content) // 3 // TRANSPORT_STREAM_PACKET_SIZE
    path.write_bytes(content[skipped_packet_count * TRANSPORT_STREAM_PACKET_SIZE :])
    assert_frames_equal(path, decode_sequentially(path)[0])


def test_index_handles_concatenated_recordings(tmp_path):
    path = write_test_video(tmp_path / "concatenated.ts", FRAMES[:20], g="8")
    second_path = write_test_video(tmp_path / "second.ts", FRAMES[20:], g="8")
    path.write_bytes(path.read_bytes() + second_path.read_bytes())
    times, _ = assert_frames_equal(path, decode_sequentially(path)[0])
    assert times == pytest.approx(np.arange(50) / 25)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_truncated_file_yields_complete_frames_and_warning(tmp_path, suffix):
    muxer_options = {"movflags": "faststart"} if suffix == ".mp4" else None
    path = write_test_video(tmp_path / f"video{suffix}", FRAMES, muxer_options=muxer_options, g="10", bf="0")
    expected_frames = decode_sequentially(path)[0]
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    video = open_video(path)
    assert 10 <= len(video) <= 30
    assert "cut short" in assert_frames_equal(path, expected_frames[: len(video)])[1]


def test_corrupt_packet_preserves_later_frame_indices(tmp_path):
    path = write_test_video(tmp_path / "corrupt.mp4", FRAMES, g="10", bf="0")
    expected_frames = decode_sequentially(path)[0]
    content = bytearray(path.read_bytes())
    with av.open(str(path)) as container:
        packet = list(container.demux(video=0))[25]
        content[packet.pos : packet.pos + packet.size] = b"\xff" * packet.size
    path.write_bytes(content)
    video = open_video(path)
    frames = list(video)
    assert np.array_equal(frames[30:], expected_frames[30:])
    assert np.array_equal(video[25], expected_frames[24])
    assert "1 frame, from frame 25, cannot be decoded" in video.warning
    track = Track.create_empty(1, 50).with_results([FrameResult.create_manual(0, (28, 48, 24, 24))])
    statuses = [step.results[1].status for step in track_targets(video, [track], range(26)) if step.results]
    assert statuses == [TrackStatus.TRACKED] * 24 + [TrackStatus.LOST]


def test_iteration_rejects_file_replaced_while_open(tmp_path):
    video = open_video(write_test_video(tmp_path / "video.mp4", FRAMES[:9]))
    assert len(video) == 9
    write_test_video(video.path, FRAMES[20:25])
    with pytest.raises(InputError, match="changed since it was opened"):
        list(video)


def write_audio_file(path):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("aac", rate=8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 4096), np.float32), "fltp", "mono")
        frame.sample_rate = 8000
        container.mux([*stream.encode(frame), *stream.encode()])


def write_unfinished_video(path):
    path.write_bytes(write_test_video(path, FRAMES).read_bytes()[:9000])


@pytest.mark.parametrize(
    ("file_name", "write_file", "expected_message"),
    [
        ("audio.mp4", write_audio_file, "only audio"),
        ("empty.mp4", lambda path: path.touch(), "empty"),
        ("missing.mp4", lambda path: None, "No such file"),
        ("text.mp4", lambda path: path.write_text("not a video\n" * 99), "not a video"),
        ("text.txt", lambda path: path.write_text("not a video\n" * 99), "not a video"),
        ("image.png", lambda path: Image.fromarray(FRAMES[0]).save(path), "not a video"),
        ("unfinished.mp4", write_unfinished_video, "damaged"),
    ],
)
def test_open_video_rejects_invalid_file(tmp_path, file_name, write_file, expected_message):
    write_file(tmp_path / file_name)
    with pytest.raises(InputError, match=f"{file_name}: .*{expected_message}"):
        open_video(tmp_path / file_name)


def test_iteration_stops_decoder_thread_on_early_exit(tmp_path):
    video = open_video(write_test_video(tmp_path / "a: 100% ясно.mp4", FRAMES))
    for _ in video:
        break
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("decode")]


def test_indexing_checks_bounds_and_accepts_negative_index(tmp_path):
    video = open_video(write_test_video(tmp_path / "video.mp4", FRAMES))
    with pytest.raises(IndexError):
        video[50]
    with pytest.raises(IndexError):
        next(video.frames(range(45, 55)))
    assert np.array_equal(video[-1], video[49])
