import torch

from nodemt_cli.decoding.torch_stepper import TorchStepper
from nodemt_cli.layers.interfaces import State
from nodemt_cli.search.constraints import Bounds
from nodemt_cli.search.options import SearchOptions
from nodemt_cli.search.sampling import sample


class Uniform:
    device = torch.device("cpu")

    def step(self, tokens, state):
        return torch.zeros(len(tokens), 100).log_softmax(dim=1), state


def test_the_length_limit_never_falls_below_min_len():
    assert [SearchOptions(min_len=20).max_length(length) for length in (1, 6)] == [20, 22]


def test_equal_sentences_get_equal_samples_only_from_equal_seeds():
    options, seeds = SearchOptions(sampling=True, min_len=5), [(0, 0), (0, 0), (1, 0), (0, 7)]
    samples = sample(TorchStepper(Uniform(), State((), ())), [Bounds(5)] * 4, options, seeds)
    first, again, other_line, other_segment = (tuple(nbest[0].ids) for nbest in samples)
    assert first == again
    assert len({first, other_line, other_segment}) == 3
