import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import toy

import nodemt_cli
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.decoding import torch_backend
from nodemt_cli.decoding.torch_backend import TorchBackend
from nodemt_cli.model.translation_model import load_models
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.request import Request


@pytest.fixture
def four_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def run_in_two(four_threads, toy_data, monkeypatch):
    monkeypatch.setattr(torch_backend, "MAX_WORKERS", 2)
    return TorchBackend([toy.small_model("gru-gru", Corpus(toy_data))], TranslationOptions())._run


def batches(size, count):
    return [slice(n * size, (n + 1) * size) for n in range(count)]


def test_jobs_are_shared_by_cost_and_come_back_in_order(run_in_two):
    done = run_in_two(lambda worker, cut: (cut.start, worker), batches(1, 4), [1, 2, 9, 3])
    assert done == [(0, 1), (1, 1), (2, 0), (3, 1)]


@pytest.mark.parametrize(
    ("size", "count", "threads"), [(1, 1, 1), (1, 2, 1), (10**9, 1, 4), (10**9, 2, 2)], ids=str
)
def test_only_a_step_with_enough_work_gets_several_threads(run_in_two, size, count, threads):
    seen = run_in_two(lambda *_: torch.get_num_threads(), batches(size, count), [1] * count)
    assert seen == [threads] * count
    assert torch.get_num_threads() == 4


def test_an_error_ends_the_workers_and_reaches_the_caller(run_in_two):
    threads = threading.active_count()
    with pytest.raises(ZeroDivisionError):
        run_in_two(lambda worker, cut: 1 / (cut.start - 1), batches(1, 4), [1] * 4)
    assert threading.active_count() == threads
    assert torch.get_num_threads() == 4


def test_workers_translate_as_one_does(toy_run, toy_text, request):
    models = load_models([toy_run / "checkpoint_best.pt"], "cpu")
    lines, options = (toy_text / "test.es").read_text().splitlines(), TranslationOptions(batch_size=4)
    alone = [each.hypotheses[0] for each in toy.translator(models, options).translate(map(Request, lines))]
    request.getfixturevalue("four_threads")
    shared, again = (
        [each.hypotheses[0] for each in toy.translator(models, options).translate(map(Request, lines))]
        for _ in "ab"
    )
    assert shared == again
    assert [each.text for each in shared] == [each.text for each in alone]
    assert [each.score for each in shared] == pytest.approx([each.score for each in alone], abs=1e-4)


def test_api_calls_from_several_threads_keep_their_own_options(toy_run):
    model = nodemt_cli.load(toy_run, device="cpu")

    def written(length):
        return len(model.translate(["uno dos tres"], min_len=length, max_len_b=length)[0].split())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(written, [1, 2, 3, 4] * 5)) == [1, 2, 3, 4] * 5
