"""Calibrating the pointer's bias between generating and copying on the validation pairs.

A trained pointer copies too readily: augmentation adds names to copy, and label smoothing penalises only
generated words. A corpus may also leave more untranslated than the text that the model is meant for.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from nodemt_cli.data.batching import Batches
from nodemt_cli.data.joining import direction_of
from nodemt_cli.layers.pointer import Pointer
from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.metrics import score
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.search.options import SearchOptions
from nodemt_cli.training.validation import bounded_plan, mean_nll, translate_as_is

MAX_BATCHES = 8
SHIFTS = (0, 1, 2)  # the shifts of the log-odds of generating at which the loss is measured
LARGEST_SHIFT = 2.5
SAMPLE, LONGEST_SOURCE = 240, 400  # lines that are translated, in all directions together; characters
MAX_STEPS, CLEAR_GAIN = 2, 0.01


@contextmanager
def calibrated(model: TranslationModel, directions: Sequence[Batches], translating: bool) -> Iterator[None]:
    """Temporarily shift the bias to minimise the loss and, if `translating`, further to raise chrF++."""
    pointer = model.network.pointer
    assert pointer
    with (
        pointer.generating_more(_by_loss(model.network, pointer, directions)),
        pointer.generating_more(_by_score(pointer, lambda: _chrf(model, directions)) if translating else 0),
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


def _by_score(pointer: Pointer, measure: Callable[[], float]) -> int:
    """Return the number of further steps of 1 that each clearly raise the score.

    Search copies more than the loss shows, since one copy beats many unlikely translations.
    """
    best = measure()
    for steps in range(MAX_STEPS):
        with pointer.generating_more(steps + 1):
            before, best = best, measure()
        if best <= before * (1 + CLEAR_GAIN):
            return steps
    return MAX_STEPS


def _chrf(model: TranslationModel, directions: Sequence[Batches]) -> float:
    """Score a sample with the default beam, which copies far more than greedy search does.

    Too large a shift garbles names and repeats words, which the word n-grams of chrF++ notice.
    """
    hypotheses, references = list[str](), list[str]()
    for batches in directions:
        pairs = zip(*batches.corpus.raw(batches.name), strict=True)
        short = [pair for pair in pairs if len(pair[0]) <= LONGEST_SOURCE]
        sample = short[:: len(short) * len(directions) // SAMPLE + 1]
        direction = direction_of(batches.corpus) if model.routes else None
        sources = (source for source, _ in sample)
        translations = translate_as_is(model, sources, direction=direction, beam=SearchOptions.beam)
        hypotheses += [translation.text for translation in translations]
        references += [reference for _, reference in sample]
    return score(hypotheses, references, ["chrf"], chrf_word_order=2)["chrf"]["score"] if references else 0
