"""Text as people write it, through real models: one that has learned to copy, and one that has not."""

import json
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import toy
from running import succeed

import nodemt_cli
from nodemt_cli import Request
from nodemt_cli.commands import interactive

STORED = Path(__file__).parents[1] / "stored" / "v1" / "checkpoints" / "checkpoint_last.pt"
CASES = Path(__file__).parents[1] / "cases" / "real-text"


@pytest.fixture(params=["toy_run", "copying_run"])
def run(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def generate(nodemt, run):
    def generate(source, *flags):
        given = ["--input", source] if isinstance(source, Path) else ["--input", "-"]
        stdin = b"" if isinstance(source, Path) else f"{source}\n".encode()
        return succeed("generate", "--path", run, *given, *flags, stdin=stdin).out.split("\n")[:-1]

    return generate


def test_several_sentences_are_translated_one_by_one(generate):
    *sentences, paragraph = generate(CASES / "several-sentences.es")
    assert paragraph == " ".join(sentences)
    assert all(sentences)


def test_plain_sentences_are_translated_as_they_are(generate):
    lines = "uno dos tres\ncuatro cinco\nseis"
    assert generate(lines) == generate(lines, "--as-is") == list(map(toy.translate, lines.split("\n")))


def test_capitals(generate):
    _, capitals = generate(CASES / "all-caps.es")
    assert capitals == generate("mi hermano tiene un perro.")[0].upper()  # the toy corpus has no capitals
    assert generate("UNO DOS TRES") == [generate("Uno dos tres")[0].upper()]


def test_a_line_with_nothing_to_translate_is_copied(generate):
    path = CASES / "nothing-to-translate.es"
    assert generate(path) == path.read_text().splitlines()


def test_everything_in_mixed_text_is_kept(generate):
    lines = generate(CASES / "mixed.en")
    kept = [
        ["%s", "%d"],
        ["{name}"],
        ["{{ limit }}"],
        ["<b>", "</b>"],
        ["https://example.com/help?id=42"],
        ["ana@example.org"],
        ["1,249.50"],
        ["250", "8"],
        [],
        ["😀"],
    ]
    for line, texts in zip(lines, kept, strict=False):
        assert all(line.count(text) == 1 for text in texts), line
    assert lines[3].index("<b>") < lines[3].index("</b>")
    assert lines[11].startswith("   ")
    assert lines[11].endswith("  ")
    assert lines[12].count("\t") == 1
    assert lines[13].isupper()
    assert lines[14:] == ["12345", "---", "https://example.com"]


def test_subtitles_are_refused(nodemt, toy_run):
    flags = ["generate", "--path", toy_run, "--input", CASES / "film.es.srt"]
    outcome = nodemt(*flags)
    assert (outcome.code, outcome.out) == (2, "")
    assert "'nodemt translate'" in outcome.err
    succeed(*flags, "--as-is")


def test_tags_go_where_their_words_went(generate):
    assert generate("uno <b>dos tres</b> cuatro") == ["one <b>two three</b> four"]


def test_placeholders_keep_their_place(copying_run):
    lines = ["uno {a} dos", "%s tres", "uno AB-12 seis"]
    assert nodemt_cli.load(copying_run).translate(lines, protect=r"[A-Z]+-\d+") == list(
        map(toy.translate, lines)
    )


@pytest.mark.parametrize("table", ["es,en\ndos,pair\n", "\ufeffEnglish;Spanish\r\npair;Dos\r\n"])
def test_a_glossary_is_used(generate, table):
    Path("terms.csv").write_text(table)
    (line,) = generate("uno dos tres", "--glossary", "terms.csv")
    assert Counter(line.split())["pair"] == 1
    assert "two" not in line


def test_a_glossary_may_lack_a_header_and_may_change_between_calls(nodemt, copying_run):
    model = nodemt_cli.load(copying_run)
    for term in ("pair", "brace"):
        Path("terms.tsv").write_text(f"dos\t{term}\n")
        assert model.translate(["uno dos"], glossary="terms.tsv", glossary_columns="es,en") == [f"one {term}"]
    assert model.translate([Request("uno dos", terms={"dos": "duo"})]) == ["one duo"]


@pytest.mark.parametrize("flags", [[], ["--fast"], ["--as-is"], ["--sampling"], ["--min-len", 6]])
def test_a_prefix_starts_each_translation(generate, flags):
    prefixes = ["six", "", "Unheard one", "five five five five five five five five five five five five five"]
    Path("prefix.en").write_text("".join(f"{prefix}\n" for prefix in prefixes))
    lines = generate("uno dos\nuno dos\ntres uno dos\nuno", "--target-prefix", "prefix.en", *flags)
    assert all(line.startswith(prefix) for line, prefix in zip(lines, prefixes, strict=True))
    if not flags:
        assert lines[1] == "one two"


def test_the_right_prefix_changes_nothing(run):
    model = nodemt_cli.load(run)
    free, forced = (model.generate(["uno dos tres"], target_prefix=[prefix])[0] for prefix in ("", "one two"))
    assert (forced.text, forced.score) == (free.text, pytest.approx(free.score, abs=1e-5))


def test_nbest_lists_scores_and_alignments_join_the_sentences(generate):
    whole, first, second = map(
        json.loads, generate("uno dos\ttres\nuno dos\ntres", "--nbest", 2, "--print-alignment")
    )
    assert whole["source_tokens"] == ["uno", "dos", "tres"]
    assert whole["hypotheses"][0]["alignment"] == [0, 1, 2]
    for joined, one, other in zip(
        whole["hypotheses"], first["hypotheses"], second["hypotheses"], strict=True
    ):
        scores = one["token_scores"] + other["token_scores"]
        assert joined["text"] == f"{one['text']}\t{other['text']}"
        assert joined["score"] == pytest.approx(sum(scores) / len(scores), abs=1e-4)


def test_a_test_split_is_translated_as_a_file_is(generate, run, toy_text):
    Path("test.es").write_text("uno <b>dos</b>\n4817\n")
    Path("test.en").write_text("one <b>two</b>\n4817\n")
    succeed("preprocess", *toy.preprocess_flags(toy_text), "--testpref", "test")
    Path("model.pt").write_bytes((run / toy.BEST.name).read_bytes())
    succeed("generate", "--path", "model.pt")
    assert Path("results/hypotheses.txt").read_text() == Path("test.en").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--protect", "(a"], "--protect (a is not a regular expression"),
        (["--glossary", "terms.csv"], "does not name both es and en; it has 'fr', 'de'"),
        (["--glossary", "absent.csv"], "absent.csv does not exist"),
        (["--glossary", "empty.csv"], "holds no terms"),
        (["--glossary", "terms.csv", "--as-is"], "--as-is leaves lines untouched"),
        (["--glossary-columns", "es,en"], "describes a --glossary"),
        (["--target-prefix", "prefix.en"], "has 2 lines, but there are 1"),
        (["--protect", "a", "--score-reference", "--ref", "empty.csv"], "scores lines as they are"),
        (["--glossary", "terms.csv", "--output", "terms.csv"], "would overwrite the input"),
    ],
)
def test_mistakes_are_refused_before_any_output(nodemt, toy_run, flags, message):
    Path("terms.csv").write_text("fr,de\nun,eins\n")
    Path("prefix.en").write_text("one\ntwo\n")
    Path("empty.csv").write_text("es,en\n")
    outcome = nodemt("generate", "--path", toy_run, "--input", "-", *flags, stdin=b"uno\n")
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err


def test_an_old_checkpoint_reads_both_apostrophes_alike_unless_as_is():
    model, lines = nodemt_cli.load(STORED), ["uno d’os tres", "uno d'os tres"]
    curly, straight = model.generate(lines)
    assert (curly.source_tokens, curly.text) == (straight.source_tokens, straight.text)
    assert "￭’￭" in model.generate(lines, as_is=True)[0].source_tokens


def test_problems_are_in_the_json_and_warned_of_by_line(nodemt, toy_run):
    outcome = succeed("interactive", "--path", toy_run, "--format", "jsonl", stdin="uno\nмир dos\n".encode())
    first, second = map(json.loads, outcome.out.splitlines())
    assert first["problems"] == []
    assert second["text"] == "мир two"
    assert f"Line 2: {second['problems'][0]}" in outcome.err


@pytest.mark.parametrize(("platform", "key"), [("win32", "Ctrl-Z and Enter"), ("linux", "Ctrl-D")])
def test_the_prompt_names_the_platforms_end_of_input(monkeypatch, capsys, platform, key):
    monkeypatch.setattr(interactive, "sys", SimpleNamespace(**vars(sys) | {"platform": platform}))
    monkeypatch.setattr("builtins.input", Mock(side_effect=EOFError))
    assert list(interactive._typed_lines("> ")) == []
    assert f"{key} ends" in capsys.readouterr().err
