"""Times every feature through the window, the command and the API, on a usual input and on ten times that.

The inputs are generated. Without a display, set QT_QPA_PLATFORM=offscreen.
"""

import argparse
import importlib
import tempfile
from pathlib import Path

from benchmarks.support.common import print_table

WORKSPACES = "photo", "video", "points"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", nargs="?", choices=WORKSPACES, help="time only this one")
    selected_workspace = parser.parse_args().workspace
    for name in [selected_workspace] if selected_workspace else WORKSPACES:
        module = importlib.import_module(f"benchmarks.gui.{name}_workspace")
        print(f"\n{module.__doc__.splitlines()[0]}")
        with tempfile.TemporaryDirectory() as temporary_directory:
            print_table(
                ["Feature", "Interface", "Usual, s", "Ten times, s", "Longest block, ms"],
                (
                    [
                        feature,
                        interface,
                        f"{usual:.3f}",
                        f"{large:.3f}",
                        "" if block is None else f"{1000 * block:.0f}",
                    ]
                    for feature, interface, usual, large, block in module.measure_features(
                        Path(temporary_directory)
                    )
                ),
            )


if __name__ == "__main__":
    main()
