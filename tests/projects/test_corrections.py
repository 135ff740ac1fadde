import json
import re
import shutil
import subprocess
from pathlib import Path
from random import Random

import docx
import pytest
from documents_of import (
    BYE,
    CAR,
    FILE,
    HELLO,
    PO_HEADER,
    ROME,
    WRITERS,
    XLIFF_1,
    edit,
    kept_copies,
    read,
    review,
    segments,
    write,
)
from lxml import etree

from nodemt_cli.documents import Document
from nodemt_cli.projects import project
from nodemt_cli.projects.corrections import wording
from nodemt_cli.projects.matching import groups, link

every_format = pytest.mark.parametrize("suffix", WRITERS)


@every_format
def test_a_correction_survives_when_other_segments_are_added_moved_and_edited(translate, backend, suffix):
    source, output = f"a.{suffix}", f"a.en.{suffix}"
    write(source, CAR, FILE, ROME, HELLO)
    translate(source)
    edit(output, "Open the file.", "Load your document.")
    write(source, BYE, ROME, FILE, CAR, "Hola Ana.")
    assert "could not" not in translate(source).err
    assert read(output) == [
        "Goodbye Ana.",
        "Tom saw Rome.",
        "Load your document.",
        "Ana saw the car.",
        "Hello Ana.",
    ]
    assert len(backend.seen) == 2
    Path("model.pt").write_text("auto")
    write(source, FILE, CAR)
    translate(source, "--force")
    assert read(output) == ["Load your document.", "Ana saw the auto."]


@every_format
def test_a_correction_whose_source_changes_is_kept_and_listed_and_returns_with_it(translate, suffix):
    source, output = f"a.{suffix}", f"a.en.{suffix}"
    write(source, HELLO, CAR, ROME)
    translate(source)
    edit(output, "Ana saw the car.", "Ana spotted it.")
    write(source, HELLO, "Ana vio el coche rojo.", ROME)
    assert "the source of a correction has changed" in translate(source).err
    assert read(output)[1] == "Ana saw the red car."
    assert read(str(kept_copies()[0]))[1] == "Ana spotted it."
    translate(source, "--review", "review.csv")
    assert (review()[0]["en"], review()[0]["earlier edit"]) == ("Ana saw the red car.", "Ana spotted it.")
    assert len(review()) == 3
    write(source, CAR, HELLO)
    translate(source, "--review", "review.csv")
    assert read(output)[0] == "Ana spotted it."
    assert not any(row["earlier edit"] for row in review())


@every_format
def test_one_of_two_equal_segments_is_corrected(translate, suffix):
    source, output = f"a.{suffix}", f"a.en.{suffix}"
    write(source, HELLO, FILE, ROME, FILE, BYE)
    translate(source)
    edit(output, "Open the file.", "Load it.")
    write(source, FILE, CAR, HELLO, FILE, ROME, FILE, BYE)
    translate(source)
    assert read(output)[::5] == ["Open the file.", "Load it."]
    assert read(output)[3] == "Open the file."


PARAGRAPHS = (
    "# Hola Tom\n\nAna vio el coche.\n\nAbre el [archivo](a.html).\n\n```\nmake\n```\n\nTom vio Roma.\n"
)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("car.\n\nOpen", "car. Now open"),
        ("Ana saw the car.", "Ana saw it.\n\nIt was the car."),
        ("Ana saw the car.\n\n", ""),
        ("Ana saw the car.\n", "Ana saw the car.\n\n> A note of my own.\n"),
        ("Rome.\n", "Rome.\n\nThe end.\n"),
        ("make", "make install"),
        ("a.html", "en/a.html"),
        ("# Hello", "## Hello"),
        ("saw the car", "saw *his* `car`"),
        ("the [file](a.html)", "it"),
        ("Ana saw the car.\n\nOpen the [file](a.html).", "Open the [file](a.html).\n\nAna saw the car."),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_edits_of_structure_and_markup_survive_two_releases(translate, old, new, line_end):
    Path("a.md").write_text(PARAGRAPHS)
    translate("a.md")
    edit("a.en.md", old, new)
    edited = Path("a.en.md").read_text()
    Path("a.en.md").write_text(edited, newline=line_end)
    for count in (1, 2):
        Path("a.md").write_text(f"{BYE}\n\n" * count + PARAGRAPHS + f"\n{HELLO}\n")
        assert "could not" not in translate("a.md").err
        assert Path("a.en.md").read_text() == "Goodbye Ana.\n\n" * count + edited + "\nHello Tom.\n"


