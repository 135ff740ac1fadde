import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from running import succeed

from nodemt_cli.alignment.folders import find_documents
from nodemt_cli.alignment.inputs import Input
from nodemt_cli.alignment.output import ScoredPair, write_tmx, write_tsv
from nodemt_cli.formats.bilingual import read_bilingual
from nodemt_cli.text.languages import Direction

ES_EN, DIRECTION = ("-s", "es", "-t", "en"), Direction("es", "en")
LETTER = ("align", "old/carta.es.txt", "old/carta.en.txt", *ES_EN)
SHOP = [
    ("Guía de la tienda", "Shop guide"),
    ("La tienda abre a las nueve. Cierra a las seis.", "The shop opens at nine and closes at six."),
    ("Puede pagar con tarjeta o en efectivo.", "You can pay by card or in cash."),
    ("Guarde el recibo.", "Keep the receipt."),
    ("Lo necesitará para devolver un producto.", "You will need it to return a product."),
    ("Los perros no pueden entrar.", "Dogs are not allowed in."),
    ("Gracias por su visita.", "Thank you for your visit."),
]


@pytest.fixture(autouse=True)
def documents(nodemt):
    shutil.copytree(Path(__file__).parent / "documents", "old")


def pairs(name="pairs.tmx"):
    return [
        (source.strip(), target.strip()) for _, source, target, _ in read_bilingual(Path(name), DIRECTION)
    ]


@pytest.mark.parametrize("output", ["pairs.tmx", "pairs.tsv"])
@pytest.mark.parametrize("target", ["carta.en.txt", "web.en.html"])
def test_two_documents_give_pairs_that_preprocess_reads(target, output):
    result = succeed("align", "old/carta.es.txt", f"old/{target}", *ES_EN, "-o", output)
    assert "8 of 8 es and 7 of 7 en" in result.err
    assert pairs(output) == SHOP
    assert "kept 7 of 7" in succeed("preprocess", *ES_EN, "--corpus", output).out


def test_the_command_that_preprocess_names_for_wrapped_text_works(nodemt):
    prefix = Path(__file__).parent.parent / "cases" / "input" / "wrapped"
    error = nodemt("preprocess", *ES_EN, "--trainpref", prefix).err
    succeed(*shlex.split(error.partition("run nodemt ")[2].partition(" and give")[0]))
    assert pairs() == [("La tienda abre a las nueve de la mañana.", "The shop opens at 9 a.m."), *SHOP[-2:]]


def test_a_short_document_may_lack_a_sentence():
    letter = Path("old/carta.en.txt")
    letter.write_text(letter.read_text().replace("Shop guide", ""))
    succeed(*LETTER)
    assert pairs() == SHOP[2:]  # the first pair is unsure, as it might include the title


def test_a_sentence_that_runs_over_cues_is_whole():
    succeed("align", "old/film.es.srt", "old/film.en.srt", *ES_EN)
    assert pairs()[0] == ("Ayer compré un coche rojo muy viejo.", "Yesterday I bought a very old red car.")


def test_a_folder_goes_on_past_files_that_fail(nodemt):
    shutil.copy("old/film.es.srt", "old/other.es.srt")
    shutil.copy("old/web.en.html", "old/other.en.html")
    for name in ("broken.es.docx", "broken.en.docx", "alone.es.md"):
        Path("old", name).write_text("PK")
    result = nodemt("align", "old", "old", *ES_EN)
    assert result.code == 2
    assert "alone.es.md" in result.err
    assert "broken.es.docx" in result.err
    assert "other.en.html do not look like translations" in result.err
    assert len(pairs()) == 2 * len(SHOP) + 6


