"""Export of a video with the tracks drawn on its frames. Drawing in YUV saves two conversions."""

import contextlib
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np

from segmentation.base.arrays import Float64Array, UInt8Array
from segmentation.base.bands import Monitor
from segmentation.geometry.label_layout import arrange_labels
from segmentation.io.outputs import open_staged_file
from segmentation.numerics.jit import compile_kernel
from segmentation.rendering.overlays import MASK_SHADOW_OPACITY, IndexArray, LabelColormap, draw_labels
from segmentation.rendering.text import render_text
from tracking.motion.scene import stabilize_trail
from tracking.project.project import Project
from tracking.project.track import Track
from tracking.video.base import Video
from tracking.video.encoding import encode_frames
from tracking.video.video_file import VideoFile
from tracking.video.yuv import convert_color, convert_to_yuv, get_planes

TRAIL_FRAME_COUNT = 60
# Alpha of a mask's interior, from 0 to 255.
MASK_OPACITY = 90
NAME_BACKGROUND_OPACITY = 190
# Number of fractional bits in the fixed-point coordinates that OpenCV draws.
FRACTIONAL_BIT_COUNT = 4
# In pixels, for each pixel of line thickness.
FONT_SIZE = 14
# In characters. No frame is wide enough for more.
MAX_NAME_LENGTH = 200
# As limited-range Y, U and V.
BLACK = 16, 128, 128


