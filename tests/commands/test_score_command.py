import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest
from results_folders import write_results
from sacrebleu.metrics import CHRF

from nodemt_cli.runs.results import Decoding, load_translations

THAI = Path(__file__).parents[1] / "cases" / "formats" / "score-thai"
REFERENCES = ["The child drinks café au lait.", "She reads a long book at night.", "We walk to the old town."]
SOURCES = ["El niño toma café con leche.", "Lee 347 libros de noche.", "Vamos al <b>centro</b>."]
HYPOTHESES = ["The child drinks café au lait.", "She reads a book at night.", "We go to the old town."]


@pytest.fixture
def write(tmp_path):
    def write_lines(name, lines):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")

    write_lines("hyp", HYPOTHESES)
    write_lines("ref", REFERENCES)
    write_lines("src", SOURCES)
    return write_lines


def scores_of(nodemt, *arguments):
    result = nodemt("score", "--json", *map(str, arguments))
    assert result.code == 0, result.err
    return json.loads(result.out)


def test_bleu_and_chrf_are_the_default(nodemt, write):
    scores = scores_of(nodemt, "--sys", "hyp", "--ref", "ref")
    assert list(scores) == ["bleu", "chrf"]
    result = nodemt("score", "--sys", "hyp", "--ref", "ref")
    assert f"{scores['bleu']['score']:.2f}  {scores['bleu']['signature']}" in result.out
    assert result.err == ""


def test_several_references(nodemt, write):
    bleu = scores_of(nodemt, "--sys", "hyp", "--ref", "ref", "--ref", "hyp", "--bleu")["bleu"]
    assert bleu["score"] == 100
    assert "nrefs:2" in bleu["signature"]


def test_the_course_baseline_on_both_scales(nodemt, shared_data):
    folder = shared_data / "hw5_es_en"
    files = ("--sys", folder / "course_baseline_output.en", "--ref", folder / "test.en", "--bleu")
    assert scores_of(nodemt, *files)["bleu"]["score"] == 33.75
    assert scores_of(nodemt, *files, "--protocol", "hw5")["bleu"]["score"] == 24.57


def test_nepali_against_itself_is_perfect(nodemt, write):
    write("nepali", ["म आज बजार जान्छु", "पानी चिसो छ"])
    perfect = {"precision": 1, "recall": 1, "fmeasure": 1}
    scores = scores_of(nodemt, "--sys", "nepali", "--ref", "nepali", "--rouge")
    assert scores == {"rouge1": perfect, "rouge2": perfect, "rougeL": perfect}


def test_accents_tell_words_apart(nodemt, write):
    write("hyp", ["sé él"])
    write("ref", ["sí el"])
    assert scores_of(nodemt, "--sys", "hyp", "--ref", "ref", "--rouge")["rouge1"]["fmeasure"] == 0


@pytest.mark.parametrize(
    ("name", "save", "flags"),
    [
        ("saved", lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"), ()),
        ("saved", lambda text: text.encode("utf-16"), ()),
        ("saved", lambda text: text.rstrip().replace("é", "e\u0301").encode(), ()),
        ("saved", lambda text: text.encode("cp850"), ("--encoding", "cp850")),
        ("saved.gz", lambda text: gzip.compress(text.encode()), ()),
    ],
)
def test_a_file_as_people_save_it_scores_the_same(nodemt, write, tmp_path, name, save, flags):
    (tmp_path / name).write_bytes(save("\n".join(HYPOTHESES) + "\n"))
    clean = scores_of(nodemt, "--sys", "hyp", "--ref", "hyp")
    assert scores_of(nodemt, "--sys", name, "--ref", name, *flags) == clean
    if not flags:
        assert scores_of(nodemt, "--sys", name, "--ref", "hyp") == clean


def test_blank_last_lines_and_double_spaces_count(nodemt, write):
    write("gap", [*REFERENCES[:2], ""])
    assert scores_of(nodemt, "--sys", "gap", "--ref", "ref", "--rouge")["rouge1"]["recall"] == 2 / 3
    write("spaced", [line.replace(" ", "  ", 1) for line in REFERENCES])
    assert scores_of(nodemt, "--sys", "ref", "--ref", "spaced")["bleu"]["score"] == 100
    assert scores_of(nodemt, "--sys", "ref", "--ref", "spaced", "--protocol", "hw5")["bleu"]["score"] < 90


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--sys", "short", "--ref", "ref"), "short has 2 lines but ref has 3"),
        (("--sys", "hyp", "--ref", "ref", "--ref", "padded"), "blank lines count"),
        (("--sys", "empty", "--ref", "empty"), "empty is empty"),
        (("--sys", "absent", "--ref", "ref"), "absent"),
        (("--sys", "hyp"), "both --sys and --ref"),
        ((), "nodemt generate"),
        (("--ref", "ref", "--check"), "both --sys and --ref"),
        (("--sys", "hyp", "--by-sentence"), "both --sys and --ref"),
        (("--sys", "hyp", "--check"), "Add --source"),
        (("--sys", "hyp", "--check", "--source", "short"), "hyp has 3 lines but short has 2"),
        (("--sys", "hyp", "--ref", "ref", "--source", "ref"), "--source is read only by"),
        (("--sys", "hyp", "--ref", "ref", "--worst", "0"), "--worst says"),
        *(
            (("--sys", "hyp", "--check", "--source", "ref", *flags), f"{flags[0]} needs references")
            for flags in (["--ter"], ["--by-sentence"], ["--confidence"], ["--protocol", "hw5"])
        ),
    ],
)
def test_mistakes_are_refused(nodemt, write, arguments, message):
    write("short", HYPOTHESES[:2])
    write("padded", [*REFERENCES, ""])
    write("empty", [])
    result = nodemt("score", *arguments)
    assert (result.code, result.out) == (2, "")
    assert message in " ".join(result.err.split())


