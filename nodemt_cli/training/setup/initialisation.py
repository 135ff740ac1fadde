"""Initialising a new network from corpus statistics, which gradient descent is slow to find."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from nodemt_cli.data.cooccurrence import cooccurrences, tally
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.sequences import Sequences, Split
from nodemt_cli.data.vocabulary import EOS, UNK
from nodemt_cli.layers.seq2seq import Seq2Seq
from nodemt_cli.layers.words import WordTable

MAX_CELLS = 16_000_000  # bounds time and memory
CONTEXT_SHARE = 0.9  # the cosine of a row with what its neighbours suggest; the rest stays random
MAX_TRANSLATION_SHARE = 0.95


@torch.no_grad()
def initialise_from_counts(network: Seq2Seq, corpus: Corpus) -> None:
    """Set the output's bias, and the word tables where the network has them. It must be on the CPU."""
    sample = corpus.splits["train"].sample(MAX_CELLS)
    sources = known_ids(sample.source, len(corpus.source.words))
    targets = known_ids(sample.target, len(corpus.target.words))
    if network.output.bias is not None:
        network.output.bias.copy_(log_frequencies(targets, network.output.out_features))

    source_table, target_table = (
        next((part.table.weight for part in words.modules() if isinstance(part, WordTable)), None)
        for words in (network.source_words, network.target_words)
    )
    if target_table is None:
        return
    _initialise_from_contexts(target_table, [sources, targets] if source_table is target_table else [targets])
    if source_table is not None and source_table.size(1) == target_table.size(1):
        _move_towards_translations(source_table, target_table, sources, targets)


def log_frequencies(sentences: Sequences, size: int) -> Tensor:
    """Return the tokens' centred log frequencies, as the output bias of Meister et al. (2023)."""
    counts = torch.from_numpy(np.bincount(sentences.ids, minlength=size))
    counts[EOS] = len(sentences)
    return counts.log1p() - counts.log1p().mean()


def _initialise_from_contexts(table: Tensor, sides: list[Sequences]) -> None:
    """Put tokens with the same neighbours close together, by the SVD of their positive PMI.

    After "Neural Word Embedding as Implicit Matrix Factorization" (Levy and Goldberg, 2014).
    """
    size, dim = table.shape
    text = np.concatenate([np.insert(side.ids, side.offsets, EOS) for side in sides])
    before, after = text[:-1], text[1:]
    rows, columns, counts = tally(np.append(before, after), np.append(after, before + size), 2 * size)
    row_totals, column_totals = np.bincount(rows, counts), np.bincount(columns, counts) ** 0.75
    pmi = np.log(counts * column_totals.sum() / row_totals[rows] / column_totals[columns])
    matrix = _sparse(rows, columns, pmi.clip(min=0), (size, 2 * size))
    left, singular, _ = torch.svd_lowrank(matrix, q=min(dim + 1, size))
    # The first component is mostly frequency. A rotation spreads the others over all channels.
    components = normalize((left * singular.sqrt())[:, 1:], dim=1)
    rotation = torch.linalg.qr(torch.randn(dim, components.size(1))).Q
    _blend(table, components @ rotation.T, torch.tensor(CONTEXT_SHARE))


def _move_towards_translations(
    source_table: Tensor, target_table: Tensor, sources: Sequences, targets: Sequences
) -> None:
    """Move each source token towards the target tokens that share its pairs, by Dice's coefficient."""
    sizes = len(source_table), len(target_table)
    sources, targets = _distinct(sources, sizes[0]), _distinct(targets, sizes[1])
    rows, columns, together = cooccurrences(Split(sources, targets), sizes[1], min_count=2)
    apart = np.bincount(sources.ids)[rows] + np.bincount(targets.ids)[columns]
    dice = 2 * together / (apart + 2)
    best = np.zeros(sizes[0], np.float32)
    np.maximum.at(best, rows, dice)
    translations = _sparse(rows, columns, dice**2, sizes) @ target_table
    _blend(source_table, translations, torch.from_numpy(2 * best[:, None]).clamp(max=MAX_TRANSLATION_SHARE))


def _blend(table: Tensor, directions: Tensor, share: Tensor) -> None:
    """Turn each row towards its direction, and keep about its length."""
    lengths = table.norm(dim=1, keepdim=True)
    table.copy_(share * normalize(directions, dim=1) * lengths + (1 - share**2).sqrt() * table)


def known_ids(sentences: Sequences, size: int) -> Sequences:
    return Sequences(np.where(sentences.ids < size, sentences.ids, UNK), sentences.offsets)


def _distinct(sentences: Sequences, size: int) -> Sequences:
    """Return each sentence's distinct tokens."""
    rows, ids, _ = tally(np.repeat(np.arange(len(sentences)), sentences.lengths), sentences.ids, size)
    return Sequences(ids.astype(np.int32), np.searchsorted(rows, np.arange(len(sentences) + 1)))


def _sparse(rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int]) -> Tensor:
    kept = values > 0
    cells = torch.from_numpy(np.stack([rows[kept], columns[kept]]))
    return torch.sparse_coo_tensor(
        cells, torch.from_numpy(values[kept]).float(), shape, is_coalesced=True, check_invariants=False
    )