def test_a_merged_paragraph_outlives_its_model_but_not_a_change_of_its_source(translate):
    write("a.md", CAR, FILE, ROME)
    translate("a.md")
    edit("a.en.md", "car.\n\nOpen", "car, so open")
    Path("model.pt").write_text("auto")
    translate("a.md")
    assert read("a.en.md") == ["Ana saw the car, so open the file.", "Tom saw Rome."]
    Path("model.pt").write_text("van")
    write("a.md", CAR, BYE, ROME)
    translate("a.md", "--review", "review.csv")
    assert read("a.en.md") == ["Ana saw the van.", "Goodbye Ana.", "Tom saw Rome."]
    assert review()[0]["earlier edit"] == "Ana saw the car, so open the file."


def test_an_edit_that_does_not_fit_is_listed_until_its_copy_is_deleted(translate):
    Path("a.md").write_text(PARAGRAPHS)
    translate("a.md")
    edit("a.en.md", "make", "make install")
    edit("a.md", "make", "ninja")
    errors = translate("a.md").err
    (copy,) = kept_copies()
    assert str(copy) in errors
    assert "make install" in copy.read_text()
    assert "ninja" in Path("a.en.md").read_text()
    translate("a.md", "--review", "review.csv")
    assert review()[0]["earlier edit"] == "make install"
    copy.unlink()
    translate("a.md", "--review", "review.csv")
    assert not any(row["earlier edit"] for row in review())


def test_a_correction_takes_the_new_links_and_wrapping_of_its_source(translate):
    Path("a.md").write_text("[Ana](1) vio el [coche](2) y `x`.\n")
    translate("a.md")
    Path("a.en.md").write_text("The [car](2) and `x` were seen by [Ana](1).\n")
    Path("a.md").write_text("- [Ana](3) vio el [coche](4)\n  y `x`.\n")
    translate("a.md")
    assert " ".join(Path("a.en.md").read_text().split()) == "- The [car](4) and `x` were seen by [Ana](3)."


def test_a_changed_link_and_corrections_that_resemble_their_neighbours_outlive_the_model(translate):
    write("a.md", "el [coche](es)", ROME, "Tom vio el coche.")
    translate("a.md")
    write("a.en.md", "the [car](en)", "He saw the city.", "Tom saw Rome's car.")
    Path("model.pt").write_text("auto")
    write("a.md", "Tom vio el coche.", "el [coche](es)", ROME)
    translate("a.md")
    assert Path("a.en.md").read_text() == "Tom saw Rome's car.\n\nthe [car](en)\n\nHe saw the city.\n"


@pytest.mark.parametrize("label", ["Open the fi_le", "Open R&D", "Open && &close"])
def test_a_corrected_access_key_stays_as_it_was_written(translate, label):
    source = ("_" if "_" in label else "&") + "Abre el archivo"
    write("a.json", source)
    translate("a.json")
    edit("a.en.json", f"{source[0]}Open the file", label)
    write("a.json", HELLO, source)
    translate("a.json")
    assert f'"{label}"' in Path("a.en.json").read_text()


def test_links_follow_a_corrected_heading(translate):
    write("a.md", "[Hola](#el-coche)", "# El coche")
    translate("a.md")
    for old, new in (("car", "van"), ("van", "bus")):
        edit("a.en.md", old, new)
        translate("a.md")
        assert Path("a.en.md").read_text() == f"[Hello](#the-{new})\n\n# The {new}\n"


