from pathlib import Path

import pytest
import toy

import nodemt_cli
from nodemt_cli.translation.apostrophes import with_usual_apostrophes

STORED = Path(__file__).parents[1] / "stored" / "v1" / "checkpoints" / "checkpoint_last.pt"


def language(*tokens):
    return toy.language("en", tokens)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I don’t know l’homme, Oʼneil or the 1990’s.", "I don't know l'homme, O'neil or the 1990's."),
        ("The dogs’ bowl costs 1’000.", "The dogs' bowl costs 1’000."),
        ("‘I don’t’, she said.", "‘I don't’, she said."),
    ],
)
def test_apostrophes_are_straightened_but_not_quotes(text, expected):
    assert with_usual_apostrophes(text, language("a", "￭'t", "￭’￭")) == expected


def test_a_model_that_learned_curly_ones_gets_those():
    assert with_usual_apostrophes("l'eau et l’air", language("￭’￭", "a", "l'￭")) == "l’eau et l’air"


def test_an_old_checkpoint_reads_both_alike_unless_as_is():
    model, lines = nodemt_cli.load(STORED), ["uno d’os tres", "uno d'os tres"]
    curly, straight = model.generate(lines)
    assert (curly.source_tokens, curly.text) == (straight.source_tokens, straight.text)
    assert "￭’￭" in model.generate(lines, as_is=True)[0].source_tokens
