"""Times the first run of the window, on an empty Numba cache, and closing it at several stages.

Every run is a new process, timed from its launch. Without a display, set QT_QPA_PLATFORM=offscreen.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import resources
from benchmarks.support.common import print_table

# Imports nothing that the application would not, and reports each stage with the CPU time used so far.
SESSION_SCRIPT = """
import json, sys, time, main, resources
from PySide6.QtCore import QSettings, QTimer
from gui.app import application
from segmentation.numerics.precompiler import get_precompiler

photo, settings_directory, last_stage = sys.argv[1:]
QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, settings_directory)

class Window(application.MainWindow):
    def show(self):
        super().show()
        source, precompiler = self.photo_workspace.region_source, get_precompiler()
        self.conditions = {
            "window": lambda: True,
            "first regions": lambda: source.draft or source.current_view,
            "full-quality regions": lambda: source.is_final,
        }
        for group in json.loads(resources.KERNEL_MANIFEST.read_bytes()):
            self.conditions[f"{group} compiled"] = lambda group=group: not precompiler.is_group_pending(group)
        self.poll_time, self.longest_block = None, 0
        self.timer = QTimer(self, interval=20, timeout=self.poll_stages)
        self.timer.start()

    def poll_stages(self):
        now = time.time()
        self.longest_block = max(self.longest_block, now - (self.poll_time or now))
        self.poll_time = now
        for stage in [stage for stage, condition in self.conditions.items() if condition()]:
            del self.conditions[stage]
            print(json.dumps([stage, now, time.process_time(), self.longest_block]), flush=True)
            if stage == last_stage or not self.conditions:
                self.timer.stop()
                self.close()
                return

application.MainWindow = Window
main.main([photo])
"""
CLOSING_STAGES = "window", "first regions", "all"


def run_session(directory: Path, last_stage: str) -> list[list[str]]:
    """Open a sample photo, close the window at a stage, and return a table row for each stage.

    Args:
        directory: Holds the photo, the settings and Numba's cache.
        last_stage: The name of a stage, or "all".
    """
    photo = shutil.copy(resources.get_sample_path("Coffee"), directory)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(directory / "cache")}
    environment.pop("NUMBA_CACHE_LOCATOR_CLASSES", None)
    command = [sys.executable, "-c", SESSION_SCRIPT, photo, directory, last_stage]
    start_time = time.time()
    process = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
    exit_time = time.time()
    stages = [json.loads(line) for line in process.stdout.splitlines()]
    rows = [
        [stage, f"{stage_time - start_time:.1f}", f"{cpu_seconds:.1f}", f"{1000 * block_seconds:.0f}"]
        for stage, stage_time, cpu_seconds, block_seconds in stages
    ]
    return [*rows, ["closing then takes", f"{exit_time - stages[-1][1]:.2f}", "", ""]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="*", default=CLOSING_STAGES, help="close at each of these stages")
    header = ["Stage", "From launch, s", "Window's CPU, s", "Longest block so far, ms"]
    for last_stage in parser.parse_args().stages:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
            for title in ("First run", "Second run")[: 1 + (last_stage == "all")]:
                print(f"\n{title}, closed at: {last_stage}")
                print_table(header, run_session(Path(directory), last_stage))


if __name__ == "__main__":
    main()
