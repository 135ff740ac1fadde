"""The binary format, and what may be overwritten."""

import errno
import json
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodemt_cli.core.errors import FormatError, InputError
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.preprocessing import options, spool, writer
from nodemt_cli.preprocessing.preprocess import preprocess

CASES = Path(__file__).parent.parent / "cases"
ES_EN = ("preprocess", "-s", "es", "-t", "en")


@pytest.fixture
def build(nodemt):
    def run(case, *more):
        return nodemt(*ES_EN, "--tokenizer", "space", "--trainpref", CASES / case / "train", *more)

    return run


texts = st.text(max_size=12) | st.text("ab .,'\n", max_size=12)


@pytest.mark.parametrize("tokenizer", ["moses", "space", "sentencepiece"])
@settings(derandomize=True, deadline=None, max_examples=25)
@given(pairs=st.lists(st.tuples(texts, texts), max_size=12), block=st.sampled_from([1, 5, 1 << 18]))
def test_stored_ids_spell_what_the_pipeline_encodes(tokenizer, pairs, block):
    pairs = [("a", "b"), *pairs]
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(spool, "_BLOCK_CHUNKS", block)
        patch.setattr(spool, "_BATCH_PAIRS", block)
        path = Path(folder) / "pairs.jsonl"
        path.write_text("".join(json.dumps({"es": es, "en": en}) + "\n" for es, en in pairs))
        recipe = options.Recipe(
            options.InputOptions("es", "en", corpus=(path,)),
            options.TextOptions(tokenizer),
            options.FilterOptions(max_ratio=1000),
            options.SplitOptions(),
            options.VocabularyOptions(),
        )
        preprocess(recipe, options.OutputOptions(Path(folder) / "bin"))
        corpus = Corpus(Path(folder) / "bin")
        train = corpus.splits["train"]
        encoded = [(corpus.source.pipeline.encode(es), corpus.target.pipeline.encode(en)) for es, en in pairs]
        assert list(filter(all, encoded)) == [
            (
                [corpus.source_types[i] for i in train.source[row]],
                [corpus.target_types[i] for i in train.target[row]],
            )
            for row in range(len(train))
        ]


def test_the_fingerprint_follows_the_content(build):
    build("clean")
    build("clean", "--lowercase", "--destdir", "lower")
    shutil.copytree("data-bin", "moved")
    assert Corpus("moved").fingerprint == Corpus("data-bin").fingerprint != Corpus("lower").fingerprint


@pytest.mark.parametrize(
    "name", ["data.json", "train.es.ids", "train.en.offsets", "rare.en.txt", "test.en.txt"]
)
@pytest.mark.parametrize("loss", ["end", "file"])
def test_a_damaged_folder_is_refused(build, name, loss):
    build("clean", "--test-size", "2")
    path = Path("data-bin") / name
    path.write_bytes(path.read_bytes()[:-8]) if loss == "end" else path.unlink()
    with pytest.raises(FormatError, match=name):
        Corpus("data-bin")


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 99}, "newer"), ({"format": "x"}, "not a nodemt"), ({"source": 1}, "damaged")],
)
def test_a_newer_or_foreign_folder_is_refused(build, change, message):
    build("clean")
    manifest = Path("data-bin/data.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | change))
    with pytest.raises(FormatError, match=message):
        Corpus("data-bin")


def test_a_missing_folder_or_split_names_the_remedy(build):
    with pytest.raises(InputError, match="nodemt preprocess"):
        Corpus("data-bin")
    build("clean")
    with pytest.raises(InputError, match="--test-size"):
        Corpus("data-bin").raw("test")


def test_only_its_own_result_is_replaced_without_force(build):
    assert [build("clean").code, build("gzip").code, build("gzip", "--lowercase").code] == [0, 0, 0]
    before = Corpus("data-bin").fingerprint
    refused = build("empty-lines")
    assert refused.code == 2
    assert "--force" in refused.err
    assert Corpus("data-bin").fingerprint == before
    assert build("empty-lines", "--force").code == 0
    assert len(Corpus("data-bin").splits["train"]) == 10


@pytest.mark.parametrize("is_data", [True, False])
def test_a_users_file_in_the_folder_is_not_lost(build, is_data):
    build("clean") if is_data else Path("data-bin").mkdir()
    Path("data-bin/notes.txt").write_text("mine")
    assert "--force" in build("clean").err
    assert Path("data-bin/notes.txt").exists()


def test_not_even_force_replaces_an_input_or_the_current_folder(nodemt, build):
    shutil.copytree(CASES / "clean", "data")
    assert "overwrite the input" in nodemt(*ES_EN, "--destdir", "data", "--force").err
    assert "current folder" in build("clean", "--destdir", ".", "--force").err
    assert Path("data/train.es").exists()


def test_a_full_disk_leaves_the_earlier_folder_whole(build, monkeypatch, tmp_path):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    build("clean")
    before = Corpus("data-bin").fingerprint
    monkeypatch.setattr(writer, "write_json", full)
    assert build("clean", "--lowercase").code != 0
    assert Corpus("data-bin").fingerprint == before
    assert [path.name for path in tmp_path.iterdir()] == ["data-bin"]
