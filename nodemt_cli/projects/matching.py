"""Comparing two versions of a list. Unlike difflib, this follows moves, and stays fast with many repeats."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from itertools import accumulate

from nodemt_cli.text.chains import increasing_chain

MIN_SHARED = 0.5  # of the shorter text's words, for two texts to be versions of each other
# To be paired elsewhere, texts must share this much of the longer side, and this many words more.
MIN_SHARED_ELSEWHERE, MIN_LEAD = 0.75, 3

Group = tuple[range, range]  # old items, and the new ones that took their place


def link(old: Sequence[Hashable], new: Sequence[Hashable], known: Mapping[int, int] = {}) -> dict[int, int]:
    """Map the indices of old items to those of equal new items, in addition to the `known` links.

    As in Heckel (1978), unique items are linked first, and then their neighbours. So a repeated item is told
    from its twins by what stands around it, or failing that by its position.
    """
    links, taken = dict(known), set(known.values())

    def add(index: int, other: int) -> None:
        links[index] = other
        taken.add(other)

    def extend(index: int, other: int, step: int) -> None:
        while 0 <= (index := index + step) < len(old) and 0 <= (other := other + step) < len(new):
            if index in links or other in taken or old[index] != new[other]:
                return
            add(index, other)

    def unlinked() -> list[tuple[list[int], list[int]]]:
        olds, news = _places(old, links), _places(new, taken)
        return [(places, news[item]) for item, places in olds.items() if item in news]

    for places, others in unlinked():
        if len(places) == len(others) == 1:
            add(places[0], others[0])
    anchors = sorted(links.items())
    for step in (1, -1):
        for anchor in anchors:
            extend(*anchor, step)
    extend(-1, -1, 1)
    extend(len(old), len(new), -1)
    # Where each old item would be if it had moved along with the last linked one before it.
    expected = list(accumulate(range(len(old)), lambda last, index: links.get(index, last + 1), initial=-1))
    for places, others in unlinked():
        sides = [sorted((expected[index + 1], index) for index in places), [(at, at) for at in others]]
        few, many = sorted(sides, key=len)
        for position, index in few:
            near = 0 if len(places) == len(others) else bisect_left(many, (position, 0))
            choices = range(max(0, near - 1), min(len(many), near + 1))
            _, other = many.pop(min(choices, key=lambda choice: abs(many[choice][0] - position)))
            add(*((index, other) if few is sides[0] else (other, index)))
    return links


def groups(old: Sequence[str], new: Sequence[str]) -> Iterator[Group]:
    """Cut both lists, in order, into the smallest groups that correspond: kept, edited, merged or split."""
    links = increasing_chain(link(old, new).items())
    kept = [(range(index, index + 1), range(other, other + 1)) for index, other in links]
    for between, following in _gaps(kept, (range(len(old)), range(len(new)))):
        for (olds, news), similar in _gaps(_similar(old, new, between), between):
            if len(olds) == len(news):
                yield from ((olds[n : n + 1], news[n : n + 1]) for n in range(len(olds)))
            else:
                yield olds, news
            yield from similar
        yield from following


def _gaps(found: list[Group], whole: Group) -> Iterator[tuple[Group, list[Group]]]:
    """Yield what lies before each group, with that group, and then what lies after the last."""
    starts = whole[0].start, whole[1].start
    for olds, news in found:
        yield (range(starts[0], olds.start), range(starts[1], news.start)), [(olds, news)]
        starts = olds.stop, news.stop
    yield (range(starts[0], whole[0].stop), range(starts[1], whole[1].stop)), []


def _similar(old: Sequence[str], new: Sequence[str], within: Group) -> list[Group]:
    """Group the texts that share their words."""
    if not all(within):
        return []
    words = [
        [(word, index) for index in indices for word in _words(texts[index])]
        for texts, indices in zip((old, new), within, strict=True)
    ]
    old_sizes, new_sizes = (Counter(index for _, index in side) for side in words)
    links = increasing_chain(link([word for word, _ in words[0]], [word for word, _ in words[1]]).items())
    # As many texts as before were most likely edited in place, so any other pairing needs more evidence.
    offset, is_even = within[1].start - within[0].start, len(within[0]) == len(within[1])

    def beats_own_place(index: int, other: int, count: int) -> bool:
        own = index if old_sizes[index] <= new_sizes[other] else other - offset
        in_place = Counter(_words(old[own])) & Counter(_words(new[own + offset]))
        return other == index + offset or count >= in_place.total() + MIN_LEAD

    def is_close(olds: range, news: range, count: int) -> bool:
        longer = max(sum(old_sizes[n] for n in olds), sum(new_sizes[n] for n in news))
        is_in_place = (olds.start + offset, olds.stop + offset) == (news.start, news.stop)
        return is_in_place or count >= MIN_SHARED_ELSEWHERE * longer

    found = list[tuple[range, range, int]]()  # each group with the number of its shared words
    for (index, other), count in Counter((words[0][a][1], words[1][b][1]) for a, b in links).items():
        is_version = count >= MIN_SHARED * min(old_sizes[index], new_sizes[other])
        if is_version and (not is_even or beats_own_place(index, other, count)):
            joins = found and (index in found[-1][0] or other in found[-1][1])
            olds, news, shared = found.pop() if joins else (range(index, index), range(other, other), 0)
            found.append((range(olds.start, index + 1), range(news.start, other + 1), shared + count))
    return [(olds, news) for olds, news, count in found if not is_even or is_close(olds, news, count)]


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _places(items: Sequence[Hashable], used: Collection[int]) -> dict[Hashable, list[int]]:
    places = defaultdict(list)
    for index, item in enumerate(items):
        if index not in used:
            places[item].append(index)
    return places
