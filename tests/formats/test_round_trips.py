"""Pairs written in any format come back, and a damaged file gives no other pair."""

import csv
import gzip
import io
import json
import random
import zipfile
from pathlib import Path
from xml.sax.saxutils import escape

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import outcomes, read

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.files import streams
from nodemt_cli.formats.parallel import read_parallel

pytestmark = pytest.mark.usefixtures("nodemt")  # for its working folder

PIECES = [*"abcé猫😀ب \"',;|&<>\\#%{}", "&amp;", "&#11;", "]]>", "\\n", "msgid", "-->", "NOTE", " 12 "]


def random_pairs(rng):
    def sentence(start):
        return " ".join(f"{start} {''.join(rng.choices(PIECES, k=rng.randrange(8)))} z".split())

    return [(sentence("One"), sentence("Uno")) for _ in range(rng.randint(1, 6))]


def xml(start, unit, end):
    def write(pairs):
        units = (unit.format(escape(en), escape(es), n) for n, (en, es) in enumerate(pairs))
        return "\n".join([start, *units, end]).encode()

    return write


def delimited(delimiter):
    def write(pairs):
        csv.writer(text := io.StringIO(), delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows(
            [("en", "es"), *pairs]
        )
        return text.getvalue().encode()

    return write


def records(pairs):
    return [{"translation": {"en": en, "es": es}} for en, es in pairs]


def po(pairs):
    entries = [("", "Language: es\n"), *pairs]
    quoted = [[json.dumps(text, ensure_ascii=False) for text in entry] for entry in entries]
    return "\n".join(f"msgid {source}\nmsgstr {target}\n" for source, target in quoted).encode()


def xlsx(pairs):
    book = openpyxl.Workbook()
    for row in [("en", "es"), *pairs]:
        book.active.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def parquet(pairs):
    pq.write_table(pa.Table.from_pylist(records(pairs)), saved := io.BytesIO(), write_page_checksum=True)
    return saved.getvalue()


def zipped(pairs):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for code, lines in zip(("en", "es"), zip(*pairs, strict=True), strict=True):
            archive.writestr(zipfile.ZipInfo(f"a.{code}"), "\n".join(lines), zipfile.ZIP_DEFLATED)
    return saved.getvalue()


XLIFF_1 = '<xliff><file source-language="en" target-language="es"><body>', "</body></file></xliff>"
SDL_UNIT = '<trans-unit><seg-source><mrk mtype="seg" mid="{2}">{0}</mrk></seg-source><target>'
WRITERS = {
    "tmx": xml(
        "<tmx><body>",
        '<tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="es"><seg>{}</seg></tuv></tu>',
        "</body></tmx>",
    ),
    "xliff-1": xml(XLIFF_1[0], "<trans-unit><source>{}</source><target>{}</target></trans-unit>", XLIFF_1[1]),
    "sdlxliff": xml(
        XLIFF_1[0], SDL_UNIT + '<mrk mtype="seg" mid="{2}">{1}</mrk></target></trans-unit>', XLIFF_1[1]
    ),
    "xliff-2": xml(
        '<xliff srcLang="en" trgLang="es"><file>',
        "<unit><segment><source>{}</source><target>{}</target></segment></unit>",
        "</file></xliff>",
    ),
    "wmt": xml(
        "<dataset>",
        '<doc><src lang="en"><seg id="1">{}</seg></src><ref lang="es"><seg id="1">{}</seg></ref></doc>',
        "</dataset>",
    ),
    "po": po,
    "csv": delimited(","),
    "tsv": delimited("\t"),
    "json": lambda pairs: json.dumps(records(pairs), indent=1).encode(),
    "jsonl": lambda pairs: "\n".join(map(json.dumps, records(pairs))).encode(),
    "gzip": lambda pairs: gzip.compress(delimited(";")(pairs), mtime=0),
    "zip": zipped,
    "xlsx": xlsx,
    "parquet": parquet,
}
CHECKSUMMED = ["gzip", "zip", "xlsx", "parquet"]


@pytest.mark.parametrize("kind", WRITERS)
def test_pairs_come_back(kind, monkeypatch):
    for seed in range(20):
        rng = random.Random(seed)
        pairs = random_pairs(rng)
        monkeypatch.setattr(streams, "_BLOCK_BYTES", rng.choice([7, 1 << 16]))
        assert read(WRITERS[kind](pairs)) == pairs


def damaged(data, rng, can_be_seen):
    """Without a checksum, a changed letter is just another text. Zeros and a cut can still be seen."""
    start = rng.randrange(len(data))
    kinds = [data[:start], data[:start] + bytes(16) + data[start + 16 :]]
    if can_be_seen:
        kinds += [data[:start] + bytes([data[start] ^ 1 << rng.randrange(8)]) + data[start + 1 :]] * 2
    return rng.choice(kinds)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_damaged_file_gives_its_own_pairs_or_a_clear_error(kind):
    rng = random.Random(kind)
    pairs = random_pairs(rng) + random_pairs(rng)
    data = WRITERS[kind](pairs)
    for _ in range(60):
        try:
            found = read(damaged(data, rng, kind in CHECKSUMMED))
        except InputError as error:
            assert "corpus" in str(error)
        else:  # a cut between two records leaves a whole, shorter file
            usable = [pair for pair in found if not isinstance(pair, str) and all(pair)]
            assert usable == pairs[: len(usable)]


@pytest.mark.parametrize("kind", [kind for kind in WRITERS if kind not in CHECKSUMMED])
def test_edited_text_never_gives_a_traceback(kind):
    rng = random.Random(kind)
    text = WRITERS[kind](random_pairs(rng)).decode()
    for _ in range(60):
        start, other = rng.randrange(len(text)), rng.randrange(len(text))
        try:
            found = read(
                text[:start] + text[other : other + rng.randrange(30)] + text[start + rng.randrange(30) :]
            )
            assert all(isinstance(pair, str) or len(pair) == 2 for pair in found)
        except InputError as error:
            assert "corpus" in str(error)


@pytest.mark.parametrize("webvtt", [False, True])
def test_subtitles_with_lost_cues_give_only_true_pairs(webvtt):
    for seed in range(40):
        rng = random.Random(seed)
        pairs = [(f"{en} {n}", f"{es} {n}") for n, (en, es) in enumerate(random_pairs(rng) * 4)]
        pairs = (
            pairs
            if webvtt
            else [tuple(text.replace("{", "").replace("<", "") for text in pair) for pair in pairs]
        )
        pairs = [tuple(" ".join(text.replace("\\", "").split()) for text in pair) for pair in pairs]
        lost = rng.sample(range(len(pairs)), 2) if len(pairs) > 4 else [0, 0]
        for side, code in enumerate(("en", "es")):
            cues = [
                f"{n + 1}\n00:{n:02}:01.{rng.randrange(200):03} --> 00:{n:02}:03.000\n"
                + (escape(pair[side]) if webvtt else pair[side])
                for n, pair in enumerate(pairs)
                if n != lost[side]
            ]
            Path(code).write_text("\n\n".join(["WEBVTT"] * webvtt + cues), "utf-8")
        found = outcomes(read_parallel(Path("en"), Path("es")))
        assert [pair for pair in found if pair != "unaligned"] == [
            p for n, p in enumerate(pairs) if n not in lost
        ]
        assert found.count("unaligned") == 2 * (lost[0] != lost[1])
