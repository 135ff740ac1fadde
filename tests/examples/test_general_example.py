"""examples/general: which files it reads, from each kind of DATA."""

import gzip
import re
import tarfile
import zipfile
from pathlib import Path

import pytest

from nodemt_cli.data.corpus import Corpus

UNCLEANED = "PREPROCESS_FLAGS=--no-clean"  # loading the language identifier takes seconds


def inputs(plan):
    return re.findall(r"--(corpus|\w+pref|lexicon) \S+?/corpora-\w+/(\S+)", plan)


@pytest.fixture
def collection(write_splits, tmp_path):
    (folder := tmp_path / "my data").mkdir()
    write_splits(folder / "general_es_en", ("a", "b", "c"))
    write_splits(folder / "flores", ("unused", "dev", "devtest"))
    for name in ("tatoeba_es_en", "hw5_es_en", "other"):
        write_splits(folder / name)
    (folder / "dictionaries").mkdir()
    (folder / "dictionaries/words.tsv.gz").write_bytes(gzip.compress(b"yate\tyacht\n"))
    return folder


def test_a_collection_gives_its_general_corpora_alone(make, collection):
    training = [
        ("corpus", "general_es_en"),
        ("trainpref", "tatoeba_es_en/train"),
        ("lexicon", "dictionaries/words.tsv.gz"),
    ]
    plan = make("general", "-n", "DATA=my data")
    assert inputs(plan) == [*training, ("validpref", "flores/dev"), ("testpref", "flores/devtest")]
    plan = make("general", "-n", "hw5", "DATA=my data", "MINUTES=7")
    assert inputs(plan) == [*training, ("validpref", "hw5_es_en/dev"), ("testpref", "hw5_es_en/test")]
    assert "--normalize drop-non-ascii" in plan
    assert re.findall("--arch (.*?) --max-minutes 7", plan) == ["node-t-concat --adjoint", "baseline"]


def test_an_edit_gets_another_run(make, collection):
    before = re.findall(r"--save-dir \S+", make("general", "-n", "DATA=my data"))
    (collection / "other/train.es").write_text("No se lee.\n")
    assert re.findall(r"--save-dir \S+", make("general", "-n", "DATA=my data")) == before
    (collection / "tatoeba_es_en/train.es").write_text("Se lee.\n")
    assert re.findall(r"--save-dir \S+", make("general", "-n", "DATA=my data")) != before


def test_a_plain_folder_brings_its_own_held_out_sets(make, write_splits, tmp_path):
    write_splits(tmp_path / "mine", ("news", "dev", "test"))
    corpus = Corpus(Path(make("general", "data", "DATA=mine", UNCLEANED).split()[-1]))
    assert [Path(part.name).name for part in corpus.parts] == ["news.es"]
    assert list(corpus.raw("valid")[0]) == (tmp_path / "mine/dev.es").read_text("utf-8").splitlines()
    assert "has no folder hw5_es_en" in make("general", "hw5", "DATA=mine", fails=True)


def test_without_data_it_downloads(make, server, write_splits, tmp_path):
    served, url = server
    text = write_splits(tmp_path / "text")
    (served / "OPUS-Books/v1/moses").mkdir(parents=True)
    (served / "es-en.txt").write_text("yate yacht\n")
    with (
        zipfile.ZipFile(served / "OPUS-Books/v1/moses/en-es.txt.zip", "w") as opus,
        tarfile.open(served / "flores.tar.gz", "w:gz") as flores,
    ):
        for code, label in (("es", "spa_Latn"), ("en", "eng_Latn")):
            opus.write(text / f"train.{code}", f"Books.en-es.{code}")
            flores.add(text / f"dev.{code}", f"./flores/dev/{label}.dev")
            flores.add(text / f"test.{code}", f"./flores/devtest/{label}.devtest")
    addresses = [f"URL={url[:-1]}", f"MUSE_URL={url[:-1]}", f"FLORES_URL={url}flores.tar.gz", "HW5_URL=none"]
    said = make("general", "data", "OPUS=Books/v1", *addresses, UNCLEANED)
    corpus = Corpus(Path(said.split()[-1]))
    assert [part.lexicon for part in corpus.parts] == [False, True]
    assert list(corpus.raw("test")[0]) == (text / "test.es").read_text("utf-8").splitlines()
