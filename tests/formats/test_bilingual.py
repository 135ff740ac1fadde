import csv
import io
import json
import zipfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.bilingual import read_bilingual
from nodemt_cli.formats.files.lines import read_lines
from nodemt_cli.text.languages import Direction, language_of

EN_ES = Direction("en", "es")
PAIRS = [("Tea & milk", "Té y leche"), ('Say "no", Ana', 'Di "no", Ana')]


def usable(path, direction=EN_ES, **options):
    return [
        (source, target) for _, source, target, bad in read_bilingual(path, direction, **options) if not bad
    ]


@pytest.fixture
def save(tmp_path):
    def save_text(text):
        (tmp_path / "corpus").write_text(text, "utf-8", newline="")
        return tmp_path / "corpus"

    return save_text


TMX = """<?xml version="1.0"?>
<!DOCTYPE tmx SYSTEM "tmx14.dtd">
<tmx><header/><body>
<tu><note>A note</note>
<tuv xml:lang="EN-US"><seg>Tea &amp; <bpt>&lt;b></bpt>milk<ept>&lt;/b></ept></seg></tuv>
<tuv xml:lang="fr"><seg>Thé</seg></tuv><tuv xml:lang="es-419"><seg>Té y <hi>leche</hi></seg></tuv></tu>
<tu><tuv xml:lang="en"><seg>Alone</seg></tuv></tu>
<tu><tuv lang="es"><seg>Di "no", Ana</seg></tuv><tuv lang="en"><seg><![CDATA[Say "no", Ana]]></seg></tuv></tu>
</body></tmx>"""
XLIFF_1 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file source-language="en" target-language="es">
<body><trans-unit><source>Tea &amp; <g>milk</g></source><target>Té y leche<x/></target>
<alt-trans><target>Otra</target></alt-trans></trans-unit>
<trans-unit><source>New</source><target state="needs-translation">New</target></trans-unit>
<group><trans-unit><source>Say "no", Ana</source><target>Di "no", Ana</target></trans-unit></group>
</body></file></xliff>"""
XLIFF_2 = """<xliff version="2.0" srcLang="es" trgLang="en"><file><unit>
<segment><source>Té y leche</source><target>Tea &amp; milk</target></segment>
<ignorable><source> </source></ignorable>
<segment><source>Di "no", Ana</source><target>Say "no", Ana</target></segment></unit></file></xliff>"""
PO = r"""# A comment
msgid ""
msgstr "Language: es_MX\n"

#, fuzzy
msgid "Doubt"
msgstr "Duda"

msgctxt "menu"
msgid "Tea & "
"milk"
msgid_plural "Say \"no\", Ana"
msgstr[0] "Té y leche"
msgstr[1] "Di \"no\", Ana"

