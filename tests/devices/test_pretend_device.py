"""What a GPU asks of the code, tried without one."""

from unittest import mock

import pytest
import torch
import toy
from pretend_device import DEVICE, plugged_in
from running import succeed

from nodemt_cli.architectures import ARCHITECTURES
from nodemt_cli.decoding.ensemble import Ensemble
from nodemt_cli.search import beam
from nodemt_cli.training.step import TrainStep

pytestmark = pytest.mark.filterwarnings("ignore:.*to a meta parameter")  # which here holds values

LINES = b"uno dos Zamba\ntres\n"
SHORT = ["--beam", 3, "--max-len-a", 0, "--max-len-b", 3]


@pytest.fixture(scope="module")
def few_pairs(tmp_path_factory, toy_text):
    folder = tmp_path_factory.mktemp("few")
    for path in [*toy_text.glob("*.es"), *toy_text.glob("*.en")]:
        lines = path.read_text().splitlines(keepends=True)
        (folder / path.name).write_text("".join(lines[: 40 if path.stem == "train" else 3]))
    succeed("preprocess", *toy.preprocess_flags(folder), "--destdir", folder / "words")
    return folder / "words"


def watching(owner, name, waits, seen):
    """Each call adds its own waits to `seen`."""
    original = getattr(owner, name)

    def watched(*arguments, **keywords):
        before = len(waits)
        result = original(*arguments, **keywords)
        seen.append(waits[before:])
        return result

    return mock.patch.object(owner, name, watched)


def test_it_computes_refuses_and_counts_as_a_gpu_does():
    with plugged_in() as waits:
        x = torch.arange(3.0).to(DEVICE, non_blocking=True) * 2
        with pytest.raises(RuntimeError, match="two devices"):
            x + torch.ones(3)
        with torch.autocast(DEVICE.type):
            assert (x @ x).dtype == torch.bfloat16
            assert x.bfloat16().softmax(0).dtype == torch.float32
        assert not waits
        assert (x.tolist(), float(x[1]), len(x[x > 1]), torch.ones(2).to(DEVICE).is_cpu) == (
            [0, 2, 4],
            2,
            2,
            False,
        )
        assert len(waits) == 4


@pytest.mark.parametrize("arch", ARCHITECTURES.all())
def test_every_architecture_trains_resumes_and_decodes_with_few_waits(train, nodemt, few_pairs, arch):
    updates, steps, searches = [], [], []
    flags = ["--bf16", "--teacher-forcing", 1]
    with plugged_in() as waits:
        with watching(TrainStep, "__call__", waits, updates):
            assert "on meta" in train(*flags, "--max-update", 1, arch=arch, data=few_pairs).err
            assert "Resuming" in train(*flags, "--max-update", 2, arch=arch, data=few_pairs).err
        with (
            watching(Ensemble, "step", waits, steps),
            mock.patch("nodemt_cli.decoding.batch_decoder.beam_search", lambda *x: beam.beam_search(*x)),
            watching(beam, "beam_search", waits, searches),
        ):
            there = nodemt("interactive", "--path", toy.LAST, *SHORT, stdin=LINES)
    assert [len(update) <= 2 for update in updates] == [True, True], updates
    assert 0 < len(sum(searches, [])) <= len(steps), searches
    assert [record["update"] for record in toy.records(toy.VALID)] == [1, 2]
    assert there.code == 0
    assert there.out == nodemt("interactive", "--path", toy.LAST, *SHORT, stdin=LINES).out
