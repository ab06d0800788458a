"""Converts the user's boxes and clicks into manual frames."""

import contextlib
from functools import partial

from PySide6.QtCore import QObject, QSignalBlocker, Signal

from gui.jobs import Job
from gui.tools.edit_queue import EditQueue
from gui.video.playback.player import VideoPlayer
from gui.video.session import VideoSession
from segmentation.annotations.prompt import Prompt
from segmentation.base.errors import InputError
from segmentation.geometry.coordinates import Rectangle
from tracking.project.mask_target import EditableFrame, SeparateObject, VideoMaskTarget
from tracking.project.track import MAX_TRACK_COUNT


class TargetEditor(QObject):
    """Edits the selected track in the displayed frame, and creates a track if there is none.

    Args:
        session: The open video and its project.
        player: Provides the displayed frame.

    Attributes:
        edit_queue: Queue of mask edits, which any `EditingTool` can use.
        offer: A click on a separate object that awaits the user's choice, or None.
    """

    offer_changed = Signal()

    def __init__(self, session: VideoSession, player: VideoPlayer) -> None:
        super().__init__(session)
        self._session = session
        self._player = player
        self._frame: EditableFrame | None = None
        self._target: VideoMaskTarget | None = None
        self.offer: SeparateObject | None = None
        self.edit_queue = EditQueue(self, self._get_target)
        self._warm_up_job = Job(self)
        self._warm_up_key: object = None
        player.became_idle.connect(self._warm_up_predictor)
        player.frame_shown.connect(self.dismiss_offer)
        session.changed.connect(self.dismiss_offer)
        session.about_to_close.connect(self._finish_pending_tasks)
        session.opened.connect(self.edit_queue.cancel_all_tasks)
        session.edit_reverted.connect(lambda: self._frame and self._frame.prompts_by_track.clear())

    def set_box(self, box: Rectangle) -> None:
        """Set the track's box, and predict its mask if the track uses masks and the box does not keep one.

        Args:
            box: (x, y, width, height) in pixels.
        """
        session = self._session
        gesture = object()
        track_id = (session.selected_track or session.add_track(gesture=gesture)).id
        self._create_target(track_id, gesture).set_box(box)
        self.fill_box_with_mask(gesture)
        session.commit_edit()

    def fill_box_with_mask(self, gesture: object) -> None:
        """Predict a mask from the track's box, if the track uses masks and has none in this frame.

        Args:
            gesture: Merge token of the undo step that the mask joins.
        """
        track = self._session.selected_track
        frame_index = self._session.frame_index
        if (
            track
            and track.wants_masks
            and not track.masks[frame_index]
            and (box := track.get_box(frame_index))
        ):
            target = self._create_target(track.id, gesture)
            with contextlib.suppress(InputError):  # A tracked box can lie outside the frame.
                self.edit_queue.submit_prompt(Prompt.from_rectangle(box, target.bounds), target)

    def submit_click(self, x: float, y: float, positive: bool) -> None:
        """Queue a click prompt. A click outside the frame is ignored.

        Args:
            x: Column in pixels.
            y: Row in pixels.
            positive: True adds the clicked object to the mask, False removes it.
        """
        session = self._session
        self.dismiss_offer()
        if self._get_frame().bounds.contains_point(x, y) and (positive or session.selected_track):
            gesture = object()
            track = session.selected_track or session.add_track(gesture=gesture)
            target = self._create_target(track.id, gesture)
            self.edit_queue.submit_prompt(Prompt.from_click(int(x), int(y), positive), target)

    def prepare_drawing(self) -> None:
        """Keep the displayed frame, and create a track if there is none, in the stroke's undo step."""
        self._player.hold_frame()
        self.dismiss_offer()
        if self._session.is_ready and self._session.selected_track is None:
            gesture = object()
            self._target = self._create_target(self._session.add_track(gesture=gesture).id, gesture)

    def add_target(self) -> None:
        """Add a track and select it. It starts from the offered object, if there is one."""
        if len(self._session.project.tracks) >= MAX_TRACK_COUNT:
            self.edit_queue.job.failed.emit(f"A video can have at most {MAX_TRACK_COUNT} targets.")
        elif offer := self.offer:
            gesture = object()
            target = self._create_target(self._session.add_track(gesture=gesture).id, gesture)
            target.replace_mask(offer.patch, offer.prompt)
            target.commit_edit()
        else:
            self._session.add_track()

    def add_offer_to_target(self) -> None:
        """Add the offered object to the mask of the track that it was clicked for."""
        if offer := self.offer:
            offer.target.combine_patch(offer.patch, True, offer.prompt)
            offer.target.commit_edit()

    def move_target_to_offer(self) -> None:
        """Replace that track's result in the frame by the offered object."""
        if offer := self.offer:
            offer.target.replace_mask(offer.patch, offer.prompt)
            offer.target.commit_edit()

    def dismiss_offer(self) -> None:
        """Discard the offer, if there is one."""
        if self.offer:
            self.offer = None
            self.offer_changed.emit()

    def _show_offer(self, offer: SeparateObject) -> None:
        if offer.target.frame.pyramid is self._player.pyramid:
            self.offer = offer
            self.offer_changed.emit()

    def _create_target(self, track_id: int, gesture: object) -> VideoMaskTarget:
        return VideoMaskTarget(self._session.editor, self._get_frame(), track_id, gesture, self._show_offer)

    def _get_frame(self) -> EditableFrame:
        if self._frame is None or self._frame.pyramid is not self._player.pyramid:
            self._frame = EditableFrame(self._session.frame_index, self._player.pyramid)
            self._target = None
        return self._frame

    def _get_target(self) -> VideoMaskTarget | None:
        track = self._session.selected_track
        if track is None or not self._player.pyramid:
            return None
        target = self._create_target(track.id, object())
        if target != self._target:  # An equal target is reused, because it holds the unfinished gesture.
            self._target = target
        return self._target

    def _finish_pending_tasks(self) -> None:
        # Blocks `drained`, which would start a deferred tracking run while the video closes.
        with QSignalBlocker(self.edit_queue):
            self.edit_queue.job.wait_until_finished()

    def _warm_up_predictor(self) -> None:
        """Prepare the predictor for the displayed frame if a click on it is likely."""
        track = self._session.selected_track
        is_click_likely = track is None or track.wants_masks or not track.has_box.any()
        backend = self.edit_queue.backend
        # Encoding is slow and can be cancelled, so that of a frame that the user has left is superseded.
        if is_click_likely and (backend == "neural" or not self._warm_up_job.is_running):
            predictor = self._get_frame().predictor
            if (predictor, backend) != self._warm_up_key:
                self._warm_up_key = predictor, backend
                self._warm_up_job.start(
                    "", partial(predictor.prepare_predictor, backend=backend), lambda _: None
                )
