"""A file of the wrong kind gets a message with its format, and a remedy for the command that was run."""

import io
import json
import zipfile
from pathlib import Path

import openpyxl
import pytest

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.bilingual import read_side_table
from nodemt_cli.formats.files.lines import read_lines
from nodemt_cli.text.languages import Direction

pytestmark = pytest.mark.usefixtures("nodemt")  # for its working folder

ES_EN = ("preprocess", "-s", "es", "-t", "en")


def zipped(*names):
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, "x")
    return saved.getvalue()


DOCUMENTS = {
    "docx": (zipped("[Content_Types].xml", "word/document.xml"), "DOCX"),
    "odt": (zipped("mimetype", "content.xml"), "OpenDocument"),
    "pdf": (b"%PDF-1.7\n", "PDF"),
    "rtf": (b"{\\rtf1 Hola}\n", "RTF"),
    "html": (b"<!DOCTYPE html>\n<p>Hola</p>\n", "HTML"),
    "json": (b'{\n "greeting": "Hola"\n}\n', "JSON"),
}
CORPORA = {
    "tmx": (b'<?xml version="1.0"?>\n<tmx><seg>a</seg></tmx>', "TMX"),
    "po": (b'msgid "Hello"\nmsgstr "Hola"\n', "PO"),
    "xlsx": (zipped("[Content_Types].xml", "xl/workbook.xml"), "xlsx"),
    "tsv": (b"Hola\tHello\n", "table"),
    "csv": (b"es,en\nHola,Hello\n", "table"),
    "jsonl": (b'{"es": "Hola"}\n', "JSON Lines"),
}
OTHERS = {"pt": (zipped("archive/data.pkl", "archive/version"), "checkpoint"), "bin": (bytes(99), "binary")}
SUBTITLES = {"srt": (b"1\n00:00:01,000 --> 00:00:02,000\nHola\n", "subtitle")}
KINDS = DOCUMENTS | CORPORA | OTHERS | SUBTITLES


def save(name):
    content, format = KINDS[name.rpartition(".")[2]]
    Path(name).write_bytes(content)
    return format


@pytest.mark.parametrize("suffix", DOCUMENTS)
@pytest.mark.parametrize("flags", ["--trainpref guia", "--trainpref guia.es.{}", "--corpus guia.es.{}"])
def test_preprocess_sends_documents_to_align(nodemt, suffix, flags):
    format, _ = save(f"guia.es.{suffix}"), save(f"guia.en.{suffix}")
    result = nodemt(*ES_EN, *flags.format(suffix).split())
    assert result.code == 2
    assert format in result.err
    assert "nodemt align" in result.err


def test_the_align_command_names_both_documents(nodemt):
    for code in ("es", "en"):
        Path(f"train.{code}.md").write_text("# Hola\n")
    assert "nodemt align train.es.md train.en.md -s es -t en -o pairs.tmx" in nodemt(*ES_EN).err


@pytest.mark.parametrize("suffix", CORPORA)
def test_preprocess_sends_a_bilingual_file_to_its_flag(nodemt, suffix):
    format = save(f"dev.{suffix}")
    error = nodemt(*ES_EN, "--corpus", "other.tsv", "--validpref", "dev").err
    assert format in error
    assert "--valid-corpus" in error


def test_preprocess_sends_a_file_of_one_language_to_its_flag(nodemt):
    Path("carta.es.txt").write_text("Hola\n")
    assert "give carta to --trainpref" in nodemt(*ES_EN, "--corpus", "carta.es.txt").err


@pytest.mark.parametrize("suffix", KINDS)
def test_generate_and_score_are_offered_no_flag_of_preprocess(nodemt, suffix):
    format = save(name := f"file.{suffix}")
    with pytest.raises(InputError, match=format) as error:
        list(read_lines(name, part="src"))
    assert "--" not in str(error.value)
    assert ("nodemt translate" in str(error.value)) == (suffix in ("docx", "html", "json", "po", "srt"))
    if suffix not in SUBTITLES:
        assert f"{name} is {error.value.kind.name}. Give" in nodemt("score", "--sys", name, "--ref", name).err


@pytest.mark.parametrize(
    ("name", "text"), [("a.csv", "Yes, please\nNo\n"), ("a.en", '{"intent": 1}\n'), ("a.en", "one\ttwo\n")]
)
def test_sentences_that_resemble_a_format_are_read(name, text):
    Path(name).write_text(text)
    assert list(read_lines(name)) == text.splitlines()


def test_any_text_can_be_read_as_it_is():
    save("page.html")
    assert list(read_lines("page.html", as_is=True)) == ["<!DOCTYPE html>", "<p>Hola</p>"]


def side_table(name, columns=()):
    rows = read_side_table(Path(name), Direction("es", "en"), columns, ["Status"], "--glossary-columns")
    return [(source, target, status) for (_, source, target, _), status in rows]


@pytest.mark.parametrize("suffix", DOCUMENTS | OTHERS | SUBTITLES)
def test_a_glossary_of_the_wrong_kind_is_asked_to_be_a_table(suffix):
    format = save(f"terms.{suffix}")
    with pytest.raises(InputError, match=f"{format}.* Give a table"):
        side_table(f"terms.{suffix}")


@pytest.mark.parametrize(
    "content", [b"a,b;c\nd,e;f\n", "Кошка в доме,Замечательно\n".encode("cp1251"), b"<?xml ?><a/>", b"a\n"]
)
def test_a_glossary_is_offered_no_flag_of_preprocess(content):
    Path("terms").write_bytes(content)
    with pytest.raises(InputError, match="Give a table") as error:
        side_table("terms", ["es", "en"])
    assert " -" not in str(error.value).replace("--glossary-columns", "")


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("STATUS;es;en\nforbidden;tienda;store\n", []),
        ("tienda\tstore\tforbidden\n", ["es", "en", "status"]),
        ("sourceLang,targetLang,sourceString,targetString,status\nes,en,tienda,store,forbidden\n", []),
        (json.dumps({"es": "tienda", "en": "store", "status": "forbidden"}), []),
        (json.dumps({"a": "tienda", "b": "store", "status": "forbidden"}), ["es", "en"]),
        (json.dumps({"translation": {"es": "tienda", "en": "store"}, "status": "forbidden"}), []),
    ],
)
def test_a_side_table_gives_a_further_column(text, columns):
    Path("terms").write_text(text)
    assert side_table("terms", columns) == [("tienda", "store", "forbidden")]


def test_a_workbook_gives_a_further_column():
    book = openpyxl.Workbook()
    for row in [("es", "en", "status"), ("tienda", "store", "forbidden"), ("llave", "key")]:
        book.active.append(row)
    book.save("terms.xlsx")
    assert side_table("terms.xlsx") == [("tienda", "store", "forbidden"), ("llave", "key", "")]
