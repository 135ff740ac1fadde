import json

import pytest
from reading import read

from nodemt_cli.core.errors import InputError
from nodemt_cli.preprocessing.swaps import looks_swapped

pytestmark = pytest.mark.usefixtures("nodemt")  # for its working folder

PAIRS = [("Good tea", "Teh enak"), ("Cold milk", "Susu dingin")]


def table(header, row):
    return "\n".join([header, *(row.format(n, *pair) for n, pair in enumerate(PAIRS))])


@pytest.mark.parametrize(
    ("target", "text"),
    [
        ("id", table("id,en,id", "{0},{1},{2}")),
        ("id", table("id,English,Indonesian", "menu.drink,{1},{2}")),
        ("id", table("en,id,ind", "{1},row-{0},{2}")),
        ("no", table("No,English,Norwegian", "{0},{1},{2}")),
        ("id", "\n".join(json.dumps({"id": 7, "en": en, "indonesian": other}) for en, other in PAIRS)),
        ("id", "\n".join(json.dumps({"id": "7", "translation": {"en": a, "id": b}}) for a, b in PAIRS)),
    ],
)
def test_a_column_of_ids_is_no_language(target, text, caplog):
    assert (read(text, target), caplog.text) == (PAIRS, "")


@pytest.mark.parametrize(
    ("text", "target", "columns", "message"),
    [
        (table("", "{0}\t{1}\t{2}"), "es", "es,en", "--columns -,es,en"),
        (table("", "{0}\t{0}\t{1}\t{2}"), "es", "en,es", "--columns -,-,en,es"),
        (table("key,first,second", "doc_{0}:1,{1},{2}"), "es", "en,es", "--columns -,en,es"),
        (table("ID,English,Malay", "{0},{1},{2}"), "id", "", "column 1 is taken for id"),
        ('{"n": 1, "a": "Good tea", "b": "Buen té"}', "es", "en,es", "--columns -,en,es"),
    ],
)
def test_numbers_are_refused_if_another_column_has_text(text, target, columns, message):
    with pytest.raises(InputError, match=message):
        read(text, target, columns=columns.split(",") if columns else [])


@pytest.mark.parametrize(
    ("row", "columns", "message"),
    [
        ("{1}\t{2}\tCC-BY 2.0 Attribution: #{0}", ["-", "en", "es"], "a licence or a link. The text is in"),
        ("{1}\tspa\t{2}", ["en", "es"], "try --columns en,-,es"),
    ],
)
def test_other_columns_without_sentences_are_refused_too(row, columns, message):
    with pytest.raises(InputError, match=message):
        read(table("", row) * 3, columns=columns)


def test_numbers_get_a_warning_if_there_is_no_other_column(caplog):
    assert len(read(table("", "{0}\t{1}") * 3, columns=["en", "es"])) == 6
    assert "holds numbers" in caplog.text


def test_a_failed_formula_in_a_csv_file_is_empty():
    assert read("en,es\nTea,#N/A\n#REF!,Té\n#tea,#té\n") == [("Tea", ""), ("", "Té"), ("#tea", "#té")]


def test_a_stray_separator_where_rows_name_their_languages():
    header = "sourceLang,targetLang,sourceString,targetString\n"
    assert read(header + "en,es,Yes, please,Sí\nen,es,Tea,Té\n") == ["extra_columns", ("Tea", "Té")]


def test_too_many_columns_are_refused():
    with pytest.raises(InputError, match="limit of 1,000 columns"):
        read("en\tes" + "\ta" * 1000)
    assert read("en,es" + "," * 16_382 + "\nTea,Té") == [("Tea", "Té")]


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("fra", "Le chat est dans la maison et je ne le vois pas"),
        ("ru", "Кошка в доме, и я её не вижу"),
        ("zh-Hans", "猫在屋里，我看不见它"),
        ("gn", "Mbarakaja oĩ ogapýpe ha ndahechái chupe"),
        ("tgt", "Paka yuko ndani ya nyumba"),
    ],
)
def test_swapped_sides_are_told_by_script_or_by_common_words(code, text):
    sides = [["The cat is in the house and I do not see it"], [text]]
    assert looks_swapped(["en", code], sides[::-1])
    assert not looks_swapped(["en", code], sides)


def test_no_swap_is_seen_without_evidence():
    assert not looks_swapped(["en", "es"], [["No", "Los Angeles"] * 50, ["No", "Los Ángeles"] * 50])
    assert not looks_swapped(["src", "tgt"], [["el gato de la casa"], ["the cat of my house"]])
