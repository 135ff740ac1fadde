"""A program's message as a document looks it up: in its forms and branches, and without its access key."""

import re
from collections.abc import Iterator
from itertools import groupby

from nodemt_cli.formats.messages import Choice, Syntax, Token, parse

Nodes = list[Token | Choice]

_HAS_SYNTAX = re.compile(r"[&_|]|%%|, *(?:plural|select)")
_ACCESS_KEY = re.compile(r" ?\([&_][A-Z\d]\)|(?<!&)&(?=\w)(?!\w+[;=])|(?<!_)_(?=[^\W_]+\b)")


def variants(source: str, target: str) -> Iterator[tuple[str, str]]:
    """Yield the pairs that an entry holds, other than itself."""
    if not _HAS_SYNTAX.search(source):
        return
    try:
        parts = list(_parts(*(parse(text, Syntax(bars=True)) for text in (source, target))))
    except ValueError:
        parts = []
    for ours, theirs in dict.fromkeys([(source, target), *parts]):
        if (key := _ACCESS_KEY.search(ours)) and ours.count(sign := "&" if "&" in key[0] else "_") == 1:
            ours, theirs = _without_key(ours, sign), _without_key(theirs, sign)
        ours, theirs = (text.replace("%%", "%").strip() for text in (ours, theirs))
        if ours and theirs and ours != source:
            yield ours, theirs


def _without_key(text: str, sign: str) -> str:
    key = next((key for key in _ACCESS_KEY.finditer(text) if sign in key[0]), None)
    return text[: key.start()] + text[key.end() :] if key else text


def _parts(source: Nodes, target: Nodes) -> Iterator[tuple[str, str]]:
    """Pair plural forms by their position, and branches by their argument and selector."""
    ours, theirs = _forms(source), _forms(target)
    if len(ours) == len(theirs):
        yield from zip(map(_outline, ours), map(_outline, theirs), strict=True)
    translations = _branches(target)
    for name, nodes in _branches(source).items():
        yield from _parts(nodes, translations.get(name, []))


def _forms(nodes: Nodes) -> list[Nodes]:
    return [list(form) for is_bar, form in groupby(nodes, lambda node: node.type == "bar") if not is_bar]


def _branches(nodes: Nodes) -> dict[tuple[str, str], Nodes]:
    choices = (node for node in nodes if isinstance(node, Choice))
    return {(_outline([node]), branch.selector): branch.nodes for node in choices for branch in node.branches}


def _outline(nodes: Nodes) -> str:
    """Write each choice as a plain placeholder."""
    return "".join(
        node.raw.partition(",")[0] + "}" if isinstance(node, Choice) else node.raw for node in nodes
    )
