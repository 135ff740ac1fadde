import json
import sys
from collections import Counter
from pathlib import Path
from random import Random

import pytest
from running import succeed

from nodemt_cli.demo import corpus
from nodemt_cli.preprocessing.cleaning import rules

GOOD = corpus()["train"][:1500]
BAD = {
    ("The neighbour sells the old house.", "The neighbour sells the old house"): "copy",
    ("<div>El niño lava el coche azul.</div>", "The boy washes the blue car."): "markup",
    ("=== 17 | 23 ===", "=== 17 | 23 ==="): "junk",
    ("El pintor compra 12 sillas.", "The painter buys 40 chairs."): "numbers",
    ("La t\ufffda compra una silla.", "The aunt buys a chair."): "mojibake",
    (
        "The tall teacher will not buy the red tables.",
        "El maestro alto no comprará las mesas rojas.",
    ): "swapped",
    (
        "Der Lehrer kauft heute keinen neuen Tisch für die Schule.",
        "The teacher does not buy a new table.",
    ): "wrong_language",
    (
        "La abuela rica compra una lámpara verde.",
        "The shy brothers will not help the famous lawyers.",
    ): "misaligned",
    (f"{GOOD[6][0]} {GOOD[7][0]} {GOOD[8][0]}", GOOD[6][1]): "lengths",
    (GOOD[5][0].upper(), GOOD[5][1].upper().rstrip(".")): "near_duplicate",
}


def preprocess(pairs, *flags, codes=("es", "en")):
    for code, lines in zip(codes, zip(*pairs, strict=True), strict=True):
        Path(f"train.{code}").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    held_out = ["--valid-size", 0, "--test-size", 0]
    return succeed("preprocess", "-s", codes[0], "-t", codes[1], *held_out, "--json", *flags)


def dropped():
    lines = Path("data-bin/dropped.txt").read_text(encoding="utf-8").splitlines()
    return {int(number) - 1: reason.strip() for _, number, reason in (line.split(":") for line in lines)}


def test_each_kind_of_bad_pair_is_dropped_under_its_reason(nodemt):
    report = json.loads(preprocess([*BAD, *GOOD], "--clean").out)["splits"]["train"]
    assert dropped() == dict(enumerate(BAD.values()))
    assert report["dropped"] == Counter(BAD.values())


def test_mojibake_is_fixed_but_a_held_out_file_is_left_alone(nodemt):
    pair = ("¿Compra el niño una lámpara?", "Does the boy buy a lamp?")
    garbled = pair[0].encode().decode("cp1252")
    Path("dev.es").write_text(garbled, encoding="utf-8"), Path("dev.en").write_text(pair[1])
    out = preprocess([(garbled, pair[1]), *GOOD[:200]], "--clean", "--write-text", "text").out
    assert json.loads(out)["splits"]["train"]["mended"] == 1
    assert [Path(f"text/{split}.es").read_text("utf-8").splitlines()[0] for split in ("train", "valid")] == [
        pair[0],
        garbled,
    ]


@pytest.mark.parametrize(
    "pair",
    [
        ("Tom.", "Tom."),
        ("Pulse <b>Guardar</b>.", "Click <b>Save</b>."),
        ('Vea <a title="ayuda">esto</a>.', 'See <a title="help">this</a>.'),
        ("Si a < b, pare.", "Stop if a is less than b."),
        ("Tengo 3 perros.", "I have three dogs."),
        ("Cuesta 1.249,50 euros en 2019.", "It costs 1,249.50 euros in 2019."),
        ("Abre a las 15:30.", "It opens at 3.30 pm."),
        ("Son 1.500 millones.", "It is 1.5 billion."),
        ("他在9月28日有150万元。", "He had 1.5 million yuan on September 28."),
        ("SÃO PAULO É GRANDE.", "Sao Paulo is large."),
        ("मैं ठीक हूँ, धन्यवाद।", "I am fine, thank you."),
    ],
)
def test_the_rules_keep_pairs_that_only_look_wrong(pair):
    assert rules.problem(*pair) == ""


def test_a_question_is_no_duplicate_of_its_statement():
    assert rules.duplicate_key("¿Vienes?", "You come?") != rules.duplicate_key("Vienes.", "You come.")
    assert rules.duplicate_key("vienes", "you  come") == rules.duplicate_key("Vienes.", "You come!")


@pytest.mark.parametrize("code", ["gn", "qqq"])
def test_a_language_that_the_identifier_does_not_recognise_loses_nothing(nodemt, code):
    pairs = [(source, " ".join(word[::-1] + "qa" for word in target.split())) for source, target in GOOD]
    said = preprocess([pairs[0][::-1], *pairs[1:]], "--clean", codes=("es", code)).err
    assert dropped() == {0: "swapped"}
    assert f"does not recognise the {code} side" in said


def test_symbols_are_no_markup(nodemt):
    preprocess([(f"<bt> {source}", target) for source, target in GOOD[:50]], "--clean", "--symbols", "<bt>")
    assert not dropped()


def test_a_corpus_of_nothing_but_junk_is_refused_by_name(nodemt):
    Path("train.es").write_text("###\n"), Path("train.en").write_text("---\n")
    assert "dropped: 1 junk" in nodemt("preprocess", "-s", "es", "-t", "en", "--clean").err


def test_without_clean_one_line_says_that_a_corpus_looks_dirty(nodemt):
    assert "dirty" not in preprocess([*BAD, *GOOD]).err
    pairs = [*BAD] * 30 + GOOD
    Random(0).shuffle(pairs)
    (line,) = (line for line in preprocess(pairs).err.splitlines() if "dirty" in line)
    assert "--clean" in line
    assert not dropped()


def test_it_names_its_extra(nodemt, monkeypatch, toy_text):
    monkeypatch.setitem(sys.modules, "py3langid", None)
    outcome = nodemt("preprocess", "-s", "es", "-t", "en", "--trainpref", toy_text / "train", "--clean")
    assert "pip install '.[clean]'" in outcome.err


def test_on_a_real_corpus_with_known_faults(nodemt, shared_data):
    flags = ["--trainpref", shared_data / "noisy/noisy", "--valid-size", 0, "--test-size", 0, "--clean"]
    report = json.loads(succeed("preprocess", "-s", "de", "-t", "en", *flags, "--json").out)["splits"][
        "train"
    ]
    kinds = (shared_data / "noisy/noisy.kind").read_text().split()
    lost = sum(kinds[row] == "clean" for row in dropped())
    assert lost <= 0.02 * 3000
    assert len(dropped()) - lost + report["mended"] >= 0.9 * 900


@pytest.mark.parametrize(("one", "other"), [("1.5 mg", "15 mg"), ("-20 °C", "20 °C"), ("a < 18", "a > 18")])
def test_signs_that_change_the_meaning_make_no_near_duplicates(one, other):
    assert (
        rules.duplicate_key(one, "a")
        != rules.duplicate_key(other, "a")
        == rules.duplicate_key(f"{other}.", "A!")
    )


def test_a_corpus_that_is_given_twice_counts_twice(nodemt):
    report = json.loads(preprocess(GOOD[:99], "--clean", *["--trainpref", "train"] * 2).out)
    assert report["splits"]["train"]["corpora"] == [{"name": "train.es", "kept": 99}] * 2
