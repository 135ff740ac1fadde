import csv
from pathlib import Path

import pytest
from documents_of import CAR, FILE, HELLO, PO_HEADER, ROME, edit, read, review, segments, write
from lxml import html


@pytest.fixture
def memory(translate):
    Path("old.csv").write_text(f"es,en\n{FILE},Load it.\nAna vio el coche ya.,Ana has seen the car.\n")
    return "--memory", "old.csv"


def test_the_review_has_each_segments_place_origin_and_close_match_with_the_worst_first(translate, memory):
    write("a.md", FILE, HELLO, CAR, "Nada de esto se traduce nunca bien.")
    translate("a.md", *memory)
    edit("a.en.md", "Hello", "Hi")
    translate("a.md", *memory, "--review", "review.csv")
    rows = review()
    assert [(row["place"], row["origin"]) for row in rows] == [
        ("line 7", "model"),
        ("line 5", "model"),
        ("line 1", "memory"),
        ("line 3", "correction"),
    ]
    assert rows[0]["checks"]
    assert "Ana has seen the car." in rows[1]["close match"]
    assert rows[3]["en"] == "Hi Tom."


def test_users_text_stays_text(translate):
    texts = ['=HYPERLINK("http://a","Hola")', "@Ana vio", "+Hola", "-Hola", "<script>Hola</script> & Tom"]
    Path("=a.txt").write_text("\n\n".join(texts))
    translate("=a.txt", "--review", "review.csv")
    assert not any(cell.startswith(tuple("=+-@\t\r")) for row in review() for cell in row.values())
    translate("=a.txt", "--review", "review.html")
    page = html.parse("review.html")
    assert not page.xpath("//td/*")
    assert sorted(page.xpath("//td[3]/text()")) == sorted(texts)


@pytest.mark.parametrize(("delimiter", "encoding"), [(",", "utf-8-sig"), (";", "cp1252"), ("\t", "utf-16")])
def test_an_edited_review_is_a_memory_with_its_markup(translate, delimiter, encoding):
    Path("a.html").write_text(f"<p>Abre el <a href=1>archivo</a> <code>x</code><p>-Adiós Ana<p>{CAR}")
    translate("a.html", "--review", "review.csv")
    rows = review()
    for row in rows:
        row["en"] = row["en"].replace("Open", 'Load, "é";').replace("Goodbye", "Bye")
    with Path("review.csv").open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=delimiter, quoting=csv.QUOTE_MINIMAL)
        writer.writeheader()
        writer.writerows(rows)
    assert "--review" in translate("a.html", "--review", "review.csv", code=2).err
    assert (
        "input"
        in translate("a.html", "--review", "review.csv", "--memory", "review.csv", "--force", code=2).err
    )
    Path("model.pt").write_text("auto")
    translate("a.html", "--memory", "review.csv")
    expected = '<p>Load, "é"; the <a href=1>file</a> <code>x</code><p>-Bye Ana<p>Ana saw the auto.'
    assert Path("a.en.html").read_text() == expected


@pytest.mark.parametrize("edited", ["Load it", "Load {x1} in {x4}", "In {x3} load {x1}", "Load {x1} | {x3}"])
def test_an_edited_row_that_cannot_be_used_is_reported(translate, edited):
    write("a.json", "Abre %s en %s")
    Path("edited.csv").write_text(f"es,en\nAbre {{x1}} en {{x3}},{edited}\n")
    assert "is not used" in translate("a.json", "--memory", "edited.csv", "--review", "review.csv").err
    assert read("a.en.json") == ["Open %s in %s"]
    assert "is not used" in review()[0]["checks"]


@pytest.mark.parametrize(
    "entry",
    [
        ("Hay {n, plural, one {# pez} other {# peces}}.", "See {n, plural, one {# cod} other {# cods}}."),
        ("{g, select, f {Ella y {a}} other {Él}}", "{g, select, f {{a} and she} other {He}}"),
        ("un pez | {n} peces", "a cod | {n} cods"),
        ("{0} nada|[1,*] :n peces", "{0} none|[1,*] :n cods"),
        ("_Vaciar", "Remo_ve"),
        ("Guar_dar", "Loa_d"),
        ("Abrir (&A)", "Lo&ad"),
    ],
)
def test_a_message_with_forms_or_an_access_key_is_taken_from_the_memory(translate, entry):
    write("a.json", entry[0])
    Path("old.tsv").write_text("es\ten\n" + "\t".join(entry), encoding="utf-8")
    translate("a.json", "--memory", "old.tsv")
    assert f'"{entry[1]}"' in Path("a.en.json").read_text(encoding="utf-8")


def test_a_review_is_refused_before_any_work(translate, backend):
    write("a.html", CAR)
    assert ".csv or .html" in translate("a.html", "--review", "review.txt", code=2).err
    assert "place of a translation" in translate("a.html", "--review", "a.en.html", code=2).err
    assert "overwrite the input" in translate("a.html", "--review", "a.html", code=2).err
    assert backend.seen == []


@pytest.mark.parametrize(
    ("suffix", "of_memory", "of_model"),
    [
        ("po", "\n\nmsgctxt", "#, fuzzy"),
        ("xlf", 'state="translated" state-qualifier="leveraged-tm"', 'state-qualifier="mt-suggestion"'),
        ("xliff", 'subState="nodemt:memory"', 'subState="nodemt:needs-review"'),
        ("sdlxliff", 'conf="Translated" origin="tm"', 'conf="Draft" origin="mt"'),
    ],
)
def test_bilingual_files_are_marked_by_origin(translate, memory, suffix, of_memory, of_model):
    write(f"a.{suffix}", FILE, ROME)
    translate(f"a.{suffix}", *memory)
    found = [(segment.plain, segment.state) for segment in segments(f"a.en.{suffix}")]
    assert found == [("Load it.", "translated"), ("Tom saw Rome.", "")]
    assert Path(f"a.en.{suffix}").read_text().count(of_memory) == 1
    assert Path(f"a.en.{suffix}").read_text().count(of_model) == 1


def test_a_stale_entry_loses_its_fuzzy_mark_to_the_memory(translate, memory):
    Path("a.po").write_text(
        f'{PO_HEADER}\n#, fuzzy, c-format\n#| msgid "Abre."\nmsgid "{FILE}"\nmsgstr "Open."\n'
    )
    translate("a.po", *memory)
    assert Path("a.en.po").read_text() == f'{PO_HEADER}\n#, c-format\nmsgid "{FILE}"\nmsgstr "Load it."\n'


def test_a_locked_trados_segment_stays_empty(translate):
    write("a.sdlxliff", FILE, ROME)
    edit("a.sdlxliff", '<sdl:seg id="1"', '<sdl:seg locked="true" id="1"')
    translate("a.sdlxliff")
    assert read("a.en.sdlxliff") == ["Open the file."]
