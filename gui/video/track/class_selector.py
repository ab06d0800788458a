"""The class of the selected target, chosen from the class list of the directory's photos."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QInputDialog, QMenu, QWidget

from gui import settings
from gui.video.session import VideoSession
from gui.widgets import dialogs
from gui.widgets.factories import create_action, create_button, create_swatch_icon
from segmentation.annotations.annotation_store import AnnotationStore
from segmentation.annotations.class_changes import ClassChange
from segmentation.annotations.class_registry import ClassRegistry
from segmentation.annotations.classes import IGNORE_CLASS, LabelClass
from tracking.project.classes import assign_class, resolve_track_classes

# The keys 1 to 9 select the first classes.
MAX_SHORTCUT_DIGIT = 9


class ClassSelector(QObject):
    """A menu and a button that set the selected target's class, and add or rename classes.

    Tracks store a copy of their class, so no class is lost if the class list cannot be written.

    Args:
        parent: Parent of the menu and the dialogs. The digit keys work while it is visible.
        session: Provides and edits the project.
    """

    def __init__(self, parent: QWidget, session: VideoSession) -> None:
        super().__init__(parent)
        self._parent_widget = parent
        self._session = session
        self._store: AnnotationStore | None = None
        self.menu = QMenu("C&lass", parent)
        self.menu.aboutToShow.connect(self._fill_menu)
        self.button = create_button("", "The chosen target's class. Keys 1 to 9 set it too.", lambda: None)
        self.button.setMenu(self.menu)
        self.add_action = create_action(
            self, "&New class…", "Add a class to this folder, and give it to the target.", self._add_class
        )
        self.rename_action = create_action(
            self,
            "&Rename the class…",
            "Rename it in all videos and photos of this folder.",
            self._rename_class,
        )
        for digit in range(1, MAX_SHORTCUT_DIGIT + 1):
            slot = partial(self._select_digit, digit)
            parent.addAction(create_action(self, f"Class {digit}", "", slot, shortcuts=[str(digit)]))
        session.opened.connect(self._open_store)
        session.about_to_close.connect(self._flush_store)
        session.changed.connect(self._update_classes)

    def reload_classes(self) -> None:
        """Show the changes that the Photo workspace or another window has made to the class list."""
        if self._store:
            self._registry.reload_classes()
            self._session.changed.emit()

    def close(self) -> None:
        """Close the class list, if one is open."""
        if self._store:
            self._store.close()
        self._store = None

    @property
    def _registry(self) -> ClassRegistry:
        assert self._store
        return self._store.class_registry

    def _open_store(self) -> None:
        self.close()
        directory = self._session.root_directory
        storage_directory = settings.read_setting(directory, AnnotationStore.content_name)
        self._store = AnnotationStore(
            directory, Path(storage_directory) if storage_directory else None, exclusive=False
        )

    def _flush_store(self) -> None:
        if self._store:
            self._store.autosave.flush()

    def _update_classes(self) -> None:
        """Follow renames and merges. That is not an edit: the stored copies resolve to the same classes."""
        editor = self._session.editor
        if self._store:
            editor.project = resolve_track_classes(editor.project, self._registry)
        track = editor.selected_track
        name = track.object_class.name if track and track.object_class else "none"
        self.button.setText(f"Class: {name[:24]}".replace("&", "&&"))
        for control in self.button, self.menu.menuAction():
            control.setEnabled(track is not None)

    def _fill_menu(self) -> None:
        self.reload_classes()
        track = self._session.selected_track
        current_class = track.object_class if track else None
        self.menu.clear()
        for digit, label_class in enumerate([None, *self._registry.classes]):
            action = self.menu.addAction(label_class.name.replace("&", "&&") if label_class else "None")
            action.setCheckable(True)
            action.setChecked(label_class == current_class)
            if label_class:
                swatch_text = str(digit) if digit <= MAX_SHORTCUT_DIGIT else ""
                action.setIcon(create_swatch_icon(label_class.color, swatch_text))
            action.triggered.connect(lambda _=False, item=label_class: self._assign_class(item))
        self.menu.addSeparator()
        self.menu.addActions([self.add_action, self.rename_action])
        self.rename_action.setEnabled(current_class is not None)

    def _select_digit(self, digit: int) -> None:
        self.reload_classes()
        if digit <= len(classes := self._registry.classes):
            self._assign_class(classes[digit - 1])

    def _assign_class(self, label_class: LabelClass | None, list_changes: Sequence[ClassChange] = ()) -> None:
        registry = self._registry
        class_id = label_class.id if label_class else None
        if track := self._session.selected_track:
            if label_class and (registry.is_modified or not registry.is_stored):
                registry.save_classes()
            self._session.edit_project(
                lambda project: assign_class(project, track.id, class_id, registry),
                external_changes=list_changes,
            )

    def _add_class(self) -> None:
        if name := self._ask_name("New class", ""):
            registry = self._registry
            registry.reload_classes()
            old_classes = {item.id: item for item in registry.classes}
            registry.register_classes([(None, name)])
            # The new class may have replaced the default class of a new directory.
            new_classes = {item.id: item for item in registry.classes}
            list_changes = [
                ClassChange(registry, old_classes.get(class_id), new_classes.get(class_id))
                for class_id in new_classes | old_classes
                if old_classes.get(class_id) != new_classes.get(class_id)
            ]
            self._assign_class(registry.find_class(name), list_changes)

    def _rename_class(self) -> None:
        track = self._session.selected_track
        old_class = track.object_class if track else None
        if old_class and (name := self._ask_name("Rename the class", old_class.name)):
            self.reload_classes()
            if self._registry.find_class(name):
                dialogs.show_message(self._parent_widget, f"There is already a class named {name}.")
            elif old_class in self._registry.classes:
                change = ClassChange(self._registry, old_class, replace(old_class, name=name))
                change.set_applied(True)
                self._session.edit_project(
                    partial(resolve_track_classes, registry=self._registry), external_changes=[change]
                )

    def _ask_name(self, title: str, old_name: str) -> str | None:
        """Return the new name, or None if it is cancelled, empty, unchanged or reserved."""
        text, is_accepted = QInputDialog.getText(self._parent_widget, title, "Name", text=old_name)
        name = " ".join(text.split())
        if is_accepted and name == IGNORE_CLASS.name:
            dialogs.show_message(self._parent_widget, f"The name {name} is reserved for ignored pixels.")
            return None
        return name if is_accepted and name and name != old_name else None
