"""A `WindowDriver` for the Video workspace."""

from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest

from gui.app.workspace_registry import VIDEO_WORKSPACE
from tests.support.window_driver import LEFT, WindowDriver


class VideoDriver(WindowDriver):
    """Drives the Video workspace of the window that `driver` drives."""

    def __init__(self, driver):
        super().__init__(driver.window, driver.qtbot)
        self.workspace = driver.window.get_workspace(VIDEO_WORKSPACE)
        self.session = self.workspace.session
        self.player = self.workspace.player

    @property
    def canvas(self):
        return self.workspace.canvas

    @property
    def track(self):
        return self.session.selected_track

    def draw_box(self, center, radius=12):
        """Drag a square box with half-width `radius` around the (x, y) `center`, in frame pixels."""
        # `drag_mouse` adds 0.5 to reach pixel centers.
        x, y = center[0] - 0.5, center[1] - 0.5
        self.drag_mouse((x - radius, y - radius), (x, y), (x + radius, y + radius))

    def seek_frame(self, frame_index):
        """Click the timeline at `frame_index`, and wait until the window is idle."""
        timeline = self.workspace.playback_controls.timeline
        QTest.mouseClick(timeline, LEFT, pos=QPoint(round(timeline.map_frame_to_x(frame_index)), 20))
        self.wait_until_idle()
