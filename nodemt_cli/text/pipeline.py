"""From a raw line to tokens and back. It travels in data folders and checkpoints."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

from nodemt_cli.text import moses, subwords
from nodemt_cli.text.normalize import NORMALIZERS, Normalization, tidy

Tokenizer = Literal["moses", "space", "sentencepiece"]

_LONGEST_CACHED = 40  # characters; longer chunks seldom come twice, and would unbound the cache's memory


@dataclass(frozen=True)
class TextPipeline:
    """Tidy, normalise, tokenise. `decode(encode(line)) == normalize(line)` under every tokenizer."""

    lang: str
    tokenizer: Tokenizer = "moses"
    normalization: Normalization = "unicode"
    lowercase: bool = False
    subword_model: bytes = field(default=b"", repr=False)

    @property
    def subwords(self) -> bool:
        return self.tokenizer == "sentencepiece"

    def normalize(self, line: str) -> str:
        line = tidy(line)
        return NORMALIZERS[self.normalization](line.lower() if self.lowercase else line)

    def split(self, chunk: str) -> list[str]:
        """The tokens of one space-free chunk of normalised text. They never depend on its neighbours."""
        if self.tokenizer == "moses":
            return moses.split(chunk, self.lang)
        return subwords.split(chunk, self.subword_model) if self.subwords else [chunk]

    def encode(self, line: str) -> list[str]:
        tokens: list[str] = []
        for chunk in self.normalize(line).split():
            tokens += _cached_split(self, chunk) if len(chunk) <= _LONGEST_CACHED else self.split(chunk)
        return tokens

    def decode(self, tokens: Sequence[str]) -> str:
        if self.tokenizer == "moses":
            return tidy(moses.join(tokens))
        return tidy(subwords.join(tokens) if self.subwords else " ".join(tokens))

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "subword_model": base64.b64encode(self.subword_model).decode()}

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> "TextPipeline":
        return cls(**{**record, "subword_model": base64.b64decode(record["subword_model"])})


_cached_split = lru_cache(maxsize=1 << 16)(TextPipeline.split)
