import pytest
import torch
from torch.nn.functional import linear
from torch.testing import assert_close

from nodemt_cli.core.products import bf16_matmuls
from nodemt_cli.layers import matmul
from nodemt_cli.layers.cross_entropy import CHUNK_ROWS, cross_entropy
from nodemt_cli.layers.interfaces import attention_bias
from nodemt_cli.layers.matmul import Linear, attention
from nodemt_cli.layers.sublayers import FeedForward, TransformerShape


def relative_error(actual, expected):
    return float((actual - expected).norm() / expected.norm())


@pytest.mark.parametrize(("shape", "outputs"), [((3, 5, 7), 65), ((64, 128), 64), ((1, 70), 1)])
def test_a_bf16_linear_layer_is_exact_on_small_whole_numbers(shape, outputs):
    torch.manual_seed(0)
    layer = Linear(shape[-1], outputs)
    layer.weight.data = torch.randint(-1, 2, layer.weight.shape).float()
    x, gradient = (torch.randint(-1, 2, size).float() for size in (shape, (*shape[:-1], outputs)))
    x.requires_grad_()
    with bf16_matmuls(True):
        results = layer(x), linear(x, layer.weight)
    assert_close(*results, rtol=0, atol=0)
    assert_close(*(torch.autograd.grad(y, (x, layer.weight), gradient) for y in results), rtol=0, atol=0)


def assert_close_in_bf16(compute, inputs):
    plain = compute()
    with bf16_matmuls(True):
        ours = compute()
    gradient = torch.randn_like(plain)
    results = ((y.detach(), *torch.autograd.grad(y, inputs, gradient)) for y in (ours, plain))
    for actual, expected in zip(*results, strict=True):
        assert 0 < relative_error(actual, expected) < 0.02


@pytest.mark.parametrize(("positions", "keys", "causal"), [(5, 11, False), (13, 3, False), (9, 9, True)])
def test_attention_in_bf16_is_right_to_about_two_digits(positions, keys, causal):
    torch.manual_seed(0)
    inputs = [torch.randn(3, length, 2, 8, requires_grad=True) for length in (positions, keys, keys)]
    mask = torch.arange(keys) < torch.tensor([keys, 2, 1])[:, None]
    bias = None if causal else attention_bias(mask)[:, None]
    assert_close_in_bf16(lambda: attention(*(x.transpose(1, 2) for x in inputs), bias), inputs)


def test_a_feed_forward_block_in_bf16_is_right_to_about_two_digits():
    torch.manual_seed(0)
    block, x = FeedForward(TransformerShape(16, 40, 2, 0, gated=True)), torch.randn(3, 7, 16).requires_grad_()
    assert_close_in_bf16(lambda: block(x), [x, *block.parameters()])


def test_the_loss_in_bf16_is_right_to_about_two_digits():
    torch.manual_seed(0)
    rows = CHUNK_ROWS + 10
    inputs = [(0.5 * torch.randn(size)).requires_grad_() for size in ((rows, 20), (70, 20), (70,))]
    others = torch.randint(70, (rows,)), 0.1, torch.full((70,), 1 / 70)
    plain, _ = cross_entropy(*inputs, *others)
    with bf16_matmuls(True):
        loss, _ = cross_entropy(*inputs, *others)
    for ours, expected in zip(
        *((x.detach(), *torch.autograd.grad(x, inputs)) for x in (loss, plain)), strict=True
    ):
        assert 0 < relative_error(ours, expected) < 0.01


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch has no oneDNN here")
@pytest.mark.parametrize("rows", [(37, 3), (128,)])
def test_onednn_gives_what_linear_does(monkeypatch, rows):
    monkeypatch.setattr(matmul, "mkl_is_slow", lambda: True)
    x, weight, bias = torch.randn(*rows, 200)[..., :100], torch.randn(300, 100), torch.randn(300)
    expected = linear(x, weight, bias)
    assert matmul.fast_linear(x, weight.requires_grad_(), bias).requires_grad
    monkeypatch.setattr(matmul, "linear", None)
    with torch.inference_mode():
        assert_close(matmul.fast_linear(x, weight, bias), expected, atol=1e-4, rtol=1e-5)
