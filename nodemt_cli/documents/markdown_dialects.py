"""Blocks that CommonMark lacks, disguised as its own, so that the parser finds their text."""

import re

_DIALECTS = re.compile(
    r"(?P<code>^[ \t>]*+(?P<fence>`{3,}+|~{3,}+)[^`\n]*+\n(?s:.*?)(?:(?P=fence)|\Z))"
    r"|(?P<kept>\A(?P<rule>---|\+\+\+) *\n\n?(?:#.*\n)*(?:[\w\"'-]+ *[:=]|\[\w)"  # front matter
    r"(?s:.*?)\n(?P=rule) *$"
    r"|^ *(?:\$\$[^$]++\$\$|\\\[ *\n(?s:.{0,5000}?)\\\]) *$"  # mathematics
    r"|^ *\{%-? *highlight(?s:.{0,50000}?)endhighlight *-?%\}"
    r"|^ *(?::::.*|\{%.*%\}|\{\{[<%].*[>%]\}\}|\{:.*\}) *$)"  # containers, templates and attributes
    r"|(?P<admonition>^(?:!!!|\?\?\?\+?) +\w.*)"
    r"|(?P<item>^(?:\[\^[^\]\s]{1,28}\]:|:) {1,3}(?=\S))"  # a footnote or a definition
    r"|(?P<alert>(?<=> )\[!\w+\][+-]?)",
    re.M,
)


def as_commonmark(text: str) -> str:
    """Every character keeps its place."""
    return _DIALECTS.sub(_disguised, text)


def _disguised(match: re.Match[str]) -> str:
    length = len(match[0])
    if match["kept"]:
        return re.sub(".", " ", match[0])
    if match["admonition"]:  # an item that holds an empty heading, and so takes in the indented text below
        return "-   #".ljust(length)
    if match["item"]:  # items within items, since each may take only four spaces
        return ("-   " * max(1, (length + 2) // 4))[:length].ljust(length)
    return "#".ljust(length) if match["alert"] else match[0]
