"""Applies mask edits in submission order, computing the slow ones in the background."""

from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from gui.jobs import Job
from segmentation.annotations.prompt import Prompt
from segmentation.base.bands import Monitor
from segmentation.editing.mask_target import MaskTarget
from segmentation.geometry.mask_patch import MaskPatch
from segmentation.selection.applied_prediction import AppliedPrediction
from segmentation.selection.backend import DEFAULT_SELECTION_BACKEND, SelectionRequest

Target = TypeVar("Target", bound=MaskTarget)
Snapshot = TypeVar("Snapshot")
Result = TypeVar("Result")

JOB_TITLE = "Selecting"


class ClickPreview(NamedTuple):
    """The approximate effect of a prompt.

    Attributes:
        patch: Pixels that would change, in the coordinates of `pyramid_level`.
        pyramid_level: Level whose image is 2**pyramid_level times smaller than the original.
        positive: Whether the pixels would be added or removed.
    """

    patch: MaskPatch
    pyramid_level: int
    positive: bool


@dataclass(frozen=True)
class _EditTask(Generic[Target]):
    """An edit that runs on the GUI thread; see `EditQueue.submit_edit`."""

    target: Target
    edit: Callable[[Target], object]


@dataclass(frozen=True)
class _PromptTask(Generic[Target]):
    """A prompt for the target's predictor; see `EditQueue.submit_prompt`. None cycles the last prompt."""

    target: Target
    prompt: Prompt | None


@dataclass(frozen=True)
class _ComputeTask(Generic[Target]):
    """An edit that needs a background computation; see `EditQueue.submit_computation`."""

    target: Target
    take_snapshot: Callable[[Target], Any]
    compute_result: Callable[[Any], Any]
    apply_result: Callable[[Target, Any], object]


