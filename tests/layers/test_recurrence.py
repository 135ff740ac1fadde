import pytest
import torch
from torch import nn

from nodemt_cli.core.devices import mixed_precision
from nodemt_cli.core.products import FastLinear, bf16_matmuls
from nodemt_cli.layers.interfaces import Decoder, Memory
from nodemt_cli.layers.recurrence import has_own_loop, packing, run_fused, run_packed, unroll
from nodemt_cli.layers.rnn_decoders import InputFeedingDecoder
from nodemt_cli.layers.words import CharacterCnn


def stepwise(rnn, vectors, start, context):
    state, outputs = start, []
    for x in vectors.unbind(1):
        x = torch.cat([x, context(state[0][-1])], dim=1) if context else x
        output, state = rnn(x[:, None], state if len(state) > 1 else state[0])
        state = state if isinstance(state, tuple) else (state,)
        outputs.append(output)
    return torch.cat(outputs, dim=1), state


@pytest.mark.parametrize("context", [None, torch.sin])
@pytest.mark.parametrize("layers", [1, 3])
@pytest.mark.parametrize("kind", [nn.GRU, nn.LSTM])
def test_unrolling_gives_the_outputs_and_gradients_of_torchs_own_layers(kind, layers, context, device):
    torch.manual_seed(0)
    rnn = kind(5 + (4 if context else 0), 4, layers, batch_first=True).double().to(device)
    shapes = [(3, 6, 5)] + [(layers, 3, 4)] * (2 if kind is nn.LSTM else 1)
    vectors, *start = (torch.randn(shape).double().to(device).requires_grad_() for shape in shapes)

    def results(run):
        outputs, final = run(rnn, vectors, tuple(start), context)
        loss = outputs.cos().sum() + sum(part.square().sum() for part in final)
        return outputs, final, torch.autograd.grad(loss, [vectors, *start, *rnn.parameters()])

    torch.testing.assert_close(results(unroll), results(stepwise))


def test_fused_layers_stay_in_float32_under_mixed_precision(device):
    rnn, vectors = nn.LSTM(5, 4).to(device), torch.randn(3, 2, 5, device=device).bfloat16()
    with mixed_precision(device, True):
        outputs, _ = run_fused(rnn, vectors)
    torch.testing.assert_close(outputs, rnn(vectors.float())[0])


def assert_near(actual, expected, error):
    """Compare tensors by the norm of their difference."""
    for got, wanted in zip(actual, expected, strict=True):
        assert got.dtype == wanted.dtype
        assert (got - wanted).norm() <= error * wanted.norm()


PRECISIONS = [(torch.float64, False, 1e-12), (torch.float32, False, 1e-5), (torch.float32, True, 0.03)]


@pytest.mark.parametrize(("dtype", "bf16", "error"), PRECISIONS)
@pytest.mark.parametrize(("layers", "both_ways", "started"), [(1, False, True), (2, True, False)])
def test_a_packed_lstm_trains_as_torchs_own(layers, both_ways, started, dtype, bf16, error):
    torch.manual_seed(0)
    rnn = nn.LSTM(70, 128, layers, bidirectional=both_ways).to(dtype)
    lengths = torch.randint(1, 7, (45,))  # enough rows for oneDNN at first, and too few at the end
    vectors = torch.randn(int(lengths.sum()), 70, dtype=dtype, requires_grad=True)
    inputs = packing(lengths, 6, vectors.device)._replace(data=vectors)
    start = tuple(torch.randn(1, 45, 128, dtype=dtype, requires_grad=True) for _ in range(2 * started))

    def results(run):
        with bf16_matmuls(bf16):
            outputs, final = run(rnn, inputs, start)
        loss = outputs.data.sin().sum() + final[0].square().sum() + final[1].cos().sum()
        return [outputs.data, *final, *torch.autograd.grad(loss, [vectors, *start, *rnn.parameters()])]

    assert has_own_loop(rnn)
    assert_near(results(run_packed), results(run_fused), error)


@pytest.mark.parametrize(("dtype", "bf16", "error"), PRECISIONS)
def test_the_input_feeding_decoder_trains_as_its_steps_do(dtype, bf16, error):
    torch.manual_seed(0)
    decoder = InputFeedingDecoder(70, 64, 128, dropout=0).to(dtype)
    factors = 2.0 * torch.randint(2, (37, 128))  # a dropout mask that both ways share
    decoder.dropout.forward = lambda x: x * factors if x.size(-1) == 128 else x
    shapes = [(37, 5, 70), (37, 6, 64), (2, 37, 32), (2, 37, 32)]
    vectors, values, *final = inputs = [torch.randn(s, dtype=dtype, requires_grad=True) for s in shapes]
    memory = Memory(values, torch.arange(6) < torch.randint(1, 7, (37, 1)), tuple(final))

    def results(forward):
        features = forward(decoder, vectors, memory)
        return [features, *torch.autograd.grad(features.sin().sum(), [*inputs, *decoder.parameters()])]

    with bf16_matmuls(bf16):
        fast = results(InputFeedingDecoder.forward)
    decoder.eval()
    assert_near(fast, results(Decoder.forward), error)


def test_the_character_cnn_has_the_gradients_of_a_plain_convolution():
    torch.manual_seed(0)
    cnn = CharacterCnn(9, 4, 16).double()
    cnn.convolution.bias.data.zero_()
    spellings = torch.randint(1, 9, (22, 21)).tril(-1)  # of every length, from none to all positions
    spellings[12, :12] = 5  # equal windows tie
    weight = cnn.convolution.weight.view(16, 5, 4).mT
    features = nn.functional.conv1d(cnn.embedding(spellings).mT, weight, cnn.convolution.bias).relu()
    plain = (features * (spellings[:, None, :17] != 0)).amax(dim=2)
    results = ([y, *torch.autograd.grad(y.sin().sum(), cnn.parameters())] for y in (cnn(spellings), plain))
    assert_near(*results, 1e-12)


@pytest.mark.parametrize(("dtype", "bf16", "error"), PRECISIONS)
def test_a_fast_linear_layer_has_the_first_and_second_derivatives_of_a_plain_one(dtype, bf16, error):
    torch.manual_seed(0)
    layer, x = FastLinear(129, 200).to(dtype), torch.randn(3, 47, 129, dtype=dtype, requires_grad=True)

    def results():
        with bf16_matmuls(bf16):
            y = layer(x)
        (slope,) = torch.autograd.grad(y.sin().sum(), x, create_graph=True)
        return [y, *torch.autograd.grad(y.cos().sum() + slope.square().sum(), [x, *layer.parameters()])]

    fast = results()
    layer.eval()
    assert_near(fast, results(), error)
