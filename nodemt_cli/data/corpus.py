"""A data folder, opened for reading. docs/formats.md describes the format."""

import copy
import hashlib
import io
import json
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nodemt_cli.core.errors import FormatError, InputError
from nodemt_cli.core.folders import DATA
from nodemt_cli.data.language import Language
from nodemt_cli.data.migrations import read_record
from nodemt_cli.data.profile import measure_profile
from nodemt_cli.data.vocabulary import SPECIALS, Vocabulary

PROFILE_SENTENCES = 10_000  # the sample of the training split on which a language profile is measured
MANIFEST, CORPORA = DATA.marker, "corpora.txt"
SPLITS = ("train", "valid", "test")
MIXED = "mixed"  # the validation pairs of the corpora that were mixed in
ID_TYPE, OFFSET_TYPE = np.dtype("<i4"), np.dtype("<i8")


@dataclass(frozen=True, eq=False)
class Sequences:
    """Sentence i is `ids[offsets[i] : offsets[i + 1]]`, without BOS or EOS."""

    ids: NDArray[np.int32]
    offsets: NDArray[np.int64]

    @classmethod
    def of(cls, rows: Iterable[Iterable[int]]) -> "Sequences":
        ids, offsets = array("i"), array("q", [0])
        for row in rows:
            ids.extend(row)
            offsets.append(len(ids))
        return cls(np.asarray(ids), np.asarray(offsets))

    @classmethod
    def joined(cls, parts: Sequence["Sequences"]) -> "Sequences":
        offsets = np.cumsum(np.concatenate([[0], *(part.lengths for part in parts)]))
        return cls(np.concatenate([part.ids for part in parts]), offsets)

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    @property
    def rows(self) -> NDArray[np.int64]:
        """For each id, the number of its sentence."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> NDArray[np.int32]:
        index = range(len(self))[index]
        return self.ids[self.offsets[index] : self.offsets[index + 1]]

    def renumbered(self, new_ids: NDArray[np.int32]) -> "Sequences":
        return Sequences(new_ids[self.ids], self.offsets)

    def take(self, rows: NDArray[np.integer]) -> "Sequences":
        """Return a copy of these sentences, in this order."""
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        return Sequences(
            self.ids[np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])], offsets
        )


@dataclass(frozen=True, eq=False)
class Split:
    source: Sequences
    target: Sequences

    def __len__(self) -> int:
        return len(self.source)

    def sample(self, max_cells: int) -> "Split":
        """Return evenly spaced pairs with about `max_cells` combinations of a source and a target token."""
        return self.every((self.source.lengths * self.target.lengths).sum() // max_cells + 1)

    def every(self, step: int) -> "Split":
        rows = np.arange(0, len(self), step)
        return Split(self.source.take(rows), self.target.take(rows))

    def followed_by(self, other: "Split") -> "Split":
        sources, targets = [self.source, other.source], [self.target, other.target]
        return Split(Sequences.joined(sources), Sequences.joined(targets))

    def cells(self) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Return every combination of a source id and a target id of the same pair, as two arrays."""
        beside = self.source.take(self.target.rows)
        return beside.ids, np.repeat(self.target.ids, beside.lengths)


