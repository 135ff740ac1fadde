"""The preprocessing steps in order: read, check, clean, filter, split, tokenise and write."""

import logging
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nodemt_cli.core.errors import InputError, UsageError
from nodemt_cli.data.corpus import SPLITS
from nodemt_cli.preprocessing import (
    checks,
    cleaning,
    dictionaries,
    filters,
    lexicons,
    report,
    splits,
    tokenizers,
    unused,
    writer,
)
from nodemt_cli.preprocessing.destination import Destination, TextFiles
from nodemt_cli.preprocessing.dictionaries import Dictionary
from nodemt_cli.preprocessing.options import OutputOptions, Recipe
from nodemt_cli.preprocessing.sources import Source, find_direction, find_sources
from nodemt_cli.preprocessing.spool import Rows, Spool, TokenizedSide
from nodemt_cli.text.languages import Direction
from nodemt_cli.text.pipeline import TextPipeline

logger = logging.getLogger(__name__)

Show = Callable[[str], None]


def preprocess(recipe: Recipe, output: OutputOptions, show: Show = lambda step: None) -> dict[str, Any]:
    """Write a data folder and return the report. `show` is called with the name of each step."""
    if recipe.filters.min_len > recipe.filters.max_len:
        raise UsageError("--min-len is above --max-len, so no pair could be kept. Lower it.")
    recipe, reused = dictionaries.reuse(recipe)
    direction = find_direction(recipe.inputs)
    sources = find_sources(recipe.inputs, direction, filter(None, (output.destdir, output.write_text)))
    required = tokenizers.required_tokenizer(recipe.text.tokenizer, reused)
    inputs = [path for source in sources for path in source.files] + list(recipe.inputs.lexicon)
    inputs += filter(None, (recipe.vocabulary.srcdict, recipe.vocabulary.tgtdict, recipe.text.like))
    destination = Destination(output.destdir, output.force, direction, inputs)
    text_files = output.write_text and TextFiles(output.write_text, output.force, direction, inputs)
    word_lists = lexicons.read_all(recipe.inputs.lexicon, direction, recipe.inputs.encoding)

    # Scratch files go beside the result, because the system's temporary folder may be in memory.
    with destination.staging() as folder, tempfile.TemporaryDirectory(dir=folder) as scratch:
        spool = _read(sources, direction, recipe, Path(scratch), show)
        if not recipe.inputs.skip_checks:
            checks.refuse_misaligned(spool)
        pipelines = tokenizers.choose_pipelines(spool.sides, required, reused)
        if pipelines[0].tokenizer != "space":
            checks.warn_if_tokenised(spool)
        unused.warn(recipe, output, unused.for_tokens(recipe, pipelines[0].tokenizer, reused))
        if recipe.filters.clean:
            cleaning.clean(spool, show)
        else:
            cleaning.warn_if_dirty(spool)
        lexicons.add_to(spool, word_lists, direction)
        show("Tokenising")
        sides, rows, vocabulary_rows = _filter_and_tokenize(spool, pipelines, recipe, reused, output.workers)
        read = {source.split for source in sources} - {"train"}
        unused.warn(recipe, output, unused.for_splits(read, rows.keys() - read - {"train"}))
        counts = [side.counts(vocabulary_rows) for side in sides]
        if recipe.vocabulary.joined_dictionary:
            counts = [counts[0] + counts[1]] * 2
        languages = dictionaries.build_languages(
            [side.pipeline for side in sides], counts, recipe.vocabulary, reused
        )
        # Files are named with the user's language codes, which may differ from the tokenizer's.
        languages = [
            replace(languages[0], code=direction.source),
            replace(languages[1], code=direction.target),
        ]

        show(f"Writing {output.destdir}")
        for side, language, side_counts in zip(sides, languages, counts, strict=True):
            writer.write_side(folder, side, language, side_counts, rows)
        writer.write_lines(folder / report.DROPPED_FILE, report.dropped_lines(spool))
        corpora = writer.write_corpora(folder, spool, rows["train"])
        destination.confirm(writer.write_manifest(folder, languages, list(rows), corpora, destination.origin))
        if text_files:
            text_files.write(spool, {split: own[own < spool.first_entry] for split, own in rows.items()})
        return report.build_report(spool, sides, languages, rows)


