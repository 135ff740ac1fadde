"""A model that has grown can spell the new text, and still computes what it did on the old."""

import logging
from dataclasses import replace

import pretrained_models as tiny
import pytest
import torch
import toy
from torch.testing import assert_close

from nodemt_cli.data.batching import Batch
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.shortlist import Shortlist
from nodemt_cli.data.vocabulary import Vocabulary
from nodemt_cli.model.checkpoint import write_checkpoint
from nodemt_cli.model.growing import grown, with_letters
from nodemt_cli.model.importing import import_model
from nodemt_cli.model.translation_model import TranslationModel

SOURCES, TARGETS = ["la casa Ωж"], ["Ärzte ɨɨ g̃a kʷa", "می\u200cروم"]


@torch.no_grad()
def logits(model, pair):
    batch, network = Batch.of([pair], model.source, model.target), model.network.eval()
    return network.output(network.decoder(network.target_words(batch.target), network.encode(batch.source)))


@pytest.mark.parametrize("make", [tiny.marian, tiny.nllb, tiny.t5])
def test_an_imported_model_gains_the_letters_that_it_lacks(tmp_path, caplog, make):
    make(tmp_path)
    old = import_model(str(tmp_path), "es", "en", None)
    assert with_letters(old, *zip(*tiny.PAIRS, strict=True)) is old
    with caplog.at_level(logging.INFO, "nodemt_cli"):
        write_checkpoint(path := tmp_path / "new.pt", with_letters(old, SOURCES, TARGETS).to_record())
    assert "ɨ ʷ" in caplog.text

    new = TranslationModel.load(path)
    for language, lines in ((new.source, SOURCES), (new.target, TARGETS)):
        for line in lines:
            ids = map(language.words.index, language.pipeline.encode(line))
            assert language.pipeline.decode([language.words.tokens[id_] for id_ in ids]) == line
    assert new.network.source_words is new.network.target_words
    assert len(new.network.output.weight.unique(dim=0)) == len(new.target.words) - (make is not tiny.nllb)

    source, target = tiny.PAIRS[0]
    pair = new.source.pipeline.encode(source), new.target.pipeline.encode(target)
    assert pair == (old.source.pipeline.encode(source), old.target.pipeline.encode(target))
    assert_close(logits(new, pair)[..., : len(old.target.words)], logits(old, pair))
    assert torch.equal(with_letters(old, SOURCES, TARGETS).network.output.weight, new.network.output.weight)


@torch.no_grad()
def test_a_new_letter_never_outscores_every_old_token(tmp_path):
    """Real models have features that are huge in a direction in which the output's rows hardly differ."""
    tiny.t5(tmp_path)
    old = import_model(str(tmp_path), "es", "en", None)
    old.network.output.weight[:, 0] = 0
    features = torch.zeros(2, old.network.output.in_features)
    features[:, 0] = torch.tensor([1000, -1000])
    scores, size = with_letters(old, SOURCES, TARGETS).network.output(features), len(old.target.words)
    assert scores[:, size:].max() <= scores[:, :size].max()


def test_subwords_with_byte_fallback_need_no_letters(toy_subwords):
    model = toy.small_model("transformer-tiny", Corpus(toy_subwords))
    assert with_letters(model, SOURCES, TARGETS) is model


@pytest.mark.parametrize("arch", ["transformer-quick", "node-t-concat", "gru-gru"])
def test_any_architecture_can_grow(toy_data, arch):
    corpus = Corpus(toy_data)
    old = toy.small_model(arch, corpus)
    old = replace(old, shortlist=Shortlist.learn(corpus, old.source, old.target))
    # The first new word shares n-grams with an old one, and so renumbers them.
    source, target = (
        replace(
            language,
            words=Vocabulary([*language.words.ordinary, language.words.ordinary[0] + "ж", "ɨ"]),
            characters=Vocabulary([*language.characters.ordinary, "ж", "ɨ"]),
        )
        for language in (old.source, old.target)
    )
    new = grown(old, source, target)
    pair = old.source.words.ordinary[1:], old.target.words.ordinary[:3]
    assert_close(logits(new, pair)[..., : len(old.target.words)], logits(old, pair))
    assert new.shortlist.fits(len(source.words), len(target.words))
    assert len(target.words) - 1 in new.shortlist.common
