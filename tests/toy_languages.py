"""The toy task in several languages. `xx` is synthetic: it is in lower case, and + is one of its letters."""

from pathlib import Path
from random import Random

import toy
from running import succeed

WORDS = {
    "es": ["uno", "dos", "tres", "cuatro", "cinco", "seis"],
    "en": ["one", "two", "three", "four", "five", "six"],
    "de": ["eins", "zwei", "drei", "vier", "fünf", "sechs"],
    "xx": ["k+ta", "mɨ", "wɨxa", "tuk", "yuɨ", "pika"],
}
QUICK = [*toy.train_flags("transformer-quick"), "--no-augment", "--workers", 1]


def numbers(count, seed):
    random = Random(seed)
    return [random.choices(range(6), k=random.randint(2, 5)) for _ in range(count)]


def lines(code, rows):
    return [" ".join(WORDS[code][number] for number in row) for row in rows]


def write(path, text):
    Path(path).write_text("".join(f"{line}\n" for line in text), encoding="utf-8")
    return path


def folder(place, source, target, *flags, train=None, valid=None, names=None):
    """Make a data folder. `names` are the codes that it gives its two languages."""
    names = names or (source, target)
    path = Path(place, "-".join(names))
    path.mkdir(parents=True)
    splits = {"train": train or numbers(300, target), "valid": valid or numbers(10, f"{target} valid")}
    for split, rows in splits.items():
        for code, name in zip((source, target), names, strict=True):
            write(path / f"{split}.{name}", lines(code, rows))
    files = ["--trainpref", path / "train", "--validpref", path / "valid", "--testpref", path / "valid"]
    succeed("preprocess", "-s", names[0], "-t", names[1], *files, *flags, "--destdir", path / "data")
    return path / "data"


def accuracy(run, source, target):
    """Return the share of some new sentences that a model translates exactly."""
    rows = numbers(20, "unseen")
    text = "\n".join(lines(source, rows)).encode()
    said = succeed("generate", "--path", run, "--input", "-", "-s", source, "-t", target, stdin=text).out
    return sum(map(str.__eq__, said.splitlines(), lines(target, rows))) / len(rows)


def train_with_a_break(updates, stop_at, **options):
    """Stop a run once, and resume it."""
    import nodemt_cli

    def stop(status):
        if status.update == stop_at:
            status.stop()

    assert not nodemt_cli.train(max_update=updates, callback=stop, **options).finished
    return nodemt_cli.train(max_update=updates, callback=stop, **options)
