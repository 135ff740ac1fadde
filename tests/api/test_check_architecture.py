"""`check_architecture` passes a model made of `parts` and of its user's own layers, and names each fault."""

from contextlib import nullcontext

import pytest
import torch
from running import succeed
from torch import nn

import nodemt_cli
from nodemt_cli import parts
from nodemt_cli.api import checks

DIM = 16


class BagOfCharacters(nn.Module):
    def __init__(self, language):
        super().__init__()
        self.embedding = nn.Embedding(len(language.characters), DIM)
        self.register_buffer("spellings", parts.spell_vocabulary(language), persistent=False)

    def forward(self, tokens):
        return self.embedding(torch.cat([self.spellings, tokens.rare])[tokens.ids]).mean(dim=-2) * 4


class OdeEncoder(nn.Module):
    def __init__(self, options):
        super().__init__()
        self.transformer = parts.TransformerEncoder(parts.TransformerShape(DIM, DIM, 2, 0.0), layers=1)
        self.ode = parts.OdeBlock.from_options(DIM, options)

    def forward(self, vectors, mask):
        return parts.Memory(self.ode(self.transformer(vectors, mask).values), mask)


class GruDecoder(parts.Decoder):
    def __init__(self):
        super().__init__()
        self.cell = nn.GRUCell(2 * DIM, DIM)

    def start(self, memory):
        hidden = memory.values.new_zeros(len(memory.values), DIM)
        return parts.State((memory.values, parts.attention_bias(memory.mask)), (hidden,))

    def step(self, vectors, state):
        (values, bias), (hidden,) = state.per_sentence, state.per_hypothesis
        context, weights = parts.attend(hidden, values, values, bias)
        hidden = self.cell(torch.cat([vectors, context], dim=1), hidden)
        return parts.Step(hidden, state.advanced(hidden), weights)


class LooksAhead(GruDecoder):
    def forward(self, vectors, memory):
        return super().forward(vectors.roll(-1, dims=1), memory)


class ReadsPadding(GruDecoder):
    def start(self, memory):
        return super().start(memory._replace(mask=torch.ones_like(memory.mask)))


class RemembersOnTheModule(GruDecoder):
    def step(self, vectors, state):
        earlier = self.previous if state.position and len(self.previous) == len(vectors) else 0
        self.previous = vectors.detach()
        return super().step(vectors + earlier, state)


class HasLooseNoise(GruDecoder):
    def __init__(self):
        super().__init__()
        self.noise = torch.randn(DIM)

    def step(self, vectors, state):
        return super().step(vectors + self.noise, state)


class HasAnUnusedLayer(GruDecoder):
    def __init__(self):
        super().__init__()
        self.spare = nn.Linear(2, 2)


class IgnoresTheSource(GruDecoder):
    def start(self, memory):
        return super().start(memory._replace(values=0 * memory.values))


class Doubled(parts.OutputLayer):
    def forward(self, features):
        return 2 * super().forward(features)


@pytest.fixture
def register(forget_user_code):
    def register(decoder=GruDecoder, output=parts.OutputLayer):
        @nodemt_cli.register_architecture("mine", lr=0.03, ode_solver="midpoint", ode_steps=1)
        def mine(options: parts.OdeOptions, source, target):
            spelled = parts.CharacterWords(target, 8, DIM, parts.Highway(DIM))
            return parts.Seq2Seq(
                BagOfCharacters(source),
                OdeEncoder(options),
                spelled,
                decoder(),
                output(DIM, len(target.words)),
            )

    return register


