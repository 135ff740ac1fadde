"""The translation of a sentence, and how those of a text's parts are joined into one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from nodemt_cli.decoding.backend import Hypothesis
from nodemt_cli.search.options import length_normalised
from nodemt_cli.translation.splitting import Range, join


class NBest(NamedTuple):
    """An n-best list whose texts still have the placeholder tokens of the line's spans."""

    source_tokens: list[str]
    hypotheses: list[Hypothesis]
    problems: Sequence[str] = ()  # those of the best hypothesis, in plain words


def join_results(
    text: str,
    ranges: Sequence[Range],
    results: Sequence[NBest],
    lenpen: float,
    convert: Callable[[str], str],
) -> NBest:
    """Put translations in place of a text's ranges. The nth hypothesis joins each part's nth or last."""
    hypotheses = []
    for n in range(max((len(result.hypotheses) for result in results), default=1)):
        parts = [result.hypotheses[min(n, len(result.hypotheses) - 1)] for result in results]
        tokens, scores, alignment, offset = [], [], [], 0
        for result, part in zip(results, parts, strict=True):
            tokens += part.tokens
            scores += part.token_scores
            alignment += [offset + position for position in part.alignment or []]
            offset += len(result.source_tokens)
        joined = join(text, ranges, [part.text for part in parts], convert)
        hypotheses.append(Hypothesis(joined, tokens, length_normalised(scores, lenpen), scores, alignment))
    source_tokens = [token for result in results for token in result.source_tokens]
    return NBest(source_tokens, hypotheses, [problem for result in results for problem in result.problems])
