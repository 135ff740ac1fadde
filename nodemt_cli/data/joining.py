"""Reversing, filtering and joining corpora, so that one model can learn from several folders."""

import copy
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from nodemt_cli.core.errors import UsageError
from nodemt_cli.data.corpus import MIXED, Corpus
from nodemt_cli.data.language import Language
from nodemt_cli.data.routes import Routed, matching_routes
from nodemt_cli.data.sequences import Sequences, Split
from nodemt_cli.data.vocabulary import SPECIALS, Vocabulary
from nodemt_cli.text.languages import Direction

# A direction's share of an epoch follows its size to the power 1 / this (Arivazhagan et al., 2019).
TEMPERATURE = 3


class MultilingualCorpus(Corpus):
    """The training pairs of several directions, in one split. All are in the same tokens.

    `directions` holds each one's own corpus, in the order of the split. `offered` are those that the model
    will translate; the others are trained only to back-translate `monolingual`, which has sentences by
    language.
    """

    def __init__(
        self, offered: Sequence[Corpus], others: Sequence[Corpus], monolingual: Mapping[str, list[str]]
    ) -> None:
        self.offered, self.directions, self.monolingual = offered, [*offered, *others], monolingual
        vars(self).update(vars(joined(self.directions)))
        self.parts = [
            part._replace(name=f"{part.name} ({direction_of(corpus)})", weight=part.weight * weight)
            for corpus, weight in zip(self.directions, _temperature_weights(self.directions), strict=True)
            for part in corpus.parts
        ]

    def profiled_languages(self) -> tuple[Language, Language]:
        return self.offered[0].profiled_languages()


def direction_of(corpus: Corpus) -> Direction:
    return Direction(corpus.source.code, corpus.target.code)


def trained_directions(corpus: Corpus) -> Sequence[Corpus]:
    return corpus.directions if isinstance(corpus, MultilingualCorpus) else [corpus]


def offered_directions(corpus: Corpus) -> Sequence[Corpus]:
    return corpus.offered if isinstance(corpus, MultilingualCorpus) else [corpus]


def folder_fingerprints(fingerprint: str) -> list[str]:
    """Return those of all the data folders in a run's fingerprint, with the old data's last."""
    own, old = split_fingerprint(fingerprint)
    return own + old


def split_fingerprint(fingerprint: str) -> tuple[list[str], list[str]]:
    """Return the fingerprints of a run's own folders, and those of the old data that it mixes in.

    In the run's fingerprint, "," joins its folders, ";" adds monolingual text, and each "+" an old folder.
    """
    own, *old = fingerprint.split("+")
    return own.partition(";")[0].split(","), old


def reversed_corpus(corpus: Corpus) -> Corpus:
    other = copy.copy(corpus)
    other.source, other.target = corpus.target, corpus.source
    other.source_types, other.target_types = corpus.target_types, corpus.source_types
    other.splits = {name: Split(split.target, split.source) for name, split in corpus.splits.items()}
    other.held_out_text = {name: texts[::-1] for name, texts in corpus.held_out_text.items()}
    return other


def facing(corpus: Corpus, model: Routed, source: str | None = None, target: str | None = None) -> Corpus:
    """Return a corpus in a direction of the model that fits -s and -t. A multilingual one may reverse it."""
    directions = [route.direction for route in matching_routes(model, source, target)]
    for candidate in [corpus, reversed_corpus(corpus)] if model.routes else [corpus]:
        if any(direction.matches(direction_of(candidate)) for direction in directions):
            return candidate
    raise UsageError(
        f"The model translates {', '.join(map(str, directions))}{' as asked' * bool(source or target)}, but "
        f"{corpus.path} is {direction_of(corpus)}. Name another data folder, or give --input FILE."
    )


def keeping(corpus: Corpus, kept: NDArray[np.bool_]) -> Corpus:
    """Return a corpus with only the training pairs that are marked."""
    other, ends = copy.copy(corpus), np.cumsum([part.pairs for part in corpus.parts])
    other.splits = corpus.splits | {"train": corpus.splits["train"].take(np.flatnonzero(kept))}
    other.parts = [
        part._replace(pairs=int(marks.sum()))
        for part, marks in zip(corpus.parts, np.split(kept, ends[:-1]), strict=True)
    ]
    return other


def joined(corpora: Sequence[Corpus]) -> Corpus:
    """Join corpora that share their vocabularies, split by split, under the first one's languages."""
    if len(corpora) == 1:
        return corpora[0]
    source_types = Vocabulary(chain.from_iterable(one.source_types[len(SPECIALS) :] for one in corpora))
    target_types = Vocabulary(chain.from_iterable(one.target_types[len(SPECIALS) :] for one in corpora))
    sources, targets = defaultdict(list), defaultdict(list)
    texts: dict[str, list[list[bytes]]] = defaultdict(list)
    for one in corpora:
        source_ids, target_ids = _ids(one.source_types, source_types), _ids(one.target_types, target_types)
        for name, split in one.splits.items():
            sources[name].append(split.source.renumbered(source_ids))
            targets[name].append(split.target.renumbered(target_ids))
        for name, sides in one.held_out_text.items():
            texts[name].append(sides)

    corpus = copy.copy(corpora[0])
    corpus.source_types, corpus.target_types = source_types.tokens, target_types.tokens
    corpus.splits = {
        name: Split(Sequences.joined(sources[name]), Sequences.joined(targets[name])) for name in sources
    }
    corpus.held_out_text = {name: list(map(b"".join, zip(*texts[name], strict=True))) for name in texts}
    corpus.parts = [part for one in corpora for part in one.parts]
    fingerprints = chain.from_iterable(folder_fingerprints(one.fingerprint) for one in corpora)
    corpus.fingerprint = ",".join(dict.fromkeys(fingerprints))
    return corpus


def mixed(corpus: Corpus, old: Corpus) -> Corpus:
    """Append a fine-tuned model's old training pairs. Its validation pairs go to the split `MIXED`."""
    names, more = {"train": "train", "valid": MIXED}, copy.copy(old)
    more.splits = {names[name]: split for name, split in old.splits.items() if name in names}
    more.held_out_text = {names[name]: text for name, text in old.held_out_text.items() if name in names}
    result = joined([corpus, more])
    result.folders = corpus.folders + old.folders
    result.fingerprint = f"{corpus.fingerprint}+{old.fingerprint}"
    return result


def _ids(types: Sequence[str], vocabulary: Vocabulary) -> NDArray[np.int32]:
    return np.array(list(map(vocabulary.index, types)), np.int32)


def _temperature_weights(corpora: Sequence[Corpus]) -> list[float]:
    """Return how often an epoch reads each corpus. Small ones are repeated, and the epoch keeps its size."""
    sizes = np.array(list(map(_sentence_tokens, corpora)))
    shares = sizes ** (1 / TEMPERATURE)
    return [float(f"{weight:.3g}") for weight in shares / shares.sum() * sizes.sum() / sizes]


def _sentence_tokens(corpus: Corpus) -> int:
    """Count the training tokens, without those of word lists, of which an epoch may read only a sample."""
    train = corpus.splits["train"]
    return max(1, int((train.source.lengths + train.target.lengths)[~corpus.in_lexicon()].sum()))
