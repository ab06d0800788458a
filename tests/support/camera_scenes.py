"""Frames of a textured scene, seen by a camera whose motion is known."""

import functools

import cv2
import numpy as np
from skimage import data

from tracking.motion.camera import CameraEstimator
from tracking.project.camera_path import CameraPath
from tracking.project.homography import transform_points

WIDTH, HEIGHT = 480, 360
FOCAL_LENGTH = 500
CENTERING = np.array([(1, 0, WIDTH / 2), (0, 1, HEIGHT / 2), (0, 0, 1)])


@functools.cache
def load_scene():
    """Return a (H, W, 3) uint8 RGB photo, which `render_view` mirrors without end."""
    return cv2.resize(data.coffee(), (900, 600), interpolation=cv2.INTER_CUBIC)


def create_view(shift=(0, 0), roll=0, zoom=1, pan=0):
    """Return the (3, 3) homography from the pixels of a camera at rest to those of a moved one.

    Args:
        shift: (x, y) translation of the image, in pixels.
        roll: Rotation about the optical axis, in degrees.
        zoom: Factor of the focal length.
        pan: Rotation about the vertical axis, in degrees.
    """
    rotation = cv2.Rodrigues(np.radians([0.0, pan, roll]))[0]
    projection = np.array([(zoom * FOCAL_LENGTH, 0, shift[0]), (0, zoom * FOCAL_LENGTH, shift[1]), (0, 0, 1)])
    return (
        CENTERING
        @ projection
        @ rotation
        @ np.linalg.inv(CENTERING @ np.diag([FOCAL_LENGTH, FOCAL_LENGTH, 1]))
    )


def render_view(view, seed=0):
    """Return the (HEIGHT, WIDTH, 3) frame of a (3, 3) `view`, with sensor noise that depends on `seed`."""
    to_index = np.array([(1, 0, -0.5), (0, 1, -0.5), (0, 0, 1)])
    from_scene = np.array([(1, 0, -200), (0, 1, -120), (0, 0, 1)])
    matrix = to_index @ view @ np.linalg.inv(to_index) @ from_scene
    frame = cv2.warpPerspective(load_scene(), matrix, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)
    return add_sensor_noise(frame, seed)


def add_sensor_noise(frame, seed):
    """Return a (H, W, 3) uint8 `frame` with uniform noise of 7 levels."""
    return cv2.add(frame, np.random.default_rng(seed).integers(0, 7, frame.shape, np.uint8))


def paste_object(frame, left, width, height=HEIGHT):
    """Return `frame` with a strongly textured rectangle, whose `left` edge may be outside it."""
    texture = np.dstack([data.gravel()[:height, :width]] * 3)
    matrix = np.array([(1, 0, left), (0, 1, (HEIGHT - height) // 2)], float)
    return cv2.warpAffine(
        texture, matrix, (WIDTH, HEIGHT), frame.copy(), cv2.INTER_NEAREST, cv2.BORDER_TRANSPARENT
    )


def estimate_path(frames, frame_indices=None, path=None):
    """Return the `CameraPath` of a pass over `frame_indices` of `frames`, merged into `path`."""
    estimator = CameraEstimator()
    for index in frame_indices or range(len(frames)):
        estimator.add_frame(index, frames[index], [])
    return estimator.merge_into(path or CameraPath.create_empty(len(frames)))


def project_point(views, point):
    """Return the (N, 2) pixels at which N `views` show a `point`, or one point each, of the view at rest."""
    return transform_points(np.array(views), point)
