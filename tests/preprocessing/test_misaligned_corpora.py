"""preprocess refuses a corpus whose lines are not pairs, and no other."""

import random
import textwrap
from pathlib import Path

import numpy as np
import pytest
from running import succeed

from nodemt_cli.formats.files.lines import read_lines
from nodemt_cli.preprocessing.checks import find_wrapping, lengths_disagree

WRAPPED = Path(__file__).parent.parent / "cases" / "input" / "wrapped"
ES_EN = ("preprocess", "-s", "es", "-t", "en", "--tokenizer", "space")
WORDS = {"gato": "cat", "ventana": "window", "compra": "buys", "sol": "sun", "siempre": "always"}


def sentences(count, words=(3, 30)):
    """Synthetic pairs of varied length."""
    rng = random.Random(count)
    sources = [rng.choices(list(WORDS), k=rng.randint(*words)) for _ in range(count)]
    sides = sources, [[WORDS[word] for word in words] for words in sources]
    return [[" ".join(words).capitalize() + "." for words in side] for side in sides]


def paragraphs(lines, sizes):
    ends = np.cumsum(sizes)
    return [" ".join(lines[end - size : end]) for size, end in zip(sizes, ends, strict=True)]


def write(sources, targets):
    for code, lines in {"es": sources, "en": targets}.items():
        Path(f"train.{code}").write_text(
            "".join(f"{line}\n" for line in lines[: min(len(sources), len(targets))])
        )


def test_hard_wrapped_text_is_refused_until_the_checks_are_skipped(nodemt):
    result = nodemt(*ES_EN, "--trainpref", WRAPPED)
    assert result.code == 2
    assert "hard-wrapped" in result.err
    assert "nodemt align" in result.err
    assert "--skip-checks" in result.err
    assert not Path("data-bin").exists()
    assert "kept 3 of 3" in succeed(*ES_EN, "--trainpref", WRAPPED, "--skip-checks").out


@pytest.mark.parametrize("width", [40, 72])
@pytest.mark.parametrize("size", [1, 6])
def test_text_wrapped_at_any_width_is_refused(nodemt, width, size):
    texts = (paragraphs(side, [size] * 40) for side in sentences(40 * size))
    write(*([line for paragraph in text for line in textwrap.wrap(paragraph, width)] for text in texts))
    assert "hard-wrapped" in nodemt(*ES_EN).err


def test_a_held_out_file_is_checked_too(nodemt):
    write(*sentences(20))
    assert "give pairs.tmx to --test-corpus" in nodemt(*ES_EN, "--testpref", WRAPPED).err


@pytest.mark.parametrize(
    ("source_sizes", "target_sizes"),
    [([1, 6, 2, 7], [5, 1, 8, 2]), ([2, 2, 2, 2, 6, 1, 7, 2, 8, 1], [2, 2, 2, 2, 7, 7, 2, 8, 1, 1])],
)
def test_paragraphs_that_are_split_differently_are_refused(nodemt, source_sizes, target_sizes):
    sources, targets = sentences(40)
    write(paragraphs(sources, source_sizes), paragraphs(targets, target_sizes))
    assert "nodemt align train.es train.en" in nodemt(*ES_EN).err
    write(paragraphs(sources, source_sizes), paragraphs(targets, source_sizes))
    succeed(*ES_EN)


def test_blank_lines_in_different_places_are_refused(nodemt):
    sources, targets = sentences(24)
    write(
        *(
            "\n\n".join("\n".join(side[n : n + k]) for n in range(0, 24, k)).split("\n")
            for side, k in [(sources, 2), (targets, 3)]
        )
    )
    assert "blank lines in different places" in nodemt(*ES_EN).err


def test_unrelated_lines_are_refused(nodemt):
    sources, targets = sentences(200)
    write(sources, sorted(targets))
    assert "do not match" in nodemt(*ES_EN).err


def test_sentences_without_final_stops_are_not_taken_for_wrapped_text(nodemt):
    sides = sentences(300, words=(8, 14))
    write(*([line.lower()[:-1] + "?" * (n % 5 == 0) for n, line in enumerate(side)] for side in sides))
    succeed(*ES_EN)


def test_public_corpora_pass(shared_data):
    prefixes = {"guarani/train": "es gn", "guarani/news": "es.xz gn.xz", "wixarika/train": "es.gz hch.gz"}
    prefixes |= {"ntrex/test": "en zh", "tagged_en_de/dev": "en de", "hw5_es_en/train_tiny": "es en"}
    for prefix, suffixes in prefixes.items():
        sides = [list(read_lines(shared_data / f"{prefix}.{suffix}")) for suffix in suffixes.split()]
        assert not lengths_disagree(*(np.array(list(map(len, side))) for side in sides))
        for lines in (side[:1000] for side in sides):
            assert find_wrapping(lines, [True] * (len(lines) - 1)) is None
