"""The back end and its ensemble, on untrained models."""

from pathlib import Path
from unittest import mock

import pytest
import torch
import toy

from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.vocabulary import SPECIALS, UNK
from nodemt_cli.decoding.backend import Segment
from nodemt_cli.decoding.batch_decoder import BatchDecoder
from nodemt_cli.decoding.ensemble import Ensemble
from nodemt_cli.decoding.torch_backend import TorchBackend
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.request import Request

SOURCE, TARGET = ["uno", "dos", "tres"], ["one", "two"]


@pytest.fixture
def corpus(toy_data):
    return Corpus(toy_data)


def fond_of_unknown_words(corpus):
    model = toy.small_model("gru-gru", corpus)
    model.network.output.bias.data[UNK] = 100
    return model


def best_tokens(*models):
    backend = TorchBackend(models, TranslationOptions(beam=1, min_len=2, max_len_b=2))
    return backend.search([Segment(0, 0, SOURCE)])[0][0].tokens


def test_a_model_of_subwords_never_writes_unk(corpus, toy_subwords):
    assert best_tokens(fond_of_unknown_words(corpus)) == [SPECIALS[UNK]] * 2
    assert SPECIALS[UNK] not in best_tokens(fond_of_unknown_words(Corpus(toy_subwords)))


def test_any_model_of_an_ensemble_may_spell_its_unknown_words(corpus):
    table, speller = fond_of_unknown_words(corpus), toy.small_model("baseline", corpus)
    assert SPECIALS[UNK] not in best_tokens(table, speller) == best_tokens(speller, table)


def test_an_ensembles_attention_is_the_mean_of_its_models(corpus):
    models = [toy.small_model(arch, corpus) for arch in ("gru-gru-attn", "lstm-attn")]
    first, second, both = (
        BatchDecoder(Ensemble(some), TranslationOptions()).attention(SOURCE, TARGET)
        for some in (models[:1], models[1:], models)
    )
    torch.testing.assert_close(both, (first + second) / 2)


def test_no_token_is_aligned_with_the_sources_eos(corpus):
    model = toy.small_model("gru-gru-attn", corpus)
    step, attention = model.network.decoder.step, torch.tensor([[0.1, 0.2, 0.1, 0.6]])
    with mock.patch.object(model.network.decoder, "step", lambda *x: step(*x)._replace(attention=attention)):
        decoder = BatchDecoder(Ensemble([model]), TranslationOptions(print_alignment=True))
        (scored,) = decoder.score([SOURCE], [TARGET])
    assert scored.alignment == [1, 1]


@pytest.mark.parametrize(("length", "pieces"), [(14, 1), (15, 2)])
def test_a_model_of_15_positions_keeps_one_for_eos(corpus, length, pieces):
    translator = toy.translator(
        [toy.small_model("transformer-gru-conv", corpus)], TranslationOptions(max_len_b=1)
    )
    (translation,) = translator.translate([Request("uno " * length)])
    assert len(translation.hypotheses[0].tokens) == pieces  # one token for each


@pytest.mark.parametrize("aligned", [False, True])
def test_a_character_that_imported_subwords_lack_is_the_sources_or_stays_unknown(aligned):
    model = TranslationModel.load(Path(__file__).parents[1] / "stored/v3/models/marian.pt")
    model.network.output.bias.data[UNK] = 100
    decoder = TorchBackend([model], TranslationOptions(beam=1, min_len=2, max_len_b=2))
    assert decoder.search([Segment(0, 0, ["Ж"], aligned=aligned)])[0][0].tokens == ["Ж", SPECIALS[UNK]]
