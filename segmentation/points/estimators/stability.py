"""Stability selection: choosing the parameters whose clustering most other parameters reproduce.

Real clusters persist when the bandwidth and the valley ratio change, and clusters caused by sampling
noise do not. Each trial therefore receives one vote from every trial with similar cluster sizes.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from segmentation.base.arrays import FloatArray, IntArray

# A cluster is significant if its size reaches this fraction of the largest size, or this factor times
# the square root of the largest size.
MIN_SIZE_FRACTION = 0.03
MIN_SIZE_SQRT_FACTOR = 0.7
# A trial can vote only if its significant clusters contain this fraction of all points.
MIN_COVERAGE = 0.88
# Two trials agree if they have equally many significant clusters, and the L1 distance between their
# size fractions is at most this.
SIZE_TOLERANCE = 0.06


@dataclass(frozen=True, eq=False)
class ClusteringTrial:
    """The clustering at one point of the parameter grid.

    Attributes:
        bandwidth_index: Index into the sequence of increasing bandwidths.
        ratio_index: Index into the sequence of decreasing valley ratios.
        labels: (point_count,) cluster of each point.
        size_fractions: Fraction of the total weight in each significant cluster, descending.
    """

    bandwidth_index: int
    ratio_index: int
    labels: IntArray
    size_fractions: FloatArray

    @classmethod
    def from_labels(
        cls, bandwidth_index: int, ratio_index: int, labels: IntArray, weights: FloatArray | None = None
    ) -> Self:
        """Create a trial from its cluster labels.

        Args:
            bandwidth_index: Index into the sequence of increasing bandwidths.
            ratio_index: Index into the sequence of decreasing valley ratios.
            labels: (point_count,) non-negative cluster of each point.
            weights: (point_count,) weight of each point. None means 1.
        """
        sizes = np.sort(np.bincount(labels, weights))[::-1]
        min_size = max(min(MIN_SIZE_FRACTION * sizes[0], MIN_SIZE_SQRT_FACTOR * math.sqrt(sizes[0])), 2)
        return cls(bandwidth_index, ratio_index, labels, sizes[sizes >= min_size] / sizes.sum())

    @property
    def grid_position(self) -> tuple[int, int]:
        return self.bandwidth_index, self.ratio_index

    @property
    def cluster_count(self) -> int:
        """The number of significant clusters."""
        return len(self.size_fractions)

    @property
    def coverage(self) -> float:
        """The fraction of the total weight that is in significant clusters."""
        return float(self.size_fractions.sum())

    @property
    def is_valid_split(self) -> bool:
        """Whether there are several significant clusters, and they reach `MIN_COVERAGE`."""
        return self.cluster_count > 1 and self.coverage >= MIN_COVERAGE

    def matches_sizes(self, other: "ClusteringTrial") -> bool:
        """Return whether two trials agree within `SIZE_TOLERANCE`.

        Args:
            other: A trial on the same points.
        """
        if self.cluster_count != other.cluster_count:
            return False
        return bool(np.abs(self.size_fractions - other.size_fractions).sum() <= SIZE_TOLERANCE)


class StabilitySelector:
    """Selects the finest stable clustering or, if none is stable, the one with the most votes.

    Args:
        stable_vote_count: Number of votes that makes a clustering stable.
        min_vote_count: Number of votes below which nothing is selected.
        stable_vote_count_per_ratio: Number of votes from one valley ratio that also makes it stable.
    """

    def __init__(
        self, stable_vote_count: float, min_vote_count: float, stable_vote_count_per_ratio: float = math.inf
    ) -> None:
        self._stable_vote_count = stable_vote_count
        self._min_vote_count = min_vote_count
        self._stable_vote_count_per_ratio = stable_vote_count_per_ratio
        self._votes_by_trial: dict[ClusteringTrial, list[ClusteringTrial]] = {}

    def add_trials(self, trials: Iterable[ClusteringTrial]) -> None:
        """Record the votes between new trials and all trials so far. A trial also votes for itself.

        Args:
            trials: The new trials. Those that are not a valid split are ignored.
        """
        for trial in trials:
            if trial.is_valid_split:
                self._votes_by_trial[trial] = []
                for other in filter(trial.matches_sizes, self._votes_by_trial):
                    self._votes_by_trial[other].append(trial)
                    if other is not trial:
                        self._votes_by_trial[trial].append(other)

    def has_converged(self, latest_trials: Sequence[ClusteringTrial]) -> bool:
        """Return whether larger bandwidths can no longer change the selected clustering.

        Args:
            latest_trials: The trials at the largest bandwidth so far.
        """
        votes = self._find_leading_votes()
        if not self._is_stable(votes):
            return False
        count_difference = max(trial.cluster_count for trial in latest_trials) - votes[0].cluster_count
        return count_difference < 0 or (count_difference == 0 and len(votes) >= 2 * self._stable_vote_count)

    def select_trial(self) -> ClusteringTrial | None:
        """Return the most central of the leading trials, which generalizes best, or None."""
        votes = self._find_leading_votes()
        if len(votes) < self._min_vote_count:
            return None
        center = np.mean([trial.grid_position for trial in votes], axis=0)
        min_coverage = np.median([trial.coverage for trial in votes]) - 0.002
        candidates = [trial for trial in votes if trial.coverage >= min_coverage]
        return min(reversed(candidates), key=lambda trial: float(np.abs(trial.grid_position - center).sum()))

    def _is_stable(self, votes: list[ClusteringTrial]) -> bool:
        max_count_per_ratio = max(Counter(trial.ratio_index for trial in votes).values(), default=0)
        return (
            len(votes) >= self._stable_vote_count or max_count_per_ratio >= self._stable_vote_count_per_ratio
        )

    def _find_leading_votes(self) -> list[ClusteringTrial]:
        def compute_rank(votes: list[ClusteringTrial]) -> tuple[int, int]:
            return votes[0].cluster_count if self._is_stable(votes) else 0, len(votes)

        return max(reversed(self._votes_by_trial.values()), key=compute_rank, default=[])
