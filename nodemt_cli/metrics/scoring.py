"""The entry points: score one system, or compare several."""

from collections.abc import Iterable, Sequence
from typing import Any, get_args

from nodemt_cli.core.errors import InputError, UsageError
from nodemt_cli.metrics.inputs import refuse_long_lines
from nodemt_cli.metrics.protocols import Protocol, References, prepare_hypotheses, prepare_references
from nodemt_cli.metrics.tokenizers import ter_splits_characters

Scores = dict[str, dict[str, Any]]

METRICS = ("bleu", "chrf", "ter", "rouge")
DEFAULT_METRICS = ("bleu", "chrf")
MAX_WORD_ORDER = 6
LABELS = {
    "bleu": "BLEU",
    **{"chrf" + "+" * order: "chrF" + "+" * order for order in range(MAX_WORD_ORDER + 1)},
    "ter": "TER",
    "rouge1": "ROUGE-1",
    "rouge2": "ROUGE-2",
    "rougeL": "ROUGE-L",
}
RESAMPLES = 1000


def score(
    hypotheses: Sequence[str],
    references: Sequence[str] | Sequence[Sequence[str]],
    metrics: Sequence[str] = DEFAULT_METRICS,
    protocol: Protocol | str = "standard",
    tokenize: str | None = None,
    chrf_word_order: int = 0,
) -> Scores:
    """Score detokenised translations. The result is shaped as `nodemt score --json`.

    `references` is one string for each hypothesis, or several such lists, one for each reference translation.
    A blank reference is absent where another has text. `metrics` are any of "bleu", "chrf", "ter" and
    "rouge". `tokenize` names a sacreBLEU tokenizer for BLEU; one for Chinese or Japanese applies to TER too.
    `chrf_word_order=2` makes "chrf" chrF++.
    """
    return compare([hypotheses], references, metrics, protocol, tokenize, 0, chrf_word_order)[0]


def compare(
    systems: Sequence[Sequence[str]],
    references: Sequence[str] | Sequence[Sequence[str]],
    metrics: Sequence[str] = DEFAULT_METRICS,
    protocol: Protocol | str = "standard",
    tokenize: str | None = None,
    resamples: int = RESAMPLES,
    chrf_word_order: int = 0,
) -> list[Scores]:
    """Score each system and, unless `resamples` is 0, test it against the first by approximate randomisation.

    That adds "mean" and "ci" (half the 95% bootstrap interval) to each score, and "p_value" after the first.
    """
    from nodemt_cli.metrics import sacre

    names = _checked_metrics(metrics)
    scale = _checked_protocol(protocol, tokenize)
    if type(chrf_word_order) is not int or not 0 <= chrf_word_order <= MAX_WORD_ORDER:
        raise UsageError(f"chrf_word_order must be from 0 to {MAX_WORD_ORDER}, not {chrf_word_order!r}.")
    texts, sets = [_strings(lines, "hypotheses") for lines in systems], _reference_sets(references)
    _check_lengths(texts, sets)
    named = [("the hypotheses", lines) for lines in texts] + [("the references", lines) for lines in sets]
    refuse_long_lines(named, names, ter_splits_characters(tokenize, sets[0]))
    outputs, targets = [prepare_hypotheses(lines, scale) for lines in texts], prepare_references(sets, scale)

    results: list[Scores] = [{} for _ in outputs]
    for name in names:
        if name == "rouge":
            found = _rouge(outputs, targets, resamples)
        else:
            metric = sacre.build_metric(name, scale, tokenize, sets[0], chrf_word_order)
            if resamples:
                entries = sacre.paired_scores(metric, outputs, targets, scale, resamples)
            else:
                entries = [sacre.corpus_score(metric, lines, targets, scale) for lines in outputs]
            found = [{name: entry} for entry in entries]
        for result, scores in zip(results, found, strict=True):
            result.update(scores)
    return results


def stored_name(metric: str, chrf_word_order: int) -> str:
    """Return a score's key in `LABELS` and in stored records, where chrF++ must not replace chrF."""
    return metric + "+" * chrf_word_order if metric == "chrf" else metric


def _rouge(outputs: list[list[str]], targets: References, resamples: int) -> list[Scores]:
    from nodemt_cli.metrics import rouge  # loads NLTK, which BLEU need not wait for

    sentences = [rouge.sentence_scores(lines, targets) for lines in outputs]
    return rouge.paired_averages(sentences, resamples) if resamples else list(map(rouge.average, sentences))


def _checked_metrics(metrics: Sequence[str]) -> list[str]:
    names = [metrics] if isinstance(metrics, str) else list(dict.fromkeys(metrics))
    if not names or not set(names) <= set(METRICS):
        raise UsageError(f"Cannot compute the metrics {names}. Choose from: {', '.join(METRICS)}.")
    return names


def _checked_protocol(protocol: str, tokenize: str | None) -> Protocol:
    known: tuple[Protocol, ...] = get_args(Protocol)
    if protocol not in known:
        raise UsageError(f"The protocol {protocol!r} is unknown. Choose from: {', '.join(known)}.")
    if protocol != "standard" and tokenize is not None:
        raise UsageError(f"--protocol {protocol} fixes how text is split. Leave out --tokenize.")
    return known[known.index(protocol)]


def _strings(lines: Any, what: str) -> list[str]:
    if isinstance(lines, str) or not isinstance(lines, Iterable):
        raise InputError(f"The {what} must be a list of strings, not one {type(lines).__name__}.")
    items = list(lines)
    for number, item in enumerate(items, 1):
        if not isinstance(item, str):
            raise InputError(f"The {what} must be strings, but item {number} is a {type(item).__name__}.")
    return items


def _reference_sets(references: Any) -> list[list[str]]:
    if isinstance(references, str) or not isinstance(references, Iterable):
        raise InputError(f"The references must be a list of strings, not one {type(references).__name__}.")
    items = list(references)
    several = bool(items) and not isinstance(items[0], str)
    return [_strings(lines, "references") for lines in (items if several else [items])]


def _check_lengths(outputs: list[list[str]], targets: list[list[str]]) -> None:
    for hypotheses in outputs:
        for references in targets:
            if len(hypotheses) != len(references):
                raise InputError(
                    f"There are {len(hypotheses):,} hypotheses but {len(references):,} references. "
                    "Each list of references needs one string for each hypothesis."
                )
    if not outputs or not outputs[0]:
        raise InputError("There are no hypotheses to score.")
