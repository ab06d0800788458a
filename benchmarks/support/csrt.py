"""Runs OpenCV's CSRT on one video for `benchmarks.accuracy.box_tracker`, in a separate environment.

Reads the path of the frame array and the initial box as JSON, and prints the boxes and the elapsed seconds.
"""

import json
import sys
import time

import cv2
import numpy as np


def main():
    frames_path, initial_box = json.load(sys.stdin)
    frames = np.load(frames_path, mmap_mode="r")
    tracker = cv2.TrackerCSRT.create()
    tracker.init(cv2.cvtColor(frames[0], cv2.COLOR_RGB2BGR), tuple(round(value) for value in initial_box))
    boxes = [initial_box]
    elapsed_seconds = 0.0
    for frame in frames[1:]:
        bgr_frame = cv2.cvtColor(frame, cv2.COLOR_RGB2BGR)
        start_time = time.perf_counter()
        is_found, box = tracker.update(bgr_frame)
        elapsed_seconds += time.perf_counter() - start_time
        boxes.append(box if is_found else boxes[-1])
    json.dump([boxes, elapsed_seconds], sys.stdout)


if __name__ == "__main__":
    main()
