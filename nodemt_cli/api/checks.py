"""The checks that every architecture must pass. Our own tests run them on the built-in ones."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from nodemt_cli.core.config import only_given
from nodemt_cli.core.devices import mixed_precision, pick_device
from nodemt_cli.core.errors import UsageError
from nodemt_cli.data.batching import Batch
from nodemt_cli.data.language import Language
from nodemt_cli.data.open_vocabulary import OpenVocabulary
from nodemt_cli.data.vocabulary import Vocabulary
from nodemt_cli.decoding.backend import Hypothesis
from nodemt_cli.decoding.ensemble import Ensemble
from nodemt_cli.decoding.torch_backend import TorchBackend
from nodemt_cli.layers.interfaces import Decoder
from nodemt_cli.model.checkpoint import write_checkpoint
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.ode.block import OdeBlock
from nodemt_cli.ode.options import OdeOptions
from nodemt_cli.search.beam import beam_search
from nodemt_cli.search.constraints import Bounds
from nodemt_cli.text.pipeline import TextPipeline
from nodemt_cli.text.placeholders import placeholder_token
from nodemt_cli.training.criterion import Criterion
from nodemt_cli.training.optimizers import Optimizer
from nodemt_cli.training.recipe import Recipe, training_schema
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.request import Request
from nodemt_cli.translation.translator import Translator

# A synthetic task: number words, one by one. The last pair has words that the vocabularies lack.
PAIRS = [
    ("uno dos tres cuatro cinco seis", "one two three four five six"),
    ("Dos", "two"),  # a second spelling, for encoders that share letters between words
    ("tres uno", "three one"),
    ("cuatro seis dos", "four six two"),
    ("cinco tres", "five three"),
    ("seis cinco uno cuatro", "six five one four"),
    (f"dos oso Zed {placeholder_token(0)}", f"two fox Zed {placeholder_token(0)}"),
]
KNOWN_PAIRS = PAIRS[:-1]
MAX_UPDATES, WARMUP_UPDATES = 300, 5
FINITE_STEP = 1e-3


class _Failed(Exception):
    pass


def check_architecture(arch: str, **options: Any) -> list[str]:
    """Check a registered architecture on a tiny synthetic task, and return the names of the checks.

    `options` are those of `train`, such as `user_dir`, `device`, `lr` and the model's own sizes. If any
    check fails, a UsageError says which, and what the usual cause is.
    """
    given = only_given({"arch": arch, **options})
    training, model = training_schema(given).pick("train", given)
    recipe, failures, cause = Recipe(arch, training, model), [], None
    for check in CHECKS:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(training.seed)
            subject = _Subject(recipe)
            try:
                check(subject)
            except Exception as error:
                cause = cause or error
                detail = error if isinstance(error, _Failed) else f"{type(error).__name__}: {error}"
                failures.append(f"- {check.__name__}: {detail}")
    if failures:
        raise UsageError(
            "\n".join([f"'{arch}' fails {len(failures)} of {len(CHECKS)} checks:", *failures])
        ) from cause
    return [check.__name__ for check in CHECKS]


class _Subject:
    """The model under test: a new one of the architecture, in eval mode."""

    def __init__(self, recipe: Recipe) -> None:
        self.options, self.device = recipe.training, pick_device(recipe.training.device)
        sides = zip(("es", "en"), map(" ".join, zip(*KNOWN_PAIRS, strict=True)), strict=True)
        languages = [
            Language(
                code, TextPipeline(code, "space"), Vocabulary(text.split()), Vocabulary(text.replace(" ", ""))
            )
            for code, text in sides
        ]
        self.model = TranslationModel.build(recipe.arch, recipe.model, *languages)
        self.network = self.model.network.to(self.device).eval()

    def batch(self, pairs: list[tuple[str, str]]) -> Batch:
        tokens = [(source.split(), target.split()) for source, target in pairs]
        return Batch.of(tokens, self.model.source, self.model.target, self.network.pointer is not None).to(
            self.device
        )

    def _translator(self, **options: Any) -> Translator:
        chosen = TranslationOptions(as_is=True, **options)
        return Translator(TorchBackend([self.model], chosen), chosen)

    def translate(self, pairs: list[tuple[str, str]], **options: Any) -> list[list[Hypothesis]]:
        translator = self._translator(**options)
        return [result.hypotheses for result in translator.translate(Request(source) for source, _ in pairs)]

    def token_scores(self, pairs: list[tuple[str, str]], **options: Any) -> Tensor:
        """Return the log-probabilities of all target tokens, as decoding computes them."""
        translator = self._translator(**options)
        scored = translator.score_references(Request(*pair) for pair in pairs)
        return torch.tensor([score for result in scored for score in result.hypotheses[0].token_scores])


def _expect_close(actual: Tensor, expected: Tensor, advice: str) -> None:
    if actual.shape != expected.shape or not torch.allclose(
        actual.cpu(), expected.cpu(), rtol=1e-3, atol=2e-4
    ):
        raise _Failed(advice)


@torch.no_grad()
def stepping_equals_forward(subject: _Subject) -> None:
    network, batch = subject.network, subject.batch(PAIRS)
    memory, vectors = network.encode(batch.source), network.target_words(batch.target)
    _expect_close(
        Decoder.forward(network.decoder, vectors, memory),
        network.decoder(vectors, memory),
        "The decoder's `step` and `forward` give other features. `forward` may be seeing later positions, "
        "or dropout may be on in eval mode.",
    )


@torch.no_grad()
def decoding_scores_equal_the_loss(subject: _Subject) -> None:
    _expect_close(
        -subject.token_scores(PAIRS).sum(),
        subject.network(subject.batch(PAIRS), Criterion()).nll,
        "Decoding and training give a pair other probabilities. A word encoder must take tokens of "
        "any shape, and the output layer must stay linear.",
    )


def batch_mates_change_nothing(subject: _Subject) -> None:
    _expect_close(
        subject.token_scores(PAIRS),
        subject.token_scores(PAIRS, batch_size=1),
        "A sentence scores differently alone and in a batch. Mask the padding, and mix nothing across rows.",
    )


@torch.inference_mode()
def the_beam_reorders_the_state(subject: _Subject) -> None:
    """Each hypothesis of a beam must have the scores that it gets when it is decoded alone."""
    ensemble, sources = Ensemble([subject.model]), [source.split() for source, _ in PAIRS]
    bounds = [Bounds(len(source) + 1) for source in sources]
    options, vocabulary = TranslationOptions(beam=4, nbest=4, min_len=2), OpenVocabulary(subject.model.target)
    nbest_lists = beam_search(ensemble.stepper(sources, vocabulary), bounds, options)
    in_beam, alone = [], []
    for source, nbest in zip(sources, nbest_lists, strict=True):
        targets = [hypothesis.ids for hypothesis in nbest]
        scores = ensemble.force_decode([source] * len(nbest), targets, vocabulary, scored=True).token_scores
        assert scores is not None
        in_beam += [score for hypothesis in nbest for score in hypothesis.token_scores]
        alone += [torch.tensor(row[: len(ids) + 1]) for row, ids in zip(scores, targets, strict=True)]
    _expect_close(
        torch.tensor(in_beam),
        torch.cat(alone),
        "Beam search mixes its hypotheses up. Keep all that a step remembers in its State and not on the "
        "module, with hypotheses as the first dimension of each `per_hypothesis` tensor.",
    )


@torch.no_grad()
def a_checkpoint_restores_it(subject: _Subject) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_checkpoint(path := Path(folder, "model.pt"), subject.model.to_record())
        loaded = TranslationModel.load(path).network.eval()
    batch = subject.batch(PAIRS)
    _expect_close(
        loaded(batch.to(loaded.device), Criterion()).nll,
        subject.network(batch, Criterion()).nll,
        "The loaded model differs from the saved one. Make every random tensor a parameter or a buffer.",
    )


def _field_inputs(subject: _Subject) -> dict[nn.Module, tuple[Tensor, Tensor]]:
    """Return a time and the states [words, dim] with which training calls each vector field."""
    calls: dict[nn.Module, Any] = {}
    hooks = [block.field.register_forward_pre_hook(calls.__setitem__) for block in subject.network.ode_blocks]
    subject.network.train()(subject.batch(PAIRS), Criterion())
    for hook in hooks:
        hook.remove()
    return {field: (t, states.detach().requires_grad_()) for field, (t, states) in calls.items()}


def fields_treat_each_word_alone(subject: _Subject) -> None:
    """Compare each field's result for one state alone and in its batch, in train mode."""
    for field, (t, states) in _field_inputs(subject).items():
        _expect_close(
            field(t, states)[:1].detach(),
            field(t, states[:1]).detach(),
            f"{type(field).__name__} gives a state another velocity when it is alone. A field must hold no "
            "dropout, and mix nothing across rows.",
        )


