"""A loss term that keeps a fine-tuned model's predictions near the original's, on synthetic sentences.

This is "Learning without Forgetting" (Li and Hoiem, 2016): the divergence from the original's distribution
at each token of the original's own translations.
"""

import logging
from random import Random

import numpy as np
import torch
from torch import Tensor

from nodemt_cli.core.transfer import take_rows, true_rows
from nodemt_cli.data.batching import Batch
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.cutting import cut_batches
from nodemt_cli.data.routes import tags_for
from nodemt_cli.decoding.backend import Segment
from nodemt_cli.decoding.torch_backend import TorchBackend
from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.search.options import SearchOptions
from nodemt_cli.training.criterion import TINY
from nodemt_cli.training.forgetting.synthetic import synthetic_sentences
from nodemt_cli.training.options import TrainOptions

logger = logging.getLogger(__name__)

SENTENCES_PER_PAIR, MAX_SENTENCES = 2, 10_000
BATCH_SHARE = 0.5  # the size of a synthetic batch, relative to a real one


class Distillation:
    """The synthetic pairs follow from the corpus and the original alone, so no checkpoint needs them."""

    def __init__(self, original: TranslationModel, corpus: Corpus, options: TrainOptions) -> None:
        self.original, self.seed, self.weight = original, options.seed, options.mix_odds
        count = min(MAX_SENTENCES, SENTENCES_PER_PAIR * sum(part.pairs for part in corpus.own_parts))
        lines = synthetic_sentences(corpus, original.source, count, options.seed)
        tags = tags_for(original.source, original.target.code)
        segments = [Segment(0, 0, tags + original.source.pipeline.encode(line)) for line in lines]
        logger.info("Translating %s synthetic sentences with the original model.", f"{len(segments):,}")
        found = TorchBackend([original], SearchOptions(beam=1, batch_size=128)).search(segments, warn=False)
        pairs = [(segment.tokens, best.tokens) for segment, (best, *_) in zip(segments, found, strict=True)]
        pairs.sort(key=lambda pair: max(map(len, pair)))
        lengths = np.array([max(map(len, pair)) + 1 for pair in pairs])
        max_tokens = options.max_tokens and int(BATCH_SHARE * options.max_tokens) + 1
        self.batches = [pairs[cut] for cut in cut_batches(lengths, max_tokens, options.batch_size)]
        original.network.eval()

    def loss(self, network: Seq2Seq, epoch: int, number: int, share: slice) -> Tensor | None:
        """Return one worker's `share` of the weighted loss per token that accompanies a real batch."""
        pairs = Random(f"{self.seed} {epoch} {number} distillation").choice(self.batches or [[]])
        if not pairs[share]:
            return None
        original = self.original
        batch = Batch.of(pairs[share], original.source, original.target, network.pointer is not None)
        rows, batch = true_rows(batch.target.mask[:, 1:].flatten()), batch.to(network.device)
        with torch.no_grad():
            targets = _log_probabilities(original.network, batch, rows)
        cross_entropy = -(targets.exp() * _log_probabilities(network, batch, rows)).sum()
        return self.weight * cross_entropy / sum(len(target) + 1 for _, target in pairs)


def _log_probabilities(network: Seq2Seq, batch: Batch, rows: Tensor) -> Tensor:
    """Return the log-probability [rows, choices] of generating each word, and of copying each token."""
    inputs = batch.target.with_ids(batch.target.ids[:, :-1])
    features, choice = network.teacher_force(inputs, network.read_source(batch.source, batch.copy_ids))
    words = network.output(take_rows(features.flatten(0, 1), rows)).float().log_softmax(dim=1)
    if not choice:
        return words
    generate, copy = (take_rows(p.flatten(0, 1), rows).clamp(min=TINY).log() for p in choice[:2])
    return torch.cat([words + generate[:, None], copy], dim=1)
