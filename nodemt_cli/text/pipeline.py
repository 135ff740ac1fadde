"""Converting a raw line to tokens and back. The pipeline is stored in data folders and checkpoints."""

import base64
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

from nodemt_cli.text import moses, subwords
from nodemt_cli.text.normalize import NORMALIZERS, Normalization, tidy

Tokenizer = Literal["moses", "space", "sentencepiece"]

_MAX_CACHED = 40  # characters; longer chunks rarely repeat, and would make the cache's memory unbounded


@dataclass(frozen=True)
class TextPipeline:
    """Normalises and tokenises one language. `decode(encode(line)) == normalize(line)` always holds."""

    lang: str
    tokenizer: Tokenizer = "moses"
    normalization: Normalization = "unicode"
    lowercase: bool = False
    subword_model: bytes = field(default=b"", repr=False)
    symbols: tuple[str, ...] = ()  # tags such as <bt>, which are neither split nor normalised

    def __post_init__(self) -> None:
        object.__setattr__(self, "subword_model", _interned(self.subword_model))

    @property
    def subwords(self) -> bool:
        return self.tokenizer == "sentencepiece"

    def normalize(self, line: str) -> str:
        line = tidy(line)
        if not self.symbols:
            return self._normalized(line)
        parts = _symbol_pattern(self.symbols).split(line)
        parts[::2] = (self._normalized(part).strip() for part in parts[::2])
        return " ".join(filter(None, parts))

    def leading_symbols(self, line: str) -> tuple[str, str]:
        """Split a line into the symbols that it starts with and the rest."""
        rest = line
        while self.symbols and (match := _symbol_pattern(self.symbols).match(rest.lstrip())):
            rest = rest.lstrip()[match.end() :].lstrip(" ")
        return line[: len(line) - len(rest)], rest

    def split(self, chunk: str) -> list[str]:
        """Tokenise one chunk of normalised text without spaces. The result never depends on context."""
        if chunk in self.symbols:
            return [subwords.SPACE + chunk if self.subwords else chunk]
        if self.tokenizer == "moses":
            return moses.split(chunk, self.lang)
        return subwords.split(chunk, self.subword_model) if self.subwords else [chunk]

    def encode(self, line: str) -> list[str]:
        tokens: list[str] = []
        cached_split = _cached_split(self)
        for chunk in self.normalize(line).split():
            tokens += cached_split(chunk) if len(chunk) <= _MAX_CACHED else self.split(chunk)
        return tokens

    def decode(self, tokens: Sequence[str]) -> str:
        if self.tokenizer == "moses":
            return tidy(moses.join(tokens))
        return tidy(subwords.join(tokens) if self.subwords else " ".join(tokens))

    def joints(self, token: str) -> tuple[bool, bool]:
        """Return whether `decode` joins a token to the one before it, and to the one after it."""
        if self.tokenizer == "moses":
            return token.startswith(moses.JOINER), token.endswith(moses.JOINER)
        return self.subwords and not token.startswith(subwords.SPACE), False

    def to_dict(self) -> dict[str, Any]:
        record = {**vars(self), "subword_model": base64.b64encode(self.subword_model).decode()}
        symbols = record.pop("symbols")  # an optional key
        return record | {"symbols": list(symbols)} if symbols else record

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> "TextPipeline":
        model, symbols = base64.b64decode(record["subword_model"]), tuple(record.get("symbols", ()))
        return cls(**{**record, "subword_model": model, "symbols": symbols})

    def _normalized(self, text: str) -> str:
        return NORMALIZERS[self.normalization](text.lower() if self.lowercase else text)


@lru_cache(maxsize=8)
def _interned(model: bytes) -> bytes:
    """Return one object for equal models. Models are keys of caches, and comparing two copies is slow."""
    return model


@lru_cache(maxsize=8)
def _symbol_pattern(symbols: tuple[str, ...]) -> re.Pattern[str]:
    """Return a pattern that matches any symbol, except as part of a longer word."""
    choices = "|".join(map(re.escape, sorted(symbols, key=len, reverse=True)))
    return re.compile(rf"(?:(?<!\w)|(?!\w))({choices})(?:(?<!\w)|(?!\w))")


@lru_cache(maxsize=16)
def _cached_split(pipeline: TextPipeline) -> Callable[[str], list[str]]:
    return lru_cache(maxsize=1 << 15)(pipeline.split)
