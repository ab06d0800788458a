"""The bar that asks what a click on a separate object means."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame

from gui.video.canvas import VideoCanvas
from gui.video.session import VideoSession
from gui.video.track.target_editor import TargetEditor
from gui.widgets.factories import create_button, create_label, create_row

# Distance from the top left corner of the canvas, in logical pixels.
MARGIN = 10
MAX_NAME_WIDTH = 110


class ObjectOfferBar(QFrame):
    """Shown over the canvas while `TargetEditor.offer` is set. The canvas previews the object.

    Args:
        canvas: Qt parent.
        session: Provides the name of the target.
        target_editor: Holds the offer, and applies the answer.
    """

    def __init__(self, canvas: VideoCanvas, session: VideoSession, target_editor: TargetEditor) -> None:
        super().__init__(canvas, frameShape=QFrame.Shape.StyledPanel)
        self._canvas = canvas
        self._session = session
        self._target_editor = target_editor
        self.new_target_button = create_button(
            "New target", "Track it as another target. (Enter or N)", target_editor.add_target, primary=True
        )
        self.add_button = create_button(
            "", "It is another part of the chosen target.", target_editor.add_offer_to_target
        )
        self.move_button = create_button(
            "", "The chosen target is on the wrong object in this frame.", target_editor.move_target_to_offer
        )
        cancel_button = create_button("Cancel", "Ignore the click. (Esc)", target_editor.dismiss_offer)
        buttons = self.new_target_button, self.add_button, self.move_button, cancel_button
        for button in buttons:
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        layout = create_row(create_label("A separate object:"), *buttons)
        layout.setContentsMargins(8, 4, 6, 4)
        self.setLayout(layout)
        self.setAutoFillBackground(True)
        self.setCursor(Qt.CursorShape.ArrowCursor)
        # Otherwise a click between the buttons would reach the canvas.
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.hide()
        target_editor.offer_changed.connect(self._update_widgets)

    def _update_widgets(self) -> None:
        offer = self._target_editor.offer
        self._canvas.offered_patch = offer.patch if offer else None
        self._canvas.schedule_redraw()
        self.setVisible(offer is not None)
        if offer and (track := self._session.project.get_track(offer.target.track_id)):
            name = self.fontMetrics().elidedText(
                track.label.name, Qt.TextElideMode.ElideMiddle, MAX_NAME_WIDTH
            )
            self.add_button.setText(f"Add to {name}".replace("&", "&&"))
            self.move_button.setText(f"Move {name} here".replace("&", "&&"))
            self.add_button.setVisible(offer.target.revision is not None)  # A box alone has no parts.
            self.adjustSize()
            # The bar goes to the bottom if it would cover the object.
            is_covering = self._canvas.map_to_scene(offer.patch.box[:2]).y() < self.height() + 2 * MARGIN
            self.move(MARGIN, self._canvas.height() - self.height() - MARGIN if is_covering else MARGIN)
