"""`nodemt preprocess`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nodemt_cli.commands import console
from nodemt_cli.preprocessing.options import (
    FilterOptions,
    InputOptions,
    OutputOptions,
    Recipe,
    SplitOptions,
    TextOptions,
    VocabularyOptions,
)

COMMON_OPTIONS = (
    "source_lang",
    "target_lang",
    "trainpref",
    "validpref",
    "testpref",
    "corpus",
    "lexicon",
    "columns",
    "encoding",
    "tokenizer",
    "vocab_size",
    "clean",
    "max_len",
    "drop_overlap",
    "valid_size",
    "test_size",
    "destdir",
    "force",
)


def run(
    inputs: InputOptions,
    text: TextOptions,
    filters: FilterOptions,
    splits: SplitOptions,
    vocabulary: VocabularyOptions,
    output: OutputOptions,
) -> None:
    """Clean, tokenise, split and binarise parallel text.

    With no input named, it looks for train.LANG, dev.LANG or valid.LANG, and test.LANG here and in data/.
    """
    from nodemt_cli.preprocessing.preprocess import preprocess

    recipe = Recipe(inputs, text, filters, splits, vocabulary)
    with console.progress() as progress:
        task = progress.add_task("Reading", total=None)
        report = preprocess(recipe, output, lambda step: progress.update(task, description=step))
    summary = console.as_text("\n".join(_summary(report, output.destdir)))
    print(json.dumps(report, indent=2) if output.json else summary)


def _summary(report: dict[str, Any], destdir: Path) -> Iterator[str]:
    from nodemt_cli.preprocessing.report import DROPPED_FILE

    for name, split in report["splits"].items():
        tokens = "; ".join(
            f"{code}: {count:,} tokens, {split['unknown'][code] / max(count, 1):.1%} rare"
            for code, count in split["tokens"].items()
        )
        yield f"{name}: kept {split['kept']:,} of {split['read']:,} pairs ({tokens})"
        for reason, count in split["dropped"].items():
            locations = _locations(split["dropped_lines"][reason], count)
            yield f"  dropped {count:,}, {reason.replace('_', ' ')}: {locations}"
        for number, corpus in enumerate(split.get("corpora", []), 1):
            unit = " entries" if corpus.get("lexicon") else ""
            yield f"  corpus {number}: {corpus['kept']:,}{unit} from {corpus['name']}"
        if "mended" in split:
            yield f"  fixed mojibake in {split['mended']:,}"
        if "overlap" in split:
            shares = (f"{count / split['kept']:.1%} of {part}s" for part, count in split["overlap"].items())
            yield f"  also in the training data: {', '.join(shares)}"
    for code, sizes in report["vocabulary"].items():
        yield f"{code} vocabulary: {sizes['words']:,} tokens, {sizes['characters']:,} characters"
    dropped = any(split["dropped"] for split in report["splits"].values())
    listed = f"; {DROPPED_FILE} there lists the dropped lines" if dropped else ""
    yield f"Wrote {destdir}{listed}."


def _locations(lines_by_file: dict[str, list[int]], count: int) -> str:
    locations = "; ".join(
        f"{file}, line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}"
        for file, lines in lines_by_file.items()
    )
    return locations + (", ..." if count > sum(map(len, lines_by_file.values())) else "")
