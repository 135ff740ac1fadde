"""Fitting the branches of an ICU plural to the target language's categories, which Babel knows."""

from collections import defaultdict
from functools import cache

from babel import Locale, UnknownLocaleError

from nodemt_cli.formats.messages import Branch, Choice
from nodemt_cli.text.languages import Direction, language_of

CATEGORIES = ("zero", "one", "two", "few", "many", "other")


def target_selectors(choice: Choice, direction: Direction) -> tuple[list[tuple[str, int]], list[str]]:
    """Return the translation's selectors, each with the index of the branch that it takes.

    Also return the categories of everyday numbers for which the source had no branch of their own.
    """
    is_ordinal = choice.type == "selectordinal"
    source, target = (
        _categories(language_of(code), is_ordinal) for code in (direction.source, direction.target)
    )
    indices = {branch.selector: index for index, branch in enumerate(choice.branches)}
    if not target or "other" not in indices:
        return [(branch.selector, index) for index, branch in enumerate(choice.branches)], []
    other = indices["other"]
    # Russian's "one" is also for 21, so it cannot take "a file" where "other" has "# files".
    if (
        "one" in indices
        and target.get("one", {1}) - source.get("one", {1})
        and _shown(choice.branches[indices["one"]]) < _shown(choice.branches[other])
    ):
        indices.setdefault("=1", indices.pop("one"))
    # A category that neither language has was meant as an exact number, as Flutter reads it.
    kept = {name: index for name, index in indices.items() if name in target or name not in source}
    added = [
        name
        for name, numbers in target.items()
        if name not in kept and not (numbers and all(f"={number}" in kept for number in numbers))
    ]
    if added:
        kept |= dict.fromkeys(added, other)
        kept = dict(
            sorted(kept.items(), key=lambda item: CATEGORIES.index(item[0]) if item[0] in CATEGORIES else -1)
        )
    return list(kept.items()), [name for name in added if target[name]]


def _shown(branch: Branch) -> int:
    return sum(node.type != "text" for node in branch.nodes)


@cache
def _categories(language: str | None, is_ordinal: bool) -> dict[str, set[int]]:
    """Return a language's categories, each with its numbers up to 200. An unknown language has none."""
    try:
        locale = Locale(language or "")
    except UnknownLocaleError:
        return {}
    rule = locale.ordinal_form if is_ordinal else locale.plural_form
    numbers = defaultdict(set)
    for number in range(201):
        numbers[rule(number)].add(number)
    return {name: numbers[name] for name in CATEGORIES if name in rule.tags or name == "other"}
