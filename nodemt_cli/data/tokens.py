"""Sentences as tensors that keep the spelling of every word."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from nodemt_cli.core.transfer import to_device, to_host
from nodemt_cli.data.language import Language
from nodemt_cli.data.vocabulary import BOS, EOS, PAD, SPECIALS, UNK, Vocabulary
from nodemt_cli.text.factors import ORDINARY, factors_of

WORD_POSITIONS = 21  # a word's characters, with BOS and EOS


def spell(words: Sequence[str], characters: Vocabulary) -> Tensor:
    """Return character ids [words, WORD_POSITIONS]. A longer word is cut."""
    spellings = np.full((len(words), WORD_POSITIONS), PAD, dtype=np.int64)
    for row, word in zip(spellings, words, strict=True):
        ids = [BOS, *map(characters.index, word[: WORD_POSITIONS - 2]), EOS]
        row[: len(ids)] = ids
    return torch.from_numpy(spellings)


def spell_vocabulary(language: Language) -> Tensor:
    """Return character ids [vocabulary, WORD_POSITIONS]. A special token is spelled as its own id."""
    spellings = spell(language.words.tokens, language.characters)
    spellings[: len(SPECIALS)] = PAD
    spellings[: len(SPECIALS), 0] = torch.arange(len(SPECIALS))
    return spellings


class OpenVocabulary:
    """A language's vocabulary, extended with an id for each rare word that `index` is given."""

    def __init__(self, language: Language) -> None:
        self.language = language
        self.rare: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self.language.words) + len(self.rare)

    def index(self, word: str) -> int:
        known = self.language.words.index(word)
        return known if known != UNK else self.rare.setdefault(word, len(self))

    def find(self, word: str) -> int:
        """Return a word's id without adding it: UNK if `index` has not seen it."""
        return self.rare.get(word) or self.language.words.index(word)

    def words(self, rows: Iterable[Iterable[int]]) -> list[list[str]]:
        known, rare = self.language.words.tokens, list(self.rare)
        return [[known[id_] if id_ < len(known) else rare[id_ - len(known)] for id_ in row] for row in rows]

    def spellings(self) -> Tensor:
        """Return the rare words' character ids [rare words, WORD_POSITIONS]."""
        return spell(list(self.rare), self.language.characters)


def padded(rows: Sequence[list[int]]) -> Tensor:
    width = max(map(len, rows))
    return torch.from_numpy(np.array([row + [PAD] * (width - len(row)) for row in rows], dtype=np.int64))


@dataclass(frozen=True)
class Tokens:
    """Word ids of any shape. An id of `vocabulary size + i` stands for the word spelled `rare[i]`."""

    ids: Tensor
    rare: Tensor  # [rare words, WORD_POSITIONS]
    factors: Tensor | None = None  # shaped as the ids: the source factors that a pointer reads

    @classmethod
    def from_words(
        cls, sentences: Iterable[Sequence[str]], language: Language | OpenVocabulary, start: bool = False
    ) -> "Tokens":
        """Build padded ids [sentences, positions], with EOS, and with BOS if `start` is set."""
        vocabulary = OpenVocabulary(language) if isinstance(language, Language) else language
        rows = [[*([BOS] if start else []), *map(vocabulary.index, sentence), EOS] for sentence in sentences]
        return cls(padded(rows), vocabulary.spellings())

    @classmethod
    def from_ids(cls, rows: Sequence[list[int]], rare: Tensor | None = None) -> "Tokens":
        ids = padded(rows)
        return cls(ids, ids.new_empty(0, WORD_POSITIONS) if rare is None else rare)

    def with_factors(self, sentences: Iterable[Sequence[str]], language: Language) -> "Tokens":
        """Add the source factors of the sentences that these tokens were made from."""
        return replace(
            self,
            factors=padded(
                [[*factors_of(sentence, language.pipeline.subwords), ORDINARY] for sentence in sentences]
            ),
        )

    @property
    def mask(self) -> Tensor:
        return to_device(to_host(self.ids) != PAD, self.ids.device)

    def with_ids(self, ids: Tensor) -> "Tokens":
        return replace(self, ids=ids)

    def known_ids(self, vocabulary_size: int) -> Tensor:
        """Return the ids with every rare word as UNK."""
        return self.ids.masked_fill(self.ids >= vocabulary_size, UNK)

    def twice(self) -> "Tokens":
        factors = None if self.factors is None else self.factors.repeat(2, 1)
        return Tokens(to_device(to_host(self.ids).repeat(2, 1), self.ids.device), self.rare, factors)

    def on_host(self) -> "Tokens":
        """Return the ids and spellings on the CPU, without the factors."""
        return Tokens(to_host(self.ids), to_host(self.rare))

    def to(self, device: torch.device) -> "Tokens":
        factors = None if self.factors is None else to_device(self.factors, device)
        return Tokens(to_device(self.ids, device), to_device(self.rare, device), factors)