def write_overlay(path: Path, video: Video, project: Project, monitor: Monitor) -> None:
    """Write `project.frames` as an MP4 file with masks, boxes, trails and names.

    Args:
        path: Output file, which is replaced atomically.
        video: Supplies the frames and their timestamps.
        project: The tracks to draw.
        monitor: Receives progress, and can cancel the export.
    """
    frame_range = project.frames
    thickness = max(round(min(video.shape) / 360), 1)
    names = {track.id: _render_name(track.label.name, thickness, video.shape) for track in project.tracks}

    def draw_frames(frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
        for position, (frame_index, frame) in enumerate(zip(frame_range, frames, strict=True)):
            monitor.report_progress(position / len(frame_range))
            _draw_tracks(frame, project, frame_index, names, thickness)
            yield frame

    with (
        contextlib.closing(_iterate_yuv_frames(video, frame_range, monitor)) as frames,
        open_staged_file(path) as stream,
    ):
        encode_frames(stream, draw_frames(frames), video.playback_times[frame_range])


def get_trail_segments(
    project: Project, track: Track, frame_index: int, direction: int = 1
) -> list[Float64Array]:
    """Return the recent positions as (N, 2) polylines in pixels, fixed to the scene and split at gaps.

    Args:
        project: Supplies the camera's motion.
        track: Supplies the positions.
        frame_index: The frame at which the trail ends.
        direction: 1 for a trail through earlier frames, -1 for one through later frames.
    """
    start_index = max(frame_index - TRAIL_FRAME_COUNT, 0) if direction > 0 else frame_index
    stop_index = min(frame_index + 1 + TRAIL_FRAME_COUNT * (direction < 0), len(track.centers))
    centers = stabilize_trail(project, track, range(start_index, stop_index), frame_index)
    bounds = np.flatnonzero(np.diff(~np.isnan(centers[:, 0]), prepend=False, append=False))
    return [centers[start:stop] for start, stop in bounds.reshape(-1, 2)]


def draw_masks(
    pixels: UInt8Array, tracks: Sequence[Track], frame_index: int, rows: IndexArray, columns: IndexArray
) -> None:
    """Blend the tracks' masks into a possibly resampled view of one frame.

    Args:
        pixels: (H, W, 3) uint8 RGB, modified in place.
        tracks: The tracks to draw, from back to front.
        frame_index: The frame whose masks are drawn.
        rows: (H,) ascending frame row that each row of `pixels` shows.
        columns: (W,) ascending frame column that each column of `pixels` shows.
    """
    for track in tracks:
        if patch := track.get_mask(frame_index):
            box = patch.box.add_margin(1)
            top, bottom = np.searchsorted(rows, (box.top, box.bottom))
            left, right = np.searchsorted(columns, (box.left, box.right))
            if top < bottom and left < right:
                crop = np.ascontiguousarray(pixels[top:bottom, left:right])
                color = track.label.rgb
                colormap = LabelColormap.from_mask_colors((*color, MASK_OPACITY), (*color, 255))
                draw_labels(
                    crop,
                    patch.to_mask(box),
                    rows[top:bottom] - box.top,
                    columns[left:right] - box.left,
                    replace(colormap, shadow_opacity=MASK_SHADOW_OPACITY),
                )
                pixels[top:bottom, left:right] = crop


def _iterate_yuv_frames(video: Video, frame_range: range, monitor: Monitor) -> Generator[av.VideoFrame]:
    if isinstance(video, VideoFile):
        yield from video.iterate_yuv_frames(frame_range, monitor)
    else:
        with contextlib.closing(video.frames(frame_range)) as frames:
            yield from map(convert_to_yuv, frames)


def _render_name(name: str, thickness: int, frame_shape: tuple[int, int]) -> UInt8Array:
    """Return (2, h, w): the opacity of a dark background, and of the text."""
    text = np.pad(render_text(name[:MAX_NAME_LENGTH], FONT_SIZE * thickness), 2 * thickness)
    background = np.full_like(text, NAME_BACKGROUND_OPACITY * text.any())
    return np.ascontiguousarray(np.stack([background, text])[:, : frame_shape[0], : frame_shape[1]], np.uint8)


def _draw_tracks(
    frame: av.VideoFrame,
    project: Project,
    frame_index: int,
    names: Mapping[int, UInt8Array],
    thickness: int,
) -> None:
    luma, blue_difference, red_difference = planes = get_planes(frame)
    boxes = {track: box for track in project.tracks if (box := track.get_box(frame_index))}
    colors = {track: convert_color(track.label.rgb, frame.colorspace) for track in boxes}
    for track, color in colors.items():
        if patch := track.get_mask(frame_index):
            mask = patch.mask.view(np.uint8)
            interior = cv2.erode(mask, None, borderValue=(0,))  # type: ignore[call-overload]
            opacity = np.asarray(cv2.addWeighted(mask, 255, interior, MASK_OPACITY - 255, 0), np.uint8)
            _blend_color(luma, blue_difference, red_difference, opacity, *patch.box[:2], color)
    for track, (x, y, width, height) in boxes.items():
        outline = np.array([(x, y), (x + width, y), (x + width, y + height), (x, y + height), (x, y)])
        polylines = outline, *get_trail_segments(project, track, frame_index)
        for plane, value, scale in zip(planes, colors[track], (1, 2, 2), strict=True):
            points = [
                np.rint((line / scale - 0.5) * 2**FRACTIONAL_BIT_COUNT).astype(np.int32) for line in polylines
            ]
            line_type = cv2.LINE_AA if scale == 1 else cv2.LINE_8
            cv2.polylines(
                plane, points, False, (value,), -(-thickness // scale), line_type, FRACTIONAL_BIT_COUNT
            )
    sizes = [(names[track.id].shape[2], names[track.id].shape[1]) for track in boxes]
    rectangles = arrange_labels(list(boxes.values()), sizes, (frame.width, frame.height))
    for track, rectangle in zip(boxes, rectangles, strict=True):
        if rectangle:
            left, top = int(rectangle[0]), int(rectangle[1])
            for opacity, color in zip(names[track.id], (BLACK, colors[track]), strict=True):
                _blend_color(luma, blue_difference, red_difference, opacity, left, top, color)


@compile_kernel
def _blend_color(
    luma: UInt8Array,
    blue_difference: UInt8Array,
    red_difference: UInt8Array,
    opacity: UInt8Array,
    left: int,
    top: int,
    color: tuple[int, int, int],
) -> None:
    """Blend a YUV color into 4:2:0 planes. `opacity` is (h, w) from 0 to 255, at `left`, `top` >= 0."""
    height = min(opacity.shape[0], luma.shape[0] - top)
    width = min(opacity.shape[1], luma.shape[1] - left)
    for y in range(height):
        row = luma[top + y, left : left + width]
        for x in range(width):
            weight = np.int64(opacity[y, x])
            if weight > 0:
                row[x] = (row[x] * (255 - weight) + color[0] * weight + 127) // 255
    for y in range(top % 2, height, 2):
        blue_row, red_row = blue_difference[(top + y) // 2], red_difference[(top + y) // 2]
        for x in range(left % 2, width, 2):
            weight = np.int64(opacity[y, x])
            if weight > 0:
                column = (left + x) // 2
                blue_row[column] = (blue_row[column] * (255 - weight) + color[1] * weight + 127) // 255
                red_row[column] = (red_row[column] * (255 - weight) + color[2] * weight + 127) // 255
