"""How the time and memory of each document format grow at ten times the size.

The translator is replaced by one that writes capitals, so this measures parsing, checking and writing.
Time is CPU time, and memory is the growth of a fresh process's peak.
"""

import gc
import io
import json
import multiprocessing
import resource
import sys
import time
import zipfile
from collections.abc import Callable

from benchmarks.measure import table
from nodemt_cli.decoding.backend import Hypothesis
from nodemt_cli.documents import Document, Job
from nodemt_cli.documents.segments import TOKEN
from nodemt_cli.text.languages import Direction
from nodemt_cli.translation.request import Translation

TIMES = 10
REPEATS = 2


def repeated(unit: str, start: str = "", end: str = "") -> Callable[[int], str]:
    """Each copy of the unit has its own number in place of @."""
    return lambda count: start + "".join(unit.replace("@", str(n)) for n in range(count)) + end


def word_body(unit: str, start: str = "") -> Callable[[int], str]:
    return repeated(unit, f'<w:document xmlns:w="w"><w:body>{start}', "</w:body></w:document>")


PARAGRAPH = (
    "<w:p><w:r><w:t>Abre el archivo @ </w:t></w:r><w:r><w:rPr><w:b/></w:rPr><w:t>rojo</w:t></w:r></w:p>"
)
UNIT = '<trans-unit id="@"><source>Abre el <g id="1">archivo</g> @.</source></trans-unit>\n'
# Each input's format, how it is made, and its smaller size.
INPUTS: dict[str, tuple[str, Callable[[int], str], int]] = {
    "text": ("text", repeated("Abre el archivo número @ y cierra\nla puerta de la casa.\n\n"), 2000),
    "Markdown": ("markdown", repeated("## Casa @\n\n- Abre el **archivo** [@](#casa-@).\n\n"), 400),
    "HTML": ("html", repeated('<p>Abre el <a href="@" title="casa">archivo</a> @.</p>\n'), 1000),
    "subtitles": (
        "subtitles",
        repeated("@\n00:00:01,000 --> 00:00:02,000\nAbre el\n<i>archivo</i> @.\n\n"),
        1000,
    ),
    "PO": ("po", repeated('#, c-format\nmsgid "Abre %s @."\nmsgstr ""\n\n'), 1000),
    "XLIFF": ("xliff", repeated(UNIT, "<xliff><file>", "</file></xliff>"), 1000),
    "JSON": ("json", lambda count: json.dumps({n: f"Abre {{a}} {n}." for n in range(count)}), 2000),
    "DOCX": ("docx", word_body(PARAGRAPH), 1000),
    "DOCX, empty paragraphs": ("docx", word_body("<w:p/>", PARAGRAPH), 270_000),
    "HTML, rows without end tags": (
        "html",
        repeated("<tr translate=no><td>Casa<tr><td>Casa @", "<table>"),
        1000,
    ),
    "HTML, unclosed `<!--`": ("html", repeated("<!-- casa "), 100_000),
    "HTML, `1 <a `": ("html", repeated("1 <a "), 100_000),
    "Markdown, unclosed `<!--`": ("markdown", repeated("casa <!-- "), 2000),
    "Markdown, `1 <a `": ("markdown", repeated("1 <a "), 2000),
    "Markdown, base64": ("markdown", repeated("QUJD+/aZ"), 10_000),
    "JSON, base64": ("json", repeated("QUJD+/aZ", '["', '"]'), 10_000),
}


def translate(content: bytes, format: str) -> None:
    job = Job(Document(content, "input", format), Direction("es", "en"))
    while requests := job.requests():
        translations = []
        for request in requests:
            text = "".join(
                part if n % 2 else part.upper() for n, part in enumerate(TOKEN.split(request.text))
            )
            translations.append(Translation(request.text, [], [Hypothesis(text, [], 0, [])]))
        job.accept(translations)
    job.render()


def make(name: str, count: int) -> bytes:
    format, write, _ = INPUTS[name]
    if format != "docx":
        return write(count).encode()
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", write(count))
    return file.getvalue()


def measure(name: str, content: bytes) -> tuple[float, float, float]:
    """Return the least CPU seconds, the same without the cycle collector, and the megabytes added."""

    def peak() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)

    format = INPUTS[name][0]
    translate(make(name, 2), format)
    before, runs = peak(), []
    for switch in [gc.enable] * REPEATS + [gc.disable]:
        switch()
        start = time.process_time()
        translate(content, format)
        runs.append((time.process_time() - start, peak() - before))
    return min(seconds for seconds, _ in runs[:-1]), runs[-1][0], runs[0][1]


def growth(names: list[str] | None = None) -> str:
    rows = []
    with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:
        for name in names or INPUTS:
            small, large = (pool.apply(measure, (name, make(name, INPUTS[name][2] * n))) for n in (1, TIMES))
            seconds = f"{small[0]:.3f}", f"{large[0]:.2f}", f"{large[0] / small[0]:.1f}x"
            rows.append([name, *seconds, f"{large[1] / small[1]:.1f}x", f"{small[2]:.1f}", f"{large[2]:.1f}"])
    header = ["input", "CPU s", f"at {TIMES} times", "ratio", "without gc", "added MB", f"at {TIMES} times"]
    return f"## Documents at {TIMES} times the size\n\n{table(header, rows)}"


if __name__ == "__main__":
    multiprocessing.set_forkserver_preload(["nodemt_cli.documents"])
    print(growth(sys.argv[1:]))
