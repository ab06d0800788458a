"""Reading of one label map per frame, as in the DAVIS dataset."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from segmentation.base.bands import Monitor
from segmentation.base.errors import InputError
from segmentation.datasets.catalog import WhiteMeaning
from segmentation.datasets.class_table import read_table_rows
from segmentation.datasets.readers.entries import TargetImage
from segmentation.datasets.readers.map_encoding import infer_encoding
from segmentation.datasets.readers.map_values import IGNORED_VALUE, MapValues, read_map_values
from segmentation.datasets.readers.matching import remove_mask_affix
from segmentation.geometry.packed_mask import PackedMask
from segmentation.io.tables import unescape_formula
from tracking.importing.targets import ImportedTarget
from tracking.project.boxes import box_to_rectangle
from tracking.project.track import MAX_TRACK_COUNT, FrameResult, TrackStatus
from tracking.video.base import Video


def read_mask_sequence(
    paths: Sequence[Path], video: Video, white: WhiteMeaning, monitor: Monitor
) -> tuple[list[ImportedTarget], list[str]]:
    """Return a target for each label, and notes on how the values and the names were interpreted.

    Args:
        paths: The label maps of one directory, named like the frames or numbered. Frames may be missing.
        video: The video that they are for.
        white: The meaning of 255.
        monitor: Receives progress, and can cancel.

    Raises:
        InputError: A map is unreadable, or does not fit the video.
    """
    frame_indices, notes = _match_frames(paths, video)
    check_size = TargetImage("the video", video.shape).check_size

    def read_map(position: int, pass_index: int) -> MapValues:
        monitor.report_progress((pass_index + position / len(paths)) / 2)
        return read_map_values(paths[position], check_size)

    encoding = infer_encoding((read_map(position, 0) for position in range(len(paths))), white)
    results_by_label = defaultdict(list)
    for position, frame_index in enumerate(frame_indices):
        for label, patch in encoding.extract_patches(read_map(position, 1)):
            if label != IGNORED_VALUE:
                box = box_to_rectangle(patch.box)
                result = FrameResult(frame_index, TrackStatus.TRACKED, box, 1.0, PackedMask.from_patch(patch))
                results_by_label[label].append(result)
        if len(results_by_label) > MAX_TRACK_COUNT:
            raise InputError(f"{paths[position]}: a video can have at most {MAX_TRACK_COUNT} targets")
    directory = paths[0].absolute().parent
    table_path = directory.parent.parent.parent / "Targets" / f"{directory.name}.csv"
    rows = {row.get("value"): row for row in read_table_rows(table_path)} if table_path.is_file() else {}
    # ModeSeek's own export has a map for every frame, also where a target was lost or never tracked.
    complete_frames = () if rows else frame_indices
    targets = []
    for label, results in sorted(results_by_label.items()):
        name, class_name = (
            unescape_formula(rows.get(str(label), {}).get(key) or "") for key in ("target", "class")
        )
        targets.append(ImportedTarget(label, results, complete_frames, name or None, class_name or None))
    return targets, [*notes, *encoding.notes]


def _match_frames(paths: Sequence[Path], video: Video) -> tuple[list[int], list[str]]:
    """Return the frame index of each map, and a note if the numbers were shifted."""
    indices_by_name = {name: index for index, name in enumerate(video.frame_names)}
    stems = [remove_mask_affix(path.stem) for path in paths]
    numbers = [int(match[1]) for stem in stems if (match := re.search(r"(\d+)\D*$", stem))]
    notes = []
    if all(stem in indices_by_name for stem in stems):
        indices = [indices_by_name[stem] for stem in stems]
    elif len(numbers) < len(paths):
        raise InputError(f"{paths[0].parent}: each label map must be named like a frame, or have its number")
    else:
        # Only a complete sequence shows where the numbering starts.
        offset = min(numbers) if max(numbers) - min(numbers) + 1 == len(video) else 0
        indices = [number - offset for number in numbers]
        notes.append(f"The label map numbered {offset} is the first frame")
    paths_by_index: dict[int, Path] = {}
    for path, index in zip(paths, indices, strict=True):
        if index >= len(video):
            raise InputError(f"{path}: the video has only the frames 0 to {len(video) - 1}")
        if (other_path := paths_by_index.setdefault(index, path)) != path:
            raise InputError(f"{path}: {other_path.name} is also a label map of frame {index}")
    return indices, notes
