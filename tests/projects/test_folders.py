import os
import shutil
from pathlib import Path

import pytest
from documents_of import BYE, CAR, FILE, HELLO, WRITERS, edit, read, write


def files(folder, pattern="*"):
    return sorted(
        path.relative_to(folder).as_posix() for path in Path(folder).rglob(pattern) if path.is_file()
    )


def visible(folder):
    return [name for name in files(folder) if ".nodemt-" not in name]


def stamps():
    return {name: (Path(name).stat().st_ino, Path(name).stat().st_mtime_ns) for name in files(".")}


def test_a_folder_is_mirrored_and_what_is_skipped_is_named(translate):
    for name in ("index.md", "sub/deep/a.es.html", "sub/b.en.md", ".git/c.txt", "~$d.docx"):
        write(f"es/{name}", CAR)
    Path("es/app.pot").write_text(WRITERS["po"]([CAR]))
    Path("es/logo.png").write_bytes(b"\x89PNG")
    Path("es/Makefile").write_text("all:")
    Path("es/sub/loop").symlink_to("..")
    errors = translate("es", "-o", "en").err
    assert visible("en") == ["app.po", "index.md", "sub/deep/a.en.html"]
    for name in ("b.en.md", ".git", "~$d.docx", "logo.png", "Makefile", "loop"):
        assert f"{name}, which is" in errors
    Path("es/index.md").unlink()
    assert "index.md, which has no source" in translate("es", "-o", "en").err
    assert "index.md" in visible("en")


@pytest.mark.parametrize("output", ["en", "es/en", "es", "."])
def test_a_second_run_decodes_nothing_and_rewrites_nothing_and_never_reads_its_own_files(
    translate, backend, output
):
    suffixes = WRITERS if output == "en" else ["md", "json"]
    for suffix in suffixes:
        write(f"es/sub/a.{suffix}", CAR, FILE)
    translate("es", "-o", output, "--review", "es/review.html")
    before = stamps()
    assert f"{len(suffixes)} files are up to date" in translate("es", "-o", output).err
    assert backend.seen == []
    assert stamps() == before
    translate("es", "-o", output, "--review", "es/review.html")
    assert backend.seen == []
    assert {
        name for name, stamp in stamps().items() if before[name] != stamp and "review" not in name
    } == set()


def test_an_edited_output_is_left_alone_while_its_source_is_unchanged(translate):
    write("es/a.md", CAR, FILE)
    translate("es", "-o", "en")
    Path("en/a.md").write_bytes(b"Quite\r\nanother text.")
    translate("es", "-o", "en")
    assert Path("en/a.md").read_bytes() == b"Quite\r\nanother text."


@pytest.mark.parametrize(
    ("flag", "name", "first", "second"),
    [
        ([], "model.pt", "car", "van"),
        (["--glossary", "terms.csv"], "terms.csv", "es,en\ncoche,car\n", "es,en\ncoche,van\n"),
        (["--memory", "old.csv"], "old.csv", f"es,en\n{CAR},A car.\n", f"es,en\n{CAR},A van.\n"),
    ],
)
def test_a_changed_model_glossary_or_memory_is_never_answered_from_the_record(
    translate, flag, name, first, second
):
    write("a.md", CAR)
    for content, word in ((first, "car"), (second, "van")):
        Path(name).write_text(content)
        translate("a.md", *flag)
        assert word in Path("a.en.md").read_text()


def test_a_changed_option_is_never_answered_from_the_record(translate, backend):
    write("a.md", CAR)
    translate("a.md")
    translate("a.md", "--beam", 2)
    assert backend.seen
    translate("a.md", "--beam", 2, "--protect", "coche")
    assert "coche" in Path("a.en.md").read_text()


def test_a_project_can_be_moved_and_its_next_release_can_lie_in_another_folder(translate, backend):
    write("old/v1/a.md", CAR, FILE)
    translate("old/v1", "-o", "old/en")
    edit("old/en/a.md", "car", "van")
    shutil.move("old", "new")
    write("new/v2/a.md", CAR, FILE, HELLO)
    translate("new/v2", "-o", "new/en")
    assert read("new/en/a.md") == ["Ana saw the van.", "Open the file.", "Hello Tom."]
    assert len(backend.seen) == 1
    write("other/a.md", BYE)
    assert "--force" in translate("other", "-o", "new/en", code=2).err


def test_a_foreign_file_and_a_broken_one_stop_no_others(translate):
    for name in ("es/a.md", "es/c.md", "en/a.md"):
        write(name, CAR)
    Path("es/b.json").write_text("{")
    assert "2 of 3 files" in translate("es", "-o", "en", "--review", "review.csv", code=2).err
    assert read("en/a.md") == [CAR]
    assert "c.md" in Path("review.csv").read_text()


def test_a_folder_needs_an_output_folder_and_a_file_to_translate(translate):
    Path("es").mkdir()
    assert "--output" in translate("es", code=2).err
    assert "--output" in translate("es", "-o", "-", code=2).err
    assert "no file to translate" in translate("es", "-o", "en", code=2).err


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
def test_only_the_owner_can_read_the_copies_of_the_sources(translate):
    write("es/a.md", CAR)
    translate("es", "-o", "en")
    assert Path("en/.nodemt-drafts").stat().st_mode & 0o777 == 0o700


def test_an_empty_xliff_file_is_refused_by_name(translate):
    Path("a.sdlxliff").touch()
    assert "a.sdlxliff" in translate("a.sdlxliff", code=2).err


def test_links_follow_the_headings_of_other_files(translate):
    write(
        "es/a.md",
        "[Hola](sub/b.md#el-coche) y [Ana][1] y [Tom](http://a/b.md#el-coche)",
        "[1]: sub/b#el-coche",
    )
    write("es/sub/b.md", "# El coche")
    translate("es", "-o", "en")
    assert Path("en/a.md").read_text().count("#the-car") == 2
    edit("en/sub/b.md", "car", "van")
    edit("en/a.md", "Hello", "Hi")
    translate("es", "-o", "en")
    assert Path("en/a.md").read_text().startswith("[Hi](sub/b.md#the-van) and")
    assert "b.md#el-coche" in Path("en/a.md").read_text()
