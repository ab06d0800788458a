"""Reading of MOT Challenge files: ground truth, or a tracker's results."""

import contextlib
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from segmentation.base.errors import InputError
from segmentation.datasets.class_table import read_text_lines
from segmentation.geometry.mask_patch import Box
from tracking.importing.targets import ImportedTarget
from tracking.project.track import FrameResult, TrackStatus
from tracking.video.base import Video

MOT_SUFFIXES = ".txt", ".csv"
# Frame, id, left, top, width and height.
MIN_COLUMN_COUNT = 6
RESULT_COLUMN_COUNT = 10
# CVAT writes this beside gt.txt, with the names of the classes from 1.
CLASS_LIST_FILE = "labels.txt"


def is_mot_file(path: Path) -> bool:
    """Return whether a file starts with comma-separated numbers, which YOLO labels never do.

    Args:
        path: It need not exist.
    """
    with contextlib.suppress(OSError), path.open("rb") as stream:
        return path.suffix.lower() in MOT_SUFFIXES and bool(
            re.match(rb"\W*\d+(\.0*)?, ?-?\d", stream.read(32))
        )
    return False


def read_mot_file(path: Path, video: Video) -> tuple[list[ImportedTarget], list[str]]:
    """Return the targets in the order of their ids, and notes on the rows that were left out.

    Args:
        path: A text file with 1-based frames and pixel coordinates.
        video: The video that it is for.

    Raises:
        InputError: A row is malformed, or lies beyond the video.
    """
    class_list_path = path.with_name(CLASS_LIST_FILE)
    class_names = dict(enumerate(read_text_lines(class_list_path), 1)) if class_list_path.is_file() else {}
    results_by_id: dict[int, dict[int, FrameResult]] = defaultdict(dict)
    class_names_by_id = {}
    ignored_count = outside_count = 0
    is_ground_truth = True
    for line_number, line in enumerate(read_text_lines(path), 1):
        if not line or (line_number == 1 and line[0].isalpha()):  # Some tools add a header.
            continue
        try:
            frame_number, target_id, left, top, width, height, *rest = numbers = _parse_row(line, len(video))
            frame_index = int(frame_number) - 1
            if frame_index in results_by_id.get(int(target_id), ()):
                raise InputError(f"id {target_id:.0f} occurs twice in frame {frame_number:.0f}")
        except InputError as error:
            raise InputError(f"{path}: line {line_number}: {error}") from None
        score = rest[0] if rest else 1
        box = left - 1, top - 1, width, height
        is_ground_truth &= len(numbers) < RESULT_COLUMN_COUNT and score in (0, 1)
        if score == 0:
            ignored_count += 1
        elif not Box.from_rectangle(box, video.shape).area:
            outside_count += 1
        else:
            confidence = 1 if score < 0 else min(score, 1)
            results_by_id[int(target_id)][frame_index] = FrameResult(
                frame_index, TrackStatus.TRACKED, box, confidence
            )
            class_names_by_id[int(target_id)] = class_names.get(int(rest[1])) if len(rest) > 1 else None
    frame_indices = [index for results in results_by_id.values() for index in results]
    # Ground truth lists every visible target, but it may cover only a part of the video.
    complete_frames = (
        range(min(frame_indices), max(frame_indices) + 1) if frame_indices and is_ground_truth else ()
    )
    targets = [
        ImportedTarget(
            target_id, list(results.values()), complete_frames, class_name=class_names_by_id[target_id]
        )
        for target_id, results in sorted(results_by_id.items())
    ]
    counts = {"their seventh column is 0": ignored_count, "they have no area in the frame": outside_count}
    return targets, [f"Rows left out, since {reason}: {count:,}" for reason, count in counts.items() if count]


def _parse_row(line: str, frame_count: int) -> list[float]:
    try:
        numbers = [float(cell) for cell in re.split(r"[,;\s]+", line.rstrip(",;"))]
    except ValueError:
        numbers = []
    if len(numbers) < MIN_COLUMN_COUNT or not np.isfinite(numbers).all():
        raise InputError(
            "this text is not supported: a MOT row starts with frame, id, left, top, width, height"
        )
    frame_number, target_id = numbers[:2]
    if not (frame_number.is_integer() and 1 <= frame_number <= frame_count):
        raise InputError(f"the frame must be from 1 to the video's {frame_count:,}, got {frame_number:g}")
    if not (target_id.is_integer() and target_id >= 0):
        raise InputError(
            f"the id must be a whole number from 0, got {target_id:g}; detections are not tracks"
        )
    return numbers
