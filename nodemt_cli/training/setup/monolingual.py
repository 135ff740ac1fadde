"""Reading the files of --monolingual."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from nodemt_cli.core.errors import InputError, UsageError
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.formats.files.lines import read_lines
from nodemt_cli.text.languages import best_matches
from nodemt_cli.text.pipeline import TextPipeline
from nodemt_cli.text.sentences import sentence_ranges
from nodemt_cli.text.words import count_words, has_letters
from nodemt_cli.training.setup.held_out import held_out_lines, sentence_key

logger = logging.getLogger(__name__)

MAX_SENTENCES = 1_000_000  # of a file; a larger one is sampled evenly
MAX_WORDS, MAX_CHARACTERS = 60, 600  # of a sentence
_NOT_LANGUAGES = ("txt", "gz", "xz", "bz2", "zip", "zst")


def read_monolingual(paths: Sequence[Path], corpora: Sequence[Corpus]) -> dict[str, list[str]]:
    """Return the files' distinct sentences by language, shortest first, without any that are held out."""
    pipelines = {corpus.target.code: corpus.target.pipeline for corpus in corpora}
    codes = [_language_of(path, list(pipelines)) for path in paths]
    held_out = {code: _held_out(corpora, code, pipelines[code]) for code in set(codes)}
    sentences = defaultdict(set)
    for path, code in zip(paths, codes, strict=True):
        found = _sampled(_sentences(read_lines(path), pipelines[code], held_out[code]))
        if not found:
            raise InputError(
                f"--monolingual {path} has no sentence to learn from: each is blank, held out, or longer "
                f"than {MAX_WORDS} words. Name another file."
            )
        sentences[code].update(found)
    for code, found_in_all in sentences.items():
        logger.info("Read %s distinct monolingual sentences in %s.", f"{len(found_in_all):,}", code)
    return {code: sorted(sentences[code], key=lambda text: (len(text), text)) for code in sorted(sentences)}


def fingerprint(monolingual: Mapping[str, list[str]]) -> str:
    digest = hashlib.sha256()
    for code, sentences in monolingual.items():
        digest.update("\n".join([code, *sentences, "\n"]).encode())
    return digest.hexdigest()


def _language_of(path: Path, targets: Sequence[str]) -> str:
    """Return the target language that a name such as news.gn, news.gn.txt or news.grn.xz ends in."""
    label = next((part for part in reversed(path.name.split(".")) if part.lower() not in _NOT_LANGUAGES), "")
    if len(codes := best_matches(label, targets)) != 1:
        raise UsageError(
            f"The name of --monolingual {path} must end in a language that the model writes: "
            f".{' or .'.join(targets)}. Rename it, or give --two-way if it is in a source language."
        )
    return codes[0]


def _held_out(corpora: Sequence[Corpus], code: str, pipeline: TextPipeline) -> set[str]:
    """Return the keys of a language's held-out lines, and of each sentence in them."""
    lines = set(held_out_lines(corpora, code))
    return {
        sentence_key(text) for line in lines for text in (pipeline.normalize(line), *_split(line, pipeline))
    }


def _sentences(lines: Iterable[str], pipeline: TextPipeline, held_out: set[str]) -> Iterator[str]:
    """Yield the usable sentences. Running text often has a whole paragraph on a line."""
    for line in lines:
        for text in [] if sentence_key(pipeline.normalize(line)) in held_out else _split(line, pipeline):
            is_short = len(text) <= MAX_CHARACTERS and count_words(text) <= MAX_WORDS
            if is_short and has_letters(text) and sentence_key(text) not in held_out:
                yield text


def _split(line: str, pipeline: TextPipeline) -> list[str]:
    return [pipeline.normalize(line[start:end]) for start, end in sentence_ranges(line, pipeline.lang)]


def _sampled(sentences: Iterable[str]) -> list[str]:
    """Keep every sentence, or every second, fourth and so on, in bounded memory."""
    kept, step = list[str](), 1
    for number, sentence in enumerate(sentences):
        if number % step == 0:
            kept.append(sentence)
        if len(kept) > MAX_SENTENCES:
            kept, step = kept[::2], 2 * step
    return kept
