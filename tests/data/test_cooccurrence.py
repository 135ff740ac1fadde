from collections import Counter
from itertools import product
from random import Random

import pytest

from nodemt_cli.data import cooccurrence
from nodemt_cli.data.sequences import Sequences, Split


@pytest.mark.parametrize(("block", "min_count"), [(10**6, 1), (20, 1), (20, 4)])
def test_counting_in_blocks_equals_counting_each_pair(monkeypatch, block, min_count):
    monkeypatch.setattr(cooccurrence, "BLOCK_CELLS", block)
    random = Random(0)
    sources, targets = (
        [random.choices(range(9), k=random.randrange(5)) for _ in range(50)] for _ in range(2)
    )
    expected = Counter(cell for pair in zip(sources, targets, strict=True) for cell in product(*pair))
    found = cooccurrence.cooccurrences(Split(Sequences.of(sources), Sequences.of(targets)), 9, min_count)
    cells = [(*cell, count) for cell, count in sorted(expected.items()) if count >= min_count]
    assert list(zip(*found, strict=True)) == cells
