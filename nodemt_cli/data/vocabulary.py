"""Tokens and their ids."""

from collections.abc import Iterable

PAD, BOS, EOS, UNK = 0, 1, 2, 3
SPECIALS = ("<pad>", "<s>", "</s>", "<unk>")


class Vocabulary:
    """The four specials, then the ordinary tokens in the order given.

    Specials are known by their ids alone, so a literal "</s>" in text is an ordinary token.
    """

    def __init__(self, tokens: Iterable[str]) -> None:
        self._ids = {token: id_ for id_, token in enumerate(dict.fromkeys(tokens), len(SPECIALS))}
        self.tokens: list[str] = [*SPECIALS, *self._ids]

    @property
    def ordinary(self) -> list[str]:
        return self.tokens[len(SPECIALS) :]

    def index(self, token: str) -> int:
        return self._ids.get(token, UNK)

    def __contains__(self, token: object) -> bool:
        return token in self._ids

    def __len__(self) -> int:
        return len(self.tokens)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vocabulary) and self.tokens == other.tokens

    def __hash__(self) -> int:
        return hash(tuple(self.tokens))

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self)}>"
