"""A program's message as a document looks it up: in its forms and branches, and without its access key."""

import re
from collections.abc import Iterator
from itertools import groupby

from nodemt_cli.formats.access_keys import find_key
from nodemt_cli.formats.messages import Choice, Syntax, Token, parse

Nodes = list[Token | Choice]

_HAS_SYNTAX = re.compile(r"[&_|]|%%|, *(?:plural|select)")
# A translator may mark any letter, so this is looser than the rule for the source.
_TRANSLATED_KEY = re.compile(r" ?\([&_][A-Z\d]\)|(?<!&)&(?=\w)(?!\w+[;=])|(?<!_)_(?=[^\W_]+\b)")


def variants(source: str, target: str) -> Iterator[tuple[str, str]]:
    """Yield the pairs that an entry holds, other than itself."""
    if not _HAS_SYNTAX.search(source):
        return
    try:
        parts = list(_parts(*(parse(text, Syntax(bars=True)) for text in (source, target))))
    except ValueError:
        parts = []
    for ours, theirs in dict.fromkeys([(source, target), *parts]):
        ours, theirs = (text.replace("%%", "%").strip() for text in _without_keys(ours, theirs))
        if ours and theirs and ours != source:
            yield ours, theirs


def _without_keys(source: str, target: str) -> tuple[str, str]:
    """Take out the access key that a document finds in the source, and the target's with the same sign."""
    try:
        ours, theirs = parse(source, Syntax()), parse(target, Syntax())
    except ValueError:
        return source, target
    if not (found := find_key("".join(node.raw for node in ours if node.type == "text"), in_words=True)):
        return source, target
    key, old, new = found
    source = "".join(node.raw.replace(old, new) if node.type == "text" else node.raw for node in ours)
    words = "".join(node.raw if node.type == "text" else "\0" * len(node.raw) for node in theirs)
    mark = next((mark for mark in _TRANSLATED_KEY.finditer(words) if key.sign in mark[0]), None)
    return source, target[: mark.start()] + target[mark.end() :] if mark else target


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
