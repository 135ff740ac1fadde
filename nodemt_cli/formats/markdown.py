"""A markdown-it parser for CommonMark and its common dialects, whose inline tokens keep their source."""

import re
from collections.abc import Callable
from functools import cache, partial
from types import SimpleNamespace

import regex
from markdown_it import MarkdownIt, helpers
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

MAX_DEPTH = 100  # of blocks within blocks, where a list and its item count as two
_MAX_BRACKET_DEPTH = 8

InlineRule = Callable[[StateInline, bool], bool]


def _between(start: str, end: str) -> str:
    """Return a pattern from `start` to `end`. It gives up at the next `start`, so it takes linear time."""
    return rf"{start}(?:(?!{start}|{end})(?s:.))*+{end}"


_STATEMENT = _between(r"\{%", r"%\}")  # Liquid and Jinja
_SHORTCODE = _between(r"\{\{[<%]", r"[>%]\}\}")  # Hugo
_VALUE = _between(r"\{\{", r"\}\}")
_HOLDS_CODE = "(?:highlight|code|codeblock|code-toggle|comment|mermaid|math|katex)"
_MYST_PROSE = "(?:admonition|attention|caution|danger|hint|important|note|seealso|tab|tip|warning)"
_MYST_OPTIONS = r"(?:\n *+:[\w-]++:.*+)*+"
_BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\})*+\}"
_JSX_ATTRIBUTES = rf"""\s(?:[^<>"'{{}}]|"[^"]*+"|'[^']*+'|{_BRACES})*+"""
_JSX_TAG = rf"(?:</?[A-Z]|<[a-z](?=[^<>]*=\{{))[\w.]*+(?:{_JSX_ATTRIBUTES})?/?>|</?>"
# MDX's imports and exports. They end at a blank line, unless the code visibly goes on.
_MODULE_CODE = (
    r"""(?<![^\n])(?P<mdx>import\s+(?:(?:[\w*, ]|\{[^{}]*+\})+?\sfrom\s*)?["']"""
    r"|export\s+(?:const|let|var|function|default|class|async|\{|\*)).*+(?:\n++[ \t})\]].*+|\n.++)*+"
)
# Whole lines of syntax that has no plugin. A `title` is text, and a `body` is Markdown, as are the
# indented lines after `indents`.
_DIRECTIVES = [
    _between(r"\A\+\+\+ *\n", r"\n\+\+\+"),  # TOML front matter
    r"\$\$[^$]++\$\$",
    _between(r"\\\[ *\n", r"\\\]"),
    r"\\begin\{(?P<environment>\w+\*?)\}(?s:.){0,5000}?\\end\{(?P=environment)\}",
    _between(rf"\{{%-? *{_HOLDS_CODE} ", rf"end{_HOLDS_CODE} *-?%\}}"),
    _between(rf"\{{\{{[<%] *{_HOLDS_CODE}[ >%]", rf"/{_HOLDS_CODE} *[>%]\}}\}}"),
    rf"(?:(?:{_STATEMENT}|{_SHORTCODE}) *+)++",
    _MODULE_CODE,
    rf"(?P<fence>`{{3,}}+)\{{{_MYST_PROSE}\}}(?: ++(?P<title>.+))?{_MYST_OPTIONS}\n"
    r"(?P<body>(?:(?![ >]*+(?P=fence)).*+\n){0,500}+)[ >]*+(?P=fence)`*+",
    r"\{:.*\}",  # kramdown's attributes
    rf":{{3,}}+\{{{_MYST_PROSE}\}} ++(?P<title>.+){_MYST_OPTIONS}",
    rf":{{3,}}+\{{.*+{_MYST_OPTIONS}",
    r"\([\w:.-]++\)=",  # MyST's label
    _between(r"\{/\*", r"\*/\}"),  # MDX's comment
    r":{3,}+ *+[\w-]++(?:\[(?P<title>.+)\](?:\{.*\})?| ++(?P<title>[^{\n].*))",  # Docusaurus and VuePress
    r":::.*",
    r"/{3,}+ *+(?:[\w-]++(?: *+\| *+(?P<title>.+))?)?",  # this and the next four are MkDocs's
    r"""(?P<indents>!!!|\?\?\?\+?) ++\w[^"\n]*+(?:"(?P<title>.*)")?""",
    r"""(?P<indents>===[+!]*+) ++"(?P<title>.*)["]""",
    r"-++8<-++(?: .*|(?:\n[^\s-].*+)*+\n-++8<-++)?",
    r"\*\[[^\]\n]++\]: *+(?P<title>.*)",
    r"\[TOC\]|\[\[_?(?i:toc)_?\]\]",
    r"\[!\w+\][+-]?(?: +(?P<title>.+))?",  # GitHub's alerts
]
_COMPONENTS = rf"(?:(?:{_JSX_TAG}) *+)++"  # in MDX, the text between such lines is Markdown
# Inline syntax that has no plugin, by the part that it plays in a sentence.
_INLINE = re.compile(
    r"(?P<mark>\[\^[^\]\s]{1,100}+\]|\A\[[ xX]\](?= )"  # a footnote's number, or a task's box
    r"|(?<!\w):[a-z][\w+-]{1,60}+:(?![\w`])"  # an icon
    r"|\\?\{(?:[#.:]| +[#.]|/\*|[\w-]+=)[^{}\n]*+\})"  # attributes, such as a heading's id
    rf"|(?P<break>{_STATEMENT})|(?P<shortcode>{_SHORTCODE})|(?P<tag>{_JSX_TAG})"
    rf"|(?P<object>{_BRACES}(?:`[^`]++`)?"  # an expression, or one of MyST's roles
    r"|\\[(\[](?=[^\\]{0,80}[_^=]|\\\w).{1,300}?\\[)\]])"  # mathematics
)
_TEMPLATE_ADDRESS = re.compile(rf"[^\s(){{]{{0,300}}+(?:(?:{_VALUE}|{_STATEMENT})[^\s(){{]*+)++")
_RULES_WITHOUT_SOURCE = {"text", "newline", "emphasis", "strikethrough"}


