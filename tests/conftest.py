import multiprocessing
import os
import signal
import sys
from pathlib import Path

import pytest
import toy
from browser import browser  # noqa: F401
from running import run_nodemt, succeed

ROOT = Path(__file__).parent.parent

# The tests run side by side, and their models are too small to gain from threads.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["PYTHONPATH"] = str(ROOT)
# A shell starts background jobs with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def nodemt(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return run_nodemt


@pytest.fixture
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public corpora are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def toy_text(tmp_path_factory):
    return toy.write_corpus(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="session")
def toy_data(toy_text):
    succeed("preprocess", *toy.preprocess_flags(toy_text), "--destdir", toy_text / "words")
    return toy_text / "words"


@pytest.fixture(scope="session")
def toy_subwords(toy_text):
    flags = ["--tokenizer", "sentencepiece", "--vocab-size", 310, "--joined-dictionary"]
    succeed("preprocess", *toy.preprocess_flags(toy_text), *flags, "--destdir", toy_text / "subwords")
    return toy_text / "subwords"


@pytest.fixture(scope="session")
def toy_run(toy_data):
    """A small ODE model without a pointer that has learned the toy task. Read it; do not change it."""
    run = toy_data.parent / "run"
    flags = ["--max-update", 150, "--lr", 0.03, "--keep-last-checkpoints", 3, "--char-decoder-sample", 0.3]
    succeed("train", toy_data, *toy.train_flags(), *flags, "--no-augment", "--save-dir", run)
    return run


@pytest.fixture(scope="session")
def copying_run(toy_data):
    """The same with the default augmentation and pointer."""
    run = toy_data.parent / "copying"
    succeed("train", toy_data, *toy.train_flags(), "--max-update", 200, "--lr", 0.02, "--save-dir", run)
    return run


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    return torch.device(request.param)


@pytest.fixture
def train(nodemt, toy_data):
    """Train a small model on the toy task, in this process. Later flags override earlier ones."""

    def train(*flags, arch="node-t-concat", data=toy_data, code=0):
        outcome = nodemt("train", data, *toy.train_flags(arch), *flags)
        assert outcome.code == code, outcome.err
        return outcome

    return train


@pytest.fixture
def forget_user_code():
    """Call it to be as a new process is; it runs after the test too."""
    from nodemt_cli.architectures import ARCHITECTURES
    from nodemt_cli.ode.fields import FIELDS
    from nodemt_cli.ode.solvers import SOLVERS

    built_in = {registry: dict(registry.all()) for registry in (ARCHITECTURES, FIELDS, SOLVERS)}

    def forget():
        for registry, entries in built_in.items():
            registry._entries = dict(entries)
        for name in [name for name in sys.modules if name.startswith("nodemt_user_")]:
            del sys.modules[name]

    yield forget
    forget()


@pytest.fixture
def forks():
    """Start functions in other processes, forked from a server that has torch loaded already."""
    context, processes = multiprocessing.get_context("forkserver"), []
    context.set_forkserver_preload(["nodemt_cli.training.train", "torch.fx.experimental.symbolic_shapes"])

    def fork(function, *arguments):
        processes.append(context.Process(target=function, args=arguments))
        processes[-1].start()
        return processes[-1]

    yield fork
    for process in processes:
        process.kill()
        process.join()
