"""Writing aligned pairs as TMX or TSV, both of which `preprocess --corpus` reads."""

import csv
from collections.abc import Iterable
from typing import IO, NamedTuple
from xml.sax.saxutils import quoteattr

from nodemt_cli.core import __version__
from nodemt_cli.formats.tables.delimited import text_cell
from nodemt_cli.formats.xml_stream import escape
from nodemt_cli.text.languages import Direction
from nodemt_cli.text.normalize import tidy


class ScoredPair(NamedTuple):
    source: str
    target: str
    score: float
    document: str  # the source file


def write_tsv(pairs: Iterable[ScoredPair], direction: Direction, file: IO[str]) -> None:
    writer = csv.writer(file, delimiter="\t", lineterminator="\n")
    writer.writerow([direction.source, direction.target, "score"])
    for pair in pairs:
        writer.writerow([*map(text_cell, pair[:2]), f"{pair.score:.3f}"])


def write_tmx(pairs: Iterable[ScoredPair], direction: Direction, file: IO[str]) -> None:
    source, target = quoteattr(direction.source), quoteattr(direction.target)
    file.write(
        '<?xml version="1.0" encoding="UTF-8"?>\n<tmx version="1.4">\n'
        f'<header creationtool="nodemt" creationtoolversion="{__version__}" segtype="sentence" '
        f'o-tmf="nodemt" adminlang="en" srclang={source} datatype="plaintext"/>\n<body>\n'
    )
    for pair in pairs:
        file.write(
            f'<tu>\n  <prop type="x-score">{pair.score:.3f}</prop>\n'
            f'  <prop type="x-document">{escape(tidy(pair.document))}</prop>\n'
            f"  <tuv xml:lang={source}><seg>{escape(tidy(pair.source))}</seg></tuv>\n"
            f"  <tuv xml:lang={target}><seg>{escape(tidy(pair.target))}</seg></tuv>\n</tu>\n"
        )
    file.write("</body>\n</tmx>\n")
