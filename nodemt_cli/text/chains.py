"""Choosing the most matches between two texts that do not cross: a longest increasing subsequence."""

from bisect import bisect_left
from collections.abc import Iterable


def increasing_chain(points: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the longest chain of these points in which both coordinates increase."""
    ordered = sorted(set(points), key=lambda point: (point[0], -point[1]))
    tails: list[int] = []
    lengths = []
    for _, j in ordered:
        lengths.append(length := bisect_left(tails, j))
        tails[length : length + 1] = [j]
    chain: list[tuple[int, int]] = []
    for point, length in zip(reversed(ordered), reversed(lengths), strict=True):
        if length == len(tails) - len(chain) - 1:
            chain.append(point)
    return chain[::-1]
