"""Keeping what one data folder holds out from being trained on through another folder or direction.

Sentences are compared by their letters and digits alone, in lower case.
"""

import logging
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import regex
from numpy.typing import NDArray

from nodemt_cli.core.errors import UsageError
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.joining import keeping
from nodemt_cli.data.language import Language
from nodemt_cli.data.sequences import Sequences
from nodemt_cli.text.languages import language_of

logger = logging.getLogger(__name__)

_IGNORED = regex.compile(r"[^\p{L}\p{M}\p{N}]+")


def sentence_key(text: str) -> str:
    return _IGNORED.sub("", text.casefold()) or text


def held_out_lines(folders: Sequence[Corpus], code: str) -> Iterator[str]:
    """Yield the folders' validation and test lines in a language, of any region, as they were read."""
    for folder in folders:
        for split in folder.held_out_text:
            for side, lines in zip((folder.source, folder.target), folder.raw(split), strict=True):
                if (language_of(side.code) or side.code) == (language_of(code) or code):
                    yield from lines


def without_held_out(folder: Corpus, others: Sequence[Corpus]) -> Corpus:
    """Drop the training pairs that this folder holds out, and those with a sentence that another one does."""
    train, own_pairs = folder.splits["train"], set(_held_out_pairs(folder))
    their_sources, their_targets = (
        {sentence_key(side.pipeline.normalize(line)) for line in held_out_lines(others, side.code)}
        for side in (folder.source, folder.target)
    )
    own_sources, own_targets = ({pair[side] for pair in own_pairs} for side in (0, 1))
    sources = dict(_find(own_sources | their_sources, train.source, folder.source_types, folder.source))
    targets = dict(_find(own_targets | their_targets, train.target, folder.target_types, folder.target))
    kept = np.ones(len(train), bool)
    for row in sources.keys() | targets.keys():
        source, target = pair = sources.get(row), targets.get(row)
        kept[row] = not (pair in own_pairs or source in their_sources or target in their_targets)
    if kept.all():
        return folder
    if not kept.any():
        raise UsageError(
            f"Every training pair of {folder.path} is held out somewhere. Leave that folder out."
        )
    message = "Left out %s of the training pairs of %s, since they or their sentences are held out."
    logger.info(message, f"{(~kept).sum():,}", folder.path)
    return keeping(folder, kept)


def _held_out_pairs(folder: Corpus) -> Iterator[tuple[str, str]]:
    source, target = folder.source.pipeline, folder.target.pipeline
    for split in folder.held_out_text:
        for first, second in zip(*folder.raw(split), strict=True):
            yield sentence_key(source.normalize(first)), sentence_key(target.normalize(second))


def _find(
    keys: Collection[str], sentences: Sequences, types: list[str], language: Language
) -> Iterator[tuple[int, str]]:
    """Yield the row and key of each sentence that has one of `keys`.

    Decoding is slow, so it is done only where the sum of the tokens' checksums is that of a key, or where a
    byte piece makes that sum meaningless.
    """
    texts = [language.pipeline.decode([token]) for token in types]
    is_byte = np.array([token.startswith("<0x") for token in types])
    sums = _totals(np.array(list(map(_checksum, texts)), np.uint64), sentences)
    is_likely = np.isin(sums, np.array(list(map(_checksum, keys)), np.uint64))
    rows = np.flatnonzero(is_likely | (_totals(is_byte.astype(np.uint64), sentences) > 0))
    for row, tokens in zip(rows.tolist(), sentences.take(rows).tokens(types), strict=True):
        if (key := sentence_key(language.pipeline.decode(tokens))) in keys:
            yield row, key


def _checksum(text: str) -> int:
    """Return a sum over the characters that a key keeps, so that it does not depend on the tokenizer."""
    return sum(pow(ord(sign), 7, 2**31 - 1) for sign in _IGNORED.sub("", text.casefold()))


def _totals(values: NDArray[np.uint64], sentences: Sequences) -> NDArray[np.uint64]:
    """Return the sum of each sentence's tokens' values."""
    totals = (
        np.diff(np.append(np.uint64(0), values[block.ids].cumsum())[block.offsets])
        for block in sentences.blocks()
    )
    return np.concatenate(list(totals))
