"""The ONNX back end, held to the torch back end on models with random weights."""

from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
import pytest
import torch
import toy

from nodemt_cli.architectures import ARCHITECTURES
from nodemt_cli.core.errors import UsageError
from nodemt_cli.data.vocabulary import UNK
from nodemt_cli.decoding.backend import Segment
from nodemt_cli.decoding.loading import load_backends
from nodemt_cli.decoding.torch_backend import TorchBackend
from nodemt_cli.model.exporting.onnx import exported, graph
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.text.placeholders import placeholder_token
from nodemt_cli.translation.options import TranslationOptions

WORDS = ["".join(Random(n).choices("abcdefgh", k=5)) for n in range(500)]  # several blocks of the top-k
SOURCE, TARGET = (toy.language(code, WORDS[start:], "abcdefgh") for code, start in (("es", 0), ("en", 20)))
SOURCES = [
    WORDS[18:25],
    [WORDS[40]],
    ["Rare", WORDS[30], placeholder_token(0), WORDS[30], "Rare"],
    WORDS[100:103],
]
SEGMENTS = [Segment(line, 0, tokens) for line, tokens in enumerate(SOURCES)]
SEARCH = {"beam": 3, "nbest": 3, "max_len_a": 1, "max_len_b": 2, "print_alignment": True}
EXPORTABLE = [
    name
    for name in ARCHITECTURES.all()
    if not name.startswith(("gru", "lstm-lstm", "bilstm", "transformer-gru"))
]
VARIANTS = [
    ("transformer-quick", {"gated": True, "macaron": True, "encoder_integrator": "rk4"}),
    ("transformer-tiny", {"encoder_integrator": "rk2", "word_encoder": "ode", "copy": False}),
    ("node-deep", {"ode_depth_schedule": "grow", "ode_solver": "midpoint", "copy": False}),
    ("m2m", {"source_prompt_last": True, "activation_fn": "gelu", "tie_output": False}),
    ("t5", {"gated": True, "activation_fn": "gelu-tanh", "head_dim": 8}),
]


def random_model(arch, seed=0, **options):
    torch.manual_seed(seed)
    model = TranslationModel.build(arch, toy.small_options(arch, **{"copy": True} | options), SOURCE, TARGET)
    for weight in model.network.parameters():  # many start at zero, which would hide a fault
        weight.data += 0.1 * torch.randn_like(weight)
    if model.network.pointer:
        model.network.pointer.queries.bias.data[-1] = 4  # it then both generates and copies
    return model


@pytest.fixture(scope="module")
def in_onnx(tmp_path_factory):
    def load(*models, quantisation=None):
        paths = [tmp_path_factory.mktemp("onnx") / "model" for _ in models]
        for model, path in zip(models, paths, strict=True):
            path.write_bytes(exported(model, {}, quantisation))
        return load_backends(paths, "cpu", threads=2)

    return load


@pytest.fixture(scope="module")
def default_models(in_onnx):
    model = random_model("transformer-quick")
    return model, in_onnx(model)


def assert_same(found, expected, tolerance=2e-4):
    assert [one.tokens for one in found] == [one.tokens for one in expected]
    assert [one.alignment for one in found] == [one.alignment for one in expected]
    for own, other in zip(found, expected, strict=True):
        assert own.token_scores == pytest.approx(other.token_scores, abs=tolerance)


def assert_same_search(models, backend_for, segments=SEGMENTS, **settings):
    options = TranslationOptions(**SEARCH | settings)
    ours, theirs = backend_for(options), TorchBackend(models, options)
    found = sum(ours.search(segments), [])
    assert_same(found, sum(theirs.search(segments), []))
    targets = {line: [*tokens[::-1], "Unseen", WORDS[99]] for line, _, tokens, *_ in segments}
    assert_same(ours.score(segments, targets), theirs.score(segments, targets))
    return found


@pytest.mark.parametrize(("arch", "options"), [*((arch, {}) for arch in EXPORTABLE), *VARIANTS], ids=str)
def test_each_model_searches_scores_and_aligns_as_in_torch(in_onnx, arch, options):
    model = random_model(arch, **options)
    assert_same_search([model], in_onnx(model))


@pytest.mark.parametrize(
    "settings",
    [
        {"beam": 1, "nbest": 1},
        {"beam": 600, "max_len_a": 0},
        {"no_repeat_ngram_size": 1, "min_len": 3},
        {"temperature": 0.5},
        {"batch_size": 1},
        {"sampling": True},
        {"sampling": True, "sampling_topk": 4},
    ],
    ids=str,
)
def test_the_searchs_options_work_as_in_torch(default_models, settings):
    model, backend_for = default_models
    assert_same_search([model], backend_for, **settings)


