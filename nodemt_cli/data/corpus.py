"""A data folder, opened for reading. docs/formats.md describes the format."""

import copy
import hashlib
import io
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nodemt_cli.core.errors import FormatError, InputError
from nodemt_cli.core.folders import DATA
from nodemt_cli.data.cache import cached
from nodemt_cli.data.language import Language
from nodemt_cli.data.migrations import read_record
from nodemt_cli.data.profile import LanguageProfile, measure_profile
from nodemt_cli.data.sequences import Sequences, Split, mapped
from nodemt_cli.data.vocabulary import SPECIALS

PROFILE_SENTENCES = 10_000  # the sample of the training split on which a language profile is measured
MANIFEST, CORPORA = DATA.marker, "corpora.txt"
SPLITS = ("train", "valid", "test")
MIXED = "mixed"  # the validation pairs of the corpora that were mixed in
ID_TYPE, OFFSET_TYPE = np.dtype("<i4"), np.dtype("<i8")

Pair = tuple[list[str], list[str]]  # source and target tokens


class Part(NamedTuple):
    """One of the corpora that the training split joins, in order."""

    name: str
    pairs: int
    lexicon: bool = False  # whether its pairs are the entries of a word list
    weight: float = 1.0  # how often an epoch reads it, without --corpus-weights
    checksums: tuple[str, ...] = ()  # the SHA-256 of each file that it was read from, if that is known


