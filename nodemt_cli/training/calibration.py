"""Fitting one number to the validation pairs: how ready the pointer is to copy.

Training overstates that. Augmentation adds names, and label smoothing taxes only what is generated. A corpus
may also leave more untranslated than the text that the model is meant for.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from nodemt_cli.data.batching import Batches
from nodemt_cli.layers.pointer import Pointer
from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.training.validation import bounded_plan, mean_nll

MAX_BATCHES = 8
SHIFTS = (0, 1, 2)  # that are tried, of the log-odds of generating
LARGEST_SHIFT, CLEAR_GAIN = 2.5, 0.005


@contextmanager
def calibrated(
    network: Seq2Seq, batches: Batches, badness: Callable[[], float] | None = None
) -> Iterator[None]:
    """Inside, the network has the shift of least loss, and more if that clearly lowers `badness`."""
    assert network.pointer
    pointer = network.pointer
    with (
        pointer.generating_more(_by_loss(network, pointer, batches)),
        pointer.generating_more(_by_score(pointer, badness) if badness else 0),
    ):
        yield


def _by_loss(network: Seq2Seq, pointer: Pointer, batches: Batches) -> float:
    """The lowest point of a parabola through three losses."""
    sample, losses = list(map(batches.load, bounded_plan(batches)[:MAX_BATCHES])), []
    for shift in SHIFTS:
        with pointer.generating_more(shift):
            losses.append(mean_nll(network, sample))
    low, middle, high = losses
    curvature = low - 2 * middle + high
    best = 1 + (low - high) / (2 * curvature) if curvature > 0 else SHIFTS[losses.index(min(losses))]
    return min(max(best, 0), LARGEST_SHIFT)


def _by_score(pointer: Pointer, badness: Callable[[], float]) -> float:
    """A search copies more than the loss shows, since one copy beats many unlikely translations.

    One step is all: a second can still raise chrF, but garbles names and repeats words.
    """
    before = badness()
    with pointer.generating_more(1):
        return float(badness() < before - CLEAR_GAIN * abs(before))
