"""Scores of translations against references. Light to import: each library loads when it is used."""

from nodemt_cli.metrics.protocols import Protocol
from nodemt_cli.metrics.scoring import Scores, compare, score

__all__ = ["Protocol", "Scores", "compare", "score"]
