"""Each fast path against a plain version, and the layers against their definitions."""

import pytest
import torch
import toy
from torch import nn
from torch.nn import functional
from torch.testing import assert_close

from nodemt_cli.architectures import ARCHITECTURES
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.language import Language
from nodemt_cli.data.tokens import Tokens, spell
from nodemt_cli.data.vocabulary import PAD, Vocabulary
from nodemt_cli.layers.cross_entropy import draw_candidates
from nodemt_cli.layers.dropout import Dropout
from nodemt_cli.layers.interfaces import Decoder, Memory
from nodemt_cli.layers.output import OutputLayer
from nodemt_cli.layers.rnn_decoders import InputFeedingDecoder
from nodemt_cli.layers.speller import Speller
from nodemt_cli.layers.sublayers import TransformerShape
from nodemt_cli.layers.transformer import EncoderLayer
from nodemt_cli.layers.words import CharacterCnn
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.text.pipeline import TextPipeline
from nodemt_cli.training.criterion import spelling_loss


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def corpus(toy_data):
    return Corpus(toy_data)


def gradients(loss, *tensors):
    return torch.autograd.grad(loss, tensors)


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize("bias", [False, True])
def test_the_fused_loss_is_cross_entropy(smoothing, bias):
    layer, x = OutputLayer(8, 50, bias=bias), torch.randn(600, 8, requires_grad=True)
    targets = torch.randint(50, (600,))
    loss, nll = layer.loss(x, targets, smoothing)
    plain = functional.cross_entropy(layer(x), targets, reduction="sum", label_smoothing=smoothing)
    assert_close(loss, plain)
    assert_close(nll, functional.cross_entropy(layer(x), targets, reduction="sum"))
    assert_close(
        gradients(loss / 600, x, *layer.parameters()), gradients(plain / 600, x, *layer.parameters())
    )
    with torch.no_grad():
        assert_close(layer.loss(x, targets, smoothing)[0], plain)


def test_the_sampled_softmax_estimates_the_full_one():
    layer, x = OutputLayer(8, 2000), torch.randn(40, 8, requires_grad=True)
    targets = torch.randint(2000, (40,))
    words, _ = draw_candidates(targets, 2000, 200)
    assert set(targets.tolist()) <= set(words.tolist())
    assert 170 < len(words) < 300
    full = layer.loss(x, targets, 0.1)[0]
    sampled = sum(layer.loss(x, targets, 0.1, sample=200)[0] for _ in range(100)) / 100
    assert sampled.item() == pytest.approx(full.item(), rel=0.005)
    for estimate, exact in zip(
        gradients(sampled, x, layer.weight), gradients(full, x, layer.weight), strict=True
    ):
        assert (estimate - exact).norm() < 0.05 * exact.norm()


def test_pooled_dropout_drops_its_share_and_keeps_the_mean():
    dropout, ones = Dropout(0.3), torch.ones(300, 300)
    first, second = dropout(ones), dropout(ones)
    assert (first == 0).float().mean().item() == pytest.approx(0.3, abs=0.01)
    assert first.mean().item() == pytest.approx(1, abs=0.01)
    assert ((first == 0) & (second == 0)).float().mean().item() == pytest.approx(0.09, abs=0.01)
    assert dropout.eval()(ones) is ones


def test_the_character_cnn_is_a_convolution_without_its_padding_windows(corpus):
    cnn = CharacterCnn(len(corpus.source.characters), 4, 7)
    spellings = spell(["a", "cuatro", "x" * 40], corpus.source.characters)
    kernel = cnn.convolution.weight.view(7, 5, 4).mT
    plain = functional.conv1d(cnn.embedding(spellings).mT, kernel, cnn.convolution.bias).relu()
    assert_close(cnn(spellings), (plain * (spellings[:, None, :17] != PAD)).amax(dim=2))


@pytest.mark.parametrize("arch", ["baseline", "node-t-concat"])
def test_words_are_computed_once_and_looked_up_as_if_one_by_one(arch, corpus):
    encoder, sizes = toy.small_model(arch, corpus).network.source_words, []
    sentences = [["uno", "Zabk", "uno", "</s>"], ["Zabk", "dos", "Zmk", "dos"]]
    tokens = Tokens.from_words(sentences, corpus.source)
    plain = encoder.block(encoder.cnn(spell(sum(sentences, []), corpus.source.characters))).view(2, 4, -1)
    with torch.no_grad():
        lookup = encoder.frozen()
        assert_close(lookup(tokens)[:, :4], plain)
        encoder.cnn.register_forward_hook(lambda module, inputs, output: sizes.append(len(output)))
        assert_close(lookup(tokens)[:, :4], plain)
    assert sizes == []
    assert_close(encoder(tokens)[:, :4], plain)
    assert sizes == [6]  # five words and the end mark, which is not the text "</s>"


