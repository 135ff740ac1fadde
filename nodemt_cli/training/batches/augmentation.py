"""Augmenting training pairs as they are drawn, so that a model learns to cope with real text.

Two kinds of change are made. A swap puts the same thing on both sides: another name or number, a
placeholder, or a term whose translation is given in the source. It needs a model that can copy. Noise changes
how the source is typed, and leaves the target as it is. Before both, substitution.py puts in the entries of
any word list.
"""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

import regex

from nodemt_cli.data.corpus import Corpus, Pair
from nodemt_cli.text.pipeline import TextPipeline
from nodemt_cli.text.placeholders import PLACEHOLDER, TermToken, encode_with_placeholders, placeholder_token
from nodemt_cli.text.words import WORD, WORD_CHARACTER
from nodemt_cli.training.batches import noise
from nodemt_cli.training.batches.lexicon import learn_lexicon
from nodemt_cli.training.batches.substitution import Substituter

# A changed pair may be longer, and then its whole batch is padded. So most batches are left alone.
BATCH_PROBABILITY = 0.4
EXTRA_TOKENS = (0, 0, 0, 1, 3, 7)  # a batch draws one of these, and keeps only the changes that add no more
# Within a batch that is changed, the probability of each change for a pair.
SWAP_SHARED, SWAP_TRANSLATED, INFORMAL, TYPO, NO_FINAL_STOP = 0.7, 0.25, 0.3, 0.1, 0.05
# What a swap puts in, with its weight, for a shared name, a shared number, and a word with its translation.
FOR_NAME = {"name": 3, "placeholder": 1}
FOR_NUMBER = {"number": 2, "placeholder": 1}
FOR_TRANSLATED = {"term": 9, "random term": 3, "placeholder": 4, "name": 2, "number": 2}
# A name is several subwords, so it only fits in a wide batch. There, most pairs get one.
WIDE, SWAP_IN_WIDE, FOR_WIDE = 3, 0.7, {"name": 12, "number": 2, "term": 2, "random term": 3}
SAMPLE_PAIRS = 5000  # whose words are spliced into new ones

_NAME_OR_NUMBER = regex.compile(
    rf"(?<!{WORD_CHARACTER})(?:\p{{Lu}}\p{{Ll}}{{2,}}|\d++(?:[.,]\d++)*+)(?!{WORD_CHARACTER})"
)
_REST_OF_WORD = regex.compile(f"{WORD_CHARACTER}*+")
_START_OF_WORD = regex.compile(f"(?r){WORD_CHARACTER}*+")

Span = tuple[int, int]


class Swap(NamedTuple):
    source: Span
    target: Span
    weights: dict[str, int]


