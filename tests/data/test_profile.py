"""Language profiles are measured in training, estimated without the text, and stored."""

import math
from collections import Counter
from pathlib import Path
from string import ascii_lowercase

import pytest
import toy
from running import succeed

from nodemt_cli.data.profile import MOSES_ESCAPES, LanguageProfile, measure_profile
from nodemt_cli.model.translation_model import TranslationModel

STORED = Path(__file__).parents[1] / "stored"


def measured(*sentences):
    return measure_profile(Counter(" ".join(sentences).split()), sentences)


@pytest.mark.parametrize(
    ("sentences", "fact", "value"),
    [
        (["Hola.", "¿Qué?", "ya"], "capitalised", True),
        (["ne Tom", "ne Ana", "Tom"], "capitalised", False),
        (["Ich sehe das Haus", "Der Hund ist alt"], "capitalised_nouns", True),
        (["I saw Tom in the old house", "The dog is old"], "capitalised_nouns", False),
        (["Uno.", "Dos.", "Tres ."], "full_stop", "."),
        (["uno .", "dos .", "tres."], "full_stop", " ."),
        (["Abrir", "Cerrar", "Guardar", "Salir", "Listo."], "full_stop", ""),
        (["¿Sí?", "Y tú, ¿no?", "Qué?"], "inverted_questions", True),
        (["Yes?", "No?", "¿Sí?"], "inverted_questions", False),
        (["l’eau l’eau l'air"], "apostrophe", "’"),
        (["it &apos;s &quot; a &quot;"], "escapes", MOSES_ESCAPES),
        (["it's &apos; isn't it's &quot;"], "escapes", ()),
        (["猫。", "犬。"], "full_stop", "。"),
        (["Hola Иван"] + ["Hola y adiós"] * 500, "scripts", ("LATIN",)),
        (["Hola Иван"], "scripts", ("CYRILLIC", "LATIN")),
        (["m+k+ tsi+ne", "h+ki ne"], "letters", "+"),
        (
            [f"{a}a'{b}u ne" for a, b in zip(ascii_lowercase, ascii_lowercase[::-1], strict=True)],
            "letters",
            "'’ʼ",
        ),
        ([f"{letter}an's dog doesn't" for letter in ascii_lowercase], "letters", ""),
        ([f"l'{letter}eau d'{letter}or" for letter in ascii_lowercase], "letters", ""),
        (["ha@@ blar de nÉireann"], "shapes", ("a@@", "a", "aAa")),
        (["a b c d e f"] + ["a b c"] * 200, "max_words", 3),
        (["b a a"], "by_frequency", ("a", "b")),
    ],
)
def test_a_fact_is_measured_on_the_text(sentences, fact, value):
    assert getattr(measured(*sentences), fact) == value


def test_a_profile_survives_storage():
    profile = measured("It &apos;s here .")
    assert LanguageProfile.from_dict(profile.to_dict()) == profile


def test_each_side_of_a_joint_vocabulary_has_its_own_profile(nodemt):
    Path("train.es").write_text("ne iki\nne ne\n" * 20)
    Path("train.en").write_text("The house.\nThe car.\n" * 20)
    succeed("preprocess", "-s", "es", "-t", "en")
    succeed("train", *toy.train_flags("transformer-quick"), "--max-update", 1)
    model = TranslationModel.load(toy.BEST)
    assert model.source.words == model.target.words
    assert (model.source.profile.capitalised, model.target.profile.capitalised) == (False, True)
    assert model.source.rank("ne") < model.source.rank("iki") < model.source.rank("The") == math.inf
    assert model.copies_placeholders


@pytest.mark.parametrize(
    ("name", "multilingual", "copies_placeholders"),
    [("default", False, True), ("transformer", False, True), ("marian", True, False)],
)
def test_an_old_checkpoint_gets_an_estimate(name, multilingual, copies_placeholders):
    model = TranslationModel.load(STORED / f"v3/models/{name}.pt")
    assert model.source.profile.capitalised
    assert model.source.profile.full_stop == "."
    assert "LATIN" in model.source.profile.scripts
    assert model.source.profile.max_words is None
    assert model.source.profile.multilingual == multilingual
    assert model.copies_placeholders == copies_placeholders


@pytest.mark.parametrize(
    ("tokens", "letters"), [("￭+￭ ne '￭ ki", "+'’ʼ"), ("￭. the ￭'s ￭'t", ""), ("l'￭ ￭: de", "")]
)
def test_letters_are_estimated_from_the_most_frequent_tokens(tokens, letters):
    assert toy.language("xx", tokens.split()).profile.letters == letters
