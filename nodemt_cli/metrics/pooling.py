"""Testing systems against each other when each was trained with several seeds."""

from collections.abc import Sequence
from functools import partial

from nodemt_cli.metrics import sacre
from nodemt_cli.metrics.protocols import parse_scale, prepare_hypotheses, prepare_references
from nodemt_cli.metrics.scoring import RESAMPLES
from nodemt_cli.metrics.significance import ScoreOfSum, Statistics, pooled_p_value

Seeds = Sequence[Sequence[str]]  # one system's translations, for each of its seeds


def pooled_p_values(systems: Sequence[Seeds], references: Sequence[str], scale: str, key: str) -> list[float]:
    """Return the p-value of each system after the first, against the first. `key` is one of `LABELS`."""
    protocol, tokenize = parse_scale(scale)
    targets = prepare_references([references], protocol)
    score: ScoreOfSum
    if key.startswith("rouge"):
        from nodemt_cli.metrics import rouge

        def measure(lines: list[str]) -> Statistics:
            return rouge.sentence_scores(lines, targets)[:, rouge.KINDS.index(key), -1:]

        score = sum  # the mean's factor changes no p-value
    else:
        metric = sacre.build_metric(key.rstrip("+"), protocol, tokenize, references, key.count("+"))
        score = partial(sacre.score_of_sum, metric)

        def measure(lines: list[str]) -> Statistics:
            return sacre.sentence_statistics(metric, lines, targets)

    first, *others = ([measure(prepare_hypotheses(lines, protocol)) for lines in seeds] for seeds in systems)
    return [pooled_p_value(first, other, score, RESAMPLES) for other in others]
