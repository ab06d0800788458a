"""Accuracy, speed and memory of `PixelClassifier`, against scikit-image's features and a random forest."""

import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

from benchmarks.support.common import compute_contingency_tables, create_data_parser, print_table, run_python
from segmentation import PixelClassifier

DATA_SETS = "membranes", "nuclei", "plants"
FOREGROUND_ID = 2
LARGE_IMAGE_PROGRAM = """
import sys, time, numpy as np
from pathlib import Path
from segmentation import PixelClassifier
classifier, image = PixelClassifier.load(sys.argv[1]), np.load(sys.argv[2])
classifier.predict_objects(image[:300, :300], 2)
start, cpu_start = time.perf_counter(), time.process_time()
classifier.predict_objects(image, 2)
Path(sys.argv[3]).write_text(f"{time.perf_counter() - start} {time.process_time() - cpu_start}")
"""


class ForestPeer:
    """The method of ilastik, with all cores."""

    def fit(self, images, label_maps):
        samples = [
            self.compute_features(image)[labels > 0] for image, labels in zip(images, label_maps, strict=True)
        ]
        self.forest = RandomForestClassifier(100, n_jobs=-1, random_state=0)
        self.forest.fit(
            np.concatenate(samples), np.concatenate([labels[labels > 0] for labels in label_maps])
        )
        return self

    def predict(self, image):
        features = self.compute_features(image)
        return self.forest.predict(features.reshape(-1, features.shape[2])).reshape(image.shape[:2])

    @staticmethod
    def compute_features(image):
        channel_axis = -1 if image.ndim == 3 else None
        return multiscale_basic_features(image, sigma_min=1, sigma_max=8, channel_axis=channel_axis)


def read_arrays(directory, suffix=""):
    paths = sorted(path for path in directory.glob("*.png") if "." not in path.stem)
    return [np.array(Image.open(path.with_suffix(f"{suffix}.png"))) for path in paths]


def compute_object_f1(labels, reference):
    """Objects match at an IoU over 0.5."""
    (table,) = compute_contingency_tables(labels, [reference])
    unions = table.sum(axis=0) + table.sum(axis=1, keepdims=True) - table
    object_count = np.count_nonzero(table.sum(axis=0)[1:]) + np.count_nonzero(table.sum(axis=1)[1:])
    return 2 * np.count_nonzero((2 * table > unions)[1:, 1:]) / object_count


def measure_times(function):
    """Return the result, and the elapsed and the CPU seconds."""
    start = np.array([time.perf_counter(), time.process_time()])
    return function(), np.array([time.perf_counter(), time.process_time()]) - start


def evaluate_classifier(classifier, directory):
    images, references = read_arrays(directory / "test"), read_arrays(directory / "test", ".classes")
    classifier.fit(read_arrays(directory / "train"), read_arrays(directory / "train", ".strokes"))
    classifier.predict(images[0][:64, :64])
    masks, seconds = measure_times(lambda: [classifier.predict(image) == FOREGROUND_ID for image in images])
    pairs = zip(masks, (reference == FOREGROUND_ID for reference in references), strict=True)
    return np.mean([(mask & truth).sum() / (mask | truth).sum() for mask, truth in pairs]), seconds


def measure_accuracy(data_directory, has_peer):
    for name in DATA_SETS:
        directory, classifier = data_directory / name, PixelClassifier()
        iou, seconds = evaluate_classifier(classifier, directory)
        row = [name, f"{iou:.3f}", "", f"{seconds[0]:.2f}", "", ""]
        if name == "nuclei":
            objects = (
                classifier.predict_objects(image, FOREGROUND_ID) for image in read_arrays(directory / "test")
            )
            scores = list(map(compute_object_f1, objects, read_arrays(directory / "test", ".instances")))
            row[2] = f"{np.mean(scores):.3f}"
        if has_peer:
            peer_iou, peer_seconds = evaluate_classifier(ForestPeer(), directory)
            row[4:] = f"{peer_iou:.3f}", "{:.1f}x ({:.1f}x)".format(*peer_seconds / seconds)
        yield row


def create_mosaic(tile, shape):
    padding = [(0, size - tile_size) for size, tile_size in zip(shape, tile.shape, strict=False)]
    return np.pad(tile, padding + [(0, 0)] * (tile.ndim - 2), "wrap")


def measure_latency(directory, temporary_directory):
    image, strokes = read_arrays(directory / "train")[0], read_arrays(directory / "train", ".strokes")[0]
    mosaic = create_mosaic(image, (1224, 1632))
    mosaic_strokes = np.zeros(mosaic.shape[:2], np.uint8)
    mosaic_strokes[: strokes.shape[0], : strokes.shape[1]] = strokes
    classifier = PixelClassifier()

    def update_objects():
        return classifier.fit([mosaic], [mosaic_strokes]).predict_objects(mosaic, FOREGROUND_ID)

    seconds = np.median([measure_times(update_objects)[1] for _ in range(3)], axis=0)
    yield f"{directory.name}: train and find objects, 2 MP", "{:.2f} ({:.2f})".format(*seconds), ""
    paths = [temporary_directory / name for name in ("classifier.json", "image.npy", "seconds.txt")]
    classifier.save(paths[0])
    np.save(paths[1], create_mosaic(image, (3464, 4619)))
    _, peak_mib = run_python("-c", LARGE_IMAGE_PROGRAM, *paths)
    seconds = map(float, paths[2].read_text().split())
    yield f"{directory.name}: find objects, 16 MP", "{:.2f} ({:.2f})".format(*seconds), f"{peak_mib:.0f}"


def main():
    parser = create_data_parser(__doc__)
    parser.add_argument("--no-peer", action="store_true", help="skip the random forest, which takes a minute")
    arguments = parser.parse_args()
    directory = arguments.data / "classification"
    header = "Data", "IoU", "Object F1", "Seconds", "Forest's IoU", "Speed against the forest (CPU time)"
    print_table(header, measure_accuracy(directory, not arguments.no_peer))
    with tempfile.TemporaryDirectory() as name:
        rows = (row for data in DATA_SETS[1:] for row in measure_latency(directory / data, Path(name)))
        print_table(["Task", "Seconds (CPU)", "Peak MiB"], rows)


if __name__ == "__main__":
    main()
