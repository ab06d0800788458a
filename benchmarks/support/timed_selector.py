"""`Selector` behind the interface of `SamPeer`, so that a benchmark treats both alike."""

import time
from typing import Any

from benchmarks.support.sam_peer import TimedCall
from segmentation import Selector


class TimedSelector:
    """Selects with one backend.

    Args:
        backend: As for `Selector`.
    """

    def __init__(self, backend: str) -> None:
        self._backend = backend

    def call_method(self, name: str, *arguments: Any) -> TimedCall:
        """Return a method's result, and its wall and CPU time in seconds.

        Args:
            name: "encode_image", "apply_click" or "clear_clicks".
            *arguments: As for the peer's method.
        """
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        result = getattr(self, f"_{name}")(*arguments)
        return result, time.perf_counter() - wall_start, time.process_time() - cpu_start

    def _encode_image(self, image):
        self._selector, self._click_count = Selector(image, backend=self._backend), 0

    def _apply_click(self, x, y, positive):
        self._click_count += 1
        return self._selector.click(x, y, positive)

    def _clear_clicks(self):
        for _ in range(self._click_count):
            self._selector.undo()
        self._click_count = 0