#~ msgid "Old"
#~ msgstr "Viejo"
"""
BODY = 'Tea & milk,Té y leche\n"Say ""no"", Ana","Di ""no"", Ana"\n'
FILES = {
    "tmx": TMX,
    "xliff-1.2": XLIFF_1,
    "xliff-2": XLIFF_2,
    "po": PO,
    "flat-json": "".join(json.dumps({"id": 1, "ES": es, "English": en}) + "\n\n" for en, es in PAIRS),
    "json-array": json.dumps([{"translation": {"en": en, "es": es}} for en, es in PAIRS], indent=1),
    "excel-hint": "sep=,\neng,spa\n" + BODY,
    "titles": "My phrases, 2024\n,\n\nEnglish text,Spanish (Mexico)\n" + BODY,
    "repeated-header": "en,es\nen,es\n" + BODY,
    "raw-tsv": "en\tes\n" + "".join(f"{en}\t{es}\n" for en, es in PAIRS),
    "languages-by-row": "sourceLang|targetLang|sourceString|targetString\nen|fr|Tea|Thé\n"
    + "".join(f"en|es_XX|{en}|{es}\n" for en, es in PAIRS),
}


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_every_format_gives_the_same_pairs(save, kind, end):
    assert usable(save(FILES[kind].replace("\n", end))) == PAIRS


cells = st.text('ab é,;|"\t\n', max_size=8).map(lambda text: f"x{text}x")


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    pairs=st.lists(st.tuples(cells, cells), min_size=1, max_size=6),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_tables_as_spreadsheets_write_them(tmp_path_factory, pairs, delimiter, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("en", "es"), *pairs])
    path = tmp_path_factory.getbasetemp() / "table"
    path.write_bytes(text.getvalue().encode())
    words = [tuple(cell.split() for cell in pair) for pair in pairs]
    assert [tuple(cell.split() for cell in pair) for pair in usable(path)] == words


def test_a_quoted_cell_may_span_the_end_of_the_sample(save):
    path = save("en\tes\n" + 'Tea\t"Té\nverde"\n' * 150)
    assert usable(path) == [("Tea", "Té\nverde")] * 150


def test_quotes_in_plain_tsv_swallow_no_line(save):
    pairs = [('"Come in.', "Entra."), ("Sit.", "Siéntate."), ("Eat.", 'Come."'), ('"Yes."', '"Sí."')]
    assert usable(save("".join(f"{en}\t{es}\n" for en, es in pairs)), columns=["en", "es"]) == pairs


@pytest.mark.parametrize("delimiter", ",;|")
@pytest.mark.parametrize("title", ["", "My phrases\n"])
def test_the_separator_of_a_table_without_a_header(save, delimiter, title):
    pairs = [("He said, 'go', and left", "Dijo: 've'; se fue"), ("Tom's tea", "El té de Tom"), *PAIRS]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(pairs)
    assert usable(save(title + text.getvalue()), columns=["en", "es"])[-4:] == pairs


def test_columns_skip_a_column_and_a_plain_header(save):
    path = save("id;source;target\n1;Tea;Té\n")
    assert usable(path, columns=["-", "en", "es"]) == [("Tea", "Té")]
    assert usable(save('{"src": "Tea", "tgt": "Té"}\n{"tgt": "7", "src": 7}'), columns=["en", "es"]) == [
        ("Tea", "Té"),
        ("7", "7"),
    ]


def test_a_row_with_a_stray_separator_is_dropped_not_shifted(save):
    assert list(read_bilingual(save("en,es\nYes, please,Sí\nNo,No\n"), EN_ES)) == [
        (2, "", "", "extra_columns"),
        (3, "No", "No", ""),
    ]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("Tea\tTé\n", {}, "--columns"),
        ("es,en\nTé,Tea\n", {"columns": ["en", "es"]}, "line 1: the header"),
        ("id,en,es\n1,Tea,Té\n", {"columns": ["en", "es"]}, "line 1: the header"),
        ("en,es-ES,es-MX\na,b,c\n", {}, "'es-ES' or 'es-MX'"),
        ("a,b;c\nd,e;f\n", {"columns": ["en", "es"]}, "--delimiter"),
        ("Yes, please.\nNo.\nWell, well, well.\n", {"columns": ["en", "es"]}, "--delimiter"),
        ("en,de\nYes, please,Ja\n", {}, "'en', 'de'"),
        ("Tea\nMilk\n", {"columns": ["en", "es"]}, "needs 2 columns"),
        ('en,es\na,b\n"c,d\ne,f\n', {}, "line 3: a quote"),
        ('{"en": "a", "es": "b"}\n{"en": "c",\n', {}, "line 2: not valid JSON"),
        ('{"en": "a", "de": "b"}\n', {}, "'en', 'de'"),
        ('// Mine\n{"en": "a", "es": "b"}\n', {}, "line 1: not valid JSON"),
        ('// Mine\n[\n{"en": "a", "es": "b"}]\n', {}, "line 1: not valid JSON"),
        ('[\n{"en": "a", "es": "b"},\n{"en": "c", "es": "d"}', {}, "line 3: not valid JSON"),
        (TMX[:-20], {}, "line 8: not well-formed"),
        ('<!DOCTYPE tmx [<!ENTITY a "aaaa">]><tmx>&a;</tmx>', {}, "entities are not expanded"),
        (TMX.replace("&amp;", "&nbsp;"), {}, "&nbsp;"),
        ("<tmx>" + "<a>" * 300, {}, "nest"),
        ('msgid "a"\nmsgstr "b"\n', {}, "--columns"),
        ('msgid "a"\nmsgstr "b"\nnonsense\n', {}, "line 3"),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused(save, text, options, message):
    with pytest.raises(InputError, match=message):
        usable(save(text), **options)


def test_a_dtd_is_not_read(save, tmp_path):
    (tmp_path / "local.dtd").write_text("not a DTD, so reading it would fail")
    assert usable(save(TMX.replace("tmx14.dtd", (tmp_path / "local.dtd").as_uri()))) == PAIRS


def test_a_workbook_gives_every_sheet_with_both_languages(tmp_path, caplog):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheets = {
        "A": [["Title"], [], [None, "Spanish", "EN"], [None, "Té", "Tea"]],
        "B": [["en", "es"], [7, 7.5]],
    }
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    assert usable(tmp_path / "book.xlsx") == [("Tea", "Té"), ("7", "7.5")]
    assert "'Sheet' does not have both" in caplog.text


def test_a_zip_with_a_file_for_each_language(tmp_path):
    with zipfile.ZipFile(tmp_path / "opus.zip", "w") as archive:
        for name, text in {
            "x.en-es.en": "Tea\n",
            "x.en-es.es": "Té\n",
            "x.en-es.ids": "1\n",
            "README": "",
        }.items():
            archive.writestr(name, text)
    assert usable(tmp_path / "opus.zip") == [("Tea", "Té")]


@pytest.mark.parametrize(
    "label", ["ES", "spa", "es_XX", "es-419", "spa_Latn", "SPANISH", "Español", "Target (es)"]
)
def test_names_of_a_language(label):
    assert language_of(label) == "es"


def test_sentences_name_no_language():
    assert {language_of(text) for text in ("I speak Spanish", "Spanish.", "es una casa", "")} == {None}


@pytest.mark.parametrize(
    ("name", "target", "columns", "pairs"),
    [
        ("tico19-terms.en-es.csv", "es", [], 306),
        ("tico19.en-es.tmx", "es", [], 3071),
        ("validators.es.xlf", "es", [], 116),
        ("django-rest-framework.es.po", "es", [], 118),
        ("wmt_en_ro.val.jsonl", "ro", [], 16),
        ("eng_-french.csv.zip", "fr", [], 175_621),
        ("fra-eng.zip", "fr", ["en", "fr"], 167_130),
        ("spa-eng.zip", "es", ["en", "es"], 118_964),
    ],
)
def test_real_bilingual_files(shared_data, name, target, columns, pairs):
    assert len(usable(shared_data / "formats" / name, Direction("en", target), columns=columns)) == pairs


def test_real_sgml_and_xml(shared_data):
    paths = [path for path in (shared_data / "formats").iterdir() if path.suffix in (".sgm", ".xml")]
    assert sorted(len(list(read_lines(path))) for path in paths) == [75, 75, 888, 888]


@pytest.mark.parametrize("delimiter", ",;|")
def test_a_table_without_a_header_may_have_ragged_rows(save, delimiter):
    rows = ["one#uno", "two#dos#", "three#tres", "four#cuatro#x#y", "five#cinco"]
    path = save("\n".join(rows).replace("#", delimiter))
    pairs = read_bilingual(path, Direction("en", "es"), ["en", "es"])
    assert [source for _, source, _, dropped in pairs if not dropped] == ["one", "two", "three", "five"]
