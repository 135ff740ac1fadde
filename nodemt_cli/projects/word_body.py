"""The XML of a Word file's body, as a merge compares and rewrites it."""

import io
import re
import zipfile
from copy import copy
from itertools import groupby

from turbohtml import unescape

from nodemt_cli.core.errors import InputError
from nodemt_cli.documents import Document
from nodemt_cli.formats.files.encodings import decode_bytes

PART = "word/document.xml"
_PARAGRAPH = re.compile(r"(<w:p(?: [^<>]*)?/>|<w:p[ >](?:(?!<w:p[ >]).)*?</w:p>)", re.S)
_RUN = re.compile(r"<w:r[ >].*?</w:r>", re.S)
_LOOK = re.compile(r'<w:([biu]|strike|color|highlight|sz|vertAlign|[rp]Style|jc|numPr)\b(?: w:val="([^"]*))?')
_REFERENCE = re.compile(r' r:\w+="[^"]*"|<w:\w+noteReference [^<>]*>')  # to another part of the file
_WORDS_OWN = re.compile(r' w1\d\w*:\w+="[^"]*"|<(?:w:comment|w1\d\w*:)\w+ [^<>]*/>')  # which a draft may lack
_PREFIX = re.compile(r'<(\w+):| (?!xml)(\w+):\w+="')


def chunks(document: Document) -> list[tuple[str, str]]:
    """Return each chunk's key and XML.

    Word respells all on saving, so a paragraph is compared by its text and its look.
    """
    with zipfile.ZipFile(io.BytesIO(document.content)) as archive:
        body = archive.read(PART) if PART in archive.namelist() else b""
    found = [("", "")]
    for index, text in enumerate(_PARAGRAPH.split(decode_bytes(body, document.name))):
        if index % 2:
            runs = groupby(filter(run_text, _RUN.findall(text)), _look)
            words = " ".join(f"{look} {''.join(map(run_text, group))}" for look, group in runs)
            properties = text.partition("</w:pPr>")[0].partition("<w:rPr>")[0] * ("</w:pPr>" in text)
            found.append((f"¶{_look(properties)} {words}{' ▣' * text.count('<w:drawing')}", text))
        elif structure := re.findall(r"</?w:(?:body|tbl|tr|tc)\b", text):
            found.append(("".join(structure), text))
        else:
            found[-1] = found[-1][0], found[-1][1] + text
    return found


def _look(xml: str) -> str:
    return "".join(sorted(map("".join, _LOOK.findall(xml))))


def run_text(xml: str) -> str:
    return unescape("".join(re.findall(r"<w:t(?: [^<>]*)?>([^<]*)", xml)))


def with_body(content: bytes, body: str) -> bytes:
    if set(map("".join, _PREFIX.findall(body))) - set(re.findall(r"xmlns:(\w+)", body)):
        raise InputError("Word does not open a file with an undeclared namespace.")
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(result := io.BytesIO(), "w") as new:
        for entry in old.infolist():
            new.writestr(copy(entry), body if entry.filename == PART else old.read(entry))
    return result.getvalue()


def fitted(xml: str, replaced: str) -> str | None:
    """Adapt edited XML to its new place. Word numbers a file's links and pictures anew on saving it."""
    xml = _WORDS_OWN.sub("", xml)
    references = _REFERENCE.findall(replaced) if _REFERENCE.search(xml) else []
    if len(references) != len(_REFERENCE.findall(xml)):
        return None
    return _REFERENCE.sub(lambda _: references.pop(0), xml)
