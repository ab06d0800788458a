"""Data set readers, metrics and timers that the benchmarks share."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from segmentation import read_image

# A child inherits its parent's peak memory, so a small launcher process starts it.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


@dataclass(frozen=True)
class AnnotatedImage:
    name: str
    image: np.ndarray
    segmentations: np.ndarray
    """(people, H, W): the regions that each person drew."""


def create_data_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the data directory; see docs/benchmarks.md")
    return parser


def read_annotated_images(data_directory: Path, step: int = 1) -> list[AnnotatedImage]:
    images = []
    for path in sorted((data_directory / "regions").glob("*.jpg"))[::step]:
        with np.load(path.with_suffix(".gt.npz")) as ground_truth:
            images.append(AnnotatedImage(path.stem, read_image(path), ground_truth["segmentations"]))
    if not images:
        raise SystemExit(f"{data_directory / 'regions'} holds no photos")
    return images


def compute_contingency_tables(labels: np.ndarray, segmentations: Iterable[np.ndarray]) -> list[np.ndarray]:
    """Return, for each reference segmentation, the pixel counts by label and reference region."""
    tables = []
    for segmentation in segmentations:
        shape = int(labels.max()) + 1, int(segmentation.max()) + 1
        cells = np.ravel_multi_index((labels.ravel(), segmentation.ravel()), shape)
        tables.append(np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape))
    return tables


def compute_achievable_accuracy(tables: Sequence[np.ndarray]) -> float:
    """Return the ASA: the pixel accuracy when each region takes its majority reference label."""
    return float(np.mean([table.max(axis=1).sum() / table.sum() for table in tables]))


def compute_covering(tables: Sequence[np.ndarray]) -> float:
    """Return the best IoU of each reference region with a predicted one, weighted by its area."""
    scores = []
    for table in tables:
        true_areas = table.sum(axis=0)
        unions = table.sum(axis=1, keepdims=True) + true_areas - table
        scores.append(np.average((table / np.maximum(unions, 1)).max(axis=0), weights=true_areas))
    return float(np.mean(scores))


def time_call(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    result = function(*arguments, **options)
    return result, time.perf_counter() - start


def run_python(*arguments: object) -> tuple[float, float]:
    """Return the seconds and the peak memory in MiB of a Python process, on Linux."""
    command = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, arguments)]
    seconds, peak = map(float, subprocess.check_output(command).split())
    return seconds, peak


def time_python_process(*arguments: object) -> float:
    return run_python(*arguments)[0]


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table, flushing each row because rows can be slow to compute."""
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
