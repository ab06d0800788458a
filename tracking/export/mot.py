"""Export of tracks in the formats of the MOT Challenge."""

import contextlib
from pathlib import Path

import numpy as np

from segmentation.base.bands import Monitor
from segmentation.io.files import make_directory, write_bytes
from segmentation.io.image_writing import write_image
from segmentation.io.outputs import create_staging_directory
from tracking.export.sequences import choose_sequence_name, publish_sequence
from tracking.project.calibration import estimate_frame_rate
from tracking.project.project import Project
from tracking.video.base import Video

# MOT tools ignore rows with confidence 0. Interpolated frames have no confidence, and get this value.
MIN_MOT_CONFIDENCE = 0.01
_BOX_FORMAT = "{:.0f},{:.0f},{:.2f},{:.2f},{:.2f},{:.2f},"
RESULT_ROW_FORMAT = _BOX_FORMAT + "{:.2f},-1,-1,-1\n"
# The keep flag, the class and the visibility. TrackEval drops the rows of any class but 1.
GROUND_TRUTH_ROW_FORMAT = _BOX_FORMAT + "1,1,1\n"
FRAME_DIRECTORY = "img1"


def write_mot(path: Path, project: Project, *, is_ground_truth: bool = False) -> None:
    """Write a MOT file. Frames, ids and pixel coordinates are 1-based. Frames without a box are omitted.

    Args:
        path: Output file, which is replaced atomically.
        project: Only `project.frames` are included.
        is_ground_truth: Write the nine columns of ground truth instead of the ten of a tracker's results.
    """
    rows = []
    for track in project.tracks:
        indices = np.flatnonzero(track.has_box[project.frames]) + project.frames.start
        confidences = np.fmax(track.confidences[indices], MIN_MOT_CONFIDENCE)
        boxes = track.boxes[indices] + (1, 1, 0, 0)
        rows += np.column_stack([indices + 1, np.full(len(indices), track.id), boxes, confidences]).tolist()
    row_format = GROUND_TRUTH_ROW_FORMAT if is_ground_truth else RESULT_ROW_FORMAT
    write_bytes(path, "".join(row_format.format(*row) for row in sorted(rows)).encode())


def list_mot_paths(output_directory: Path, name: str) -> list[Path]:
    """Return the ground truth file, the description and the frame directory of a sequence.

    Args:
        output_directory: Root of the dataset.
        name: The name of the sequence.
    """
    return [output_directory / name / path for path in ("gt/gt.txt", "seqinfo.ini", FRAME_DIRECTORY)]


def write_mot_sequence(
    output_directory: Path, video: Video, project: Project, monitor: Monitor, *, with_frames: bool
) -> None:
    """Write NAME/gt/gt.txt and NAME/seqinfo.ini, which TrackEval and motmetrics expect of ground truth.

    Args:
        output_directory: Root of the dataset. Its other sequences are kept.
        video: Supplies the name and the frames.
        project: Only `project.frames` are included.
        monitor: Receives progress, and can cancel the export.
        with_frames: Also write the frames, as NAME/img1/000001.jpg.
    """
    name = choose_sequence_name(output_directory, video)
    properties = {
        "name": name.replace("%", "%%"),  # TrackEval's parser interpolates values.
        "imDir": FRAME_DIRECTORY,
        "frameRate": max(round(estimate_frame_rate(video.playback_times)), 1),
        "seqLength": len(video),
        "imWidth": video.shape[1],
        "imHeight": video.shape[0],
        "imExt": ".jpg",
    }
    with create_staging_directory(output_directory) as staging_directory:
        ground_truth_path, description_path, frame_directory = paths = list_mot_paths(staging_directory, name)
        make_directory(ground_truth_path.parent)
        write_mot(ground_truth_path, project, is_ground_truth=True)
        text = "[Sequence]\n" + "".join(f"{key}={value}\n" for key, value in properties.items())
        write_bytes(description_path, text.encode(errors="backslashreplace"))
        if with_frames:
            make_directory(frame_directory)
            with contextlib.closing(video.frames(project.frames, monitor)) as frames:
                for frame_index, pixels in zip(project.frames, frames, strict=True):
                    write_image(frame_directory / f"{frame_index + 1:06}.jpg", pixels)
        publish_sequence(staging_directory, output_directory, name, video, paths)