@pytest.mark.parametrize(
    ("folders", "source", "target"),
    [
        ("es en", "es/a/guia-de-uso.md", "en/a/guia-de-uso.docx"),
        ("es en", "es/guide.spa.md", "en/guide_en-GB.md"),
        ("site site", "site/es/guide.md", "site/en/guide.md"),
        ("site site", "site/guide.es.md", "site/guide.md"),
        ("site site", "site/es.json", "site/en.json"),
        ("site site", "site/ES_guide.txt", "site/EN_guide.txt"),
        ("site site", "site/train.es", "site/train.en"),
        ("site site/en", "site/guide.md", "site/en/guide.md"),
    ],
)
def test_files_are_paired_by_name(folders, source, target):
    for path in map(Path, (source, target)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert find_documents(*map(Path, folders.split()), DIRECTION) == [(Path(source), Path(target))]


def test_json_messages_are_paired_by_key():
    Path("es.json").write_text(
        json.dumps({"a": "Abrir", "b": {"c": "Cerrar"}, "d": "Sola", "e": ["Uno", "Dos"]})
    )
    Path("en.json").write_text(json.dumps({"b": {"c": "Close"}, "a": "Open", "e": ["Two"]}))
    succeed("align", "es.json", "en.json", *ES_EN)
    assert pairs() == [("Abrir", "Open"), ("Cerrar", "Close")]


@pytest.mark.parametrize("english", ['msgid "open"\nmsgstr "Open"\n', 'msgid "open"\nmsgstr ""\n'])
def test_po_messages_are_paired_by_source_text(english):
    header = 'msgid ""\nmsgstr "Language: {}\\n"\n\n'
    Path("es.po").write_text(header.format("es") + 'msgid "open"\nmsgstr "Abrir"\n')
    Path("en.po").write_text(header.format("en") + english)
    succeed("align", "es.po", "en.po", *ES_EN)
    assert pairs() == [("Abrir", "Open" if "Open" in english else "open")]


def test_a_passage_that_was_left_untranslated_is_dropped():
    for code in ("es", "en"):
        with Path(f"old/carta.{code}.txt").open("a") as file:
            file.write("\nEste aviso legal sigue sin traducir.\n")
    succeed(*LETTER)
    assert pairs() == SHOP


@pytest.mark.parametrize(("write", "name"), [(write_tmx, "a.tmx"), (write_tsv, "a.tsv")])
def test_text_stays_text_in_the_output(write, name):
    texts = [('"Sí" & <b>', '=1+1 "a"'), ('"Todo"', "@all ]]>")]
    with Path(name).open("w", encoding="utf-8") as file:
        write([ScoredPair(*pair, 1, "a&b") for pair in texts], DIRECTION, file)
    assert pairs(name) == texts
    assert not any(
        cell.lstrip('"').startswith(("=", "@")) for cell in Path(name).read_text("utf-8").split("\t")
    )


def test_only_its_own_unedited_output_is_replaced(nodemt):
    succeed(*LETTER)
    succeed(*LETTER)
    assert "--force" in nodemt("align", "old/film.es.srt", "old/film.en.srt", *ES_EN).err
    Path("pairs.tmx").write_text("corrected")
    assert "--force" in nodemt(*LETTER).err
    succeed(*LETTER, "--force")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("old/carta.es.txt old/film.en.srt", "do not look like translations"),
        ("old/carta.es.txt old/web.es.html", "hold the same text"),
        ("old/carta.en.txt old/carta.es.txt", "Exchange -s and -t"),
        ("old/carta.es.txt old", "two files or two folders"),
        ("old/carta.es.txt absent.txt", "does not exist"),
        ("old/carta.es.txt empty.txt", "has no text"),
        ("old/carta.es.txt scan.pdf", "is a PDF"),
        ("old/carta.es.txt", "Name two documents"),
        ("old old -o pairs.xlsx", ".tmx or .tsv"),
        ("old old --encoder LaBSE", "pip install '.[align]'"),
    ],
)
def test_a_mistake_gets_a_message_and_no_file(nodemt, monkeypatch, arguments, message):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    Path("empty.txt").touch()
    Path("scan.pdf").write_text("%PDF-1.7")
    result = nodemt("align", *arguments.split(), *ES_EN)
    assert result.code == 2
    assert message in result.err
    assert not list(Path().glob("pairs.*"))


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("json", '{"open": "Abrir"}'),
        ("po", 'msgid ""\nmsgstr "Language: es\\n"\n\nmsgid "open"\nmsgstr "Abrir"\n'),
        (
            "xliff",
            '<xliff version="1.2"><file source-language="en" target-language="es"><body><trans-unit id="1">'
            "<source>open</source><target>Abrir</target></trans-unit></body></file></xliff>",
        ),
    ],
)
def test_a_catalogue_is_read_only_once_as_a_pipe_must_be(format, text):
    (path := Path("messages")).write_text(text)
    catalogue = Input(path, "es", format, None)
    path.write_text("")
    assert list(catalogue.messages().values()) == ["Abrir"]


@pytest.mark.parametrize("name", ["carta.md", "carta.html", "carta.txt"])
def test_a_guessed_encoding_gets_one_warning(nodemt, name):
    Path(name).write_bytes("El niño está aquí.".encode("cp1252"))
    assert nodemt("align", name, "old/carta.en.txt", *ES_EN).err.count("cp1252") == 1


def test_notes_for_developers_are_not_paired():
    for code, message in (("es", "Abrir"), ("en", "Open")):
        entries = [{"id": "open", "message": message, "description": "A button"}]
        Path(f"{code}.json").write_text(json.dumps(entries))
    succeed("align", "es.json", "en.json", *ES_EN)
    assert pairs() == [("Abrir", "Open")]