def tally(rows: np.ndarray, columns: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the distinct (row, column) cells in order, as their rows, their columns and their counts."""
    cells, counts = np.unique(rows.astype(np.int64) * width + columns, return_counts=True)
    return cells // width, cells % width, counts


class Part(NamedTuple):
    """One of the corpora that the training split joins, in order."""

    name: str
    pairs: int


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
            self.parts = self._parts()
            self._raw = {
                name: [self._read(f"{name}.{side.code}.txt") for side in (self.source, self.target)]
                for name in self.splits
                if name != "train"
            }

    def pair(self, split: str, row: int) -> tuple[list[str], list[str]]:
        """Return one pair's source and target tokens."""
        sides = self.splits[split]
        source = [self.source_types[id_] for id_ in sides.source[row].tolist()]
        return source, [self.target_types[id_] for id_ in sides.target[row].tolist()]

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
        sources, references = map(_lines, self._raw[split])
        return sources, references

    def profiled_languages(self) -> tuple[Language, Language]:
        """Return the source and target language, with profiles measured on the training split."""
        train = self.splits["train"]
        return (
            _with_profile(self.source, train.source, self.source_types),
            _with_profile(self.target, train.target, self.target_types),
        )

    def thinned(self, train: int, valid: int) -> "Corpus":
        """Return a corpus of at most this many training and validation pairs, evenly spaced."""
        corpus, sizes = copy.copy(self), {"train": train, "valid": valid}
        steps = {
            name: len(self.splits[name]) // (sizes[name] + 1) + 1 for name in sizes if name in self.splits
        }
        corpus.splits = {name: self.splits[name].every(step) for name, step in steps.items()}
        corpus._raw = {
            name: [b"".join(islice(io.BytesIO(text), 0, None, steps[name])) for text in self._raw[name]]
            for name in steps.keys() - {"train"}
        }
        corpus.parts = [Part(str(self.path), len(corpus.splits["train"]))]
        return corpus

    def mixed_with(self, other: "Corpus") -> "Corpus":
        """Return this corpus with another's training pairs appended. Both must be tokenised alike."""
        corpus = copy.copy(self)
        corpus.source_types, source_ids = _merge_types(self.source_types, other.source_types)
        corpus.target_types, target_ids = _merge_types(self.target_types, other.target_types)
        theirs = {
            name: Split(split.source.renumbered(source_ids), split.target.renumbered(target_ids))
            for name, split in other.splits.items()
        }
        corpus.splits = self.splits | {"train": self.splits["train"].followed_by(theirs["train"])}
        if valid := theirs.get("valid"):
            corpus.splits[MIXED] = self.splits[MIXED].followed_by(valid) if MIXED in self.splits else valid
            texts = zip(self._raw.get(MIXED, [b"", b""]), other._raw["valid"], strict=True)
            corpus._raw = self._raw | {MIXED: [ours + more for ours, more in texts]}
        corpus.parts, corpus.folders = self.parts + other.parts, self.folders + other.folders
        corpus.fingerprint = f"{self.fingerprint}+{other.fingerprint}"
        return corpus

    @property
    def own_parts(self) -> list[Part]:
        """The parts of the training split that were not mixed in."""
        return self.parts[: len(self.parts) - len(self.folders) + 1]

    def unmixed(self) -> "Corpus":
        """Return a corpus of this folder's own training pairs."""
        corpus, rows = copy.copy(self), np.arange(sum(part.pairs for part in self.own_parts))
        train = self.splits["train"]
        corpus.splits = {"train": Split(train.source.take(rows), train.target.take(rows))}
        return corpus

    def _parts(self) -> list[Part]:
        entries = (line.split(" ", 1) for line in _lines(self._read(CORPORA)))
        return [Part(name, int(pairs)) for pairs, name in entries]

    def _types(self, language: Language) -> list[str]:
        return [*language.words.tokens, *_lines(self._read(f"rare.{language.code}.txt"))]

    def _sequences(self, split: str, language: Language) -> Sequences:
        offsets = np.frombuffer(self._read(f"{split}.{language.code}.offsets"), OFFSET_TYPE)
        with self._open(f"{split}.{language.code}.ids") as file:
            return Sequences(np.memmap(file, ID_TYPE, "r") if offsets[-1] else np.empty(0, ID_TYPE), offsets)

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
    hashed = json.dumps([content, [checksums[name] for name in names]], sort_keys=True)
    return hashlib.sha256(hashed.encode()).hexdigest()


def _merge_types(types: list[str], others: list[str]) -> tuple[list[str], NDArray[np.int32]]:
    """Return `types` extended with those of `others` that it lacks, and the new id of each of `others`."""
    merged = Vocabulary([*types[len(SPECIALS) :], *others[len(SPECIALS) :]])
    return merged.tokens, np.array(list(map(merged.index, others)), np.int32)


def _with_profile(language: Language, sentences: Sequences, types: list[str]) -> Language:
    totals = np.zeros(len(types), np.int64)
    for block in np.array_split(sentences.ids, len(sentences.ids) // 2**22 + 1):  # bincount copies its input
        totals += np.bincount(block, minlength=len(types))
    counts = Counter(dict(zip(language.words.ordinary, totals[len(SPECIALS) :].tolist(), strict=False)))
    sample = sentences.take(np.arange(0, len(sentences), len(sentences) // PROFILE_SENTENCES + 1))
    return replace(language, profile=measure_profile(counts, list(_decoded(sample, types, language))))


def _decoded(sentences: Sequences, types: list[str], language: Language) -> Iterator[str]:
    for row in range(len(sentences)):
        yield language.pipeline.decode([types[id_] for id_ in sentences[row].tolist()])


def _lines(text: bytes) -> Iterator[str]:
    return (line.decode().removesuffix("\n") for line in io.BytesIO(text))


@contextmanager
def _reporting_damage(folder: Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise FormatError(f"{folder} is damaged ({error}). Run `nodemt preprocess` again.") from error
