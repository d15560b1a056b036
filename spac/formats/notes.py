"""A tally of what reading or writing left out or repaired."""

from collections import Counter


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

    def say(self, sentence: str) -> None:
        """Note something that has no count."""
        self._counts.setdefault(sentence, 0)

    @property
    def lines(self) -> tuple[str, ...]:
        return tuple(
            f"{reason}: {count:,} (first: {self._examples[reason]})." if count else reason
            for reason, count in self._counts.items()
        )
