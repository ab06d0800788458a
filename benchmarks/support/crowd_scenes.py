"""Generated clips of identical bodies that cross each other, with their true centers."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from skimage import data

SCENE_SIZE = 480, 360
BACKGROUND_NAMES = "plain", "gradient", "brick", "gravel", "coffee", "rocket"
# Standard deviations of the turn (radians) and of the log speed per frame.
MOTION_NOISE = {"smooth": (0.08, 0.0), "erratic": (0.25, 0.25)}


@dataclass(frozen=True)
class CrowdScene:
    """Ellipses that move along their long axis and are steered toward the center, so that they cross often.

    Attributes:
        seed: Seeds the motion and the noise.
        background: One of `BACKGROUND_NAMES`.
        motion: A key of `MOTION_NOISE`.
        axes: Length and width of a body, in pixels.
        body_count: Number of bodies.
        frame_count: Number of frames.
        speed: Mean speed of a body, in pixels per frame.
        is_textured: Draw each body as the same photo patch, which has no silhouette, instead of one color.
        pan_speed: Horizontal speed of the background, in pixels per frame.
    """

    seed: int
    background: str = "plain"
    motion: str = "smooth"
    axes: tuple[float, float] = (38.0, 13.0)
    body_count: int = 6
    frame_count: int = 200
    speed: float = 4.0
    is_textured: bool = False
    pan_speed: float = 0.0

    def simulate_poses(self) -> np.ndarray:
        """Return (frames, bodies, 3) center x and y in pixels, and heading in radians."""
        rng = np.random.default_rng(self.seed)
        turn_noise, speed_noise = MOTION_NOISE[self.motion]
        middle = np.divide(SCENE_SIZE, 2)
        grid = np.stack(np.meshgrid(np.linspace(-0.7, 0.7, 5), np.linspace(-0.65, 0.65, 4)), axis=-1)
        centers = middle * (1 + rng.permutation(grid.reshape(-1, 2))[: self.body_count])
        headings = rng.uniform(-np.pi, np.pi, self.body_count)
        speeds = self.speed * rng.uniform(0.75, 1.25, self.body_count)
        log_factors = np.zeros(self.body_count)
        poses = []
        for _ in range(self.frame_count):
            poses.append(np.column_stack([centers, headings]))
            inward = middle - centers
            pull = 0.25 * np.clip(np.linalg.norm(inward / middle, axis=1) / 0.25 - 1.6, 0, 1)
            deviation = np.angle(np.exp(1j * (np.arctan2(inward[:, 1], inward[:, 0]) - headings)))
            headings = (
                headings
                + pull * self.speed / 4 * deviation.clip(-1, 1)
                + rng.normal(0, turn_noise, self.body_count)
            )
            log_factors = 0.8 * log_factors + rng.normal(0, speed_noise, self.body_count)
            steps = speeds * np.exp(log_factors)
            centers = centers + steps[:, None] * np.column_stack([np.cos(headings), np.sin(headings)])
        return np.array(poses)

    def compute_boxes(self, poses: np.ndarray) -> np.ndarray:
        """Return (..., 4) x, y, width and height of the bodies at (..., 3) `poses`."""
        cos, sin = np.cos(poses[..., 2]), np.sin(poses[..., 2])
        length, width = self.axes
        sizes = np.stack([np.hypot(length * cos, width * sin), np.hypot(length * sin, width * cos)], axis=-1)
        return np.concatenate([poses[..., :2] - sizes / 2, sizes], axis=-1)

    def render_frames(self) -> Iterator[np.ndarray]:
        """Yield (H, W, 3) uint8 RGB frames with sensor noise."""
        background, color = _create_background(self.background)
        patch = cv2.resize(
            data.astronaut()[20:240, 130:350], np.int32(self.axes), interpolation=cv2.INTER_AREA
        )
        width, height = SCENE_SIZE
        noise = np.random.default_rng(self.seed).normal(0, 3, (height + 64, width, 3)).astype(np.int16)
        for index, poses in enumerate(self.simulate_poses()):
            frame = np.roll(background, round(self.pan_speed * index), axis=1)
            for x, y, heading in poses.tolist():
                ellipse = (x - 0.5, y - 0.5), self.axes, np.degrees(heading)
                if self.is_textured:
                    shift = np.array([[1, 0, x - self.axes[0] / 2], [0, 1, y - self.axes[1] / 2]])
                    cv2.warpAffine(patch, shift, SCENE_SIZE, frame, borderMode=cv2.BORDER_TRANSPARENT)
                else:
                    cv2.ellipse(frame, ellipse, color, -1, cv2.LINE_AA)
            yield cv2.add(frame, noise[index * 7 % 64 :][:height], dtype=cv2.CV_8U)


def _create_background(name: str) -> tuple[np.ndarray, tuple[int, int, int]]:
    """Return the background and a body color that suits it."""
    width, height = SCENE_SIZE
    if name == "plain":
        return np.full((height, width, 3), 200, np.uint8), (45, 45, 45)
    if name == "gradient":
        return np.tile(np.linspace(20, 130, width).astype(np.uint8)[:, None], (height, 1, 3)), (235, 235, 225)
    image = cv2.resize(getattr(data, name)(), SCENE_SIZE, interpolation=cv2.INTER_AREA)
    if image.ndim == 2:
        return np.dstack([image] * 3), (30, 30, 30)
    return image, (40, 90, 220) if name == "coffee" else (230, 60, 40)