def test_json_stays_valid_when_both_sides_add_keys_and_the_reviewer_sorts_them(translate):
    Path("a.json").write_text(json.dumps({"z": {"t": CAR}, "b": {"t": FILE}, "c": ROME}, indent=2))
    translate("a.json")
    messages = json.loads(Path("a.en.json").read_text()) | {"b": {"t": "Load {name}."}, "own": "Mine"}
    Path("a.en.json").write_text(json.dumps(messages, indent=2, sort_keys=True))
    Path("a.json").write_text(json.dumps({"z": {"t": CAR}, "b": {"t": FILE}, "c": BYE, "d": HELLO}, indent=2))
    translate("a.json")
    expected = messages | {"c": "Goodbye Ana.", "d": "Hello Tom."}
    assert sorted(json.loads(Path("a.en.json").read_text(), object_pairs_hook=list)) == sorted(
        json.loads(json.dumps(expected), object_pairs_hook=list)
    )


def test_a_paragraph_that_was_moved_does_not_outlive_its_source(translate):
    write("a.md", CAR, FILE, ROME)
    translate("a.md")
    write("a.en.md", "Open the file.", "Tom saw Rome.", "Ana saw the car.")
    write("a.md", BYE, FILE, ROME)
    assert "does not fit" in translate("a.md").err
    assert read("a.en.md") == ["Goodbye Ana.", "Open the file.", "Tom saw Rome."]


def test_a_retimed_cue_keeps_its_time_and_cues_are_numbered_again(translate):
    write("a.srt", CAR, FILE, ROME)
    translate("a.srt")
    edit("a.en.srt", "1,000\nOpen the file.", "3,500\nOpen\nyour file.")
    write("a.srt", HELLO, CAR, FILE, ROME)
    translate("a.srt")
    assert "3,500\nOpen\nyour file.\n" in Path("a.en.srt").read_text()
    assert re.findall(r"(?m)^\d$", Path("a.en.srt").read_text()) == list("1234")


def test_a_cleared_fuzzy_mark_approves_an_entry_and_a_comment_stays(translate):
    plural = '\n#, c-format\nmsgid "%d coche"\nmsgid_plural "%d coche rojo"\nmsgstr[0] ""\nmsgstr[1] ""\n'
    Path("a.po").write_text(f'{PO_HEADER}\n#: a.c:1\nmsgid "{CAR}"\nmsgstr ""\n{plural}')
    translate("a.po")
    edit("a.en.po", "#: a.c:1\n#, fuzzy\n", "# Checked\n#: a.c:1\n")
    edit("a.en.po", "%d red car", "%d red cars")
    if shutil.which("msgcat"):
        subprocess.run(["msgcat", "--width=22", "a.en.po", "-o", "a.en.po"], check=True)
    edit("a.po", "#: a.c:1", 'msgid "el coche"\nmsgstr ""\n\n#: a.c:2')
    Path("model.pt").write_text("auto")
    assert "could not" not in translate("a.po").err
    assert [(segment.plain, segment.state) for segment in segments("a.en.po")] == [
        ("the auto", ""),
        ("Ana saw the car.", "translated"),
        ("%d auto", ""),
        ("%d red cars", ""),
    ]
    assert "# Checked\n#: a.c:2\n" in Path("a.en.po").read_text()


@pytest.mark.parametrize(
    ("suffix", "old", "new"),
    [
        ("xlf", 'state="needs-review-translation"', 'state="final"'),
        ("xliff", 'state="translated"', 'state="final"'),
        ("sdlxliff", 'conf="Draft"', 'conf="ApprovedSignOff"'),
    ],
)
def test_corrections_and_states_survive_a_tool_that_respells_the_file(translate, suffix, old, new):
    source, output = f"a.{suffix}", f"a.en.{suffix}"
    write(source, FILE, ROME, CAR)
    translate(source)
    edit(output, old, new)
    edit(output, "Open the file.", "Load it.")
    tree = etree.parse(output)
    etree.indent(tree, "\t")
    tree.write(output, encoding="utf-16")
    write(source, CAR, HELLO, FILE)
    Path("model.pt").write_text("auto")
    translate(source)
    found = [(segment.plain, segment.state) for segment in segments(output)]
    assert found == [("Ana saw the car.", "final"), ("Hello Tom.", ""), ("Load it.", "")]


