"""Groups the results of runs that differ only in seed."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from nodemt_cli.report.runs import Run, System, by_test_set, decoding_settings
from nodemt_cli.training.options import INCIDENTAL_OPTIONS

# Options in which two runs may differ and still repeat one experiment.
_INCIDENTAL = INCIDENTAL_OPTIONS | {"seed", "force", "job_minutes"}
_INCIDENTAL |= {"save_dir", "user_dir", "tensorboard_logdir"}


@dataclass(frozen=True)
class Group:
    """One experiment, with a result for each of its seeds."""

    systems: list[System]
    test_set: int

    @property
    def name(self) -> str:
        """The name that its runs share apart from their seeds, or else all their names."""
        names = {_without_seed(system) for system in self.systems}
        if len(self.systems) > 1 and len(names) == 1 and (name := names.pop()):
            return name
        return ", ".join(system.name for system in self.systems)


def seed_groups(systems: Sequence[System]) -> list[Group]:
    """Group the current results of runs that differ only in seed, and decoded one test set in one way."""
    groups: dict[tuple[int, str], dict[object, System]] = {}
    for test_set, results in enumerate(by_test_set([system for system in systems if not system.is_outdated])):
        for system, result in results:
            made, seed = result.decoding.provenance, system.run.options.get("seed")
            decoding = [decoding_settings(result), list(made.files.values()), made.nodemt]
            key = json.dumps([_training(system.run), decoding, seed is None and system.name], sort_keys=True)
            # A seed counts once: a second run of it would only narrow the spread.
            groups.setdefault((test_set, key), {}).setdefault(seed, system)
    return [Group(list(group.values()), test_set) for (test_set, _), group in groups.items()]


def _training(run: Run) -> list[object]:
    about = run.description
    names = run.options.keys() - _INCIDENTAL - ({"data"} if about.get("fingerprint") else set())
    if run.options.get("max_minutes") and "given" in about:  # its plan may follow a timing, which is noisy
        names &= set(about["given"])
    changes = [change for change in about.get("changes", []) if change["changed"].keys() - _INCIDENTAL]
    options = {name: run.options[name] for name in names}
    return [options, changes, *(about.get(key) for key in ("arch", "fingerprint", "code"))]


def _without_seed(system: System) -> str:
    """Remove `seed-2`, `seed2`, `s2` or a bare `2` that stands apart in a name."""
    seed = system.run.options.get("seed")
    for pattern in (rf"seed[-_=]?{seed}", rf"(?<![^\W_])s?{seed}"):
        if matches := list(re.finditer(rf"[-_,./ ]?{pattern}(?![^\W_])", system.run.name)):
            start, end = matches[-1].span()
            return (system.name[:start] + system.name[end:]).lstrip("_/ " if not start else "")
    return system.name
