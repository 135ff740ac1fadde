from pathlib import Path
from unittest import mock

import pytest
import torch
import toy

from nodemt_cli.data.batching import Batches
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.layers.pointer import Pointer
from nodemt_cli.training import calibration, validation, validator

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
    model = toy.small_model("transformer-tiny", corpus, copy=True)
    bias = model.network.pointer.queries.bias.detach()
    before = bias.clone()
    with (
        mock.patch.object(calibration, "mean_nll", lambda *_: loss(float(bias[-1] - before[-1]))),
        calibration.calibrated(
            model, [Batches(corpus, "valid", corpus.source, corpus.target, 99, 9, True)], translating=False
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


@pytest.mark.parametrize(
    ("scores", "steps"),
    [([25, 26, 26.1], 1), ([25, 25.1], 0), ([25, 24], 0), ([0, 0], 0), ([20, 22, 24, 26], 2)],
)
def test_a_score_moves_it_further_while_it_clearly_gains(scores, steps):
    pointer = Pointer(4, 4, 4)
    start = pointer.queries.bias[-1].item()
    taken = calibration._by_score(pointer, lambda: scores[round(pointer.queries.bias[-1].item() - start)])
    assert taken == steps


@pytest.mark.parametrize("metric", ["loss", "chrf"])
def test_late_models_are_calibrated_with_the_default_beam_whatever_judges_the_run(train, metric):
    with (
        mock.patch.object(validation, "TorchBackend", wraps=validation.TorchBackend) as backend,
        mock.patch.object(validator, "metric_to_minimise", side_effect=[3, 3, 2, 4]),
        mock.patch.object(calibration, "CLEAR_GAIN", 1e9),
    ):
        flags = ("--max-update", 4, "--validate-interval-updates", 1, "--best-checkpoint-metric", metric)
        train(*flags, arch="transformer-quick")
    assert torch.load(toy.BEST)["provenance"]["update"] == 3
    assert [call.args[1].beam for call in backend.call_args_list].count(5) == 2
    assert all(call.args[1].as_is for call in backend.call_args_list)
