import csv
import os
import stat
import zipfile

import pytest

from nodemt_cli.core.errors import InputError
from nodemt_cli.memory import read_memory, store
from nodemt_cli.text.languages import Direction

ES_EN = Direction("es", "en")


def write(path, *rows, header=("es", "en")):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def found(path, text, *more, direction=ES_EN):
    match = read_memory([path], direction).find(text, *more)
    return match and match.target


@pytest.mark.parametrize(
    ("source", "target", "text", "expected"),
    [
        ("Adiós, Ana.", "Bye, Ana.", "  Adio\u0301s,  Ana. ", "  Bye, Ana. "),
        ("Página 1 de 3", "Page 1 of 3", "Página 4 de 12", "Page 4 of 12"),
        ("Vence el 03/04/2020.", "Due 04/03/2020.", "Vence el 25/12/2021.", "Due 12/25/2021."),
        ("Hay 2 de 30 filas.", "Two of 30 rows.", "Hay 2 de 40 filas.", "Two of 40 rows."),
        ("La {a} de {b}", "{b}'s {a}", "La {b} de %(c)s", "%(c)s's {b}"),
        ("La %s de %s", "%2$s's %1$s", "La {x1} de {x3}", "{x3}'s {x1}"),
        ("Un <b>coche</b> rojo", "A red <b>car</b>", "Un <x1>coche</x1> rojo", "A red <x1>car</x1>"),
        ("Un <b>coche</b> rojo", "A red <b>car</b>", "Un coche rojo", "A red car"),
        ("Un coche rojo.", "A red car.", "<p><b>Un coche rojo.</b></p>", "<p><b>A red car.</b></p>"),
        ("Ve a https://a.org/1", "Go to https://a.org/1", "Ve a www.b.org", "Go to www.b.org"),
        ("&Abrir al 5%%", "&Open at 5%%", "Abrir al 5%", "Open at 5%"),
        ("Copiar && &pegar", "Copy && &paste", "Copiar && pegar", "Copy && paste"),
        ("_Abrir {file_name}", "{file_name}: _open", "Abrir {x1}", "{x1}: open"),
        ("Uno\ndos", "One\ntwo", "Uno dos", "One two"),
        ("Uno\ndos", "One\ntwo", "Uno\ndos", "One\ntwo"),
    ],
)
def test_an_entry_is_fitted_to_the_text(tmp_path, source, target, text, expected):
    assert found(write(tmp_path / "m.csv", (source, target)), text) == expected


@pytest.mark.parametrize(
    ("source", "target", "text"),
    [
        ("Abrir", "Open", "abrir"),
        ("Uno dos", "One two", "Uno\tdos"),
        ("Tengo 2 gatos.", "I have two cats.", "Tengo 3 gatos."),
        ("Van 3 de 3.", "Of 3, 3 are done.", "Van 2 de 5."),
        ("El 21 de mayo", "May 21st", "El 22 de mayo"),
        ("A las 9:00", "At 9:00 a.m.", "A las 17:00"),
        ("Son 5 km.", "It is 5 km (3 miles).", "Son 9 km."),
        ("Mide 1,5 m.", "It is 1.5 m.", "Mide 2,5 m."),  # with no way to respell the number
        ("Hay 1 virus.", "There is 1 virus.", "Hay 3 virus."),
        ("Un plan de 5 años", "A 5-year plan", "Un plan de 8 años"),
        ("La {a} de {b}", "{b}'s {a}", "La %s de %s"),
        ("Hola, {name}", "Hello", "Hola, {user}"),
        ("Hola, {name}", "Hello, {name}", "Hola, 3"),
        ("Tom &amp; Ana", "Tom &amp; Ann", "Tom %s Ana"),
        ("Un coche rojo", "A red car", "Un <b>coche</b> rojo"),
        ("Hola, {x1}", "Hello, {x2}", "Hola, {x1}"),
    ],
)
def test_a_doubtful_replacement_is_not_made(tmp_path, source, target, text):
    assert found(write(tmp_path / "m.csv", (source, target)), text) is None


def test_a_number_keeps_its_plural_form_in_the_target_language(tmp_path):
    path = write(tmp_path / "m.csv", ("Found 2 files", "Найдено 2 файла"), header=("en", "ru"))
    assert found(path, "Found 23 files", direction=Direction("en", "ru")) == "Найдено 23 файла"
    assert found(path, "Found 5 files", direction=Direction("en", "ru")) is None


@pytest.mark.parametrize(
    ("draft", "expected"),
    [
        ("Press <b>Keep</b> now, to <i>leave</i>.", "Press <b>Save</b> now and then <i>leave</i>."),
        ("Now <i>leave</i> by <b>keeping</b> it.", None),
    ],
)
def test_a_draft_shows_where_the_tags_belong(tmp_path, draft, expected):
    path = write(tmp_path / "m.csv", ("Pulsa Guardar y sal.", "Press Save now and then leave."))
    assert found(path, "Pulsa <b>Guardar</b> y <i>sal</i>.", {}, draft) == expected


def test_tokens_are_looked_up_as_the_text_behind_them(tmp_path):
    rows = [
        ("Usa make ya", "Use make now"),
        ("Borrar {user}", "Ban {user}"),
        ("Borrar {file}", "Delete {file}"),
    ]
    path = write(tmp_path / "m.csv", *rows)
    assert found(path, "Usa {x1} ya", {"{x1}": "make"}) == "Use {x1} now"
    assert found(path, "Usa {x1} ya", {"{x1}": "pip"}) is None
    assert found(path, "Borrar {x1}", {"{x1}": "{user}"}) == "Ban {x1}"


