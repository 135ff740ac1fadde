"""Calibrating the pointer's bias between generating and copying on the validation pairs.

A trained pointer copies too readily: augmentation adds names to copy, and label smoothing penalises only
generated words. A corpus may also leave more untranslated than the text that the model is meant for.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from nodemt_cli.data.batching import Batches
from nodemt_cli.layers.pointer import Pointer
from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.training.validation import bounded_plan, mean_nll

MAX_BATCHES = 8
SHIFTS = (0, 1, 2)  # the shifts of the log-odds of generating at which the loss is measured
LARGEST_SHIFT, CLEAR_GAIN = 2.5, 0.005


@contextmanager
def calibrated(
    network: Seq2Seq, directions: Sequence[Batches], metric: Callable[[], float] | None = None
) -> Iterator[None]:
    """Temporarily shift the bias to minimise the loss, and further if that clearly lowers `metric`."""
    assert network.pointer
    pointer = network.pointer
    with (
        pointer.generating_more(_by_loss(network, pointer, directions)),
        pointer.generating_more(_by_score(pointer, metric) if metric else 0),
    ):
        yield


def _by_loss(network: Seq2Seq, pointer: Pointer, directions: Sequence[Batches]) -> float:
    """Return the shift at the minimum of a parabola through three losses."""
    count, losses = -(-MAX_BATCHES // len(directions)), []
    sample = [batches.load(rows) for batches in directions for rows in bounded_plan(batches)[:count]]
    for shift in SHIFTS:
        with pointer.generating_more(shift):
            losses.append(mean_nll(network, sample))
    low, middle, high = losses
    curvature = low - 2 * middle + high
    best = 1 + (low - high) / (2 * curvature) if curvature > 0 else SHIFTS[losses.index(min(losses))]
    return min(max(best, 0), LARGEST_SHIFT)


def _by_score(pointer: Pointer, metric: Callable[[], float]) -> float:
    """Return 1 if that further shift clearly improves the metric, else 0.

    Search copies more than the loss shows, since one copy beats many unlikely translations. A shift of 2 can
    still raise chrF, but garbles names and repeats words.
    """
    before = metric()
    with pointer.generating_more(1):
        return float(metric() < before - CLEAR_GAIN * abs(before))
