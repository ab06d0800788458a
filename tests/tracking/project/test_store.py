"""`TrackStore`: incremental saving, interrupted saves, migration, and renamed or moved videos."""

import contextlib
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from segmentation.annotations.classes import LabelClass
from segmentation.geometry.mask_patch import Box
from segmentation.geometry.packed_mask import PackedMask
from segmentation.storage.journal import HEADER
from tests.tracking.project.test_project import VERSION_1_PATH
from tracking.project.project import Project, VideoFingerprint, compute_video_digest
from tracking.project.snapshot import Snapshot, decode_records, encode_record
from tracking.project.store import TrackStore
from tracking.project.track import FrameResult, TrackStatus

FRAME_COUNT = 200
MASK_BYTES = 1000


def create_results(frame_indices, seed=0):
    random = np.random.default_rng(seed)
    return [
        FrameResult(
            index,
            TrackStatus.TRACKED,
            tuple(random.uniform(1, 9, 4)),
            random.random(),
            PackedMask(Box(1, 2, 30, 40), random.bytes(MASK_BYTES)),
            tuple(random.uniform(1, 9, 2)),
        )
        for index in frame_indices
    ]


def replace_frames(project, frame_indices, seed):
    return project.with_track(project.tracks[0].with_results(create_results(frame_indices, seed)))


def create_video(path, content=b"video"):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    return VideoFingerprint(64, 48, FRAME_COUNT, compute_video_digest([path]))


def save_project(store, video_path, project):
    store.save_project(video_path, project)
    assert store.autosave.flush()


def create_saved_video(video_path, content=b"video"):
    """Write a stand-in for a video and a project with one masked track, and return the project."""
    project = Project.create_empty(create_video(video_path, content))
    project = replace_frames(project.with_track(project.create_track()), range(FRAME_COUNT), list(content))
    with contextlib.closing(TrackStore(video_path.parent)) as store:
        save_project(store, video_path, project)
    return project


def open_project(video_path, fingerprint, former_directories=()):
    with contextlib.closing(TrackStore(video_path.parent)) as store:
        return store.open_project(video_path, fingerprint, former_directories)


def assert_equal_projects(actual, expected):
    assert actual.to_snapshot().metadata == expected.to_snapshot().metadata
    np.testing.assert_equal(actual.to_snapshot().columns, expected.to_snapshot().columns)


@pytest.fixture
def video_path(tmp_path):
    create_saved_video(tmp_path / "a.mp4")
    return tmp_path / "a.mp4"


@pytest.fixture
def project_path(video_path):
    return video_path.parent / "modeseek-tracks" / "a.mp4.npz"


@pytest.fixture
def store(video_path):
    with contextlib.closing(TrackStore(video_path.parent)) as store:
        yield store


@pytest.fixture
def project(store, video_path):
    return store.open_project(video_path, create_video(video_path))[0]


def test_save_appends_only_changed_frames(store, video_path, project_path, project):
    original_content = project_path.read_bytes()
    edited = replace_frames(project, [7, 90], seed=1)
    save_project(store, video_path, edited)
    content = project_path.read_bytes()
    assert content[HEADER.size :].startswith(original_content[HEADER.size :])
    assert 2 * MASK_BYTES < len(content) - len(original_content) < 2 * MASK_BYTES + 4000
    assert_equal_projects(Project.decode(content), edited)


def test_random_edits_round_trip_and_compaction_bounds_file_size(store, video_path, project_path, project):
    random = np.random.default_rng(0)
    history = [project]
    sizes = []
    for seed in range(60):
        track = project.tracks[random.integers(len(project.tracks))]
        indices = random.integers(FRAME_COUNT, size=80).tolist()
        project = [
            project.with_track(track.with_results(create_results(indices, seed))),
            project.with_track(track.erase_results(range(*sorted(indices[:2])))),
            project.with_track(replace(track, object_class=LabelClass.from_id(seed + 1))),
            project.with_track(project.create_track()),
            project.without_track(track.id) if len(project.tracks) > 1 else project,
            history[random.integers(len(history))],
        ][random.choice(6, p=[0.5, 0.1, 0.1, 0.1, 0.1, 0.1])]
        history.append(project)
        save_project(store, video_path, project)
        assert_equal_projects(Project.decode(project_path.read_bytes()), project)
        sizes.append(project_path.stat().st_size)
    assert (np.diff(sizes) < 0).any()
    assert max(sizes) <= max(2**20, 2 * max(len(item.encode()) for item in history))


def test_interrupted_append_leaves_previous_project(store, video_path, project_path, project):
    old_content = project_path.read_bytes()
    edited = replace_frames(project, [7], seed=1)
    save_project(store, video_path, edited)
    appended_bytes = project_path.read_bytes()[len(old_content) :]
    store.close()
    for size in (*range(0, len(appended_bytes), 211), len(appended_bytes)):
        assert_equal_projects(Project.decode(old_content + appended_bytes[:size]), project)
    project_path.write_bytes(old_content + appended_bytes[:-9] * 3)
    with contextlib.closing(TrackStore(video_path.parent)) as new_store:
        reopened, conflict_reason = new_store.open_project(video_path, project.video)
        save_project(new_store, video_path, replace_frames(reopened, [7], seed=1))
    assert conflict_reason is None
    assert project_path.stat().st_size == len(old_content) + len(appended_bytes)
    assert_equal_projects(Project.decode(project_path.read_bytes()), edited)


