"""`--corpus FOLDER`."""

import gzip
import json
import lzma
import zipfile
from pathlib import Path

import pytest
from running import succeed

from nodemt_cli.data.corpus import Corpus

FLAGS = ("preprocess", "-s", "es", "-t", "en", "--corpus", "in", "--json")
NO_CUT = ("--valid-size", 0, "--test-size", 0)


def write(name, text):
    path = Path("in", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes({".gz": gzip.compress, ".xz": lzma.compress}.get(path.suffix, bytes)(text.encode()))


def write_pair(source, target, word="casa", count=2):
    write(source, "".join(f"una {word} {number}\n" for number in range(count)))
    write(target, "".join(f"one {word} {number}\n" for number in range(count)))


def corpora():
    return {Path(part.name).relative_to("in").as_posix(): part.pairs for part in Corpus("data-bin").parts}


def sources(split):
    return list(Corpus("data-bin").raw(split)[0])


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("a.es.xz", "a.en.gz"),
        ("a.b.en-es.es", "a.b.en-es.en"),
        ("a_es.txt", "a_en.txt"),
        ("es/war.txt", "en/war.txt"),
        ("es/war.es", "en/war.en"),
        ("deep/er/a.spa_Latn", "deep/er/a.eng_Latn"),
        ("a.es-MX.txt", "a.en-US.txt"),
        ("Spanish.txt", "English.txt"),
        ("test_data/train.es", "test_data/train.en"),
    ],
)
def test_files_are_paired_by_language(nodemt, source, target):
    write_pair(source, target)
    assert succeed(*FLAGS, *NO_CUT).err == ""
    assert corpora() == {source: 2}
    assert Corpus("data-bin").pair("train", 1) == (["una", "casa", "1"], ["one", "casa", "1"])


def test_each_corpus_is_kept_apart_in_the_order_of_the_names(nodemt):
    write_pair("c.es", "c.en", count=3)
    write("a.csv", "English,Spanish\nthe dog,el perro\n")
    write("b.tsv.gz", "the cat\tel gato\nthe sun\tel sol\n")
    with zipfile.ZipFile("in/d.txt.zip", "w") as archive:
        archive.writestr("D.en-es.es", "la luna\n")
        archive.writestr("D.en-es.en", "the moon\n")
    succeed(*FLAGS, *NO_CUT, "--columns", "en,es")
    assert list(corpora().items()) == [("a.csv", 1), ("b.tsv.gz", 2), ("c.es", 3), ("d.txt.zip", 1)]
    assert sources("train")[:2] == ["el perro", "el gato"]


def test_every_file_that_is_not_read_is_named(nodemt):
    write_pair("a.es", "a.en")
    unread = ["a.es.gz", "a.fr", "lone.es.txt", "b.es-fr.fr", "b.en-fr.fr", "bare.tsv", "notes.txt", "x.pdf"]
    for name in [*unread, "README.md", ".DS_Store"]:
        write(name, "uno\tone\n")
    said = succeed(*FLAGS, *NO_CUT).err
    assert corpora() == {"a.es": 2}
    assert [name for name in [*unread, "README", "DS_Store"] if name in said] == unread


def test_dev_and_test_become_the_held_out_splits(nodemt):
    for name in ("train", "dev", "test", "test_small", "newstest2013"):
        write_pair(f"{name}.es", f"{name}.en", name)
    said = succeed(*FLAGS).err
    assert corpora() == {"train.es": 2}
    assert [sources(split)[0] for split in ("valid", "test")] == ["una dev 0", "una test 0"]
    assert "held-out sets: in/newstest2013.es, in/test_small.es" in said


@pytest.mark.parametrize("name", ["testing", "devel", "held-out", "hold_out", "evaluation/a"])
def test_other_names_of_held_out_sets_are_not_trained_on(nodemt, name):
    write_pair("a.es", "a.en", count=40)
    write_pair(f"{name}.es", f"{name}.en", "mesa")
    succeed(*FLAGS)
    assert list(corpora()) == ["a.es"]


def test_files_that_other_options_name_are_not_read_again(nodemt):
    for name in ("a", "b", "dev", "newstest2009"):
        write_pair(f"{name}.es", f"{name}.en", name)
    write("words.csv", "es,en\nsol,sun\n")
    others = ("--validpref", "in/b", "--trainpref", "in/newstest2009", "--lexicon", "in/words.csv")
    assert "held-out sets: in/dev.es" in succeed(*FLAGS, *others).err
    assert corpora() == {"newstest2009.es": 2, "a.es": 2, "words.csv": 1}


def test_a_folder_of_old_test_sets_alone_is_trained_on_with_a_warning(nodemt):
    write_pair("newstest2009.es", "newstest2009.en")
    assert "named as test sets: newstest2009.es" in succeed(*FLAGS, *NO_CUT).err
    assert corpora() == {"newstest2009.es": 2}


def test_its_own_output_inside_the_folder_is_no_corpus(nodemt):
    write_pair("a.es", "a.en", count=40)
    flags = (*FLAGS, "--destdir", "in/out", "--write-text", "in/text")
    assert json.loads(succeed(*flags).out) == json.loads(succeed(*flags).out)
    Path("in/text").rename("text")
    succeed(*FLAGS)
    assert list(corpora()) == ["a.es"]


def test_a_link_back_to_the_folder_is_followed_once(nodemt):
    write_pair("a.es", "a.en")
    Path("in/again").symlink_to(".")
    succeed(*FLAGS, *NO_CUT)
    assert corpora() == {"a.es": 2}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"dev.es": "a\n", "dev.en": "b\n"}, "only held-out sets: dev.es"),
        ({"a.de": "a\n", "a.en": "b\n"}, "holds no training corpus from es to en"),
        ({"a.es": "a\nb\n", "a.en": "b\n"}, "a.es has 2 lines"),
        ({"a.es": "a\n", "a.en": "b\n", "cut.tmx": '<?xml version="1.0"?><tmx><body><tu'}, "cut.tmx"),
    ],
)
def test_a_bad_folder_is_refused(nodemt, files, message):
    for name, text in files.items():
        write(name, text)
    outcome = nodemt(*FLAGS)
    assert outcome.code == 2
    assert message in outcome.err


def test_without_a_direction_the_folders_languages_are_listed(nodemt):
    write_pair("a.es.gz", "a.en")
    assert "Found these languages: en, es." in nodemt("preprocess", "--corpus", "in").err