def _read(
    sources: Sequence[Source], direction: Direction, recipe: Recipe, scratch: Path, show: Show
) -> Spool:
    text = recipe.text  # reading only normalises, so the tokenizer can be chosen afterwards
    source_pipeline, target_pipeline = (
        TextPipeline(code, "space", text.normalize, text.lowercase, symbols=text.symbol_list)
        for code in (direction.source, direction.target)
    )
    spool = Spool(
        source_pipeline, target_pipeline, scratch, cleaning.mojibake_fixer() if recipe.filters.clean else None
    )
    prefixes = _prefixes(recipe.filters.target_prefixes or "", target_pipeline)
    for source in sources:
        spool.read(source, prefixes, lambda pairs: show(f"Reading: {pairs:,} pairs"))
        if len(spool) == spool.spans[-1].start:
            logger.warning(f"Nothing was read from {source.name}.")
    return spool


def _prefixes(listed: str, pipeline: TextPipeline) -> tuple[str, ...]:
    """Parse --target-prefixes and normalise them. A trailing space is kept, to match a whole word."""
    prefixes = tuple(
        normalized + " " * prefix.endswith(" ")
        for prefix in listed.split(",")
        if (normalized := pipeline.normalize(prefix))
    )
    if listed and not prefixes:
        logger.warning("--target-prefixes is empty once normalised, so it has no effect.")
    return prefixes


def _filter_and_tokenize(
    spool: Spool,
    pipelines: Sequence[TextPipeline],
    recipe: Recipe,
    reused: Sequence[Dictionary | None],
    workers: int,
) -> tuple[list[TokenizedSide], dict[str, Rows], Rows]:
    """Filter, split and tokenise. Return the sides, each split's rows, and the rows for the vocabulary.

    Subwords are learned from the training split, so the filters that run before it exists count words.
    """
    learns_subwords = pipelines[0].subwords
    pool, entries = np.split(train := spool.rows("train"), [np.searchsorted(train, spool.first_entry)])
    if learns_subwords:
        lengths = [filters.word_lengths(side, pool) for side in spool.sides]
    else:
        sides = [TokenizedSide(*pair, workers) for pair in zip(spool.sides, pipelines, strict=True)]
        lengths = [side.lengths(pool) for side in sides]
    pool = filters.drop_by_length(spool, pool, lengths, recipe.filters)
    if recipe.filters.dedupe:
        pool = filters.drop_duplicates(spool, pool)
    rows = _split(spool, _require_pairs(spool, pool), recipe)
    entries = lexicons.drop_held_out(spool, entries, [rows[split] for split in rows if split != "train"])
    rows["train"] = np.append(rows["train"], entries)
    vocabulary_rows = np.append(pool, entries) if recipe.vocabulary.vocab_before_split else rows["train"]
    if learns_subwords:
        pipelines = dictionaries.learn_subwords(spool.sides, pipelines, vocabulary_rows, recipe, reused)
        sides = [TokenizedSide(*pair, workers) for pair in zip(spool.sides, pipelines, strict=True)]
    unchecked = rows["train"] if learns_subwords else entries
    longer = np.maximum(*(side.lengths(unchecked) for side in sides))
    spool.drop(unchecked, longer > recipe.filters.max_len, "too_long")
    rows["train"] = rows["train"][spool.reason_ids[rows["train"]] == 0]
    _require_pairs(spool, rows["train"][rows["train"] < spool.first_entry])
    return sides, rows, vocabulary_rows[spool.reason_ids[vocabulary_rows] == 0]


def _split(spool: Spool, pool: Rows, recipe: Recipe) -> dict[str, Rows]:
    rows = {
        span.source.split: spool.rows(span.source.split)
        for span in spool.spans
        if span.source.split != "train"
    }
    rows |= splits.hold_out(spool, pool, list(rows), recipe.splits)
    if recipe.filters.drop_overlap:
        for split in SPLITS[1:]:
            rows["train"] = filters.drop_overlap(spool, rows["train"], rows.get(split, pool[:0]))
    _require_pairs(spool, rows["train"])
    return {split: rows[split] for split in SPLITS if len(rows.get(split, ()))}


def _require_pairs(spool: Spool, train: Rows) -> Rows:
    """Return the training rows, or raise an error that says why there are none."""
    if len(train):
        return train
    names = ", ".join(span.source.name for span in spool.spans if span.source.split == "train")
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in report.dropped_counts(spool).items())
    if not dropped:
        raise InputError(f"There are no pairs in {names}. Check that this is the right input.")
    raise InputError(
        f"No training pair is left of {names} (dropped: {dropped}). "
        "Check the input and --normalize, or loosen the filters. Documents need 'nodemt align' first."
    )
