"""Cutting subwords into smaller ones at random, so that a model learns what they are made of.

After "BPE-Dropout: Simple and Effective Subword Regularization" (Provilkov et al., 2020). Here every sentence
of a batch grows by the same share, so that the batch needs no more padding.
"""

from collections.abc import Collection
from random import Random

from nodemt_cli.data.vocabulary import Vocabulary

TRIES = 3  # for each cut, since a token may have no halves


class SubwordDropout:
    def __init__(self, pieces: Vocabulary) -> None:
        def cuts(piece: str) -> list[tuple[str, str]]:
            first = 2 if piece.startswith("\u2581") else 1  # a space alone says nothing
            halves = ((piece[:at], piece[at:]) for at in range(first, len(piece)))
            return [(left, right) for left, right in halves if left in pieces and right in pieces]

        self.cuts = {piece: cuts(piece) for piece in pieces.ordinary if not piece.startswith("<0x")}

    def __call__(self, tokens: list[str], growth: float, kept: Collection[str], random: Random) -> list[str]:
        """The same text in up to 1 + `growth` times as many tokens. Those in `kept` stay whole."""
        tokens, length = list(tokens), round(len(tokens) * (1 + growth))
        for _ in range(TRIES * (length - len(tokens))):
            at = random.randrange(len(tokens))
            if tokens[at] not in kept and (cuts := self.cuts.get(tokens[at])):
                tokens[at : at + 1] = random.choice(cuts)
                if len(tokens) == length:
                    break
        return tokens
