"""Duration, peak memory and boundary accuracy of `segment` on large images."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage.segmentation import find_boundaries, slic

from benchmarks.support.common import create_data_parser, print_table, run_python, time_call
from segmentation import read_image, segment
from segmentation.base.parameters import SegmentationMethod

MEGAPIXEL_COUNTS = 12, 50, 150


def _measure_speed(paths, temporary_directory):
    for path in paths:
        image = read_image(path)
        _, slic_seconds = time_call(slic, image, 2000)
        for method in SegmentationMethod:
            segment(image[:900, :900], method, spatial_bandwidth=30).merged()
            result, seconds = time_call(segment, image, method)
            _, merge_seconds = time_call(result.merged)
            narrow_seconds, wide_seconds = (
                time_call(segment, image, method, spatial_bandwidth=bandwidth)[1] for bandwidth in (6, 48)
            )
            command_seconds, peak_mib = run_python(
                "-m",
                "main",
                "segment",
                path,
                "--method",
                method,
                "-o",
                temporary_directory / "out.png",
                "--overwrite",
            )
            cells = (
                f"{seconds:.2f}",
                f"**{slic_seconds / seconds:.0f}x**",
                f"{merge_seconds:.2f}",
                f"{wide_seconds / narrow_seconds:.2f}",
                f"{command_seconds:.1f}",
                f"{peak_mib:.0f}",
            )
            yield [f"{image.size / 3e6:.0f} MP", method.label, *cells]


def _compute_color_error(labels, image):
    """Return the mean Lab distance between a pixel and the mean color of its region."""
    lab = cv2.cvtColor(image / np.float32(255), cv2.COLOR_RGB2Lab).reshape(-1, 3)
    sizes = np.maximum(np.bincount(labels.ravel()), 1)
    means = np.transpose([np.bincount(labels.ravel(), channel) / sizes for channel in lab.T])
    return np.linalg.norm(lab - means[labels.ravel()], axis=1).mean()


def _compute_edge_strength(labels, image):
    """Return the mean gradient magnitude on the boundaries, relative to that of the whole image."""
    gray = cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32), (0, 0), 1)
    magnitude = np.hypot(*np.gradient(gray))
    return magnitude[find_boundaries(labels)].mean() / magnitude.mean()


def _measure_upsampling_error(paths):
    """Compare exact, edge-aware and nearest-neighbor results at the same count of 1,000 regions."""
    for path in paths:
        image = read_image(path)
        fast_labels, exact_labels = (segment(image, exact=exact).merged(1000) for exact in (False, True))
        factor = segment(image).plan.downsampling_factor
        nearest_labels = (
            fast_labels[factor // 2 :: factor, factor // 2 :: factor]
            .repeat(factor, axis=0)
            .repeat(factor, axis=1)
        )
        crop = np.s_[: len(image) - factor, : image.shape[1] - factor]
        scores = (
            f"{_compute_color_error(labels[crop], image[crop]):.2f}, "
            f"{_compute_edge_strength(labels[crop], image[crop]):.2f}"
            for labels in (exact_labels, fast_labels, nearest_labels)
        )
        yield [f"{image.size / 3e6:.0f} MP", *scores]


def _measure_scaling(path, temporary_directory):
    """Enlarge the image by tiling, which keeps the amount of detail per pixel constant."""
    image = read_image(path)
    for megapixels in MEGAPIXEL_COUNTS:
        height = int((megapixels * 1e6 / 1.5) ** 0.5)
        tiled = np.pad(image, [(0, 2 * height), (0, 2 * height), (0, 0)], "symmetric")[
            :height, : height * 3 // 2
        ]
        Image.fromarray(tiled).save(temporary_directory / "tiled.jpg", quality=92)
        _, seconds = time_call(segment, np.ascontiguousarray(tiled))
        command_seconds, peak_mib = run_python(
            "-m",
            "main",
            "segment",
            temporary_directory / "tiled.jpg",
            "-o",
            temporary_directory / "out.tif",
            "--overwrite",
        )
        yield [megapixels, f"{seconds:.2f}", f"{command_seconds:.1f}", f"{peak_mib:,.0f}"]


def main():
    paths = sorted((create_data_parser(__doc__).parse_args().data / "large").glob("*.jpg"))
    with tempfile.TemporaryDirectory() as temporary_directory:
        header = (
            "`segment`, s",
            "Against `slic(image, 2000)`",
            "`merged()`, s",
            "Spatial 48 over 6",
            "Command, s",
            "Its peak, MiB",
        )
        print_table(["Photo", "Method", *header], _measure_speed(paths, Path(temporary_directory)))
        print_table(
            ["Megapixels", "`segment`, s", "Command, s", "Its peak, MiB"],
            _measure_scaling(paths[-1], Path(temporary_directory)),
        )
    print_table(
        ["Colour error, edge strength", "Full size", "Snapped back", "Not snapped"],
        _measure_upsampling_error(paths),
    )


if __name__ == "__main__":
    main()
