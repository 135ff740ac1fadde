"""What holds for the whole registry, on every device."""

import pytest
import torch
import toy

import nodemt_cli
from nodemt_cli.architectures import ARCHITECTURES
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.open_vocabulary import OpenVocabulary
from nodemt_cli.data.tokens import Tokens
from nodemt_cli.data.vocabulary import BOS, EOS, PAD
from nodemt_cli.decoding.ensemble import Ensemble
from nodemt_cli.layers.interfaces import Memory
from nodemt_cli.model.checkpoint import write_checkpoint
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.request import Request

VARIANTS = [
    ("node-t-concat", {"copy": True}),
    ("lstm-attn", {"copy": True}),
    ("transformer-tiny", {"copy": True}),
    ("transformer-quick", {"copy": True, "macaron": True}),
    ("node-t-concat", {"adjoint": True, "ode_kinetic_penalty": 0.01}),
    ("node-t-concat", {"adjoint": True, "ode_solver": "dopri5"}),
    ("node-deep", {"ode_depth_schedule": "grow"}),
    ("lstm-lstm-attn", {"layers": 2}),
    ("bilstm-gru", {"layers": 2}),
    ("transformer-gru-last", {"attend_padding": True, "layers": 2}),
    ("transformer-tiny", {"word_encoder": "ode"}),
    ("ode-transformer-tiny", {"encoder_integrator": "rk2"}),
    ("ode-transformer-tiny", {"encoder_integrator": "rk4"}),
]
BUILT_IN = [(name, {}) for name in ARCHITECTURES.all()]
LINES = ["uno dos tres cuatro cinco seis uno", "dos", "Zabk tres ñandú", "seis cinco"]


def case_name(value):
    return value if isinstance(value, str) else "-".join(map(str, value.values())) or "default"


@pytest.fixture(scope="module")
def corpus(toy_data):
    return Corpus(toy_data)


@pytest.fixture(params=BUILT_IN + VARIANTS, ids=lambda case: "-".join(map(case_name, case)))
def model(request, corpus, device):
    arch, changes = request.param
    model = toy.small_model(arch, corpus, **changes)
    model.network.to(device).eval()
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield model


@pytest.mark.parametrize(("arch", "changes"), BUILT_IN + VARIANTS, ids=case_name)
def test_it_passes_the_checks_that_users_get(arch, changes, device):
    sizes = {name: toy.SMALL[name] for name in toy.small_options(arch).names() & toy.SMALL.keys()}
    lr = 0.005 if ARCHITECTURES.get(arch).preset.get("optimizer") == "adam" else 0.03
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        assert len(nodemt_cli.check_architecture(arch, **sizes, **changes, lr=lr, device=str(device))) == 10


@torch.inference_mode()
def test_beam_1_equals_greedy(model, device):
    ensemble = Ensemble([model])
    state, latest, greedy = ensemble.start([LINES[0].split()], OpenVocabulary(model.target)), BOS, []
    while len(greedy) < 6:
        log_probs, state = ensemble.step(torch.tensor([latest], device=device), state)
        log_probs[0, [PAD, BOS]] = -torch.inf
        if (latest := int(log_probs.argmax())) == EOS:
            break
        greedy.append(log_probs.max().item())
    (translation,) = toy.translator([model], TranslationOptions(beam=1, min_len=0, max_len_b=6)).translate(
        [Request(LINES[0])]
    )
    assert translation.hypotheses[0].token_scores[:-1] == pytest.approx(greedy, abs=1e-4)


def test_padding_and_batch_mates_change_nothing(model):
    together, alone = (
        [result.hypotheses for result in toy.translator([model], options).translate(map(Request, LINES))]
        for options in (TranslationOptions(beam=2, nbest=2, max_len_b=4, batch_size=size) for size in (64, 1))
    )
    for first, second in zip(sum(together, []), sum(alone, []), strict=True):
        assert first.text == second.text
        assert first.score == pytest.approx(second.score, abs=1e-4)


def test_a_checkpoint_holds_cpu_tensors_and_the_models_description(model, tmp_path):
    write_checkpoint(tmp_path / "model.pt", model.to_record())
    assert all(weight.is_cpu for weight in toy.weights(tmp_path / "model.pt").values())
    loaded = TranslationModel.load(tmp_path / "model.pt")
    assert (loaded.options, loaded.source, loaded.target) == (model.options, model.source, model.target)


@pytest.mark.parametrize("arch", list(ARCHITECTURES.all()))
def test_no_stray_cpu_tensors_on_the_meta_device(arch, corpus):
    """Decoders and table-fed Transformers only: the other parts read tensors' values, which meta lacks."""
    model = toy.small_model(arch, corpus, ngrams=False)
    source = Tokens.from_words([line.split() for line in LINES], corpus.source)
    memory = model.network.encode(source)
    dim = model.network.target_words(source.with_ids(source.ids[:, :0] + BOS)).size(2)
    network = model.network.to("meta")
    if "transformer" in arch:
        memory = network.encode(source.to(torch.device("meta")))
    else:
        memory = Memory(
            memory.values.to("meta"), memory.mask.to("meta"), tuple(x.to("meta") for x in memory.final)
        )
    vectors = torch.empty(len(LINES), 3, dim, device="meta")
    step = network.decoder.step(vectors[:, 0], network.decoder.start(memory))
    features = network.decoder(vectors, memory).flatten(0, 1)
    loss, _ = network.output.loss(features, torch.zeros(len(features), dtype=torch.long, device="meta"), 0.1)
    assert loss.is_meta
    assert all(x.is_meta for x in step.state.per_hypothesis + step.state.per_sentence)
