"""The preparation time and click latency of `Selector`, against OpenCV's GrabCut in the same run."""

from collections.abc import Sequence

import cv2
import numpy as np

from benchmarks.support.click_simulation import MaskedObject, read_objects, simulate_clicks
from benchmarks.support.common import create_data_parser, print_table, time_call
from segmentation import Selector, read_image

CLICKS_PER_LARGE_IMAGE = 30

# The seconds of the preparation, and of each click.
SelectionTiming = tuple[float, list[float]]


def _time_grab_cut(target: MaskedObject) -> float:
    """Time one iteration from a box, which is a lower bound on GrabCut's time for a click."""
    x, y, width, height = cv2.boundingRect(target.mask[1:-1, 1:-1].astype(np.uint8))
    models = np.zeros((2, 1, 65))
    rectangle = x + 1, y + 1, width, height
    return time_call(cv2.grabCut, target.image, None, rectangle, *models, 1, cv2.GC_INIT_WITH_RECT)[1]


def _time_simulated_clicks(target: MaskedObject) -> SelectionTiming:
    selector, preparation_seconds = time_call(Selector, target.image)
    click_seconds = []

    def apply_prompt(prompt):
        mask, seconds = time_call(selector.click, *prompt.pixels[0], prompt.positive)
        click_seconds.append(seconds)
        return mask

    list(simulate_clicks(target, apply_prompt))
    return preparation_seconds, click_seconds


def _time_random_clicks(image: np.ndarray) -> SelectionTiming:
    """Time pairs of random clicks: a first click, then one that inverts the label of its pixel."""
    selector, preparation_seconds = time_call(Selector, image)
    rng = np.random.default_rng(0)
    click_seconds = []
    for _ in range(CLICKS_PER_LARGE_IMAGE // 2):
        mask = selector.mask
        for y, x in rng.integers(image.shape[:2], size=(2, 2)):
            mask, seconds = time_call(selector.click, x, y, not mask[y, x])
            click_seconds.append(seconds)
        selector.undo()
        selector.undo()
    return preparation_seconds, click_seconds


def _format_row(
    name: str, timings: Sequence[SelectionTiming], peer_seconds: float | None = None
) -> list[str]:
    preparation_seconds, click_seconds = zip(*timings, strict=True)
    median, percentile_95 = np.percentile(np.concatenate(click_seconds), [50, 95])
    cells = (f"{1000 * seconds:.0f}" for seconds in (np.median(preparation_seconds), median, percentile_95))
    return [name, *cells, f"**{peer_seconds / median:.1f}x**" if peer_seconds else ""]


def main() -> None:
    data_directory = create_data_parser(__doc__).parse_args().data
    objects = read_objects(data_directory)
    _time_simulated_clicks(objects[0])  # Compiles or loads the kernels.
    peer_seconds = np.median([_time_grab_cut(target) for target in objects[::4]])
    rows = [_format_row("481 x 321", [_time_simulated_clicks(target) for target in objects], peer_seconds)]
    for image in map(read_image, sorted((data_directory / "large").glob("*.jpg"))):
        rows.append(_format_row(f"{image.size / 3e6:.0f} MP", [_time_random_clicks(image)]))
    print_table(["Photo", "Preparing, ms", "Click, median ms", "95th percentile", "Against GrabCut"], rows)


if __name__ == "__main__":
    main()
