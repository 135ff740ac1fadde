"""One side of a corpus or a model: all that is needed to turn its text into ids and back."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from nodemt_cli.data.vocabulary import UNK, Vocabulary
from nodemt_cli.text.normalize import without_accents
from nodemt_cli.text.pipeline import TextPipeline

APOSTROPHES = "'’ʼ"


@dataclass(frozen=True)
class Language:
    code: str
    pipeline: TextPipeline
    words: Vocabulary
    characters: Vocabulary

    def rank(self, word: str) -> float:
        """A word's place in the order of frequency; infinite unless it is one known token."""
        ids = [self.words.index(token) for token in self.pipeline.encode(word)]
        return ids[0] if len(ids) == 1 and ids[0] != UNK else math.inf

    @cached_property
    def spellings(self) -> dict[str, list[str]]:
        """For a word in small letters and without accents, the other ways in which known tokens spell it."""
        spellings = defaultdict(list)
        for word in (self.pipeline.decode([token]) for token in self.words.ordinary):
            if word.isalpha() and (plain := without_accents(word.lower())) != word:
                spellings[plain].append(word)
        return dict(spellings)

    @property
    def has_bytes(self) -> bool:
        """Whether it has subwords that can spell any text. Imported ones may lack some characters."""
        return self.pipeline.subwords and "<0x00>" in self.words

    @property
    def is_imported(self) -> bool:
        return self.pipeline.subwords and not self.has_bytes

    @cached_property
    def apostrophe(self) -> str:
        """The one that the training text used most. By Zipf's law, a token's count falls as 1 / rank."""
        ranked = list(enumerate(self.words.ordinary, 1))
        return max(APOSTROPHES, key=lambda sign: sum(1 / rank for rank, token in ranked if sign in token))

    @cached_property
    def has_capitals(self) -> bool:
        """Whether the training text had any. Single letters say nothing, as subwords hold every byte."""
        return any(len(word) > 1 and word.istitle() for each in self.spellings.values() for word in each)

    @cached_property
    def escapes(self) -> tuple[str, ...]:
        """The entities that were ordinary text in training, as Moses's tokenizer writes quotation marks."""
        tokens = " ".join(token for token in self.pipeline.encode("&apos;s &quot;") if token in self.words)
        return ("&apos;", "&quot;", "&amp;") if "apos" in tokens and "quot" in tokens else ()

    def to_dict(self) -> dict[str, Any]:
        return {
            "code": self.code,
            "pipeline": self.pipeline.to_dict(),
            "words": self.words.ordinary,
            "characters": self.characters.ordinary,
        }

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> "Language":
        return cls(
            code=record["code"],
            pipeline=TextPipeline.from_dict(record["pipeline"]),
            words=Vocabulary(record["words"]),
            characters=Vocabulary(record["characters"]),
        )
