import bz2
import gzip
import io
import lzma
import os
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

from nodemt_cli.core.errors import InputError, UsageError
from nodemt_cli.formats.files import streams
from nodemt_cli.formats.files.limits import MAX_LINE_CHARACTERS
from nodemt_cli.formats.files.lines import read_lines

CASES = Path(__file__).parent.parent / "cases"
LINES = ["El niño  compró pan. ", "", "¿Dónde está?", ""]
TEXT = "".join(f"{line}\n" for line in LINES)
RUSSIAN = "Здравствуйте, достопримечательности.\nЗамечательно путешествовать.\n"


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


PACKERS = {
    "plain": bytes,
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zip": lambda data: zipped({"a/text": data, "__MACOSX/a/._text": b"\0", "a/README.md": b"About"}),
}


@pytest.fixture
def read(tmp_path):
    def read_bytes(data, encoding=None):
        (tmp_path / "input").write_bytes(data)
        return list(read_lines(tmp_path / "input", encoding))

    return read_bytes


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    lines=st.lists(st.text(st.characters(exclude_categories=("Cc", "Cs", "Cf", "Zl", "Zp")), max_size=12)),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    packer=st.sampled_from(sorted(PACKERS)),
    block=st.sampled_from([1, 3, 1 << 16]),
)
def test_lines_survive_any_way_of_saving(tmp_path_factory, lines, end, encoding, packer, block):
    path = tmp_path_factory.getbasetemp() / "saved"
    path.write_bytes(PACKERS[packer]("".join(line + end for line in lines).encode(encoding)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "_BLOCK_BYTES", block)
        assert list(read_lines(path)) == lines


@settings(derandomize=True, deadline=None, max_examples=200)
@given(start=st.sampled_from([b"", b"\x1f\x8b", b"PK\3\4", b"\xff\xfe", b"<srcset>"]), data=st.binary())
def test_any_bytes_give_single_lines_or_a_clear_error(tmp_path_factory, start, data):
    path = tmp_path_factory.getbasetemp() / "bytes"
    path.write_bytes(start + data)
    try:
        assert all(len(line.splitlines()) <= 1 for line in read_lines(path))
    except InputError as error:
        assert str(path) in str(error)


def test_blank_lines_and_stray_breaks_cost_no_line():
    lines = list(read_lines(CASES / "input" / "gaps.es"))
    assert (len(lines), lines[1:3], lines[4]) == (7, ["", "   "], "Zxqwv visitó 東京 🙂")


def test_one_stray_line_feed_in_a_file_of_returns(read, caplog):
    assert read(b"a\rb\rc\rd\re\rf\n") == list("abcdef")
    assert "assuming CR" in caplog.text


def test_joined_files_lose_their_byte_order_marks(read):
    assert read("a\n".encode("utf-8-sig") * 2) == ["a", "a"]


def test_a_guess_comes_with_a_warning(read, caplog):
    assert read(TEXT.encode("cp1252")) == LINES
    assert "assuming cp1252" in caplog.text


@pytest.mark.parametrize("text", [TEXT, RUSSIAN, "Да\nнет\n", "plain\n", "今日は\n"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_utf16_without_a_mark_is_refused_until_named(read, text, encoding):
    with pytest.raises(InputError, match="--encoding.* utf-16-le"):
        read(text.encode(encoding))
    assert read(text.encode(encoding), encoding) == text.splitlines()


@pytest.mark.parametrize(
    ("saved", "flag"), [("utf-8-sig", "cp1252"), ("utf-16", "utf-8"), ("utf-32", "utf-16")]
)
def test_a_byte_order_mark_that_contradicts_the_flag_is_refused(read, saved, flag):
    with pytest.raises(InputError, match=f"byte-order mark, which contradicts --encoding {flag}"):
        read(TEXT.encode(saved), flag)
    assert read(TEXT.encode(saved), saved) == LINES


def test_the_first_accent_may_come_late(read):
    assert read(b"plain\n" * 30_000 + TEXT.encode("cp1252"))[30_000:] == LINES


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (RUSSIAN, "cp1251"),
        ("今日は晴れです。\n", "shift_jis"),
        ("今日は晴れです。\n", "euc-jp"),
        ("今天我们一起去公园散步。\n", "gb18030"),
    ],
)
def test_other_encodings_are_refused_until_named(read, text, encoding):
    with pytest.raises(InputError, match="--encoding"):
        read(text.encode(encoding))
    assert read(text.encode(encoding), encoding) == text.splitlines()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Była piękna.\n", "cp1250"), ("Öğrenciler bugün dışarıda çalışıyor.\n", "cp1254"), (TEXT, "mac-roman")],
)
def test_other_latin_code_pages_need_the_flag(read, caplog, text, encoding):
    read(text.encode(encoding))
    assert "give --encoding" in caplog.text
    assert read(text.encode(encoding), encoding) == text.splitlines()


@pytest.mark.parametrize("text", ["¿Qué?", "→ ← ↑"])
def test_a_short_line_of_utf8_is_not_taken_for_utf16(read, text):
    assert read(f"{text}\n".encode()) == [text]


def test_mixed_encodings_are_refused_at_their_line(read):
    with pytest.raises(InputError, match="line 5: byte 0xF1"):
        read(TEXT.encode() + "niño\n".encode("cp1252"))


