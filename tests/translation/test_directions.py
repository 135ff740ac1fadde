"""A direction is chosen above the back end, which sees only a tag."""

import pytest
from scripted import ScriptedBackend, copying, translator_for

from nodemt_cli.core.errors import UsageError
from nodemt_cli.data.profile import LanguageProfile
from nodemt_cli.data.routes import Route
from nodemt_cli.text.languages import Direction
from nodemt_cli.translation.request import Request


@pytest.fixture
def backend():
    """It copies its input, tag and all."""
    backend = ScriptedBackend(copying)
    pairs = [("es", "en"), ("es", "pt-BR"), ("en", "es")]
    backend.routes = [
        Route(Direction(*pair), (f"<to {pair[1]}>",), *[LanguageProfile()] * 2) for pair in pairs
    ]
    return backend


@pytest.mark.parametrize(
    ("options", "tag"),
    [
        ({"target_lang": "pt"}, "<to pt-BR>"),
        ({"source_lang": "eng"}, "<to es>"),
        ({"source_lang": "es-MX", "target_lang": "en"}, "<to en>"),
    ],
)
def test_the_tag_reaches_the_model_and_not_the_user(backend, options, tag):
    (line,) = translator_for(backend, print_alignment=True, as_is=True, **options).translate([Request("a b")])
    assert backend.seen == [[tag, "a", "b"]]
    assert (line.text, line.source_tokens) == ("a b", ["a", "b"])
    assert line.hypotheses[0].alignment == [0, 1]
    assert len(line.hypotheses[0].token_scores) == 3


def test_each_piece_of_a_long_line_has_the_tag_and_a_blank_line_has_none(backend):
    backend.max_source_len = 3
    found = translator_for(backend, as_is=True, target_lang="en").translate(map(Request, ["a b c", ""]))
    assert [line.text for line in found] == ["a b c", ""]
    assert backend.seen == [["<to en>", "a", "b"], ["<to en>", "c"]]


def test_only_the_first_long_lines_get_a_warning(backend, caplog):
    backend.max_source_len = 3
    list(translator_for(backend, as_is=True, target_lang="en").translate([Request("a b c")] * 9))
    assert len(caplog.messages) == 5
    assert caplog.messages[-1].endswith("in 2 pieces. Later long lines get no warning.")


def test_another_variety_is_not_passed_off_as_the_one_asked_for(backend):
    with pytest.raises(UsageError, match="does not translate to pt-PT"):
        translator_for(backend, target_lang="pt-PT")


def test_a_model_of_one_direction_checks_the_flags_too():
    assert translator_for(ScriptedBackend(), source_lang="spa").direction == Direction("es", "en")
    with pytest.raises(UsageError, match="It translates es to en"):
        translator_for(ScriptedBackend(), target_lang="de")
