"""Sentences as tensors that keep the spelling of every word."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from nodemt_cli.core.transfer import to_device, to_host
from nodemt_cli.data.language import Language
from nodemt_cli.data.open_vocabulary import WORD_POSITIONS, OpenVocabulary, character_ids, padded_ids
from nodemt_cli.data.vocabulary import BOS, EOS, PAD, SPECIALS, UNK, Vocabulary
from nodemt_cli.text.factors import ORDINARY, factors_of


def spell(words: Sequence[str], characters: Vocabulary) -> Tensor:
    return torch.from_numpy(character_ids(words, characters))


def spell_vocabulary(language: Language) -> Tensor:
    """Return character ids [vocabulary, WORD_POSITIONS]. A special token is spelled as its own id."""
    spellings = spell(language.words.tokens, language.characters)
    spellings[: len(SPECIALS)] = PAD
    spellings[: len(SPECIALS), 0] = torch.arange(len(SPECIALS))
    return spellings


def padded(rows: Sequence[list[int]]) -> Tensor:
    return torch.from_numpy(padded_ids(rows))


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
        return cls(padded(rows), torch.from_numpy(vocabulary.spellings()))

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
