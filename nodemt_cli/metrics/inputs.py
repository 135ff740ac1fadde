"""Reading the files to score, and refusing lines that are too long for a metric."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.scored import read_scored

Texts = Sequence[tuple[str, Sequence[str]]]  # the name and the lines of each text

MAX_TER_WORDS = 250  # TER tries up to 1,000 shifts, each with an edit distance over the whole line
MAX_ROUGE_WORDS = 8000  # ROUGE-L compares every pair of words


def read_aligned(
    paths: Sequence[Path], encodings: Mapping[Path, str | None] | None = None
) -> dict[Path, list[str]]:
    """Read files of equal length, blank lines included."""
    texts = read_scored({path: (encodings or {}).get(path) for path in paths})
    (first, expected), *others = texts.items()
    for path, lines in others:
        if len(lines) != len(expected):
            shorter, longer = sorted((lines, expected), key=len)
            only_blank = not any(line.strip() for line in longer[len(shorter) :])
            raise InputError(
                f"{first} has {len(expected):,} lines but {path} has {len(lines):,}. "
                + ("The extra lines at the end are blank, and blank lines count. " if only_blank else "")
                + "Give files with one line for each sentence, in the same order."
            )
    if not expected:
        raise InputError(f"{first} is empty, so there is nothing to score. Give one sentence a line.")
    return texts


def refuse_long_lines(texts: Texts, metrics: Sequence[str], asian: bool) -> None:
    """Words are counted by each metric's tokenizer. `asian` says whether TER splits Chinese and Japanese."""
    if "ter" in metrics:
        from sacrebleu.tokenizers.tokenizer_ter import TercomTokenizer

        tokenizer = TercomTokenizer(normalized=asian, asian_support=asian)
        _refuse(texts, "TER", lambda line: tokenizer(line).split(), MAX_TER_WORDS)
    if "rouge" in metrics:
        from nodemt_cli.metrics.rouge import AnyScriptTokenizer

        _refuse(texts, "ROUGE", AnyScriptTokenizer().tokenize, MAX_ROUGE_WORDS)


def _refuse(texts: Texts, metric: str, words: Callable[[str], list[str]], most: int) -> None:
    for name, lines in texts:
        for number, line in enumerate(lines, 1):
            if len(line) > most and (count := len(words(line))) > most:
                raise InputError(
                    f"Line {number} is too long in {name}: it has {count:,} words, and {metric} takes "
                    f"{most:,} at most. Put one sentence on a line, or leave out --{metric.lower()}."
                )
