"""Word encoders. Any module that maps `Tokens` of any shape to vectors [..., dim] is one."""

from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, max_pool2d

from nodemt_cli.core.products import FastLinear
from nodemt_cli.core.transfer import take_rows, to_device, to_host, true_rows
from nodemt_cli.data.language import Language
from nodemt_cli.data.open_vocabulary import WORD_POSITIONS
from nodemt_cli.data.tokens import Tokens, spell_vocabulary
from nodemt_cli.data.vocabulary import PAD
from nodemt_cli.ode.block import OdeBlock

Lookup = Callable[[Tokens], Tensor]


def frozen(encoder: nn.Module) -> Lookup:
    """Return a word encoder for decoding: the cache that its `frozen()` method offers, or else itself."""
    return cache(encoder) if callable(cache := getattr(type(encoder), "frozen", None)) else encoder


class WordTable(nn.Module):
    """An embedding table, drawn from N(0, std²) and multiplied by `scale`. Rare words are <unk>."""

    def __init__(self, language: Language, dim: int, std: float = 1.0, scale: float = 1.0) -> None:
        super().__init__()
        self.table = nn.Embedding(len(language.words), dim)
        nn.init.normal_(self.table.weight, std=std)
        self.scale = scale

    def forward(self, tokens: Tokens) -> Tensor:
        vectors = self.table(tokens.known_ids(self.table.num_embeddings))
        return vectors if self.scale == 1 else vectors * self.scale


class CharacterCnn(nn.Module):
    """Maps spellings [words, positions] to vectors [words, dim]: convolution, ReLU, max pooling.

    Windows of pure padding do not count. They would give every word's features the same lower bound.
    """

    def __init__(self, characters: int, character_dim: int, dim: int, width: int = 5) -> None:
        super().__init__()
        self.width = width
        self.embedding = nn.Embedding(characters, character_dim, padding_idx=PAD)
        self.convolution = nn.Linear(width * character_dim, dim)
        with torch.no_grad():
            self.embedding.weight *= 0.3  # small, so that they soon learn
            # Sparse from the start. By default every filter fires for every word, and all words look alike.
            self.convolution.weight *= 3
            self.convolution.bias.fill_(-0.6)

    def forward(self, spellings: Tensor) -> Tensor:
        if spellings.is_cpu and not torch.compiler.is_exporting() and len(spellings):
            return self._by_lookup(spellings)
        windows = spellings.unfold(1, self.width, 1)
        features = self.convolution(self.embedding(windows).flatten(2)).relu()
        return features.masked_fill(windows[:, :, :1] == PAD, 0).amax(dim=1)

    def _by_lookup(self, spellings: Tensor) -> Tensor:
        """Convolve each distinct character once at each offset. A window is then a sum of such rows."""
        characters, ids = spellings.unique(return_inverse=True)
        filters = self.convolution.weight.view(-1, self.embedding.embedding_dim)
        table = (
            (self.embedding(characters) @ filters.T).view(len(characters), -1, self.width).permute(2, 0, 1)
        )
        table = table.contiguous()  # [offsets, characters, dim]
        table[0].masked_fill_(characters[:, None] == PAD, -torch.inf)
        windows = ids.unfold(1, self.width, 1) + len(characters) * torch.arange(self.width)
        return (_MaxOfSums.apply(table.flatten(0, 1), windows) + self.convolution.bias).relu()


