"""The sample video, rendered on demand: a thrown ball, at a variable frame rate."""

import io

import cv2
import numpy as np

import resources
from segmentation.base.arrays import Float64Array, UInt8Array
from segmentation.io.image_reading import read_image
from tracking.video.encoding import encode_video

FRAME_SHAPE = 540, 960
GRAVITY = 9.81  # m/s²
PIXELS_PER_METER = 150
START_POSITION = 70.0, 450.0  # (x, y) in pixels
START_VELOCITY = 3.7, 7.0  # (rightward, upward) in m/s
BALL_RADIUS = 15  # Pixels
BALL_COLOR = 235, 60, 40
SCALE_BAR_ENDPOINTS = (690, 60), (690 + PIXELS_PER_METER, 60)
FRAME_TIMES = np.cumsum([0, *np.resize([1 / 60, 1 / 60, 1 / 30, 1 / 50, 1 / 60], 68)])


def compute_ball_centers(times: Float64Array) -> Float64Array:
    """Return the ball's centers as (n, 2) float64 (x, y) in pixels.

    Args:
        times: (n,) seconds since the first frame.
    """
    horizontal_meters = START_VELOCITY[0] * times
    vertical_meters = START_VELOCITY[1] * times - GRAVITY * times**2 / 2
    displacements = np.column_stack([horizontal_meters, -vertical_meters])
    return np.asarray(START_POSITION + PIXELS_PER_METER * displacements)


def encode_sample_video() -> bytes:
    """Render the sample video and return the contents of an MP4 file."""
    image = read_image(resources.get_sample_path("Rocket"))
    background = np.asarray(cv2.resize(image, FRAME_SHAPE[::-1]), np.uint8)
    (left, y), (right, _) = SCALE_BAR_ENDPOINTS
    background[y - 2 : y + 2, left:right] = background[y - 8 : y + 8, [left, right - 1]] = 255
    cv2.putText(
        background, "1 m", (left + 55, y - 12), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255,) * 3, 1, cv2.LINE_AA
    )
    centers = compute_ball_centers(FRAME_TIMES)
    frames = (draw_ball(background, center, BALL_RADIUS, BALL_COLOR) for center in centers)
    buffer = io.BytesIO()
    encode_video(buffer, frames, FRAME_TIMES)
    return buffer.getvalue()


def draw_ball(
    background: UInt8Array, center: Float64Array, radius: float, color: tuple[int, int, int]
) -> UInt8Array:
    """Return a copy of an image with an anti-aliased disk, whose center has subpixel accuracy.

    Args:
        background: (H, W, 3) uint8 RGB.
        center: (x, y) in pixels.
        radius: In pixels.
        color: RGB, 0 to 255.
    """
    image = background.copy()
    left, top = np.maximum(np.subtract(center, radius + 1), 0).astype(int)
    right, bottom = np.maximum(np.add(center, radius + 2), 0).astype(int)
    crop = image[top:bottom, left:right]
    ys, xs = np.indices(crop.shape[:2]) + 0.5
    coverage = np.clip(radius + 0.5 - np.hypot(xs + left - center[0], ys + top - center[1]), 0, 1)
    crop[:] = np.rint(crop + coverage[..., np.newaxis] * (np.array(color, float) - crop))
    return image
