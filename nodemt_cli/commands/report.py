"""`nodemt report`."""

from dataclasses import dataclass
from pathlib import Path

from nodemt_cli.commands.console import stderr, stdout
from nodemt_cli.core.errors import import_extra
from nodemt_cli.core.options import Options, option
from nodemt_cli.core.replacing import open_output
from nodemt_cli.report import tables
from nodemt_cli.report.runs import load_runs, systems_of
from nodemt_cli.report.text import printable


@dataclass(frozen=True)
class ReportOptions(Options):
    """Report"""

    runs: tuple[Path, ...] = option((), "The --save-dir of each run (default: checkpoints).", positional=True)
    output: Path = option(Path("report.html"), "The page to write.", short="-o")
    force: bool = option(False, "Replace --output even if it is not an unedited report.")


def run(options: ReportOptions) -> None:
    """Write one offline HTML page over one or more runs, and print its summary as Markdown."""
    for module in ("matplotlib", "jinja2"):
        import_extra(module, "report")
    from nodemt_cli.report.page import render_page

    folders = options.runs or (Path("checkpoints"),)
    inputs = [
        path for folder in folders for path in folder.glob("*") if path.suffix in (".json", ".jsonl", ".pt")
    ]
    with open_output(options.output, "wb", inputs=inputs, origin="report", force=options.force) as file:
        runs = load_runs(folders)
        systems = systems_of(runs)
        file.write(render_page(runs, systems).encode())
    for line in tables.differences(runs, systems):
        stderr().out(printable(line), highlight=False)
    stdout().out(tables.as_markdown(tables.summary_table(systems)), highlight=False)
    if seeds := tables.seeds_table(systems):
        stdout().out(f"\n{tables.as_markdown(seeds)}", highlight=False)
    for line in (*tables.caveats(systems), f"Wrote {options.output}"):
        stderr().out(printable(line), highlight=False)
