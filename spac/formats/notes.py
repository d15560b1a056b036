"""A tally of what reading or writing left out or repaired."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

_NAMES_SHOWN = 50


class Notes:
    """Each reason stands once, with its count and its first example."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, object] = {}

    def count(self, reason: str, example: object, times: int = 1) -> None:
        """Tally `reason`, a phrase such as "Animals with no box"."""
        if times:
            self._counts[reason] += int(times)
            self._examples.setdefault(reason, example)

    def name(self, reason: str, files: Sequence[PurePath]) -> None:
        """Note `reason` with the name of each file, if there are any."""
        if files:
            more = f" and {len(files) - _NAMES_SHOWN:,} more" if files[_NAMES_SHOWN:] else ""
            self.say(f"{reason}: {len(files):,} ({', '.join(file.as_posix() for file in files[:_NAMES_SHOWN])}{more}).")

    def say(self, sentence: str) -> None:
        """Note something that has no count."""
        self._counts.setdefault(sentence, 0)

    def include(self, other: "Notes") -> None:
        """Add another tally to this one."""
        self._counts.update(other._counts)
        self._examples = other._examples | self._examples

    @property
    def lines(self) -> tuple[str, ...]:
        return tuple(
            f"{reason}: {count:,} (first: {self._examples[reason]})." if count else reason
            for reason, count in self._counts.items()
        )
