"""The report's warnings: what makes its scores hard to compare."""

from collections.abc import Iterator, Sequence

from nodemt_cli.core.options import flag
from nodemt_cli.report.runs import Run, System, by_test_set
from nodemt_cli.report.tables import option_text, scores_to_show

# Each limit of training, and the keys of the log that equal budgets of that kind make equal.
_LIMITS = {"max_update": ("update", "tokens"), "max_epoch": ("epoch",), "max_minutes": ("seconds",)}
_TOLERANCE = 1.15


def differences(runs: Sequence[Run], systems: Sequence[System]) -> list[str]:
    """Say what makes the scores hard to compare. The reader sees this before any score."""
    notes, names = [], dict[tuple[str, ...], list[Run]]()
    for run in filter(lambda run: run.description, runs):
        names.setdefault(_training_data(run), []).append(run)
    if len(names) > 1:
        groups = (
            f"{', '.join(run.name for run in group)} on {_describe_data(group[0])}"
            for group in names.values()
        )
        known = all(run.description.get("fingerprint") for group in names.values() for run in group)
        notes.append(
            f"The runs {'had' if known else 'may have had'} different training data: {'; '.join(groups)}."
        )
    notes += _different_budgets(systems)
    if len(by_test_set(systems)) > 1:
        notes.append("The runs translated different test sets. Compare scores only within one set.")
    if len({str(run.description["code"]) for run in runs if run.description.get("code")}) > 1:
        notes.append("The runs were trained with different versions of nodemt, torch or a plug-in.")
    for run in runs:
        for change in run.description.get("changes", []):
            options = ", ".join(
                _describe_change(run, name, *both) for name, both in change["changed"].items()
            )
            when = f"at update {change['update']:,}"
            notes.append(f"The run {run.name} was resumed {when} with changes: {options}.")
    return notes


def caveats(systems: Sequence[System]) -> list[str]:
    notes = []
    if any(scale != "standard" for scale, _ in scores_to_show(systems)):
        notes.append("A column with a label in brackets is on another scale than the columns without one.")
    concerned: dict[str, list[str]] = {}
    for system in systems:
        for caveat in _caveats_of(system):
            concerned.setdefault(caveat, []).append(system.name)
    for caveat, names in concerned.items():
        if len(names) == 1:
            subject = names[0]
        else:
            subject = "Each run" if len(names) == len(systems) else f"Each of {', '.join(names)}"
        notes.append(f"{subject} {caveat}.")
    return notes


def _caveats_of(system: System) -> Iterator[str]:
    if system.result is None:
        yield "has no translations yet: run nodemt generate with its checkpoint"
    elif (flags := system.result.decoding.flags) and flags not in system.name:
        yield f"was decoded with {flags}"
    if system.is_outdated:
        yield "has trained further since it made the translations scored here"


def _different_budgets(systems: Sequence[System]) -> list[str]:
    """Budgets are equal if the runs had the same limits, and got about equally far by one of them."""
    trained = [system for system in systems if system.trained("update")]
    limits = [{name: value for name in _LIMITS if (value := one.run.options.get(name))} for one in trained]

    def agree(key: str) -> bool:
        values = [system.trained(key) or 0 for system in trained]
        return max(values) <= _TOLERANCE * min(values)

    if not trained or (
        all(own == limits[0] for own in limits)
        and any(all(map(agree, _LIMITS[name])) for name in limits[0] or ["max_update"])
    ):
        return []
    alike: dict[str, list[str]] = {}
    for system, own in zip(trained, limits, strict=True):
        flags = " ".join(f"{flag(name)} {value:g}" for name, value in own.items())
        tokens = float(f"{system.trained('tokens') or 0:.2g}")
        budget = (
            f"{system.trained('update'):,} updates and about {tokens:,.0f} tokens ({flags or 'no limit'})"
        )
        alike.setdefault(budget, []).append(system.run.name)
    budgets = (f"{', '.join(dict.fromkeys(names))} had {budget}" for budget, names in alike.items())
    return [f"The runs had different training budgets: {'; '.join(budgets)}."]


def _training_data(run: Run) -> tuple[str, ...]:
    """Identify what a run learned from: the content of its data, and the model that it started from."""
    content = run.description.get("fingerprint") or run.options.get("data")
    return str(content), *(
        str(run.options.get(name) or None) for name in ("finetune_from_model", "monolingual")
    )


def _describe_data(run: Run) -> str:
    named = (run.options.get(name) or [] for name in ("data", "mix_data", "monolingual"))
    folders = " and ".join(
        str(path) for paths in named for path in (paths if type(paths) is list else [paths])
    )
    fingerprint, parent = run.description.get("fingerprint"), run.options.get("finetune_from_model")
    content = f"fingerprint {fingerprint[:8]}" if fingerprint else "content not recorded"
    return f"{folders or 'data'} ({content})" + (f", fine-tuned from {parent}" if parent else "")


def _describe_change(run: Run, name: str, old: object, new: object) -> str:
    if not name.isidentifier():  # a plug-in's code, whose checksums would tell the reader nothing
        return f"the {name}"
    return f"{flag(name) if name in run.options else name} from {option_text(old)} to {option_text(new)}"