def test_inline_codes_keep_their_words_when_a_reviewer_reorders_them(translate):
    unit = '<trans-unit id="{}"><source><g id="1">Ana</g> vio el <g id="2">coche</g></source></trans-unit>'
    Path("a.xlf").write_text(XLIFF_1.format(unit.format(1)))
    translate("a.xlf")
    corrected = 'A <g id="2">car</g> met <g id="1">Ana</g>'
    edit("a.en.xlf", '<g id="1">Ana</g> saw the <g id="2">car</g>', corrected)
    Path("a.xlf").write_text(XLIFF_1.format(unit.format(2)))
    translate("a.xlf")
    assert corrected in Path("a.en.xlf").read_text()


def test_edits_in_word_survive_although_it_respells_every_paragraph(translate):
    write("a.docx", CAR, FILE, ROME, HELLO)
    translate("a.docx")
    document = docx.Document("a.en.docx")
    car, file, rome, hello = document.paragraphs
    car.text = "Ana saw "
    car.add_run("his").bold = True
    car.add_run(" car.")
    file.insert_paragraph_before("A heading of my own", "Heading 1")
    rome._p.getparent().remove(rome._p)
    hello.text = "Hel"
    hello.add_run("lo Tom.")
    for paragraph in document.paragraphs:
        paragraph._p.set("{http://schemas.microsoft.com/office/word/2010/wordml}paraId", "1A2B3C4D")
    document.save("a.en.docx")
    write("a.docx", BYE, CAR, FILE, ROME, HELLO)
    assert "Any comments" in translate("a.docx", "--review", "review.csv").err
    paragraphs = docx.Document("a.en.docx").paragraphs
    assert read("a.en.docx") == [
        "Goodbye Ana.",
        "Ana saw his car.",
        "A heading of my own",
        "Open the file.",
        "Hello Tom.",
    ]
    assert [run.text for run in paragraphs[1].runs if run.bold] == ["his"]
    assert paragraphs[2].style.name == "Heading 1"
    assert {row["es"] for row in review() if row["origin"] == "correction"} == {CAR, ROME}


def test_word_markup_that_the_new_draft_cannot_hold_is_listed_and_does_not_break_it(translate):
    write("a.docx", CAR, FILE)
    translate("a.docx")
    document = docx.Document("a.en.docx")
    etree.register_namespace("own", "urn:own")
    document.element.body.getparent().set("{urn:own}flag", "1")
    document.add_paragraph("Mine")._p.set("{urn:own}flag", "1")
    document.sections[0].header.paragraphs[0].text = "My header"
    document.save("a.en.docx")
    write("a.docx", BYE, CAR, FILE)
    translate("a.docx", "--review", "review.csv")
    assert docx.Document("a.en.docx").paragraphs[0].text == "Goodbye Ana."
    assert {row["earlier edit"] for row in review()} == {"", "Mine", "My header"}


def test_a_broken_output_is_refused_and_kept_even_with_force(translate):
    write("a.json", CAR)
    translate("a.json")
    edit("a.en.json", 'car."', "van.")
    write("a.json", CAR, FILE)
    assert "--force" in translate("a.json", code=2).err
    translate("a.json", "--force")
    assert read("a.en.json") == ["Ana saw the car.", "Open the file."]
    assert "van" in kept_copies()[0].read_text()


def test_a_deleted_output_is_translated_anew_and_its_corrections_are_kept(translate):
    write("a.md", CAR)
    translate("a.md")
    edit("a.en.md", "car", "van")
    translate("a.md")
    Path("a.en.md").unlink()
    assert "without its corrections" in translate("a.md").err
    assert read("a.en.md") == ["Ana saw the car."]
    assert "van" in kept_copies()[0].read_text()


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text('{"format": "nodemt-dr')])
def test_without_its_record_a_corrected_output_is_not_replaced(translate, damage):
    write("a.md", CAR)
    translate("a.md")
    edit("a.en.md", "car", "van")
    write("a.md", CAR, FILE)
    translate("a.md")
    damage(Path(".nodemt-drafts/a.en.md.json"))
    translate("a.md", code=2)
    assert "van" in Path("a.en.md").read_text()


