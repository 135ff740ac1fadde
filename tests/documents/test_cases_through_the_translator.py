"""The sample files whose right result needs both the format's parser and the line translator."""

import json
from pathlib import Path

import pytest
from scripted import copying, unruly

from nodemt_cli.documents import SUFFIXES

CASES = Path(__file__).parents[1] / "cases" / "documents"


@pytest.fixture
def case(translate):
    def case(name, script):
        return translate(
            SUFFIXES[Path(name).suffix], (CASES / name).read_text(encoding="utf-8"), script, name=name
        )

    return case


def backwards(tokens):
    return copying(tokens)[::-1]


@pytest.mark.parametrize("script", [unruly, backwards])
@pytest.mark.parametrize(
    ("name", "spans"),
    [
        ("colon-placeholders.json", [":name", ":attribute", ":min", ":max", ":days", ":nombre", ":ciudad"]),
        ("messages.json", ["%n", "%L1", ":name", ":count", "{name}", "{count}", "%s", "#", " | "]),
        ("pipe-plurals.json", [" | ", "{count}", "{n}"]),
        ("argument-order.json", ["%s", "%1$s", "%2$s"]),
        ("accelerators.json", ["&", "_", "..."]),
        ("icu-apostrophes.arb", ["'{'nombre'}'", "''{name}''", "'#'", "#", "{n, plural, one {"]),
        ("not-text.arb", ['"casa.png"', '"boton_rojo"', '"cuenta/nueva"', '"dd/MM/yyyy"']),
        ("printf-grouping.po", ["%'d"]),
        ("ansi.po", ["\\033[1m", "\\033[0m", "%s"]),
        (
            "rst-roles.po",
            [" <https://example.org/libro>`_", ":ref:`", ":func:`abrir`", ":doc:`instalar`", "**"],
        ),
        ("double-backticks.po", [r"``[^\\t-\\x20]``", r"``abrir.exe \"D:\\Datos\" casa``"]),
        ("superscript.html", ["10<sup>3</sup>", "m<sup>2</sup>"]),
        ("line-break.json", ["\\n"]),
    ],
)
def test_syntax_comes_out_once_whatever_the_model_does(case, name, spans, script):
    source, result = (CASES / name).read_text(encoding="utf-8"), case(name, script)
    copies = 2 if name.endswith(".po") else 1  # a catalogue keeps its sources
    assert result != source
    assert {span: result.count(span) for span in spans} == {
        span: copies * source.count(span) for span in spans
    }


def test_numbers_get_the_targets_separators(case):
    result = json.loads(case("numbers.json", copying))
    assert list(result.values()) == ["Hay 3,500 libros.", "Pesa 1.250 kilos.", "Cuesta 1,250.50 euros."]


def test_a_number_alone_in_a_cell_gets_them_too_but_not_in_a_message(translate):
    assert translate("html", "<td>1.250,50<td>20") == "<td>1,250.50<td>20"
    assert translate("json", '["1.250,50"]') == '["1.250,50"]'


def test_a_label_gains_no_full_stop(case):
    result = case("labels.json", lambda tokens: [*copying(tokens), ("￭.", 0)])
    assert result == (CASES / "labels.json").read_text(encoding="utf-8")


def test_a_sentence_is_translated_whole_over_a_line_break(case):
    broken, whole = json.loads(case("line-break.json", backwards)).values()
    assert broken.split() == whole.split()


def test_an_arb_file_names_its_new_language(case):
    assert json.loads(case("app_es.arb", copying))["@@locale"] == "en"
