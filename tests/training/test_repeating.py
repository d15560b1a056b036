from collections import Counter
from itertools import islice

from hypothesis import given
from hypothesis import strategies as st

from spac.training.batches import Rounds


def taken(rounds, first_step, steps):
    """The batch of each step, and the batches that were made."""
    made = []
    source = rounds.repeat(lambda numbers: (made.append(number) or number for number in numbers), first_step)
    return list(islice(source, steps)), made


def test_each_half_of_a_run_is_one_round():
    assert taken(Rounds.fitting(12, 3), 0, 12) == ([0, 1, 0, 1, 0, 1, 2, 3, 2, 3, 2, 3], [0, 1, 2, 3])


@given(st.integers(1, 6), st.integers(1, 5), st.integers(0, 59))
def test_batches_are_made_once_and_a_resumed_run_takes_the_same(size, repeats, first_step):
    rounds = Rounds(size, repeats)
    whole, _ = taken(rounds, 0, 60 * size * repeats)
    assert set(Counter(whole).values()) == {repeats}
    rest, made = taken(rounds, first_step, len(whole) - first_step)
    assert rest == whole[first_step:]
    assert sorted(made) == sorted(set(rest))
