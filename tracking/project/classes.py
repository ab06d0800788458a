"""The classes of tracks, which come from the class list of the directory's photos."""

from collections.abc import Mapping
from dataclasses import replace

from segmentation.annotations.class_registry import ClassRegistry
from segmentation.annotations.classes import LabelClass
from tracking.project.project import Project


def resolve_track_classes(project: Project, registry: ClassRegistry) -> Project:
    """Return the project with the current version of each class, after renames and merges.

    Args:
        project: Its tracks hold copies of classes.
        registry: The class list. Classes that it lacks are added to it, without saving.
    """
    class_ids = registry.resolve_classes(project.class_list_id, project.classes)
    classes_by_id = {label_class.id: label_class for label_class in registry.classes}
    for track in project.tracks:
        if track.object_class:
            project = project.with_class(track, classes_by_id[class_ids[track.object_class.id]])
    return replace(project, class_list_id=registry.list_id) if class_ids else project


def assign_class(project: Project, track_id: int, class_id: int | None, registry: ClassRegistry) -> Project:
    """Return the project with the class of one track changed.

    Args:
        project: Contains the track.
        track_id: Id of the track. An unknown id changes no class.
        class_id: Id of a class in `registry`, or None for no class.
        registry: The class list.
    """
    project = resolve_track_classes(project, registry)
    label_class = next((item for item in registry.classes if item.id == class_id), None)
    track = project.get_track(track_id)
    return (
        replace(project.with_class(track, label_class), class_list_id=registry.list_id) if track else project
    )


def name_track_classes(project: Project, class_names: Mapping[int, str]) -> Project:
    """Return the project with classes assigned by name. `resolve_track_classes` later finds them in the list.

    Args:
        project: Contains the tracks.
        class_names: The class name by track id.
    """
    classes = {label_class.name: label_class for label_class in project.classes}
    for track in project.tracks:
        if name := class_names.get(track.id):
            next_id = 1 + max((label_class.id for label_class in classes.values()), default=0)
            project = project.with_class(track, classes.setdefault(name, LabelClass.from_id(next_id, name)))
    return project
