"""The library's scores against the libraries called plainly and against values worked by hand."""

import random
import unicodedata
import warnings

import pytest
import sacrebleu
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.translate.bleu_score import corpus_bleu
from rouge_score.tokenizers import DefaultTokenizer

from nodemt_cli.core.errors import InputError, UsageError
from nodemt_cli.metrics import compare, score
from nodemt_cli.metrics.rouge import AnyScriptTokenizer
from nodemt_cli.metrics.sentences import worst_lines

ALL = ("bleu", "chrf", "ter", "rouge")
WORDS = ["the", "a", "cat", "dog", "sat", "ran", "on", "under", "mat", "tree", "niño", "café", "quickly"]


def sentences(count, seed=0):
    rng = random.Random(seed)
    return [" ".join(rng.choices(WORDS, k=rng.randint(2, 9))) + "." for _ in range(count)]


def damaged(lines, rate, seed=1):
    rng = random.Random(seed)
    return [" ".join("x" if rng.random() < rate else word for word in line.split()) for line in lines]


def test_scores_and_signatures_are_sacrebleus():
    references = [sentences(30), damaged(sentences(30), 0.2, seed=5)]
    hypotheses = damaged(references[0], 0.3)
    scores = score(hypotheses, references, ALL)
    for name, metric in {"bleu": sacrebleu.BLEU(), "chrf": sacrebleu.CHRF(), "ter": sacrebleu.TER()}.items():
        expected = round(metric.corpus_score(hypotheses, references).score, 2)
        assert scores[name] == {"score": expected, "signature": str(metric.get_signature())}


def test_a_blank_line_of_one_reference_is_absent():
    full = sentences(30)
    hypotheses = [" ".join(line.split()[:4]) for line in full]
    gaps = [line if index % 3 == 0 else " " * (index % 2) for index, line in enumerate(full)]
    alone = score(hypotheses, full, ALL)
    for references in ([full, gaps], [gaps, full]):
        for name, entry in score(hypotheses, references, ALL).items():
            assert entry | {"signature": ""} == alone[name] | {"signature": ""}
            assert "nrefs:var" in entry.get("signature", "nrefs:var")
        ranked = worst_lines(hypotheses, references, metric="bleu").lines
        assert [each.score for each in ranked] == [
            each.score for each in worst_lines(hypotheses, [full], metric="bleu").lines
        ]


@pytest.mark.parametrize("tokenize", ["zh", "char"])
def test_ter_cuts_chinese_when_bleu_does(tokenize):
    ter = score(["她每天晚上都在家看书。"], ["她每天晚上都在家看报。"], ["ter"], tokenize=tokenize)["ter"]
    assert ter["score"] == round(100 / 11, 2)
    assert "norm:yes|punct:yes|asian:yes" in ter["signature"]


def test_bleus_characters_leave_ter_of_other_scripts_alone():
    assert score(["a, b"], ["a b"], ["ter"], tokenize="char") == score(["a, b"], ["a b"], ["ter"])


def test_rouge_is_the_mean_over_sentences_with_the_best_reference():
    scores = score(["a b c d", "x"], [["a b", "y"], ["d", "z"]], ["rouge"])
    assert scores["rouge1"] == pytest.approx({"precision": 1 / 4, "recall": 1 / 2, "fmeasure": 1 / 3})
    assert scores["rouge2"] == pytest.approx({"precision": 1 / 6, "recall": 1 / 2, "fmeasure": 1 / 4})
    assert score(["b a c"], ["a b c"], ["rouge"])["rougeL"]["fmeasure"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Sé, ÉL!", ["sé", "él"]),
        ("पानी चिसो छ।", ["पानी", "चिसो", "छ"]),
        ("Привет, мир", ["привет", "мир"]),
        ("我爱GPU卡。", ["我", "爱", "gpu", "卡"]),
        ("น้ำดี", ["น้", "ำ", "ดี"]),
        ("나는 간다", ["나는", "간다"]),
        ("می\u200cروم خانه", ["می\u200cروم", "خانه"]),
    ],
)
def test_rouge_keeps_every_script(text, tokens):
    assert AnyScriptTokenizer().tokenize(text) == tokens


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(max_codepoint=127)))
def test_rouge_tokens_of_ascii_are_rouge_scores_own(text):
    assert AnyScriptTokenizer().tokenize(text) == DefaultTokenizer().tokenize(text)


