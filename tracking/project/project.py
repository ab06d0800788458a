"""The tracks and calibration of one video, and their file format. See docs/files.md."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from segmentation.annotations.class_list_record import parse_classes
from segmentation.annotations.classes import Classes, LabelClass
from segmentation.io.files import get_file_stamp, open_input
from segmentation.storage.format_checks import check_condition
from segmentation.storage.journal import JournalHeader, create_journal, iterate_records
from tracking.project.analysis import Analysis
from tracking.project.calibration import Calibration
from tracking.project.camera_path import CameraPath
from tracking.project.migration import migrate_version_1
from tracking.project.snapshot import Snapshot, decode_records, encode_record
from tracking.project.track import (
    FRAME_COLUMNS,
    MAX_TRACK_COUNT,
    FrameResult,
    Track,
    TrackStatus,
    allocate_track_ids,
)
from tracking.video.base import Video

FINGERPRINT_SAMPLE_BYTES = 2**20


def compute_video_digest(paths: Sequence[Path]) -> str:
    """Return `VideoFingerprint.sha256`.

    Args:
        paths: The video file, or the files of an image sequence.
    """
    file_sizes = [(get_file_stamp(path) or (0, 0))[1] for path in paths]
    digest = hashlib.sha256(json.dumps(file_sizes).encode())
    for path, relative_offset in (paths[0], 0), (paths[-1], 0.5):
        with open_input(path) as stream:
            stream.seek(int(relative_offset * path.stat().st_size))
            digest.update(stream.read(FINGERPRINT_SAMPLE_BYTES))
    return digest.hexdigest()


@dataclass(frozen=True)
class VideoFingerprint:
    """Identifies a video without reading all of it.

    Attributes:
        width: Frame width, in pixels.
        height: Frame height, in pixels.
        frame_count: Number of frames.
        sha256: Hex digest of the file sizes, the start of the first file and the middle of the last.
    """

    width: int
    height: int
    frame_count: int
    sha256: str

    @classmethod
    def from_video(cls, video: Video) -> "VideoFingerprint":
        """Compute the fingerprint.

        Args:
            video: An open video file or image sequence.
        """
        return cls(video.shape[1], video.shape[0], len(video), compute_video_digest(video.source_paths))

    def has_same_dimensions(self, other: "VideoFingerprint") -> bool:
        """Return whether the frame size and the frame count are equal.

        Args:
            other: The fingerprint to compare with.
        """
        return replace(self, sha256="") == replace(other, sha256="")


@dataclass(frozen=True)
class Project:
    """The user's work on one video. Immutable: an edit returns a copy that shares the unchanged tracks.

    Attributes:
        video: Identifies the video.
        frames: The frame indices that are played, tracked, measured and exported.
        tracks: In order of creation.
        calibration: The mapping to physical units.
        class_list_id: Identifies the class list from which the tracks' classes were copied, or "".
        analysis: The angles, distances, plots and fit.
        camera: The camera's estimated motion, or None. It is derived from the video, so it is no edit:
            comparisons ignore it, and undo keeps it.
    """

    video: VideoFingerprint
    frames: range
    tracks: tuple[Track, ...] = ()
    calibration: Calibration = field(default_factory=Calibration)
    class_list_id: str = ""
    analysis: Analysis = field(default_factory=Analysis)
    camera: CameraPath | None = field(default=None, compare=False)

    @classmethod
    def create_empty(cls, video: VideoFingerprint) -> "Project":
        """Return a project without tracks that spans all frames.

        Args:
            video: Identifies the video.
        """
        return cls(video, range(video.frame_count))

    @property
    def classes(self) -> Classes:
        """The classes that the tracks use, sorted by id."""
        classes = {track.object_class for track in self.tracks if track.object_class}
        return tuple(sorted(classes, key=lambda label_class: label_class.id))

    def get_track(self, track_id: int) -> Track | None:
        """Return a track, or None if there is none with that id.

        Args:
            track_id: The id to look up.
        """
        return next((track for track in self.tracks if track.id == track_id), None)

    def create_track(self, *, wants_masks: bool = False) -> Track:
        """Return an empty track with the lowest unused id. `with_track` adds it to the project.

        Args:
            wants_masks: Whether tracking produces masks as well as boxes.
        """
        (track_id,) = allocate_track_ids(1, [track.id for track in self.tracks])
        return Track.create_empty(track_id, self.video.frame_count, wants_masks=wants_masks)

    def with_track(self, track: Track) -> "Project":
        """Return a copy that contains `track`.

        Args:
            track: Replaces the track with the same id, or else is appended.
        """
        tracks_by_id = {existing.id: existing for existing in self.tracks} | {track.id: track}
        return replace(self, tracks=tuple(tracks_by_id.values()))

    def with_class(self, track: Track, object_class: LabelClass | None) -> "Project":
        """Return the project with the class of one track changed.

        Args:
            track: A track of the project.
            object_class: A class of the list `class_list_id`, or None.
        """
        is_unchanged = track.object_class == object_class
        return self if is_unchanged else self.with_track(replace(track, object_class=object_class))

    def without_track(self, track_id: int) -> "Project":
        """Return a copy without one track, and without the measurements that refer to it.

        Args:
            track_id: Id of the track to remove. An unknown id removes nothing.
        """
        tracks = tuple(track for track in self.tracks if track.id != track_id)
        analysis = self.analysis.without_relations(
            [ids for ids in self.analysis.relations if track_id in ids]
        )
        calibration = self.calibration
        if calibration.origin_track_id == track_id:
            calibration = replace(calibration, origin_track_id=None)
        return replace(self, tracks=tracks, analysis=analysis, calibration=calibration)

    def with_results(self, results: Iterable[Mapping[int, FrameResult]]) -> "Project":
        """Return a copy with tracking results merged in. Each affected track is copied once.

        Args:
            results: For each frame, the new results by track id. Unknown ids are ignored.
        """
        results_by_id: defaultdict[int, list[FrameResult]] = defaultdict(list)
        for frame_results in results:
            for track_id, result in frame_results.items():
                results_by_id[track_id].append(result)
        tracks = (
            track.with_results(results_by_id[track.id]) if track.id in results_by_id else track
            for track in self.tracks
        )
        return replace(self, tracks=tuple(tracks))

    def to_snapshot(self) -> Snapshot:
        """Return the content to save. It shares the arrays of the tracks."""
        metadata = {
            "video": {
                "width": self.video.width,
                "height": self.video.height,
                "n_frames": self.video.frame_count,
                "sha256": self.video.sha256,
            },
            "frames": [self.frames.start, self.frames.stop],
            "calibration": self.calibration.get_stored_fields(),
            "class_list_id": self.class_list_id,
            "analysis": {} if self.analysis == Analysis() else asdict(self.analysis),
            "tracks": [_encode_track_fields(track) for track in self.tracks],
        }
        columns = {
            f"{name}_{track.id}": column for track in self.tracks for name, column in track.columns.items()
        }
        return Snapshot(metadata, columns | (self.camera.columns if self.camera else {}))

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> "Project":
        """Validate saved content and return its project.

        Args:
            snapshot: A result of `to_snapshot` or of a migration, in which optional keys may be missing.

        Raises:
            InputError: A calibration value is out of range.
            ValueError: The content is inconsistent.
        """
        metadata = snapshot.metadata
        video_fields = dict(metadata["video"])
        video = VideoFingerprint(frame_count=video_fields.pop("n_frames"), **video_fields)
        frames = range(*metadata["frames"])
        check_condition(
            0 <= frames.start < frames.stop <= video.frame_count,
            f"frames must be a nonempty range within 0 to {video.frame_count}, "
            f"got {frames.start} to {frames.stop}",
        )
        tracks = tuple(
            _decode_track(snapshot, label, fields, video)
            for label, fields in zip(parse_classes(metadata["tracks"]), metadata["tracks"], strict=True)
        )
        calibration = Calibration.from_stored_fields(metadata["calibration"], video.frame_count)
        analysis = Analysis.from_fields(metadata.get("analysis", {}), [track.id for track in tracks])
        camera = CameraPath.from_columns(snapshot.columns, video.frame_count)
        class_list_id = str(metadata.get("class_list_id", ""))
        return cls(video, frames, tracks, calibration, class_list_id, analysis, camera)

    def encode(self) -> bytes:
        """Return the content of a project file that has a single record."""
        return create_journal(encode_record(self.to_snapshot()))

    @classmethod
    def decode(cls, content: bytes) -> "Project":
        """Parse and validate a project file.

        Args:
            content: A whole file of format version 1 or 2.

        Raises:
            InputError: The file has a newer format version, or a calibration value is out of range.
            ValueError: The content is inconsistent.
        """
        header = JournalHeader.parse_header(content)
        return cls.from_snapshot(
            decode_records(iterate_records(content, header)) if header else migrate_version_1(content)
        )


def _encode_track_fields(track: Track) -> dict[str, Any]:
    object_class = asdict(track.object_class) if track.object_class else None
    return asdict(track.label) | {
        "wants_masks": track.wants_masks,
        "class": object_class,
        "is_point": track.is_point,
    }


def _decode_track(
    snapshot: Snapshot, label: LabelClass, fields: dict[str, Any], video: VideoFingerprint
) -> Track:
    check_condition(
        label.id <= MAX_TRACK_COUNT, f"a track id must be at most {MAX_TRACK_COUNT}, got {label.id}"
    )
    columns: dict[str, Any] = {name: snapshot.columns[f"{name}_{label.id}"] for name in FRAME_COLUMNS}
    for name, empty_column in Track.create_empty(label.id, 0).columns.items():
        check_condition(
            columns[name].shape == (video.frame_count, *empty_column.shape[1:]),
            f"the {name} of track {label.id} must have {video.frame_count} rows "
            f"of shape {empty_column.shape[1:]}, got shape {columns[name].shape}",
        )
    object_class = parse_classes([fields["class"]])[0] if fields.get("class") else None
    is_point = bool(fields.get("is_point"))
    track = Track(label, bool(fields["wants_masks"]), object_class=object_class, is_point=is_point, **columns)
    check_condition(
        track.statuses.max() <= max(TrackStatus),
        f"the statuses of track {label.id} must be at most {max(TrackStatus):d}, got {track.statuses.max()}",
    )
    for frame_index, mask in enumerate(track.masks.tolist()):
        left, top, right, bottom = mask.box if mask else (0, 0, 0, 0)
        if not (0 <= left <= right <= video.width and 0 <= top <= bottom <= video.height):
            raise ValueError(
                f"the mask of track {label.id} in frame {frame_index} must be inside the "
                f"{video.width} x {video.height} frame, got bounds {list(mask.box)}"
            )
    return track
