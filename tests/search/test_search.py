import itertools
from collections import Counter
from unittest import mock

import numpy as np
import pytest
import torch

from nodemt_cli.data.vocabulary import BOS, EOS, PAD
from nodemt_cli.decoding.torch_stepper import TorchStepper, top_words
from nodemt_cli.layers.interfaces import State
from nodemt_cli.search.beam import beam_search
from nodemt_cli.search.constraints import Bounds
from nodemt_cli.search.options import SearchOptions
from nodemt_cli.search.sampling import draw, sample


class RandomModel:
    """Every sentence and prefix has its own fixed, random distribution over the next word."""

    device = torch.device("cpu")

    def __init__(self, words):
        self.words = words

    def log_probs(self, sentence, prefix):
        generator = torch.Generator().manual_seed(hash((sentence, *prefix)) % 2**31)
        return (2 * torch.randn(self.words, generator=generator)).log_softmax(dim=0)

    def start(self, sentences):
        prefixes = torch.empty(len(sentences), 0, dtype=torch.long)
        return TorchStepper(self, State((torch.tensor(sentences),), (prefixes,)))

    def step(self, tokens, state):
        (sentences,), prefixes = state.per_sentence, torch.cat([state.per_hypothesis[0], tokens[:, None]], 1)
        owners = sentences.repeat_interleave(len(tokens) // len(sentences)).tolist()
        rows = [self.log_probs(*row) for row in zip(owners, prefixes[:, 1:].tolist(), strict=True)]
        return torch.stack(rows), state.advanced(prefixes)

    def total(self, sentence, ids):
        return sum(self.log_probs(sentence, ids[:at])[id_].item() for at, id_ in enumerate(ids))


def repeats(ids, size):
    ngrams = [tuple(ids[at : at + size]) for at in range(len(ids) - size + 1)]
    return size > 0 and len(set(ngrams)) < len(ngrams)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"lenpen": 0},
        {"lenpen": 2.0, "min_len": 0},
        {"min_len": 2},
        *({"no_repeat_ngram_size": n} for n in (1, 2)),
    ],
)
def test_a_wide_beam_is_exhaustive_search(settings):
    model, limits, options = RandomModel(6), [4, 2, 3], SearchOptions(beam=200, nbest=5, **settings)
    results = beam_search(model.start([0, 1, 2]), list(map(Bounds, limits)), options)
    for sentence, found in enumerate(results):
        scores = {
            ids: model.total(sentence, [*ids, EOS]) / (length + 1) ** options.lenpen
            for length in range(options.min_len, limits[sentence] + 1)
            for ids in itertools.product([3, 4, 5], repeat=length)
            if not repeats(ids, options.no_repeat_ngram_size)
        }
        best = sorted(scores, key=scores.get, reverse=True)[:5]
        assert [tuple(one.ids) for one in found] == best
        assert [one.score for one in found] == pytest.approx([scores[ids] for ids in best], abs=1e-5)


def plain_beam_search(model, sentence, limit, beam, lenpen=1, fast=False):
    def score(ids, free=0):
        return model.total(sentence, ids) / (len(ids) + free) ** lenpen

    live, finished = [[]], []
    while live and len(finished) < beam:
        length = len(live[0])
        allowed = [EOS] if length == limit else range(EOS if length else EOS + 1, model.words)
        ranked = sorted(
            ([*ids, id_] for ids in live for id_ in allowed), key=lambda ids: -model.total(sentence, ids)
        )
        finished += [ids for ids in ranked[:beam] if ids[-1] == EOS]
        live = [ids for ids in ranked if ids[-1] != EOS][:beam]
        if fast and live and any(score(ids) >= max(score(live[0], 1), score(live[0], 2)) for ids in finished):
            break
    return [ids[:-1] for ids in sorted(finished, key=score, reverse=True)[:beam]]


