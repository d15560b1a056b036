import numpy as np
import pytest

from spac.inference.smoothing import choose_peaks, smooth

SIZE, ORDER = 400.0, [1, 0, 2, 3, 4]


def legs(frequency=1.0, rate=30):
    """Times, and the true (T, 5, 2) places of two paws that swing against each other, and of a trunk."""
    times = np.arange(3 * rate) / rate
    xy = np.tile([[0.0, 200], [0, 200], [0, 0], [90, 0], [-90, 0]], (len(times), 1, 1))
    xy[:, :2, 0] = 80 * np.sin(2 * np.pi * frequency * times)[:, None] * (1, -1)
    return times, xy + 300 * times[:, None, None] * (1, 0)


def as_peaks(xy):
    return np.concatenate([xy, np.full((*xy.shape[:2], 1), 0.95)], axis=-1)[:, :, None]


def chosen(times, peaks):
    return choose_peaks(times, peaks, np.full(len(times), SIZE), ORDER)[..., :2]


def test_a_swap_of_left_and_right_is_mended():
    times, xy = legs()
    swapped = xy.copy()
    swapped[36:40] = xy[36:40, ORDER]
    assert chosen(times, as_peaks(swapped)) == pytest.approx(xy)


def test_a_weaker_peak_on_the_path_beats_one_on_the_other_leg():
    times, xy = legs()
    peaks = np.concatenate([as_peaks(xy), as_peaks(xy[:, ORDER]) * (1, 1, 0.05)], axis=2)
    peaks[35:41, 0] = peaks[35:41, 0, ::-1]
    peaks[35:41, 0, :, 2] = 0.8, 0.15
    assert chosen(times, peaks) == pytest.approx(xy)


def test_a_leap_with_no_better_peak_is_left_out_and_bridged():
    times, xy = legs()
    peaks = as_peaks(xy)
    peaks[37:39, 0] = peaks[37:39, 1]
    kept = chosen(times, peaks)
    assert np.argwhere(np.isnan(kept[..., 0])).tolist() == [[37, 0], [38, 0]]
    assert smooth(times, kept, 1.0 * np.isfinite(kept[..., 0]), np.full(90, SIZE)) == pytest.approx(xy, abs=2)


@pytest.mark.parametrize(("frequency", "rate"), [(1, 6), (3, 30), (6, 30), (3, 240)])
def test_a_fast_paw_is_neither_clipped_nor_late(frequency, rate):
    times, xy = legs(frequency, rate)
    assert chosen(times, as_peaks(xy)) == pytest.approx(xy)
    smoothed = smooth(times, xy, np.ones(xy.shape[:2]), np.full(len(times), SIZE))
    assert abs(smoothed - xy).max() <= 0.01 * SIZE + 1e-9
    inner = slice(rate, 2 * rate)
    assert abs(np.vdot((smoothed - xy)[inner, 0, 0], np.cos(2 * np.pi * frequency * times[inner]))) < 0.01 * rate


def test_jitter_is_damped():
    times, xy = legs()
    noisy = xy + np.random.default_rng(0).normal(0, 2, xy.shape)
    smoothed = smooth(times, noisy, np.full(xy.shape[:2], 0.9), np.full(90, SIZE))
    assert (smoothed - xy).std() < 0.7 * (noisy - xy).std()
