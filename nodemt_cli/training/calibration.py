"""Fitting one number to the validation pairs: how ready the pointer is to copy.

Training overstates that. Augmentation adds names, and label smoothing taxes only what is generated. A corpus
may also leave more untranslated than the text that the model is meant for.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from nodemt_cli.data.batching import Batches
from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.training.validation import bounded_plan, mean_nll

MAX_BATCHES = 8
SHIFTS = (0, 1, 2)  # that are tried, of the log-odds of generating
LARGEST_SHIFT = 2.5


@contextmanager
def calibrated(network: Seq2Seq, batches: Batches) -> Iterator[None]:
    """Inside, the network has the shift at the lowest point of a parabola through three losses."""
    assert network.pointer
    sample, losses = list(map(batches.load, bounded_plan(batches)[:MAX_BATCHES])), []
    for shift in SHIFTS:
        with network.pointer.generating_more(shift):
            losses.append(mean_nll(network, sample))
    low, middle, high = losses
    curvature = low - 2 * middle + high
    best = 1 + (low - high) / (2 * curvature) if curvature > 0 else SHIFTS[losses.index(min(losses))]
    with network.pointer.generating_more(min(max(best, 0), LARGEST_SHIFT)):
        yield
