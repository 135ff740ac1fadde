import json
import shutil
from collections import Counter
from pathlib import Path
from random import Random

import pytest
import toy
from running import succeed

import nodemt_cli
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.text.pipeline import TextPipeline
from nodemt_cli.text.placeholders import PLACEHOLDER, TermToken, encode_with_placeholders, placeholder_token
from nodemt_cli.training.batches import augmentation, noise
from nodemt_cli.training.batches.augmentation import Augmenter
from nodemt_cli.training.batches.lexicon import learn_lexicon

# Synthetic sentences: a name, a number, and two of a language's 30 nouns.
LETTERS = {"es": "abcdé", "en": "pqrst", "ru": "бвгдж", "zh": "山水火木金"}
FRAMES = {
    "es": "¿{} vio {} {} y {}?",
    "en": "{} saw {} {} and {}.",
    "ru": "{} видел {} {} и {}.",
    "zh": "{}看见{}{}和{}。",
}


def nouns(lang):
    letters = LETTERS[lang]
    if lang == "zh":
        return [chr(0x5000 + number) for number in range(25)]
    return [first + second + first + "o" * (lang != "ru") for first in letters for second in letters]


@pytest.fixture
def corpus_of(nodemt):
    def corpus_of(source, target, *flags):
        random = Random(0)
        rows = [
            (random.choice(["Tom", "Ana"]), random.randint(2, 9), *random.sample(range(25), 2))
            for _ in range(300)
        ]
        for lang in (source, target):
            lines = [FRAMES[lang].format(name, n, nouns(lang)[a], nouns(lang)[b]) for name, n, a, b in rows]
            Path(f"train.{lang}").write_text("".join(f"{line}\n" for line in lines))
        succeed("preprocess", "-s", source, "-t", target, "--valid-size", 0, "--test-size", 0, *flags)
        return Corpus("data-bin")

    return corpus_of


def changed_pairs(corpus):
    augmenter, random = Augmenter(corpus, swaps=True), Random(0)
    return [(pair := corpus.pair("train", row), augmenter.change(pair, random)) for row in range(300)]


def test_the_lexicon_pairs_content_words(corpus_of):
    lexicon = learn_lexicon(corpus_of("es", "en"))
    assert len(lexicon) > 10
    assert lexicon.items() <= set(zip(nouns("es"), nouns("en"), strict=True))


@pytest.mark.parametrize(
    ("source", "target", "flags"),
    [
        ("es", "en", []),
        ("es", "en", ["--tokenizer", "sentencepiece", "--vocab-size", 400]),
        ("en", "ru", ["--tokenizer", "space"]),
        ("ru", "en", []),
        ("en", "zh", ["--tokenizer", "sentencepiece", "--vocab-size", 330]),
        ("zh", "en", ["--tokenizer", "sentencepiece", "--vocab-size", 330]),
    ],
)
def test_whatever_is_new_in_a_target_can_be_copied_from_its_source(corpus_of, source, target, flags):
    corpus, kinds = corpus_of(source, target, *flags), Counter()
    for (_, old_target), (new_source, new_target) in changed_pairs(corpus):
        new = [token for token in new_target if token not in old_target and token.strip("▁")]
        source_text = corpus.source.pipeline.decode(new_source)
        text = corpus.target.pipeline.decode
        assert all(text([token]) in source_text or text([token]) in text(old_target) for token in new), (
            new_target
        )
        assert Counter(filter(PLACEHOLDER.match, new_source)) == Counter(
            filter(PLACEHOLDER.match, new_target)
        )
        terms = [token for token in new_source if isinstance(token, TermToken)]
        assert set(terms) <= set(new_target)
        kinds.update(
            term=bool(terms),
            placeholder=bool(PLACEHOLDER.search(source_text)),
            number=any(map(str.isdigit, new)),
        )
        kinds.update(name=any(token.strip("▁").istitle() for token in new))
    assert min(kinds.values()) >= 10, kinds


def test_invented_names_are_in_the_script_that_is_copied(corpus_of):
    words = Augmenter(corpus_of("ru", "en"), swaps=True).random_words
    assert all(ord(letter) < 0x250 for seed in range(50) for letter in words.name(Random(seed)))


def test_without_a_pointer_only_the_typing_changes(corpus_of):
    corpus, random = corpus_of("en", "es"), Random(0)
    pairs = [corpus.pair("train", row) for row in range(300)]
    changed = [Augmenter(corpus, swaps=False).change(pair, random) for pair in pairs]
    assert [target for _, target in changed] == [target for _, target in pairs]
    assert 80 < sum(old != new for old, new in zip(pairs, changed, strict=True)) < 160