def test_a_sound_architecture_passes_and_works_with_every_command(register, nodemt, toy_data):
    register()
    assert "it_learns_a_small_task" in nodemt_cli.check_architecture("mine")
    plain, penalised = (
        nodemt_cli.train(
            toy_data, arch="mine", max_update=1, ode_kinetic_penalty=weight, force=True
        ).train_log[0]
        for weight in (0, 1)
    )
    assert plain["nfe"] == 2
    assert penalised["loss"] > plain["loss"]
    assert penalised["ppl"] == plain["ppl"]
    succeed("generate", toy_data, "--ode-steps", 3, "--replace-unk")
    assert "was decoded with --replace-unk --ode-steps 3" in succeed("report").err
    assert nodemt_cli.load("checkpoints").word_vectors(["uno"]).shape == (1, DIM)


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ({"decoder": LooksAhead}, "stepping_equals_forward"),
        ({"output": Doubled}, "decoding_scores_equal_the_loss"),
        ({"decoder": ReadsPadding}, "batch_mates_change_nothing"),
        ({"decoder": RemembersOnTheModule}, "the_beam_reorders_the_state"),
        ({"decoder": HasLooseNoise}, "a_checkpoint_restores_it"),
        ({"decoder": HasAnUnusedLayer}, "every_parameter_gets_a_gradient"),
        ({"decoder": IgnoresTheSource}, "it_learns_a_small_task"),
    ],
)
def test_each_check_finds_its_fault(register, monkeypatch, fault, check):
    monkeypatch.setattr("nodemt_cli.api.checks.MAX_UPDATES", 60)
    register(**fault)
    with pytest.raises(nodemt_cli.UsageError) as failure:
        nodemt_cli.check_architecture("mine")
    assert f"- {check}: " in str(failure.value)
    assert "Error:" not in str(failure.value)


@pytest.mark.parametrize("fault", [lambda x: x - x.mean(dim=0), nn.Dropout(0.5)])
def test_a_field_that_mixes_words_or_is_random_is_found(register, monkeypatch, fault):
    @nodemt_cli.register_field("faulty")
    class Faulty(nn.Module):
        def __init__(self, dim, options):
            super().__init__()

        def forward(self, t, x):
            return fault(x)

    monkeypatch.setattr("nodemt_cli.api.checks.MAX_UPDATES", 1)
    register()
    with pytest.raises(nodemt_cli.UsageError, match="fields_treat_each_word_alone: Faulty"):
        nodemt_cli.check_architecture("mine", ode_field="faulty")


def energy_gradient(layer, x, **settings):
    return torch.autograd.grad(layer(x).tanh().sum(), x, **settings)[0]


@pytest.mark.parametrize(
    ("velocity", "is_right"),
    [
        (lambda layer, x: layer(x.detach()).tanh(), False),
        (lambda layer, x: x + layer(x.detach()).tanh(), False),
        (lambda layer, x: energy_gradient(layer, x.detach().requires_grad_(), create_graph=True), False),
        (lambda layer, x: layer(x) + energy_gradient(layer, x), False),
        (lambda layer, x: energy_gradient(layer, x, create_graph=True), True),
        (lambda layer, x: layer(x.relu()).relu(), True),
        (lambda layer, x: layer(torch.ones_like(x)), True),
    ],
)
def test_a_field_whose_gradient_is_wrong_is_found(register, monkeypatch, velocity, is_right):
    @nodemt_cli.register_field("mine")
    class Field(nn.Module):
        def __init__(self, dim, options):
            super().__init__()
            self.layer = nn.Linear(dim, dim)

        def forward(self, t, x):
            return velocity(self.layer, x)

    monkeypatch.setattr(checks, "CHECKS", [c for c in checks.CHECKS if c.__name__.startswith("fields_")])
    register()
    with (
        nullcontext() if is_right else pytest.raises(nodemt_cli.UsageError, match="true_gradients: Autograd")
    ):
        nodemt_cli.check_architecture("mine", ode_field="mine", adjoint=True)


class ScaledWords(parts.CharacterWords):
    def forward(self, tokens):
        return 5 * super().forward(tokens)


class ScaledBlock(parts.OdeBlock):
    def forward(self, start):
        return 5 * super().forward(start)


@pytest.mark.parametrize(
    "make",
    [
        lambda language, options: ScaledWords(language, 8, DIM, parts.Highway(DIM)),
        lambda language, options: parts.CharacterWords(
            language, 8, DIM, ScaledBlock.from_options(DIM, options)
        ),
        lambda language, options: parts.CharacterWords(language, 8, 24, nn.Linear(24, DIM)),
    ],
)
def test_decoding_reads_the_word_vectors_that_training_does(forget_user_code, make):
    @nodemt_cli.register_architecture("mine", lr=0.03, ode_solver="euler", ode_steps=1)
    def mine(options: parts.OdeOptions, source, target):
        encoder, output = parts.RnnEncoder("gru", DIM, DIM, 0), parts.OutputLayer(DIM, len(target.words))
        return parts.Seq2Seq(
            make(source, options), encoder, parts.WordTable(target, DIM), GruDecoder(), output
        )

    assert "decoding_scores_equal_the_loss" in nodemt_cli.check_architecture("mine")