def fields_have_true_gradients(subject: _Subject) -> None:
    """Compare autograd with finite differences. The adjoint relies on autograd, so it shares its faults."""
    for field, (t, states) in _field_inputs(subject).items():
        field.eval()
        for weight in field.parameters():  # a layer that starts at zero would hide the fault
            weight.data += 0.1 * torch.randn_like(weight)
        states = states + 0.1 * torch.randn_like(states)  # exact zeros would lie on a ReLU's kink
        step, projection = FINITE_STEP * torch.randn_like(states), torch.randn_like(states)
        before, middle, after = ((field(t, states + k * step) * projection).sum(dim=1) for k in (-1, 0, 1))
        # The added zero keeps a result that is wholly detached differentiable.
        (gradient,) = torch.autograd.grad(middle.sum() + 0 * states.sum(), states)
        expected = (after - before).detach() / 2
        # The median, since a few rows do step over a kink.
        if ((gradient * step).sum(dim=1) - expected).abs().median() > 0.02 * expected.abs().mean():
            raise _Failed(
                f"Autograd gives {type(field).__name__} a wrong derivative with respect to x. Do not detach "
                "x, and give torch.autograd.grad the argument create_graph=True."
            )


class _Relaxation(nn.Module):
    """dx/dt = t - x, so that x(1) = (x(0) + 1) / e."""

    def forward(self, t: Tensor, x: Tensor) -> Tensor:
        return t - x


