"""The units of a TMX translation memory."""

from collections.abc import Iterable, Iterator

from nodemt_cli.formats.inline_codes import Speller, plain_text
from nodemt_cli.formats.pairs import Unit
from nodemt_cli.formats.xml_stream import stream_units


def tmx_units(text: Iterable[str], name: str, spell: Speller = plain_text) -> Iterator[Unit]:
    for unit in stream_units(text, {"tu"}, name):
        texts: dict[str, str] = {}
        for variant in unit.children("tuv"):
            language = variant.attribute("lang")  # xml:lang, or TMX 1.1's lang
            if not texts.get(language) and (segment := variant.child("seg")):
                texts[language] = spell(segment)
        yield unit.line, texts, ""