class EditQueue(QObject, Generic[Target]):
    """A FIFO queue of edits. Each task is bound to its `MaskTarget` on submission and is one undo step.

    Args:
        parent: Qt parent.
        get_target: Returns the target that is displayed, or None. Submissions without one are ignored.

    Attributes:
        job: Runs the computation of the first task.
        protects_objects: Whether edits leave the pixels of finished objects alone.
        backend: The key of `SELECTION_BACKENDS` that predicts prompts.
    """

    changed = Signal()
    """The state of the job, or the undo steps of a tool, changed."""
    drained = Signal()
    """A background task finished and no tasks remain."""
    prompt_rejected = Signal()
    """A click or stroke was ignored because its target created no request for it."""
    gesture_rejected = Signal(str)
    """A tool's gesture had no effect; the string gives the reason."""
    prompt_applied = Signal(int)
    """A prediction was applied to a mask that is the result of this many prompts."""
    cycle_rejected = Signal(str)
    """`submit_candidate_cycle` changed nothing, for this reason."""
    backend_changed = Signal()
    provisional_change_updated = Signal()
    _provisional_change_found = Signal(object, object)

    def __init__(self, parent: QObject, get_target: Callable[[], Target | None]) -> None:
        super().__init__(parent)
        self.job = Job(self)
        self.protects_objects = True
        self._get_target = get_target
        self._tasks: deque[_EditTask[Target] | _PromptTask[Target] | _ComputeTask[Target]] = deque()
        self.backend = DEFAULT_SELECTION_BACKEND
        self._provisional_change: ClickPreview | None = None
        self._last_prediction: tuple[Target, Hashable, AppliedPrediction] | None = None
        self.job.changed.connect(self.changed)
        self.job.changed.connect(self._clear_provisional_change)
        self._provisional_change_found.connect(
            self._set_provisional_change, Qt.ConnectionType.QueuedConnection
        )

    @property
    def target(self) -> Target | None:
        """The target that is displayed."""
        return self._get_target()

    @property
    def has_pending_tasks(self) -> bool:
        """Whether the displayed target has unfinished tasks."""
        target = self.target
        return any(task.target == target for task in self._tasks)

    @property
    def provisional_change(self) -> ClickPreview | None:
        """The coarse result of a slow prediction that is running for the displayed target."""
        return self._provisional_change if self._tasks and self._tasks[0].target == self.target else None

    def set_backend(self, backend: str) -> None:
        """Choose the backend of the predictions that have not started yet.

        Args:
            backend: A key of `SELECTION_BACKENDS`.
        """
        if backend != self.backend:
            self.backend = backend
            self.backend_changed.emit()

    def submit_candidate_cycle(self) -> None:
        """Queue the replacement of the last prompt's mask by the next one that fits the prompt."""
        if target := self.target:
            self._tasks.append(_PromptTask(target, None))
            self._run_tasks()

    def submit_prompt(self, prompt: Prompt, target: Target | None = None) -> None:
        """Queue a prediction and the application of its result.

        Args:
            prompt: Click, stroke or box within the target's bounds.
            target: Target to edit; by default the displayed one.
        """
        if target := target or self.target:
            self._tasks.append(_PromptTask(target, prompt))
            self._run_tasks()

    def submit_edit(self, edit: Callable[[Target], object]) -> None:
        """Queue a fast edit of the displayed target. It runs immediately if the queue is empty.

        Args:
            edit: Modifies the target, on the GUI thread.
        """
        if target := self.target:
            self._tasks.append(_EditTask(target, edit))
            self._run_tasks()

    def submit_computation(
        self,
        take_snapshot: Callable[[Target], Snapshot],
        compute_result: Callable[[Snapshot], Result],
        apply_result: Callable[[Target, Result], object],
    ) -> None:
        """Queue a slow edit of the displayed target.

        Args:
            take_snapshot: Copies the input from the target when the task starts, on the GUI thread.
            compute_result: Maps the snapshot to a result, on a worker thread.
            apply_result: Modifies the target with the result, on the GUI thread.
        """
        if target := self.target:
            self._tasks.append(_ComputeTask(target, take_snapshot, compute_result, apply_result))
            self._run_tasks()

    def continue_gesture(self, edit: Callable[[Target], object]) -> None:
        """Apply part of a gesture without ending the undo step.

        If tasks are pending, the edit is queued instead. Otherwise a brush stroke could become part of
        the object that an earlier, still pending Enter creates.

        Args:
            edit: Modifies the displayed target, on the GUI thread.
        """
        if self.has_pending_tasks:
            self.submit_edit(edit)
        elif target := self.target:
            edit(target)

    def commit_gesture(self) -> None:
        """End the undo step of the displayed target."""
        if target := self.target:
            target.commit_edit()

    def cancel_pending_tasks(self) -> bool:
        """Discard the tasks of the displayed target, and return whether there were any."""
        if had_tasks := self.has_pending_tasks:
            self._discard_tasks(self.target)
        return had_tasks

    def cancel_all_tasks(self) -> bool:
        """Discard the tasks of every target, and return whether there were any."""
        had_tasks = bool(self._tasks)
        self._tasks.clear()
        self.job.cancel()
        return had_tasks

    def _discard_tasks(self, target: Target | None) -> None:
        self._tasks = deque(task for task in self._tasks if task.target != target)
        self.job.cancel()
        self._run_tasks()

    def _run_tasks(self) -> None:
        """Run tasks until one starts the job. That task stays in the queue until its result is applied."""
        while self._tasks and not self.job.is_running:
            task = self._tasks[0]
            if isinstance(task, _PromptTask):
                if task.prompt is None:
                    self._start_candidate_cycle(task.target)
                else:
                    self._start_prediction(task.target, task.prompt)
            elif isinstance(task, _ComputeTask):
                self._start_computation(task)
            else:
                self._tasks.popleft()
                task.edit(task.target)
                task.target.commit_edit()

    def _start_computation(self, task: _ComputeTask[Target]) -> None:
        snapshot = task.take_snapshot(task.target)
        self._start_job(task.target, lambda _: task.compute_result(snapshot), task.apply_result)

    def _start_prediction(self, target: Target, prompt: Prompt) -> None:
        request = target.create_request(prompt, protect=self.protects_objects)
        if request is None:
            self._tasks.popleft()
            if len(prompt.pixels):
                self.prompt_rejected.emit()
            return

        def apply_change(target: Target, change: MaskPatch) -> None:
            revision = target.revision
            target.apply_patch(change, prompt.positive, request.prompt)
            # A video target declines a separate object, which a candidate cycle must then not add either.
            is_declined = target.revision == revision and change.mask.any()
            prediction = target, target.revision, AppliedPrediction(request, change)
            self._last_prediction = None if is_declined else prediction
            self.prompt_applied.emit(len(request.previous_prompts) + 1)

        self._start_job(target, self._create_prediction_task(target, request), apply_change)

    def _start_candidate_cycle(self, target: Target) -> None:
        if self._last_prediction is None or self._last_prediction[:2] != (target, target.revision):
            self._tasks.popleft()
            self.cycle_rejected.emit("Whole or part applies right after a click.")
            return
        last = self._last_prediction[2]
        request = last.create_next_request()

        def apply_change(target: Target, change: MaskPatch) -> None:
            revision = target.revision
            target.apply_patch(change, request.prompt.positive)
            target.apply_patch(last.find_reverted_pixels(change), not request.prompt.positive)
            self._last_prediction = target, target.revision, AppliedPrediction(request, change)
            if target.revision == revision:
                self.cycle_rejected.emit("No other mask fits this click.")

        self._start_job(target, self._create_prediction_task(target, request), apply_change)

    def _create_prediction_task(
        self, target: Target, request: SelectionRequest
    ) -> Callable[[Monitor], MaskPatch]:
        predictor, backend = target.predictor, self.backend

        def predict_change(monitor: Monitor) -> MaskPatch:
            def report_change(patch: MaskPatch, level: int) -> None:
                self._provisional_change_found.emit(
                    monitor, ClickPreview(patch, level, request.prompt.positive)
                )

            monitored_request = replace(request, monitor=monitor, on_provisional_change=report_change)
            return predictor.predict_change(monitored_request, backend=backend)

        return predict_change

    def _set_provisional_change(self, monitor: Monitor, change: ClickPreview) -> None:
        if not (monitor.cancel and monitor.cancel.is_set()):
            self._provisional_change = change
            self.provisional_change_updated.emit()

    def _clear_provisional_change(self) -> None:
        if self._provisional_change:
            self._provisional_change = None
            self.provisional_change_updated.emit()

    def _start_job(
        self,
        target: Target,
        compute_result: Callable[[Monitor], Result],
        apply_result: Callable[[Target, Result], object],
    ) -> None:
        revision = target.revision

        def handle_result(result: Result) -> None:
            # If the mask changed during the computation, the task stays in the queue and is repeated.
            if target.revision == revision:
                self._tasks.popleft()
                apply_result(target, result)
                target.commit_edit()
            self._run_tasks()
            if not self._tasks:
                self.drained.emit()

        def handle_error(message: str) -> None:
            self._discard_tasks(target)
            self.job.failed.emit(message)

        self.job.start(JOB_TITLE, compute_result, handle_result, handle_error)
        if not self.job.is_running:  # The job has been shut down, so no task can finish.
            self._tasks.clear()
