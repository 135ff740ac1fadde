"""Ids and spellings for any word, even one that no vocabulary has. Nothing here needs torch."""

from collections.abc import Iterable, Sequence

import numpy as np

from nodemt_cli.data.language import Language
from nodemt_cli.data.vocabulary import BOS, EOS, PAD, UNK, Vocabulary

WORD_POSITIONS = 21  # a word's characters, with BOS and EOS


def character_ids(words: Sequence[str], characters: Vocabulary) -> np.ndarray:
    """Return the spellings [words, WORD_POSITIONS]. A longer word is cut."""
    spellings = np.full((len(words), WORD_POSITIONS), PAD, dtype=np.int64)
    for row, word in zip(spellings, words, strict=True):
        ids = [BOS, *map(characters.index, word[: WORD_POSITIONS - 2]), EOS]
        row[: len(ids)] = ids
    return spellings


def padded_ids(rows: Sequence[list[int]]) -> np.ndarray:
    width = max(map(len, rows))
    return np.array([row + [PAD] * (width - len(row)) for row in rows], dtype=np.int64)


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

    def spellings(self) -> np.ndarray:
        """Return the rare words' character ids [rare words, WORD_POSITIONS]."""
        return character_ids(list(self.rare), self.language.characters)
