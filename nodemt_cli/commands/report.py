"""`nodemt report`."""

from dataclasses import dataclass
from pathlib import Path

from nodemt_cli.commands.console import stderr, stdout
from nodemt_cli.core.errors import import_extra
from nodemt_cli.core.folders import head
from nodemt_cli.core.options import Options, option
from nodemt_cli.core.replacing import replacing_file
from nodemt_cli.report import tables
from nodemt_cli.report.runs import load_runs
from nodemt_cli.report.text import printable

_SIGNATURE = '<meta name="generator" content="nodemt report">'


@dataclass(frozen=True)
class ReportOptions(Options):
    """Report"""

    runs: tuple[Path, ...] = option((), "The --save-dir of each run (default: checkpoints).", positional=True)
    output: Path = option(Path("report.html"), "The page to write.", short="-o")
    force: bool = option(False, "Replace --output even if it is not an earlier report.")


def run(options: ReportOptions) -> None:
    """Write one offline HTML page over one or more runs, and print its summary as Markdown."""
    for module in ("matplotlib", "jinja2"):
        import_extra(module, "report")
    from nodemt_cli.report.page import render_page

    folders = options.runs or (Path("checkpoints"),)
    inputs = [
        path for folder in folders for path in folder.glob("*") if path.suffix in (".json", ".jsonl", ".pt")
    ]
    with replacing_file(options.output, "wb", inputs, "an earlier report", _is_report, options.force) as file:
        runs = load_runs(folders)
        file.write(render_page(runs).encode())
    stdout().out(tables.as_markdown(tables.summary_table(runs)), highlight=False)
    if seeds := tables.seeds_table(runs):
        stdout().out(f"\n{tables.as_markdown(seeds)}", highlight=False)
    for line in (*tables.caveats(runs), f"Wrote {options.output}"):
        stderr().out(printable(line), highlight=False)


def _is_report(path: Path) -> bool:
    return _SIGNATURE in head(path)[:512]