def solvers_converge(subject: _Subject) -> None:
    """Solve an ODE whose solution is known, forwards and by the adjoint."""
    for solver in {block.options.ode_solver for block in subject.network.ode_blocks}:
        options, start = OdeOptions(ode_solver=solver, ode_steps=32, adjoint=True), torch.ones(2, 2)
        end = OdeBlock(_Relaxation(), options)(start.requires_grad_())
        (gradient,) = torch.autograd.grad(end.sum(), start)
        if not torch.allclose(torch.stack([end / 2, gradient]), torch.tensor(-1.0).exp(), rtol=0.03):
            raise _Failed(f"The solver '{solver}' gets dx/dt = t - x wrong. Check its weights and its times.")


def every_parameter_gets_a_gradient(subject: _Subject) -> None:
    """Check in float32 and under --bf16, with and without full teacher forcing."""
    network = subject.network.train()
    weights = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    for weight in weights.values():  # a layer that starts at zero would hide the gradients behind it
        weight.data += 0.01 * torch.randn_like(weight)
    for bf16 in (False, True):
        network.zero_grad()
        for forcing in (1.0, 0.5):
            with mixed_precision(subject.device, bf16):
                loss = network(subject.batch(PAIRS), Criterion(label_smoothing=0.1, teacher_forcing=forcing))
            loss.total.backward()
        gradients = {name: weight.grad for name, weight in weights.items()}
        if lacking := [
            name for name, g in gradients.items() if g is None or not (g.isfinite().all() and g.any())
        ]:
            raise _Failed(
                f"These get no gradient, or no finite one{' under --bf16' * bf16}: {', '.join(lacking)}."
            )


def it_learns_a_small_task(subject: _Subject) -> None:
    """Train on the pairs. The first word of each target can only be known from the source."""
    network, batch = subject.network.train(), subject.batch(KNOWN_PAIRS)
    optimizer = Optimizer(network, subject.options)
    for update in range(1, MAX_UPDATES + 1):
        optimizer.zero_grad()
        loss = network(batch, Criterion())
        (loss.total / loss.tokens).backward()
        if not optimizer.step(subject.options.lr * min(1, update / WARMUP_UPDATES)) or loss.nll < 1:
            break
    texts = [nbest[0].text for nbest in subject.translate(KNOWN_PAIRS, beam=1)]
    right = sum(text == target for text, (_, target) in zip(texts, KNOWN_PAIRS, strict=True))
    if right < len(KNOWN_PAIRS) - 1:
        raise _Failed(
            f"After {update} updates on {len(KNOWN_PAIRS)} pairs it translates {right} of them. "
            f"The decoder may not be reading the source, or lr={subject.options.lr:g} may not suit it."
        )


CHECKS: list[Callable[[_Subject], None]] = [
    stepping_equals_forward,
    decoding_scores_equal_the_loss,
    batch_mates_change_nothing,
    the_beam_reorders_the_state,
    a_checkpoint_restores_it,
    fields_treat_each_word_alone,
    fields_have_true_gradients,
    solvers_converge,
    every_parameter_gets_a_gradient,
    it_learns_a_small_task,
]
