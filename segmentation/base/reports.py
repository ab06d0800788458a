"""The outcome of a batch operation."""

from collections import defaultdict
from dataclasses import dataclass, field

MAX_LISTED_NAMES = 8


@dataclass
class Report:
    """A summary line and notes for the user, with the skipped and failed files."""

    summary: str = ""
    notes: list[str] = field(default_factory=list)
    skipped: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """File names by the reason for skipping them."""
    failures: list[str] = field(default_factory=list)
    """Error messages, each with the file name and the cause."""
    failed_sources: set[str] = field(default_factory=set)
    """The relative paths of the source files that `failures` are about, where the operation records them."""

    def format_lines(self) -> list[str]:
        """Return the summary, the notes and a line for each skip reason. Failures are not included."""
        lines = [self.summary, *self.notes]
        for reason, names in self.skipped.items():
            more = f" and {len(names) - MAX_LISTED_NAMES:,} more" * (len(names) > MAX_LISTED_NAMES)
            lines.append(f"Skipped {len(names):,} {reason}: {', '.join(names[:MAX_LISTED_NAMES])}{more}")
        return lines


def format_count(count: int, noun: str) -> str:
    """Return a phrase such as "1 photo" or "1,200 photos".

    Args:
        count: Number of items.
        noun: Singular noun whose plural ends in "s".
    """
    return f"{count:,} {noun}{'s' * (count != 1)}"