@pytest.mark.parametrize("step", ["before the record", "before the output", "after the output"])
def test_an_interrupted_run_loses_nothing_even_if_the_output_is_edited_afterwards(
    translate, monkeypatch, step
):
    write("a.md", CAR, FILE, ROME)
    translate("a.md")
    edit("a.en.md", "car", "van")
    write("a.md", HELLO, CAR, FILE)
    real = project.write_records

    def stop(output, records):
        if step != "before the record" and len(records) == 2:
            real(output, records)
            if step == "after the output":
                return
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(project, "write_records", stop)
        translate("a.md", code=130)
    assert ("Hello" in Path("a.en.md").read_text()) == (step == "after the output")
    edit("a.en.md", "file", "folder")
    translate("a.md")
    assert read("a.en.md") == ["Hello Tom.", "Ana saw the van.", "Open the folder."]


def test_an_output_that_is_edited_during_its_translation_is_not_replaced(translate, backend):
    write("a.md", CAR)
    translate("a.md")
    write("a.md", CAR, FILE)
    backend.on_search = lambda _: Path("a.en.md").write_text("Ana saw the van.\n")
    assert "during its translation" in translate("a.md", code=2).err
    backend.on_search = lambda _: None
    translate("a.md")
    assert read("a.en.md") == ["Ana saw the van.", "Open the file."]


def test_matching_links_all_equal_items_and_groups_cover_both_lists():
    random = Random(0)
    for _ in range(300):
        old, new = ([" ".join(random.choices("abc", k=2)) for _ in range(random.randrange(12))] for _ in "12")
        links, found = link(old, new), list(groups(old, new))
        assert all(old[index] == new[other] for index, other in links.items())
        assert len(set(links.values())) == sum(min(old.count(item), new.count(item)) for item in set(old))
        assert [index for olds, _ in found for index in olds] == list(range(len(old)))
        assert [index for _, news in found for index in news] == list(range(len(new)))


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (["Nobody came.", "Ana said that she saw the red car at last."], [(1, 1), (1, 1)]),
        (["Tom was in old Rome.", "Nobody came."], [(1, 0), (1, 1), (0, 1)]),
    ],
)
def test_a_rewritten_text_is_paired_with_its_neighbour_only_if_they_are_nearly_the_same(new, expected):
    found = groups(["Ana saw the red car.", "Tom was in Rome."], new)
    assert [(len(olds), len(news)) for olds, news in found if olds or news] == expected


def test_a_tag_that_was_moved_any_distance_changes_the_wording():
    for length in range(1, 200):
        text = f"*a* {'b' * length} a\n\na {'b' * length} *a*\n"
        before, after = Document(text.encode(), "a.md", "markdown").segments
        assert wording(before) != wording(after)


def test_an_unchanged_draft_can_be_read_again_whatever_the_encoding_of_its_source(translate):
    code = "```\nКошка в доме, замечательно\n```\n"
    Path("a.md").write_bytes(code.encode("cp1251"))
    translate("a.md", "--encoding", "cp1251")
    assert Path("a.en.md").read_bytes() == code.encode()
    edit("a.en.md", "доме", "саду")
    Path("a.md").write_bytes(f"{HELLO}\n\n{code}".encode("cp1251"))
    translate("a.md", "--encoding", "cp1251")
    assert Path("a.en.md").read_bytes() == f"Hello Tom.\n\n{code}".replace("доме", "саду").encode()


def test_mixed_line_ends_stay_when_an_edit_is_carried_over(translate):
    source = f"{HELLO}\r\n\r\n```\nmake\n```\n"
    Path("a.md").write_bytes(source.encode())
    translate("a.md")
    edit("a.en.md", "make", "make install")
    Path("a.md").write_bytes(f"{source}\n{BYE}\n".encode())
    translate("a.md")
    assert Path("a.en.md").read_bytes() == b"Hello Tom.\r\n\r\n```\nmake install\n```\n\nGoodbye Ana.\n"
