"""BLEU, chrF and TER, through sacreBLEU."""

from collections.abc import Sequence
from functools import partial
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics import BLEU, CHRF, TER
from sacrebleu.metrics.base import Metric, Signature

from nodemt_cli.core.errors import UsageError
from nodemt_cli.metrics import significance
from nodemt_cli.metrics.protocols import Protocol, References
from nodemt_cli.metrics.tokenizers import ter_splits_characters

DECIMALS = 2


class CourseBLEU(BLEU):
    """The hw5 scale: NLTK's unsmoothed corpus BLEU over `line.strip().split(" ")`.

    It is a sacreBLEU metric so that it has a signature and takes part in significance tests.
    """

    def __init__(self) -> None:
        super().__init__(tokenize="none", smooth_method="none", force=True)
        self.tokenizer_signature = "single-space"

    def _preprocess_segment(self, sent: str) -> str:
        # sacreBLEU splits on any white space, so tokens that are empty or hold a tab need a visible form.
        return " ".join(quote(token) or "%" for token in sent.strip().split(" "))

    def _compute_segment_statistics(self, hypothesis: str, ref_kwargs: dict[str, Any]) -> list[int]:
        statistics = super()._compute_segment_statistics(hypothesis, ref_kwargs)
        # NLTK counts at least one n-gram of each order in every sentence, however short.
        totals = statistics[-self.max_ngram_order :]
        return statistics[: -self.max_ngram_order] + [max(1, total) for total in totals]


def build_metric(
    name: str, protocol: Protocol, tokenize: str | None, references: Sequence[str], chrf_word_order: int = 0
) -> Metric:
    """Build a sacreBLEU metric. `references` is one reference translation, which shows the language."""
    if tokenize is not None and tokenize not in BLEU.TOKENIZERS:
        raise UsageError(f"--tokenize {tokenize} is unknown. Choose from: {', '.join(BLEU.TOKENIZERS)}.")
    if name == "chrf":
        return CHRF(word_order=chrf_word_order)
    if name == "ter":
        asian = ter_splits_characters(tokenize, references)
        return TER(normalized=asian, asian_support=asian)
    return CourseBLEU() if protocol == "hw5" else _standard_bleu(tokenize)


def _standard_bleu(tokenize: str | None) -> BLEU:
    try:
        return BLEU(tokenize=tokenize, force=True)
    except (ImportError, RuntimeError, OSError) as error:
        reason = " ".join(str(error).split())
        raise UsageError(
            f"--tokenize {tokenize} could not be loaded: {reason} (--tokenize char needs nothing extra.)"
        ) from error


def corpus_score(
    metric: Metric, hypotheses: Sequence[str], references: References, protocol: Protocol
) -> dict[str, Any]:
    value = score_of_sum(metric, sentence_statistics(metric, hypotheses, references).sum(axis=0))
    return {"score": _rounded(value), "signature": _signed(metric.get_signature(), protocol)}


def sentence_scores(metric: Metric, hypotheses: Sequence[str], references: References) -> list[float]:
    if isinstance(metric, BLEU):
        metric.effective_order = True  # or every line of under four words would score 0
    return [
        _rounded(score_of_sum(metric, row)) for row in sentence_statistics(metric, hypotheses, references)
    ]


def paired_scores(
    metric: Metric,
    systems: Sequence[Sequence[str]],
    references: References,
    protocol: Protocol,
    resamples: int,
) -> list[dict[str, Any]]:
    """Return each system's score, its 95% interval, and its p-value against the first system."""
    statistics = [sentence_statistics(metric, lines, references) for lines in systems]
    score, signature = partial(score_of_sum, metric), metric.get_signature()
    signature.update("bs", resamples)
    signature.update("ar", resamples if len(systems) > 1 else None)
    signature.update("seed", significance.SEED)
    return [
        {"score": _rounded(score(rows.sum(axis=0))), "signature": _signed(signature, protocol)}
        | {key: value if key == "p_value" else _rounded(value) for key, value in entry.items()}
        for rows, entry in zip(statistics, significance.estimates(statistics, score, resamples), strict=True)
    ]


def sentence_statistics(
    metric: Metric, hypotheses: Sequence[str], references: Any
) -> significance.Statistics:
    return np.array(metric._extract_corpus_statistics(hypotheses, references), np.float64)


def score_of_sum(metric: Metric, statistics: NDArray[np.float64]) -> float:
    return float(metric._compute_score_from_stats(statistics.tolist()).score)


def _rounded(value: float) -> float:
    return round(float(value), DECIMALS)


def _signed(signature: Signature, protocol: Protocol) -> str:
    return str(signature) if protocol == "standard" else f"protocol:{protocol}|{signature}"
