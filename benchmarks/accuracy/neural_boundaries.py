"""Boundary F at 2 px after three clicks, click time and peak memory, on constructed 12 MP images.

Large objects are enlarged ones of `objects`, pasted into the photos of `large`. Small objects are those
of `video-masks`, in a mosaic of frames at their own size.
"""

import contextlib
import itertools
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage

from benchmarks.support.click_simulation import MaskedObject, choose_next_click, read_objects
from benchmarks.support.common import create_data_parser, print_table, run_python
from benchmarks.support.sam_peer import SamPeer, TimedCall
from benchmarks.support.timed_selector import TimedSelector
from segmentation import read_image, read_labels
from segmentation.geometry.mask_patch import Box
from segmentation.network.model_file import find_verified_model
from tracking import open_video

CLICK_COUNT, TOLERANCE_PIXELS = 3, 2
IMAGE_SHAPE = 3000, 4000
LARGE_OBJECT_COUNT, LARGE_OBJECT_SIDE = 8, 1800
TILE_SHAPE, MOSAIC_SHAPE = (480, 854), (6, 5)

Scene = tuple[np.ndarray, list[np.ndarray]]
"""An RGB image and the bool mask of each of its objects."""


def iterate_large_scenes(data_directory: Path) -> Iterator[Scene]:
    """Yield photos with two objects each, side by side."""
    objects = read_objects(data_directory)
    sources = objects[:: len(objects) // LARGE_OBJECT_COUNT][:LARGE_OBJECT_COUNT]
    paths = itertools.cycle(sorted((data_directory / "large").glob("*.jpg")))
    for pair, path in zip(zip(sources[::2], sources[1::2], strict=True), paths, strict=False):
        image, masks = cv2.resize(read_image(path), IMAGE_SHAPE[::-1], interpolation=cv2.INTER_AREA), []
        for source, left in zip(pair, (100, 2100), strict=True):
            box = Box.from_mask(source.mask)
            scale = LARGE_OBJECT_SIDE / max(box.shape)
            colors, coverage = (
                cv2.resize(layer[box.slices], None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
                for layer in (source.image, cv2.GaussianBlur(source.mask.astype(np.float32), (0, 0), 1))
            )
            window = Box.from_shape(coverage.shape).translate_by(left, 600).slices
            masks.append(np.zeros(IMAGE_SHAPE, bool))
            masks[-1][window] = coverage > 0.5
            alpha = cv2.GaussianBlur(masks[-1][window].astype(np.float32), (0, 0), 0.8)[..., None]
            image[window] = alpha * colors + (1 - alpha) * image[window]
        yield image, masks


def iterate_small_scenes(data_directory: Path) -> Iterator[Scene]:
    """Yield one mosaic. Each clip gives three tiles, and the object of its first frame is selected."""
    image = np.zeros((*np.multiply(TILE_SHAPE, MOSAIC_SHAPE), 3), np.uint8)
    directories, masks = sorted((data_directory / "video-masks").iterdir()), []
    tile_indices = iter(np.random.default_rng(0).permutation(list(np.ndindex(MOSAIC_SHAPE))).tolist())
    for directory in directories[:10]:
        for index, frame in enumerate(itertools.islice(open_video(directory / "video.mp4"), 0, 31, 15)):
            row, column = next(tile_indices)
            window = (
                Box.from_shape(frame.shape).translate_by(column * TILE_SHAPE[1], row * TILE_SHAPE[0]).slices
            )
            image[window] = frame
            if index == 0:
                masks.append(np.zeros(image.shape[:2], bool))
                masks[-1][window] = read_labels(min(directory.glob("masks/*"))) > 0
    yield image, masks


def compute_boundary_f(mask: np.ndarray, expected: np.ndarray) -> float:
    """Return the F-measure of contour pixels that lie within `TOLERANCE_PIXELS` of the other contour."""
    window = Box.from_mask(mask | expected).slices
    contours = [
        np.pad(region[window] & ~ndimage.binary_erosion(region[window]), 1) for region in (mask, expected)
    ]
    distances = [cv2.distanceTransform((~contour).view(np.uint8), cv2.DIST_L2, 0) for contour in contours]
    precision, recall = (
        np.sum(distance[contour] <= TOLERANCE_PIXELS) / max(contour.sum(), 1)
        for contour, distance in zip(contours, distances[::-1], strict=True)
    )
    return 2 * precision * recall / max(precision + recall, 1e-9)


def select_object(call_method: Callable[..., TimedCall], expected: np.ndarray) -> tuple[np.ndarray, list]:
    """Return the mask after `CLICK_COUNT` simulated clicks, and the (wall, CPU) seconds of each."""
    call_method("clear_clicks")
    mask, timings = np.zeros_like(expected), []
    for _ in range(CLICK_COUNT):
        box = Box.from_mask(mask | expected)  # The simulation is slow on the whole image.
        target = MaskedObject("", None, expected[box.slices], np.ones(box.shape, bool))
        prompt = choose_next_click(target, mask[box.slices], None)
        mask, *seconds = call_method("apply_click", *(prompt.pixels[0] + box[:2]).tolist(), prompt.positive)
        timings.append(seconds)
    return mask, timings


def measure_peak_memory(scene: Scene) -> float:
    """Return the peak MiB of `modeseek select` with a click on every object of a scene."""
    image, masks = scene
    with tempfile.TemporaryDirectory() as directory:
        cv2.imwrite(path := f"{directory}/photo.jpg", image[..., ::-1])
        pixels = [np.argwhere(mask)[mask.sum() // 2] for mask in masks[:3]]
        options = [f"--add={x},{y}" for y, x in pixels]
        return run_python("-m", "main", "select", path, "--backend=neural", *options, "-o", f"{path}.png")[1]


def main() -> None:
    parser = create_data_parser(__doc__)
    parser.add_argument("--peer", type=Path, help="a Python interpreter that has torch and transformers")
    arguments = parser.parse_args()
    tools = {"Neural backend": TimedSelector("neural"), "Graph cut": TimedSelector("graph_cut")}
    scores, timings = defaultdict(list), defaultdict(list)
    with contextlib.ExitStack() as stack:
        if arguments.peer:
            tools["Plain SAM"] = stack.enter_context(SamPeer(arguments.peer, find_verified_model()))
        for size, iterate_scenes in ("large", iterate_large_scenes), ("small", iterate_small_scenes):
            for scene in iterate_scenes(arguments.data):
                for name, tool in tools.items():
                    tool.call_method("encode_image", scene[0])
                    for expected in scene[1]:
                        mask, seconds = select_object(tool.call_method, expected)
                        iou = np.count_nonzero(mask & expected) / np.count_nonzero(mask | expected)
                        scores[size, name].append((compute_boundary_f(mask, expected), iou))
                        timings[size, name].append(seconds)
    print_table(
        ["Objects", "Tool", "Boundary F", "IoU", "First click, ms (CPU)", "Later clicks, ms (CPU)"],
        (
            [
                *key,
                *(f"{score:.2f}" for score in np.mean(scores[key], axis=0)),
                *(
                    "{:.0f} ({:.0f})".format(*1000 * np.median(clicks, axis=(0, 1)))
                    for clicks in np.split(np.array(timings[key]), [1], axis=1)
                ),
            ]
            for key in scores
        ),
    )
    print(f"\nPeak memory of `modeseek select` on the mosaic: {measure_peak_memory(scene):.0f} MiB")


if __name__ == "__main__":
    main()
