"""Projecting tags, emoji and dropped placeholders from a sentence onto its translation, by attention.

The result is well nested whatever the attention is: a pair of tags is placed as a whole, inside its
parent and apart from its siblings.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

import regex

from nodemt_cli.decoding.backend import Hypothesis
from nodemt_cli.metrics.checks import UNK
from nodemt_cli.text.pipeline import TextPipeline
from nodemt_cli.text.placeholders import PLACEHOLDER
from nodemt_cli.text.words import WORD_CHARACTER, WORD_OR_SIGN

MAX_PROJECTED = 200  # more placeholder tokens than this in one sentence keep their order, evenly spread
PLACEHOLDER_WEIGHT = 100  # against a word's, in placing tags: a placeholder must stay on its side of them

_WORD = regex.compile(rf"(?:{WORD_CHARACTER}|{UNK})++|{WORD_OR_SIGN.pattern}")
_CLITIC = re.compile(r"(?<=\w)['’]\w|(?<=\w['’])\w")  # either part of the end of "don't"


@dataclass
class Word:
    """A word, a punctuation mark or a placeholder token of a translation."""

    text: str
    space_before: bool
    source: int  # the source token that it translates


@dataclass
class _Element:
    """A pair of tags around source tokens `start` to `end`, or one placeholder token at `start`."""

    opening: str
    start: int
    closing: str = ""
    end: int = 0
    children: list["_Element"] = field(default_factory=list)


def aligned_words(
    source: Sequence[str],
    hypothesis: Hypothesis,
    source_pipeline: TextPipeline,
    pipeline: TextPipeline,
    start: int,
) -> list[Word]:
    """Return the words of a hypothesis from character `start` on, each with its source token.

    That is the nearest token that is spelled the same, or else the one that attention points to. Without
    attention, words are taken to keep the source's order.
    """
    text, count = hypothesis.text, len(hypothesis.tokens)
    alignment = hypothesis.alignment or [len(source) * (2 * n + 1) // (2 * count) for n in range(count)]
    starts = _token_starts(hypothesis, pipeline)
    places = defaultdict(list)
    for position, token in enumerate(source):
        places[source_pipeline.decode([token])].append(position)
    words: list[Word] = []
    for match in _WORD.finditer(text, start):
        word, at = match[0], match.start()
        position = alignment[max(0, bisect_right(starts, at) - 1)]
        if words and _CLITIC.match(text, at):
            position = words[-1].source
        elif (same := places.get(word)) and (len(word) > 2 or not word.isalpha()):  # "a" may be chance
            guess = len(source) if match.end() == len(text) else position
            near = bisect_right(same, guess)
            position = min(same[max(0, near - 1) : near + 1], key=lambda place: abs(place - guess))
        words.append(Word(word, text[at - 1 : at] == " ", position))
    return words


def _token_starts(hypothesis: Hypothesis, pipeline: TextPipeline) -> list[int]:
    starts, position = [], 0
    for token in hypothesis.tokens:
        piece = pipeline.decode([token])
        starts.append(max(position, hypothesis.text.find(piece, position)))
        position = starts[-1] + len(piece)
    return starts


def _best_gap(words: Sequence[Word], position: int, low: int, high: int) -> int:
    """Return the gap in `low`..`high` that best divides the words before a source position from the rest."""
    gains = list(accumulate((1 if word.source < position else -1 for word in words[low:high]), initial=0))
    return low + gains.index(max(gains))


def project(
    tokens: Sequence[tuple[str, int]], partners: Mapping[str, str], words: Sequence[Word], source_length: int
) -> list[tuple[str, int]]:
    """Move tokens from positions in the source to gaps between target words. Both lists are in order."""
    if len(tokens) > MAX_PROJECTED:
        return [(token, position * len(words) // max(source_length, 1)) for token, position in tokens]
    present, root = {token for token, _ in tokens}, _Element("", 0, end=source_length)
    stack = [root]
    for token, position in tokens:
        if token == stack[-1].closing:
            stack.pop().end = position
            continue
        element = _Element(
            token, position, partners[token] if partners.get(token) in present else "", position
        )
        stack[-1].children.append(element)
        if element.closing:
            stack.append(element)
    return _place_children(root, words, 0, len(words))


def _place_children(parent: _Element, words: Sequence[Word], low: int, high: int) -> list[tuple[str, int]]:
    ranges, last_single = [], low
    for child in parent.children:
        start, end = _target_range(child, parent, words, low, high)
        if not child.closing:  # it may close a tag of another sentence, so these keep their order
            start = end = last_single = max(start, last_single)
        ranges.append((start, end, child))
    placed, position = [], low
    for start, end, child in sorted(ranges, key=lambda item: item[:2]):
        start = max(start, position)
        # A pair that held words takes at least one, even if a sibling has taken those that it matches.
        position = max(min(high, start + (child.end > child.start)), end)
        placed += [(child.opening, start), *_place_children(child, words, start, position)]
        placed += [(child.closing, position)] if child.closing else []
    return placed


def _target_range(
    child: _Element, parent: _Element, words: Sequence[Word], low: int, high: int
) -> tuple[int, int]:
    """Return the run of words that best matches the element's source tokens."""
    if (child.start, child.end) == (parent.start, parent.end):
        return low, high
    best, run_start, score, best_score = None, low, 0, 0
    for index in range(low, high):
        if score <= 0:
            run_start, score = index, 0
        weight = PLACEHOLDER_WEIGHT if PLACEHOLDER.match(words[index].text) else 1
        score += weight * (3 if child.start <= words[index].source < child.end else -2)
        if score > best_score:
            best, best_score = (run_start, index + 1), score
    if best:
        return best
    gap = high if child.start == parent.end else _best_gap(words, child.start, low, high)
    return gap, gap
