"""Keeps each method's result up to date with the dataset and the method's parameters."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

from PySide6.QtCore import QObject, Signal

from gui.jobs import Job
from segmentation.base.bands import Monitor
from segmentation.base.errors import InputError
from segmentation.points.color_matching import match_colors
from segmentation.points.dataset import Dataset
from segmentation.points.methods import METHODS, ParameterValues
from segmentation.points.results import ClusteringResult
from segmentation.points.worker import WorkerProcess

# Delay after a parameter change, so that a dragged slider does not start a run at every step.
DEBOUNCE_SECONDS = 0.04
STOPPED_MESSAGE = "Stopped. Press F5 to go on."


@dataclass(frozen=True)
class ComparisonEntry:
    """The latest run of one method.

    Attributes:
        parameters: The requested parameter values.
        result: The result, or None if the run failed or was stopped.
        message: Error or warning for the user, or "".
    """

    parameters: ParameterValues
    result: ClusteringResult | None = None
    message: str = ""


class MethodComparison(QObject):
    """Runs the requested methods one at a time, so that their timings are comparable.

    Args:
        parent: Qt parent.
    """

    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.job = Job(self)
        self.worker = WorkerProcess()
        self.dataset: Dataset | None = None
        self.requested_parameters: Mapping[str, ParameterValues] = {}
        self.entries: dict[str, ComparisonEntry] = {}
        self._active_request: tuple[str, ParameterValues] | None = None

    def request_results(self, dataset: Dataset | None, parameters: Mapping[str, ParameterValues]) -> None:
        """Run the methods whose dataset or parameters differ from their latest run.

        Args:
            dataset: Points to cluster, or None if there are none.
            parameters: Parameter values by method name, in run order.
        """
        is_same_dataset = dataset is self.dataset
        if self._active_request and not (is_same_dataset and self._active_request in parameters.items()):
            self._active_request = None
            self.job.cancel()
        self.entries = {
            name: entry for name, entry in self.entries.items() if name in parameters and is_same_dataset
        }
        self.dataset = dataset
        self.requested_parameters = parameters
        self._start_next_method()

    def is_pending(self, method_name: str) -> bool:
        """Return whether a method has yet to finish a run with its requested parameters.

        Args:
            method_name: Key of `requested_parameters`.
        """
        entry = self.entries.get(method_name)
        return self.dataset is not None and (
            entry is None or entry.parameters != self.requested_parameters[method_name]
        )

    def get_result(self, method_name: str) -> ClusteringResult | None:
        """Return a method's result for its requested parameters, or None.

        Args:
            method_name: Key of `METHODS`.
        """
        entry = self.entries.get(method_name)
        return entry.result if entry and not self.is_pending(method_name) else None

    def stop_clustering(self) -> None:
        """Cancel the current run, and mark every pending method as stopped."""
        self._active_request = None
        self.job.cancel()
        for name in filter(self.is_pending, self.requested_parameters):
            self.entries[name] = ComparisonEntry(self.requested_parameters[name], message=STOPPED_MESSAGE)
        self.changed.emit()

    def resume_clustering(self) -> None:
        """Run the methods that were stopped or failed."""
        self.entries = {name: entry for name, entry in self.entries.items() if entry.result}
        self._start_next_method()

    def _start_next_method(self) -> None:
        name = next(filter(self.is_pending, self.requested_parameters), None)
        if name and self.dataset and not self.job.is_running:
            parameters = self.requested_parameters[name]
            self._active_request = name, parameters
            results = [entry.result for entry in self.entries.values() if entry.result]
            # The first result with several clusters sets the colors of the others.
            reference = next((result for result in results if len(result.cluster_sizes) > 1), None)
            task = functools.partial(
                self._run_method, self.dataset, name, parameters, reference, name in self.entries
            )
            self.job.start(METHODS[name].label, task, self._store_entry)
        self.changed.emit()

    def _run_method(
        self,
        dataset: Dataset,
        method_name: str,
        parameters: ParameterValues,
        color_reference: ClusteringResult | None,
        debounce: bool,
        monitor: Monitor,
    ) -> ComparisonEntry:
        if debounce and monitor.cancel:
            monitor.cancel.wait(DEBOUNCE_SECONDS)
        try:
            METHODS[method_name].check_row_count(len(dataset.points))
            result = self.worker.call_function(
                "segmentation.points.fitting:cluster",
                dataset.points,
                method_name,
                parameters,
                dataset.truth,
                with_paths=True,
                monitor=monitor,
            )
        except InputError as error:
            return ComparisonEntry(parameters, message=str(error))
        except MemoryError:
            return ComparisonEntry(
                parameters, message="There is not enough memory for this method on this table."
            )
        except RuntimeError as error:  # A failure of one method must not block the others.
            return ComparisonEntry(parameters, message=f"Unexpected error: {str(error).splitlines()[-1]}")
        if color_reference:
            result = match_colors(result, color_reference)
        return ComparisonEntry(parameters, result, result.warning)

    def _store_entry(self, entry: ComparisonEntry) -> None:
        assert self._active_request
        method_name, _ = self._active_request
        self.entries[method_name] = entry
        self._active_request = None
        self._start_next_method()
