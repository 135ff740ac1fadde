"""Preparing text for each scoring protocol."""

from collections.abc import Sequence
from typing import Literal, cast

from nodemt_cli.text.normalize import normalize_ascii, normalize_unicode

Protocol = Literal["standard", "hw5", "fra-eng"]
# A list of lines for each reference translation. None is a line that it lacks.
References = Sequence[Sequence[str | None]]


def prepare_references(references: Sequence[Sequence[str]], protocol: Protocol) -> References:
    """Drop a blank reference where another has text, since its length would cancel the brevity penalty."""
    lines = zip(*(_prepare(texts, protocol) for texts in references), strict=True)
    kept = [
        [text if text.strip() else None for text in line] if "".join(line).strip() else line for line in lines
    ]
    return list(zip(*kept, strict=True))


def prepare_hypotheses(lines: Sequence[str], protocol: Protocol) -> list[str]:
    prepared = _prepare(lines, protocol)
    if protocol == "fra-eng":
        # The paper scored its hypotheses with <EOS> still on them.
        return [f"{line} eos".lstrip() for line in prepared]
    return prepared


def scale_name(protocol: Protocol, tokenize: str | None) -> str:
    """Return a label that two scores share only if they are comparable."""
    return protocol if tokenize in (None, "13a") else f"{protocol}, tok:{tokenize}"


def parse_scale(scale: str) -> tuple[Protocol, str | None]:
    """Return the protocol and the tokenizer behind a `scale_name`."""
    protocol, _, tokenize = scale.partition(", tok:")
    return cast(Protocol, protocol), tokenize or None


def _prepare(lines: Sequence[str], protocol: Protocol) -> list[str]:
    """Compose the text (NFC). Spaces stay as they are: the hw5 scale counts them."""
    composed = list(map(normalize_unicode, lines))
    if protocol == "fra-eng":
        return [normalize_ascii(line.lower()) for line in composed]
    return composed