@pytest.mark.parametrize("protocol", ["standard", "hw5", "fra-eng"])
def test_canonically_equivalent_text_scores_the_same(protocol):
    references = sentences(20)
    hypotheses = damaged(references, 0.2)
    decomposed = [unicodedata.normalize("NFD", line) for line in hypotheses]
    assert decomposed != hypotheses
    assert score(decomposed, references, ALL, protocol) == score(hypotheses, references, ALL, protocol)


@pytest.mark.parametrize("seed", range(5))
def test_hw5_is_nltks_bleu_over_single_spaces(seed):
    rng = random.Random(seed)
    references = [line.replace(" ", rng.choice([" ", "  ", "\t", " % "]), 1) for line in sentences(40, seed)]
    hypotheses = [*damaged(references[:30], 0.2), *references[30:38], "", " cat "]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = corpus_bleu(
            [[line.strip().split(" ")] for line in references],
            [line.strip().split(" ") for line in hypotheses],
        )
    bleu = score(hypotheses, references, ["bleu"], "hw5")["bleu"]
    assert bleu["score"] == round(100 * expected, 2) > 0
    assert bleu["signature"].startswith("protocol:hw5|")


def test_fra_eng_normalises_both_sides_and_counts_the_end_mark():
    scores = score(["i m a cafe ."], ["I'm a CAFÉ."], ["rouge"], "fra-eng")
    assert scores["rouge1"] == pytest.approx({"precision": 4 / 5, "recall": 1, "fmeasure": 8 / 9})
    assert scores["rouge2"] == pytest.approx({"precision": 3 / 4, "recall": 1, "fmeasure": 6 / 7})


def test_blank_hypotheses_score_zero():
    scores = compare([["", ""]], ["a b", ""], ALL)[0]
    assert scores["bleu"]["score"] == scores["chrf"]["score"] == scores["rouge1"]["fmeasure"] == 0


def test_comparison_tells_a_real_difference_from_none():
    references = sentences(60)
    weak, similar, strong = damaged(references, 0.4), damaged(references, 0.4, 3), damaged(references, 0.05)
    baseline, same, close, better = compare([weak, weak, similar, strong], references, ALL, resamples=200)
    for name, plain in score(weak, references, ALL).items():
        key = "score" if "score" in plain else "fmeasure"
        assert baseline[name][key] == plain[key]
        assert abs(baseline[name]["mean"] - plain[key]) < baseline[name]["ci"]
        assert "p_value" not in baseline[name]
        assert same[name]["p_value"] == 1
        assert close[name]["p_value"] > 0.05 > better[name]["p_value"]


def test_intervals_match_sacrebleu_and_the_normal_approximation():
    references = sentences(200)
    hypotheses = ["x" if index % 2 else line for index, line in enumerate(references)]
    scores = compare([hypotheses], references, ["bleu", "rouge"])[0]
    expected = sacrebleu.BLEU().corpus_score(hypotheses, [references], n_bootstrap=1000)
    assert scores["bleu"]["ci"] == pytest.approx(expected._ci, abs=0.01)
    assert scores["rouge1"]["ci"] == pytest.approx(1.96 * 0.5 / 200**0.5, rel=0.1)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((["a", "b"], ["a"]), InputError, "2 hypotheses but 1 references"),
        ((["a", "b"], [["a"], ["b"]]), InputError, "2 hypotheses but 1 references"),
        (([], []), InputError, "no hypotheses"),
        (("ab", ["a", "b"]), InputError, "list of strings"),
        ((["a", "b"], "ab"), InputError, "list of strings"),
        ((["a", None], ["a", "b"]), InputError, "item 2"),
        ((["a"], ["a"], ["meteor"]), UsageError, "bleu, chrf, ter, rouge"),
        ((["a"], ["a"], ["bleu"], "wmt"), UsageError, "standard, hw5, fra-eng"),
        ((["a"], ["a"], ["bleu"], "hw5", "zh"), UsageError, "Leave out --tokenize"),
        ((["a"], ["a"], ["bleu"], "standard", "klingon"), UsageError, "13a"),
        ((["a", "a " * 251], ["a", "a"], ["ter"]), InputError, "Line 2 is too long"),
        ((["好" * 251], ["好"], ["ter"], "standard", "zh"), InputError, "251 words, and TER takes 250"),
        ((["a"], ["a"], ["chrf"], "standard", "klingon"), UsageError, "13a"),
        ((["a", "a"], ["a", "a " * 8001], ["rouge"]), InputError, "Line 2 is too long"),
    ],
)
def test_bad_arguments_raise_the_packages_errors(arguments, error, message):
    with pytest.raises(error, match=message):
        score(*arguments)