def test_prefixes_are_forced_as_in_torch(default_models):
    model, backend_for = default_models
    segments = [
        SEGMENTS[0]._replace(prefix=["New", WORDS[50]]),
        SEGMENTS[1],
        SEGMENTS[2]._replace(prefix=[WORDS[60]], prefix_is_whole=True),
    ]
    found = assert_same_search([model], backend_for, segments)
    assert found[0].tokens[:2] == ["New", WORDS[50]]
    assert found[-1].tokens == [WORDS[60]]


@pytest.mark.parametrize("count", [3, 150], ids=["spare columns", "more than those"])
def test_rare_words_are_copied_as_in_torch(in_onnx, count):
    model = random_model("transformer-tiny")
    model.network.pointer.queries.bias.data[-1] = -2
    segments = [Segment(n, 0, [f"Name{3 * n + k}" for k in range(3)]) for n in range(count // 3)]
    found = assert_same_search([model], in_onnx(model), segments, batch_size=50)
    assert any(token.startswith("Name") for token in found[-1].tokens)


@pytest.mark.parametrize("settings", [{}, {"replace_unk": True}], ids=str)
def test_unknown_words_are_spelled_or_replaced_as_in_torch(in_onnx, settings):
    model = random_model("node-t-concat", copy=False)
    model.network.output.weight.data[UNK] *= 30
    model.network.output.weight.data[UNK + 1] = -model.network.output.weight.data[UNK]
    found = assert_same_search([model], in_onnx(model), **settings)
    assert any(token not in TARGET.words for one in found for token in one.tokens[:-1])


def test_an_ensemble_is_averaged_as_in_torch(in_onnx):
    models = [random_model("transformer-quick"), random_model("baseline", copy=False)]
    assert_same_search(models, in_onnx(*models))


def test_an_ensemble_must_share_its_target_words(in_onnx):
    model = random_model("transformer-tiny")
    other = replace(model, target=toy.language("en", WORDS[20:][::-1]))
    with pytest.raises(UsageError, match="must share"):
        in_onnx(model, other)(TranslationOptions())


@pytest.mark.parametrize("arch", ["transformer-quick", "node-t-concat"])
@pytest.mark.parametrize(("quantisation", "error"), [("float16", 0.01), ("int8", 0.03)])
def test_quantised_scores_are_close_and_do_not_depend_on_the_batch(
    in_onnx, monkeypatch, arch, quantisation, error
):
    monkeypatch.setattr(graph, "MIN_INT8_SIZE", 1)
    model, targets = random_model(arch), dict(enumerate(SOURCES))
    if model.network.output.bias is not None:
        model.network.output.bias.data.normal_()
    backend_for = in_onnx(model, quantisation=quantisation)
    exact, together, alone = (
        np.concatenate([one.token_scores for one in backend.score(SEGMENTS, targets)])
        for backend in (
            TorchBackend([model], TranslationOptions()),
            backend_for(TranslationOptions()),
            backend_for(TranslationOptions(batch_size=1)),
        )
    )
    assert 0 < np.abs(together - exact).mean() < error
    assert together == pytest.approx(alone, abs=1e-3)


def test_one_huge_feature_does_not_spoil_int8(in_onnx, monkeypatch):
    monkeypatch.setattr(graph, "MIN_INT8_SIZE", 1)
    model, targets = random_model("m2m", tie_output=False), dict(enumerate(SOURCES))
    model.network.decoder.norm.weight.data[0] *= 1000
    model.network.output.weight.data[:, 0] /= 1000
    exact, rounded = (
        np.concatenate([one.token_scores for one in backend.score(SEGMENTS, targets)])
        for backend in (
            TorchBackend([model], TranslationOptions()),
            in_onnx(model, quantisation="int8")(TranslationOptions()),
        )
    )
    assert np.abs(rounded - exact).mean() < 0.03


@pytest.mark.parametrize("name", ["default", "marian"])
def test_a_model_of_subwords_writes_unk_only_if_it_has_no_bytes(in_onnx, name):
    model = TranslationModel.load(Path(__file__).parents[1] / f"stored/v3/models/{name}.pt")
    model.network.output.bias.data[UNK] = 30
    segments = [Segment(0, 0, model.source.pipeline.encode("uno dos"))]
    options = TranslationOptions(beam=2, min_len=2, max_len_b=3)
    (found,) = in_onnx(model)(options).search(segments)
    assert_same(found, TorchBackend([model], options).search(segments)[0])
    assert ("<unk>" in found[0].tokens) == (name == "marian")


def test_a_model_that_no_graph_can_hold_is_refused(monkeypatch):
    monkeypatch.setattr(graph, "MAX_BYTES", 10_000)
    with pytest.raises(UsageError, match="over 2 GB"):
        exported(random_model("transformer-tiny"), {}, None)
