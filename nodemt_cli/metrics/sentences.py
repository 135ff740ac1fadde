"""Scores of single lines, to find the worst."""

from collections.abc import Sequence
from dataclasses import dataclass

from nodemt_cli.metrics.protocols import Protocol, prepare_hypotheses, prepare_references


@dataclass(frozen=True)
class ScoredLine:
    line: int
    score: float
    source: str | None
    references: list[str]
    translation: str


@dataclass(frozen=True)
class Ranking:
    """Lines from the worst to the best. `metric` is a key of the corpus scores, such as "rougeL"."""

    metric: str
    lines: list[ScoredLine]


def worst_lines(
    translations: Sequence[str],
    references: Sequence[Sequence[str]],
    sources: Sequence[str] | None = None,
    count: int | None = None,
    metric: str = "chrf",
    protocol: Protocol = "standard",
    tokenize: str | None = None,
    chrf_word_order: int = 0,
) -> Ranking:
    """Return the `count` worst lines, or all. A blank line with blank references is left out."""
    scores = _scores(translations, references, metric, protocol, tokenize, chrf_word_order)
    lines = [
        ScoredLine(index + 1, score, sources[index] if sources else None, expected, translation)
        for index, (score, translation, *expected) in enumerate(
            zip(scores, translations, *references, strict=True)
        )
        if any(text.strip() for text in (translation, *expected))
    ]
    lines.sort(key=lambda line: line.score, reverse=metric == "ter")
    return Ranking("rougeL" if metric == "rouge" else metric, lines[:count])


def _scores(
    translations: Sequence[str],
    references: Sequence[Sequence[str]],
    name: str,
    protocol: Protocol,
    tokenize: str | None,
    chrf_word_order: int,
) -> list[float]:
    hypotheses, targets = prepare_hypotheses(translations, protocol), prepare_references(references, protocol)
    if name == "rouge":
        from nodemt_cli.metrics import rouge

        return rouge.sentence_scores(hypotheses, targets)[:, -1, -1].tolist()

    from nodemt_cli.metrics import sacre

    metric = sacre.build_metric(name, protocol, tokenize, references[0], chrf_word_order)
    return sacre.sentence_scores(metric, hypotheses, targets)
