"""Cutting a sequence of sentences into batches, for training and for decoding."""

import numpy as np


def cut_batches(lengths: np.ndarray, max_tokens: int | None, max_sentences: int | None) -> list[slice]:
    """Cut a sequence of sentences into slices that stay within both limits, padding included.

    A sentence over the token limit gets a batch of its own.
    """
    batches, start, longest = [], 0, 0
    for index, length in enumerate(map(int, lengths)):
        longest = max(longest, length)
        count = index - start + 1
        if count > 1 and (count > (max_sentences or count) or (max_tokens and count * longest > max_tokens)):
            batches.append(slice(start, index))
            start, longest = index, length
    return [*batches, slice(start, len(lengths))] if len(lengths) else []