@pytest.mark.parametrize("lines", [1, 20_000])
def test_utf8_after_windows_1252_is_refused(read, lines):
    with pytest.raises(InputError, match="--encoding"):
        read("El niño está aquí.\n".encode("cp1252") * lines + TEXT.encode() * 1000)


@pytest.mark.parametrize("text", ["„Gruß“, sagte er.", "¿DÓNDE ESTÁ EL AEROPUERTO?", "Je bois un café"])
def test_windows_1252_that_resembles_another_encoding(read, text):
    assert read(text.encode("cp1252")) == [text]


def test_reading_does_not_load_torch():
    script = "import sys, nodemt_cli.formats.files.lines as r; list(r.read_lines('-')); print(*sys.modules)"
    result = subprocess.run(
        [sys.executable, "-c", script], input=TEXT.encode(), capture_output=True, check=True
    )
    assert b"torch" not in result.stdout.split()


def test_compression_is_told_by_content_not_by_name(tmp_path):
    (tmp_path / "plain.gz").write_bytes(TEXT.encode())
    with xopen(tmp_path / "packed.txt", "wb", threads=0, format="zst") as file:
        file.write(TEXT.encode())
    assert list(read_lines(tmp_path / "plain.gz")) == list(read_lines(tmp_path / "packed.txt")) == LINES


def test_an_unknown_encoding_is_refused(read):
    for name in ("klingon", "hex"):
        with pytest.raises(UsageError, match=name):
            read(b"a\n", name)


@pytest.mark.parametrize("packer", ["gzip", "bzip2", "xz", "zip"])
def test_a_truncated_archive_is_refused(read, packer):
    with pytest.raises(InputError, match="cut short"):
        read(PACKERS[packer](TEXT.encode())[:-9])


@pytest.mark.parametrize("packer", ["gzip", "xz", "zip"])
def test_a_bomb_is_refused_before_its_first_line(tmp_path, packer):
    (tmp_path / "bomb").write_bytes(PACKERS[packer](b"\n" * (20 << 20)))
    with pytest.raises(InputError, match="expands"):
        next(read_lines(tmp_path / "bomb"))


def test_an_endless_line_is_refused_in_bounded_memory(tmp_path):
    (tmp_path / "long").write_bytes(b"ok\n" + b"a" * 20 * MAX_LINE_CHARACTERS)
    tracemalloc.start()
    with pytest.raises(InputError, match="line 2: longer than"):
        list(read_lines(tmp_path / "long"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * MAX_LINE_CHARACTERS


def test_a_member_of_a_zip_is_named_by_its_path(tmp_path):
    (tmp_path / "both.zip").write_bytes(zipped({"d/x.es": "uno\n", "d/x.en": "one\n"}))
    assert list(read_lines(tmp_path / "both.zip/d/x.en")) == ["one"]
    with pytest.raises(InputError, match="holds 2 files"):
        list(read_lines(tmp_path / "both.zip"))
    with pytest.raises(InputError, match="does not exist"):
        list(read_lines(tmp_path / "both.zip/d/x.fr"))


def test_a_pipe_gives_each_line_as_it_arrives(monkeypatch):
    outlet, inlet = os.pipe()
    os.set_blocking(outlet, False)  # reading ahead would then end the input, not hang the test
    with os.fdopen(outlet) as stdin, os.fdopen(inlet, "wb", buffering=0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        lines = read_lines("-")
        for line in ["", "a", "sí", "b"]:
            pipe.write(f"{line}\n".encode())
            assert next(lines) == line


def test_sgml_gives_its_segments(read):
    document = """
<refset setid="x"><doc docid="1"><title>No segment</title>
<!-- <seg id="0">old</seg> -->
<seg id="1"> AT&T &amp; 1 < 2 &#233; &amp;lt; </seg><seg id="2"></seg>
<seg id="3"/>
<SEG id=4>two
lines</SEG>
</doc></refset>
"""
    assert read(document.encode()) == ["AT&T & 1 < 2 é &lt;", "", "", "two lines"]


def test_utf8_wins_over_a_wrong_declaration(read):
    assert read('<?xml version="1.0" encoding="latin1"?>\n<mteval><seg>niño</seg></mteval>'.encode()) == [
        "niño"
    ]


def test_xml_in_its_declared_encoding(read):
    document = '<?xml version="1.0" encoding="koi8-r"?>\n<mteval><seg>Привет</seg></mteval>'
    assert read(document.encode("koi8-r")) == ["Привет"]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ("<srcset>\n<seg>a</seg>\n", "cut short"),
        ("<srcset>\n<seg>a\n<seg>b</seg></srcset>", "line 3"),
        (
            '<?xml version="1.0"?>\n<!DOCTYPE m [<!ENTITY a "b">]>\n<mteval><seg>&a;</seg></mteval>',
            "entities",
        ),
        ('<?xml version="1.0"?>\n<tmx><seg>a</seg></tmx>', "a TMX file"),
    ],
)
def test_markup_that_would_be_misread_is_refused(read, document, message):
    with pytest.raises(InputError, match=message):
        read(document.encode())


def test_text_that_only_mentions_markup_is_text(read):
    assert read(b"<unk> </s>\n<seg>a</seg>\n") == ["<unk> </s>", "<seg>a</seg>"]