@pytest.mark.parametrize(
    ("line", "warning"),
    [
        ("She reads at night .", "tokenised"),
        ("She rea@@ ds at night.", "tokenised"),
        ("▁She ▁reads ▁at ▁night", "tokenised"),
        ("She doesn &apos;t read", "tokenised"),
        ("她晚上看书。", "--tokenize zh"),
        ("L'amitié, n'est-ce pas ?", None),
        ("She reads . . .", None),
    ],
)
def test_misleading_text_gets_a_warning(nodemt, write, line, warning):
    write("text", [line] * 3)
    result = nodemt("score", "--sys", "text", "--ref", "text")
    assert result.code == 0
    assert warning in " ".join(result.err.split()) if warning else result.err == ""


def test_tokenize_splits_chinese(nodemt, write):
    write("hyp", ["她每天晚上看书。"])
    write("ref", ["她每天晚上看报。"])
    assert scores_of(nodemt, "--sys", "hyp", "--ref", "ref", "--tokenize", "zh")["bleu"]["score"] > 50


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        ((), "default tokenizer does not split into words. Add --tokenize char."),
        (("--tokenize", "zh"), "Add --tokenize char."),
        (("--tokenize", "char", "--bleu", "--ter"), "TER does not split into words. Use --chrf."),
        (("--tokenize", "char"), None),
        (("--chrf", "--rouge"), None),
    ],
)
def test_thai_gets_the_warning_that_chinese_gets(nodemt, flags, remedy):
    result = nodemt("score", "--sys", THAI / "sys.th", "--ref", THAI / "ref.th", *flags)
    assert remedy in " ".join(result.err.split()) if remedy else result.err == ""


@pytest.mark.parametrize(
    ("line", "tokenizer"),
    [
        ("她每天晚上用 Kindle 看书。", "zh"),
        ("彼女は毎晩本を読みます。", "char"),
        ("เขาซื้อขนมปังที่ร้านใกล้บ้าน", "char"),
        ("ខ្ញុំចូលចិត្តអានសៀវភៅ", "char"),
        ("그녀는 매일 밤 책을 읽는다.", "13a"),
        ("She reads 三国演义 every night.", "13a"),
    ],
)
def test_the_language_of_a_results_folder_picks_the_tokenizer(nodemt, line, tokenizer):
    write_results(Path("results"), None, ["a"], [line], [line[:-1]], Decoding("test", 5, 1, 9, [], {}))
    result = nodemt("score", "--json", "--bleu", "--by-sentence")
    found = json.loads(result.out)
    assert f"tok:{tokenizer}|" in found["bleu"]["signature"]
    assert result.err == ""
    assert found["by_sentence"]["lines"][0]["score"] == found["bleu"]["score"] > 50
    assert "tok:intl" in scores_of(nodemt, "--tokenize", "intl")["bleu"]["signature"]
    assert "tok:single-space" in scores_of(nodemt, "--protocol", "hw5")["bleu"]["signature"]


