"""The Python API of `nodemt preprocess`."""

import os
from pathlib import Path
from typing import Any

from nodemt_cli.core.config import Schema, only_given
from nodemt_cli.preprocessing import preprocess as steps
from nodemt_cli.preprocessing.options import GROUPS, Recipe


def preprocess(*, config: str | os.PathLike[str] | None = None, **options: Any) -> dict[str, Any]:
    """Write a data folder, and return the report that `nodemt preprocess --json` prints.

    `options` are the command's flags, with underscores. They override those in `config`, which is
    nodemt.toml if that exists.
    """
    *recipe, output = Schema(GROUPS).resolve(
        "preprocess", only_given(options), Path(config) if config else None
    )
    return steps.preprocess(Recipe(*recipe), output)
