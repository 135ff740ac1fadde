from pathlib import Path

import pytest
from scripted import ScriptedBackend, translator_for, word_by_word

from nodemt_cli.commands import translate as command


@pytest.fixture
def backend():
    """It translates word by word, and spells "car" as the file model.pt says."""

    def script(tokens):
        car = Path("model.pt").read_text()
        return [(car if word == "car" else word, position) for word, position in word_by_word(tokens)]

    return ScriptedBackend(script)


@pytest.fixture
def translate(nodemt, backend, monkeypatch):
    """Run the command over the scripted model. `backend.seen` has what this run decoded."""
    monkeypatch.setattr(
        command, "load_translator", lambda _, search, __: translator_for(backend, **vars(search))
    )
    Path("model.pt").write_text("car")

    def translate(*arguments, code=0):
        backend.seen.clear()
        outcome = nodemt("translate", *arguments, "--path", "model.pt")
        assert outcome.code == code, outcome.err
        return outcome

    return translate
