"""`nodemt report`."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from nodemt_cli.commands.console import stderr, stdout
from nodemt_cli.core.errors import InputError, UsageError, import_extra
from nodemt_cli.core.folders import RESULTS
from nodemt_cli.core.options import Options, option
from nodemt_cli.core.replacing import open_output
from nodemt_cli.report import notes, tables
from nodemt_cli.report.formats import as_markdown
from nodemt_cli.report.runs import Run, load_runs, systems_of, with_scores
from nodemt_cli.report.text import printable

DEFAULT_PAGE = Path("report.html")


@dataclass(frozen=True)
class ReportOptions(Options):
    """Report"""

    runs: tuple[Path, ...] = option(
        (), "Runs, results folders, or a sweep's folder (default: checkpoints).", positional=True
    )
    output: Path | None = option(
        None, f"The page to write. Default: {DEFAULT_PAGE}, unless --table is given.", short="-o"
    )
    table: tuple[Path, ...] = option(
        (), "Write a .tex, .csv or .md table that pools seeds, and tests each row against the first."
    )
    force: bool = option(False, "Replace a file even if it is not an unedited report.")


def run(options: ReportOptions) -> None:
    """Compare runs, in one offline HTML page or in a table for a paper, and print a summary as Markdown."""
    from nodemt_cli.report.comparison import SUFFIXES

    page = options.output or (None if options.table else DEFAULT_PAGE)
    for module in ("matplotlib", "jinja2") if page else ():
        import_extra(module, "report")
    for path in options.table:
        if path.suffix.lower() not in SUFFIXES:
            raise UsageError(f"--table {path} must end in one of: {', '.join(SUFFIXES)}.")
    if page in options.table:
        raise UsageError(f"--output and --table are both {page}. Name two files.")
    folders = options.runs or (Path("checkpoints"),)
    inside = (path for folder in folders for depth in ("*", "*/*") for path in folder.glob(depth))
    inputs = [one for one in inside if one.suffix in (".json", ".jsonl", ".pt") or one.name in RESULTS.needed]
    with ExitStack() as stack:

        def opened(path: Path, flag: str) -> IO[bytes]:
            return stack.enter_context(
                open_output(path, "wb", inputs=inputs, origin="report", force=options.force, flag=flag)
            )

        page_file = page and opened(page, "--output")
        table_files = {path: opened(path, "--table") for path in dict.fromkeys(options.table)}
        runs = load_runs(folders)
        shown = _write_page(runs, page_file) if page_file else None
        before, summary, after = _write_tables(runs, table_files) if table_files else shown or ([], "", [])
    _say(before)
    stdout().out(summary, highlight=False)
    _say([*after, *(f"Wrote {path}" for path in filter(None, [page, *table_files]))])


Summary = tuple[list[str], str, list[str]]  # Markdown, and the notes that go before and after it


def _write_page(runs: list[Run], file: IO[bytes]) -> Summary:
    from nodemt_cli.report.page import render_page

    runs = [with_scores(run, ("bleu", "chrf", "rouge")) for run in runs]
    systems = systems_of(runs)
    file.write(render_page(runs, systems).encode())
    shown = filter(None, [tables.summary_table(systems), tables.seeds_table(systems)])
    return notes.differences(runs, systems), "\n\n".join(map(as_markdown, shown)), notes.caveats(systems)


def _write_tables(runs: list[Run], files: dict[Path, IO[bytes]]) -> Summary:
    from nodemt_cli.report.comparison import Comparison

    comparison = Comparison(runs)
    if not comparison.groups:
        raise InputError("No run has translations by its latest weights. Run `nodemt generate` first.")
    for path, file in files.items():
        file.write(comparison.render(path.suffix.lower()).encode())
    return comparison.warnings, comparison.render(".md").rstrip(), []


def _say(lines: Iterable[str]) -> None:
    for line in lines:
        stderr().out(printable(line), highlight=False)
