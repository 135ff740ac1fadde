"""Fills the report's HTML template."""

import base64
from collections.abc import Sequence
from importlib import resources

import jinja2
from markupsafe import Markup

from nodemt_cli.report import curves, model_plots, notes, plotting, sentences, tables
from nodemt_cli.report.formats import Table
from nodemt_cli.report.runs import Run, System, by_test_set
from nodemt_cli.report.text import printable

_PAGE_CHARACTERS = 145


def render_page(runs: Sequence[Run], systems: Sequence[System]) -> str:
    """Return the page, which has no scripts and loads nothing from the network."""
    with plotting.report_style():
        training = [curves.training_plot(runs), curves.validation_plot(runs), curves.directions_plot(runs)]
        ode = [
            curves.solver_plot(runs),
            model_plots.solver_times_plot(runs),
            model_plots.word_paths_plot(systems),
        ]
        attention = model_plots.attention_plots(systems)
    languages = [
        tuple(pair)
        for about in (run.description for run in runs)
        for pair in about.get("directions") or [(about.get("source_lang"), about.get("target_lang"))]
    ]
    findings = sentences.findings_by_system(systems)
    owners = {run.name: run for run in runs} | {system.name: system.run for system in systems}
    return _template().render(
        runs=runs,
        colours={name: plotting.colour(run) for name, run in owners.items()},
        directions=[
            f"{source} → {target}" for source, target in dict.fromkeys(languages) if source and target
        ],
        differences=notes.differences(runs, systems),
        summary=_summary_tables(systems),
        seeds=tables.seeds_table(systems),
        rouge=tables.rouge_tables(systems),
        provenance=tables.provenance_table(systems),
        options=tables.options_table(runs),
        signatures=tables.signatures(systems),
        caveats=notes.caveats(systems),
        training=[plot for plot in training if plot.panels],
        ode=[plot for plot in ode if plot.panels],
        attention=[plot for plot in attention if plot.panels],
        findings=findings,
        problem_counts=sentences.counts_table(systems, findings),
        test_sets=[(group[0][1], sentences.pick_examples(group)) for group in by_test_set(systems)],
    )


def _summary_tables(systems: Sequence[System]) -> list[Table]:
    """Return one table, or two if one would be wider than the page."""
    whole = tables.summary_table(systems)
    characters = sum(2 + max(map(len, column.cells + column.title.split())) for column in whole)
    if characters <= _PAGE_CHARACTERS:
        return [whole]
    return [tables.quality_table(systems), tables.cost_table(systems)]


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
