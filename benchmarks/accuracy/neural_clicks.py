"""Clicks to reach an IoU, time until ready and click time: the neural backend against plain SAM 2.1 tiny."""

import contextlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.support.click_simulation import MAX_CLICK_COUNT, MaskedObject, read_objects, simulate_clicks
from benchmarks.support.common import create_data_parser, print_table
from benchmarks.support.sam_peer import SamPeer, TimedCall
from benchmarks.support.timed_selector import TimedSelector
from segmentation.network.model_file import find_verified_model

TARGET_IOUS = 0.9, 0.95


class _ClickResults:
    """Collects one tool's IoUs and (wall, CPU) seconds."""

    def __init__(self, call_method: Callable[..., TimedCall]) -> None:
        self._call_method = call_method
        self.ious, self.ready_seconds, self.click_seconds = [], [], []

    def add_object(self, target: MaskedObject) -> None:
        self.ready_seconds.append(self._call_method("encode_image", target.image)[1:])
        self.ious.append(list(simulate_clicks(target, self._apply_prompt, target_iou=max(TARGET_IOUS))))

    def format_row(self, name: str, indices: slice = slice(None)) -> list[object]:
        ious = self.ious[indices]
        click_counts = [np.mean(list(map(partial(_count_clicks, target), ious))) for target in TARGET_IOUS]
        return [
            name,
            len(ious),
            *(f"{value:.2f}" for value in (*click_counts, np.mean([row[0] for row in ious]))),
            "{:.2f} ({:.2f})".format(*np.median(self.ready_seconds[indices], axis=0)),
            "{:.0f} ({:.0f})".format(*1000 * np.median(self.click_seconds, axis=0)),
        ]

    def _apply_prompt(self, prompt):
        mask, *seconds = self._call_method("apply_click", *prompt.pixels[0].tolist(), prompt.positive)
        self.click_seconds.append(seconds)
        return mask


def _count_clicks(target_iou: float, ious: Sequence[float]) -> int:
    return next((index + 1 for index, iou in enumerate(ious) if iou >= target_iou), MAX_CLICK_COUNT)


def main() -> None:
    parser = create_data_parser(__doc__)
    parser.add_argument("--step", type=int, default=1, help="use every STEP-th object")
    parser.add_argument("--peer", type=Path, help="a Python interpreter that has torch and transformers")
    parser.add_argument("--peer-step", type=int, default=1, help="of those, give the peer every PEER_STEP-th")
    arguments = parser.parse_args()
    objects = read_objects(arguments.data)[:: arguments.step]
    selector = TimedSelector("neural")
    _, load_seconds, _ = selector.call_method("encode_image", objects[0].image)
    selector.call_method("apply_click", 0, 0, True)  # Compiles or loads the kernels.
    own = _ClickResults(selector.call_method)
    with (
        SamPeer(arguments.peer, find_verified_model()) if arguments.peer else contextlib.nullcontext() as peer
    ):
        plain = _ClickResults(peer.call_method) if peer else None
        for index, target in enumerate(objects):
            own.add_object(target)
            if plain and index % arguments.peer_step == 0:
                plain.add_object(target)
    rows = [own.format_row("Neural backend")]
    if plain:
        subset = slice(None, None, arguments.peer_step)
        rows += [own.format_row("Neural backend, the peer's objects", subset), plain.format_row("Plain SAM")]
    print_table(
        ["", "Objects", "NoC@90", "NoC@95", "IoU after one", "Ready, s (CPU)", "Click, ms (CPU)"], rows
    )
    print(f"\nThe first image, with loading the model and the kernels, took {load_seconds:.1f} s.")
    if plain:
        ratios = np.median(np.divide(plain.ready_seconds, own.ready_seconds[subset]), axis=0)
        print("Ready {:.1f}x sooner than the peer; {:.1f}x in CPU time.".format(*ratios))


if __name__ == "__main__":
    main()