@pytest.mark.parametrize(("flag", "words"), [("--ter", 1000), ("--rouge", 8001)])
def test_a_line_past_the_limit_is_refused_by_file_and_number(nodemt, write, flag, words):
    write("long", [*HYPOTHESES[:2], "word " * words])
    result = nodemt("score", "--sys", "hyp", "--sys", "long", "--ref", "ref", flag, "--by-sentence")
    assert result.code == 2
    assert "Line 3 is too long in long" in result.err


def test_several_systems_are_compared(nodemt, write):
    write("[bold]b", REFERENCES)
    arguments = ("--sys", "hyp", "--sys", "[bold]b", "--ref", "ref", "--bleu", "--rouge")
    first, second = scores_of(nodemt, *arguments)["systems"]
    assert (first["system"], second["system"]) == ("hyp", "[bold]b")
    assert set(second["scores"]["rouge1"]) - set(first["scores"]["rouge1"]) == {"p_value"}
    text = nodemt("score", *arguments).out
    assert "[bold]b" in text
    assert f"100.00 ± 0.00  p = {second['scores']['bleu']['p_value']:.3f}" in text


def test_confidence_for_one_system(nodemt, write):
    scores = scores_of(nodemt, "--sys", "hyp", "--ref", "ref", "--chrf", "--rouge", "--confidence")
    assert scores["chrf"]["ci"] > 0 < scores["rougeL"]["ci"]


def test_the_results_folder_is_the_default_and_keeps_each_scale(nodemt, tmp_path):
    run = tmp_path / "run"
    run.mkdir()
    decoding = Decoding("test", 5, 1.0, 19, [], {})
    write_results(tmp_path / "results", run, ["uno", "dos", "tres"], REFERENCES, HYPOTHESES, decoding)
    expected = {
        "standard": scores_of(nodemt, "--bleu") | scores_of(nodemt, "--rouge"),
        "hw5": scores_of(nodemt, "--protocol", "hw5"),
        "standard, tok:char": scores_of(nodemt, "--tokenize", "char"),
    }
    assert json.loads((tmp_path / "results/scores.json").read_text())["scales"] == expected
    assert load_translations(run)[0].scores == expected


def test_a_check_needs_no_reference(nodemt, write):
    result = nodemt("score", "--check", "--sys", "hyp", "--source", "src")
    assert (result.code, result.err) == (0, "")
    assert [" ".join(line.split()) for line in result.out.splitlines()] == [
        "line 2: lost number: 347",
        f"source {SOURCES[1]}",
        f"translation {HYPOTHESES[1]}",
        "line 3: lost tag: <b>; lost tag: </b>",
        f"source {SOURCES[2]}",
        f"translation {HYPOTHESES[2]}",
        "",
        "Lines with problems: 2 of 3",
        "lost number 1",
        "lost tag 1",
    ]


def test_listings_are_added_to_the_json_of_the_scores(nodemt, write):
    files = ("--sys", "hyp", "--ref", "ref")
    found = scores_of(nodemt, *files, "--source", "src", "--check", "--by-sentence", "--worst", 1)
    assert found.pop("check")["flagged"][0]["problems"] == [{"kind": "lost number", "text": "347"}]
    score = round(CHRF().sentence_score(HYPOTHESES[2], REFERENCES[2:]).score, 2)
    line = {"line": 3, "score": score, "source": SOURCES[2], "references": REFERENCES[2:]}
    assert found.pop("by_sentence") == {"metric": "chrf", "lines": [line | {"translation": HYPOTHESES[2]}]}
    assert found == scores_of(nodemt, *files)


def test_each_system_is_checked(nodemt, write):
    flags = ("--sys", "hyp", "--sys", "src", "--source", "src", "--check")
    systems = scores_of(nodemt, *flags)["systems"]
    assert [(one["scores"], one["check"]["counts"]["untranslated"]) for one in systems] == [({}, 0), ({}, 3)]
    text = nodemt("score", *flags, "--ref", "ref").out
    assert text.index("2 of 3") < text.index("== src ==") < text.index("3 of 3") < text.index("(baseline)")


@pytest.mark.parametrize(
    ("flag", "metric", "perfect"),
    [("--bleu", "bleu", 100), ("--chrf", "chrf", 100), ("--ter", "ter", 0), ("--rouge", "rougeL", 1)],
)
def test_the_worst_line_is_first_by_every_metric(nodemt, write, flag, metric, perfect):
    write("hyp", ["Go home", "", "We go to the old town.", "Nothing like it"])
    write("ref", ["Go home", "", REFERENCES[2], REFERENCES[1]])
    found = scores_of(nodemt, "--sys", "hyp", "--ref", "ref", "--by-sentence", flag)["by_sentence"]
    assert (found["metric"], [line["line"] for line in found["lines"]]) == (metric, [4, 3, 1])
    assert (found["lines"][-1]["score"], found["lines"][-1]["source"]) == (perfect, None)


