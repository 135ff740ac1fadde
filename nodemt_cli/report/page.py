"""Fills the report's HTML template."""

import base64
from collections.abc import Sequence
from importlib import resources

import jinja2
from markupsafe import Markup

from nodemt_cli.report import curves, model_plots, plotting, sentences, tables
from nodemt_cli.report.runs import Run, by_test_set
from nodemt_cli.report.text import printable

_PAGE_CHARACTERS = 145


def render_page(runs: Sequence[Run]) -> str:
    """Return the page, which has no scripts and loads nothing from the network."""
    with plotting.report_style():
        training = [curves.training_plot(runs), curves.validation_plot(runs)]
        ode = [
            curves.solver_plot(runs),
            model_plots.solver_times_plot(runs),
            model_plots.word_paths_plot(runs),
        ]
        attention = model_plots.attention_plots(runs)
    directions = [
        f"{run.description['source_lang']} → {run.description['target_lang']}"
        for run in runs
        if run.description.get("source_lang") and run.description.get("target_lang")
    ]
    findings = sentences.findings_by_run(runs)
    return _template().render(
        runs=runs,
        colours={run.name: plotting.colour(index) for index, run in enumerate(runs)},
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
        problem_counts=sentences.counts_table(runs, findings),
        test_sets=[(group[0][1], sentences.pick_examples(group)) for group in by_test_set(runs)],
    )


def _summary_tables(runs: Sequence[Run]) -> list[list[tables.Column]]:
    """Return one table, or two if one would be wider than the page."""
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
        finalize=_printable_value,
    )
    environment.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    return environment.from_string(resources.files(__package__).joinpath("page.html").read_text("utf-8"))


def _printable_value(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
