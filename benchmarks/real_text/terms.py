"""A glossary drawn from a test set's own two sides."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import product

from benchmarks.real_text.matching import Pair, lower_words
from nodemt_cli.text.words import WORD

MIN_LETTERS = 4
MAX_SHARE, MAX_LINES = 0.01, 5  # a word in more lines than both of these is too common to be a term
MIN_DICE = 0.6
MIN_LIKENESS = 0.5


def find_terms(pairs: Sequence[Pair]) -> dict[str, str]:
    """Map lower-case source words to a word that every one of their references has.

    The two are each other's best partner by Dice's coefficient, with no tie. One line is weak evidence, so
    words that meet only once must also be spelled alike, or both end their sentences.
    """
    lines = [(lower_words(source), lower_words(reference)) for source, reference in pairs]
    sources = Counter(word for source, _ in lines for word in set(source))
    targets = Counter(word for _, reference in lines for word in set(reference))
    together = Counter(both for source, reference in lines for both in product({*source}, {*reference}))
    dice = {(s, t): 2 * count / (sources[s] + targets[t]) for (s, t), count in together.items()}
    strong = {both: value for both, value in dice.items() if value >= MIN_DICE}
    forward = _best_partners(strong)
    backward = _best_partners({(t, s): value for (s, t), value in strong.items()})
    last = {(source[-1], reference[-1]) for source, reference in lines if source and reference}
    common = max(MAX_LINES, MAX_SHARE * len(pairs))
    # The spelling inside a sentence shows whether a word has a capital of its own.
    spelling = {word.lower(): word for _, reference in pairs for word in WORD.findall(reference)[1:]}
    return {
        s: spelling.get(t, t)
        for s, t in sorted(forward.items())
        if backward.get(t) == s != t
        and together[s, t] == sources[s] <= common
        and all(len(word) >= MIN_LETTERS and word.isalpha() for word in (s, t))
        and (together[s, t] > 1 or (s, t) in last or SequenceMatcher(None, s, t).ratio() >= MIN_LIKENESS)
    }


def _best_partners(scores: dict[tuple[str, str], float]) -> dict[str, str]:
    partners = defaultdict(list)
    for (word, partner), score in scores.items():
        partners[word].append((score, partner))
    ranked = {word: sorted(scored, reverse=True) for word, scored in partners.items()}
    return {word: best[1] for word, (best, *rest) in ranked.items() if not rest or rest[0][0] < best[0]}
