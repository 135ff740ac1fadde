"""Copy a file with a typo in one word of ten: a letter dropped, doubled, replaced or moved."""

import argparse
import re
import string
from pathlib import Path
from random import Random

from nodemt_cli.core.files import atomic_write
from nodemt_cli.formats.files.lines import read_lines

SHARE = 0.1
WORD = re.compile(r"[^\W\d_]+")


def misspell(word: str, random: Random) -> str:
    while True:
        at = random.randrange(len(word))
        before, letter, after = word[:at], word[at], word[at + 1 :]
        other = random.choice(string.ascii_lowercase)
        typo = before + random.choice(
            [after, 2 * letter + after, other + after, after[:1] + letter + after[1:]]
        )
        if typo and typo != word:
            return typo


def with_typos(line: str, random: Random) -> str:
    return WORD.sub(lambda word: misspell(word[0], random) if random.random() < SHARE else word[0], line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clean", type=Path)
    parser.add_argument("output", type=Path)
    arguments, random = parser.parse_args(), Random(1)
    with atomic_write(arguments.output) as file:
        file.writelines(f"{with_typos(line, random)}\n" for line in read_lines(arguments.clean))


if __name__ == "__main__":
    main()
