"""ROUGE-1, -2 and -L through rouge-score, averaged over sentences, for text in any script."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray
from rouge_score.rouge_scorer import RougeScorer
from rouge_score.scoring import fmeasure

from nodemt_cli.metrics import significance
from nodemt_cli.metrics.protocols import References
from nodemt_cli.text.words import signs_used_as_letters

KINDS = ("rouge1", "rouge2", "rougeL")
PARTS = ("precision", "recall", "fmeasure")

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTER = r"[\p{L}\p{N}]"


class AnyScriptTokenizer:
    """Lower-cased runs of letters, marks and digits; single characters in scripts written without spaces.

    `letters` are signs that the language uses as letters. Without any, on ASCII it equals rouge-score's own
    tokenizer, which drops every other character.
    """

    def __init__(self, letters: str = "") -> None:
        spaced = rf"[[{_LETTER}--{_UNSPACED}]{regex.escape(letters)}]"
        self._token = regex.compile(
            rf"[{_LETTER}&&{_UNSPACED}]\p{{M}}*|{spaced}(?:\p{{Join_Control}}*[{spaced}\p{{M}}])*",
            regex.VERSION1,
        )

    def tokenize(self, text: str) -> list[str]:
        return self._token.findall(text.lower())


def sentence_scores(hypotheses: Sequence[str], references: References) -> NDArray[np.float64]:
    """Return an array [sentences, KINDS, PARTS]. Of several references, the one with the best F counts."""
    tokenizer = AnyScriptTokenizer(signs_used_as_letters([line for line in references[0] if line]))
    scorer = RougeScorer(list(KINDS[:2]), tokenizer=tokenizer)

    def scores(target: str, hypothesis: str) -> list[Sequence[float]]:
        longest = _rouge_l(tokenizer.tokenize(target), tokenizer.tokenize(hypothesis))
        return [*scorer.score(target, hypothesis).values(), longest]

    rows = []
    for hypothesis, *targets in zip(hypotheses, *references, strict=True):
        candidates = [scores(target, hypothesis) for target in targets if target is not None]
        rows.append([max(kind, key=lambda parts: parts[-1]) for kind in zip(*candidates, strict=True)])
    return np.array(rows, dtype=np.float64)


def _rouge_l(target: list[str], hypothesis: list[str]) -> tuple[float, float, float]:
    """Compute ROUGE-L by the bit-parallel algorithm, in which one integer holds a row of the LCS table."""
    places: dict[str, int] = defaultdict(int)
    for place, token in enumerate(target):
        places[token] |= 1 << place
    row = full = (1 << len(target)) - 1  # a bit is cleared where the subsequence grows by one
    for token in hypothesis:
        matches = row & places[token]
        row = ((row + matches) | (row - matches)) & full
    common = len(target) - row.bit_count()
    precision, recall = common / max(1, len(hypothesis)), common / max(1, len(target))
    return precision, recall, fmeasure(precision, recall)


def average(sentences: NDArray[np.float64]) -> dict[str, dict[str, Any]]:
    means = sentences.mean(axis=0).tolist()
    return {kind: dict(zip(PARTS, row, strict=True)) for kind, row in zip(KINDS, means, strict=True)}


def paired_averages(
    systems: Sequence[NDArray[np.float64]], resamples: int
) -> list[dict[str, dict[str, Any]]]:
    """Return averages, with each F's 95% interval and its p-value against the first system."""
    results, count = [average(sentences) for sentences in systems], len(systems[0])
    for column, kind in enumerate(KINDS):
        f_scores = [sentences[:, column, -1:] for sentences in systems]
        entries = significance.estimates(f_scores, lambda total: total[0] / count, resamples)
        for result, entry in zip(results, entries, strict=True):
            result[kind] |= entry
    return results
