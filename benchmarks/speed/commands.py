"""Wall time of `modeseek segment` on a directory against a SLIC script, including start-up and file I/O."""

import tempfile
from pathlib import Path

from benchmarks.support.common import create_data_parser, print_table, time_python_process

BASELINE_SCRIPT = """
import sys, pathlib, numpy
from PIL import Image
from skimage.segmentation import slic
for path in sorted(pathlib.Path(sys.argv[1]).glob("*.jpg")):
    labels = slic(numpy.asarray(Image.open(path).convert("RGB")), 500)
    Image.fromarray(labels.astype("uint16")).save(pathlib.Path(sys.argv[2]) / f"{path.stem}.png")
"""


def time_commands(image_directory, output_directory):
    """Yield table rows for a first run, and for a second run that finds all outputs up to date."""
    baseline_seconds = time_python_process("-c", BASELINE_SCRIPT, image_directory, output_directory)
    for name in "`segment`, folder of 100", "The same again, resuming":
        seconds = time_python_process(
            "-m", "main", "segment", image_directory, "-o", output_directory / "batch"
        )
        yield [name, f"{seconds:.2f}", f"**{baseline_seconds / seconds:.1f}x**"]


def main():
    data_directory = create_data_parser(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as output_directory:
        rows = time_commands(data_directory / "regions", Path(output_directory))
        print_table(["Command", "Seconds", "Against a Pillow and SLIC script"], rows)


if __name__ == "__main__":
    main()
