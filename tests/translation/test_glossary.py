from pathlib import Path

import pytest
from scripted import ScriptedBackend, translator_for, word_by_word

from nodemt_cli.translation.glossary import Glossary, find_terms
from nodemt_cli.translation.request import Request


@pytest.fixture
def translate(tmp_path):
    def translate(table, line="El coche", **backend):
        (path := Path(tmp_path, "terms.csv")).write_text(table)
        return next(translator_for(ScriptedBackend(**backend), glossary=path).translate([Request(line)]))

    return translate


@pytest.mark.parametrize(
    "rows",
    [
        "coche,car,forbidden\ncoche,auto,preferred",
        "coche,car,deprecatedTerm-admn-sts\ncoche,auto,",
        "coche,car,admitted\ncoche,auto,Preferred",
        "coche,car,Do not use\ncoche,auto,approved",
    ],
)
def test_a_status_column_is_honoured(translate, caplog, rows):
    assert translate(f"es,en,Status\n{rows}\n").text == "The auto"
    assert not caplog.records


def test_a_forbidden_term_is_avoided_or_reported(translate):
    def other(tokens):
        return [(token.replace("car", "auto"), n) for token, n in word_by_word(tokens)]

    table = "es,en,status\ncoche,car,forbidden\n"
    assert translate(table, alternatives=[other]).text == "The auto"
    assert translate(table).problems == ['"El coche": the translation has the forbidden term "car"']


@pytest.mark.parametrize(
    ("rows", "warning"),
    [
        ("coche,auto,\ncoche,bus,", "line 3: 'coche' is 'bus' here but 'auto' at line 2, which is used."),
        (
            "coche,bus,\ncoche,auto,\ncoche,bus,forbidden",
            "line 2: 'bus' is not used, since line 4 forbids it.",
        ),
        ("coche,auto,vale", "line 2: the status 'vale' is unknown"),
    ],
)
def test_a_conflict_is_settled_and_reported(translate, caplog, rows, warning):
    assert translate(f"es,en,status\n{rows}\n").text == "The auto"
    assert warning in caplog.text


@pytest.mark.parametrize(("letters", "found"), [("+'", ["ki"]), ("", ["ki", "ki", "ki"])])
def test_a_term_does_not_match_inside_a_word_of_the_languages_own_letters(letters, found):
    glossary, text = Glossary([("ki", "house")], letters=letters), "h+ki 'ki ki"
    assert [text[start:end] for start, end, *_ in find_terms(text, [glossary], letters)] == found
