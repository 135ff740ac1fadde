from pathlib import Path
from unittest import mock

import pytest
import torch
import toy

from nodemt_cli.data.batching import Batches
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.layers.pointer import Pointer
from nodemt_cli.training import calibration, validation

BIAS = "pointer.queries.bias"


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (lambda shift: (shift - 1.3) ** 2, 1.3),
        (lambda shift: (shift + 1) ** 2, 0),
        (lambda shift: (shift - 9) ** 2, 2.5),
        (lambda shift: -(shift**2), 2),
        (lambda shift: 1, 0),
    ],
)
def test_the_shift_is_where_the_loss_is_lowest(toy_data, loss, expected):
    corpus = Corpus(toy_data)
    network = toy.small_model("transformer-tiny", corpus, copy=True).network
    bias = network.pointer.queries.bias.detach()
    before = bias.clone()
    with (
        mock.patch.object(calibration, "mean_nll", lambda *_: loss(float(bias[-1] - before[-1]))),
        calibration.calibrated(
            network, [Batches(corpus, "valid", corpus.source, corpus.target, 99, 9, True)]
        ),
    ):
        assert float((bias - before).sum()) == pytest.approx(expected, abs=1e-5)
    assert torch.equal(bias, before)


def test_only_the_best_checkpoint_is_calibrated(train):
    flags = ("--max-update", 2, "--lr", 0, "--validate-interval-updates", 1)
    with mock.patch.object(calibration, "mean_nll", side_effect=[3, 2, 3]):
        train(*flags, arch="transformer-quick")
    train(*flags, "--no-calibrate-copying", "--save-dir", "plain", arch="transformer-quick")
    toy.assert_same_weights(toy.LAST, Path("plain") / toy.BEST.name)
    best, last = toy.weights(toy.BEST), toy.weights(toy.LAST)
    assert [name for name in best if not torch.equal(best[name], last[name])] == [BIAS]
    assert best[BIAS][-1] == last[BIAS][-1] + 1


@pytest.mark.parametrize(("scores", "shift"), [([25, 26], 1), ([25, 25.1], 0), ([25, 24], 0)])
def test_a_score_moves_it_one_step_further_if_it_clearly_gains(scores, shift):
    pointer = Pointer(4, 4, 4)
    start = pointer.queries.bias[-1].item()
    assert (
        calibration._by_score(pointer, lambda: -scores[round(pointer.queries.bias[-1].item() - start)])
        == shift
    )


def test_validation_is_greedy_and_the_final_calibration_searches_with_the_default_beam(train):
    with mock.patch.object(validation, "TorchBackend", wraps=validation.TorchBackend) as backend:
        flags = ("--max-update", 1, "--best-checkpoint-metric", "chrf")
        train(*flags, arch="transformer-quick")
    searches = [call.args[1] for call in backend.call_args_list]
    assert [(search.beam, search.as_is) for search in searches] == [(1, True), (5, True), (5, True)]
