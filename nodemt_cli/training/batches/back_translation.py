"""Back-translating monolingual text during training (Sennrich et al., 2016).

The model itself translates each synthetic batch just before it learns from it. So the synthetic pairs improve
as the run goes on, only text that is used is translated, and a resumed run needs nothing but the weights.
"""

from collections import Counter
from itertools import filterfalse
from random import Random

import numpy as np
import torch

from nodemt_cli.data.corpus import Corpus, Pair
from nodemt_cli.data.joining import MultilingualCorpus
from nodemt_cli.data.routes import BACK_TRANSLATED, as_language, is_tag, tags_for
from nodemt_cli.decoding.backend import Segment
from nodemt_cli.decoding.torch_backend import TorchBackend
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.search.options import SearchOptions
from nodemt_cli.training.options import TrainOptions

MAX_SHARE = 1 / 3  # of a direction's batches; a synthetic one costs several real ones
NEIGHBOURS = 200  # a batch is drawn from this many sentences of about one length
# A synthetic source is dropped if its length is off the corpus's ratio by this factor, give or take SLACK
# tokens, if so many of its tokens are copied from its target, or so many of its bigrams are repeats.
MAX_RATIO, SLACK, MAX_COPIED, MAX_REPEATED = 1.6, 2, 0.7, 0.25


class MonolingualText:
    """One direction's target sentences, in order of length."""

    def __init__(self, corpus: Corpus, sentences: list[str], options: TrainOptions) -> None:
        self.corpus, self.sentences, self.options = corpus, sentences, options
        train = corpus.splits["train"]
        self.ratio = len(train.source.ids) / len(train.target.ids)
        self._ends = np.cumsum(list(map(len, sentences)))
        self.share = min(MAX_SHARE, len(sentences) / (len(sentences) + len(train)))

    def draw(self, random: Random) -> list[list[str]]:
        """Return a batch's targets. Long ones fill a batch sooner, so their length is chosen more often."""
        middle = int(np.searchsorted(self._ends, random.random() * self._ends[-1]))
        reach = max(NEIGHBOURS, self.options.batch_size or 0) // 2
        near = self.sentences[max(0, middle - reach) : middle + reach + 1]
        targets, longest, max_tokens = list[list[str]](), 0.0, self.options.max_tokens
        for sentence in random.sample(near, min(len(near), self.options.batch_size or len(near))):
            tokens = self.corpus.target.pipeline.encode(sentence)
            longest = max(longest, len(tokens) * max(1, self.ratio) + 1)
            if targets and max_tokens and (len(targets) + 1) * longest > max_tokens:
                break
            targets.append(tokens)
        return targets

    def is_plausible(self, source: list[str], target: list[str]) -> bool:
        expected, bigrams = self.ratio * len(target), list(zip(source, source[1:], strict=False))
        return (
            max(1, expected / MAX_RATIO - SLACK) <= len(source) < expected * MAX_RATIO + SLACK
            and (Counter(source) & Counter(target)).total() <= MAX_COPIED * len(source)
            and len(bigrams) - len(set(bigrams)) <= MAX_REPEATED * len(bigrams)
        )


class BackTranslator:
    """Makes the synthetic batches that take the place of some real ones."""

    def __init__(self, corpus: MultilingualCorpus, model: TranslationModel, options: TrainOptions) -> None:
        self.model, self.texts, self.shares = model, list[MonolingualText](), list[float]()
        for direction in corpus.offered:
            if sentences := corpus.monolingual.get(direction.target.code):
                self.texts.append(MonolingualText(direction, sentences, options))
                self.shares.append(self.texts[-1].share / len(corpus.offered))

    def pairs(self, random: Random, share: slice) -> list[Pair]:
        """Return one worker's `share` of a synthetic batch, or nothing if this batch is to stay real."""
        if random.random() >= sum(self.shares):
            return []
        (text,) = random.choices(self.texts, self.shares)
        if not (targets := text.draw(random)[share]):
            return []
        # The tag lets the model tell synthetic sources from real ones (Caswell et al., 2019).
        tags = [*tags_for(self.model.source, text.corpus.target.code), BACK_TRANSLATED]
        pairs = zip(self._translate(targets, text), targets, strict=True)
        return [(tags + source, target) for source, target in pairs if text.is_plausible(source, target)]

    def _translate(self, targets: list[list[str]], text: MonolingualText) -> list[list[str]]:
        """Translate greedily, no further than the length at which a source is dropped."""
        model, corpus, network = self.model, text.corpus, self.model.network
        tags = tags_for(model.source, corpus.source.code)
        # An imported model may read a language in other subwords than it writes it.
        reader = as_language(model.source, corpus.target.code).pipeline
        lines = map(corpus.target.pipeline.decode, targets)
        segments = [Segment(0, 0, [*tags, *reader.encode(line)]) for line in lines]
        greedy = SearchOptions(
            beam=1, batch_size=len(segments), max_len_a=MAX_RATIO * text.ratio, max_len_b=SLACK + 1
        )
        was_training = network.training
        try:
            with torch.autocast(network.device.type, enabled=False):  # its cache must not outlive decoding
                found = TorchBackend([model], greedy).search(segments, warn=False)
        finally:
            network.train(was_training)
        written = (filterfalse(is_tag, best.tokens) for best, *_ in found)  # a pointer may copy the tag
        return [corpus.source.pipeline.encode(model.target.pipeline.decode(list(one))) for one in written]
