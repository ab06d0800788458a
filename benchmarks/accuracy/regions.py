"""Speed and accuracy of `segment` on small images, against scikit-image and OpenCV in the same run."""

import functools

import cv2
import numpy as np
from skimage.segmentation import quickshift, slic
from sklearn.metrics import adjusted_rand_score

from benchmarks.support.common import (
    compute_achievable_accuracy,
    compute_contingency_tables,
    create_data_parser,
    print_table,
    read_annotated_images,
    time_call,
)
from segmentation import segment
from segmentation.base.parameters import SegmentationMethod

EXACT_OPTIONS = {"exact": True, "min_size": 0, "connected": False}
# The QuickShift parameters of the comparison with scikit-image.
COLOR_BANDWIDTH = 5
MAX_DISTANCE = 2


def _time_segmenter(segmenter, samples):
    """Return the result for each sample and the mean duration in milliseconds, after one warm-up call."""
    segmenter(samples[0].image)
    results, seconds = zip(*(time_call(segmenter, sample.image) for sample in samples), strict=True)
    return results, 1000 * np.mean(seconds)


def _create_segmenter(method, **options):
    return lambda image: segment(image, method, **options).labels


def _format_accuracy(label_maps, samples):
    """Return the mean achievable segmentation accuracy (ASA), followed by the mean region count."""
    accuracies = [
        compute_achievable_accuracy(compute_contingency_tables(labels, sample.segmentations))
        for labels, sample in zip(label_maps, samples, strict=True)
    ]
    region_count = np.mean([len(np.unique(labels)) for labels in label_maps])
    return f"{np.mean(accuracies):.3f} ({region_count:,.0f})"


def _compute_rand_indices(label_maps, other_label_maps):
    pairs = zip(label_maps, other_label_maps, strict=True)
    return np.array([adjusted_rand_score(first.ravel(), second.ravel()) for first, second in pairs])


def _format_agreement(rand_indices, samples, segmenter, baseline):
    """Summarize the agreement. The baseline breaks ties randomly, so low scores are retested with dither."""
    generator = np.random.default_rng(0)
    outliers = [samples[index].image for index in np.flatnonzero(rand_indices < 0.98)]
    dithered = [(image * 0.996 + generator.random(image.shape)) / 255 for image in outliers]
    dithered_indices = _compute_rand_indices(map(segmenter, dithered), map(baseline, dithered))
    summary = f"median {np.median(rand_indices):.4f}, mean {rand_indices.mean():.3f}; "
    summary += f"{len(outliers)} photos under 0.98"
    return summary + (f", at least {dithered_indices.min():.3f} once dithered" if outliers else "")


def _compare_with_baselines(samples):
    def compare_segmenter(name, segmenter, baseline_name, baseline_run, baseline_accuracy=None):
        label_maps, milliseconds = _time_segmenter(segmenter, samples)
        baseline_label_maps, baseline_milliseconds = baseline_run
        return label_maps, [
            name,
            baseline_name,
            f"{milliseconds:.1f}",
            f"{baseline_milliseconds:.0f}",
            f"**{baseline_milliseconds / milliseconds:.1f}x**",
            _format_accuracy(label_maps, samples),
            baseline_accuracy or _format_accuracy(baseline_label_maps, samples),
        ]

    for bandwidth in 3, 4, 5:
        baseline = functools.partial(
            quickshift,
            ratio=bandwidth / COLOR_BANDWIDTH,
            kernel_size=bandwidth,
            max_dist=MAX_DISTANCE * bandwidth,
        )
        baseline_run = _time_segmenter(baseline, samples)
        segmenter = _create_segmenter(
            "quickshift",
            color_bandwidth=COLOR_BANDWIDTH,
            spatial_bandwidth=bandwidth,
            max_distance=MAX_DISTANCE,
            **EXACT_OPTIONS,
        )
        name = f"Exact QuickShift, spatial {bandwidth}"
        label_maps, cells = compare_segmenter(name, segmenter, "`quickshift`", baseline_run)
        rand_indices = _compute_rand_indices(label_maps, baseline_run[0])
        yield [*cells, _format_agreement(rand_indices, samples, segmenter, baseline)]
    baseline_run = _time_segmenter(lambda image: cv2.pyrMeanShiftFiltering(image, 7, 16), samples)
    segmenter = _create_segmenter("meanshift", color_bandwidth=6.5, spatial_bandwidth=7)
    name = "MeanShift, spatial 7, colour 6.5"
    _, cells = compare_segmenter(name, segmenter, "`pyrMeanShiftFiltering`", baseline_run, "no regions")
    yield [*cells, ""]
    baseline_run = _time_segmenter(lambda image: slic(image, 500), samples)
    for method in SegmentationMethod:
        name = f"{method.label}, defaults"
        _, cells = compare_segmenter(name, _create_segmenter(method), "`slic(image, 500)`", baseline_run)
        yield [*cells, ""]
    for method in SegmentationMethod:
        _, cells = compare_segmenter(
            f"{method.label} and `merged(400)`",
            lambda image, method=method: segment(image, method).merged(400),
            "`slic(image, 500)`",
            baseline_run,
        )
        yield [*cells, ""]


def _compare_with_exact(samples):
    for method in SegmentationMethod:
        for color_bandwidth, spatial_bandwidth in (None, None), (8, 12), (20, 30):
            options = {"color_bandwidth": color_bandwidth, "spatial_bandwidth": spatial_bandwidth}
            fast_maps, fast_milliseconds = _time_segmenter(_create_segmenter(method, **options), samples)
            exact_segmenter = _create_segmenter(method, exact=True, **options)
            exact_maps, exact_milliseconds = _time_segmenter(exact_segmenter, samples)
            yield [
                method.label,
                f"{color_bandwidth}, {spatial_bandwidth}" if color_bandwidth else "defaults",
                _format_accuracy(fast_maps, samples),
                _format_accuracy(exact_maps, samples),
                f"{_compute_rand_indices(fast_maps, exact_maps).mean():.2f}",
                f"{exact_milliseconds / fast_milliseconds:.1f}x",
            ]


def _compare_spatial_bandwidths(samples):
    for method in SegmentationMethod:
        narrow_milliseconds, wide_milliseconds = (
            _time_segmenter(_create_segmenter(method, spatial_bandwidth=bandwidth), samples)[1]
            for bandwidth in (6, 48)
        )
        ratio = wide_milliseconds / narrow_milliseconds
        yield [method.label, f"{narrow_milliseconds:.1f}", f"{wide_milliseconds:.1f}", f"{ratio:.2f}"]


def main():
    parser = create_data_parser(__doc__)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use only every Nth image")
    options = parser.parse_args()
    samples = read_annotated_images(options.data, options.every)
    print_table(
        ["Ours", "Peer", "ms", "Peer's ms", "Ratio", "ASA (regions)", "Peer's ASA", "Adjusted Rand index"],
        _compare_with_baselines(samples),
    )
    print_table(["Method", "ms at spatial 6", "ms at 48", "Ratio"], _compare_spatial_bandwidths(samples))
    print_table(
        ["Method", "Colour, spatial", "ASA (regions)", "Exact's ASA", "Adjusted Rand index", "Speed-up"],
        _compare_with_exact(samples[::10]),
    )


if __name__ == "__main__":
    main()
