"""Application start-up."""

import gc
import json
import os
import signal
import sys
import traceback
from pathlib import Path
from types import TracebackType

from pyqtgraph.util.garbage_collector import GarbageCollector
from PySide6.QtWidgets import QApplication

import resources
from gui.app.main_window import MainWindow
from gui.app.theme import apply_theme
from gui.widgets import dialogs
from segmentation.numerics.precompiler import get_precompiler

# How long closing waits for cancelled tasks. All work has been saved by then.
JOB_TIMEOUT_SECONDS = 0.5


def run_application(path: Path | None) -> int:
    """Show the main window, run the event loop and return the exit code.

    Args:
        path: File or directory to open, or None for the welcome page.
    """
    precompiler = get_precompiler()
    for group in "selection", "regions":  # Most sessions begin with these; the later call takes precedence.
        precompiler.prioritize_group(group)
    precompiler.start_compiling(json.loads(resources.KERNEL_MANIFEST.read_bytes()))
    application = QApplication(sys.argv[:1])
    apply_theme(application)
    # Garbage is collected in the GUI thread only: destroying a Qt object in a worker crashes.
    collector = GarbageCollector()
    window = MainWindow()
    window.job_timeout_seconds = JOB_TIMEOUT_SECONDS

    def report_exception(
        error_type: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        details = "".join(traceback.format_exception(error_type, error, trace))
        print(details, file=sys.stderr)
        if application.activeModalWidget() is None:
            dialogs.show_message(
                window, f"Something went wrong in ModeSeek. Your work is still open.\n\n{error}", details
            )

    sys.excepthook = report_exception
    signal.signal(signal.SIGINT, lambda *_: window.close())
    window.show()
    if path is not None:
        window.open_path(path)
    gc.freeze()  # Later collections then skip all that was loaded, and stay short.
    exit_code = application.exec()
    collector.timer.stop()
    precompiler.stop_compiling()
    if window.has_abandoned_tasks:  # A normal exit would join their threads.
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        os._exit(exit_code)
    return exit_code
