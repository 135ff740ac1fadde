"""--monolingual back-translates text while the model trains."""

import gzip
from pathlib import Path
from unittest import mock

import pytest
import toy
from running import succeed
from toy_languages import QUICK, WORDS, folder, lines, numbers, train_with_a_break, write

import nodemt_cli
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.decoding.backend import Hypothesis
from nodemt_cli.decoding.torch_backend import TorchBackend
from nodemt_cli.training.batches.back_translation import BackTranslator, MonolingualText
from nodemt_cli.training.options import TrainOptions
from nodemt_cli.training.setup.monolingual import read_monolingual


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return folder(tmp_path_factory.mktemp("monolingual"), "es", "en", valid=[[0, 1, 2, 3, 4, 5]])


@pytest.fixture
def synthetic():
    """The synthetic pairs that are trained on."""
    made, pairs = [], BackTranslator.pairs

    def recording(*arguments):
        made.extend(batch := pairs(*arguments))
        return batch

    with mock.patch.object(BackTranslator, "pairs", recording):
        yield made


def test_the_model_trains_on_its_own_tagged_back_translations(nodemt, data, synthetic):
    text = write("text.en", lines("en", numbers(400, 5)))
    succeed("train", data, "--monolingual", text, *QUICK, "--max-update", 160)
    assert len(synthetic) > 250
    assert {tuple(source[:2]) for source, _ in synthetic} == {("<to en>", "<back translated>")}
    english = {f"▁{es}": f"▁{en}" for es, en in zip(WORDS["es"], WORDS["en"], strict=True)}
    assert sum(list(map(english.get, source[2:])) == target for source, target in synthetic[-100:]) >= 70
    assert succeed("interactive", stdin=b"dos tres").out == "two three\n"
    assert "It translates es to en." in nodemt("interactive", "-t", "es").err


@pytest.mark.parametrize("arch", ["transformer-quick", "node-t-concat"])
def test_a_run_resumes_exactly_and_only_with_the_same_text(nodemt, data, synthetic, arch):
    text = write("text.en", lines("en", numbers(400, 5)))
    sizes = {name: toy.SMALL[name] for name in toy.small_options(arch).names() & toy.SMALL.keys()}
    options = {"data": data, "monolingual": text, "arch": arch, "batch_size": 8, "workers": 1, **sizes}
    with mock.patch.object(MonolingualText, "is_plausible", return_value=True):
        whole = nodemt_cli.train(max_update=12, save_dir="whole", **options)
        assert synthetic
        broken = train_with_a_break(12, 7, save_dir="broken", **options)
    toy.assert_same_weights(broken.last_checkpoint, whole.last_checkpoint)
    write(text, ["one two"])
    with pytest.raises(nodemt_cli.UsageError, match=r"other data than .*text\.en"):
        nodemt_cli.train(max_update=13, save_dir="whole", **options)


def test_a_tag_that_the_model_writes_does_not_become_text(nodemt, data, synthetic):
    def search(backend, segments, warn):
        return [[Hypothesis("<to es> uno", ["<to es>", "▁uno"], 0.0, [0.0] * 3, None)] for _ in segments]

    text = write("text.en", lines("en", numbers(400, 5)))
    with mock.patch.object(TorchBackend, "search", search):
        succeed(
            "train",
            data,
            "--monolingual",
            text,
            *QUICK,
            "--max-update",
            20,
            "--best-checkpoint-metric",
            "loss",
        )
    assert {tuple(source[2:]) for source, _ in synthetic} == {("▁uno",)}


def test_text_is_read_as_people_save_it_and_without_what_is_held_out(nodemt, data):
    text = (
        "\ufeffOne  two.\r\n\r\n1234\r\nOne two. One two three four five six. It is here.\r\n" + "long " * 99
    )
    Path("news.eng.txt.gz").write_bytes(gzip.compress(text.encode()))
    assert read_monolingual([Path("news.eng.txt.gz")], [Corpus(data)]) == {"en": ["One two.", "It is here."]}


@pytest.mark.parametrize(
    ("source", "is_kept"),
    [
        ("a b c d e f", True),
        ("", False),
        ("a", False),
        ("a b c d e f g h i j k l", False),
        ("a b a b a b", False),
        ("u v w x y a", False),
    ],
)
def test_implausible_sources_are_dropped(data, source, is_kept):
    text = MonolingualText(Corpus(data), ["one"], TrainOptions())
    assert text.is_plausible(source.split(), list("uvwxyz")) == is_kept


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("text.txt", ["one"], "must end in a language that the model writes: .en"),
        ("text.es", ["uno"], "give --two-way"),
        ("text.en", ["", "One two three four five six."], "has no sentence to learn from"),
        ("text.en", None, "text.en"),
    ],
)
def test_unusable_text_is_refused_before_any_work(nodemt, data, name, text, message):
    outcome = nodemt("train", data, "--monolingual", write(name, text) if text else name)
    assert outcome.code == 2
    assert message in outcome.err
    assert not toy.RUN.exists()
