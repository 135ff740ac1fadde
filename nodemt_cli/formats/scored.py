"""Reading the files given to `score`: text, subtitles, or WMT's XML, which holds several texts.

`test.xml#ref:A` names one of those texts.
"""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from nodemt_cli.core.errors import InputError
from nodemt_cli.formats import wmt_xml
from nodemt_cli.formats.files.encodings import read_text
from nodemt_cli.formats.files.lines import read_lines
from nodemt_cli.formats.subtitles import Cue, is_subtitles, pair_cues, read_cues

_PART = re.compile(r"(.+)#((?:src|ref|hyp)(?::.*)?)")


def name_parts(paths: Iterable[Path], kind: str, encoding: str | None) -> tuple[Path, ...]:
    """Replace each WMT file in `paths` by all its parts of one kind: `src`, `ref` or `hyp`."""
    named: list[Path] = []
    for path in paths:
        if wmt_xml.is_wmt_xml(path):
            parts = wmt_xml.TestSet(read_text(path, encoding), str(path)).parts(kind)
            named += [Path(f"{path}#{part}") for part in parts]
        else:
            named.append(path)
    return tuple(named)


def read_scored(encodings: Mapping[Path, str | None]) -> dict[Path, list[str]]:
    """Return each file's sentences. Subtitles give the text of their cues, whose times must match."""
    texts: dict[Path, list[str]] = {}
    test_sets: dict[str, wmt_xml.TestSet] = {}
    subtitles: dict[Path, list[Cue]] = {}
    for path, encoding in encodings.items():
        if (match := _PART.fullmatch(str(path))) and not path.exists():
            file, part = match.groups()
            if file not in test_sets:
                test_sets[file] = wmt_xml.TestSet(read_text(file, encoding), file)
                test_sets[file].warn_of_gaps()
            texts[path] = test_sets[file].lines(part)
        else:
            texts[path] = list(read_lines(path, encoding, subtitles=True))
            if is_subtitles(texts[path]):
                subtitles[path] = read_cues(texts[path], str(path))
                texts[path] = _cue_texts(subtitles, next(iter(subtitles)), path)
    return texts


def _cue_texts(subtitles: Mapping[Path, list[Cue]], first: Path, path: Path) -> list[str]:
    """Return the text of a file's cues, in the order of the first file's."""
    pairs = pair_cues(subtitles[first], subtitles[path], f"{first} and {path}")
    for line, _, _, problem in pairs:
        if problem:
            one, other = (path, first) if line < 0 else (first, path)
            raise InputError(
                f"{one}, line {abs(line)}: {other} has no cue at this time. Give files with the same cues."
            )
    return [text for _, _, text, _ in pairs]