def test_the_input_feeding_decoder_is_paper_1s():
    decoder = InputFeedingDecoder(5, 6, 4, dropout=0)
    vectors, values = torch.randn(2, 3, 5, requires_grad=True), torch.randn(2, 7, 6)
    memory = Memory(values, torch.arange(7) < torch.tensor([[7], [4]]), tuple(torch.randn(2, 2, 2, 3)))

    cell = nn.LSTMCell(9, 4)
    order = (
        torch.arange(16).view(4, 4)[[1, 0, 3, 2]].flatten()
    )  # torch's gates: input, forget, candidate, output
    cell.weight_ih.data = torch.cat([decoder.word_gates.weight, decoder.feed_gates.weight], dim=1)[order]
    cell.weight_hh.data = decoder.hidden_gates.weight[order]
    cell.bias_ih.data, cell.bias_hh.data = decoder.word_gates.bias[order], torch.zeros(16)
    combine = torch.cat([decoder.values.weight, decoder.combine.weight], dim=1)
    output, plain = torch.zeros(2, 4), []
    h, c = (
        decoder.start_hidden(torch.cat([*memory.final[0]], 1)),
        decoder.start_cell(torch.cat([*memory.final[1]], 1)),
    )
    for position in range(3):
        h, c = cell(torch.cat([vectors[:, position], output], dim=1), (h, c))
        scores = torch.einsum("bd,bsd->bs", h, decoder.keys(values)).masked_fill(~memory.mask, -torch.inf)
        context = torch.einsum("bs,bsd->bd", scores.softmax(dim=1), values)
        plain.append(output := (torch.cat([context, h], dim=1) @ combine.T).tanh())

    assert_close(decoder(vectors, memory), torch.stack(plain, dim=1))
    deferred, stepped = decoder(vectors, memory), Decoder.forward(decoder, vectors, memory)
    assert_close(*(gradients(x.square().sum(), vectors, *decoder.parameters()) for x in (deferred, stepped)))


def test_the_speller_learns_to_spell_from_its_start_state(corpus):
    speller, features = Speller(corpus.target, 8, 32, sample=1.0), torch.randn(2, 32)
    words = Tokens.from_words([["Zabk", "three"]], corpus.target)
    optimizer = torch.optim.Rprop(speller.parameters())
    for _ in range(40):
        optimizer.zero_grad()
        spelling_loss(speller, features, words.with_ids(words.ids[0, :2])).backward()
        optimizer.step()
    with torch.no_grad():
        assert_close(speller.spell(features)[:, :21], spell(["Zabk", "three"], corpus.target.characters))


@pytest.mark.parametrize(
    ("integrator", "factor"),
    [("euler", 1.5), ("rk2", 1.625), ("rk2-gated", 1.5), ("rk4", 1 + 1 / 2 + 1 / 8 + 1 / 48 + 1 / 384)],
)
def test_encoder_layers_are_runge_kutta_steps(integrator, factor):
    """With F(y) = y / 2, a step of order n multiplies y by the first n + 1 terms of exp(1/2)."""
    layer, y = EncoderLayer(TransformerShape(4, 4, 1, 0.0), integrator), torch.randn(1, 3, 4)
    layer.attention.forward = lambda x, bias: x
    layer.feed_forward.forward = lambda x: 1.5 * x
    if integrator == "rk2-gated":
        nn.init.constant_(layer.gate.bias, 100)  # all weight on the first stage
    assert_close(layer(y, None), factor * y)


@pytest.mark.parametrize("attend_padding", [False, True])
def test_model_g_reads_padding_only_when_asked(attend_padding, corpus):
    network = toy.small_model("transformer-gru-last", corpus, attend_padding=attend_padding).network.eval()
    memory = network.encode(Tokens.from_words([["uno", "dos"], ["uno"] * 5], corpus.source))
    assert_close(network.decoder.bridge(memory)[0][0, 0], memory.values[0, 14 if attend_padding else 2])


@pytest.mark.parametrize(
    ("arch", "layers", "millions"),
    [
        ("gru-gru", 1, 4.848),
        ("lstm-lstm", 1, 5.112),
        ("bilstm-gru", 1, 7.445),
        ("gru-gru-attn", 1, 5.045),
        ("lstm-lstm-attn", 1, 5.374),
        *((f"transformer-gru-{pooling}", 1, 5.768) for pooling in ("mean", "last", "max", "conv")),
        ("gru-gru", 2, 5.637),
        ("gru-gru", 3, 6.426),
    ],
)
def test_paper_2s_parameter_counts(arch, layers, millions):
    source, target = (
        Language("xx", TextPipeline("xx"), Vocabulary(map(str, range(size - 4))), Vocabulary(""))
        for size in (6845, 4496)
    )
    architecture = ARCHITECTURES.get(arch)
    options = architecture.options.pick({**architecture.preset, "layers": layers})
    assert TranslationModel.build(arch, options, source, target).parameter_count / 1e6 == pytest.approx(
        millions, abs=0.002
    )
