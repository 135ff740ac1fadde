import re
from random import Random

import pytest

from nodemt_cli import demo
from nodemt_cli.core.errors import UsageError


@pytest.fixture(scope="module")
def translations():
    random = Random(0)
    return {demo.sentence(random) for _ in range(40_000)}


def test_no_sentence_occurs_twice_and_every_held_out_word_is_in_training():
    splits = demo.corpus()
    assert {split: len(pairs) for split, pairs in splits.items()} == demo.SIZES
    for side in (0, 1):
        assert len({pair[side] for pairs in splits.values() for pair in pairs}) == sum(demo.SIZES.values())

    def words(pairs):
        return {word for pair in pairs for word in re.findall(r"\w+", " ".join(pair).lower())}

    assert words(splits["dev"] + splits["test"]) <= words(splits["train"])


def test_each_spanish_sentence_has_one_translation(translations):
    assert len({es for es, _ in translations}) == len(translations)


@pytest.mark.parametrize(
    "pair",
    [
        ("Te esperamos.", "We wait for you."),
        ("Ella me escucha.", "She listens to me."),
        ("Él no la ayuda.", "He does not help her."),
        ("¿La llamas?", "Do you call her?"),
        ("Lo visitaré.", "I will visit him."),
    ],
)
def test_the_grammar_makes(translations, pair):
    assert pair in translations


@pytest.mark.parametrize(
    ("spanish", "english"),
    [
        (" las casas blancas", " the white houses"),
        (" un reloj viejo", " an old clock"),
        (" estos relojes azules", " these blue clocks"),
        (" al pintor.", " the painter."),
        ("Nuestras tías no son ", "Our aunts are not "),
        ("¿Mi hermana es ", "Is my sister "),
    ],
)
def test_agreement_and_order(translations, spanish, english):
    matches = [en for es, en in translations if spanish in es]
    assert matches
    assert all(english in en for en in matches)


def test_common_mistakes_never_occur(translations):
    spanish = re.compile(r"\b(a el|(el|un|este) \w+a|(la|una|esta) \w+o|me \w+(o|é|mos)|te \w+[aá]s)\b", re.I)
    english = re.compile(r"\b(a [aeiou]|a honest|an [^aeiouh]|(he|she) do |(I|you|we|they) does)", re.I)
    # "La" before a verb is a pronoun.
    verbs = tuple(stem for stem, _ in demo.PEOPLE_VERBS)
    mistakes = [match[0] for es, _ in translations if (match := spanish.search(es))]
    assert [it for it in mistakes if not (it.lower().startswith("la ") and it[3:].startswith(verbs))] == []
    assert [en for _, en in translations if english.search(en)] == []


def test_writing_again_gives_the_same_files(tmp_path):
    def write():
        demo.write_demo(tmp_path / "demo")
        return {path.name: path.read_bytes() for path in (tmp_path / "demo").iterdir()}

    first = write()
    assert len(first) == 7
    assert first["test.es"].count(b"\n") == demo.SIZES["test"]
    assert write() == first


@pytest.mark.parametrize("name", ["train.es", "nodemt.toml"])
def test_a_users_own_files_are_not_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UsageError, match=name):
        demo.write_demo(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
