"""One side of a corpus or a model: all that is needed to turn its text into ids and back."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from nodemt_cli.data.profile import LanguageProfile
from nodemt_cli.data.vocabulary import SPECIALS, Vocabulary
from nodemt_cli.text.normalize import without_accents
from nodemt_cli.text.pipeline import TextPipeline

# A word that was seen often has few, long subwords.
MIN_UNKNOWN_SUBWORDS, MAX_UNKNOWN_SUBWORD_LENGTH = 3, 2.25


@dataclass(frozen=True)
class Language:
    """A language's tokenizer and vocabularies. In a trained model it also has a measured profile."""

    code: str
    pipeline: TextPipeline
    words: Vocabulary
    characters: Vocabulary
    profile: LanguageProfile = field(default=LanguageProfile(), compare=False)

    def rank(self, word: str) -> float:
        """Return a word's frequency rank, or infinity unless it is a single token of the training text."""
        tokens = self.pipeline.encode(word)
        return self.token_ranks.get(tokens[0], math.inf) if len(tokens) == 1 else math.inf

    def knows(self, word: str) -> bool:
        """Whether a model has probably learned a word. Words that are split at spaces alone cannot tell."""
        tokens = self.pipeline.encode(word)
        if self.pipeline.subwords:
            return len(tokens) < max(MIN_UNKNOWN_SUBWORDS, len(word) / MAX_UNKNOWN_SUBWORD_LENGTH)
        return self.pipeline.tokenizer == "space" or any(token in self.words for token in tokens)

    @cached_property
    def token_ranks(self) -> dict[str, int]:
        return {token: rank for rank, token in enumerate(self.profile.by_frequency, len(SPECIALS))}

    @cached_property
    def character_ranks(self) -> dict[str, int]:
        """Map each character to the rank of the most frequent token that has it."""
        return {sign: rank for token, rank in reversed(self.token_ranks.items()) for sign in token}

    @cached_property
    def spellings(self) -> dict[str, list[str]]:
        """Map a word in lower case and without accents to its other spellings in the training text."""
        spellings = defaultdict(list)
        for word in (self.pipeline.decode([token]) for token in self.profile.by_frequency):
            if word.isalpha() and (plain := without_accents(word.lower())) != word:
                spellings[plain].append(word)
        return dict(spellings)

    @cached_property
    def spellings_of_letters(self) -> dict[str, str]:
        """Map a lower-case letter to its forms with accents in the training text, the most frequent first."""
        forms: dict[str, str] = defaultdict(str)
        for letter in sorted(self.character_ranks, key=self.character_ranks.__getitem__):
            if letter.islower() and (plain := without_accents(letter)) != letter:
                forms[plain] += letter
        return dict(forms)

    @property
    def has_bytes(self) -> bool:
        """Whether the subwords have byte fallback, and so can spell any text."""
        return self.pipeline.subwords and "<0x00>" in self.words

    def to_dict(self) -> dict[str, Any]:
        """Return all but the profile, which belongs to a model and not to a data folder."""
        return {
            "code": self.code,
            "pipeline": self.pipeline.to_dict(),
            "words": self.words.ordinary,
            "characters": self.characters.ordinary,
        }

    @classmethod
    def from_dict(cls, record: dict[str, Any], profile: dict[str, Any] | None = None) -> "Language":
        return cls(
            code=record["code"],
            pipeline=TextPipeline.from_dict(record["pipeline"]),
            words=Vocabulary(record["words"]),
            characters=Vocabulary(record["characters"]),
            profile=LanguageProfile.from_dict(profile or {}),
        )
