import re
from pathlib import Path

import numpy as np
import pytest

from nodemt_cli.formats.files.lines import read_lines
from nodemt_cli.preprocessing.checks import find_shift


def synthetic_lengths(count):
    random = np.random.RandomState(0)
    source = random.randint(15, 120, count)
    return source, (source * random.uniform(0.8, 1.3, count)).astype(int)


def lengths(path):
    return np.array([len(line) for line in read_lines(path)])


def without(values, start, count=1):
    """Lines lost in the middle, and as many added at the end."""
    return np.concatenate([values[:start], values[start + count :], values[:count]])


@pytest.mark.parametrize(("start", "count"), [(0, 1), (500, 1), (333, 7)])
def test_lost_lines_are_found_on_either_side(start, count):
    source, target = synthetic_lengths(1000)
    for shift, offset in (
        (find_shift(source, without(target, start, count)), -count),
        (find_shift(without(source, start, count), target), count),
    ):
        assert shift.offset == offset
        assert abs(shift.start - start) <= count + 3


def test_aligned_constant_and_tiny_corpora_are_quiet():
    assert find_shift(*synthetic_lengths(50_000)) is None
    assert find_shift(np.full(500, 9), np.full(500, 9)) is None
    assert find_shift(*synthetic_lengths(3)) is None


def test_preprocess_refuses_and_names_the_line(nodemt):
    source, target = synthetic_lengths(400)
    Path("train.es").write_text("".join("a" * length + "\n" for length in source))
    Path("train.en").write_text("".join("b" * length + "\n" for length in without(target, 200)))
    result = nodemt("preprocess", "-s", "es", "-t", "en", "--tokenizer", "space")
    assert result.code == 2
    assert abs(int(re.search(r"shifted from near line (\d+)", result.err)[1]) - 201) <= 3


@pytest.mark.parametrize("start", [100, 14_500, 28_000])
def test_a_line_lost_from_multi30k_is_found(shared_data, start):
    german, english = (lengths(shared_data / "multi30k" / f"train.{code}") for code in ("de", "en"))
    assert abs(find_shift(german, without(english, start)).start - start) <= 10


def test_clean_public_corpora_are_quiet(shared_data):
    corpora = ("hw5_es_en", "tatoeba_es_en", "news_es_en", "multi30k")
    others = [
        path
        for name in corpora
        for code in ("es", "de", "fr")
        for path in shared_data.glob(f"{name}/*.{code}")
    ]
    assert len(others) > 10
    assert [path for path in others if find_shift(lengths(path), lengths(path.with_suffix(".en")))] == []
