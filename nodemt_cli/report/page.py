"""Putting the page together."""

import base64
from collections.abc import Sequence
from importlib import resources

import jinja2
from markupsafe import Markup

from nodemt_cli.report import canvas, curves, insides, problems, tables
from nodemt_cli.report.examples import pick_examples
from nodemt_cli.report.runs import Run, by_test_set
from nodemt_cli.report.text import printable

_PAGE_CHARACTERS = 145


def render_page(runs: Sequence[Run]) -> str:
    """The whole page: no scripts, and nothing to fetch."""
    with canvas.house_style():
        training = [curves.training_plot(runs), curves.validation_plot(runs)]
        ode = [curves.solver_plot(runs), insides.solver_times_plot(runs), insides.word_paths_plot(runs)]
        attention = insides.attention_plots(runs)
    directions = [
        f"{run.about['source_lang']} → {run.about['target_lang']}"
        for run in runs
        if run.about.get("source_lang") and run.about.get("target_lang")
    ]
    findings = problems.findings_by_run(runs)
    return _template().render(
        runs=runs,
        colours={run.name: canvas.colour(index) for index, run in enumerate(runs)},
        directions=list(dict.fromkeys(directions)),
        summary=_summary_tables(runs),
        seeds=tables.seeds_table(runs),
        rouge=tables.rouge_tables(runs),
        options=tables.differing_options(runs),
        signatures=tables.signatures(runs),
        caveats=tables.caveats(runs),
        training=list(filter(None, training)),
        ode=list(filter(None, ode)),
        attention=attention,
        findings=findings,
        problem_counts=problems.counts_table(runs, findings),
        test_sets=[(group[0][1], pick_examples(group)) for group in by_test_set(runs)],
    )


def _summary_tables(runs: Sequence[Run]) -> list[list[tables.Column]]:
    """One table, or two where one would be wider than the page."""
    whole = tables.summary_table(runs)
    characters = sum(2 + max(map(len, column.cells + column.title.split())) for column in whole)
    return (
        [whole] if characters <= _PAGE_CHARACTERS else [tables.quality_table(runs), tables.cost_table(runs)]
    )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    environment.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    return environment.from_string(resources.files(__package__).joinpath("page.html").read_text("utf-8"))


def _shown(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