@cache
def parser(mdx: bool = False) -> MarkdownIt:
    """In MDX, indented text is not code."""
    markdown = MarkdownIt("commonmark", {"maxNesting": MAX_DEPTH}).enable(["table", "strikethrough"])
    markdown.disable(["text_join", "code"] if mdx else "text_join")
    markdown.helpers = SimpleNamespace(**vars(helpers) | {"parseLinkDestination": _link_destination})  # type: ignore[assignment]
    markdown.use(front_matter_plugin).use(deflist_plugin)
    markdown.use(footnote_plugin, inline=False, move_to_end=False).disable("footnote_ref")
    markdown.use(dollarmath_plugin, allow_space=False, allow_digits=False, double_inline=True)
    markdown.disable("math_block")
    pattern = regex.compile(rf"(?:{'|'.join(_DIRECTIVES + [_COMPONENTS] * mdx)})[ \t]*+$", regex.M)
    interrupts = ["paragraph", "reference", "list", "blockquote"]
    markdown.block.ruler.before("table", "directive", partial(_directive, pattern), {"alt": interrupts})
    inline = markdown.inline.ruler
    inline.before("escape", "extension", _extension)
    for name, rule in zip(inline.get_active_rules(), inline.getRules(""), strict=True):
        if name not in _RULES_WITHOUT_SOURCE:
            inline.at(name, _with_source(rule))
    return markdown


def _link_destination(text: str, start: int, end: int) -> object:
    """Let a link's address hold a template's code, which has spaces and quotes in it."""
    if match := _TEMPLATE_ADDRESS.match(text, start, end):
        return SimpleNamespace(ok=True, pos=match.end(), str=match[0])
    return helpers.parseLinkDestination(text, start, end)


def _directive(
    pattern: regex.Pattern[str], state: StateBlock, line: int, end_line: int, silent: bool
) -> bool:
    """A title's token has its offset in `meta`, and the text before and after it."""
    match = pattern.match(state.src, state.bMarks[line] + state.tShift[line])
    if not match or state.is_code_block(line) or (next_line := line + match[0].count("\n") + 1) > end_line:
        return False
    lines = (number for number in range(line, next_line) if not state.isEmpty(number))
    if match["body"] and any(state.sCount[number] < state.blkIndent for number in lines):
        return False  # its list item ends first
    if silent:
        return not match["mdx"]
    token = state.push("module_code" if match["mdx"] else "directive", "", 0)
    token.map = [line, next_line]
    if match["title"]:
        start, end = match.span("title")
        title = state.push("inline", "", 0)
        title.content, title.map, title.children = match["title"], token.map, []
        title.meta = {
            "start": start,
            "frame": (state.src[match.start() : start], state.src[end : match.end()]),
        }
    elif not match["body"]:
        token.content = match[0]
    state.level += 1
    if match["body"]:
        line_max, state.lineMax = state.lineMax, next_line - 1
        state.md.block.tokenize(state, state.lineMax - match["body"].count("\n"), state.lineMax)
        state.lineMax = line_max
    state.line = next_line
    if match["indents"]:
        state.blkIndent += 4
        state.md.block.tokenize(state, next_line, end_line)
        state.blkIndent -= 4
    state.level -= 1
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
        if silent and state.level > _MAX_BRACKET_DEPTH:  # give up on this link, as markdown-it does later
            state.pos = state.posMax
            return True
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
