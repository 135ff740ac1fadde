"""What each scale does to text before it is scored."""

import unicodedata
from collections.abc import Sequence
from typing import Literal

from nodemt_cli.text.normalize import normalize_ascii

Protocol = Literal["standard", "hw5", "fra-eng"]


def prepare_references(lines: Sequence[str], protocol: Protocol) -> list[str]:
    """Canonically equivalent text becomes equal. Spaces stay as they are: the hw5 scale counts them."""
    composed = [unicodedata.normalize("NFC", line) for line in lines]
    if protocol == "fra-eng":
        return [normalize_ascii(line.lower()) for line in composed]
    return composed


def prepare_hypotheses(lines: Sequence[str], protocol: Protocol) -> list[str]:
    prepared = prepare_references(lines, protocol)
    if protocol == "fra-eng":
        # The paper scored its hypotheses with <EOS> still on them.
        return [f"{line} eos".lstrip() for line in prepared]
    return prepared


def scale_name(protocol: Protocol, tokenize: str | None) -> str:
    """A label that is equal for two scores only if they can be set side by side."""
    return protocol if tokenize in (None, "13a") else f"{protocol}, tok:{tokenize}"