def test_a_batch_grows_by_a_bounded_amount_and_most_do_not_change(corpus_of, monkeypatch):
    monkeypatch.setattr(augmentation, "EXTRA_TOKENS", (1,))
    corpus = corpus_of("es", "en")
    augmenter, pairs = Augmenter(corpus, swaps=True), [corpus.pair("train", row) for row in range(50)]
    batches = [augmenter(pairs, Random(seed)) for seed in range(50)]
    assert 10 < sum(batch != pairs for batch in batches) < 25
    assert max(len(target) for batch in batches for _, target in batch) == len(pairs[0][1]) + 1


@pytest.mark.parametrize(
    ("text", "informal"),
    [
        ("¿Dónde está, Ñuño?", "donde esta, nuno?"),
        ("Él vino.", "el vino"),
        ("यह किताब है।", "यह किताब है"),
        ("Ya...", "ya..."),
    ],
)
def test_informal_typing(text, informal):
    assert Counter(noise.informal(text, Random(seed)) for seed in range(20)).most_common(1)[0][0] == informal


@pytest.mark.parametrize("text", ["¿Es {}?", "{}'s dog, {}.", "a ({}) b", "{}"])
def test_a_placeholders_neighbours_are_tokenised_as_a_words_are(text):
    pipeline = TextPipeline("en")
    expected = [
        placeholder_token(0) if token == "Tom" else token
        for token in pipeline.encode(text.replace("{}", "Tom"))
    ]
    assert encode_with_placeholders(text.replace("{}", placeholder_token(0)), pipeline) == expected


def described(run=toy.RUN):
    description = json.loads(Path(run, "run.json").read_text())
    return description["training"]["augment"], description["model"]["copy"]


def test_no_augment_trains_the_plain_model_on_the_plain_text(train, toy_text):
    epoch = ["--max-epoch", 1, "--batch-size", 40]
    train(*epoch, "--no-augment", "--save-dir", "plain")
    train(*epoch)
    train(*epoch, "--no-augment", "--copy", "--save-dir", "pointer")
    assert [described(run) for run in ("plain", toy.RUN, "pointer")] == [
        (False, False),
        (True, True),
        (False, True),
    ]
    assert not any("pointer" in name for name in toy.weights(Path("plain", toy.LAST.name)))
    # Only augmentation makes placeholders, so only it trains their embedding.
    factors = [
        toy.weights(Path(run, toy.LAST.name))["pointer.source_factors.weight"] for run in (toy.RUN, "pointer")
    ]
    assert factors[0][1].any()
    assert not factors[1][1].any()
    assert (
        toy.records(Path("plain", toy.LOG.name))[-1]["tokens"]
        == len((toy_text / "train.en").read_text().split()) + 400
    )


def test_a_run_goes_on_as_it_began(train):
    train("--max-update", 1, "--no-augment")
    train("--max-update", 2)
    assert described() == (False, False)
    assert "--copy False, not True" in train("--max-update", 3, "--copy", code=2).err


def test_a_run_of_the_first_format_is_not_augmented(nodemt):
    shutil.copytree(Path(__file__).parents[1] / "stored" / "v1", ".", dirs_exist_ok=True)
    shutil.copy(toy.LAST, "old.pt")
    succeed("train", *toy.train_flags(), "--max-update", toy.records(toy.LOG)[-1]["update"] + 1)
    assert described() == (False, False)
    succeed("average", "old.pt", toy.LAST, "-o", "one.pt")
    succeed("average", toy.LAST, "old.pt", "-o", "other.pt")


def test_fine_tuning_keeps_the_models_pointer_or_its_lack(train, toy_run, copying_run):
    for original, copies in ((toy_run, False), (copying_run, True)):
        train("--finetune-from-model", original / toy.BEST.name, "--max-update", 1, "--force")
        assert described() == (True, copies)


@pytest.mark.parametrize(
    "options", [{}, {"fast": True}, {"beam": 1}, {"sampling": True, "temperature": 0.05}]
)
def test_a_new_model_copies_names_that_it_has_never_seen(copying_run, toy_run, options):
    lines = ["uno Xiomara dos", "Ñandú tres"]
    expected = list(map(toy.translate, lines))
    assert nodemt_cli.load(copying_run).translate(lines, as_is=True, **options) == expected
    assert nodemt_cli.load(copying_run, toy_run).translate(["uno dos"], **options) == ["one two"]


@pytest.mark.parametrize("sentence", ["Sí.", "好。", "हाँ।", "ہاں۔", "ဟုတ်။", "បាទ។"])
def test_a_final_stop_is_known_in_each_script(sentence):
    assert noise.without_final_stop(sentence) == sentence[:-1]
