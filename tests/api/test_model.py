import json

import numpy as np
import pytest
import torch
import toy
from running import succeed

import nodemt_cli
from nodemt_cli.data.tokens import spell
from nodemt_cli.model.translation_model import TranslationModel

WORDS = ["uno", "unos", "cuatro-cinco"]


def test_the_api_translates_and_scores_in_silence(toy_run, capfd):
    model = nodemt_cli.load(toy_run)
    translations = model.translate(["uno dos tres cuatro", "", "seis " * 300])
    assert translations[:2] == ["one two three four", ""]
    assert len(translations) == 3
    assert model.translate(["uno dos tres"], max_len_b=1) == ["one"]
    assert nodemt_cli.score(translations[:1], ["one two three four"])["bleu"]["score"] == 100
    assert (model.source_lang, model.target_lang) == ("es", "en")
    assert capfd.readouterr() == ("", "")


def test_a_words_vector_depends_on_its_spelling_alone(toy_run):
    vectors = nodemt_cli.load(toy_run).word_vectors(["uno", "unos", "cuatro-cinco"])
    assert vectors.shape == (3, 32)
    assert not np.allclose(vectors[0], vectors[1])
    other = nodemt_cli.load(toy_run)
    np.testing.assert_allclose(other.word_vectors(["unos"]), vectors[1:2], atol=1e-5)
    assert other.word_vectors([], side="target").shape == (0, 32)


def test_the_api_raises_its_own_errors(toy_run, tmp_path):
    model = nodemt_cli.load(toy_run)
    for mistake, message in [
        (lambda: nodemt_cli.load(tmp_path / "absent.pt"), "no checkpoint"),
        (lambda: model.translate("uno"), "list of strings"),
        (lambda: model.translate([None]), "list of strings"),
        (lambda: model.translate(["uno"], beams=2), "Did you mean 'beam'"),
        (lambda: model.translate(["uno"], beam=0), "at least 1"),
        (lambda: model.word_vectors([" "]), "blank"),
    ]:
        with pytest.raises(nodemt_cli.NodemtError, match=message):
            mistake()


def test_every_public_name_is_there():
    assert all(hasattr(nodemt_cli, name) for name in nodemt_cli.__all__)
    assert all(hasattr(nodemt_cli.parts, name) for name in nodemt_cli.parts.__all__)


def as_printed(translations):
    return [
        [{k: v for k, v in vars(h).items() if v is not None} for h in each.hypotheses]
        for each in translations
    ]


def test_generate_gives_the_commands_nbest_lists_scores_and_alignments(toy_run):
    flags = ["--input", "-", "--nbest", 3, "--print-alignment", "--ode-steps", 1]
    printed = succeed("generate", "--path", toy_run, *flags, stdin=b"uno dos\nseis\n").out.splitlines()
    translations = nodemt_cli.load(toy_run).generate(
        ["uno dos", "seis"], nbest=3, print_alignment=True, ode_steps=1
    )
    assert as_printed(translations) == [json.loads(line)["hypotheses"] for line in printed]
    assert (translations[0].text, translations[0].hypotheses[0].alignment) == ("one two", [0, 1])


def test_references_get_the_scores_that_the_search_gives_them(toy_run):
    model = nodemt_cli.load(toy_run)
    right, wrong = model.score_references(["uno dos"] * 2, ["one two", "six"])
    assert wrong.score < right.score == pytest.approx(model.generate(["uno dos"])[0].score, abs=1e-5)
    with pytest.raises(nodemt_cli.InputError, match="2 lines but 1 references"):
        model.score_references(["uno", "dos"], ["one"])


@pytest.mark.parametrize("solver", [{}, {"ode_solver": "dopri5", "ode_rtol": 1e-4}])
@pytest.mark.parametrize("side", ["source", "target"])
def test_a_path_runs_from_the_cnn_to_the_words_vector(toy_run, side, solver):
    model, stored = nodemt_cli.load(toy_run), TranslationModel.load(toy_run / toy.BEST.name)
    paths = model.word_vectors(WORDS, side, times=np.linspace(0, 1, 3), **solver)
    assert paths.shape == (3, 3, 32)
    np.testing.assert_allclose(paths[:, 2], model.word_vectors(WORDS, side, **solver), atol=1e-4)
    words = getattr(stored.network, f"{side}_words")
    with torch.no_grad():
        fine = words.block.fine_path(words.cnn(spell(WORDS[:2], getattr(stored, side).characters)), 32)
    np.testing.assert_allclose(paths[:2, 0], fine[:, 0], atol=1e-5)
    assert np.linalg.norm(paths[:2, 1] - fine[:, 16].numpy()) < 0.05 * fine[:, 16].norm()


def test_a_word_of_several_tokens_gets_their_mean(toy_run):
    first, both, second = nodemt_cli.load(toy_run).word_vectors(["uno", "uno dos", "dos"], times=[0.5])
    np.testing.assert_allclose(both, (first + second) / 2, atol=1e-5)


def test_another_solver_serves_one_call_alone(toy_run):
    model = nodemt_cli.load(toy_run)
    trained = model.word_vectors(WORDS)
    fine = model.word_vectors(WORDS, ode_solver="rk4", ode_steps=64)
    errors = [
        np.linalg.norm(model.word_vectors(WORDS, ode_solver="euler", ode_steps=n) - fine) for n in (16, 32)
    ]
    assert errors[0] / errors[1] == pytest.approx(2, abs=0.2)  # Euler's method is of first order
    assert np.array_equal(model.word_vectors(WORDS), trained)


def test_solver_statistics(toy_run):
    model = nodemt_cli.load(toy_run)
    fixed = model.solver_statistics(WORDS, ode_solver="midpoint", ode_steps=2)
    assert fixed | {"error": 0} == {
        "solver": "midpoint",
        "nfe": 4,
        "times": [0, 0.25, 0.5, 0.75],
        "accepted_steps": 2,
        "rejected_steps": 0,
        "error": 0,
    }
    loose, tight = (
        model.solver_statistics(WORDS, ode_solver="bosh3", ode_rtol=x, ode_atol=x) for x in (0.1, 1e-4)
    )
    assert loose["nfe"] < tight["nfe"] == 1 + 3 * (tight["accepted_steps"] + tight["rejected_steps"])
    assert tight["error"] < loose["error"]
    assert tight["error"] < fixed["error"]


def test_mistakes_about_the_ode(train, toy_run):
    train("--max-update", 1, arch="baseline")
    ode, highway = nodemt_cli.load(toy_run), nodemt_cli.load(toy.RUN)
    for mistake, message in [
        (lambda: ode.word_vectors(WORDS, times=[0, 2]), "from 0 to 1"),
        (lambda: ode.word_vectors(WORDS, times=0.5), "list of numbers"),
        (lambda: ode.word_vectors(WORDS, solver="rk4"), "Did you mean 'ode_solver'"),
        (lambda: ode.solver_statistics([]), "at least one word"),
        (
            lambda: ode.translate(
                ["uno"], ode_solver="dopri5", ode_rtol=1e-7, ode_atol=1e-9, ode_max_steps=2
            ),
            "Raise --ode-max-steps",
        ),
        (lambda: highway.word_vectors(WORDS, times=[0]), "no paths"),
        (lambda: highway.translate(["uno"], ode_steps=4), "'baseline' has none"),
    ]:
        with pytest.raises(nodemt_cli.NodemtError, match=message):
            mistake()
