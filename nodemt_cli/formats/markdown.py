"""A markdown-it parser for CommonMark and its common dialects, whose inline tokens keep their source."""

import re
from collections.abc import Callable
from functools import cache

import regex
from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

InlineRule = Callable[[StateInline, bool], bool]


def _between(start: str, end: str) -> str:
    """Return a pattern from `start` to `end`. It gives up at the next `start`, so it takes linear time."""
    return rf"{start}(?:(?!{start}|{end})(?s:.))*+{end}"


_STATEMENT = _between(r"\{%", r"%\}")  # Liquid and Jinja
_SHORTCODE = _between(r"\{\{[<%]", r"[>%]\}\}")  # Hugo
# Whole lines of syntax that has no plugin. A `title` is text. After `indents`, the content is indented.
_DIRECTIVES = [
    _between(r"\A\+\+\+ *\n", r"\n\+\+\+"),  # TOML front matter
    r"\$\$[^$]++\$\$",
    _between(r"\\\[ *\n", r"\\\]"),
    _between(r"\{%-? *highlight", r"endhighlight *-?%\}"),
    rf"(?:(?:{_STATEMENT}|{_SHORTCODE}) *+)++",
    r"\{:.*\}",  # kramdown's attributes
    r":::.*",
    r"(?P<indents>!!!|\?\?\?\+?) +\w.*",
    r"\[!\w+\][+-]?(?: +(?P<title>.+))?",  # GitHub's alerts
]
_DIRECTIVE = regex.compile(rf"(?:{'|'.join(_DIRECTIVES)})[ \t]*+$", regex.M)
# Inline syntax that has no plugin, by the part that it plays in a sentence.
_INLINE = re.compile(
    r"(?P<mark>\[\^[^\]\s]{1,100}+\]|\{#[\w-]++\})"  # a footnote's number, or a heading's id
    r"|(?P<object>\\[(\[](?=[^\\]{0,80}[_^=]|\\\w).{1,300}?\\[)\]])"  # mathematics
)
_RULES_WITHOUT_SOURCE = {"text", "newline", "emphasis", "strikethrough"}


@cache
def parser() -> MarkdownIt:
    markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("text_join")
    markdown.use(front_matter_plugin).use(deflist_plugin)
    markdown.use(footnote_plugin, inline=False, move_to_end=False).disable("footnote_ref")
    markdown.use(dollarmath_plugin, allow_space=False, allow_digits=False, double_inline=True)
    markdown.disable("math_block")
    markdown.block.ruler.before("fence", "directive", _directive, {"alt": ["paragraph", "reference", "list"]})
    inline = markdown.inline.ruler
    inline.before("escape", "extension", _extension)
    for name, rule in zip(inline.get_active_rules(), inline.getRules(""), strict=True):
        if name not in _RULES_WITHOUT_SOURCE:
            inline.at(name, _with_source(rule))
    return markdown


def _directive(state: StateBlock, line: int, end_line: int, silent: bool) -> bool:
    match = _DIRECTIVE.match(state.src, state.bMarks[line] + state.tShift[line])
    if not match or state.is_code_block(line) or (next_line := line + match[0].count("\n") + 1) > end_line:
        return False
    if silent:
        return True
    state.push("directive", "", 0).map = [line, next_line]
    if match["title"]:
        title = state.push("inline", "", 0)
        title.content, title.map, title.children = match["title"].strip(), [line, next_line], []
    state.line = next_line
    if match["indents"]:
        state.blkIndent, state.level = state.blkIndent + 4, state.level + 1
        state.md.block.tokenize(state, next_line, end_line)
        state.blkIndent, state.level = state.blkIndent - 4, state.level - 1
    return True


def _extension(state: StateInline, silent: bool) -> bool:
    # In silent mode a link's text is being measured, and a "[" in it would count as a nested link.
    if not (match := _INLINE.match(state.src, state.pos, state.posMax)) or (silent and match[0][0] == "["):
        return False
    if not silent:
        state.push("extension", "", 0).meta["kind"] = match.lastgroup
    state.pos = match.end()
    return True


def _with_source(rule: InlineRule) -> InlineRule:
    """Make a rule put its source in its last token's `meta`. For a link, that is what follows the text."""

    def recording(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        matched = rule(state, silent)
        if matched and len(state.tokens) > count:
            token, raw = state.tokens[-1], state.src[start : state.pos]
            if token.type == "link_close" and token.markup != "autolink":
                label_end = state.md.helpers.parseLinkLabel(state, start, True)
                raw = state.src[label_end : state.pos]
                if raw in ("]", "][]"):  # the text names the reference, and is about to change
                    raw = f"][{state.src[start + 1 : label_end]}]"
            token.meta["raw"] = raw
        return matched

    return recording
