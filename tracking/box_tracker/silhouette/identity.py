"""Decides a crossing after it has ended, by comparing each body's mass with its mass before."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from tracking.box_tracker.silhouette.body import Body

# Standard deviation of one body's log mass over time, and the cap on a mismatch's negative log density.
LOG_MASS_DEVIATION = 0.05
MAX_MISMATCH_COST = 8.0
MIN_REFERENCE_RATE = 0.05
# A body's mass after a contact counts in full from the first number of isolated frames, and the contact is
# settled at the second.
MIN_SAMPLE_COUNT = 3
SETTLED_SAMPLE_COUNT = 10
# An exchange must gain the minimum, plus this fraction of the margin by which the motion opposed it.
MIN_EXCHANGE_GAIN = 2.0
MARGIN_FRACTION = 0.4
# Bodies with a larger margin than this were not in contact.
MAX_CONTACT_MARGIN = 15.0
# A contact is forgotten after this many frames.
MAX_CONTACT_AGE = 100


@dataclass
class _MassHistory:
    """The running log mass of an identity, and the samples of its body since the last contact."""

    reference: float = 0.0
    reference_count: int = 0
    samples: list[float] = field(default_factory=list)

    def compute_mismatch(self, samples: Sequence[float]) -> float:
        if len(samples) < MIN_SAMPLE_COUNT or not self.reference_count:
            return 0.0
        variance = LOG_MASS_DEVIATION**2 * (1 + 1 / self.reference_count)
        return min((sum(samples) / len(samples) - self.reference) ** 2 / variance / 2, MAX_MISMATCH_COST)

    def commit_samples(self) -> None:
        for sample in self.samples:
            self.reference_count += 1
            self.reference += max(1 / self.reference_count, MIN_REFERENCE_RATE) * (sample - self.reference)
        self.samples = []


class IdentityVerifier:
    """Exchanges two bodies that were in contact if each then has the other's mass."""

    def __init__(self) -> None:
        self._histories: dict[Body, _MassHistory] = {}
        # For each pair that may have been confused, the least margin and the frame of the last contact.
        self._contacts: dict[frozenset[Body], tuple[float, int]] = {}
        self._frame_index = 0

    def record_contact(self, first: Body, second: Body, margin: float) -> None:
        """Note that two bodies may have been confused in this frame.

        Args:
            first: A body.
            second: Another body.
            margin: The negative log likelihood ratio of their exchange.
        """
        if margin < MAX_CONTACT_MARGIN:
            pair = frozenset((first, second))
            self._contacts[pair] = min(margin, self._contacts.get(pair, (margin,))[0]), self._frame_index
            for body in pair & self._histories.keys():
                self._histories[body].samples = []

    def record_mass(self, body: Body, mass: float) -> None:
        """Add a measurement of an isolated body.

        Args:
            body: The body.
            mass: The mass of its component, in map pixels.
        """
        history = self._histories.setdefault(body, _MassHistory())
        history.samples = [*history.samples[1 - SETTLED_SAMPLE_COUNT :], math.log(mass)]

    def correct_identities(self, bodies: Sequence[Body]) -> set[Body]:
        """End a frame. Exchange the motion of confused bodies, and return those bodies.

        Args:
            bodies: All bodies that are still tracked. Others are forgotten.
        """
        self._frame_index += 1
        histories = self._histories = {body: self._histories.get(body) or _MassHistory() for body in bodies}
        self._contacts = {
            pair: (margin, frame_index)
            for pair, (margin, frame_index) in self._contacts.items()
            if pair <= histories.keys()
            and self._frame_index - frame_index < MAX_CONTACT_AGE
            and any(len(histories[body].samples) < SETTLED_SAMPLE_COUNT for body in pair)
        }
        exchanged: set[Body] = set()
        in_contact = set(itertools.chain.from_iterable(self._contacts))
        pairs = itertools.combinations([body for body in bodies if body in in_contact], 2)
        gain, pair = max(
            ((self._compute_gain(*pair), pair) for pair in pairs), key=lambda item: item[0], default=(0, ())
        )
        if pair and gain > MIN_EXCHANGE_GAIN:
            self._exchange_bodies(*pair)
            exchanged.update(pair)
        for body, history in histories.items():
            if body not in in_contact:
                history.commit_samples()
        return exchanged

    def _compute_gain(self, first: Body, second: Body) -> float:
        if not (contact := self._contacts.get(frozenset((first, second)))):
            return 0.0
        one, other = self._histories[first], self._histories[second]
        if not (one.reference_count and other.reference_count):
            return 0.0
        kept = one.compute_mismatch(one.samples) + other.compute_mismatch(other.samples)
        exchanged = one.compute_mismatch(other.samples) + other.compute_mismatch(one.samples)
        return kept - exchanged - MARGIN_FRACTION * contact[0]

    def _exchange_bodies(self, first: Body, second: Body) -> None:
        first.exchange_motion(second)
        one, other = self._histories[first], self._histories[second]
        one.samples, other.samples = other.samples, one.samples
        # Either of them may now be the one that was confused with a third body.
        for pair, contact in list(self._contacts.items()):
            if len(third := pair - {first, second}) == 1:
                for body in first, second:
                    self._contacts.setdefault(third | {body}, contact)
