"""DATA FILE: turn a file's lines of target tokens into text, in place."""

import sys
from pathlib import Path

from nodemt_cli.data.corpus import Corpus


def main(data: str, path: str) -> None:
    pipeline, lines = Corpus(data).target.pipeline, Path(path).read_text(encoding="utf-8").splitlines()
    Path(path).write_text("".join(pipeline.decode(line.split()) + "\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