class Augmenter:
    def __init__(self, corpus: Corpus, swaps: bool) -> None:
        self.source, self.target = corpus.source.pipeline, corpus.target.pipeline
        self.swaps = swaps
        if swaps:
            sources, targets = zip(*corpus.pairs("train", corpus.sentence_sample(SAMPLE_PAIRS)), strict=True)
            self.random_words = noise.RandomWords(
                list(map(self.source.decode, sources)), list(map(self.target.decode, targets))
            )
        has_entries = any(part.lexicon and part.pairs for part in corpus.parts)
        self.lexicon = learn_lexicon(corpus) if swaps or has_entries else {}
        self.substituter = Substituter(corpus, self.lexicon) if has_entries else None

    def __call__(self, pairs: list[Pair], random: Random) -> list[Pair]:
        """Return a batch's pairs, some of them changed."""
        if self.substituter:
            pairs = self.substituter(pairs, random)
        if random.random() >= BATCH_PROBABILITY:
            return pairs
        extra = random.choice(EXTRA_TOKENS)
        limits = [max(map(len, side)) + extra for side in zip(*pairs, strict=True)]
        wide = self.source.subwords and extra >= WIDE

        def changed(pair: Pair) -> Pair:
            for _ in range(3 if wide else 1):
                new = self.change(pair, random, wide)
                if all(0 < len(side) <= limit for side, limit in zip(new, limits, strict=True)):
                    return new
            return pair

        return list(map(changed, pairs))

    def change(self, pair: Pair, random: Random, wide: bool = False) -> Pair:
        symbols = self.source.encode(self.source.leading_symbols(self.source.decode(pair[0]))[0])
        source, target = self._change((pair[0][len(symbols) :], pair[1]), random, wide)
        return symbols + source, target

    def _change(self, pair: Pair, random: Random, wide: bool) -> Pair:
        texts = source, target = self.source.decode(pair[0]), self.target.decode(pair[1])
        swaps = self._choose_swaps(pair, source, target, random, wide) if self.swaps else []
        translations = [target[slice(*swap.target)] for swap in swaps]
        source = _with_placeholders(source, [swap.source for swap in swaps])
        target = _with_placeholders(target, [swap.target for swap in swaps])

        draw = random.random()
        if is_informal := draw < INFORMAL:
            source = noise.informal(source, random)
        elif draw < INFORMAL + NO_FINAL_STOP:  # as in a heading
            source, target = noise.without_final_stop(source), noise.without_final_stop(target)
        if random.random() < TYPO:
            source = noise.with_typo(source, random, spared=target)
        if (source, target) == texts:
            return pair

        in_source: dict[str, list[str]] = {}
        in_target: dict[str, list[str]] = {}
        for number, (swap, translation) in enumerate(zip(swaps, translations, strict=True)):
            (kind,) = random.choices(list(swap.weights), list(swap.weights.values()))
            if kind in ("term", "random term"):
                term = translation if kind == "term" else self._random_term(translation, random)
                in_target[placeholder_token(number)] = self.target.encode(term)
                in_source[placeholder_token(number)] = list(
                    map(TermToken, in_target[placeholder_token(number)])
                )
            elif kind != "placeholder":
                text = self.random_words.name(random) if kind == "name" else self.random_words.number(random)
                text = text.lower() if is_informal else text
                # The target takes the source's tokens, which are the ones that can be copied.
                source, in_target[placeholder_token(number)] = (
                    source.replace(placeholder_token(number), text),
                    self.source.encode(text),
                )
        return encode_with_placeholders(source, self.source, in_source), encode_with_placeholders(
            target, self.target, in_target
        )

    def _choose_swaps(self, pair: Pair, source: str, target: str, random: Random, wide: bool) -> list[Swap]:
        if PLACEHOLDER.search(source + target):
            return []
        swaps = [swap for swap in _shared(source, target) if random.random() < SWAP_SHARED]
        probability = SWAP_IN_WIDE if wide and not swaps else SWAP_TRANSLATED
        while random.random() < probability:
            probability = 0.2  # of one more
            found = [token for token in pair[0] if self.lexicon.get(token) in pair[1]]
            if not found:
                break
            token = random.choice(found)
            spans = (
                _word_at(token, pair[0], source, self.source),
                _word_at(self.lexicon[token], pair[1], target, self.target),
            )
            if (
                spans[0]
                and spans[1]
                and not any(_overlap(spans[0], s.source) or _overlap(spans[1], s.target) for s in swaps)
            ):
                swaps.append(Swap(spans[0], spans[1], FOR_WIDE if wide else FOR_TRANSLATED))
        if self.source.tokenizer == "space":  # a word that touches punctuation is no token of its own
            return [
                swap
                for swap in swaps
                if _stands_alone(swap.source, source) and _stands_alone(swap.target, target)
            ]
        return swaps

    def _random_term(self, translation: str, random: Random) -> str:
        """Return a term that the model has never seen, or a term of two words."""
        word = (
            self.random_words.word(random)
            if random.random() < 0.6
            else random.choice(self.random_words.words)
        )
        return random.choice([word, f"{word} {translation}", f"{translation} {word}"])


def _shared(source: str, target: str) -> Iterator[Swap]:
    """Yield the names and numbers that occur exactly once on each side."""
    sources, targets = (list(_NAME_OR_NUMBER.finditer(text)) for text in (source, target))
    for match in sources:
        here, there = ([other for other in side if other[0] == match[0]] for side in (sources, targets))
        if len(here) == len(there) == 1:
            yield Swap(match.span(), there[0].span(), FOR_NUMBER if match[0][0].isdigit() else FOR_NAME)


def _word_at(token: str, tokens: list[str], text: str, pipeline: TextPipeline) -> Span | None:
    """Return the span of the word that contains a token, or None if the token occurs twice."""
    if tokens.count(token) != 1:
        return None
    end, own = len(pipeline.decode(tokens[: tokens.index(token) + 1])), pipeline.decode([token])
    if not WORD.match(own):  # a script without spaces
        return end - len(own), end
    return _START_OF_WORD.match(text, 0, end).start(), _REST_OF_WORD.match(text, end).end()


def _stands_alone(place: Span, text: str) -> bool:
    return not (text[place[0] - 1 : place[0]] + text[place[1] : place[1] + 1]).strip()


def _overlap(first: Span, second: Span) -> bool:
    return first[0] < second[1] and second[0] < first[1]


def _with_placeholders(text: str, spans: list[Span]) -> str:
    for number, (start, end) in sorted(enumerate(spans), key=lambda item: item[1], reverse=True):
        text = text[:start] + placeholder_token(number) + text[end:]
    return text
