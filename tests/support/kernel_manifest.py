"""Records which kernel signatures the window uses, by using each feature once.

`python -m tests.support.kernel_manifest` rewrites `resources/kernels.json`, or the file that is given.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
from numba.core.compiler_lock import global_compiler_lock
from PIL import Image
from pyqtgraph.util.garbage_collector import GarbageCollector
from PySide6.QtWidgets import QApplication

import resources
from segmentation.numerics import jit
from segmentation.numerics.overloads import format_overload, parse_overload
from segmentation.rendering.previews import warm_up_drawing
from tests.support.ball_video import CENTERS, write_ball_video
from tests.support.disc_image import BLUE_CENTER, IMAGE, RED_CENTER
from tests.support.synthetic_images import create_two_disc_image
from tests.support.synthetic_videos import create_background, draw_ball, write_test_video
from tests.support.video_driver import VideoDriver
from tests.support.window_driver import RIGHT, WindowDriver
from tests.support.window_events import show_isolated_window

GROUP_ORDER = (
    "drawing",
    "regions",
    "selection",
    "methods",
    "tracking",
    "masks",
    "measuring",
    "classifying",
    "deep",
    "crossings",
)
LARGE_IMAGE_SCALE = 8


class EventPump:
    """The part of pytest-qt's `qtbot` that `WindowDriver` uses."""

    def waitUntil(self, condition, timeout):  # noqa: N802
        deadline = time.monotonic() + timeout / 1000
        while not condition():
            assert time.monotonic() < deadline, f"timeout of {timeout} ms"
            QApplication.processEvents()
            time.sleep(0.005)


def use_features(directory):
    """Yield the name of each group, and then use its features."""
    Image.fromarray(IMAGE).save(directory / "small.png")
    Image.fromarray(create_two_disc_image(LARGE_IMAGE_SCALE)[0]).save(directory / "large.bmp")
    yield "drawing"
    warm_up_drawing()
    yield "regions"
    user = WindowDriver(show_isolated_window(directory / "settings"), EventPump())
    collector = GarbageCollector()
    user.segment.tool_actions[1].trigger()  # The region pick tool prepares no selection.
    for name in "large.bmp", "small.png":
        user.open_path(directory / name)
    yield "selection"
    user.press_keys("S")
    for name, scale in ("large.bmp", LARGE_IMAGE_SCALE // 2), ("small.png", 1):
        user.open_path(directory / name, "label")
        red, blue = ((x * scale, y * scale) for x, y in (RED_CENTER, BLUE_CENTER))
        user.click_canvas(*red)
        user.click_canvas(red[0] + 40 * scale, red[1], button=RIGHT)
        user.press_keys("M", "Return", "X")
        user.drag_mouse(
            (blue[0] - 60 * scale, blue[1] - 60 * scale), (blue[0] + 60 * scale, blue[1] + 60 * scale)
        )
        user.press_keys("Return", "S")
    yield "measuring"
    user.press_keys("Ctrl+3", "Ctrl+1")
    yield "classifying"
    user.press_keys("Ctrl+2", "T")
    user.drag_mouse((5, 5), (60, 5), button=RIGHT)
    user.press_keys("Y", "S", "Ctrl+1")
    yield "deep"
    tifffile.imwrite(directory / "deep.tif", IMAGE[..., 0] * np.uint16(257))
    user.open_path(directory / "deep.tif", "segment")
    user.click_canvas(*RED_CENTER)
    user.press_keys("Return", "Ctrl+3")
    user.open_path(directory / "small.png", "segment")
    yield "methods"
    user.click_button(user.segment.panel.compare_checkbox)
    yield "tracking"
    driver = VideoDriver(user)
    driver.open_path(write_ball_video(directory / "ball.mp4"))
    driver.draw_box(CENTERS[0])
    driver.press_keys("T")
    yield "masks"
    driver.open_path(write_ball_video(directory / "masks.mp4"))
    driver.press_keys("S")
    driver.click_canvas(*CENTERS[0])
    driver.press_keys("T")
    yield "crossings"
    paths = [((100 + 4 * index, 116), (220 - 4 * index, 124)) for index in range(30)]
    frames = [draw_ball(draw_ball(create_background(), first), second) for first, second in paths]
    driver.open_path(write_test_video(directory / "crossing.mp4", frames))
    driver.draw_box(paths[0][0])
    driver.press_keys("N")
    driver.draw_box(paths[0][1])
    driver.press_keys("T")
    collector.timer.stop()
    user.window.close()


def record_manifest():
    """Return the overloads by group. The largest kernels come first, to balance the processes."""
    groups = {}
    current_group = None

    def record_overload(function, argument_types):
        if not global_compiler_lock.is_locked():  # A kernel's callees are compiled with it.
            groups.setdefault(format_overload(function, argument_types), current_group)

    def get_sort_key(overload):
        return -len(parse_overload(overload)[0].py_func.__code__.co_code), overload

    jit.set_compile_hook(record_overload)
    with tempfile.TemporaryDirectory() as directory:
        for group in use_features(Path(directory)):
            current_group = group
    overloads = sorted(groups, key=get_sort_key)
    return {group: [overload for overload in overloads if groups[overload] == group] for group in GROUP_ORDER}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_path", nargs="?", type=Path, default=resources.KERNEL_MANIFEST)
    parser.add_argument("--single-pass", action="store_true", help="do not record again after compiling")
    arguments = parser.parse_args()
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    manifest = record_manifest()
    kernels = [parse_overload(overload)[0] for overloads in manifest.values() for overload in overloads]
    if any(kernel.stats.cache_misses for kernel in kernels) and not arguments.single_pass:
        # A kernel that was just compiled as a callee does not reach the hook when Python calls it.
        command = [sys.executable, "-m", __spec__.name, arguments.output_path, "--single-pass"]
        subprocess.run(command, check=True)
    else:
        arguments.output_path.write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