class Corpus:
    """A data folder's splits, as token ids.

    Ids index `source_types` and `target_types`. Those from `len(words)` on are out of vocabulary.
    Every file is checked and opened here, so it does not matter if the folder is later moved or replaced.
    """

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.folders = [self.path]  # with those that were mixed in
        if not (self.path / MANIFEST).is_file():
            problem = (
                f"is not a nodemt data folder (it has no {MANIFEST})"
                if self.path.exists()
                else "does not exist"
            )
            error = FormatError if self.path.exists() else InputError
            raise error(f"{self.path} {problem}. Make it with `nodemt preprocess`, or name another folder.")
        manifest = read_manifest(self.path)
        with _reporting_damage(self.path):
            self.source = Language.from_dict(manifest["source"])
            self.target = Language.from_dict(manifest["target"])
            self.fingerprint: str = manifest["fingerprint"]
            self._checksums: dict[str, str] = manifest["checksums"]
            self._supplied: dict[str, bytes] = manifest.get("supplied_files", {})  # by a migration
            self.source_types = self._types(self.source)
            self.target_types = self._types(self.target)
            self.splits = {
                name: Split(self._sequences(name, self.source), self._sequences(name, self.target))
                for name in manifest["splits"]
            }
            self.parts = self._parts(manifest)
            self.held_out_text = {
                name: [self._read(f"{name}.{side.code}.txt") for side in (self.source, self.target)]
                for name in self.splits
                if name != "train"
            }

    def pair(self, split: str, row: int) -> Pair:
        return self.pairs(split, np.array([row]))[0]

    def pairs(self, split: str, rows: NDArray[np.integer]) -> list[Pair]:
        taken = self.splits[split].take(rows)
        sides = taken.source.tokens(self.source_types), taken.target.tokens(self.target_types)
        return list(zip(*sides, strict=True))

    def in_lexicon(self) -> NDArray[np.bool_]:
        """Return for each training pair whether it is an entry of a word list, and so no sentence."""
        return np.repeat([part.lexicon for part in self.parts], [part.pairs for part in self.parts])

    def sentence_sample(self, size: int) -> NDArray[np.int64]:
        """Return the rows of at most `size` evenly spaced training pairs, without those of word lists."""
        rows = np.flatnonzero(~self.in_lexicon())
        return rows[:: len(rows) // size + 1].copy()

    def raw(self, split: str) -> tuple[Iterator[str], Iterator[str]]:
        """Return a split's source and reference lines: as they were read, or for `train` as normalised."""
        if split == "train" and (train := self.splits.get(split)):
            return (
                _decoded(train.source, self.source_types, self.source),
                _decoded(train.target, self.target_types, self.target),
            )
        held_out = [name for name in self.splits if name != "train"]
        if split not in held_out:
            raise InputError(
                f"{self.path} has no raw text for a {split} split (it has: {', '.join(held_out) or 'none'}). "
                "Give preprocess --validpref, --testpref, --valid-size or --test-size."
            )
        sources, references = map(_lines, self.held_out_text[split])
        return sources, references

    def profiled_languages(self) -> tuple[Language, Language]:
        """Return the source and target language, with profiles measured on the training split."""
        train, sample = self.splits["train"], self.sentence_sample(PROFILE_SENTENCES)
        return (
            _with_profile(self.source, train.source, self.source_types, sample),
            _with_profile(self.target, train.target, self.target_types, sample),
        )

    def thinned(self, train: int, valid: int) -> "Corpus":
        """Return a corpus of at most this many training and validation pairs, evenly spaced."""
        corpus, sizes = copy.copy(self), {"train": train, "valid": valid}
        steps = {
            name: len(self.splits[name]) // (sizes[name] + 1) + 1 for name in sizes if name in self.splits
        }
        corpus.splits = {name: self.splits[name].every(step) for name, step in steps.items()}
        corpus.held_out_text = {
            name: [
                b"".join(islice(io.BytesIO(text), 0, None, steps[name])) for text in self.held_out_text[name]
            ]
            for name in steps.keys() - {"train"}
        }
        corpus.parts = [Part(str(self.path), len(corpus.splits["train"]))]
        return corpus

    @property
    def own_parts(self) -> list[Part]:
        """The parts of the training split that were not mixed in."""
        return self.parts[: len(self.parts) - len(self.folders) + 1]

    def unmixed(self) -> "Corpus":
        """Return a corpus of this folder's own training pairs."""
        corpus, rows = copy.copy(self), np.arange(sum(part.pairs for part in self.own_parts))
        train = self.splits["train"]
        corpus.splits = {"train": train.take(rows) if len(rows) < len(train) else train}
        corpus.parts, corpus.folders = self.own_parts, self.folders[:1]
        return corpus

    def _parts(self, manifest: Mapping[str, Any]) -> list[Part]:
        entries = (line.split(" ", 1) for line in _lines(self._read(CORPORA)))
        inputs = dict(enumerate(manifest["inputs"]))
        return [
            Part(name, int(pairs), number in manifest["lexicons"], checksums=tuple(inputs.get(number, ())))
            for number, (pairs, name) in enumerate(entries)
        ]

    def _types(self, language: Language) -> list[str]:
        return [*language.words.tokens, *_lines(self._read(f"rare.{language.code}.txt"))]

    def _sequences(self, split: str, language: Language) -> Sequences:
        offsets = np.frombuffer(self._read(f"{split}.{language.code}.offsets"), OFFSET_TYPE)
        with self._open(f"{split}.{language.code}.ids") as file:
            return Sequences(np.frombuffer(mapped(file) if offsets[-1] else b"", ID_TYPE), offsets)

    def _read(self, name: str) -> bytes:
        if name in self._supplied:
            return self._supplied[name]
        with self._open(name) as file:
            return file.read()

    @contextmanager
    def _open(self, name: str) -> Iterator[IO[bytes]]:
        with (self.path / name).open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != self._checksums[name]:
                raise ValueError(f"{name} is cut short or was changed")
            file.seek(0)
            yield file


def read_manifest(folder: Path) -> dict[str, Any]:
    """Read a data folder's data.json, and check it against its own fingerprint."""
    manifest = read_record(folder / MANIFEST, DATA.format)
    with _reporting_damage(folder):
        if fingerprint_of(manifest) != manifest["fingerprint"]:
            raise ValueError(f"{MANIFEST} was changed")
    return manifest


def fingerprint_of(manifest: Mapping[str, Any]) -> str:
    """Hash everything in a data folder that a model sees, and nothing about where it came from."""
    content, checksums = {key: manifest[key] for key in ("source", "target", "splits")}, manifest["checksums"]
    names = [f"rare.{content[side]['code']}.txt" for side in ("source", "target")]
    names += sorted(name for name in checksums if name.endswith((".ids", ".offsets")))
    if manifest["lexicons"]:
        content["lexicons"] = manifest["lexicons"]
    hashed = json.dumps([content, [checksums[name] for name in names]], sort_keys=True)
    return hashlib.sha256(hashed.encode()).hexdigest()


def _with_profile(language: Language, sentences: Sequences, types: list[str], sample: np.ndarray) -> Language:
    return replace(language, profile=LanguageProfile.from_dict(_profile(language, sentences, types, sample)))


@cached
def _profile(
    language: Language, sentences: Sequences, types: list[str], sample: np.ndarray
) -> Iterable[tuple[str, Any]]:
    totals = sentences.counts(len(types))[len(SPECIALS) :]
    counts = Counter(dict(zip(language.words.ordinary, totals.tolist(), strict=False)))
    return measure_profile(counts, list(_decoded(sentences.take(sample), types, language))).to_dict().items()


def _decoded(sentences: Sequences, types: list[str], language: Language) -> Iterator[str]:
    for block in sentences.blocks():
        yield from map(language.pipeline.decode, block.tokens(types))


def _lines(text: bytes) -> Iterator[str]:
    return (line.decode().removesuffix("\n") for line in io.BytesIO(text))


@contextmanager
def _reporting_damage(folder: Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise FormatError(f"{folder} is damaged ({error}). Run `nodemt preprocess` again.") from error
