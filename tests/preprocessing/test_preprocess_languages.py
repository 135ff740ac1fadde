"""A language's code finds its files and its rules, and picks its tokenizer."""

import json
import shutil
from pathlib import Path

import pytest
import toy
from running import succeed
from xopen import xopen

from nodemt_cli.data.corpus import Corpus

CASES = Path(__file__).parent.parent / "cases" / "formats"
CHINESE = CASES / "chinese-default-tokenizer"
DIGITS = dict(zip(toy.NUMBERS.values(), "一二三四五六", strict=True))


def preprocess(source, target, *flags):
    return succeed("preprocess", "-s", source, "-t", target, *flags)


def test_another_script_is_refused_as_another_region_is(nodemt):
    folder = CASES / "script-code-ignored"
    preprocess("en", "zh-Hans", "--corpus", folder / "b.tmx")
    result = nodemt("preprocess", "-s", "en", "-t", "zh-Hans", "--corpus", folder / "a.tmx")
    assert result.code == 2
    assert "a.tmx does not name both" in result.err
    assert "zh-Hant" in result.err


@pytest.mark.parametrize("flags", [(), *(("--validpref", dev) for dev in ("dev", "dev/", "dev/dev"))])
@pytest.mark.parametrize("codes", [("en", "es"), ("eng_Latn", "Spanish")])
def test_flores_names_are_found_by_any_code(nodemt, codes, flags):
    shutil.copytree(CASES / "flores-names", ".", dirs_exist_ok=True)
    Path("dev.log").touch()
    preprocess(*codes, *flags)
    assert [side[0] for side in map(list, Corpus("data-bin").raw("valid"))] == [
        "The shop opens at nine.",
        "La tienda abre a las nueve.",
    ]


@pytest.mark.parametrize(
    "names",
    [
        ("train.en.zst", "train.pt.zst"),
        ("train.en-US.txt", "train.pt-BR.txt.gz"),
        ("train.eng-por.eng", "train.eng-por.por"),
        ("train.en-pt_BR.en", "train.en-pt_BR.pt_BR"),
        ("train/train.en", "train/train.pt"),
        ("train/en.txt", "train/por.txt"),
    ],
)
def test_a_prefix_finds_the_usual_names_and_not_another_pairs_file(nodemt, names):
    Path("train").mkdir()
    Path("train.de-en.en").write_text("other\n")
    for name, word in zip(names, ("one", "um"), strict=True):
        with xopen(name, "w") as file:
            file.write(f"{word}\n")
    preprocess("en", "pt", "--trainpref", "train")
    assert Corpus("data-bin").pair("train", 0) == (["one"], ["um"])


@pytest.mark.parametrize(
    "codes", [("fr", "en"), ("fra", "eng"), ("fra_Latn", "eng_Latn"), ("French", "English")]
)
def test_any_code_finds_the_rules_of_moses(nodemt, codes):
    preprocess(*codes, "--trainpref", CASES / "three-letter-moses" / "train")
    corpus = Corpus("data-bin")
    source, target = corpus.pair("train", 0)
    assert (source[:2], target[2:4]) == (["L'￭", "ami"], ["isn", "￭'t"])
    assert corpus.source.pipeline.encode("L'ami") == source[:2]
    assert (corpus.source.code, corpus.target.code) == codes


def test_a_model_translates_a_folder_that_spells_its_languages_otherwise(nodemt, toy_text):
    flags = ["--trainpref", toy_text / "train", "--testpref", toy_text / "test"]
    preprocess("spa_Latn", "eng", *flags)
    model = CASES.parents[1] / "stored" / "v1" / toy.LAST
    shutil.copy(model, "model.pt")
    assert nodemt("generate", "--path", "model.pt", "--beam", 1).code == 0
    preprocess("eng", "spa_Latn", *flags, "--force")
    assert "is eng to spa_Latn" in nodemt("generate", "--path", "model.pt").err


