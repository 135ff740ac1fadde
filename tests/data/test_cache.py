"""The cache of what is computed from a corpus."""

import os
import stat
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import toy
from running import succeed

from nodemt_cli.data import cache, sequences
from nodemt_cli.data.cache import cached
from nodemt_cli.data.sequences import Sequences
from nodemt_cli.text import subwords
from nodemt_cli.text.pipeline import TextPipeline

SENTENCES = Sequences.of([[4, 5], [], [6]])
calls = []


@cached
def doubled(sentences, *settings):
    calls.append(settings)
    yield "note", {"é": [1, None]}
    yield "bytes", np.arange(3, dtype=np.int8)
    for block in sentences.blocks():
        yield "ids", 2 * block.ids
        if settings == ("fail",):
            raise KeyboardInterrupt


def is_right(result):
    return (result["ids"].tolist(), result["note"]) == ([8, 10, 12], {"é": [1, None]})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    calls.clear()
    monkeypatch.setattr(cache, "user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr(cache, "MIN_TOKENS", 3)
    monkeypatch.setattr(sequences, "BLOCK_IDS", 2)
    return cache.cache_folder()


def test_a_result_is_computed_once_and_only_its_owner_reads_it(folder):
    assert is_right(doubled(SENTENCES))
    assert is_right(doubled(Sequences.of([[4, 5], [], [6]])))
    assert len(calls) == 1
    assert [stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()] == [0o600]


def test_a_small_corpus_leaves_nothing(folder):
    assert doubled(Sequences.of([[4]]))["ids"].tolist() == [8]
    assert not folder.exists()


def test_any_other_argument_or_code_is_computed_again(monkeypatch):
    pipeline = TextPipeline("es", subword_model=b"one")
    settings = [1, "1", np.array([1]), np.array([2]), pipeline, replace(pipeline, subword_model=b"two")]
    for setting in settings:
        doubled(SENTENCES, setting)
    for rows in ([[4, 5], [6], []], [[4, 5], [], [7]]):
        doubled(Sequences.of(rows), 1)
    monkeypatch.setattr(cache, "_code_digest", lambda package: "edited")
    doubled(SENTENCES, 1)
    assert len(calls) == len(settings) + 3


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], lambda data: b"\7" + data[1:]])
def test_a_damaged_entry_is_made_again(folder, damage):
    doubled(SENTENCES)
    (entry,) = folder.iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    assert is_right(doubled(SENTENCES))
    assert entry.read_bytes() == whole


def test_an_interrupted_run_leaves_no_entry(folder):
    with pytest.raises(KeyboardInterrupt):
        doubled(SENTENCES, "fail")
    assert not list(folder.iterdir())


def test_two_runs_may_write_one_entry_at_once(folder):
    @cached
    def overtaken(sentences):
        yield "ids", sentences.ids
        if not calls:
            calls.append("the other run")
            calls.append(overtaken(sentences))

    assert overtaken(SENTENCES)["ids"].tolist() == calls[1]["ids"].tolist() == [4, 5, 6]
    assert len(list(folder.iterdir())) == 1


def test_without_a_folder_to_write_to_the_result_is_the_same(folder):
    folder.parent.write_text("a file is in the way")
    assert is_right(doubled(SENTENCES))


def test_the_least_recently_used_entries_go_and_stay_readable(folder, monkeypatch):
    results = [doubled(SENTENCES, number) for number in range(3)]
    for age, path in enumerate(folder.iterdir(), 1):
        os.utime(path, (0, path.stat().st_mtime - 60 * age))
    monkeypatch.setattr(cache, "MAX_BYTES", 2 * path.stat().st_size)
    for number in (0, 3, 0, 3):
        doubled(SENTENCES, number)
    assert calls == [(0,), (1,), (2,), (3,)]
    assert len(list(folder.iterdir())) == 2
    assert all(map(is_right, results))


def test_what_a_killed_run_left_long_ago_goes(folder):
    folder.mkdir(parents=True)
    (left := folder / "old.partial").touch()
    os.utime(left, (0, 0))
    doubled(SENTENCES)
    assert not left.exists()


def test_a_run_is_the_same_without_the_cache_and_with_it_cold_or_warm(nodemt, toy_data, monkeypatch):
    flags = ("train", toy_data, *toy.train_flags("transformer-quick"), "--max-update", 2, "--save-dir")
    monkeypatch.setattr(sequences, "BLOCK_IDS", 500)
    monkeypatch.setattr(sequences, "MAX_RESIDENT_BYTES", 0)
    succeed(*flags, "cold")
    with monkeypatch.context() as patch:
        patch.setattr(subwords, "learn", None)
        patch.setattr(cache, "_write", None)
        succeed(*flags, "warm")
    monkeypatch.setattr(cache, "MIN_TOKENS", 10**9)
    succeed(*flags, "none")
    for run in ("cold", "warm"):
        toy.assert_same_weights(Path(run, toy.LAST.name), Path("none", toy.LAST.name))
