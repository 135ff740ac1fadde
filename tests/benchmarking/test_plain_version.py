import numpy as np
import pytest
import torch
import toy

from benchmarks import plain
from nodemt_cli.data.batching import Batches
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.training.criterion import Criterion
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.request import Request


@pytest.mark.parametrize("arch", ["baseline", "node-t-concat"])
def test_our_loss_and_gradients_are_the_plain_ones(toy_data, arch):
    corpus = Corpus(toy_data)
    network = toy.small_model(arch, corpus, dropout=0, char_decoder_sample=1).network
    batch = Batches(corpus, "train", corpus.source, corpus.target, None, 20).load(np.arange(20))
    ours, theirs = (
        (loss, torch.autograd.grad(loss, list(network.parameters())))
        for loss in (network(batch, Criterion(label_smoothing=0.1)).total, plain.loss(network, batch, 0.1))
    )
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-4)


def test_our_translations_are_the_plain_ones(toy_run, toy_text):
    model = TranslationModel.load(toy_run / "checkpoint_best.pt")
    lines = (toy_text / "test.es").read_text().splitlines()[:21]
    ours = [
        each.hypotheses[0].text
        for each in toy.translator([model], TranslationOptions(beam=3, as_is=True)).translate(
            map(Request, lines)
        )
    ]
    assert ours == [plain.translate(model, line, beam=3) for line in lines]
    assert any(word not in model.target.words for line in ours for word in line.split())
