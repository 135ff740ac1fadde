"""Scores of translations against references. Each library is imported only when it is used."""

from nodemt_cli.metrics.protocols import Protocol
from nodemt_cli.metrics.scoring import Scores, compare, score

__all__ = ["Protocol", "Scores", "compare", "score"]