def test_conflicts_are_settled_and_reported(tmp_path):
    first = write(tmp_path / "a.csv", ("Sí", "Aye"), ("Sí", "Yes"), ("Paso 2", "Step 2"), ("No", "No"))
    second = write(tmp_path / "b.csv", ("Sí", "Yeah"), ("Paso 3", "Last step"), ("No", "No"))
    memory = read_memory([first, second], ES_EN)
    assert memory.find("Sí").target == "Yes"
    assert memory.find("Sí").problems == [
        'the memory has conflicting entries: a.csv, line 3 is used, not "Aye" from a.csv, line 2'
    ]
    assert memory.find("Paso 3").target == "Last step"
    assert not memory.find("No").problems


def test_the_closest_entry(tmp_path):
    rows = [
        ("El coche es rojo.", "Old."),
        ("El gato duerme.", "The cat sleeps."),
        ("El coche es rojo.", "New."),
    ]
    memory = read_memory([write(tmp_path / "m.csv", *rows)], ES_EN)
    match = memory.closest("El <x1>coche</x1> era rojo.")
    assert match.target == "New."
    assert 0.8 < match.score < 1
    assert memory.closest("Nadie vino ayer.") is None


def test_only_the_edited_rows_of_a_review_are_entries(tmp_path):
    rows = [("Sí", "Yes", "Yes"), ("Vale", "Fine", "Voucher"), ("No", "No", "")]
    path = write(tmp_path / "review.csv", *rows, header=("es", "en", "draft"))
    assert [found(path, text) for text in ("Sí", "Vale", "No")] == [None, "Fine", "No"]


def test_inline_codes_are_replaced(tmp_path):
    bold = '<bpt i="1">&lt;b></bpt>{}<ept i="1">&lt;/b></ept>'
    units = [
        (
            f'El {bold.format("coche")} de <ph x="1"/> y <ph x="2"/>',
            f'<ph x="2"/> and <ph x="1"/>: {bold.format("car")}',
        ),
        ("Hola, amigo", f"Hello, {bold.format('friend')}"),
    ]
    body = "".join(
        f'<tu><tuv xml:lang="es"><seg>{es}</seg></tuv><tuv xml:lang="en"><seg>{en}</seg></tuv></tu>'
        for es, en in units
    )
    (path := tmp_path / "m.tmx").write_text(f"<tmx><body>{body}</body></tmx>")
    assert found(path, "El <i>coche</i> de {a} y {b}") == "{b} and {a}: <i>car</i>"
    assert found(path, "Hola, amigo") == "Hello, friend"


def test_a_catalogue_needs_to_name_only_the_language_of_its_translations(tmp_path):
    path = tmp_path / "m.po"
    path.write_text('msgid ""\nmsgstr "Language: en_GB\\n"\n\nmsgid "Hola"\nmsgstr "Hello"\n')
    assert found(path, "Hola") == "Hello"


def test_two_files_a_zip_and_a_table_without_a_header(tmp_path):
    (tmp_path / "old.es").write_text("Hola\n")
    (tmp_path / "old.en").write_text("Hello\n")
    with zipfile.ZipFile(tmp_path / "old.zip", "w") as archive:
        archive.writestr("old.tsv", "es\ten\nHola\tHi\n")
    (tmp_path / "bare.tsv").write_text("Hey\tHola\n")
    assert found(tmp_path / "old", "Hola") == "Hello"
    assert found(tmp_path / "old.zip", "Hola") == "Hi"
    assert read_memory([tmp_path / "bare.tsv"], ES_EN, "en,es").find("Hola").target == "Hey"
    with pytest.raises(InputError, match=r"--memory .*bare\.tsv.*--memory-columns"):
        read_memory([tmp_path / "bare.tsv"], ES_EN)
    with pytest.raises(InputError, match=r"--memory .*missing\.tmx"):
        read_memory([tmp_path / "missing.tmx"], ES_EN)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr(store, "MIN_CACHED_BYTES", 0)
    monkeypatch.setattr(store, "_open", store._open.__wrapped__)  # as in a new process each time
    return tmp_path / "cache" / "memories"


def test_the_index_is_private_and_kept_until_the_file_changes(tmp_path, cache, monkeypatch):
    path = write(tmp_path / "m.csv", ("Hola", "Hello"))
    digest, before = read_memory([path], ES_EN).digest, path.stat()
    with monkeypatch.context() as patch:
        patch.setattr(store, "read_side_table", None)
        assert found(path, "Hola") == "Hello"
    os.utime(write(path, ("Hola", "Howdy")), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert found(path, "Hola") == "Howdy"
    assert read_memory([path], ES_EN).digest != digest
    assert len(list(cache.iterdir())) == 1
    assert os.name == "nt" or stat.S_IMODE(cache.stat().st_mode) == 0o700


def test_a_damaged_or_unwritable_cache_does_no_harm(tmp_path, cache, caplog):
    path = write(tmp_path / "m.csv", *((f"Hola {'a' * n}", f"Hello {n}") for n in range(300)))
    found(path, "Hola")
    [index] = cache.iterdir()
    index.write_bytes(index.read_bytes()[:-9000])
    assert found(path, "Hola") == "Hello 0"
    index.unlink()
    cache.rmdir()
    cache.write_text("a file in the way")
    assert found(path, "Hola") == "Hello 0"
    assert "cannot be kept" in caplog.text
