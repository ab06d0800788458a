"""The actions that swap, split and join tracks."""

import functools
import math
from collections.abc import Callable

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QMenu, QWidget

from gui.video.playback.player import VideoPlayer
from gui.video.session import VideoSession
from gui.widgets import dialogs
from gui.widgets.factories import create_action, create_swatch_icon
from segmentation.base.errors import InputError
from tracking.project.identity import join_tracks, split_track, swap_tracks
from tracking.project.project import Project
from tracking.project.track import Track


class IdentityActions(QObject):
    """Edits the identity of the selected track at the displayed frame. Each edit is one undo step.

    Args:
        parent: Owner of the menus, and parent of the dialogs.
        session: Provides and edits the project.
        player: Is stopped before an edit.

    Attributes:
        actions: The actions and submenus, in menu order.
    """

    message_posted = Signal(str)

    def __init__(self, parent: QWidget, session: VideoSession, player: VideoPlayer) -> None:
        super().__init__(parent)
        self._parent_widget = parent
        self._session = session
        self._player = player
        self.swap_nearest_action = create_action(
            self,
            "S&wap with the nearest target",
            "From this frame on, exchange the identities of the chosen target and the one nearest to it.",
            self._swap_with_nearest,
            shortcuts=["Shift+S"],
        )
        self.split_action = create_action(
            self,
            "&Split the track here",
            "Make a new target of this frame and those after it.",
            self._split_track,
        )
        self.swap_menu = QMenu("Swap from here with", parent)
        self.join_menu = QMenu("&Join with", parent)
        self.swap_menu.aboutToShow.connect(
            functools.partial(self._fill_menu, self.swap_menu, self._swap_tracks)
        )
        self.join_menu.aboutToShow.connect(
            functools.partial(self._fill_menu, self.join_menu, self._join_tracks)
        )
        self.actions = [
            self.swap_nearest_action,
            self.swap_menu.menuAction(),
            self.split_action,
            self.join_menu.menuAction(),
        ]
        session.changed.connect(self._update_actions)

    def _update_actions(self) -> None:
        track_count = len(self._session.project.tracks)
        for action in self.actions:
            action.setEnabled(track_count >= (1 if action is self.split_action else 2))

    def _list_other_tracks(self) -> list[tuple[float, Track]]:
        """Return the unselected tracks with their distances, nearest first. No position gives infinity."""
        session = self._session
        selected_track = session.selected_track
        origin = selected_track.get_center(session.frame_index) if selected_track else None
        entries = []
        for track in session.project.tracks:
            if track is not selected_track:
                center = track.get_center(session.frame_index)
                entries.append((math.dist(origin, center) if origin and center else math.inf, track))
        return sorted(entries, key=lambda entry: entry[0])

    def _fill_menu(self, menu: QMenu, edit: Callable[[int], None]) -> None:
        self._player.hold_frame()
        menu.clear()
        create_icon = functools.cache(create_swatch_icon)
        for _, track in self._list_other_tracks():
            action = menu.addAction(create_icon(track.label.color), track.label.name.replace("&", "&&"))
            action.triggered.connect(lambda _=False, track_id=track.id: edit(track_id))

    def _swap_with_nearest(self) -> None:
        self._player.hold_frame()
        distance, track = self._list_other_tracks()[0]
        if math.isfinite(distance):
            self._swap_tracks(track.id)
        else:
            self.message_posted.emit(
                "Two targets must have a position in this frame. Or use Swap from here with."
            )

    def _swap_tracks(self, other_id: int) -> None:
        frame_index = self._session.frame_index
        if (track := self._session.selected_track) and (other := self._session.project.get_track(other_id)):
            self._apply_edit(
                lambda project: swap_tracks(project, track, other, frame_index),
                f"Swapped {track.label.name} and {other.label.name} from frame {frame_index} on.",
            )

    def _join_tracks(self, other_id: int) -> None:
        if (track := self._session.selected_track) and (other := self._session.project.get_track(other_id)):
            self._session.select_track(track.id)
            self._apply_edit(
                lambda project: join_tracks(project, track, other),
                f"Joined {other.label.name} into {track.label.name}.",
            )

    def _split_track(self) -> None:
        self._player.hold_frame()
        session = self._session
        if (track := session.selected_track) and self._apply_edit(
            lambda project: split_track(project, track, session.frame_index),
            f"Split {track.label.name} at frame {session.frame_index}.",
        ):
            session.select_track(session.project.tracks[-1].id)

    def _apply_edit(self, change: Callable[[Project], Project], message: str) -> bool:
        """Return whether the edit was possible. Otherwise the reason is shown."""
        try:
            self._session.edit_project(change)
        except InputError as error:
            dialogs.show_message(self._parent_widget, f"{error}.")
            return False
        self.message_posted.emit(message)
        return True
