"""DATA FOLDER: write a data folder's splits as lines of tokens, so that the peers read what we read."""

import sys
import tempfile
from pathlib import Path

from nodemt_cli.data.corpus import Corpus


def main(data: str, destination: str) -> None:
    corpus = Corpus(data)
    with tempfile.TemporaryDirectory(dir=Path(destination).parent) as scratch:
        (folder := Path(scratch, "tokens")).mkdir()
        for side in ("source", "target"):
            language, types = getattr(corpus, side), getattr(corpus, f"{side}_types")
            files = {"dict": (f"{token} 1" for token in language.words.ordinary)}
            for name, split in corpus.splits.items():
                files[name] = (" ".join(types[id_] for id_ in ids) for ids in getattr(split, side))
            for name, lines in files.items():
                (folder / f"{name}.{language.code}").write_text("\n".join(lines) + "\n", encoding="utf-8")
        folder.rename(destination)


if __name__ == "__main__":
    main(*sys.argv[1:])
