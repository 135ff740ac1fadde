"""Holding a fine-tuned model's loss on its old domain within a limit.

The model that is validated and saved is a blend of the fine-tuned weights with the original's (Wortsman et
al., 2022): the one nearest to the fine-tuned model that loses no more than a limit. The loss is measured on
the old data's validation pairs. Without those, it is estimated from how far the model's translations of
synthetic sentences have moved from the original's.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nodemt_cli.data.corpus import MIXED, Corpus
from nodemt_cli.data.language import Language
from nodemt_cli.data.vocabulary import SPECIALS
from nodemt_cli.layers.output import OutputLayer
from nodemt_cli.layers.words import WordTable
from nodemt_cli.metrics import score
from nodemt_cli.metrics.tokenizers import tokenizer_for
from nodemt_cli.model.checkpoint import Record
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.training.forgetting.synthetic import lacks_old_data, synthetic_sentences
from nodemt_cli.training.options import TrainOptions
from nodemt_cli.training.validation import Stop, never_stop, translate_as_is

MAX_LOSS = 2.0  # BLEU at the default --mix-share; a test set may show a little more than validation does
# A model whose synthetic translations score this much BLEU below the original's own has lost about 1 BLEU on
# real text. The loss grows with the square of that drift. This was measured on the default model.
UNIT_DRIFT = 20
BISECTIONS = 4
PROBES, PROBE_CANDIDATES = 300, 1200  # the original's most confident translations are kept
PROBE_SEED = 2**32  # no run has it, so distillation trains on other sentences


class TestSet(NamedTuple):
    sources: list[str]
    references: list[str]
    original_bleu: float


class Anchor:
    """Holds `model`, which is being fine-tuned on `corpus`, near its `original`."""

    def __init__(
        self, model: TranslationModel, original: TranslationModel, corpus: Corpus, options: TrainOptions
    ) -> None:
        self.model, self.original, self.corpus = model, original, corpus
        self.estimates = MIXED not in corpus.splits or lacks_old_data(model, corpus, options)
        self.limit = MAX_LOSS * TrainOptions().mix_odds / options.mix_odds if options.mix_share else math.inf

    @contextmanager
    def holding(self, stop: Stop) -> Iterator[Record]:
        """Give the model the blended weights for a while. Yield the blend, and the BLEU that it has lost."""
        weights = dict(self.model.network.named_parameters())
        tuned = {name: weight.detach().clone() for name, weight in weights.items()}
        try:
            share, loss = 1.0, self._loss(stop)
            if loss > self.limit:
                share, loss = 0.0, 0.0
                for step in range(1, BISECTIONS + 1):
                    self._blend(tuned, share + 2**-step)
                    if (tried := self._loss(stop)) <= self.limit:
                        share, loss = share + 2**-step, tried
                self._blend(tuned, share)
            yield {"tuned_share": share, "estimated_bleu_lost" if self.estimates else "bleu_lost": loss}
        finally:
            for name, weight in weights.items():
                weight.data.copy_(tuned[name])

    @torch.no_grad()
    def _blend(self, tuned: dict[str, Tensor], share: float) -> None:
        """A token's own weights keep more of their change, the more typical it is of the new domain."""
        original = dict(self.original.network.named_parameters())
        for name, weight in self.model.network.named_parameters():
            if (ratios := self._frequency_ratios.get(name)) is None:
                torch.lerp(original[name], tuned[name], share, out=weight)
            else:
                odds = (ratios * share / (1 - share)).view(-1, *[1] * (weight.dim() - 1))
                torch.lerp(original[name], tuned[name], odds / (1 + odds), out=weight)

    def _loss(self, stop: Stop) -> float:
        """Return the BLEU that the model, as it is now, has lost on its old domain."""
        losses = []
        if MIXED in self.corpus.splits:
            losses.append(self._drop(self._old_pairs, stop))
        if self.estimates:
            losses.append((self._drop(self._probes, stop) / UNIT_DRIFT) ** 2)
        return max(losses)

    def _drop(self, test: TestSet, stop: Stop) -> float:
        return test.original_bleu - _translation_bleu(self.model, test.sources, test.references, stop)

    @cached_property
    def _old_pairs(self) -> TestSet:
        sources, references = map(list, self.corpus.raw(MIXED))
        return TestSet(sources, references, _translation_bleu(self.original, sources, references, never_stop))

    @cached_property
    def _probes(self) -> TestSet:
        """Synthetic sentences, with the original's translations as their references."""
        sources = sorted(
            set(synthetic_sentences(self.corpus, self.original.source, PROBE_CANDIDATES, PROBE_SEED))
        )
        translations = translate_as_is(self.original, sources)
        best = sorted(translations, key=lambda line: -line.score)[:PROBES]
        references = [line.text for line in best]
        return TestSet([line.source for line in best], references, _bleu(references, references))

    @cached_property
    def _frequency_ratios(self) -> dict[str, Tensor]:
        """Map each weight that has a row for each token to the tokens' new frequency over their old."""
        network, corpus = self.model.network, self.corpus.unmixed()
        train = corpus.splits["train"]
        sides = [
            ([network.source_words], self.original.source, train.source, corpus.source_types),
            ([network.target_words, network.output], self.original.target, train.target, corpus.target_types),
        ]
        totals: dict[Tensor, Tensor] = {}  # [2, tokens]; a table that the sides share adds theirs up
        for parts, language, sentences, types in sides:
            frequencies = _frequencies(
                language, dict(zip(types, np.bincount(sentences.ids).tolist(), strict=False))
            )
            tables = (
                module
                for part in parts
                for module in part.modules()
                if isinstance(module, WordTable | OutputLayer)
            )
            for weight in {weight for table in tables for weight in table.parameters()}:
                totals[weight] = frequencies + totals.get(weight, 0)
        return {
            name: torch.div(*totals[weight]).to(weight)
            for name, weight in network.named_parameters()
            if weight in totals
        }


def _frequencies(language: Language, counts: dict[str, int]) -> Tensor:
    """Return the tokens' shares [2, tokens] of `counts`, and of the old data as Zipf's law has them."""
    words, ranks = language.words, {token: rank for rank, token in enumerate(language.profile.by_frequency)}
    new = torch.tensor([float(counts.get(token, 0)) for token in words.tokens])
    old = torch.tensor([1 / (ranks.get(token, len(words)) + len(SPECIALS)) for token in words.tokens])
    shares = torch.nn.functional.normalize(torch.stack([new, old]), p=1)
    shares[:, : len(SPECIALS)] = 1  # they are as common in both
    return shares


def _translation_bleu(
    model: TranslationModel, sources: list[str], references: list[str], stop: Stop
) -> float:
    return _bleu([line.text for line in translate_as_is(model, sources, stop)], references)


def _bleu(hypotheses: list[str], references: list[str]) -> float:
    if not references:
        return 0.0
    tokenizer = tokenizer_for(references, "standard")
    return score(hypotheses, references, ["bleu"], tokenize=tokenizer)["bleu"]["score"]
