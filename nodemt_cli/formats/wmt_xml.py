"""WMT's test sets since 2021: one XML file with the source, its references and the systems' outputs.

Each of these is a part, named as in sacreBLEU: `src`, `ref:TRANSLATOR` or `hyp:SYSTEM`.
"""

import logging
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats.files.archives import file_on_disk
from nodemt_cli.formats.files.streams import read_blocks
from nodemt_cli.formats.inline_codes import plain_text
from nodemt_cli.formats.pairs import Unit
from nodemt_cli.formats.xml_stream import Element, root_tag, stream_units

logger = logging.getLogger(__name__)

ROOT = "dataset"
_MAX_PARTS = 200  # of one kind; each has a line for every segment
_KINDS = {"src": "source", "ref": "reference", "hyp": "system output"}


class _Version(NamedTuple):
    """One part's text for a segment."""

    line: int
    language: str
    text: str


_Segment = dict[str, _Version]  # by part


def is_wmt_xml(path: Path) -> bool:
    if not file_on_disk(path).is_file():  # a pipe would lose its start
        return False
    return root_tag(next(read_blocks(path)).decode("utf-8-sig", "replace")) == ROOT


def wmt_units(text: Iterable[str], name: str) -> Iterator[Unit]:
    """Yield each source segment with its first reference in each language."""
    for segment in _segments(text, name):
        texts: dict[str, str] = {}
        for part, version in segment.items():
            if version.text and not part.startswith("hyp"):
                texts.setdefault(version.language, version.text)
        problem = "unaligned" if "src" not in segment else "" if _has_reference(segment) else "untranslated"
        yield next(iter(segment.values())).line, texts, problem


class TestSet:
    """A whole file. If it has references, segments without one are left out, as sacreBLEU leaves them out."""

    def __init__(self, text: Iterable[str], name: str) -> None:
        segments = [segment for segment in _segments(text, name) if "src" in segment]
        self._name = name
        self._segments = list(filter(_has_reference, segments)) or segments
        self._left_out = len(segments) - len(self._segments)

    def parts(self, kind: str) -> list[str]:
        """Return the names of the parts of one kind: `src`, `ref` or `hyp`."""
        versions = [item for segment in self._segments for item in segment.items() if item[0][:3] == kind]
        if not versions:
            raise InputError(f"{self._name} holds no {_KINDS[kind]}. Give a file that has <{kind}>.")
        parts = list(dict.fromkeys(part for part, _ in versions))
        if len(languages := sorted({version.language for _, version in versions})) > 1:
            raise InputError(
                f"{self._name} has <{kind}> in {' and '.join(languages[:5])}. Export one as text."
            )
        if len(parts) > _MAX_PARTS:
            raise InputError(
                f"{self._name} has <{kind}> by more than {_MAX_PARTS} authors. Export some as text."
            )
        return parts

    def lines(self, part: str) -> list[str]:
        if not any(part in segment for segment in self._segments):
            raise InputError(f"{self._name} has no {part}. Name one of {', '.join(self.parts(part[:3]))}.")
        return [" ".join(segment[part].text.split()) if part in segment else "" for segment in self._segments]

    def warn_of_gaps(self) -> None:
        if self._left_out:
            logger.warning(f"{self._name}: {self._left_out:,} segments have no reference, and are left out.")


def _has_reference(segment: _Segment) -> bool:
    return any(version.text for part, version in segment.items() if part.startswith("ref"))


def _segments(text: Iterable[str], name: str) -> Iterator[_Segment]:
    """Within a document, the parts' segments belong together by their ids."""
    for _, elements in groupby(stream_units(text, {"seg"}, name), lambda seg: _ancestor(seg, "doc")):
        segments: dict[str, _Segment] = {}
        for seg in elements:
            if holder := _ancestor(seg, *_KINDS):
                author = holder.get("translator") or holder.get("system") or holder.get("lang", "")
                part = "src" if holder.name == "src" else f"{holder.name}:{author.replace('/', '-')}"
                segment = segments.setdefault(seg.get("id", ""), {})
                language = holder.get("lang") or holder.get("language", "")
                version = _Version(seg.line, language, plain_text(seg))
                if part in segment and segment[part].language != version.language:
                    part += f":{version.language}"
                if part in segment:
                    raise InputError(
                        f"{name}, line {seg.line}: this <seg> has the id of an earlier one in its document. "
                        "Give each segment its own id."
                    )
                segment[part] = version
        yield from segments.values()


def _ancestor(element: Element, *names: str) -> Element | None:
    return next((parent for parent in element.iterancestors() if parent.name in names), None)
