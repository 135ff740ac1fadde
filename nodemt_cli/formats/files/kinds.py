"""Recognising a file of the wrong kind, so that the error can name its format."""

import re
from collections.abc import Collection, Sequence
from pathlib import PurePath
from typing import Literal, NamedTuple

from nodemt_cli.core.errors import InputError


class Kind(NamedTuple):
    """A file format. A `document` holds text in one language, and a `corpus` holds two or more."""

    name: str
    content: Literal["document", "corpus", "other"] = "other"
    translatable: bool = False  # whether `translate` and `align` read it
    conversion: str = ""  # the remedy for every command, if there is one


class WrongKindError(InputError):
    """A file in a known format that the reader does not take.

    The default remedy suits any command that reads lines. Other callers raise it again with their own.
    """

    def __init__(self, name: str, kind: Kind, remedy: str = "") -> None:
        super().__init__(f"{name} is {kind.name}. {kind.conversion or remedy or _REMEDIES[kind.content]}")
        self.name, self.kind = name, kind


_REMEDIES = {
    "document": "Give its text as a plain file, with one sentence a line.",
    "corpus": "Give one of its languages as a plain file, with one sentence a line.",
    "other": "Give a text file instead.",
}

SUBTITLES = Kind("a subtitle file", "document", translatable=True)
MARKDOWN = Kind("a Markdown document", "document", translatable=True)
JSON_DOCUMENT = Kind("a JSON document", "document", translatable=True)
HTML = Kind("an HTML page", "document", translatable=True)
_TABLE = Kind("a table", "corpus")
BILINGUAL_XML = {
    "tmx": Kind("a TMX file", "corpus"),
    "xliff": Kind("an XLIFF file", "corpus", translatable=True),
    **dict.fromkeys(["martif", "tbx"], Kind("a TBX term base", "corpus")),
    "dataset": Kind("a WMT test set with several languages", "corpus"),
}

_BY_MAGIC = {
    rb"(?s).{257}ustar[\0 ][0 ]": Kind("a tar archive", conversion="Unpack it first."),
    rb"7z\xbc\xaf|Rar!\x1a": Kind("a 7z or rar archive", conversion="Unpack it first."),
    rb"PK\x03\x04": Kind(
        "a zip or an Office file",
        conversion="Give the file itself, with its own suffix, and neither piped nor compressed.",
    ),
    rb"\xde\x12\x04\x95|\x95\x04\x12\xde": Kind(
        "a compiled gettext catalogue", conversion="Convert it to PO with msgunfmt."
    ),
    rb"\xd0\xcf\x11\xe0": Kind("an old or encrypted Office file (DOC or XLS)", "document"),
    rb"%PDF-\d": Kind("a PDF document", "document"),
    rb"\{\\rtf1": Kind("an RTF document", "document"),
    rb"PAR1\x15": Kind("a Parquet file", "corpus"),
    rb"ARROW1|\xff\xff\xff\xff..\0\0\x10": Kind("an Arrow file"),
    rb"SQLite format 3\0": Kind("an SQLite database"),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": Kind("an image"),
    rb"\x93NUMPY": Kind("a NumPy array"),
    rb"\x80[\x02-\x05][^\0]": Kind("a pickle or a model checkpoint"),
    rb'(?s).{4}\0{4}\{"': Kind("a safetensors model"),
    rb"(?s).{0,500}?\0{7}": Kind("a binary or damaged file"),
}
_BY_ZIP_MEMBER = {
    r"word/document\w*\.xml": Kind("a Word document (DOCX)", "document", translatable=True),
    r"xl/workbook\.xml": Kind("an Excel workbook (xlsx)", "corpus"),
    r"ppt/presentation\.xml": Kind("a PowerPoint presentation (PPTX)", "document"),
    r"META-INF/container\.xml": Kind("an EPUB book", "document"),
    r"mimetype": Kind("an OpenDocument file (ODT or ODS)", "document"),
    r"\[Content_Types\]\.xml": Kind("an Office file", "document"),
    r"[^/]*/data\.pkl": Kind("a model checkpoint"),
}
HTML_START = r"(?i)\s*(<\?xml[^>]*>\s*)?(<!--(?s:.*?)-->\s*)?<(!doctype\s+html|html[\s>])"
PO_START = r'(\s*#.*\n)*+\s*msg(id|ctxt)\s+"'
_BY_TEXT = {
    HTML_START: HTML,
    PO_START: Kind("a gettext PO catalogue", "corpus", translatable=True),
    r"\s*(WEBVTT\b|\[Script Info\]|(\d+\s*\n\s*)?\d+:\d\d:\d\d[,.]\d+ ?-->)": SUBTITLES,
}
# A line of a corpus may hold JSON, a tab or a comma too, so these also need their suffix.
_BY_SUFFIX_AND_TEXT = {
    (".json", ".arb"): (r"\s*[{\[]", JSON_DOCUMENT),
    (".jsonl", ".ndjson"): (r"\s*\{", Kind("a JSON Lines file", "corpus")),
    (".tsv",): (r"([^\n\t]*+\t.*+\n++)+\Z", _TABLE),
    (".csv",): (r"((?=.*[,;]\S).*+\n++)+\Z", _TABLE),
}


def refuse_binary(start: bytes, name: str) -> None:
    """Raise an error if a file's first bytes belong to a format that is not plain text."""
    for magic, kind in _BY_MAGIC.items():
        if re.match(magic, start):
            raise WrongKindError(name, kind)


def zip_kind(members: Collection[str]) -> Kind | None:
    """Return the format of a zip that is really one document or model, given its members' names."""
    kinds = (kind for name, kind in _BY_ZIP_MEMBER.items() if any(re.fullmatch(name, m) for m in members))
    return next(kinds, None)


def text_kind(head: Sequence[str], name: str) -> Kind | None:
    """Return the format of a text file whose lines are not sentences, given its first lines."""
    text = "".join(f"{line[:1000]}\n" for line in head)
    patterns = [*_BY_TEXT.items()]
    patterns += [test for ends, test in _BY_SUFFIX_AND_TEXT.items() if PurePath(name.lower()).suffix in ends]
    return next((kind for pattern, kind in patterns if re.match(pattern, text)), None)
