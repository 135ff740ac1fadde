"""Word vectors that share character n-grams, so that a rare form learns from related forms.

After "Enriching Word Vectors with Subword Information" (fastText; Bojanowski et al., 2017).
"""

from collections import Counter
from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn.functional import embedding, embedding_bag, normalize

from nodemt_cli.core.transfer import take_rows, to_device
from nodemt_cli.data.language import Language
from nodemt_cli.data.tokens import Tokens, padded
from nodemt_cli.data.vocabulary import PAD, SPECIALS
from nodemt_cli.layers.words import WordTable

LENGTHS, MAX_NGRAMS = (3, 4, 5), 24  # of a token


class NgramWords(nn.Module):
    """A word table plus the sum of each token's n-gram vectors, divided by the root of their number."""

    ngrams: Tensor  # [vocabulary, n-grams]: rows of `bag`, and then PAD

    def __init__(self, words: WordTable, language: Language, std: float) -> None:
        super().__init__()
        self.words = words
        self.register_buffer("ngrams", shared_ngrams(language.words.ordinary), persistent=False)
        self.bag = NgramTable(int(self.ngrams.max()) + 1, words.table.embedding_dim)
        nn.init.normal_(self.bag.weight, std=std)

    def forward(self, tokens: Tokens) -> Tensor:
        distinct, rows = tokens.on_host().known_ids(len(self.ngrams)).unique(return_inverse=True)
        ngrams = take_rows(self.ngrams, distinct)
        weights = normalize((ngrams != PAD).to(self.bag.weight.dtype), dim=1) * self.words.scale
        table = self.bag.weight
        if self.bag.sparse:  # the gradient then has one row for each distinct n-gram
            used, ngrams = ngrams.unique(return_inverse=True)
            table = self.bag(used)
        sums = embedding_bag(ngrams, table, mode="sum", per_sample_weights=weights)
        return self.words(tokens) + embedding(to_device(rows, sums.device), sums)


class NgramTable(nn.Embedding):
    """The n-gram vectors. The optimiser finds them by this class, to give them a word table's rate."""


def ngram_ids(tokens: Sequence[str]) -> dict[str, int]:
    """Number the n-grams that several tokens share. Checkpoints rely on this order, so never change it."""
    counts = Counter(ngram for token in tokens for ngram in _ngrams(token.lower()))
    return {ngram: id_ for id_, ngram in enumerate((n for n in counts if counts[n] > 1), PAD + 1)}


def shared_ngrams(tokens: Sequence[str]) -> Tensor:
    """Return the ids [vocabulary, n-grams] of the n-grams that each token shares with another."""
    ids = ngram_ids(tokens)
    rows = [[ids[n] for n in _ngrams(token.lower()) if n in ids][:MAX_NGRAMS] for token in tokens]
    return padded([[PAD]] * len(SPECIALS) + rows)


def _ngrams(token: str) -> list[str]:
    """Return a token's n-grams, and the whole token without its word-start mark."""
    parts = {token[start : start + n] for n in LENGTHS for start in range(len(token) - n + 1)}
    return [" " + token.strip("\u2581"), *sorted(parts)]