@pytest.mark.parametrize("codes", [("en", "zh"), ("zh", "en"), ("src", "tgt")])
def test_a_script_without_spaces_gets_subwords_and_loses_no_pair(nodemt, codes):
    for own, code in zip(("en", "zh") if "tgt" in codes else codes, codes, strict=True):
        shutil.copy(CHINESE / f"train.{own}", f"train.{code}")
    train = json.loads(preprocess(*codes, "--json").out)["splits"]["train"]
    assert (train["kept"], train["dropped"]) == (120, {})
    corpus = Corpus("data-bin")
    assert corpus.source.pipeline.subwords
    assert corpus.target.pipeline.subwords


def test_a_word_tokenizer_gets_a_warning_unless_the_text_was_cut_into_words(nodemt):
    shutil.copytree(CHINESE, ".", dirs_exist_ok=True)
    assert "takes whole clauses" in preprocess("en", "zh", "--tokenizer", "space").err
    lines = Path("train.zh").read_text("utf-8").splitlines()
    Path("train.zh").write_text("".join(f"{' '.join(line)}\n" for line in lines), "utf-8")
    assert "clauses" not in preprocess("en", "zh", "--tokenizer", "space").err


def test_thai_words_are_not_counted_as_short_as_chinese_ones(nodemt):
    Path("train.en").write_text("Congratulations!\n")
    Path("train.th").write_text("ขอแสดงความยินดีด้วยนะครับ\n", "utf-8")
    assert "kept 1 of 1" in preprocess("en", "th").out


def test_the_default_size_makes_room_for_many_characters(nodemt):
    lines = ["".join(map(chr, range(start, start + 10))) for start in range(0x4E00, 0x4E00 + 8000, 10)]
    Path("train.zh").write_text("".join(f"{line}\n" for line in lines), "utf-8")
    Path("train.en").write_text("a b c\n" * len(lines))
    report = json.loads(preprocess("en", "zh", "--valid-size", 0, "--test-size", 0, "--json").out)
    assert report["vocabulary"]["zh"]["words"] > 8000


def test_validation_score_and_the_report_agree_on_bleu_into_chinese(nodemt, train):
    toy.write_corpus(Path())
    for path in list(Path().glob("*.en")):
        lines = [line.split() for line in path.read_text().splitlines()]
        chinese = ["我有" + "个和".join(DIGITS.get(word, "某") for word in words) + "个。" for words in lines]
        path.with_suffix(".zh").write_text("".join(f"{line}\n" for line in chinese), "utf-8")
    preprocess("es", "zh", "--vocab-size", 300)  # or whole sentences of so small a language are subwords
    flags = ["--best-checkpoint-metric", "bleu", "--max-update", 40, "--lr", 0.02, "--no-augment"]
    train(*flags, arch="lstm-attn", data="data-bin")
    succeed("generate", "--gen-subset", "valid", "--beam", 1, "--as-is")
    page = succeed("report", "--output", "page.html").out
    result = succeed("score", "--json")
    bleu = json.loads(result.out)["bleu"]
    assert "tok:zh" in bleu["signature"]
    assert "warning" not in result.err
    assert bleu["score"] == max(record["bleu"] for record in toy.records(toy.VALID)) > 20
    assert f"{bleu['score']:.2f}" in page
    assert page.count("| BLEU") == 1


@pytest.mark.parametrize(("code", "tokenizer"), [("zh", "zh"), ("ja", "char")])
def test_ntrex_needs_no_flag(nodemt, shared_data, code, tokenizer):
    result = preprocess("en", code, "--trainpref", shared_data / "ntrex" / "test", "--json")
    splits = json.loads(result.out)["splits"]
    assert splits["train"]["dropped"] == {}
    assert splits["test"]["unknown"] == {"en": 0, code: 0}
    Path("results").mkdir()
    references = Path(f"data-bin/test.{code}.txt").read_text("utf-8")
    Path("results/references.txt").write_text(references, "utf-8")
    Path("results/hypotheses.txt").write_text(references.replace("。", ""), "utf-8")
    bleu = json.loads(succeed("score", "--json").out)["bleu"]
    assert bleu["score"] > 90
    assert f"tok:{tokenizer}|" in bleu["signature"]
