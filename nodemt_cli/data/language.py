"""One side of a corpus or a model: all that is needed to turn its text into ids and back."""

from dataclasses import dataclass
from typing import Any

from nodemt_cli.data.vocabulary import Vocabulary
from nodemt_cli.text.pipeline import TextPipeline


@dataclass(frozen=True)
class Language:
    code: str
    pipeline: TextPipeline
    words: Vocabulary
    characters: Vocabulary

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