class _MaxOfSums(torch.autograd.Function):
    """Sums the rows of a table for each of the windows [words, windows, width], and pools them by maximum.

    The gradient goes only to the window that won each feature.
    """

    @staticmethod
    def forward(ctx: Any, table: Tensor, windows: Tensor) -> Tensor:
        words, count, _ = windows.shape
        sums = embedding_bag(windows.flatten(0, 1), table.detach(), mode="sum")
        # With the features last in memory, this finds the winners ten times as fast as `max` does.
        image = sums.view(words, count, 1, -1).permute(0, 3, 1, 2)
        maxima, winners = max_pool2d(image, (count, 1), return_indices=True)
        ctx.save_for_backward(windows, winners.flatten(1))
        ctx.shape = table.shape
        return maxima.flatten(1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (windows, winners), table_gradient = ctx.saved_tensors, gradient.new_zeros(ctx.shape)
        for rows in windows.unbind(2):
            table_gradient.scatter_add_(0, rows.gather(1, winners), gradient)
        return table_gradient, None


class Highway(nn.Module):
    """One layer of "Highway Networks" (Srivastava et al., 2015): a gate mixes ReLU(Wx + b) with x."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.projection = FastLinear(dim, dim)
        self.gate = FastLinear(dim, dim)

    def forward(self, x: Tensor) -> Tensor:
        gate = self.gate(x).sigmoid()
        return gate * self.projection(x).relu() + (1 - gate) * x


class CharacterWords(nn.Module):
    """The word encoder of "Neural ODEs for Machine Translation" (De Alba and Stronov).

    A word's spelling goes through a CNN, and then through `block`, which takes [words, dim].
    Each distinct word of a batch is computed once.
    """

    spellings: Tensor

    def __init__(self, language: Language, character_dim: int, dim: int, block: nn.Module) -> None:
        super().__init__()
        self.cnn = CharacterCnn(len(language.characters), character_dim, dim)
        self.block = block
        self.register_buffer("spellings", spell_vocabulary(language), persistent=False)

    def forward(self, tokens: Tokens) -> Tensor:
        starts, rows = self.distinct_starts(tokens)
        return nn.functional.embedding(rows, self.block(starts))

    def distinct_starts(self, tokens: Tokens) -> tuple[Tensor, Tensor]:
        """Return the CNN's output [distinct words, dim], which is h(0), and each token's row in it."""
        distinct, rows = to_host(tokens.ids).unique(return_inverse=True)
        size = len(self.spellings)
        known, rare = distinct[distinct < size], distinct[distinct >= size] - size  # sorted, so in this order
        spellings = torch.cat([take_rows(self.spellings, known), take_rows(tokens.rare, rare)])
        return self.cnn(spellings), to_device(rows, spellings.device)

    def frequent_starts(self) -> Tensor:
        """Return the CNN's output [words, dim] for the most frequent words, as a fixed sample."""
        return self.cnn(self.spellings[:256])

    def frozen(self) -> Lookup:
        """Return a cache, unless a subclass has changed what `forward` computes."""
        return WordCache(self) if type(self).forward is CharacterWords.forward else self


class WordCache:
    """A `CharacterWords` for decoding, which computes each word only once.

    An adaptive solver takes the same steps for every word, so that a vector depends on its spelling alone.
    """

    MAX_RARE_WORDS = 8192

    def __init__(self, encoder: CharacterWords) -> None:
        self.encoder = encoder
        block, starts = encoder.block, encoder.frequent_starts()
        is_ode = isinstance(block, OdeBlock) and type(block).forward is OdeBlock.forward
        self.grid = cast(OdeBlock, block).choose_grid(starts) if is_ode else None
        width = starts.size(1) if is_ode else block(starts[:1]).size(1)
        self.table = starts.new_empty(len(encoder.spellings), width)
        self.filled = torch.zeros(len(self.table), dtype=torch.bool)
        self.rare: dict[tuple[int, ...], Tensor] = {}

    def __call__(self, tokens: Tokens) -> Tensor:
        size, ids = len(self.table), to_host(tokens.ids).flatten()
        known = tokens.with_ids(ids).known_ids(size)
        self._fill(known[~self.filled[known]].unique())
        vectors = take_rows(self.table, known)
        if len(tokens.rare) and len(positions := true_rows(ids >= size)):
            used, rows = (ids[positions] - size).unique(return_inverse=True)
            rare = take_rows(self._rare_vectors(take_rows(tokens.rare, used)), rows)
            vectors.index_copy_(0, to_device(positions, vectors.device), rare)
        return vectors.view(*tokens.ids.shape, vectors.size(1))

    def _compute(self, spellings: Tensor) -> Tensor:
        block, starts = self.encoder.block, self.encoder.cnn(spellings)
        return block(starts) if self.grid is None else cast(OdeBlock, block).solve_on_grid(starts, self.grid)

    def _fill(self, missing: Tensor) -> None:
        if len(missing):
            # A solve's fixed cost is that of dozens of words, so add the next most frequent ones.
            ids = torch.cat([missing, true_rows(~self.filled)[:64]]).unique()
            vectors = self._compute(take_rows(self.encoder.spellings, ids))
            self.table.index_copy_(0, to_device(ids, vectors.device), vectors)
            self.filled[ids] = True

    def _rare_vectors(self, spellings: Tensor) -> Tensor:
        if not spellings.is_cpu:  # looking them up would wait for the device
            return self._compute(spellings)
        if len(self.rare) > self.MAX_RARE_WORDS:
            self.rare.clear()
        keys = list(map(tuple, spellings.tolist()))
        if new := [key for key in dict.fromkeys(keys) if key not in self.rare]:
            vectors = self._compute(spellings.new_tensor(new).view(-1, WORD_POSITIONS))
            self.rare.update(zip(new, vectors, strict=True))
        return torch.stack([self.rare[key] for key in keys])