@pytest.mark.parametrize(("flags", "count"), [((), 20), (("--worst", 2), 2), (("--worst", 0), 30)])
def test_how_many_lines_are_listed(nodemt, write, flags, count):
    write("many", HYPOTHESES * 10)
    text = nodemt("score", "--sys", "many", "--ref", "many", "--by-sentence", *flags).out
    assert text.count(": chrF 100.00\n") == count


def test_the_results_folder_is_checked_against_its_own_sources_or_others(nodemt, write, tmp_path):
    write_results(
        tmp_path / "results", None, SOURCES, REFERENCES, HYPOTHESES, Decoding("test", 5, 1, 9, [], {})
    )
    assert scores_of(nodemt, "--by-sentence")["by_sentence"]["lines"][0]["source"] == SOURCES[2]
    assert scores_of(nodemt, "--check")["check"]["counts"]["lost number"] == 1
    (tmp_path / "other").write_bytes("\n".join(HYPOTHESES).encode("cp850"))
    found = scores_of(nodemt, "--check", "--source", "other", "--encoding", "cp850")
    assert found["check"]["counts"]["untranslated"] == 3
    assert list(json.loads((tmp_path / "results/scores.json").read_text())["scales"]["standard"]) == [
        "bleu",
        "chrf",
    ]
    assert "--encoding is not used" in nodemt("score", "--encoding", "cp850").err


@pytest.mark.parametrize(
    "flags",
    [
        ("--results-path", "elsewhere"),
        ("--tokenize", "char", "--chrf"),
        ("--tokenize", "intl", "--ter"),
        ("--protocol", "hw5", "--rouge"),
    ],
)
def test_a_flag_that_changes_nothing_gets_a_warning(nodemt, write, flags):
    assert f"warning: {flags[0]}" in nodemt("score", "--sys", "hyp", "--ref", "ref", *flags).err


def test_control_characters_do_not_reach_the_terminal(nodemt, write):
    write("hyp", ["[red]a\x1b[2J {b\x07}", *HYPOTHESES[1:]])
    text = nodemt("score", "--sys", "hyp", "--ref", "ref", "--source", "src", "--check", "--by-sentence").out
    assert text.count("[red]a\ufffd[2J") == 2
    assert text.replace("\n", "").isprintable()


def test_scoring_does_not_load_torch(write, tmp_path):
    program = (
        "import runpy, sys\n"
        "try: runpy.run_module('nodemt_cli', run_name='__main__')\n"
        "finally: print('torch' in sys.modules, 'rouge_score' in sys.modules)"
    )
    arguments = ["score", "--rouge", "--bleu", "--sys", tmp_path / "hyp", "--ref", tmp_path / "ref"]
    arguments += ["--check", "--by-sentence", "--source", tmp_path / "src"]
    command = [sys.executable, "-c", program, *arguments]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "False True"


@pytest.mark.parametrize("order", [1, 2])
def test_chrf_with_word_ngrams_equals_sacrebleus(nodemt, write, order):
    metric = CHRF(word_order=order)
    expected = metric.corpus_score(HYPOTHESES, [REFERENCES, SOURCES]).score
    files = ("--sys", "hyp", "--ref", "ref", "--ref", "src", "--chrf-word-order", order)
    scores = scores_of(nodemt, *files, "--ter", "--by-sentence")
    assert scores["chrf"] == {"score": round(expected, 2), "signature": str(metric.get_signature())}
    worst = scores["by_sentence"]["lines"][0]
    assert worst["score"] == round(metric.sentence_score(worst["translation"], worst["references"]).score, 2)
    assert f"chrF{'+' * order} " in nodemt("score", *files).out


def test_chrf_plus_plus_is_stored_beside_chrf(nodemt):
    Path("run").mkdir()
    decoding = Decoding("test", 5, 1.0, 9, [], {})
    write_results(Path("results"), Path("run"), SOURCES, REFERENCES, HYPOTHESES, decoding)
    plain, plus = scores_of(nodemt)["chrf"], scores_of(nodemt, "--chrf-word-order", 2)["chrf"]
    stored = load_translations(Path("run"))[0].scores["standard"]
    assert (stored["chrf"], stored["chrf++"]) == (plain, plus)
    assert plain["score"] != plus["score"]