@pytest.mark.parametrize(
    "damage", [lambda content: content[:-1], lambda content: content[:999] + b"xyz" + content[1002:]]
)
def test_damaged_file_is_reported_and_kept(store, video_path, project_path, damage):
    project_path.write_bytes(content := damage(project_path.read_bytes()))
    project, conflict_reason = store.open_project(video_path, create_video(video_path))
    store.save_project(video_path, project)
    assert "damaged" in conflict_reason
    assert not store.autosave.flush()
    assert project_path.read_bytes() == content


def test_save_does_not_append_to_externally_changed_file(store, video_path, project_path, project):
    project_path.write_bytes(content := replace_frames(project, [3], seed=2).encode())
    store.save_project(video_path, replace_frames(project, [7], seed=1))
    assert not store.autosave.flush()
    assert store.list_conflicts() == ["a.mp4.npz"]
    assert project_path.read_bytes() == content


@pytest.mark.parametrize("is_relocated", [False, True])
def test_save_writes_whole_project_if_file_is_missing(store, video_path, project_path, project, is_relocated):
    project_path.unlink()
    if is_relocated:
        store.relocate_storage(video_path.with_name("elsewhere"))
    save_project(store, video_path, edited := replace_frames(project, [7], seed=1))
    assert_equal_projects(Project.decode(store.file_store.get_path("a.mp4.npz").read_bytes()), edited)


def test_version_1_file_is_migrated_by_first_save(store, video_path, project_path):
    shutil.copy(VERSION_1_PATH, project_path)
    expected = Project.decode(VERSION_1_PATH.read_bytes())
    project, conflict_reason = store.open_project(video_path, expected.video)
    assert conflict_reason is None
    assert project_path.read_bytes() == VERSION_1_PATH.read_bytes()
    assert project.tracks[0].get_center(1) == (4.25, 6)
    for frames in range(2, 5), expected.frames:
        save_project(store, video_path, replace(project, frames=frames))
    assert_equal_projects(Project.decode(project_path.read_bytes()), expected)
    # A reader of version 1 finds the version here, and reports a newer format instead of damage.
    with np.load(project_path) as arrays:
        assert json.loads(str(arrays["about"]))["version"] == 2


def test_records_hold_any_per_frame_column():
    base = Snapshot({"plane": None}, {"transforms": np.tile(np.eye(3), (500, 1, 1))})
    transforms = base.columns["transforms"].copy()
    transforms[9] = np.nan
    snapshot = Snapshot({"plane": [1, 2]}, {"transforms": transforms, "flags": np.arange(500) == 4})
    records = encode_record(base), encode_record(snapshot, base)
    decoded = decode_records(map(memoryview, records))
    assert len(records[1]) < len(records[0]) / 10
    assert decoded.metadata["plane"] == [1, 2]
    np.testing.assert_equal(decoded.columns, snapshot.columns)


@pytest.mark.parametrize("new_name", ["old/b.mp4", "a.mp4", "old/inner/a.mp4", "sibling/b.mp4"])
def test_tracks_follow_renamed_or_moved_video(tmp_path, new_name):
    old_path, new_path = tmp_path / "old" / "a.mp4", tmp_path / new_name
    project = create_saved_video(old_path)
    new_path.parent.mkdir(exist_ok=True)
    old_path.rename(new_path)
    with contextlib.closing(TrackStore(new_path.parent)) as store:
        assert_equal_projects(store.read_project(new_path), project)
    opened, conflict_reason = open_project(new_path, project.video)
    assert_equal_projects(opened, project)
    assert conflict_reason is None
    assert list(tmp_path.rglob("*.npz")) == [new_path.parent / "modeseek-tracks" / f"{new_path.name}.npz"]


def test_tracks_follow_video_from_distant_former_directory(tmp_path):
    old_path, new_path = tmp_path / "a" / "b" / "a.mp4", tmp_path / "c" / "d" / "a.mp4"
    for path in old_path, new_path:
        path.parent.mkdir(parents=True)
    project = create_saved_video(old_path)
    old_path.rename(new_path)
    assert_equal_projects(open_project(new_path, project.video, [old_path.parent])[0], project)


def test_tracks_follow_videos_whose_names_were_exchanged(tmp_path):
    paths = [tmp_path / "a.mp4", tmp_path / "b.mp4"]
    projects = [create_saved_video(path, path.name.encode()) for path in paths]
    paths[0].write_bytes(b"b.mp4")
    paths[1].write_bytes(b"a.mp4")
    for path, project in zip(paths, projects[::-1], strict=True):
        assert_equal_projects(open_project(path, project.video)[0], project)


def test_copy_of_video_does_not_take_tracks_of_original(video_path, project_path):
    copy_path = video_path.with_name("copy.mp4")
    assert open_project(copy_path, create_video(copy_path))[0].tracks == ()
    assert project_path.exists()


def test_decode_rejects_mask_outside_frame(project):
    result = create_results([0])[0]._replace(mask=PackedMask(Box(0, 0, 65, 9), b"x"))
    with pytest.raises(ValueError, match="must be inside the 64 x 48 frame"):
        Project.decode(project.with_track(project.tracks[0].with_results([result])).encode())
