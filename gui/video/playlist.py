"""Navigation between the videos of a directory."""

from PySide6.QtCore import QObject

from gui.video.session import VideoSession
from gui.widgets.factories import create_action


class PlaylistActions(QObject):
    """The Previous video and Next video actions. They are hidden while there is only one video.

    Args:
        session: Lists and opens the videos.
    """

    def __init__(self, session: VideoSession) -> None:
        super().__init__(session)
        self._session = session
        self.previous_action = create_action(
            self,
            "Previous video",
            "Open the previous video of this folder.",
            lambda: session.step_videos(-1),
            shortcuts=["PgUp", "Ctrl+Left"],
            icon_name="chevron-left",
        )
        self.next_action = create_action(
            self,
            "Next video",
            "Open the next video of this folder.",
            lambda: session.step_videos(1),
            shortcuts=["PgDown", "Ctrl+Right"],
            icon_name="chevron-right",
        )
        self.actions = [self.previous_action, self.next_action]
        session.load_job.changed.connect(self._update_actions)
        self._update_actions()

    def _update_actions(self) -> None:
        video_count = len(self._session.video_paths)
        for action, offset in (self.previous_action, -1), (self.next_action, 1):
            action.setVisible(video_count > 1)
            action.setEnabled(0 <= self._session.requested_video_index + offset < video_count)