@pytest.mark.parametrize("lenpen", [1, 2, -1])
def test_fast_stops_where_the_plain_rule_does(lenpen):
    model, options = RandomModel(6), SearchOptions(beam=4, lenpen=lenpen, fast=True)
    results = beam_search(model.start(range(20)), [Bounds(8)] * 20, options)
    plain = [plain_beam_search(model, sentence, 8, 4, lenpen, fast=True)[0] for sentence in range(20)]
    assert [found[0].ids for found in results] == plain


@pytest.mark.parametrize("beam", [1, 2, 4])
def test_a_batch_equals_plain_search_one_sentence_at_a_time(beam):
    model, limits = RandomModel(8), [6, 1, 3, 8, 5, 2]
    results = beam_search(
        model.start(range(6)), list(map(Bounds, limits)), SearchOptions(beam=beam, nbest=beam)
    )
    for sentence, found in enumerate(results):
        assert [one.ids for one in found] == plain_beam_search(model, sentence, limits[sentence], beam)


@pytest.mark.parametrize(("nbest", "lenpen"), [(1, 1), (1, 0), (1, -1), (2, 0.5), (3, 0)])
def test_giving_up_on_hopeless_sentences_saves_steps_and_changes_nothing(nbest, lenpen):
    def search(nbest):
        model, options = RandomModel(6), SearchOptions(beam=6, nbest=nbest, lenpen=lenpen)
        with mock.patch.object(model, "step", wraps=model.step) as step:
            found = beam_search(model.start(range(40)), [Bounds(5), Bounds(8)] * 20, options)
        return found, sum(len(call.args[0]) for call in step.call_args_list)

    (whole, work), (early, less_work) = search(6), search(nbest)  # wanting all six, it never gives up
    assert early == [found[:nbest] for found in whole]
    assert less_work < work


def test_a_hypothesis_with_no_word_left_ends_before_min_len():
    model, options = RandomModel(5), SearchOptions(min_len=4, no_repeat_ngram_size=1)
    ((found,),) = beam_search(model.start([0]), [Bounds(9)], options)
    assert sorted(found.ids) == [3, 4]


@pytest.mark.parametrize("words", [1280, 1281, 2000])
def test_block_maxima_find_the_true_top_k(words):
    torch.manual_seed(0)
    log_probs = torch.randn(7, words)
    log_probs[0, -1] = log_probs[1, 5] = 9
    log_probs[2, :10] += 10  # all in one block
    torch.testing.assert_close(top_words(log_probs, 6), tuple(log_probs.topk(6)))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [0.5, 0, 0.3, 0.2]),
        ({"sampling_topk": 2}, [0.625, 0, 0.375, 0]),
        ({"sampling_topp": 0.6}, [0.625, 0, 0.375, 0]),
        ({"sampling_topp": 0.0}, [1, 0, 0, 0]),
    ],
)
def test_draws_follow_the_truncated_distribution(settings, expected):
    log_probs = torch.tensor([0.5, 0, 0.3, 0.2]).log().repeat(1000, 1).numpy()
    uniform = (np.arange(1000) + 0.5) / 1000
    counts = Counter(draw(log_probs, uniform, SearchOptions(sampling=True, **settings)).tolist())
    assert [counts[id_] / 1000 for id_ in range(4)] == pytest.approx(expected, abs=0.002)


def test_samples_depend_on_the_seed_and_not_on_the_batch():
    model = RandomModel(8)

    def run(sentences, seed=1):
        options, limits = SearchOptions(sampling=True, nbest=4, seed=seed), [5] * len(sentences)
        return sample(model.start(sentences), list(map(Bounds, limits)), options, [[n] for n in sentences])

    together = run([0, 1, 2])
    assert together == [run([n])[0] for n in range(3)] != run([0, 1, 2], seed=2)
    for one in together[1]:
        assert 1 <= len(one.ids) <= 5
        assert not {PAD, BOS, EOS} & set(one.ids)
        assert sum(one.token_scores) == pytest.approx(model.total(1, [*one.ids, EOS]), abs=1e-5)
