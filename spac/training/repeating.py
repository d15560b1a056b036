"""Learning from each batch more than once, so that the costly pass through the frozen blocks is shared."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import TypeVar

Item = TypeVar("Item")

_MOST_KEPT = 16  # batches; the starter's take 10 MB each


@dataclass(frozen=True)
class Rounds:
    """Each round takes `size` new batches, and goes through them `repeats` times."""

    size: int
    repeats: int

    @classmethod
    def fitting(cls, steps: int | None, repeats: int) -> "Rounds":
        """Rounds that fill each half of a run, as the training photos may change halfway."""
        size = _MOST_KEPT if steps is None else min(_MOST_KEPT, -(-steps // (2 * repeats)))
        return cls(size if repeats > 1 else 1, repeats)

    def repeat(self, make: Callable[[Iterable[int]], Iterator[Item]], first_step: int) -> Iterator[Item]:
        """Each step's batch from `first_step` on. `make` turns numbers into batches, and is given each number once."""
        made = make(self._number(step) for step in count(first_step) if self._is_new(step, first_step))
        kept: dict[int, Item] = {}
        for step in count(first_step):
            if self._is_new(step, first_step):
                kept[step % self.size] = next(made)
            yield kept[step % self.size]

    def _number(self, step: int) -> int:
        return step // (self.size * self.repeats) * self.size + step % self.size

    def _is_new(self, step: int, first_step: int) -> bool:
        return step - self.size < first_step or self._number(step) != self._number(step - self.size)
